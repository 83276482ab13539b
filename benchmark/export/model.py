"""An exported folder, loaded."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from benchmark.audio.arrays import samples_of
from benchmark.audio.clip import Clip
from benchmark.audio.decode import to_mono_16k, windows, windows_of
from benchmark.audio.speech import Heard, hear
from benchmark.contracts import ATTRIBUTES, Audio
from benchmark.contracts.downstream import Features
from benchmark.contracts.labels import LabelSpace, Mix
from benchmark.contracts.upstream import Layers, Upstream
from benchmark.corpora.mix import Statement, stated_mix
from benchmark.corpora.tables.names import clear_of
from benchmark.export.clips import speakers_in
from benchmark.export.timeline.page import write_timeline
from benchmark.export.turns import rows_to_score
from benchmark.features.arithmetic import Precision
from benchmark.features.extract import pool_clips, pool_windows
from benchmark.features.precision import as_stored, policy
from benchmark.features.predict import (
    HEAD_WEIGHTS,
    against_speakers,
    as_scores,
    predict,
    predicted_columns,
    under_mix,
)
from benchmark.features.probes import HEAD_PROBE, alike, behaviour, head_is_unchanged, probe_upstream
from benchmark.plan.weights import Tuning, restore
from benchmark.plugins.plugin import Plugin
from benchmark.plugins.registry import Kind, is_file
from benchmark.recipe.finetune_settings import FinetuneSettings
from benchmark.recipe.load import with_folders
from benchmark.recipe.schema import PrecisionChoice
from benchmark.runs.migration import current_options
from benchmark.support.arguments import checking_types
from benchmark.support.device import choose_device
from benchmark.support.errors import UserError
from benchmark.support.files import output_file, read_versioned
from benchmark.support.hashing import content_digest
from benchmark.support.progress import bar, note
from benchmark.support.source import located
from benchmark.support.wording import counted
from benchmark.training.upstream.prepared import TUNED_WEIGHTS

FORMAT = 4
DESCRIPTION = "model.json"
_TRUST = "pass --trust-code, or trust_code=True in Python"
GRAPH = "model.onnx"
ENCODER = "encoder"
_CLIPS_AT_ONCE = 256


class EmotionModel:
    def __init__(self, folder: Path, device: str, precision: PrecisionChoice, trust_code: bool) -> None:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder. Make one with `benchmark export`.")
        if (folder / GRAPH).exists() and not (folder / DESCRIPTION).exists():
            raise UserError(
                f"{folder} is an ONNX export, which onnxruntime runs as its README.md shows. To use it here, "
                "export the model without --format onnx."
            )
        description = read_versioned(folder / DESCRIPTION, FORMAT)
        upstream = _plugin("upstream", description["upstream"], folder, trust_code)
        downstream = _plugin("downstream", description["downstream"], folder, trust_code)
        tuning = _tuning(description.get("tuner"), folder, trust_code)
        _verify(folder, description.get("checksums", {}))
        self.folder, self.description = folder, description
        self.downstream = downstream.build()
        self._layer_count = description.get("layers") or 0
        deepest, read = self.downstream.deepest_layer, description.get("layers_read") or []
        stops = deepest is not None and read and self._layer_count
        self._layers: Layers = max(deepest, *read) if stops else "all"
        self.device = choose_device(device, or_cpu=True)
        self.rated = description["rated"]
        self.mix: Mix | None = description.get("mix") and tuple(description["mix"])
        self.audio: Audio = description.get("audio", "raw")
        # Format 1 had no label space but the default.
        self.space = LabelSpace(
            tuple(description.get("attributes", ATTRIBUTES)), tuple(description.get("classes", ()))
        )
        self._precision = as_stored(Precision(**description["precision"]), policy(precision, self.device))
        try:
            self._weights = load_file(folder / HEAD_WEIGHTS, str(self.device))
            encoder = restore(upstream, folder.absolute() / ENCODER)
            if tuning:
                encoder = tuning.prepare(encoder).restored(folder / TUNED_WEIGHTS)
        except (OSError, SafetensorError) as error:
            raise UserError(f"{folder} is incomplete or damaged: {located(error)}") from None
        probe = behaviour if description["format"] > 3 else probe_upstream
        if description.get("probe") and not alike(probe(encoder), description["probe"]):
            raise _changed(tuning.tuner if tuning and upstream.built_in else upstream, folder)
        head_probe = folder / HEAD_PROBE
        if head_probe.exists() and not head_is_unchanged(self.downstream, self._weights, head_probe):
            raise _changed(downstream, folder)
        self.encoder = encoder.to(self.device)

    def predict(self, samples: Any, sample_rate: int, *, mix: Any = None) -> dict[str, Any]:
        """The scores of one recording: an array of samples, with channels along its shorter axis.

        `mix` replaces the model's own mix of classes: 'even', or shares such as {'neutral': 0.8}.
        """
        wave = to_mono_16k(samples_of(samples, sample_rate), sample_rate)
        scores = self.scores_of(wave, mix)[None]
        return {name: column.tolist()[0] for name, column in predicted_columns(scores, self.space).items()}

    @checking_types
    def predict_files(
        self,
        audio: Any,
        *,
        window: float | None = None,
        hop: float | None = None,
        mix: Any = None,
        per_channel: bool = False,
        per_speaker: bool = False,
        timeline: str | Path | None = None,
    ) -> pd.DataFrame:
        """A row for each audio file, alone or in a folder, and for each row of a manifest or DataFrame.

        With `window`, a row for so many seconds of each, every `hop` seconds (by default, back to back).
        With `per_channel` or a `timeline`, which names an .html file to write, a row for each turn.
        With `per_speaker`, each row is scored against its speaker's own baseline.
        """
        shares = self._shares(mix)
        with output_file(Path(timeline), ".html", "--timeline") if timeline else nullcontext() as page:
            clips, cells, notes = rows_to_score(audio, window, hop, per_channel, per_speaker, bool(page))
            even, speakers = torch.tensor(self._score_clips(clips)), speakers_in(cells)
            if per_speaker:
                even = against_speakers(even, speakers, self.space, shares)
            values = under_mix(even, shares).numpy()
            if page:
                write_timeline(page, clips, speakers, values, self.space, shares, per_speaker, notes)
        if silent := int(np.isnan(values).all(axis=1).sum()):
            note(f"No speech, and so no scores, in {silent:,} of {counted(len(clips), 'row')}.")
        scores = predicted_columns(values, self.space)
        renamed = {name: clear_of(name, [*cells, *scores]) for name in scores}
        return cells.rename(columns=renamed).assign(**scores)

    def scores_of(self, wave: np.ndarray, mix: Statement | None = None) -> np.ndarray:
        """A value for each of `space.columns`, from 16 kHz mono float32 samples."""
        shares, heard = self._shares(mix), self._hear(wave)
        if not any(window.has_speech for window in heard):
            return np.full(self.space.width, np.nan, np.float32)
        return under_mix(torch.tensor(self._score(self._pool(heard))), shares)[0].numpy()

    def features_of(self, wave: np.ndarray) -> Features:
        return self._pool(self._hear(wave))

    def _hear(self, wave: np.ndarray) -> list[Heard]:
        return list(hear(partial(windows_of, wave, self.encoder.max_seconds), self.audio))

    def _pool(self, heard: list[Heard]) -> Features:
        waves = [window.wave for window in heard]
        return self._features(pool_windows(self.encoder, waves, self._precision, self.device, self._layers))

    def head(self, features: Features) -> Tensor:
        """The scores for equally common classes, with no check of them, so that it can be traced."""
        return as_scores(self.downstream.predict(self._weights, features).float(), self.rated, self.space)

    def _shares(self, mix: Statement | None) -> Mix | None:
        try:
            return self.mix if mix is None else stated_mix(mix, self.space.classes)
        except UserError as error:
            raise UserError(f"mix: {error}") from None

    def _score_clips(self, clips: Sequence[Clip]) -> np.ndarray:
        chunks = self.features_of_clips(clips, "predict")
        return np.concatenate([np.where(np.c_[speech], self._score(each), np.nan) for each, speech in chunks])

    def features_of_clips(self, clips: Sequence[Clip], label: str) -> Iterator[tuple[Features, list[bool]]]:
        """A few clips at a time, with whether each has speech."""
        with bar(label) as show:
            for start in range(0, len(clips), _CLIPS_AT_ONCE):
                chunk = clips[start : start + _CLIPS_AT_ONCE]
                progress = lambda done: show((start + done * len(chunk)) / len(clips))  # noqa: B023, E731
                yield self._pool_chunk(chunk, progress)

    def _pool_chunk(
        self, clips: Sequence[Clip], progress: Callable[[float], None]
    ) -> tuple[Features, list[bool]]:
        with_speech = set()

        def listen(clip: Clip, max_seconds: float) -> Iterator[np.ndarray]:
            for window in hear(partial(windows, clip, max_seconds), self.audio):
                if window.has_speech:
                    with_speech.add(clip)
                yield window.wave

        pooled = pool_clips(self.encoder, clips, self._precision, self.device, progress, self._layers, listen)
        return self._features(pooled), [clip in with_speech for clip in clips]

    def _features(self, pooled: np.ndarray) -> Features:
        """A layer is counted from the top as it was in the run, even if the upstream stopped early."""
        features = Features.of(pooled, self.device)
        return features if self._layers == "all" else replace(features, layers=self._layer_count)

    def _score(self, features: Features) -> np.ndarray:
        return predict(self.downstream, self._weights, features, self.rated, self.space)


def loads_itself(plugin: Plugin) -> bool:
    """Whether it is an upstream with a `load` of its own."""
    return (
        plugin.kind == "upstream"
        and inspect.getattr_static(plugin.load(), "load") is not vars(Upstream)["load"]
    )


def _plugin(kind: Kind, about: dict[str, Any], folder: Path, trust_code: bool) -> Plugin:
    name = about["plugin"]
    if is_file(name):
        if not trust_code:
            raise UserError(f"{folder} would run its own code, {name}. Read it, then {_TRUST}.")
        name = f"{folder}/{name}"
    options = with_folders({**current_options(name, about["options"]), **about["files"]}, [folder.absolute()])
    plugin = Plugin.resolve(kind, name, options, str(folder / DESCRIPTION))
    # We can't know what another's plugin does with the files that it is handed.
    reads_files = not plugin.built_in and (loads_itself(plugin) or plugin.paths())
    if (reads_files or getattr(plugin.load(), "runs_saved_code", False)) and not trust_code:
        raise UserError(
            f"The {kind} '{name}' can run what the files in {folder} hold as code. If you trust whoever made "
            f"them, {_TRUST}."
        )
    return plugin


def _tuning(about: dict[str, Any] | None, folder: Path, trust_code: bool) -> Tuning | None:
    if about is None:
        return None
    return Tuning(_plugin("tuner", about, folder, trust_code), FinetuneSettings(**about["settings"]))


def _verify(folder: Path, checksums: dict[str, str]) -> None:
    for name, checksum in checksums.items():
        if not (folder / name).is_file() or content_digest(folder / name) != checksum:
            raise UserError(f"{folder} is incomplete or damaged: {name} is not as exported. Copy it again.")


def _changed(plugin: Plugin, folder: Path) -> UserError:
    return UserError(
        f"The {plugin.kind} '{plugin.name}' no longer behaves as it did when {folder} was exported, so the "
        "scores would be wrong. Go back to the version of that time, or run and export again."
    )
