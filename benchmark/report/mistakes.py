"""Finders of patterns that more often come from a mistake in the set-up than from the systems."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import SOURCE
from benchmark.report.analysis import Analysis
from benchmark.runs.keys import System
from benchmark.runs.remark import Remark, remark
from benchmark.scoring.diagnostics import confusions, diagnostics, row_shares
from benchmark.scoring.scales import follows_at_a_distance, narrow_ratings, off_scale, rating_ranges, ratings
from benchmark.support.grouping import grouped
from benchmark.support.wording import unique

_WEAKEST_REVERSAL = 0.1  # Pearson's r; a system that learnt nothing is as often below 0 as above
_CLEAR_GAIN = 0.3  # in the sum of two classes' recalls, were their labels exchanged
_CHANCE = 2.5  # standard errors of that gain, at their largest


def _reversed_scale(analysis: Analysis) -> Iterator[Remark]:
    inputs, rated = analysis.inputs, (cell for cell in analysis.scored if cell.attribute != EMOTION)
    # A system that was trained on the reversed labels agrees with them, so it is judged apart.
    for cells in grouped(
        rated, lambda cell: (cell.corpus, cell.attribute, cell.transfer in inputs.seen)
    ).values():
        # CCC has the sign of the correlation, and is 0 for a constant prediction.
        if any(analysis.estimates[cell].value > 0 for cell in cells):
            continue
        correlation = diagnostics(inputs.sets, cells, ())[0]["pearson"].mean()
        chance = 2 / np.sqrt(analysis.estimates[cells[0]].clips)
        if correlation < -max(_WEAKEST_REVERSAL, chance):
            yield remark("reversed_scale", cells, r=correlation)


def _swapped_classes(analysis: Analysis) -> Iterator[Remark]:
    """Systems that confuse two classes do no better than chance on them. With swapped labels they do worse.

    Only other corpora can show it: a system that was trained on the swapped labels agrees with them.
    """
    inputs, classes = analysis.inputs, analysis.inputs.space.classes
    cells = [
        cell for cell in analysis.scored if cell.attribute == EMOTION and cell.transfer not in inputs.seen
    ]
    for corpus, own in grouped(cells, lambda cell: cell.corpus).items():
        counts = [confusions(*inputs.sets[corpus].of(cell), len(classes)) for cell in own]
        went, clips = np.stack([row_shares(each) for each in counts]), counts[0][0].sum(axis=1)
        pairs = combinations(np.flatnonzero(clips).tolist(), 2)
        gains = {(a, b): gain for a, b in pairs if (gain := _gain_from_exchange(went, clips, a, b))}
        mean, named, suspects = went.mean(axis=0), set[int](), corpus
        sources = unique(name for cell in own for name in inputs.pairings[cell.transfer].trained_on)
        if len(sources) == 1:  # the swap could as well be there
            suspects += f" or in {'the source' if sources == [SOURCE] else sources[0]}"
        # One swap also makes each of its classes look a little like the other's neighbours.
        for a, b in sorted(gains, key=gains.__getitem__, reverse=True):
            if named.isdisjoint((a, b)):
                named |= {a, b}
                shares = {"first_as_second": mean[a, b], "second_as_first": mean[b, a]}
                yield remark(
                    "swapped_classes", own, first=classes[a], second=classes[b], suspects=suspects, **shares
                )


def _gain_from_exchange(went: np.ndarray, clips: np.ndarray, a: int, b: int) -> float:
    """The median cell's, or 0 unless it is clear. `went` has each cell's `row_shares`."""
    # How much more often each name is given to the other's clips than to its own.
    by_name = np.stack([went[:, b, a] - went[:, a, a], went[:, a, b] - went[:, b, b]])
    by_cell = by_name.sum(axis=0)
    gain, chance = float(np.median(by_cell)), _CHANCE * np.sqrt(1 / clips[a] + 1 / clips[b])
    agreed = by_cell.min() > -gain and np.median(by_name, axis=1).min() >= 0
    return gain if agreed and gain > max(_CLEAR_GAIN, chance) else 0.0


def _unused_scale(analysis: Analysis) -> Iterator[Remark]:
    inputs, used = analysis.inputs, {}
    for corpus, scored in inputs.sets.items():
        if rated := ratings(scored):
            used[corpus] = rating_ranges(np.column_stack(list(rated.values())), list(rated))
    for record in inputs.runs.values():  # a source may have no test split, and has more ratings outside it
        for corpus, about in record.corpora.items():
            if about.rating_ranges and not (inputs.is_matrix and used.get(corpus)):
                used[corpus] = about.rating_ranges
    for corpus in sorted(used):
        for attribute, (low, high) in narrow_ratings(used[corpus]).items():
            yield remark("unused_scale", corpus=corpus, attribute=attribute, low=low, high=high)


def _off_scale(analysis: Analysis) -> Iterator[Remark]:
    named: set[System] = set()
    for corpus, scored in analysis.inputs.sets.items():
        for (system, _), predicted in scored.predictions.items():
            if system not in named and (mismatch := off_scale(scored, predicted)):
                named.add(system)
                yield remark("off_scale", system=str(system), corpus=corpus, mismatch=mismatch)


def _distant_predictions(analysis: Analysis) -> Iterator[Remark]:
    """Once for each outside system. A run's own learnt from labels on 0..1."""
    inputs = analysis.inputs
    outside = (c for c in analysis.scored if c.attribute != EMOTION and not inputs.origins[c.system].record)
    for cells in grouped(outside, lambda cell: cell.system).values():
        for cell in cells:
            labels, predictions = inputs.sets[cell.corpus].of(cell)
            if follows_at_a_distance(labels, predictions):
                ours, theirs = predictions[:, ~np.isnan(labels)], labels[~np.isnan(labels)]
                of_labels = {"label_mean": theirs.mean(), "label_deviation": theirs.std()}
                yield remark(
                    "distant_predictions", [cell], mean=ours.mean(), deviation=ours.std(), **of_labels
                )
                break


FINDERS = (_reversed_scale, _swapped_classes, _unused_scale, _off_scale, _distant_predictions)
