"""A table of text for a terminal, Markdown and LaTeX. It imports no pandas, so the board prints at once."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from benchmark.support.escape import latex_text, markdown_text, plain_text

NARROWEST = 40
_SHORTEST_NAME = 16
GAP = "  "  # between groups, and between the columns of a plain table
MOST_ROWS = 48  # that fit on a page, above a note
OPENING = r"""% Compile this file alone, or \input it in a paper that loads booktabs and graphicx.
\def\leaderboardend{}
\expandafter\ifx\csname @nodocument\endcsname\relax\else
  \documentclass{article}
  \usepackage[margin=15mm]{geometry}
  \usepackage{booktabs,graphicx}
  \def\leaderboardend{\end{document}}
  \begin{document}
\fi"""
CLOSING = r"\leaderboardend"


class TextTable(NamedTuple):
    name: str  # of its label in LaTeX
    title: str  # one sentence, without its full stop
    header: Sequence[str]
    names: int  # the first so many columns name the row, and the rest hold figures
    rows: Sequence[Sequence[str]]
    key: list[str]  # sentences on how to read it


class Names:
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

    def in_full(self) -> list[str]:
        return [f"[{number}] {name}" for number, name in enumerate(self.shortened, 1)]


def left(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def right(text: str, width: int) -> str:
    return " " * (width - cell_len(text)) + text


def terminal_table(table: TextTable, names: Names, width: int, whole_rows: bool = False) -> list[str]:
    """Columns that don't fit go below, beside the rows' names once more. `whole_rows` cuts names first."""
    room = width // (3 if table.name == "groups" else 2)
    if whole_rows:
        texts_by_column = zip(table.header, *table.rows, strict=True)
        sizes = [max(cell_len(text.replace(" to ", "–")) for text in own) for own in texts_by_column]
        others = sum(sizes) - sizes[table.names - 1] + len(GAP) * (len(sizes) - 1)
        room = max(width - others, _SHORTEST_NAME)
    columns = []
    for place, texts in enumerate(zip(table.header, *table.rows, strict=True)):
        is_name = place < table.names
        fitted = [names.fit(text, room) if is_name else text.replace(" to ", "–") for text in texts]
        size = max(map(cell_len, fitted))
        columns.append([(left if is_name else right)(text, size) for text in fitted])
    bands = [columns[: table.names + 1]]
    for column in columns[table.names + 1 :]:
        if cell_len(GAP.join(each[0] for each in (*bands[-1], column))) > width:
            bands.append(columns[: table.names])
        bands[-1].append(column)
    body = [GAP.join(row).rstrip() for band in bands for row in zip(*band, strict=True)]
    return [*wrap([table.title], width), *body, *wrap([" ".join(table.key)], width)]


def wrap(paragraphs: Sequence[str], width: int) -> list[str]:
    lines = []
    for sentence in map(plain_text, paragraphs):
        # textwrap counts characters, and some take two columns.
        room = max(width - (cell_len(sentence) - len(sentence)), width // 2)
        lines += textwrap.wrap(sentence, room, subsequent_indent="  ", break_on_hyphens=False)
    return lines


def grid(*rows: Sequence[str]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {markdown_text(line)}" for line in lines)


def markdown_table(table: TextTable) -> list[str]:
    sides = [":--" if place < table.names else "--:" for place in range(len(table.header))]
    rows = (list(map(markdown_text, row)) for row in table.rows)
    return [
        f"### {markdown_text(table.title)}",
        grid(table.header, sides, *rows),
        markdown_text(" ".join(table.key)),
    ]


def figure(text: str) -> str:
    return text.replace("-", "$-$")


def latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


class Tabular(NamedTuple):
    columns: str
    lines: list[str]


def latex_float(label: str, caption: str, tabular: Tabular, note: str) -> str:
    lines = [
        r"\begin{table*}[tp]",
        r"\centering",
        rf"\caption{{{latex_text(caption)}}}",
        rf"\label{{tab:{label}}}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{tabular.columns}}}",
        r"\toprule",
        *tabular.lines,
        r"\bottomrule",
        r"\end{tabular}}",
    ]
    if note:
        lines.append(rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {latex_text(note)}}}")
    return "\n".join([*lines, r"\end{table*}"])


def row_name(name: str) -> str:
    """The braces keep booktabs from reading a name in round brackets as a rule's option."""
    return f"{{{latex_text(name)}}}"


def latex_pages(table: TextTable) -> Iterator[Tabular]:
    header = latex_row(list(map(row_name, table.header)))
    rows = [
        latex_row(
            [*map(row_name, row[: table.names]), *(figure(latex_text(text)) for text in row[table.names :])]
        )
        for row in table.rows
    ]
    columns = "l" * table.names + "r" * (len(table.header) - table.names)
    for start in range(0, len(rows), MOST_ROWS):
        yield Tabular(columns, [header, r"\midrule", *rows[start : start + MOST_ROWS]])
