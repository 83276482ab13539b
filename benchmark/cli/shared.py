"""Options and checks that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

Audio = Annotated[list[Path], Argument(help="Audio files, or folders of them.")]
Data = Annotated[Path | None, Option(help="Where corpora lie.", show_default="BENCHMARK_DATA or ./data")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Precision = Annotated[Literal["auto", "fp32"], Option(help="auto uses fewer bits where that is harmless.")]
Checkpoint = Annotated[str | None, Option(help="A hub id or a local path, in place of the default.")]
KeepLayers = Annotated[int | None, Option(help="Keep only the lowest N layers.", metavar="N")]
PerChannel = Annotated[bool, Option("--per-channel", help="Each channel of a call is a speaker.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")]


def overrides(given: list[str] | None) -> list[tuple[str, Any]]:
    """Each `--set`, in order. Removing a key twice is removing it once."""
    from benchmark.recipe.overrides import parse_assignment

    changes = list(map(parse_assignment, given or []))
    return [each for at, each in enumerate(changes, 1) if each[1] is not None or each not in changes[at:]]


def assignments(given: list[str] | None, **settings: Any) -> dict[str, Any]:
    """The settings of one corpus or plugin, as `--set` leaves them."""
    from benchmark.recipe.overrides import assign, with_nulls

    for key, value in overrides(given):
        assign(settings, key, value)
    return with_nulls(settings)
