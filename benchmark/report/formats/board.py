"""The leaderboard's layout, shared by every form: sections of rows, and titled groups of columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from math import nan
from typing import NamedTuple

import numpy as np

from benchmark.report.findings import Findings
from benchmark.report.numbers import decimal
from benchmark.runs.keys import Cell
from benchmark.scoring.metrics import metric_of

FAILED, ABSENT = "failed", "-"
COLLAPSED = "!"  # follows the score
ARROWS = {"better": "↑", "worse": "↓"}  # against a baseline, in place of the markers
_MOST_STRATEGIES = 6  # abreast


@dataclass(frozen=True)
class PrintedScore:
    text: str
    marker: str = ""
    best: bool = False  # of its corpus and attribute, over upstreams and strategies
    low: float = nan
    high: float = nan
    cell: Cell | None = None


@dataclass(frozen=True)
class Group:
    title: str
    columns: list[str]


Section = tuple[str, ...]  # the names in its heading


class Place(NamedTuple):
    section: Section
    row: str
    group: str
    column: str


class Table(NamedTuple):
    """A piece of a board that fits across the page."""

    groups: list[Group]
    sections: list[Section]


@dataclass(frozen=True)
class Board:
    sections: list[Section]
    rows: list[str]
    groups: list[Group]
    entries: dict[Place, PrintedScore]
    turned: bool = False  # its rows are not upstreams

    def heading(self, section: Section) -> str:
        return " / ".join(section)

    def row(self, name: str, section: Section, groups: Sequence[Group]) -> list[PrintedScore]:
        places = (Place(section, name, group.title, column) for group in groups for column in group.columns)
        return [self.entries.get(place, _NOT_RUN) for place in places]

    def rows_in(self, section: Section, groups: Sequence[Group]) -> dict[str, list[PrintedScore]]:
        """Without the rows that have nothing to show."""
        rows = {name: self.row(name, section, groups) for name in self.rows}
        return {name: row for name, row in rows.items() if any(entry.cell for entry in row)}

    def has_gaps(self) -> bool:
        rows = (row for section in self.sections for row in self.rows_in(section, self.groups).values())
        return any(_NOT_RUN in row for row in rows)

    def tables(self, room: float, width: Callable[[Group], float]) -> list[Table]:
        """A group is split only if it can't fit alone."""
        bands: list[list[Group]] = []
        for group in self.groups:
            rest = group.columns
            while rest:
                count = 1
                while count < len(rest) and width(Group(group.title, rest[: count + 1])) <= room:
                    count += 1
                piece, rest = Group(group.title, rest[:count]), rest[count:]
                if bands and sum(map(width, [*bands[-1], piece])) <= room:
                    bands[-1].append(piece)
                else:
                    bands.append([piece])
        return [Table(band, [each for each in self.sections if self.rows_in(each, band)]) for band in bands]


_NOT_RUN = PrintedScore(ABSENT)


def label(attribute: str, findings: Findings) -> str:
    """An attribute's heading, with its metric where there are two."""
    metric = f" ({metric_of(attribute).name})" if findings.score_name == "score" else ""
    return attribute[0].upper() + attribute[1:] + metric


def _entries(findings: Findings) -> dict[Cell, PrintedScore]:
    lineup, scores = findings.lineup, findings.scores
    entries = {}
    for system, transfer in lineup.failed:
        tested = lineup.sets.get(transfer.corpus)
        for attribute in findings.attributes:
            if tested is None or attribute in tested.labels:
                cell = Cell(*system, *transfer, attribute, lineup.space.metric_of(attribute))
                entries[cell] = PrintedScore(FAILED, cell=cell)
    shots = lineup.shots
    fewest = min((shots.get(name, 0) for name in lineup.strategies), default=0)
    contends = [
        shots.get(cell.strategy, 0) == fewest and not (lineup.is_matrix and cell.transfer in lineup.seen)
        for cell in findings.estimates
    ]
    rivals = scores["score"].where(np.array(contends, bool) & ~scores["trained_on"])
    best = rivals == rivals.groupby([scores["corpus"], scores["attribute"]]).transform("max")
    for cell, row, is_best in zip(findings.estimates, scores.itertuples(), best, strict=True):
        text = decimal(row.score) + (COLLAPSED if row.collapsed else "")
        text = f"({text})" if row.trained_on else text
        marker = ARROWS.get(findings.against_baseline.get(cell, ""), "") if findings.baseline else row.marker
        entries[cell] = PrintedScore(text, marker, is_best, row.ci_low, row.ci_high, cell)
    return entries


def _laid_out(
    findings: Findings,
    place: Callable[[Cell], Place],
    sections: list[Section],
    rows: list[str],
    groups: list[Group],
    turned: bool = False,
) -> Board:
    """Without the sections and columns that have nothing to show."""
    entries = {place(cell): entry for cell, entry in _entries(findings).items()}
    filled, columns = {each.section for each in entries}, {(each.group, each.column) for each in entries}
    groups = [Group(g.title, [name for name in g.columns if (g.title, name) in columns]) for g in groups]
    return Board(
        list(filter(filled.__contains__, sections)), rows, [g for g in groups if g.columns], entries, turned
    )


def _labels(findings: Findings) -> dict[str, str]:
    return {name: label(name, findings) for name in findings.attributes}


def upright(findings: Findings) -> Board:
    """The paper's Table 1: attributes are sections, upstreams rows, corpora groups and strategies columns."""
    lineup, labels = findings.lineup, _labels(findings)
    return _laid_out(
        findings,
        lambda cell: Place((labels[cell.attribute],), cell.upstream, cell.corpus, cell.strategy),
        sections=[(name,) for name in labels.values()],
        rows=lineup.upstreams,
        groups=[Group(corpus, lineup.strategies) for corpus in lineup.corpora],
    )


def _turned(findings: Findings) -> Board:
    lineup, labels = findings.lineup, _labels(findings)
    return _laid_out(
        findings,
        lambda cell: Place((cell.upstream,), cell.strategy, labels[cell.attribute], cell.corpus),
        sections=[(name,) for name in lineup.upstreams],
        rows=lineup.strategies,
        groups=[Group(name, lineup.corpora) for name in labels.values()],
        turned=True,
    )


def _matrix(findings: Findings) -> Board:
    lineup, labels = findings.lineup, _labels(findings)
    return _laid_out(
        findings,
        lambda cell: Place(cell.system, cell.source, labels[cell.attribute], cell.corpus),
        sections=list(product(lineup.upstreams, lineup.strategies)),
        rows=lineup.sources,
        groups=[Group(name, lineup.corpora) for name in labels.values()],
        turned=True,
    )


def leaderboard(findings: Findings) -> Board:
    if findings.lineup.is_matrix:
        return _matrix(findings)
    # Many strategies read better down the page than across it.
    return _turned(findings) if len(findings.lineup.strategies) > _MOST_STRATEGIES else upright(findings)
