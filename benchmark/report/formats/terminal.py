"""The report for a terminal: plain text, cut into as many tables as the width needs."""

import textwrap
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from benchmark.report.analysis import Analysis
from benchmark.report.formats.board import Board, Group, Table, leaderboard, legend, marker_key, title
from benchmark.report.formats.tables import TextTable, asked_tables, ranking_table
from benchmark.report.remarks import sentences
from benchmark.runs.remark import Remark
from benchmark.support.escape import plain_text
from benchmark.support.wording import counted

_NARROWEST = 40
_GAP = "  "  # between groups, and between the columns of a plain table


class _Names:
    """Shortens long names, and numbers them so that two never look alike."""

    def __init__(self) -> None:
        self.shortened: list[str] = []

    def fit(self, name: str, room: int) -> str:
        name = plain_text(name)
        if cell_len(name) <= room:
            return name
        if name not in self.shortened:
            self.shortened.append(name)
        tail = f"…[{self.shortened.index(name) + 1}]"
        return set_cell_size(name, room - len(tail)).rstrip() + tail


def _left(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def _right(text: str, width: int) -> str:
    return " " * (width - cell_len(text)) + text


class _Tables:
    def __init__(self, board: Board, names: _Names, width: int) -> None:
        self.board = board
        self.rows = {name: names.fit(name, width // 4) for name in board.rows}
        self.sections = {name: names.fit(board.heading(name), width) for name in board.sections}
        self.titles = {group.title: names.fit(group.title, width // 3) for group in board.groups}
        self.columns = {name: names.fit(name, 14) for group in board.groups for name in group.columns}
        self.margin = max(9, *map(cell_len, self.rows.values())) + 1
        self.longest: dict[tuple[str, str], int] = {}
        for place, entry in board.entries.items():
            key = place.group, place.column
            self.longest[key] = max(self.longest.get(key, 0), len(entry.text))
        self.tables = board.tables(
            width - self.margin, lambda group: sum(self._widths(group)) + len(_GAP) - 1
        )

    def _widths(self, group: Group) -> list[int]:
        """Each column holds its text, a marker and a space."""
        widths = [
            2 + max(cell_len(self.columns[name]), self.longest[group.title, name]) for name in group.columns
        ]
        widths[0] += max(cell_len(self.titles[group.title]) + 1 - sum(widths), 0)
        return widths

    def lines(self, table: Table) -> list[str]:
        band = table.groups
        widths = [self._widths(group) for group in band]
        spans = [sum(own) - 1 for own in widths]

        def across(label: str, parts: Sequence[str]) -> str:
            return _GAP.join([_left(label, self.margin), *map(_left, parts, spans)]).rstrip()

        def columns(cells: Sequence[tuple[str, str]], own: Sequence[int]) -> str:
            return " ".join(
                _right(text + (mark or " "), w - 1) for (text, mark), w in zip(cells, own, strict=True)
            )

        titles = [self.titles[group.title] for group in band]
        heads = [[(self.columns[name], "") for name in group.columns] for group in band]
        lines = [
            across(
                "",
                [
                    " " * ((span - cell_len(text)) // 2) + text
                    for text, span in zip(titles, spans, strict=True)
                ],
            ),
            across("", ["─" * span for span in spans]),
            across("", list(map(columns, heads, widths))),
        ]
        for section in table.sections:
            lines.append(self.sections[section])
            for name in self.board.rows_in(section, band):
                rows = [
                    [(e.text, e.marker) for e in self.board.row(name, section, [group])] for group in band
                ]
                lines.append(across(" " + self.rows[name], list(map(columns, rows, widths))))
        return lines


def _plain_table(table: TextTable, names: _Names, width: int) -> list[str]:
    """Columns that don't fit go below, beside the rows' names once more."""
    room = width // (3 if table.name == "groups" else 2)
    columns = []
    for place, texts in enumerate(zip(table.header, *table.rows, strict=True)):
        is_name = place < table.names
        fitted = [names.fit(text, room) if is_name else text.replace(" to ", "–") for text in texts]
        size = max(map(cell_len, fitted))
        columns.append([(_left if is_name else _right)(text, size) for text in fitted])
    bands = [columns[: table.names + 1]]
    for column in columns[table.names + 1 :]:
        if cell_len(_GAP.join(each[0] for each in (*bands[-1], column))) > width:
            bands.append(columns[: table.names])
        bands[-1].append(column)
    body = [_GAP.join(row).rstrip() for band in bands for row in zip(*band, strict=True)]
    return [*_wrap([table.title], width), *body, *_wrap([" ".join(table.key)], width)]


def _wrap(paragraphs: Sequence[str], width: int) -> list[str]:
    lines = []
    for sentence in map(plain_text, paragraphs):
        # textwrap counts characters, and some take two columns.
        room = max(width - (cell_len(sentence) - len(sentence)), width // 2)
        lines += textwrap.wrap(sentence, room, subsequent_indent="  ", break_on_hyphens=False)
    return lines


def terminal(analysis: Analysis, remarks: Sequence[Remark], width: int) -> str:
    width = max(width, _NARROWEST)
    board, names, ranking = leaderboard(analysis), _Names(), ranking_table(analysis)
    blocks = [
        _wrap(sentences(remarks, "warning"), width),
        _plain_table(ranking, names, width) if ranking else [],
        _wrap(sentences(remarks, "mistake", "answer"), width),
    ]
    if board.entries:
        tables = _Tables(board, names, width)
        first, *rest = map(tables.lines, tables.tables)
        key = " ".join([marker_key(analysis), *legend(analysis, board)]).strip()
        blocks += [[*_wrap([title(analysis)], width), *first], *rest, _wrap([key], width)]
    blocks += [_plain_table(table, names, width) for table in asked_tables(analysis)]
    closing = sentences(remarks, "caveat")
    if notes := sentences(remarks, "note"):
        closing.append(f"report.html and the Markdown have {counted(len(notes), 'further note')}.")
    blocks += [
        _wrap([f"[{number}] {name}" for number, name in enumerate(names.shortened, 1)], width),
        _wrap(closing, width),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
