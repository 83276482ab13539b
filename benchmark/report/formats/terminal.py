"""The report for a terminal: plain text, cut into as many tables as the width needs."""

from collections.abc import Sequence

from rich.cells import cell_len

from benchmark.report.analysis import Analysis
from benchmark.report.formats.board import Board, Group, Table, leaderboard, legend, marker_key, title
from benchmark.report.formats.plain import GAP, NARROWEST, Names, left, right, terminal_table, wrap
from benchmark.report.formats.tables import asked_tables, ranking_table
from benchmark.report.remarks import sentences
from benchmark.runs.remark import Remark
from benchmark.support.wording import counted


class _Tables:
    def __init__(self, board: Board, names: Names, width: int) -> None:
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
        self.tables = board.tables(width - self.margin, lambda group: sum(self._widths(group)) + len(GAP) - 1)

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
            return GAP.join([left(label, self.margin), *map(left, parts, spans)]).rstrip()

        def columns(cells: Sequence[tuple[str, str]], own: Sequence[int]) -> str:
            return " ".join(
                right(text + (mark or " "), w - 1) for (text, mark), w in zip(cells, own, strict=True)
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


def terminal(analysis: Analysis, remarks: Sequence[Remark], width: int) -> str:
    width = max(width, NARROWEST)
    board, names, ranking = leaderboard(analysis), Names(), ranking_table(analysis)
    blocks = [
        wrap(sentences(remarks, "warning"), width),
        terminal_table(ranking, names, width) if ranking else [],
        wrap(sentences(remarks, "mistake", "answer"), width),
    ]
    if board.entries:
        tables = _Tables(board, names, width)
        first, *rest = map(tables.lines, tables.tables)
        key = " ".join([marker_key(analysis), *legend(analysis, board)]).strip()
        blocks += [[*wrap([title(analysis)], width), *first], *rest, wrap([key], width)]
    blocks += [terminal_table(table, names, width) for table in asked_tables(analysis)]
    closing = sentences(remarks, "caveat")
    if notes := sentences(remarks, "note"):
        closing.append(f"report.html and the Markdown have {counted(len(notes), 'further note')}.")
    blocks += [
        wrap(names.in_full(), width),
        wrap(closing, width),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
