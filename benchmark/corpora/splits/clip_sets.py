"""Sets of clips as the steps know them: by content, wherever the files lie and whatever they are called."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from pandas import Series

from benchmark.audio.clip import Clip
from benchmark.audio.degradations import afresh, identity
from benchmark.contracts.channel import Channel
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.rows import Corpus, Row
from benchmark.corpora.tables.names import RECORDING
from benchmark.support.hashing import digest


@dataclass(frozen=True, eq=False)
class Clips:
    """With no labels. Experiments share these objects, so that the work on each is done once."""

    clips: Sequence[Clip]
    speakers: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # numbered, if from a corpus

    @classmethod
    def of(cls, corpus: Corpus, rows: list[Row], tested: bool = False) -> "Clips":
        clips = [row.clip for row in rows]
        if corpus.spec.channel and (tested or corpus.spec.channel_on == "all"):
            clips = _degraded(clips, Channel(corpus.spec.channel, corpus.spec.channel_seed))
        return Clips(clips, numbered_speakers(map(speaker_of, rows)))

    @staticmethod
    def in_content_order(clips: Iterable[Clip]) -> "Clips":
        return Clips(sorted(clips, key=lambda clip: clip.digest))

    @property
    def _chains(self) -> set[tuple[Channel, ...]]:
        return {clip.degradations for clip in self.clips}

    @property
    def afresh(self) -> list[str]:
        """The names of the channels for which its keys hold only in this run."""
        return [each.name for chain in self._chains for each in chain if afresh(each)]

    @cached_property
    def keys(self) -> np.ndarray:
        chains = {chain: [identity(each) + afresh(each) for each in chain] for chain in self._chains}
        return np.array(
            [digest(c.digest, chains[c.degradations]) if c.degradations else c.digest for c in self.clips],
            "S",
        )

    @cached_property
    def key(self) -> str:
        return digest(self.keys.tobytes())

    def sample(self, count: int) -> np.ndarray:
        """The positions of a random sample, which stays the same from run to run."""
        return np.sort(np.argsort(self.keys, kind="stable")[:count])


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelledClips(Clips):
    space: LabelSpace
    labels: np.ndarray  # as `LabelSpace` lays them out
    domains: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus, rows: list[Row], tested: bool = False) -> Self:
        space, own = corpus.space, Clips.of(corpus, rows, tested)
        no_class = [math.nan] * len(space.classes)
        labels = np.array([[*row.labels, *(row.shares or no_class)] for row in rows], np.float32)
        labels = labels.reshape(len(rows), space.width)
        return cls(own.clips, own.speakers, space=space, labels=labels, domains=np.zeros(len(rows), int))

    @classmethod
    def pooled(cls, parts: Sequence[Self], space: LabelSpace) -> Self:
        """One after another, each with speakers and domains of its own."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            [clip for part in parts for clip in part.clips],
            _numbered_on(part.speakers for part in parts),
            space=space,
            labels=np.concatenate([np.empty((0, space.width), np.float32), *(part.labels for part in parts)]),
            domains=_numbered_on(part.domains for part in parts),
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
        """For each column, whether some clip has that attribute or a vote for that class."""
        given = ~np.isnan(self.labels)
        given[:, self.space.class_columns] = self.labels[:, self.space.class_columns] > 0
        return list(given.any(axis=0).tolist())

    def sampled(self, count: int) -> Self:
        return self.take(self.sample(count))

    def take(self, at: np.ndarray) -> Self:
        clips = [self.clips[each] for each in at]
        return replace(
            self, clips=clips, speakers=self.speakers[at], labels=self.labels[at], domains=self.domains[at]
        )

    def degraded(self, degradation: Channel) -> Self:
        return replace(self, clips=_degraded(self.clips, degradation))


def speaker_of(row: Row) -> str | None:
    return row.speaker or (RECORDING + row.recording if row.recording else None)


def numbered_speakers(names: Iterable[str | None]) -> np.ndarray:
    numbers, known = Series(names, dtype=object).factorize()
    numbers[numbers < 0] = len(known) + np.arange((numbers < 0).sum())  # each unknown one is its own
    return np.asarray(numbers)


def by_content(row: Row) -> tuple[object, ...]:
    """Batches, and so results, follow the order of the clips. A table's own order may not decide it."""
    return row.clip.digest, speaker_of(row) is None, speaker_of(row), row.id


def by_content_and_labels(row: Row, space: LabelSpace) -> tuple[object, ...]:
    """For clips to learn from, so that names don't decide between two with the same audio."""
    ratings = [math.inf if math.isnan(value) else value for value in row.labels]
    emotion = (0, row.emotion) if row.emotion in space.classes else (1, "")
    return row.clip.digest, ratings, emotion, row.shares, by_content(row)


def _degraded(clips: Iterable[Clip], degradation: Channel) -> list[Clip]:
    return [replace(clip, degradations=(*clip.degradations, degradation)) for clip in clips]


def _numbered_on(parts: Iterable[np.ndarray]) -> np.ndarray:
    """Each part's numbers start where those before it end."""
    numbers, first = [np.empty(0, int)], 0
    for part in parts:
        numbers.append(part + first)
        first += part.max(initial=-1) + 1
    return np.concatenate(numbers)
