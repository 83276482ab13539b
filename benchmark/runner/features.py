"""Features of any audio, through the same steps and store as a study's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.audio.arguments import clips_of
from benchmark.contracts.upstream import Layers
from benchmark.corpora.splits.clip_sets import Clips
from benchmark.plan.steps.step import Machine
from benchmark.plan.steps.upstream import ExtractionPlanner
from benchmark.plan.weights import Model
from benchmark.plugins.plugin import Plugin
from benchmark.recipe.schema import PrecisionChoice
from benchmark.runner.execute import InProcess, pending, session
from benchmark.store.entries import again_if_damaged
from benchmark.support.errors import UserError


def extract_features(
    upstream: str,
    options: dict[str, Any],
    audio: Sequence[Path],
    layer: Layers,
    std: bool,
    precision: PrecisionChoice,
    device: str,
) -> tuple[list[str], np.ndarray]:
    with session() as store:
        machine = Machine.here(store, device, precision)
        plugin = Plugin.resolve("upstream", upstream, options, upstream)
        rows = Clips(clips_of(audio))
        features = again_if_damaged(lambda: _extracted(plugin, rows, layer, std, machine))
        return [clip.path for clip in rows.clips], features


def _extracted(plugin: Plugin, rows: Clips, layer: Layers, std: bool, machine: Machine) -> np.ndarray:
    model = Model.pretrained(plugin.name.rpartition(":")[2], plugin)
    if model.afresh:
        machine.store.remove_after_use(model.key)
    layers, _ = model.shape(machine.store)
    if isinstance(layer, int) and not 0 <= layer < layers:
        raise UserError(
            f"layer: {model.name} has no layer {layer}. Choose from 0 to {layers - 1}, last or all."
        )
    model.mark_used(machine.store)
    planner = ExtractionPlanner(model, None, machine, layer)
    planner.require(Clips.in_content_order(rows.clips))
    outcomes = InProcess().execute(pending(planner.steps, machine.store), machine)
    if errors := [outcome.error for outcome in outcomes.values() if outcome.error]:
        raise UserError(errors[0])
    features = planner.extraction.features(rows, replace(machine, device_name="cpu"))

    def read(number: int) -> np.ndarray:
        return np.hstack([features.mean(number), features.std(number)] if std else [features.mean(number)])

    if layer == "all":
        return np.stack([read(number) for number in range(layers)], axis=1)
    return read(-1 if layer == "last" else layer)
