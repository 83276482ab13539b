"""The leaderboard as booktabs tables, in a file that can be compiled alone or given to \\input."""

from collections.abc import Sequence

from benchmark.report.answer import caveats
from benchmark.report.findings import Findings
from benchmark.report.formats.board import Board, Entry, Group, leaderboard
from benchmark.report.legend import BOLD, legend, synthetic_warning
from benchmark.support.escape import latex_text

_ROOM = 130  # characters of columns that stay legible across a page; the paper's table has 108
_OPENING = r"""% Compile this file alone, or \input it in a paper that loads booktabs and graphicx.
\def\leaderboardend{}
\expandafter\ifx\csname @nodocument\endcsname\relax\else
  \documentclass{article}
  \usepackage[margin=15mm]{geometry}
  \usepackage{booktabs,graphicx}
  \def\leaderboardend{\end{document}}
  \begin{document}
\fi"""


def _cell(entry: Entry) -> str:
    text = "--" if entry.text == "-" else entry.text.replace("-", "$-$")
    mark = {"†": r"\rlap{$^\dagger$}", "*": r"\rlap{$^*$}", "": ""}[entry.marker]
    return (rf"\textbf{{{text}}}" if entry.best else text) + mark


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _width(group: Group) -> int:
    return max(len(group.title), sum(max(len(name) + 2, 6) for name in group.columns))


def _table(board: Board, band: Sequence[Group], caption: str) -> str:
    count, rules = 1, ""
    for group in band:
        rules += rf"\cmidrule(lr){{{count + 1}-{count + len(group.columns)}}}"
        count += len(group.columns)
    lines = [
        r"\begin{table*}[tp]",
        r"\centering",
        rf"\caption{{{caption}}}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'c' * (count - 1)}}}",
        r"\toprule",
        _row(["", *(rf"\multicolumn{{{len(g.columns)}}}{{c}}{{{latex_text(g.title)}}}" for g in band)]),
        rules,
        _row(["", *(latex_text(name) for group in band for name in group.columns)]),
    ]
    for section in board.sections:
        lines += [
            r"\midrule",
            _row([rf"\multicolumn{{{count}}}{{c}}{{\textit{{{latex_text(board.heading(section))}}}}}"]),
        ]
        # The braces keep booktabs from reading a name in round brackets as a rule's option.
        lines += [
            _row([f"{{{latex_text(name)}}}", *map(_cell, board.row(name, section, band))])
            for name in board.rows
        ]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", r"\end{table*}"])


def latex(findings: Findings) -> str:
    board = leaderboard(findings)
    warning = latex_text(synthetic_warning(findings.study))
    notes = latex_text(" ".join([*legend(findings, board), BOLD, *caveats(findings)]))
    tables = [
        _table(board, band, f"{warning} {notes if number == 0 else 'Continued.'}".strip())
        for number, band in enumerate(board.bands(_ROOM, _width))
    ]
    return "\n".join([_OPENING, *tables, r"\leaderboardend"]) + "\n"
