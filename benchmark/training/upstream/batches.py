"""The order in which fine-tuning sees its clips. Any step's batch follows from the seed alone."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from benchmark.audio.clip import Clip
from benchmark.audio.speech import training_crop
from benchmark.contracts import Audio
from benchmark.recipe.finetune_settings import FinetuneSettings
from benchmark.support.device import upload

DECODERS = 4


class Batches:
    def __init__(
        self,
        clips: Sequence[Clip],
        settings: FinetuneSettings,
        max_seconds: float,
        device: torch.device,
        target: Sequence[Clip] = (),
        audio: Audio = "raw",
    ) -> None:
        self.clips, self.settings, self.device, self.target = clips, settings, device, target
        self.crop_seconds = min(settings.crop_seconds, max_seconds)
        self.max_seconds, self.audio = max_seconds, audio
        # Batches are evened out, as the CCC of a small remainder would be mostly noise.
        self.per_epoch = min(math.ceil(len(clips) / settings.batch_size), len(clips) // 2)
        self.steps = self.per_epoch * settings.epochs

    def starting_at(self, first: int) -> Iterator[tuple[int, list[Tensor], np.ndarray]]:
        """Step number, waves and their rows. If there is a target, as many of its waves follow them.

        The next batch is decoded while the caller works on this one.
        """
        with ThreadPoolExecutor(DECODERS) as pool:
            started = (
                (rows, pool.map(self._decode, clips)) for rows, clips in islice(self._all(), first, None)
            )
            ahead = next(started, None)
            for step in range(first, self.steps):
                assert ahead
                (rows, decoded), ahead = ahead, next(started, None)
                yield step, upload(list(decoded), self.device), rows

    def _all(self) -> Iterator[tuple[np.ndarray, list[Clip]]]:
        rng, target = np.random.default_rng(self.settings.random_seed), self._target_clips()
        for _ in range(self.settings.epochs):
            for rows in np.array_split(rng.permutation(len(self.clips)), self.per_epoch):
                yield rows, [*(self.clips[row] for row in rows), *islice(target, len(rows))]

    def _target_clips(self) -> Iterator[Clip]:
        """One shuffle after another, drawn apart so that the source's order is the same without them."""
        rng = np.random.default_rng([self.settings.random_seed, 1])
        while self.target:
            yield from (self.target[row] for row in rng.permutation(len(self.target)))

    def _decode(self, clip: Clip) -> np.ndarray:
        return training_crop(clip, self.crop_seconds, self.max_seconds, self.audio)
