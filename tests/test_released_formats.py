"""What earlier releases stored still reports, exports and predicts the same numbers."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import benchmark
from benchmark import ATTRIBUTES
from benchmark.plugins.registry import installed
from tests.toy import PREDICTED, replace_in

pytestmark = pytest.mark.usefixtures("no_figures")
RUNS = [
    *(("0.1.0", run) for run in ("methods", "auto", "models")),
    *(("0.2.0", run) for run in ("matrix", "left_out", "tuners")),
]
LEFT_OUT = {"source": "others", "target": "away"}
EXPORTED_CELL = {"matrix": LEFT_OUT, "left_out": LEFT_OUT}


@pytest.fixture
def release():
    return "0.1.0"


@pytest.fixture(autouse=True)
def unpacked(release, tmp_path, monkeypatch):
    """Into the working folder, as if it had been made there."""
    with tarfile.open(Path(__file__).parent / "fixtures" / f"release-{release}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    origin = json.loads((tmp_path / "origin.json").read_text())["folder"]
    for record in tmp_path.glob("runs/*/run.json"):
        record.write_text(record.read_text().replace(f'"{origin}/', f'"{tmp_path}/'))
    monkeypatch.setenv("BENCHMARK_CACHE", str(tmp_path / "cache"))


def exported_systems(run):
    return [file.parent.name.split("-", 1) for file in sorted(Path("exports", run).glob("*/model.json"))]


def recorded_predictions(run, upstream, strategy):
    """Those of the release's own `predict`, or for 0.1.0 those of the run."""
    if (file := Path(f"exports/{run}/{upstream}-{strategy}.csv")).exists():
        return pd.read_csv(file)
    rows = pd.read_parquet(f"runs/{run}/predictions.parquet").query(
        "upstream == @upstream and strategy == @strategy and seed == 0"
    )
    return rows[PREDICTED].set_axis(ATTRIBUTES, axis=1).assign(path="away/" + rows["id"])


def assert_predicts_as_recorded(folder, run, upstream, strategy):
    recorded = recorded_predictions(run, upstream, strategy)
    model = benchmark.load_model(folder, device="cpu", trust_code=upstream == "Mine")
    table = model.predict_files(list(recorded["path"]))
    scores = recorded.select_dtypes("number")
    assert scores.shape[1] == 3 and scores.std().min() > 1e-3
    np.testing.assert_allclose(table[scores.columns], scores, atol=2e-4, err_msg=str(folder))
    assert list(table.get("emotion", [])) == list(recorded.get("emotion", []))


def test_every_built_in_downstream_has_a_stored_export():
    descriptions = Path("exports").glob("*/*/model.json")
    assert {json.loads(file.read_text())["downstream"]["plugin"] for file in descriptions} >= {
        *installed("downstream")
    }


@pytest.mark.parametrize("release", ["0.2.0"])
def test_every_built_in_tuner_has_a_stored_export():
    assert {strategy for _, strategy in exported_systems("tuners")} >= {*installed("tuner")}


@pytest.mark.parametrize(("release", "run"), RUNS)
def test_a_run_folder_reports_the_same_scores(run):
    stored = pd.read_csv(f"runs/{run}/results.csv")
    columns = ["upstream", "strategy", "corpus", "attribute", "n"]
    columns += [column for column in ("source", "ccc", "uar", "macro_f1", "accuracy") if column in stored]
    benchmark.compare(f"runs/{run}", out="again")
    again = pd.read_csv("again/results.csv")
    rows = json.loads(Path(f"runs/{run}/run.json").read_text())["trained"]
    tuned_once = [(row["upstream"], row["strategy"]) for row in rows if row["finetuned"]]
    stored.loc[stored.set_index(columns[:2]).index.isin(tuned_once), ["ci_low", "ci_high"]] = np.nan
    columns += [] if run in ("auto", "models") else ["ci_low", "ci_high"]  # those two have one seed
    pd.testing.assert_frame_equal(again[columns], stored[columns], atol=1e-6)


@pytest.mark.parametrize(("release", "run"), RUNS)
def test_an_export_predicts_the_same(run):
    for upstream, strategy in exported_systems(run):
        assert_predicts_as_recorded(f"exports/{run}/{upstream}-{strategy}", run, upstream, strategy)


@pytest.mark.parametrize(("release", "run"), RUNS)
def test_a_run_and_its_store_export_the_same_model(run):
    for upstream, strategy in exported_systems(run):
        out, cell = f"new/{upstream}-{strategy}", EXPORTED_CELL.get(run, {})
        benchmark.export_model(f"runs/{run}", out, upstream=upstream, strategy=strategy, **cell)
        assert_predicts_as_recorded(out, run, upstream, strategy)


@pytest.mark.parametrize(("release", "run"), [("0.2.0", "tuners"), ("0.2.0", "left_out")])
@pytest.mark.parametrize("seeds", [{"seeds": [0]}, {"finetune.seed": 0}])
def test_a_rerun_finds_the_stored_fine_tuned_weights(run, seeds):
    again = benchmark.run(f"{run}.yaml", overrides={"audio": "raw", **seeds}, out="again")
    assert not again.failures and not [step for step in again.computed if step.startswith("fine-tune")]


def test_fine_tuned_weights_outlast_a_new_fine_tuning():
    only = {"strategies.Nearest": None}
    assert "from release 0.1.0, which had no warm-up" in benchmark.dry_run("models.yaml", overrides=only)
    assert "fine-tune hubert" in benchmark.run("models.yaml", overrides=only).computed
    (earlier,) = Path("runs/models/earlier").iterdir()
    benchmark.export_model(earlier, "old", upstream="hubert", strategy="tuned")
    Path("runs/models").rename("runs/new")
    Path("runs/new/earlier", earlier.name).rename("runs/models")
    assert_predicts_as_recorded("old", "models", "hubert", "tuned")


def test_an_edited_plugin_is_not_paired_with_stored_weights():
    replace_in("plugins.py", "softmax(1)", "mul(2).softmax(1)")
    with pytest.raises(benchmark.UserError, match="was edited after the run"):
        benchmark.export_model("runs/models", "new", upstream="Mine", strategy="Nearest")


@pytest.mark.parametrize(("run", "strategy"), [("methods", "ADA"), ("auto", "AUTO"), ("methods", "ridge")])
def test_a_method_that_has_changed_does_not_share_a_column_with_its_old_self(run, strategy):
    only = {"upstreams": ["fbank"], "strategies": [strategy], "seeds": [0, 1], "heads": None}
    benchmark.run(f"{run}.yaml", overrides=only, out="today")
    if strategy == "ridge":
        assert set(benchmark.compare([f"runs/{run}", "today"]).results["upstream"]) == {"wavlm", "fbank"}
    else:
        with pytest.raises(benchmark.UserError, match=f"'{strategy}' means different.*`version` is 1"):
            benchmark.compare([f"runs/{run}", "today"])
