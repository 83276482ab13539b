"""A made-up suite, with its clips, and entries of any skill."""

import numpy as np

from benchmark.board.entry import Cost, Entry
from benchmark.board.sums import Sums, surviving
from benchmark.board.tracks import TRACKS, Cell, Suite

# The track, the corpus and the speakers of each cell. `two` is in three tracks, with some of its speakers.
LAYOUT = {
    "one, adapted": ("new_corpus", "one", range(6)),
    "one, unadapted": ("new_corpus", "one", range(6)),
    "two, adapted": ("new_corpus", "crema_d", range(12)),
    "two, heard": ("everyday", "crema_d", range(12)),
    "two, noise": ("stability", "crema_d", range(4, 12)),
    "three, arousal": ("attributes", "three", range(8)),
    "three, valence": ("attributes", "three", range(8)),
    "urdu": ("urdu", "urdu", range(5)),
}
CLIPS = 24  # of a speaker


def clips(cell):
    """Their labels and speakers."""
    track, _, speakers = LAYOUT[cell]
    rng, count = np.random.default_rng(list(LAYOUT).index(cell)), CLIPS * len(speakers)
    labels = rng.random(count) if track == "attributes" else rng.integers(0, 4, count).astype(float)
    return labels, np.repeat(speakers, CLIPS).astype(str)


def predictions(skill, seed=0):
    """`skill` is the share of clips that are given their own label, and None gives all one answer."""
    rng, found = np.random.default_rng(100 + seed), {}
    for cell, (track, _, _) in LAYOUT.items():
        labels = clips(cell)[0]
        if skill is None:
            clean = changed = np.zeros(len(labels))
        else:
            clean, changed = np.where(rng.random((2, len(labels))) < skill, labels, rng.permutation(labels))
        found[cell] = surviving(clean, changed) if track == "stability" else clean
    return found


def sums_of(cell, predicted):
    labels, speakers = clips(cell)
    return Sums.of(TRACKS[LAYOUT[cell][0]].metric, labels, np.atleast_2d(predicted), speakers, 4)


def entry(name, skill=0.5, seed=0, without=(), predicted=None, **fields):
    predicted = predicted or predictions(skill, seed)
    cells = {cell: sums_of(cell, own) for cell, own in predicted.items() if cell not in without}
    about = {"command": f"benchmark enter {name}", "upstream": name, "plugin": "version 1", "cost": Cost()}
    about |= {"versions": {"extraction": 1, "strategy": name[:9]}, "trained_on": []}
    return Entry(suite=1, name=name, release="0.3.0", cells=cells, **about | fields)


SUITE = Suite(
    version=1,
    corpora=["one", "crema_d", "three", "urdu"],
    tolerance=0.01,
    reference="a made-up workload",
    cells={
        name: Cell.of(
            *LAYOUT[name][:2],
            sums,
            {"everyday": "70% neutral", "attributes": ""}.get(LAYOUT[name][0], "even"),
        )
        for name, sums in entry("any").cells.items()
    },
)
