"""The leaderboard as GitHub-flavoured Markdown."""

from collections.abc import Sequence

from benchmark.report.answer import BEST_IS_OPTIMISTIC, RANKING_HEADER, answer, ranking_rows, ranking_title
from benchmark.report.findings import Findings
from benchmark.report.formats.board import Entry, leaderboard
from benchmark.report.legend import BOLD, legend, synthetic_warning
from benchmark.support.escape import markdown_text


def _table(header: Sequence[str], sides: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, sides, *rows))


def _cell(entry: Entry) -> str:
    return (f"**{entry.text}**" if entry.best else entry.text) + markdown_text(entry.marker)


def markdown(findings: Findings) -> str:
    board = leaderboard(findings)
    # Markdown has one header row, so each group is named over its first column.
    titles = [markdown_text(g.title) if i == 0 else "" for g in board.groups for i in range(len(g.columns))]
    rows = [["", *(f"**{markdown_text(name)}**" for group in board.groups for name in group.columns)]]
    for section in board.sections:
        rows.append([f"*{markdown_text(board.heading(section))}*", *[""] * len(titles)])
        rows += [
            [markdown_text(name), *map(_cell, board.row(name, section, board.groups))] for name in board.rows
        ]
    notes = [*legend(findings, board), BOLD]
    warning = synthetic_warning(findings.study)
    blocks = [
        f"**{markdown_text(warning)}**" if warning else "",
        _table(["", *titles], [":--"] * (len(titles) + 1), rows),
        "\n".join(f"- {markdown_text(note)}" for note in notes),
    ]
    if not findings.ranking.empty:
        ranks = [list(map(markdown_text, row)) for row in ranking_rows(findings)]
        blocks += [
            f"{markdown_text(ranking_title(findings))}:",
            _table(RANKING_HEADER, ["--:", ":--", "--:", ":--", "--:"], ranks),
            BEST_IS_OPTIMISTIC,
        ]
    return "\n\n".join(filter(None, [*blocks, *map(markdown_text, answer(findings))])) + "\n"
