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
RUNS = ["methods", "auto", "models"]


@pytest.fixture(autouse=True, params=["0.1.0"])
def release(request, tmp_path, monkeypatch):
    """Unpacked into the working folder, as if it had been made there."""
    with tarfile.open(Path(__file__).parent / "fixtures" / f"release-{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    origin = json.loads((tmp_path / "origin.json").read_text())["folder"]
    for record in tmp_path.glob("runs/*/run.json"):
        record.write_text(record.read_text().replace(f'"{origin}/', f'"{tmp_path}/'))
    monkeypatch.setenv("BENCHMARK_CACHE", str(tmp_path / "cache"))


def exported_systems(run):
    return [folder.name.split("-") for folder in sorted(Path("exports", run).iterdir())]


def assert_predicts_as_in_the_run(folder, run, upstream, strategy):
    rows = pd.read_parquet(f"runs/{run}/predictions.parquet").query(
        "upstream == @upstream and strategy == @strategy and seed == 0"
    )
    model = benchmark.load_model(folder, device="cpu", trust_code=upstream == "Mine")
    table = model.predict_files([f"away/{name}" for name in rows["id"]])
    assert rows[PREDICTED].std().min() > 1e-3
    np.testing.assert_allclose(table[list(ATTRIBUTES)], rows[PREDICTED], atol=2e-4, err_msg=str(folder))


def test_every_built_in_downstream_has_a_stored_export():
    descriptions = Path("exports").glob("*/*/model.json")
    assert {json.loads(file.read_text())["downstream"]["plugin"] for file in descriptions} >= {
        *installed("downstream")
    }


@pytest.mark.parametrize("run", RUNS)
def test_a_run_folder_reports_the_same_scores(run):
    columns = ["upstream", "strategy", "corpus", "attribute", "ccc", "n"]
    stored = pd.read_csv(f"runs/{run}/results.csv")
    benchmark.compare(f"runs/{run}", out="again")
    again = pd.read_csv("again/results.csv")
    columns += ["ci_low", "ci_high"] if run == "methods" else []  # the others have one seed
    pd.testing.assert_frame_equal(again[columns], stored[columns], atol=1e-6)


@pytest.mark.parametrize("run", RUNS)
def test_an_export_predicts_the_same(run):
    for upstream, strategy in exported_systems(run):
        assert_predicts_as_in_the_run(f"exports/{run}/{upstream}-{strategy}", run, upstream, strategy)


@pytest.mark.parametrize("run", RUNS)
def test_a_run_and_its_store_export_the_same_model(run):
    for upstream, strategy in exported_systems(run):
        out = f"new/{upstream}-{strategy}"
        benchmark.export_model(f"runs/{run}", out, upstream=upstream, strategy=strategy)
        assert_predicts_as_in_the_run(out, run, upstream, strategy)


def test_fine_tuned_weights_outlast_a_new_fine_tuning():
    only = {"strategies.Nearest": None}
    assert "from release 0.1.0, which had no warm-up" in benchmark.dry_run("models.yaml", overrides=only)
    assert "fine-tune hubert" in benchmark.run("models.yaml", overrides=only).computed
    (earlier,) = Path("runs/models/earlier").iterdir()
    benchmark.export_model(earlier, "old", upstream="hubert", strategy="tuned")
    Path("runs/models").rename("runs/new")
    Path("runs/new/earlier", earlier.name).rename("runs/models")
    assert_predicts_as_in_the_run("old", "models", "hubert", "tuned")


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
