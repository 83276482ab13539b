"""`enter`."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import benchmark
from benchmark.cli.shared import Data, Device, Precision, overrides
from benchmark.support.escape import plain_text


def enter(
    upstream: Annotated[str, Argument(help="A name from `benchmark list`, a hub id, a folder, or file.py.")],
    name: Annotated[str | None, Option(help="On the board.", show_default="the upstream's")] = None,
    strategy: Annotated[str, Option(help="A name from `benchmark list`, or file.py.")] = "AUTO",
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="The upstream's option, trained_on, or strategy.OPTION."),
    ] = None,
    data: Data = None,
    out: Annotated[Path | None, Option(help="The entry's file.", show_default="<name>.json")] = None,
    download: Annotated[bool | None, Option(help="Get missing corpora.", show_default="ask")] = None,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Run the board's suite for a model, write its entry, and print its place."""
    try:
        entry = benchmark.enter(
            upstream,
            name=name,
            strategy=strategy,
            options=overrides(changes),
            data=data,
            out=out,
            download=download,
            device=device,
            precision=precision,
        )
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        raise
    print(benchmark.leaderboard(entry).render("terminal", shutil.get_terminal_size().columns).rstrip("\n"))
    print(plain_text(f"\nThe entry is in {entry}"), file=sys.stderr)
