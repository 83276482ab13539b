"""The audio that an export adapts to: its clips with any labels, and their features."""

from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
import torch

from benchmark.contracts.downstream import Features, Labelled, Task, Weights
from benchmark.contracts.labels import LabelSpace, Mix, probability
from benchmark.corpora.splits.clip_sets import LabelledClips, numbered_speakers
from benchmark.export.model import EmotionModel
from benchmark.export.turns import Turns
from benchmark.plan.shots import Shots, draw
from benchmark.support.errors import UserError
from benchmark.support.grouping import grouped
from benchmark.support.progress import note
from benchmark.support.wording import counted


@dataclass(frozen=True)
class Target:
    rows: LabelledClips
    speakers: list[str]  # as `Turns` has them
    features: Features

    @classmethod
    def heard_by(cls, model: EmotionModel, turns: Turns, scratch: Path) -> Self:
        """The features go to disk, so that memory need hold only one layer at a time."""
        rows, speakers = _each_clip_once(turns, model.space)
        with_speech = []
        for features, speech in model.features_of_clips(rows.clips, "listen"):
            with_speech += speech
            for statistic, layer in product(range(2), range(features.layers)):
                with (scratch / f"{statistic}-{layer}").open("ab") as file:
                    file.write(features.read(statistic, layer).cpu().numpy()[speech].tobytes())
        if not len(kept := np.flatnonzero(with_speech)):
            raise UserError("There is no speech in this audio to adapt on.")
        if silent := len(rows.clips) - len(kept):
            note(f"Left out {counted(silent, 'clip')} with no speech.")
        layers, width = features.layers, features.width

        def read(statistic: int, layer: int) -> torch.Tensor:
            values = np.fromfile(scratch / f"{statistic}-{layer}", np.float32).reshape(-1, width)
            return torch.from_numpy(values).to(model.device)

        return cls(rows.take(kept), [speakers[at] for at in kept], Features(len(kept), layers, width, read))

    def take(self, at: np.ndarray) -> Self:
        features = replace(self.features, clips=len(at), read=lambda *place: self.features.read(*place)[at])
        return type(self)(self.rows.take(at), [self.speakers[each] for each in at], features)

    @property
    def shots(self) -> Shots:
        return draw(self.rows, len(self.speakers), 0)

    def task(self, summary: Weights, mix: Mix | None, device: torch.device) -> Task:
        """As a run's, with the summary in place of the source's clips."""

        def labelled(at: np.ndarray) -> Labelled:
            part = self.take(at)
            arrays = part.rows.labels, part.rows.speakers
            return Labelled(part.features, *(torch.tensor(array, device=device) for array in arrays))

        nothing, shots = labelled(np.arange(0)), self.shots.positions
        return Task(
            nothing,
            nothing,
            self.features,
            space=self.rows.space,
            shots=labelled(shots) if len(shots) else None,
            shot_rows=torch.tensor(shots, device=device) if len(shots) else None,
            target_speakers=torch.tensor(self.rows.speakers, device=device),
            mix=torch.tensor(mix, device=device) if mix else None,
            summary=summary,
        )


def _each_clip_once(turns: Turns, space: LabelSpace) -> tuple[LabelledClips, list[str]]:
    """A turn of a recording may also be a labelled row of a manifest."""
    for name in map(probability, space.classes):
        if name in turns.cells and (turns.cells[name].notna() & ~np.isnan(turns.labels).all(axis=1)).any():
            raise UserError(
                f"A manifest has the column {name}, so its labels look like a model's own guesses. "
                "Remove the labels, or if a person has checked them, the columns of probabilities."
            )
    groups = grouped(range(len(turns.clips)), lambda at: turns.clips[at].digest)
    clips, speakers, labels = [], [], []
    for _, own in sorted(groups.items()):
        clips.append(turns.clips[own[0]])
        speakers.append(next(filter(None, (turns.speakers[at] for at in own)), ""))
        labels.append(turns.labels[own])
        if len(own) > 1:  # labels that differ count as votes
            labels[-1] = torch.from_numpy(labels[-1]).nanmean(0, keepdim=True).numpy()
    numbers = numbered_speakers(name or None for name in speakers)
    rows = LabelledClips(clips, numbers, space=space, labels=np.concatenate(labels), domains=0 * numbers)
    return rows, speakers
