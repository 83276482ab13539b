"""Features of any audio, through the same steps and store as a study's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.audio.arguments import clips_of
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
    upstream: str, options: dict[str, Any], audio: Sequence[Path], precision: PrecisionChoice, device: str
) -> tuple[list[str], np.ndarray]:
    with session() as store:
        machine = Machine.here(store, device, precision)
        plugin = Plugin.resolve("upstream", upstream, options, upstream)
        rows = Clips(clips_of(audio))
        return [clip.path for clip in rows.clips], again_if_damaged(lambda: _extracted(plugin, rows, machine))


def _extracted(plugin: Plugin, rows: Clips, machine: Machine) -> np.ndarray:
    model = Model.pretrained(plugin.name.rpartition(":")[2], plugin, machine.store)
    model.shape(machine.store)
    model.mark_used(machine.store)
    planner = ExtractionPlanner(model, None, machine, layers="last")
    planner.require(Clips.in_content_order(rows.clips))
    outcomes = InProcess().execute(pending(planner.steps, machine.store), machine)
    if errors := [outcome.error for outcome in outcomes.values() if outcome.error]:
        raise UserError(errors[0])
    return planner.extraction.features(rows, machine).mean().cpu().numpy()
