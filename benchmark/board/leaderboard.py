"""The board as the API gives it. It needs no corpus, store or torch."""

import csv
import io
import json
from collections.abc import Sequence
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmark.board import text
from benchmark.board.entry import SHIPPED, read_entry
from benchmark.board.standings import Placing, Standing, Standings
from benchmark.board.tracks import RULE, TRACKS, shipped_suite
from benchmark.report.formats import plain
from benchmark.scoring.significance import interval
from benchmark.support.arguments import checking_types
from benchmark.support.errors import UserError, suggest
from benchmark.support.escape import plain_text, spreadsheet_text
from benchmark.support.files import output_file

if TYPE_CHECKING:
    import pandas as pd

PAGE = "index.html"
_COLUMNS = [
    *("place", "name", "score", "ci_low", "ci_high", "against_best", *TRACKS, "parameters", "time"),
    *("partial", "trained_on", "upstream", "checkpoint", "revision", "strategy", "command"),
]


class Leaderboard:
    """docs/board.md describes the table's columns."""

    def __init__(self, standings: Standings) -> None:
        self._standings = standings
        self.caveats: list[str] = text.caveats(standings)

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(map(_record, self._standings.rows), columns=_COLUMNS)

    @checking_types
    def render(self, format: str = "terminal", width: int = 80) -> str:
        formats = {"markdown": self._markdown, "csv": self._csv, "json": self._json, "latex": self._latex}
        if format == "terminal":
            return self._terminal(max(width, plain.NARROWEST))
        if format not in formats:
            raise UserError(f"Unknown format '{format}'. {suggest(format, ['terminal', *formats])}")
        return formats[format]()

    def __repr__(self) -> str:
        return self.render()

    def _tables(self) -> list[plain.TextTable]:
        board, suite = text.board_table(self._standings), self._standings.suite
        places = (text.placing_table(placing, suite) for placing in self._standings.placings)
        return [board._replace(key=[*board.key, *self.caveats]), *places]

    def _terminal(self, width: int) -> str:
        names, blocks = plain.Names(), []
        for table in self._tables():
            blocks.append(plain.terminal_table(table._replace(key=[]), names, width, whole_rows=True))
            blocks.append(plain.wrap(table.key, width))
        blocks.insert(2, plain.wrap(names.in_full(), width))
        return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"

    def _markdown(self) -> str:
        return "\n\n".join(block for table in self._tables() for block in plain.markdown_table(table)) + "\n"

    def _latex(self) -> str:
        pages = [(table, page) for table in self._tables() for page in plain.latex_pages(table)]
        floats = [
            plain.latex_float(f"board-{number}", f"{table.title}.", page, " ".join(table.key))
            for number, (table, page) in enumerate(pages, 1)
        ]
        return "\n".join([plain.OPENING, *floats, plain.CLOSING]) + "\n"

    def _csv(self) -> str:
        writer = csv.writer(printed := io.StringIO(), lineterminator="\n")
        writer.writerow(_COLUMNS)
        for row in self._standings.rows:
            cells = _record(row).values()
            writer.writerow(spreadsheet_text(plain_text(c)) if isinstance(c, str) else c for c in cells)
        return printed.getvalue()

    def _json(self) -> str:
        standings = self._standings
        document = {
            "suite": standings.suite.version,
            "rule": RULE,
            "caveats": self.caveats,
            "entries": [
                _record(row) | {"cells": {name: cell.value for name, cell in row.scores.cells.items()}}
                for row in standings.rows
            ],
            "given": list(map(_placing_record, standings.placings)),
        }
        return json.dumps(document, indent=2, allow_nan=False) + "\n"


def make_leaderboard(paths: Sequence[Path], out: Path | None = None) -> Leaderboard:
    suite = shipped_suite()
    shipped = [read_entry(path, suite) for path in sorted(SHIPPED.glob("*.json"))]
    standings = Standings(suite, shipped, [read_entry(path, suite) for path in paths])
    if out is not None:
        from benchmark.board.page import page

        with output_file(out / PAGE, ".html") as draft:
            draft.write_text(page(standings), encoding="utf-8", newline="\n")
    return Leaderboard(standings)


def _known(value: float) -> float | None:
    return None if isnan(value) else value


def _record(row: Standing) -> dict[str, Any]:
    scores, entry, mean = row.scores, row.scores.entry, row.scores.overall
    values = (
        *(row.place, scores.name),
        *((mean.value, *map(_known, interval(mean))) if mean else [None] * 3),
        *(row.against_best, *map(scores.track, TRACKS), entry.cost.parameters, entry.cost.time),
        *(scores.partial, " ".join(scores.seen)),
        *(entry.upstream, entry.checkpoint, entry.revision, entry.strategy, entry.command),
    )
    return dict(zip(_COLUMNS, values, strict=True))


def _placing_record(placing: Placing) -> dict[str, Any]:
    repeat = placing.repeat
    return {
        "name": placing.scores.name,
        "ranked": placing.scores.ranked,
        "place": placing.place,
        "among": placing.among,
        "tests": [match._asdict() | {"p_adjusted": _known(match.p_adjusted)} for match in placing.matches],
        "repeat": repeat and repeat._asdict() | {"of": repeat.of.name},
    }
