"""Sets of clips as the steps know them: by content, wherever the files lie."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch

from benchmark.audio.clip import Clip
from benchmark.contracts import ATTRIBUTES
from benchmark.contracts.channel import Channel
from benchmark.contracts.downstream import Features, Labelled
from benchmark.corpora.study import Split
from benchmark.features.probes import probe_clip
from benchmark.plan import versions
from benchmark.support.hashing import digest
from benchmark.support.importing import import_reference
from benchmark.support.source import code_digest, is_ours, source_file


@dataclass(frozen=True, eq=False)
class Rows:
    """Clips with no labels."""

    clips: Sequence[Clip]

    @classmethod
    def in_content_order(cls, clips: Iterable[Clip]) -> "Rows":
        return Rows(sorted(clips, key=lambda clip: clip.digest))

    @cached_property
    def keys(self) -> np.ndarray:
        chains = {chain: [*map(_identity, chain)] for chain in {clip.channels for clip in self.clips}}
        return np.array(
            [digest(c.digest, chains[c.channels]) if c.channels else c.digest for c in self.clips], "S"
        )

    @cached_property
    def key(self) -> str:
        return digest(self.keys.tobytes())

    def sample(self, count: int) -> np.ndarray:
        """The positions of a random sample, which stays the same from run to run."""
        return np.sort(np.argsort(self.keys, kind="stable")[:count])


@dataclass(frozen=True, eq=False)
class SourceRows(Rows):
    labels: np.ndarray
    speakers: np.ndarray

    @classmethod
    def of(cls, split: Split) -> Self:
        split = in_content_order(split)
        speakers, known = split.table["speaker"].factorize()
        speakers[speakers < 0] = len(known) + np.arange((speakers < 0).sum())
        return cls(split.clips, np.ascontiguousarray(split.table[list(ATTRIBUTES)], np.float32), speakers)

    @cached_property
    def key(self) -> str:
        return digest(self.keys.tobytes(), self.labels.tobytes())

    @property
    def rated(self) -> list[bool]:
        return list((~np.isnan(self.labels)).any(axis=0).tolist())

    def sampled(self, count: int) -> Self:
        rows = self.sample(count)
        return type(self)([self.clips[row] for row in rows], self.labels[rows], self.speakers[rows])

    def augmented(self, channel: Channel, count: int) -> Self:
        sample = self.sampled(count)
        return replace(sample, clips=[replace(c, channels=(*c.channels, channel)) for c in sample.clips])

    def labelled(self, features: Features, device: torch.device) -> Labelled:
        return Labelled(features, *(torch.tensor(a, device=device) for a in (self.labels, self.speakers)))


def in_content_order(split: Split) -> Split:
    """Batches, and so results, follow the order of the clips. Neither rows nor names may decide it."""
    table = split.table.reset_index(drop=True).assign(content=[clip.digest for clip in split.clips])
    order = table.sort_values(["content", *ATTRIBUTES, "speaker", "id"]).index
    return Split([split.clips[row] for row in order], split.table.iloc[order].reset_index(drop=True))


def _identity(channel: Channel) -> tuple[object, ...]:
    file = source_file(channel.name) if ":" in channel.name else None
    if ":" not in channel.name or (file and is_ours(file)):
        return channel.name.rpartition(":")[2], versions.CHANNELS, channel.seed
    # Half precision hides the rounding of other hardware.
    heard = np.asarray(import_reference(channel.name)(probe_clip(), np.random.default_rng(0)), np.float16)
    return code_digest(channel.name), digest(heard.tobytes()), channel.seed
