"""The leaderboard's layout, shared by every form: sections of rows, and titled groups of columns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import isnan, nan

from benchmark.report.findings import Findings
from benchmark.scoring.scores import Cell

UNDEFINED, FAILED, ABSENT = "undef", "failed", "-"
_MOST_STRATEGIES = 6  # abreast


def decimal(value: float, signed: bool = False) -> str:
    """Three places and no leading zero, as in the paper."""
    if isnan(value):
        return UNDEFINED
    return re.sub(r"\b0\.", ".", format(value, "+z.3f" if signed else "z.3f"))


@dataclass(frozen=True)
class Entry:
    text: str
    marker: str = ""
    best: bool = False  # of its corpus and attribute, over upstreams and strategies
    low: float = nan
    high: float = nan


@dataclass(frozen=True)
class Group:
    title: str
    columns: list[str]


class Board:
    """The paper's Table 1: attributes are sections, upstreams rows, corpora groups and strategies columns."""

    turned = False

    def __init__(self, findings: Findings) -> None:
        study, results = findings.study, findings.results
        self.rows, self.sections = study.upstreams, findings.attributes
        best = results["ccc"] == results.groupby(["corpus", "attribute"])["ccc"].transform("max")
        self._entries = {
            Cell(*system, attribute): Entry(FAILED) for system in study.failed for attribute in self.sections
        }
        for row, is_best in zip(results.itertuples(index=False), best, strict=True):
            self._entries[Cell(*row[:4])] = Entry(
                decimal(row.ccc), row.marker, is_best, row.ci_low, row.ci_high
            )
        present = {(cell.corpus, cell.strategy) for cell in self._entries}
        self.groups = [
            Group(corpus, [strategy for strategy in study.strategies if (corpus, strategy) in present])
            for corpus in study.corpora
        ]

    def entry(self, *names: str) -> Entry:
        return self._entries.get(Cell(*names), Entry(ABSENT))

    def heading(self, section: str) -> str:
        return section.capitalize()

    def row(self, name: str, section: str, groups: Sequence[Group]) -> list[Entry]:
        return [
            self.entry(name, column, group.title, section) for group in groups for column in group.columns
        ]

    def has_gaps(self) -> bool:
        columns = sum(len(group.columns) for group in self.groups)
        return len(self._entries) < columns * len(self.rows) * len(self.sections)

    def bands(self, room: float, width: Callable[[Group], float]) -> list[list[Group]]:
        """The groups, cut into tables that fit. A group is split only if it can't fit alone."""
        bands: list[list[Group]] = []
        for group in self.groups:
            rest = group.columns
            while rest:
                fitting = [n for n in range(1, len(rest) + 1) if width(Group(group.title, rest[:n])) <= room]
                piece = Group(group.title, rest[: max(fitting, default=1)])
                rest = rest[len(piece.columns) :]
                if bands and sum(map(width, [*bands[-1], piece])) <= room:
                    bands[-1].append(piece)
                else:
                    bands.append([piece])
        return bands


class _Turned(Board):
    """Upstreams are sections, strategies rows, attributes groups and corpora columns."""

    turned = True

    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        study = findings.study
        self.rows, self.sections = study.strategies, study.upstreams
        self.groups = [Group(attribute.capitalize(), study.corpora) for attribute in findings.attributes]

    def entry(self, *names: str) -> Entry:
        strategy, corpus, title, upstream = names
        return super().entry(upstream, strategy, corpus, title.lower())

    def heading(self, section: str) -> str:
        return section


def leaderboard(findings: Findings) -> Board:
    """Many strategies read better down the page than across it."""
    return _Turned(findings) if len(findings.study.strategies) > _MOST_STRATEGIES else Board(findings)
