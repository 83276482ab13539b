"""The Python API. Each function checks what it can before it imports anything slow."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from benchmark.plugins import registry
from benchmark.recipe.load import RecipeSource, load_recipe
from benchmark.recipe.schema import PrecisionChoice
from benchmark.recipe.spelling import check_options
from benchmark.runner.available import require_corpora
from benchmark.runner.cluster.settings import Cluster
from benchmark.runs.folder import OutFolder
from benchmark.runs.layout import DISTANCES, OUTPUTS, PREDICTIONS, RUN, RUN_FORMAT, TRAINING
from benchmark.support.errors import UserError, suggest
from benchmark.support.files import Paths, as_path, as_paths, read_versioned
from benchmark.support.home import data_folder

if TYPE_CHECKING:
    import numpy as np

    from benchmark.export.model import EmotionModel
    from benchmark.report.build import Report
    from benchmark.runner.run import Run

_RUN_DATA = (PREDICTIONS, RUN, TRAINING, DISTANCES)


class Extracted(NamedTuple):
    ids: list[str]
    features: "np.ndarray"


def run(
    recipe: RecipeSource,
    *,
    out: str | Path | None = None,
    data: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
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

    return run_study(loaded, data_folder(data), folder, device, cluster)


def dry_run(
    recipe: RecipeSource,
    *,
    out: str | Path | None = None,
    data: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> str:
    """Check a recipe and its corpora, and describe the steps that `run` would take."""
    loaded = load_recipe(recipe, overrides)
    _run_folder(out, loaded.name)
    require_corpora(loaded, data_folder(data))
    check_options(loaded)
    from benchmark.runner.run import plan_study

    return plan_study(loaded, data_folder(data), device)


def download(
    *names: RecipeSource, data: str | Path | None = None, overrides: Mapping[str, Any] | None = None
) -> list[Path]:
    """Get open corpora, or the corpora and checkpoints of recipes. Gives the corpora's folders."""
    from benchmark.runner.download import download_all

    return download_all(names, data_folder(data), overrides)


def compare(
    inputs: Paths,
    *,
    out: str | Path | None = None,
    significance: Literal["speakers", "subsets"] | None = None,
) -> "Report":
    """A leaderboard from run folders or predictions tables. With `out`, the report's files too."""
    from benchmark.report.build import build_report

    paths = as_paths(inputs)
    if out is None:
        return build_report(paths, None, significance)
    out = as_path(out)
    if in_place := [path.resolve() for path in paths] == [out.resolve()]:
        folder = OutFolder(out, read_versioned(out / RUN, RUN_FORMAT)["name"], ())
    else:
        folder = OutFolder(out, "benchmark report", OUTPUTS)
    with folder.writing() as staged:
        for name in _RUN_DATA if in_place else ():
            if (folder.path / name).exists():
                shutil.copy2(folder.path / name, staged)
        return build_report(paths, staged, significance)


def extract(
    upstream: str, audio: Paths, *, precision: PrecisionChoice = "auto", device: str = "auto", **options: Any
) -> Extracted:
    """The last kept layer's mean over time, for files and folders in the order given.

    `options` are the upstream's, such as `checkpoint` and `keep_layers`.
    """
    registry.locate("upstream", upstream)
    if precision not in ("auto", "fp32"):
        raise UserError(f"Unknown precision '{precision}'. {suggest(precision, ('auto', 'fp32'))}")
    from benchmark.runner.features import extract_features

    return Extracted(*extract_features(upstream, plugin_options(options), as_paths(audio), precision, device))


def export_model(
    run: str | Path,
    out: str | Path,
    *,
    upstream: str,
    strategy: str,
    source: str | None = None,
    target: str | None = None,
    seed: int | None = None,
    fold: int = 0,
) -> Path:
    """Write one of a run's trained systems as a self-contained folder."""
    from benchmark.export.choice import choose

    choice = choose(as_path(run), upstream, strategy, source=source, target=target, seed=seed, fold=fold)
    from benchmark.export.write import write_model

    return write_model(choice, as_path(out))


def load_model(
    folder: str | Path, *, device: str = "auto", precision: PrecisionChoice = "auto", trust_code: bool = False
) -> "EmotionModel":
    """Load an exported folder. One that holds a plugin's code needs `trust_code`."""
    from benchmark.export.model import EmotionModel

    return EmotionModel(as_path(folder), device, precision, trust_code)


def _run_folder(out: str | Path | None, name: str) -> OutFolder:
    return OutFolder(as_path(out or Path("runs", name)), name, (*_RUN_DATA, *OUTPUTS))


def plugin_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Without the two that any upstream may be offered, where they are left unset."""
    unset = [name for name in ("checkpoint", "keep_layers") if given.get(name) is None]
    return {name: value for name, value in given.items() if name not in unset}
