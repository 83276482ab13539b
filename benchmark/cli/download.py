"""`download`."""

from typing import Annotated

from typer import Argument

import benchmark
from benchmark.cli.shared import Assignments, Data, overrides


def download(
    names: Annotated[list[str], Argument(help="Corpora or recipes.", metavar="CORPUS_OR_RECIPE...")],
    data: Data = None,
    changes: Assignments = None,
) -> None:
    """Get open corpora from their makers, and recipes' checkpoints."""
    benchmark.download(*names, data=data, overrides=overrides(changes))
