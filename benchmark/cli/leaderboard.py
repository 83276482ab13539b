"""`leaderboard`."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import benchmark
from benchmark.cli.runs import Format
from benchmark.cli.stdout import use_utf8
from benchmark.support.escape import plain_text


def leaderboard(
    entries: Annotated[
        list[Path] | None, Argument(help="Further entries, from `benchmark enter`.", metavar="[ENTRY]...")
    ] = None,
    format: Format = "terminal",
    out: Annotated[Path | None, Option(help="A folder for the board's page.", metavar="DIR")] = None,
) -> None:
    """Print the board, and the place of each entry that is given."""
    board = benchmark.leaderboard(entries or [], out=out)
    if format in ("csv", "json", "latex"):
        use_utf8()
    print(board.render(format, shutil.get_terminal_size().columns), end="", flush=True)
    if format == "csv":  # its columns have no room for these
        print(*board.caveats, sep="\n", file=sys.stderr)
    if out:
        print(plain_text(f"The page is {out / 'index.html'}"), file=sys.stderr)
