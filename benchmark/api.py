"""The Python API. Each function checks what it can before it imports anything slow."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from benchmark.plugins import registry
from benchmark.plugins.options import parameters
from benchmark.recipe.load import RecipeSource, load_recipe
from benchmark.recipe.overrides import Overrides
from benchmark.recipe.schema import PrecisionChoice
from benchmark.recipe.spelling import check_options
from benchmark.runner.available import require_corpora
from benchmark.runner.cluster.settings import Cluster
from benchmark.runs.folder import OutFolder
from benchmark.runs.layout import DISTANCES, OUTPUTS, PREDICTIONS, RUN, RUN_FORMAT, SWEEP, TRAINING
from benchmark.support.arguments import checking_types
from benchmark.support.errors import UserError
from benchmark.support.files import Paths, as_path, read_versioned
from benchmark.support.home import data_folder

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from benchmark.board.leaderboard import Leaderboard
    from benchmark.export.adapt import Adapted
    from benchmark.export.model import EmotionModel
    from benchmark.report.build import Report
    from benchmark.runner.run import Run

    Compared: TypeAlias = str | Path | Run | pd.DataFrame

_RUN_DATA = (PREDICTIONS, RUN, TRAINING, DISTANCES, SWEEP)


class Extracted(NamedTuple):
    ids: list[str]
    features: "np.ndarray"


@checking_types
def run(
    recipe: "RecipeSource",
    *,
    out: str | Path | None = None,
    data: str | Path | None = None,
    overrides: Overrides | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    slurm: str | Path | Mapping[str, Any] | None = None,
) -> "Run":
    """Run a recipe (a file, a shipped name or a dict) into `out`, by default runs/<name>."""
    loaded, cluster = load_recipe(recipe, overrides), Cluster(workers, scheduler, slurm)
    folder = _run_folder(out, loaded.name)
    require_corpora(loaded, data_folder(data))
    check_options(loaded)
    from benchmark.runner.run import run_study

    if not loaded.export:
        return run_study(loaded, data_folder(data), folder, device, cluster)
    from benchmark.export.write import write_only_model

    return run_study(loaded, data_folder(data), folder, device, cluster, write_only_model)


@checking_types
def dry_run(
    recipe: "RecipeSource",
    *,
    out: str | Path | None = None,
    data: str | Path | None = None,
    overrides: Overrides | None = None,
    device: str = "auto",
) -> str:
    """Check a recipe and its corpora, and describe the steps that `run` would take."""
    loaded = load_recipe(recipe, overrides)
    _run_folder(out, loaded.name)
    require_corpora(loaded, data_folder(data))
    check_options(loaded)
    from benchmark.runner.run import plan_study

    return plan_study(loaded, data_folder(data), device)


@checking_types
def download(
    *names: "RecipeSource", data: str | Path | None = None, overrides: Overrides | None = None
) -> list[Path]:
    """Get open corpora, or the corpora and checkpoints of recipes. Gives the corpora's folders."""
    from benchmark.runner.download import download_all

    return download_all(names, data_folder(data), overrides)


@checking_types
def compare(
    inputs: "Compared | Iterable[Compared]",
    *,
    out: str | Path | None = None,
    significance: Literal["speakers", "subsets"] | None = None,
    baseline: str | None = None,
    by: str | None = None,
    rename: Mapping[str | int, str | int] | None = None,
    metric: str | None = None,
) -> "Report":
    """A leaderboard from runs, their folders, or tables of predictions. With `out`, its files too.

    `rename` gives the classes of outside tables other names, and `metric` scores them.
    """
    from benchmark.report.build import build_report

    given, names = _compared(inputs), {str(old): str(new) for old, new in (rename or {}).items()}
    if out is None:
        return build_report(given, None, significance, baseline, by, names, metric)
    out = as_path(out)
    in_place = len(given) == 1 and isinstance(given[0], Path) and given[0].resolve() == out.resolve()
    if in_place:
        folder = OutFolder(out, read_versioned(out / RUN, RUN_FORMAT)["name"], ())
    else:
        folder = OutFolder(out, "benchmark report", OUTPUTS)
    with folder.writing() as staged:
        for name in _RUN_DATA:
            if in_place and (folder.path / name).exists():
                shutil.copy2(folder.path / name, staged)
        return build_report(given, staged, significance, baseline, by, names, metric)


@checking_types
def enter(
    upstream: "str | Path | type",
    *,
    name: str | None = None,
    strategy: "str | type" = "AUTO",
    options: Overrides | None = None,
    data: str | Path | None = None,
    out: str | Path | None = None,
    download: bool | None = None,
    device: str = "auto",
    precision: PrecisionChoice = "auto",
) -> Path:
    """Run the board's suite for an upstream, a checkpoint or a plugin's file. Gives the file of its entry.

    `options` are the upstream's, and under `strategy.` the strategy's. Without `download`, a terminal is
    asked whether to get the corpora that are missing.
    """
    from benchmark.board.entrant import Entrant

    model, method = (registry.name_of(x) if isinstance(x, type) else str(x) for x in (upstream, strategy))
    entrant = Entrant.of(model, name, method, options or [], precision)
    from benchmark.board.enter import write_entry

    return write_entry(entrant, data_folder(data), as_path(out) if out else None, device, download)


