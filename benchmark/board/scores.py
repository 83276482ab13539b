"""An entry's score on any of its cells, with what a test needs."""

from collections.abc import Iterable
from dataclasses import replace

from benchmark.board.entry import Entry
from benchmark.board.tracks import TRACKS, Suite, TrackKey
from benchmark.corpora.tables.names import plain_name
from benchmark.metrics import METRICS
from benchmark.scoring.estimate import FROZEN, Estimate, Finetunings, across_corpora, from_sums
from benchmark.support.grouping import grouped


class Scores:
    """`name` is the entry's own, unless another entry of the board had it first."""

    def __init__(self, name: str, entry: Entry, suite: Suite) -> None:
        self.name, self.entry, self._suite = name, entry, suite
        self.cells = {
            key: from_sums(entry.cells[key].array, METRICS[cell.metric])
            for key, cell in suite.cells.items()
            if key in entry.cells
        }
        self.partial = entry.is_partial(suite)
        named = set(map(plain_name, entry.trained_on or ()))
        self.seen = [corpus for corpus in suite.corpora if plain_name(corpus) in named]
        # The cells on which it can be compared with another.
        self.fair = tuple(
            key
            for key in self.cells
            if TRACKS[suite.cells[key].track].counts and suite.cells[key].corpus not in self.seen
        )
        self._means: dict[tuple[str, ...], Estimate] = {}

    @property
    def ranked(self) -> bool:
        return not (self.partial or self.seen)

    @property
    def overall(self) -> Estimate | None:
        """A partial entry has none, since a mean of other cells would be another score."""
        return None if self.partial else self.mean(self._suite.counted)

    def track(self, track: TrackKey) -> float | None:
        keys = [key for key, cell in self._suite.cells.items() if cell.track == track]
        if not keys or not all(key in self.cells for key in keys):
            return None
        return sum(self.cells[key].value for key in keys) / len(keys)

    def mean(self, cells: Iterable[str]) -> Estimate:
        """Each track among these cells weighs the same."""
        keys = tuple(cells)
        if keys not in self._means:
            self._means[keys] = self._mean(keys)
        return self._means[keys]

    def _mean(self, keys: tuple[str, ...]) -> Estimate:
        cells = self._suite.cells
        by_track = grouped(keys, lambda key: cells[key].track)
        means, people, totals = [], [], []
        # A corpus's cells come first, so that a speaker is left out of all their tracks at once.
        for corpus, own in grouped(keys, lambda key: cells[key].corpus).items():
            weights = [1 / len(by_track[cells[key].track]) for key in own]
            speakers = [cells[key].speakers for key in own]
            means.append(across_corpora([self.cells[key] for key in own], speakers, weights))
            people.append([f"{corpus} {place}" for place in range(len(means[-1].sizes))])
            totals.append(sum(weights))
        mean = across_corpora(means, people, totals)
        return replace(
            mean,
            lacks_seeds=self.entry.stochastic and len(mean.seed_errors) == 1,
            finetunings=Finetunings(frozenset([self.name])) if self.entry.finetuned else FROZEN,
        )
