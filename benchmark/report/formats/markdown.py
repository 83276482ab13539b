"""The report as GitHub-flavoured Markdown."""

from collections.abc import Sequence

from benchmark.report.analysis import Analysis
from benchmark.report.formats.board import (
    Board,
    PrintedScore,
    bold_key,
    leaderboard,
    legend,
    marker_key,
    title,
)
from benchmark.report.formats.plain import bullets, grid, markdown_table
from benchmark.report.formats.tables import asked_tables, ranking_table
from benchmark.report.remarks import sentences
from benchmark.runs.remark import Remark
from benchmark.support.escape import markdown_text


def _cell(entry: PrintedScore) -> str:
    return (f"**{entry.text}**" if entry.best else entry.text) + markdown_text(entry.marker)


def _scores(board: Board) -> str:
    # Markdown has one header row, so each group is named over its first column.
    titles = [markdown_text(g.title) if i == 0 else "" for g in board.groups for i in range(len(g.columns))]
    rows = [["", *(f"**{markdown_text(name)}**" for group in board.groups for name in group.columns)]]
    for section in board.sections:
        rows.append([f"*{markdown_text(board.heading(section))}*", *[""] * len(titles)])
        rows += [
            [markdown_text(name), *map(_cell, row)]
            for name, row in board.rows_in(section, board.groups).items()
        ]
    return grid(["", *titles], [":--"] * (len(titles) + 1), *rows)


def markdown(analysis: Analysis, remarks: Sequence[Remark]) -> str:
    board, ranking = leaderboard(analysis), ranking_table(analysis)
    blocks = [f"**{markdown_text(warning)}**" for warning in sentences(remarks, "warning")]
    blocks += markdown_table(ranking) if ranking else []
    blocks += map(markdown_text, sentences(remarks, "mistake", "answer"))
    if board.entries:
        key = " ".join([marker_key(analysis), bold_key(analysis), *legend(analysis, board)]).strip()
        blocks += [f"### {title(analysis)}", _scores(board), markdown_text(key)]
    for table in asked_tables(analysis):
        blocks += markdown_table(table)
    blocks.append(bullets(sentences(remarks, "caveat")))
    if notes := sentences(remarks, "note"):
        blocks += ["<details><summary>Further notes</summary>", bullets(notes), "</details>"]
    return "\n\n".join(filter(None, blocks)) + "\n"
