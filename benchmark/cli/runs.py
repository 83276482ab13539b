"""`run`, `report` and `download`."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

import benchmark
from benchmark.cli.shared import Assignments, Data, Device, overrides
from benchmark.cli.stdout import use_utf8
from benchmark.support.errors import UserError
from benchmark.support.escape import plain_text

if TYPE_CHECKING:
    from benchmark.report.build import Report

Format = Annotated[Literal["terminal", "markdown", "csv", "json", "latex"], Option(help="Of the printout.")]


def run(
    recipe: Annotated[str, Argument(help="A YAML file, or a name from `benchmark list`.")],
    out: Annotated[Path | None, Option(help="The run's folder.", show_default="runs/<recipe>")] = None,
    data: Data = None,
    changes: Assignments = None,
    device: Device = "auto",
    precision: Annotated[Literal["auto", "fp32"] | None, Option(help="Short for --set precision=...")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check everything and show the steps.")] = False,
    format: Format = "terminal",
    workers: Annotated[int | None, Option(help="Local Dask workers, one per GPU.", metavar="N")] = None,
    scheduler: Annotated[str | None, Option(help="An existing Dask cluster.", metavar="ADDRESS")] = None,
    slurm: Annotated[Path | None, Option(help="A YAML file that describes Slurm jobs.")] = None,
) -> None:
    """Run a recipe and print its leaderboard."""
    settings = overrides(changes) + ([("precision", precision)] if precision else [])
    if dry_run:
        print(benchmark.dry_run(recipe, out=out, data=data, overrides=settings, device=device))
        return
    try:
        result = benchmark.run(
            recipe,
            out=out,
            data=data,
            overrides=settings,
            device=device,
            workers=workers,
            scheduler=scheduler,
            slurm=slurm,
        )
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        raise
    _show(result.report, format, result.folder)
    if result.model:
        model = plain_text(shlex.quote(str(result.model)))
        command = "adapt {} AUDIO --mix neutral=0.8 --out mine" if result.can_adapt else "predict {} AUDIO"
        print(f"The model is in {model}. Next, with a folder of recordings as AUDIO:", file=sys.stderr)
        print(f"  benchmark {command.format(model)}", file=sys.stderr)
    for step, cause in result.failures.items():
        print(plain_text(f"Failed, {step}: {cause}"), file=sys.stderr)
    if result.failures:
        raise Exit(1)


def report(
    inputs: Annotated[list[Path], Argument(help="Run folders, or predictions tables (Parquet or CSV).")],
    out: Annotated[Path, Option(help="Where the report's files go.")] = Path("runs/report"),
    significance: Annotated[
        Literal["speakers", "subsets"] | None,
        Option(help="The test.", show_default="the runs' own, or speakers"),
    ] = None,
    baseline: Annotated[
        str | None, Option(help="Test every system against this one.", metavar="UPSTREAM/STRATEGY")
    ] = None,
    by: Annotated[
        str | None, Option(help="Score each group of clips, such as by gender.", metavar="COLUMN")
    ] = None,
    format: Format = "terminal",
    rename: Annotated[
        list[str] | None, Option(help="Rename classes in outside tables.", metavar="OLD=NEW,...")
    ] = None,
    metric: Annotated[
        str | None, Option(help="As a recipe's `metric`, for outside tables. A run is ranked by its own.")
    ] = None,
) -> None:
    """Make a leaderboard and report from predictions."""
    names = _new_names(rename or [])
    made = benchmark.compare(
        inputs, out=out, significance=significance, baseline=baseline, by=by, rename=names, metric=metric
    )
    _show(made, format, out)


def download(
    names: Annotated[list[str], Argument(help="Corpora or recipes.", metavar="CORPUS_OR_RECIPE...")],
    data: Data = None,
    changes: Assignments = None,
) -> None:
    """Get open corpora from their makers, and recipes' checkpoints."""
    benchmark.download(*names, data=data, overrides=overrides(changes))


def _new_names(given: list[str]) -> dict[str | int, str | int]:
    names: dict[str | int, str | int] = {}
    for pair in (pair for text in given for pair in text.split(",")):
        old, _, new = map(str.strip, pair.rpartition("="))
        if not (old and new) or names.setdefault(old, new) != new:
            raise UserError(f"--rename {pair}: write OLD=NEW, once for each name, such as joy=happiness.")
    return names


def _show(report: "Report", format: str, folder: Path) -> None:
    if format in ("csv", "json", "latex"):
        use_utf8()
    print(report.render(format, shutil.get_terminal_size().columns).rstrip("\n"), flush=True)
    if format == "csv":  # its columns have no room for these
        for sentence in filter(None, [report.synthetic, *report.answer]):
            print(plain_text(sentence), file=sys.stderr)
    print(f"\nResults and report.html are in {folder}", file=sys.stderr)
