"""Rows that must stay on one side of a split, and the folds made of them. No label plays a part."""

from hashlib import sha256

from benchmark.corpora.rows import Row
from benchmark.corpora.splits.leaks import overlapping
from benchmark.support.grouping import grouped


def speaker_groups(rows: list[Row]) -> list[list[Row]]:
    """By speaker, or else by recording."""
    return _linked({row: row.speaker or f"\0{row.recording or row.id}" for row in rows})


def clip_groups(rows: list[Row]) -> list[list[Row]]:
    return _linked({row: row.id for row in rows})


def speaker_halves(rows: list[Row]) -> list[list[Row]]:
    """Two folds of about one size, or a single one if the rows can't be parted."""
    halves: tuple[set[Row], ...] = set(), set()
    for group in sorted(speaker_groups(rows), key=len, reverse=True):
        min(halves, key=len).update(group)
    return [[row for row in rows if row in half] for half in halves if half]


def given_folds(rows: list[Row]) -> list[list[Row]]:
    """By the `fold` column. There are none without it."""
    folds = grouped(rows, lambda row: row.fold)
    return [folds[name] for name in sorted(folds)] if any(folds) else []


def each_with_the_rest(parts: list[list[Row]]) -> list[tuple[list[Row], list[Row]]]:
    """The rest comes first."""
    return [([row for other in parts if other is not part for row in other], part) for part in parts]


def _linked(names: dict[Row, str]) -> list[list[Row]]:
    """The rows that share a name or audio, in an order that is shuffled by their names alone."""
    links = {(names[one], names[other]) for one, other in overlapping(list(names))}
    first_name = _first_names({(one, other) for one, other in links if one != other})
    groups = grouped(names, lambda row: first_name.get(names[row], names[row]))
    return [groups[name] for name in sorted(groups, key=lambda name: sha256(ascii(name).encode()).digest())]


def _first_names(links: set[tuple[str, str]]) -> dict[str, str]:
    """For each linked name, the lowest that it is connected to."""
    if not links:  # as in most corpora, which are spared the import
        return {}
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    place = {name: at for at, name in enumerate(sorted({name for link in links for name in link}))}
    ends = [place[one] for one, _ in links], [place[other] for _, other in links]
    graph = coo_array(([1] * len(links), ends), shape=(len(place), len(place)))
    _, components = connected_components(graph, directed=False)
    lowest: dict[int, str] = {}
    return {name: lowest.setdefault(components[at], name) for name, at in place.items()}
