"""Parts the labelled rows of a source into train and dev."""

import math
from collections import Counter
from collections.abc import Callable

from benchmark.corpora.coverage import scorable
from benchmark.corpora.rows import Corpus, Row
from benchmark.corpora.splits.folds import clip_groups, speaker_groups
from benchmark.support.grouping import grouped
from benchmark.support.wording import counted

_DEV_SHARE = 0.15
_LEAST_SHARE = 0.05
_MOST_SHARE = 0.35  # one speaker of three

Groups = list[list[Row]]
Kind = int | str  # of a label: an attribute's place, or a class's name


def hold_out(corpus: Corpus, rows: list[Row], *, only_speakers: bool) -> tuple[list[Row], list[Row]]:
    """Train and dev. Dev is whole speakers if a few can stand for all the rows, and otherwise clips.

    With `only_speakers` it is whole speakers, however many clips that takes.
    """
    dev = _chosen(corpus, speaker_groups(rows), _any_speakers if only_speakers else _sample_of_speakers)
    if not (only_speakers or _stands_for(corpus, dev, rows)):
        dev = _chosen(corpus, clip_groups(rows), _sample_of_clips)
        corpus.notes.append(
            f"No speakers can be spared for a dev split with train's labels, so dev is "
            f"{counted(len(dev), 'clip')} of train's own speakers."
        )
    if not dev:
        cause = "a single speaker or recording" if only_speakers else "so few clips with a majority"
        corpus.complain(f"dev can't be held out from {cause}. Mark some rows 'dev' in `split`.")
    return [row for row in rows if row not in dev], [row for row in rows if row in dev]


def _chosen(corpus: Corpus, groups: Groups, choose: Callable[[Corpus, Groups], set[Row]]) -> set[Row]:
    """Dev is there to be scored, so clips whose raters tie play no part. They only follow their group."""
    dev = choose(corpus, [own for group in groups if (own := scorable(group, corpus.space))])
    return {row for group in groups if not dev.isdisjoint(group) for row in group}


def _any_speakers(corpus: Corpus, groups: Groups) -> set[Row]:
    dev, total = set[Row](), sum(map(len, groups))
    if len(groups) < 2:
        return dev
    for group in groups:
        if _brings_closer(group, dev, total):
            dev.update(group)
    smallest = min(groups, key=len)  # for when every group is far too large
    return dev or set(smallest)


def _brings_closer(group: list[Row], dev: set[Row], total: int) -> bool:
    wanted = max(2, _DEV_SHARE * total)
    return abs(len(dev) + len(group) - wanted) < abs(len(dev) - wanted)


def _kinds(corpus: Corpus, rows: list[Row]) -> frozenset[Kind]:
    rated = {place for row in rows for place, value in enumerate(row.labels) if not math.isnan(value)}
    return frozenset(rated | ({row.emotion for row in rows} & set(corpus.space.classes)))


def _sample_of_speakers(corpus: Corpus, speakers: Groups) -> set[Row]:
    """First for its size, then for the labels that it lacks. Train keeps every kind of label."""
    groups = [(group, _kinds(corpus, group)) for group in speakers]
    groups_in_train = Counter(kind for _, kinds in groups for kind in kinds)
    dev, in_dev, total = set[Row](), set[Kind](), sum(map(len, speakers))

    def take_if_spare(group: list[Row], kinds: frozenset[Kind]) -> None:
        small = len(dev) + len(group) <= _MOST_SHARE * total
        if small and all(groups_in_train[kind] > 1 for kind in kinds):
            dev.update(group)
            in_dev.update(kinds)
            groups_in_train.subtract(kinds)

    for group, kinds in groups:
        if _brings_closer(group, dev, total):
            take_if_spare(group, kinds)
    for group, kinds in sorted(groups, key=lambda entry: len(entry[0])):
        if kinds - in_dev:
            take_if_spare(group, kinds)
    return dev


def _stands_for(corpus: Corpus, dev: set[Row], rows: list[Row]) -> bool:
    """It is not tiny, varies in every attribute, and lacks only rare classes."""
    rows = scorable(rows, corpus.space)
    dev = dev.intersection(rows)
    for place in range(len(corpus.space.attributes)):
        values = {row.labels[place] for row in dev if not math.isnan(row.labels[place])}
        if len(values) < 2 and not all(math.isnan(row.labels[place]) for row in rows):
            return False
    lacking = set(corpus.space.classes) - {row.emotion for row in dev}
    return sum(row.emotion in lacking for row in rows) < _LEAST_SHARE * len(rows) <= len(dev)


def _sample_of_clips(corpus: Corpus, clips: Groups) -> set[Row]:
    """A share of each class, spread evenly over its ratings."""
    strata = grouped(clips, lambda group: _kinds(corpus, group))
    dev = set[Row]()
    for kinds, groups in strata.items():
        least = 2 if any(isinstance(kind, int) for kind in kinds) else 1  # a CCC takes two clips
        wanted = min(max(least, round(_DEV_SHARE * len(groups))), len(groups) // 2)
        groups.sort(key=lambda group: min(map(_ratings, group)))
        for step in range(wanted):
            dev.update(groups[int((step + 0.5) * len(groups) / wanted)])
    return dev


def _ratings(row: Row) -> list[float]:
    return [value for value in row.labels if not math.isnan(value)]
