"""The labelled clips that an experiment learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch

from benchmark.contracts import EMOTION
from benchmark.contracts.channel import Channel
from benchmark.contracts.downstream import Features, Labelled
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.splits.experiments import Split
from benchmark.plan.rows import Rows, in_content_order, speaker_numbers
from benchmark.support.hashing import digest


@dataclass(frozen=True, eq=False)
class SourceRows(Rows):
    space: LabelSpace
    labels: np.ndarray
    speakers: np.ndarray
    domains: np.ndarray

    @classmethod
    def of(cls, split: Split, space: LabelSpace) -> Self:
        return cls.in_given_order(in_content_order(split), space)

    @classmethod
    def in_given_order(cls, split: Split, space: LabelSpace) -> Self:
        speakers = speaker_numbers(split)
        return cls(split.clips, space, label_columns(split, space), speakers, np.zeros_like(speakers))

    @classmethod
    def empty(cls, space: LabelSpace) -> Self:
        """For a study of ready-made models alone."""
        return cls([], space, np.empty((0, space.width), np.float32), np.empty(0, int), np.empty(0, int))

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        """Each part is a domain, with speakers of its own."""
        if len(parts) == 1:
            return parts[0]
        firsts = np.cumsum([0, *(part.speakers.max(initial=-1) + 1 for part in parts)])
        return cls(
            [clip for part in parts for clip in part.clips],
            parts[0].space,
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.speakers + first for part, first in zip(parts, firsts, strict=False)]),
            np.concatenate([np.full_like(part.speakers, number) for number, part in enumerate(parts)]),
        )

    def with_domain(self, other: Self) -> Self:
        """These clips, then the others as one more domain with speakers of its own."""
        return type(self)(
            [*self.clips, *other.clips],
            self.space,
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.speakers, other.speakers + self.speakers.max() + 1]),
            np.concatenate([self.domains, np.full_like(other.domains, self.domains.max() + 1)]),
        )

    @cached_property
    def key(self) -> str:
        return digest(self.keys.tobytes(), self.labels.tobytes(), *self.context)

    @cached_property
    def content(self) -> str:
        """A hash of the clips and of the labels that they have, whatever the order of the study's lists."""
        names, domains = self.space.columns, []
        for domain in np.unique(self.domains):
            own = self.domains == domain
            columns = zip(names, self.labels[own].T, self.rated, strict=True)
            labels = {name: digest(column.tobytes()) for name, column, rated in columns if rated}
            domains.append(digest(self.keys[own].tobytes(), labels))
        return digest(sorted(domains))

    @property
    def context(self) -> list[object]:
        """What else gives the labels their meaning. Stored fine-tunings are found by it, without defaults."""
        space = [] if self.space == LabelSpace() else [self.space.attributes, self.space.classes]
        metric = [] if self.space.metric == LabelSpace.metric else [self.space.metric]
        return [*space, *metric, *([self.domains.tobytes()] if self.domains.any() else [])]

    @cached_property
    def rated(self) -> list[bool]:
        """For each column, whether some clip has that attribute or is of that class."""
        given = ~np.isnan(self.labels)
        given[:, self.space.class_columns] = self.labels[:, self.space.class_columns] > 0
        return list(given.any(axis=0).tolist())

    def sampled(self, count: int) -> Self:
        return self.take(self.sample(count))

    def take(self, rows: np.ndarray) -> Self:
        clips = [self.clips[row] for row in rows]
        return type(self)(clips, self.space, self.labels[rows], self.speakers[rows], self.domains[rows])

    def labelled(self, features: Features, device: torch.device) -> Labelled:
        arrays = self.labels, self.speakers, self.domains
        return Labelled(features, *(torch.tensor(array, device=device) for array in arrays))


@dataclass(frozen=True, eq=False)
class Source:
    """One or more domains, pooled."""

    name: str  # for the steps' labels; empty if the study has no other
    train: SourceRows
    dev: SourceRows
    _augmented: dict[tuple[Channel, int], SourceRows] = field(default_factory=dict)

    @property
    def suffix(self) -> str:
        return f" on {self.name}" if self.name else ""

    def augmented(self, channel: Channel, count: int) -> SourceRows:
        if (channel, count) not in self._augmented:
            sample = self.train.sampled(count)
            clips = [replace(clip, channels=(*clip.channels, channel)) for clip in sample.clips]
            self._augmented[channel, count] = replace(sample, clips=clips)
        return self._augmented[channel, count]


def label_columns(split: Split, space: LabelSpace) -> np.ndarray:
    labels = np.empty((len(split.clips), space.width), np.float32)
    labels[:, space.attribute_columns] = split.table[list(space.attributes)]
    if space.classes:
        names = split.table[EMOTION]
        labels[:, space.class_columns] = np.transpose([names.isin([name]) for name in space.classes])
        labels[~names.isin(space.classes).to_numpy(), space.class_columns] = np.nan
    return labels
