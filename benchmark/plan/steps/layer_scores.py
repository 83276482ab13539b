"""Scores each layer of a frozen model on source dev, so that a report can warn of a poor last layer."""

from dataclasses import dataclass

import numpy as np

from benchmark.audio.speech import DECODERS
from benchmark.contracts import EMOTION
from benchmark.contracts.downstream import Features, Labelled, Task
from benchmark.corpora.splits.clip_sets import LabelledClips
from benchmark.corpora.splits.experiments import Source
from benchmark.features.arithmetic import Precision
from benchmark.features.extract import pool_clips
from benchmark.plan import versions
from benchmark.plan.steps.step import Machine, ModelStep, Progress
from benchmark.plan.steps.upstream import Extraction, ExtractionPlanner, with_labels
from benchmark.plugins.plugin import Plugin
from benchmark.support.hashing import digest

_TRAIN_CLIPS, _DEV_CLIPS = 600, 300


@dataclass(frozen=True, eq=False)
class LayerScores(ModelStep):
    extraction: Extraction
    probe: Plugin
    train: LabelledClips
    dev: LabelledClips

    def run(self, machine: Machine, progress: Progress) -> None:
        space = self.train.space
        task = Task(self._labelled(self.train, machine), self._labelled(self.dev, machine), space=space)
        self.probe.build().fit(task, 0)
        rated = {name for name, is_rated in zip(space.attributes, self.dev.rated, strict=False) if is_rated}
        if any(self.dev.rated[space.class_columns]):
            rated.add(EMOTION)
        figures = [row for row in task.history if row["attribute"] in rated]
        scores = [
            np.mean([row["value"] for row in figures if row["layer"] == layer])
            for layer in range(task.dev.features.layers)
        ]
        machine.store.write(self.entries[0], [round(float(score), 4) for score in scores])

    def _labelled(self, rows: LabelledClips, machine: Machine) -> Labelled:
        if self.extraction.layers == "all":
            return self.extraction.labelled(rows, machine)
        # The store keeps one layer of a large study, so these few clips go through the model again.
        precision = Precision(**machine.store.read(self.extraction.precision_entry))
        model, decode = self.model.shared(machine.store, machine.device), DECODERS[self.model.audio]
        pooled = pool_clips(model, rows.clips, precision, machine.device, decode=decode)
        return with_labels(Features.of(pooled, machine.device), rows, machine)


def plan_layer_scores(features: ExtractionPlanner, source: Source, machine: Machine) -> LayerScores | None:
    """None for a model that is known to have one layer, or that stops before its last."""
    extraction, model = features.extraction, features.extraction.model
    if isinstance(extraction.layers, int):
        return None
    if machine.store.has(model.shape_entry) and model.shape(machine.store).layers == 1:
        return None
    probe = Plugin.resolve("downstream", "ridge", {"layer": "auto"}, "ridge")
    needs = features.require(source.train, source.dev)
    train, dev = source.train.sampled(_TRAIN_CLIPS), source.dev.sampled(_DEV_CLIPS)
    entry = f"{extraction.folder}/layers/{digest(train.key, dev.key, probe.key(), versions.LAYER_SCORES)}"
    return LayerScores(f"layers of {model.label}", (entry,), needs, model, extraction, probe, train, dev)
