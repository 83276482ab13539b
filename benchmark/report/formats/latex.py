"""The leaderboard as booktabs tables, in a file that can be compiled alone or given to \\input."""

from collections.abc import Iterator, Sequence

from benchmark.report.answer import caveats
from benchmark.report.findings import Findings
from benchmark.report.formats.board import Board, Group, PrintedScore, Table, leaderboard
from benchmark.report.legend import bold, legend, synthetic_warning
from benchmark.report.ranking import RankingTable, ranking_table
from benchmark.support.escape import latex_text

_ROOM = 130  # characters of columns that stay legible across a page; the paper's table has 108
_MOST_ROWS = 52  # that fit on a page
_MOST_FLOATS = 16  # that LaTeX can keep waiting
_OPENING = r"""% Compile this file alone, or \input it in a paper that loads booktabs and graphicx.
\def\leaderboardend{}
\expandafter\ifx\csname @nodocument\endcsname\relax\else
  \documentclass{article}
  \usepackage[margin=15mm]{geometry}
  \usepackage{booktabs,graphicx}
  \def\leaderboardend{\end{document}}
  \begin{document}
\fi"""


def _cell(entry: PrintedScore) -> str:
    text = "--" if entry.text == "-" else entry.text.replace("-", "$-$")
    mark = {"†": r"\rlap{$^\dagger$}", "*": r"\rlap{$^*$}", "": ""}[entry.marker]
    return (rf"\textbf{{{text}}}" if entry.best else text) + mark


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _width(group: Group) -> int:
    return max(len(group.title), sum(max(len(name) + 2, 6) for name in group.columns))


def _float(caption: str, columns: str, lines: Sequence[str]) -> str:
    opening = [
        r"\begin{table*}[tp]",
        r"\centering",
        rf"\caption{{{latex_text(caption.strip())}}}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
    ]
    return "\n".join([*opening, *lines, r"\bottomrule", r"\end{tabular}}", r"\end{table*}"])


def _name(name: str) -> str:
    """The braces keep booktabs from reading a name in round brackets as a rule's option."""
    return f"{{{latex_text(name)}}}"


def _scores(board: Board, table: Table, caption: str) -> str:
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
    return _float(caption, "l" + "c" * (count - 1), lines)


def _ranking(ranking: RankingTable, warning: str) -> str:
    header, *rows = (_row(list(map(_name, row))) for row in (ranking.header, *ranking.rows))
    columns = "".join(side[0] for side in ranking.sides)
    return _float(f"{warning} {ranking.title}. {ranking.remark}", columns, [header, r"\midrule", *rows])


def _pages(board: Board) -> Iterator[Table]:
    step = max(_MOST_ROWS // (len(board.rows) + 2), 1)
    for groups, sections in board.tables(_ROOM, _width):
        for start in range(0, len(sections), step):
            yield Table(groups, sections[start : start + step])


def latex(findings: Findings) -> str:
    board, warning = leaderboard(findings), synthetic_warning(findings.lineup)
    notes = " ".join([*legend(findings, board), bold(findings.lineup), *caveats(findings)])
    blocks = []
    for number, table in enumerate(_pages(board), 1):
        blocks.append(_scores(board, table, f"{warning} {notes if number == 1 else 'Continued.'}"))
        if number % _MOST_FLOATS == 0:
            blocks.append(r"\clearpage")
    if findings.lineup.is_matrix and (ranking := ranking_table(findings)):
        blocks.append(_ranking(ranking, warning))
    return "\n".join([_OPENING, *blocks, r"\leaderboardend"]) + "\n"
