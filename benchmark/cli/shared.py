"""Options and checks that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

Audio = Annotated[list[Path], Argument(help="Audio files, or folders of them.")]
Data = Annotated[Path | None, Option(help="Where corpora lie.", show_default="BENCHMARK_DATA or ./data")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Precision = Annotated[Literal["auto", "fp32"], Option(help="auto uses bf16 where it is fast and harmless.")]
Checkpoint = Annotated[str | None, Option(help="A hub id or a local path, in place of the default.")]
KeepLayers = Annotated[int | None, Option(help="Keep only the lowest N layers.", metavar="N")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")]


def assignments(given: list[str] | None) -> dict[str, Any]:
    from benchmark.recipe.overrides import parse_assignment

    changes: dict[str, Any] = {}
    for key, value in map(parse_assignment, given or []):
        if not isinstance(value, dict) and not key.endswith("+"):
            changes.pop(key, None)  # it replaces the earlier value, and takes its turn here
        while key in changes:
            key += " "  # it merges or adds, so the earlier change must stay too. The recipe strips keys
        changes[key] = value
    return changes
