"""The `benchmark` command: a thin layer over the API. Commands import what they need when they run."""

import atexit
import gc
import signal
import sys
from typing import Annotated

import typer

import benchmark
from benchmark.cli import adapt, audio, enter, leaderboard, models, plugins, store
from benchmark.cli import runs as study
from benchmark.cli.stdout import use_stand_ins
from benchmark.support.errors import UserError
from benchmark.support.escape import plain_text

app = typer.Typer(
    help="Which speech model and which adaptation method survive a change of emotion corpus.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    leaderboard.leaderboard,
    enter.enter,
    study.run,
    study.report,
    study.download,
    audio.corpus,
    audio.segment,
    models.extract,
    models.export,
    adapt.adapt,
    models.predict,
):
    app.command()(command)
app.command("list")(plugins.list_all)
app.command()(plugins.check)
app.add_typer(store.app, name="cache")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ser-benchmark {benchmark.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinds, so that workers and jobs end too
    atexit.register(gc.freeze)  # a last collection among torch's objects would take a tenth of a cached run
    gc.set_threshold(100_000)  # or it would search them again and again while they are imported
    use_stand_ins()
    try:
        app()
    except (UserError, OSError) as error:
        print(*map(plain_text, f"Error: {error}".split("\n")), sep="\n", file=sys.stderr)
        sys.exit(2)
