"""The entries in order, and how a given entry stands to each of the others."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from benchmark.board.entry import Entry
from benchmark.board.scores import Scores
from benchmark.board.tracks import TRACKS, Suite
from benchmark.scoring.best import gaps_to_best
from benchmark.scoring.significance import compare
from benchmark.support.escape import plain_text


class Standing(NamedTuple):
    scores: Scores
    place: int | None = None  # among the entries that are whole, and were trained on no corpus of the suite
    against_best: str | None = None  # as in `Gap.outcome`


class Match(NamedTuple):
    """Two entries on the cells that they share."""

    rival: str
    cells: int
    score: float
    rival_score: float
    p_adjusted: float
    outcome: str


class Repeat(NamedTuple):
    of: Scores
    gap: float  # the most that a track's score moved
    score_gap: float | None  # None unless both are whole
    within_tolerance: bool


class Placing(NamedTuple):
    """Of an entry that was given."""

    scores: Scores
    place: int | None  # on its own fair cells, and None if it has none
    among: int
    matches: list[Match]
    repeat: Repeat | None


class Standings:
    def __init__(self, suite: Suite, shipped: Sequence[Entry], given: Sequence[Entry]) -> None:
        self.suite = suite
        self._versions = shipped[0].shared_versions if shipped else {}
        entries: list[Entry] = []
        for entry in (*shipped, *given):
            if entry not in entries:
                entries.append(entry)
        named = zip(_distinct_names(entries), entries, strict=True)
        self._all = [Scores(name, entry, suite) for name, entry in named]
        self.rows = self._ranked() + [Standing(each) for each in self._all if not each.ranked]
        self.placings = [self._placing(each) for each in self._all if each.entry in given]

    def other_code(self, entry: Entry) -> list[str]:
        """What decided its numbers in another version than it did the shipped entries'."""
        return [name for name, version in self._versions.items() if entry.versions.get(name) != version]

    def _ranked(self) -> list[Standing]:
        means = {each: each.mean(each.fair) for each in self._all if each.ranked}
        order = sorted(means, key=lambda each: -means[each].value)
        gaps = gaps_to_best([means[each] for each in order], "speakers") if order else []
        return [
            Standing(each, _place(each, order), gap.outcome) for each, gap in zip(order, gaps, strict=True)
        ]

    def _placing(self, own: Scores) -> Placing:
        rivals = [row.scores for row in self.rows if row.scores is not own]
        shared = {rival: [key for key in own.fair if key in rival.fair] for rival in rivals}
        pairs = {rival: (own.mean(keys), rival.mean(keys)) for rival, keys in shared.items() if keys}
        tests = compare(list(pairs.values()), "speakers", corrected=True)
        matches = [
            Match(
                rival.name, len(shared[rival]), a.value, b.value, float(test["p_adjusted"]), test["outcome"]
            )
            for (rival, (a, b)), test in zip(pairs.items(), tests, strict=True)
        ]
        ranked = [rival for rival in rivals if rival.ranked]
        place = _place(own, ranked) if own.fair else None
        return Placing(own, place, len(ranked) + 1, matches, self._repeat(own))

    def _repeat(self, own: Scores) -> Repeat | None:
        """Of the first entry of the same system, which is the shipped one if there is one."""
        for earlier in self._all[: self._all.index(own)]:
            shared = [key for key in own.cells if key in earlier.cells]
            if shared and earlier.entry.system == own.entry.system:
                tracks = ([key for key in shared if self.suite.cells[key].track == each] for each in TRACKS)
                gap = max(abs(own.mean(keys).value - earlier.mean(keys).value) for keys in tracks if keys)
                ours, theirs = own.overall, earlier.overall
                moved = abs(ours.value - theirs.value) if ours and theirs else None
                within = gap <= self.suite.tolerance and (moved or 0) <= self.suite.score_tolerance
                return Repeat(earlier, gap, moved, within)
        return None


def _place(own: Scores, others: Sequence[Scores]) -> int:
    """Equal scores share a place."""
    return 1 + sum(other.mean(own.fair).value > own.mean(own.fair).value for other in others)


def _distinct_names(entries: Sequence[Entry]) -> Iterator[str]:
    """As they are printed, so that no entry can pass for an earlier one."""
    taken = set()

    def look(name: str) -> str:
        return "".join(unicodedata.normalize("NFKC", name).casefold().split())

    for entry in entries:
        own = plain_text(entry.name)
        names = (f"{own} ({number})" if number > 1 else own for number in count(1))
        yield (name := next(name for name in names if look(name) not in taken))
        taken.add(look(name))
