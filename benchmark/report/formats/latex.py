"""The leaderboard as booktabs tables, in a file that can be compiled alone or given to \\input."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmark.report.analysis import Analysis
from benchmark.report.formats.board import (
    Board,
    Group,
    PrintedScore,
    Table,
    bold_key,
    leaderboard,
    legend,
    marker_key,
    title,
)
from benchmark.report.formats.tables import TextTable, asked_tables, ranking_table
from benchmark.report.remarks import sentences
from benchmark.runs.remark import Remark
from benchmark.support.escape import latex_text

_ROOM = 130  # characters of columns that stay legible across a page; the paper's table has 108
_MOST_ROWS = 48  # that fit on a page, above a note
_MOST_FLOATS = 16  # that LaTeX can keep waiting
_MARKS = {"†": r"\dagger", "*": "*", "↑": r"\uparrow", "↓": r"\downarrow"}
_OPENING = r"""% Compile this file alone, or \input it in a paper that loads booktabs and graphicx.
\def\leaderboardend{}
\expandafter\ifx\csname @nodocument\endcsname\relax\else
  \documentclass{article}
  \usepackage[margin=15mm]{geometry}
  \usepackage{booktabs,graphicx}
  \def\leaderboardend{\end{document}}
  \begin{document}
\fi"""


def _figure(text: str) -> str:
    return text.replace("-", "$-$")


def _cell(entry: PrintedScore) -> str:
    text = "--" if entry.text == "-" else _figure(entry.text)
    mark = rf"\rlap{{$^{_MARKS[entry.marker]}$}}" if entry.marker else ""
    return (rf"\textbf{{{text}}}" if entry.best else text) + mark


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _width(group: Group) -> int:
    return max(len(group.title), sum(max(len(name) + 2, 6) for name in group.columns))


class _Tabular(NamedTuple):
    columns: str
    lines: list[str]


def _float(label: str, caption: str, tabular: _Tabular, note: str) -> str:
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


def _name(name: str) -> str:
    """The braces keep booktabs from reading a name in round brackets as a rule's option."""
    return f"{{{latex_text(name)}}}"


def _scores(board: Board, table: Table) -> _Tabular:
    count, rules, band = 1, "", table.groups
    for group in band:
        rules += rf"\cmidrule(lr){{{count + 1}-{count + len(group.columns)}}}"
        count += len(group.columns)
    lines = [
        _row(["", *(rf"\multicolumn{{{len(g.columns)}}}{{c}}{{{latex_text(g.title)}}}" for g in band)]),
        rules,
        _row(["", *(latex_text(name) for group in band for name in group.columns)]),
    ]
    for section in table.sections:
        lines += [
            r"\midrule",
            _row([rf"\multicolumn{{{count}}}{{c}}{{\textit{{{latex_text(board.heading(section))}}}}}"]),
            *(_row([_name(name), *map(_cell, row)]) for name, row in board.rows_in(section, band).items()),
        ]
    return _Tabular("l" + "c" * (count - 1), lines)


def _board_pages(board: Board) -> Iterator[_Tabular]:
    step = max(_MOST_ROWS // (len(board.rows) + 2), 1)
    for groups, sections in board.tables(_ROOM, _width):
        for start in range(0, len(sections), step):
            yield _scores(board, Table(groups, sections[start : start + step]))


def _plain_pages(table: TextTable) -> Iterator[_Tabular]:
    header = _row(list(map(_name, table.header)))
    rows = [
        _row([*map(_name, row[: table.names]), *(_figure(latex_text(text)) for text in row[table.names :])])
        for row in table.rows
    ]
    columns = "l" * table.names + "r" * (len(table.header) - table.names)
    for start in range(0, len(rows), _MOST_ROWS):
        yield _Tabular(columns, [header, r"\midrule", *rows[start : start + _MOST_ROWS]])


def latex(analysis: Analysis, remarks: Sequence[Remark]) -> str:
    board, warning = leaderboard(analysis), " ".join(sentences(remarks, "warning"))
    key = [*filter(None, [marker_key(analysis)]), bold_key(analysis), *legend(analysis, board)]
    tables = [
        (
            "leaderboard",
            title(analysis),
            [*key, *sentences(remarks, "mistake", "caveat", "note")],
            _board_pages(board),
        )
    ]
    if ranking := ranking_table(analysis):
        tables.append(
            (
                ranking.name,
                ranking.title,
                [*ranking.key, *sentences(remarks, "answer")],
                _plain_pages(ranking),
            )
        )
    tables += [(table.name, table.title, table.key, _plain_pages(table)) for table in asked_tables(analysis)]
    blocks, counts = [], Counter[str]()
    for name, heading, (first, *notes), pages in tables:
        for number, tabular in enumerate(pages):
            counts[name] += 1
            label = name if counts[name] == 1 else f"{name}-{counts[name]}"
            caption = f"{heading}, with synthetic data" if warning else heading
            if number:
                caption += ", continued"
            note = warning if number else " ".join([warning, *notes]).strip()
            blocks.append(_float(label, f"{caption}. {first}", tabular, note))
            if counts.total() % _MOST_FLOATS == 0:
                blocks.append(r"\clearpage")
    return "\n".join([_OPENING, *blocks, r"\leaderboardend"]) + "\n"
