"""What a reader must know of a study's classes: which are absent where, and which look swapped."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import OTHERS, SOURCE
from benchmark.report.findings import Findings
from benchmark.runs.keys import Transfer
from benchmark.scoring.diagnostics import confusions
from benchmark.scoring.diagnostics import row_shares as shares
from benchmark.scoring.scores import defined
from benchmark.support.grouping import grouped
from benchmark.support.wording import listing, unique

_CLEAR_GAIN = 0.3  # in the sum of two classes' recalls, were their labels exchanged
_CHANCE = 2.5  # standard errors of that gain, at their largest


def absent_classes(findings: Findings) -> Iterator[str]:
    """At most one sentence on the test clips, and one on the training clips."""
    lineup, classes = findings.lineup, findings.lineup.space.classes
    transfers = dict.fromkeys(cell.transfer for cell in findings.estimates if cell.attribute == EMOTION)
    tested = {}
    for corpus in dict.fromkeys(transfer.corpus for transfer in transfers):
        numbers = set(np.unique(lineup.sets[corpus].labels[EMOTION]))
        tested[corpus] = {name for number, name in enumerate(classes) if number in numbers}
    # An outside system may predict a class that is no part of the study.
    studied = set().union(*tested.values(), *(record.classes for record in lineup.runs.values()))
    if untested := _by_place({corpus: studied - own for corpus, own in tested.items()}, classes):
        yield f"No test clips {untested}: UAR there is over the other classes."
    unlearnt: dict[str, set[str]] = {}
    for transfer in sorted(transfers, key=lambda each: each.source == each.corpus):
        lacking = tested[transfer.corpus].intersection(lineup.pairings[transfer].unlearnt)
        if transfer.source == transfer.corpus:
            lacking -= unlearnt.get(transfer.source, set())
        unlearnt.setdefault(_training_set(transfer), set()).update(lacking)
    if untrained := _by_place(unlearnt, classes):
        yield f"No training clips {untrained}: test clips of that class count as errors in UAR."


def _training_set(transfer: Transfer) -> str:
    if transfer.source == SOURCE:
        return "the source"
    if transfer.source == OTHERS:
        return f"the corpora other than {transfer.corpus}"
    return f"a fold of {transfer.corpus}" if transfer.source == transfer.corpus else transfer.source


def _by_place(absent: Mapping[str, set[str]], classes: Sequence[str]) -> str:
    """As in 'of anger in a and b, nor of fear in c'."""
    places: dict[str, list[str]] = {}
    for place, own in absent.items():
        if names := listing(name for name in classes if name in own):
            places.setdefault(names, []).append(place)
    return ", nor ".join(f"of {names} in {listing(where)}" for names, where in places.items())


def swapped_classes(findings: Findings) -> Iterator[str]:
    """Systems that confuse two classes do no better than chance on them. With swapped labels they do worse.

    Only other corpora can show it: a system that was trained on the swapped labels agrees with them.
    """
    lineup, classes = findings.lineup, findings.lineup.space.classes
    cells = [
        c for c in defined(findings.estimates) if c.attribute == EMOTION and c.transfer not in lineup.seen
    ]
    for corpus, own in grouped(cells, lambda cell: cell.corpus).items():
        counts = [confusions(*lineup.sets[corpus].of(cell), len(classes)) for cell in own]
        went, clips = np.stack([shares(each) for each in counts]), counts[0][0].sum(axis=1)
        pairs = combinations(np.flatnonzero(clips).tolist(), 2)
        gains = {(a, b): gain for a, b in pairs if (gain := _gain_from_exchange(went, clips, a, b))}
        mean, named = went.mean(axis=0), set[int]()
        where = corpus
        sources = unique(name for cell in own for name in lineup.pairings[cell.transfer].trained_on)
        if len(sources) == 1:  # the swap could as well be there
            where += f" or in {'the source' if sources == [SOURCE] else sources[0]}"
        # One swap also makes each of its classes look a little like the other's neighbours.
        for a, b in sorted(gains, key=gains.__getitem__, reverse=True):
            if named.isdisjoint((a, b)):
                named |= {a, b}
                first, second = classes[a], classes[b]
                yield (
                    f"{first} and {second} look swapped in {where}: {mean[a, b]:.0%} of {corpus}'s {first} "
                    f"is taken for {second}, and {mean[b, a]:.0%} of its {second} for {first}. Check the "
                    f"names of these classes in {corpus} and in what was trained on."
                )


def _gain_from_exchange(went: np.ndarray, clips: np.ndarray, a: int, b: int) -> float:
    """The median cell's, or 0 unless it is clear. `went` has each cell's `shares`."""
    # How much more often each name is given to the other's clips than to its own.
    by_name = np.stack([went[:, b, a] - went[:, a, a], went[:, a, b] - went[:, b, b]])
    by_cell = by_name.sum(axis=0)
    gain, chance = float(np.median(by_cell)), _CHANCE * np.sqrt(1 / clips[a] + 1 / clips[b])
    agreed = by_cell.min() > -gain and np.median(by_name, axis=1).min() >= 0
    return gain if agreed and gain > max(_CLEAR_GAIN, chance) else 0.0
