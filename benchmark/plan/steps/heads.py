"""The steps that work on pooled features. None of them is given a target's labels, but for its shots'."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from safetensors.torch import load_file

from benchmark.contracts.downstream import Downstream, Task
from benchmark.contracts.labels import LabelSpace, Mix
from benchmark.corpora.splits.clip_sets import Clips, LabelledClips
from benchmark.features.predict import HEAD_WEIGHTS, SUMMARY, predict, save_weights
from benchmark.features.probes import save_head_probe
from benchmark.plan.ready_made import Readout
from benchmark.plan.shots import Shots, believed_mix
from benchmark.plan.steps.step import Machine, Progress, Step
from benchmark.plan.steps.upstream import Extraction
from benchmark.plugins.plugin import Plugin
from benchmark.support.errors import UserError
from benchmark.support.files import write_json

PREDICTED_VALUES = "predictions.npy"


@dataclass(frozen=True, eq=False)
class _OnSource(Step):
    extraction: Extraction
    downstream: Plugin
    train: LabelledClips
    dev: LabelledClips
    augmented: tuple[LabelledClips, ...]

    @property
    def effort(self) -> float:
        return 1.0

    def source_task(self, machine: Machine, progress: Progress) -> Task:
        copied = self.train.sample(len(self.augmented[0].clips) if self.augmented else 0)
        return Task(
            self.extraction.labelled(self.train, machine),
            self.extraction.labelled(self.dev, machine),
            augmented=tuple(self.extraction.labelled(rows, machine) for rows in self.augmented),
            bf16=machine.bf16,
            progress=progress,
            space=self.train.space,
            augmented_rows=torch.tensor(copied, device=machine.device) if len(copied) else None,
        )


@dataclass(frozen=True, eq=False)
class Summarise(_OnSource):
    """The part of training that is the same for every target."""

    def run(self, machine: Machine, progress: Progress) -> None:
        summary = self.downstream.build().summarise(self.source_task(machine, progress))
        with machine.store.writing(self.id) as folder:
            save_weights(summary, folder / SUMMARY)


@dataclass(frozen=True, eq=False)
class Train(_OnSource):
    """One head per seed, each its own entry."""

    seeds: tuple[int, ...]
    target: Clips | None
    shots: dict[int, Shots]  # by seed; empty if the strategy has none
    mix: Mix | None  # as stated
    system: str  # a hash of all that decides the heads but their seeds and the run
    summary: Summarise | None

    @property
    def uses_target(self) -> bool:
        return self.target is not None or bool(self.shots) or self.extraction.model.adapted

    def run(self, machine: Machine, progress: Progress) -> None:
        task = replace(self.source_task(machine, progress), mix=_tensor(self.mix, machine))
        if self.target:
            speakers = torch.tensor(self.target.speakers, device=machine.device)
            task = replace(
                task, target=self.extraction.features(self.target, machine), target_speakers=speakers
            )
        if self.summary:
            task = replace(
                task, summary=load_file(machine.store.file(self.summary.id, SUMMARY), machine.device_name)
            )
        downstream = self.downstream.build()
        downstream.validate(task.train.features.layers)
        missing = {s: e for s, e in zip(self.seeds, self.entries, strict=True) if not machine.store.has(e)}
        if not self.shots:
            self._fit(downstream, task, missing, machine)
            return
        for done, (seed, entry) in enumerate(missing.items()):

            def advance(fraction: float, done: int = done) -> None:
                progress((done + fraction) / len(missing))

            own = self._with_shots(replace(task, progress=advance), self.shots[seed], downstream, machine)
            self._fit(downstream, own, {seed: entry}, machine)

    def _with_shots(self, task: Task, shots: Shots, downstream: Downstream, machine: Machine) -> Task:
        positions = torch.tensor(shots.positions, device=machine.device)
        task = replace(task, shot_rows=positions, mix=_tensor(believed_mix(self.mix, shots), machine))
        if downstream.takes_shots:
            return replace(task, shots=self.extraction.labelled(shots.rows, machine))
        train = self.extraction.labelled(LabelledClips.pooled([self.train, shots.rows], task.space), machine)
        return replace(task, train=train, shots_in_train=len(positions))

    def _fit(self, downstream: Downstream, task: Task, missing: dict[int, str], machine: Machine) -> None:
        """`missing` has the entry of each seed."""
        for seed, weights in zip(missing, downstream.fit_seeds(task, list(missing)), strict=True):
            if not (isinstance(weights, dict) and all(map(torch.is_tensor, weights.values()))):
                raise UserError(f"{type(downstream).__name__}.fit must return a dict of tensors.")
            with machine.store.writing(missing[seed]) as folder:
                tensors = save_weights(weights, folder / HEAD_WEIGHTS)
                write_json(folder / "value.json", [row for row in task.history if row["seed"] == seed])
                if not self.downstream.built_in:
                    save_head_probe(downstream, tensors, task.dev.features, folder)


def _tensor(mix: Mix | None, machine: Machine) -> torch.Tensor | None:
    return torch.tensor(mix, device=machine.device) if mix else None


@dataclass(frozen=True, eq=False)
class Predict(Step):
    extraction: Extraction
    downstream: Plugin
    heads: tuple[str, ...]
    space: LabelSpace
    rated: list[bool]
    test: Clips

    def run(self, machine: Machine, progress: Progress) -> None:
        features, downstream = self.extraction.features(self.test, machine), self.downstream.build()
        layers_read = set()

        def read(statistic: int, layer: int) -> torch.Tensor:
            layers_read.add(layer)
            return features.read(statistic, layer)

        for head, entry in zip(self.heads, self.entries, strict=True):
            if not machine.store.has(entry):
                layers_read.clear()
                weights = load_file(machine.store.file(head, HEAD_WEIGHTS), machine.device_name)
                values = predict(downstream, weights, replace(features, read=read), self.rated, self.space)
                with machine.store.writing(entry) as folder:
                    np.save(folder / PREDICTED_VALUES, values)
                    write_json(folder / "value.json", sorted(layers_read))


@dataclass(frozen=True, eq=False)
class ReadOut(Step):
    """Predicts for a ready-made model, whose features are its outputs. A long clip's are their mean."""

    extraction: Extraction
    readout: Readout
    test: Clips

    def run(self, machine: Machine, progress: Progress) -> None:
        outputs = self.extraction.features(self.test, machine).mean().cpu().numpy()
        with machine.store.writing(self.id) as folder:
            np.save(folder / PREDICTED_VALUES, self.readout.predictions(outputs))
            write_json(folder / "value.json", self.readout.far_outside(outputs))


@dataclass(frozen=True, eq=False)
class Distance(Step):
    extraction: Extraction
    source: Clips
    target: Clips

    def run(self, machine: Machine, progress: Progress) -> None:
        source, target = (self.extraction.features(rows, machine) for rows in (self.source, self.target))
        top = min(self.extraction.top, source.layers - 1)  # a method may allow for a deeper model
        machine.store.write(self.id, _domain_distance(source.mean(top), target.mean(top)))


def _domain_distance(source: torch.Tensor, target: torch.Tensor) -> float:
    """The normalised energy distance of standardised features: about 0 if alike, and at most 1."""
    both = torch.cat([source, target]).double()
    source, target = ((both - both.mean(0)) / both.std(0).clamp(min=1e-8)).split([len(source), len(target)])
    across = torch.cdist(source, target).mean()
    within = sum(torch.cdist(x, x).sum() / max(len(x) * (len(x) - 1), 1) for x in (source, target)) / 2
    return float(((across - within) / across.clamp(min=1e-12)).clamp(min=0))
