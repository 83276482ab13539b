"""The paper's table of all cells: sections of rows, titled groups of columns, and a legend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from math import nan
from typing import NamedTuple

import numpy as np

from benchmark.contracts.corpus import OTHERS
from benchmark.metrics import METRICS
from benchmark.report.analysis import Analysis
from benchmark.report.numbers import decimal
from benchmark.runs.keys import Cell
from benchmark.scoring.estimate import subset_count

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

    def heading(self, section: Section) -> str:
        return " / ".join(section)

    def row(self, name: str, section: Section, groups: Sequence[Group]) -> list[PrintedScore]:
        places = (Place(section, name, group.title, column) for group in groups for column in group.columns)
        return [self.entries.get(place, _NOT_RUN) for place in places]

    def rows_in(self, section: Section, groups: Sequence[Group]) -> dict[str, list[PrintedScore]]:
        """Without the rows that have nothing to show."""
        rows = {name: self.row(name, section, groups) for name in self.rows}
        return {name: row for name, row in rows.items() if any(entry.cell for entry in row)}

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


_NOT_RUN = PrintedScore("-")


def _entries(analysis: Analysis) -> dict[Cell, PrintedScore]:
    inputs, scores = analysis.inputs, analysis.results
    entries = {}
    for system, transfer in inputs.failed:
        tested = inputs.sets.get(transfer.corpus)
        for attribute in analysis.attributes:
            if tested is None or attribute in tested.labels:
                cell = Cell(*system, *transfer, attribute, inputs.space.metric_of(attribute))
                entries[cell] = PrintedScore("failed", cell=cell)
    shots = inputs.shots
    fewest = min((shots.get(name, 0) for name in inputs.strategies), default=0)
    contends = [
        shots.get(cell.strategy, 0) == fewest
        and cell not in analysis.uncounted
        and not (inputs.is_matrix and cell.transfer in inputs.seen)
        for cell in analysis.estimates
    ]
    rivals = scores["score"].where(np.array(contends, bool))
    best = rivals == rivals.groupby([scores["corpus"], scores["attribute"]]).transform("max")
    for cell, row, is_best in zip(analysis.estimates, scores.itertuples(), best, strict=True):
        text = decimal(row.score) + (COLLAPSED if row.collapsed else "")
        text = f"({text})" if cell in analysis.uncounted else text
        marker = ARROWS.get(analysis.against_baseline.get(cell, ""), "") if analysis.baseline else row.marker
        entries[cell] = PrintedScore(text, marker, is_best, row.ci_low, row.ci_high, cell)
    return entries


def leaderboard(analysis: Analysis) -> Board:
    inputs = analysis.inputs
    labels = {name: name[0].upper() + name[1:] for name in analysis.attributes}
    if len(analysis.metrics) > 1:
        labels = {
            name: f"{text} ({METRICS[inputs.space.metric_of(name)].name})" for name, text in labels.items()
        }
    entries = _entries(analysis)
    sections: list[Section]
    groups = [Group(name, inputs.corpora) for name in labels.values()]
    if inputs.is_matrix:
        places = [Place(cell.system, cell.source, labels[cell.attribute], cell.corpus) for cell in entries]
        sections, rows = list(product(inputs.upstreams, inputs.strategies)), inputs.sources
    elif len(inputs.strategies) > _MOST_STRATEGIES:  # they read better down the page than across it
        places = [
            Place((cell.upstream,), cell.strategy, labels[cell.attribute], cell.corpus) for cell in entries
        ]
        sections, rows = [(name,) for name in inputs.upstreams], inputs.strategies
    else:  # the paper's Table 1
        places = [
            Place((labels[cell.attribute],), cell.upstream, cell.corpus, cell.strategy) for cell in entries
        ]
        sections, rows = [(name,) for name in labels.values()], inputs.upstreams
        groups = [Group(corpus, inputs.strategies) for corpus in inputs.corpora]
    # Without the sections and columns that have nothing to show.
    filled, columns = {each.section for each in places}, {(each.group, each.column) for each in places}
    groups = [Group(g.title, [name for name in g.columns if (g.title, name) in columns]) for g in groups]
    return Board(
        list(filter(filled.__contains__, sections)),
        rows,
        [group for group in groups if group.columns],
        dict(zip(places, entries.values(), strict=True)),
    )


def title(analysis: Analysis) -> str:
    names = " and ".join(METRICS[key].name for key in analysis.metrics)
    where = (
        "from each source (rows) to each tested corpus"
        if analysis.inputs.is_matrix
        else "on each tested corpus"
    )
    return f"Each system's {names} {where}"


def marker_key(analysis: Analysis) -> str:
    """One sentence. Empty if nothing could be marked."""
    if analysis.baseline:
        return (
            f"Arrows compare each score with that of {analysis.baseline}: {ARROWS['better']} is "
            f"significantly better and {ARROWS['worse']} significantly worse, Holm-corrected over the "
            "systems with that source, corpus and attribute, and not over the whole table."
        )
    if analysis.compared("upstreams").empty:
        return ""
    return (
        "Markers compare upstreams under the same strategy, and say nothing of the strategy. One with * is "
        "significantly better than one with no marker, and one with † is significantly better than both."
    )


def bold_key(analysis: Analysis) -> str:
    limits = ["trained on other corpora"] * analysis.inputs.is_matrix + ["with the fewest shots"] * bool(
        analysis.inputs.shots
    )
    among = f", among those {' and '.join(limits)}" if limits else ""
    return f"Bold is the highest score for a corpus and attribute{among}, picked on these test scores."


def legend(analysis: Analysis, board: Board) -> list[str]:
    """What the scores and the tests are. Remarks explain the signs of particular cells."""
    inputs = analysis.inputs
    seeds = {
        len(score.seed_errors)
        for cell, score in analysis.estimates.items()
        if cell.system not in inputs.ready_made
    }
    fewest, most = min(seeds, default=1), max(seeds, default=1)
    mean = f", as the mean of {'' if fewest == most else f'{fewest} to '}{most} seeds" if most > 1 else ""
    metrics = " or ".join(f"{METRICS[key].name} ({METRICS[key].meaning})" for key in analysis.metrics)
    lines = [f"A score is {metrics} over the whole test set{mean}."]
    if OTHERS in inputs.sources:
        lines.append(f"The row {OTHERS} is trained on all the other corpora.")
    if any(
        _NOT_RUN in row for section in board.sections for row in board.rows_in(section, board.groups).values()
    ):
        lines.append("A dash is a pairing that was not run, or has no labels.")
    if analysis.test == "speakers":
        return [*lines, "Tests are paired over speakers and seeds, with Holm-corrected p<0.05."]
    counts = sorted({subset_count(scored.clips) for scored in inputs.sets.values()})
    return [
        *lines,
        f"The test is that of Naini et al. (2024), paired over {' or '.join(map(str, counts))} random "
        "subsets of clips, with p<0.05 and uncorrected markers. It speaks for these speakers and seeds "
        "only, and often marks equally good systems.",
    ]