@checking_types
def leaderboard(entries: Paths = (), *, out: str | Path | None = None) -> "Leaderboard":
    """The shipped board, with any further entries. With `out`, its page is written into that folder."""
    from benchmark.board.leaderboard import make_leaderboard

    paths = [entries] if isinstance(entries, str | Path) else entries
    return make_leaderboard(list(map(as_path, paths)), None if out is None else as_path(out))


@checking_types
def extract(
    upstream: "str | type",
    audio: "Paths | Any",
    *,
    layer: int | Literal["last", "all"] = "last",
    std: bool = False,
    precision: PrecisionChoice = "auto",
    device: str = "auto",
    **options: Any,
) -> Extracted:
    """A layer's mean over time, for files, folders and arrays in the order given.

    With `std`, its deviation follows in the same row. With `layer="all"`, each clip has a row for each layer.
    An array comes as (samples, rate), or with `sample_rate`. The other `options` are the upstream's, such as
    `checkpoint` and `keep_layers`.
    """
    name = registry.name_of(upstream) if isinstance(upstream, type) else upstream
    registry.locate("upstream", name)
    from benchmark.audio.arrays import as_files, each_recording, is_array

    recordings = each_recording(audio)
    sample_rate = options.pop("sample_rate", None) if any(map(is_array, recordings)) else None
    with as_files(recordings, sample_rate) as (paths, array_names):
        from benchmark.runner.features import extract_features

        if layer != "last" and "layer" in parameters(registry.load("upstream", name)):
            options["layer"], layer = layer, "last"  # the upstream's own option
        ids, features = extract_features(name, plugin_options(options), paths, layer, std, precision, device)
    return Extracted([array_names.get(each, each) for each in ids], features)


@checking_types
def export_model(
    run: "str | Path | Run",
    out: str | Path,
    *,
    upstream: str,
    strategy: str,
    source: str | None = None,
    target: str | None = None,
    seed: int | None = None,
    fold: int = 0,
    format: Literal["native", "onnx"] = "native",
) -> Path:
    """Write one of a run's trained systems as a folder: for `load_model`, or with `onnx` for onnxruntime."""
    from benchmark.export.choice import choose

    choice = choose(_folder_of(run), upstream, strategy, source=source, target=target, seed=seed, fold=fold)
    from benchmark.export.write import write_model

    return write_model(choice, as_path(out), format)


@checking_types
def load_model(
    folder: str | Path, *, device: str = "auto", precision: PrecisionChoice = "auto", trust_code: bool = False
) -> "EmotionModel":
    """Load an exported folder. One that holds a plugin's code needs `trust_code`."""
    from benchmark.export.model import EmotionModel

    return EmotionModel(as_path(folder), device, precision, trust_code)


@checking_types
def adapt(
    model: str | Path,
    audio: Any,
    *,
    out: str | Path,
    mix: Any = None,
    per_channel: bool = False,
    scale: tuple[float, float] | None = None,
    device: str = "auto",
    precision: PrecisionChoice = "auto",
    trust_code: bool = False,
) -> "Adapted":
    """Adapt an export of AUTO to audio files, folders, manifests and DataFrames, and write it to `out`.

    Labelled rows are shots, with any ratings on `scale`. `mix` is 'even', or shares such as {'neutral': 0.8}.
    """
    from benchmark.export.adapt import adapt_model

    loaded = load_model(model, device=device, precision=precision, trust_code=trust_code)
    return adapt_model(loaded, audio, as_path(out), mix, per_channel, scale)


def _folder_of(run: Any, accepted: str = "a Run or its folder") -> Path:
    folder = getattr(run, "folder", run)
    if not isinstance(folder, str | os.PathLike):
        raise UserError(f"Give {accepted}, not {type(run).__name__}.")
    return as_path(os.fspath(folder))


def _compared(inputs: Any) -> "list[Path | pd.DataFrame]":
    import pandas as pd

    is_several = isinstance(inputs, Iterable) and not isinstance(inputs, str | pd.DataFrame | Mapping)
    return [
        each if isinstance(each, pd.DataFrame) else _folder_of(each, "runs, paths or DataFrames")
        for each in (inputs if is_several else [inputs])
    ]


def _run_folder(out: str | Path | None, name: str) -> OutFolder:
    return OutFolder(as_path(out or Path("runs", name)), name, (*_RUN_DATA, *OUTPUTS))


def plugin_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Without the two that any upstream may be offered, where they are left unset."""
    unset = [name for name in ("checkpoint", "keep_layers") if given.get(name) is None]
    return {name: value for name, value in given.items() if name not in unset}
