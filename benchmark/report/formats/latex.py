"""The leaderboard as booktabs tables, in a file that can be compiled alone or given to \\input."""

from collections import Counter
from collections.abc import Iterator, Sequence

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
from benchmark.report.formats.plain import (
    CLOSING,
    MOST_ROWS,
    OPENING,
    Tabular,
    figure,
    latex_float,
    latex_pages,
    latex_row,
    row_name,
)
from benchmark.report.formats.tables import asked_tables, ranking_table
from benchmark.report.remarks import sentences
from benchmark.runs.remark import Remark
from benchmark.support.escape import latex_text

_ROOM = 130  # characters of columns that stay legible across a page; the paper's table has 108
_MOST_FLOATS = 16  # that LaTeX can keep waiting
_MARKS = {"†": r"\dagger", "*": "*", "↑": r"\uparrow", "↓": r"\downarrow"}


def _cell(entry: PrintedScore) -> str:
    text = "--" if entry.text == "-" else figure(entry.text)
    mark = rf"\rlap{{$^{_MARKS[entry.marker]}$}}" if entry.marker else ""
    return (rf"\textbf{{{text}}}" if entry.best else text) + mark


def _width(group: Group) -> int:
    return max(len(group.title), sum(max(len(name) + 2, 6) for name in group.columns))


def _scores(board: Board, table: Table) -> Tabular:
    count, rules, band = 1, "", table.groups
    for group in band:
        rules += rf"\cmidrule(lr){{{count + 1}-{count + len(group.columns)}}}"
        count += len(group.columns)
    lines = [
        latex_row(["", *(rf"\multicolumn{{{len(g.columns)}}}{{c}}{{{latex_text(g.title)}}}" for g in band)]),
        rules,
        latex_row(["", *(latex_text(name) for group in band for name in group.columns)]),
    ]
    for section in table.sections:
        lines += [
            r"\midrule",
            latex_row([rf"\multicolumn{{{count}}}{{c}}{{\textit{{{latex_text(board.heading(section))}}}}}"]),
            *(
                latex_row([row_name(name), *map(_cell, row)])
                for name, row in board.rows_in(section, band).items()
            ),
        ]
    return Tabular("l" + "c" * (count - 1), lines)


def _board_pages(board: Board) -> Iterator[Tabular]:
    step = max(MOST_ROWS // (len(board.rows) + 2), 1)
    for groups, sections in board.tables(_ROOM, _width):
        for start in range(0, len(sections), step):
            yield _scores(board, Table(groups, sections[start : start + step]))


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
                latex_pages(ranking),
            )
        )
    tables += [(table.name, table.title, table.key, latex_pages(table)) for table in asked_tables(analysis)]
    blocks, counts = [], Counter[str]()
    for name, heading, (first, *notes), pages in tables:
        for number, tabular in enumerate(pages):
            counts[name] += 1
            label = name if counts[name] == 1 else f"{name}-{counts[name]}"
            caption = f"{heading}, with synthetic data" if warning else heading
            if number:
                caption += ", continued"
            note = warning if number else " ".join([warning, *notes]).strip()
            blocks.append(latex_float(label, f"{caption}. {first}", tabular, note))
            if counts.total() % _MOST_FLOATS == 0:
                blocks.append(r"\clearpage")
    return "\n".join([OPENING, *blocks, CLOSING]) + "\n"
