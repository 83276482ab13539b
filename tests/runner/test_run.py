import json
import re
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import yaml

import benchmark
from benchmark import ATTRIBUTES, UserError
from tests.corpora.trees import write_all
from tests.report.tables import values
from tests.tiny import FAMILIES, tiny_checkpoint
from tests.toy import PREDICTED, edit_table


def reference_ccc(x, y):
    return 2 * np.cov(x, y, bias=True)[0, 1] / (np.var(x) + np.var(y) + (np.mean(x) - np.mean(y)) ** 2)


def test_a_run_writes_its_folder_and_scores_that_follow_from_the_predictions(recipe, cli):
    Path("toy.yaml").write_text(yaml.safe_dump(recipe))
    status, stdout, stderr = cli("run", "toy.yaml")
    assert status == 0
    assert "toy" in stdout and "fine-tune toy" in stderr and "fine-tune toy" not in stdout
    assert max(map(len, stdout.splitlines())) <= 80

    folder = Path("runs/toy")
    assert {"leaderboard.md", "leaderboard.tex", "report.html"} <= {path.name for path in folder.iterdir()}
    predictions, results = (
        pd.read_parquet(folder / "predictions.parquet"),
        pd.read_csv(folder / "results.csv"),
    )
    system = ["upstream", "strategy", "source", "corpus"]
    assert list(predictions) == [*system, "seed", "id", "speaker", *ATTRIBUTES, *PREDICTED]
    assert {*system, "attribute", "metric", "score", "ccc", "uar", "ci_low", "ci_high", "marker", "n"} <= {
        *results
    }
    cells = predictions.groupby(system)
    assert set(cells.groups) == {
        ("toy", "plain", "source", "source"),
        ("toy", "plain", "source", "away"),
        ("toy", "tuned", "source", "away"),
    }
    for row in results.itertuples():
        seeds = cells.get_group((row.upstream, row.strategy, row.source, row.corpus)).groupby("seed")
        scores = [reference_ccc(s[row.attribute], s[f"{row.attribute}_pred"]) for _, s in seeds]
        assert row.ccc == pytest.approx(np.mean(scores), abs=1e-4)
    assert (
        results.query("strategy == 'plain' and attribute == 'dominance'")["ccc"].min() > 0.6
    )  # rows line up
    record = json.loads((folder / "run.json").read_text())
    assert (record["format"], record["precision"]["toy"], record["failures"]) == (3, "fp32", [])
    assert not any(step["cached"] for step in record["steps"])


@pytest.mark.usefixtures("no_figures")
def test_an_attribute_that_the_source_lacks_is_not_predicted(recipe):
    edit_table(recipe["source"], lambda table: table.drop(columns="dominance"))
    predictions = benchmark.run(recipe).predictions
    assert predictions["dominance_pred"].isna().all() and predictions["arousal_pred"].notna().all()


@pytest.mark.usefixtures("no_figures")
def test_failures_spare_the_independent_cells(recipe, cli):
    Path("broken.py").write_text("import not_installed_anywhere")
    recipe["upstreams"].append("broken.py:Model")
    recipe["strategies"] += ["toy/plugins.py:Crashing", "toy/plugins.py:NotFinite"]
    Path("toy.yaml").write_text(yaml.safe_dump(recipe))
    status, stdout, stderr = cli("run", "toy.yaml")
    assert status == 1
    assert "failed" in stdout and "Traceback" not in stderr
    assert (
        "no luck (plugins.py, line" in stderr
        and "not finite" in stderr
        and "not_installed_anywhere" in stderr
    )
    scored = pd.read_parquet("runs/toy/predictions.parquet")
    assert set(scored["upstream"]) == {"toy"} and "plain" in set(scored["strategy"])
    missing = {
        (cell["upstream"], cell["strategy"])
        for cell in json.loads(Path("runs/toy/run.json").read_text())["missing"]
    }
    assert {("toy", "Crashing"), ("toy", "NotFinite"), ("Model", "plain")} <= missing


@pytest.mark.usefixtures("no_figures")
def test_a_diverged_fine_tuning_costs_only_its_own_cells(recipe):
    plugins = Path("toy/plugins.py")
    plugins.write_text(
        plugins.read_text().replace("self.project(spectra)", "self.project(spectra) / (not self.training)")
    )
    run = benchmark.run(recipe)
    assert list(run.failures) == ["fine-tune toy"]
    assert set(run.predictions["strategy"]) == {"plain"}


@pytest.mark.usefixtures("no_figures")
def test_a_fine_tuning_that_diverges_late_keeps_its_cells_and_says_so(recipe, monkeypatch):
    scores = Mock(side_effect=[np.ones(3), FloatingPointError("its output is not finite")])
    monkeypatch.setattr("benchmark.training.upstream.loop._dev_scores", scores)
    run = benchmark.run(recipe, overrides={"finetune.epochs": 3})
    assert not run.failures and values(run.report, "diverged", "model", "epoch") == [("toy", 2)]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"upstreams": [{"upstream": "hubert", "checkpoint": "./absent"}]}, "absent does not exist"),
        ({"upstreams.toy.width": "wide"}, "upstreams.toy.width: 'wide' is not allowed"),
        ({"upstreams.toy.finetune.keep_layers": 1}, "can't be pruned"),
        ({"heads.penalti": 1}, "Did you mean 'penalty'"),
        ({"strategies": [{"name": "L", "layer": 7}]}, "strategies.L on toy"),
    ],
)
def test_mistakes_stop_the_run_before_any_clip_is_computed(recipe, extracted, overrides, message):
    with pytest.raises(UserError, match=message):
        benchmark.run(recipe, overrides=overrides)
    assert not extracted and not Path("runs").exists()


def test_a_layer_beyond_the_pruned_depth_is_refused_before_fine_tuning(recipe, tmp_path, store_folder):
    upstream = {"upstream": "hubert", "checkpoint": str(tiny_checkpoint("hubert", tmp_path / "hubert"))}
    recipe |= {"upstreams": [upstream], "strategies": [{"name": name, "layer": 2} for name in ("L", "LR")]}
    with pytest.raises(UserError, match=r"^strategies\.LR on hubert, as pruned.*last layer, 1\. [^\n]*$"):
        benchmark.run(recipe, overrides={"finetune.keep_layers": 1})
    assert not list(store_folder.rglob("partial"))


@pytest.mark.usefixtures("no_figures")
def test_the_record_has_what_a_report_needs_to_credit_a_gain(recipe, tmp_path):
    upstream = {"upstream": "hubert", "checkpoint": str(tiny_checkpoint("hubert", tmp_path / "hubert"))}
    own = [{"name": "low", "downstream": "ridge", "layer": 1}, "AUTO"]
    recipe |= {"upstreams": [upstream], "strategies": recipe["strategies"] + own, "seeds": [0]}
    run = benchmark.run(recipe, overrides={"finetune.keep_layers": 1, "heads.epochs": 1})
    record = json.loads((run.folder / "run.json").read_text())
    found = {row["strategy"]: (row["layers"], row["layers_read"]) for row in record["trained"]}
    assert found == {"plain": (3, [2]), "tuned": (2, [1]), "low": (3, [1]), "AUTO": (3, [0, 1, 2])}
    assert [name for name, about in record["strategies"].items() if about["trains_on_dev"]] == ["AUTO"]
    assert [name for name, about in record["strategies"].items() if about["deterministic"]] == ["low", "AUTO"]
    assert record["upstreams"]["hubert"]["finetune"]["keep_layers"] == 1


@pytest.mark.usefixtures("no_figures")
def test_a_wrong_scale_of_the_source_is_said_even_beside_csv(recipe, cli):
    edit_table(recipe["source"], lambda table: table.replace({"split": {"test": "train"}}))
    Path("toy.yaml").write_text(yaml.safe_dump({**recipe, "seeds": [0]}))
    assert "`scale`" not in cli("run", "toy.yaml", "--format", "csv")[2]
    stderr = cli("run", "toy.yaml", "--format", "csv", "--set", "source.scale=[0, 2]")[2]
    assert "`scale`" in stderr and set(values(benchmark.compare("runs/toy"), "unused_scale", "corpus")) == {
        "source"
    }


def test_adapting_needs_clips_to_adapt_on(recipe, extracted):
    edit_table(recipe["targets"]["away"], lambda table: table.assign(split="test"))
    with pytest.raises(UserError, match="no clips to adapt on"):
        benchmark.run(recipe)
    assert not extracted


def test_absent_corpora_are_named_with_what_can_run(cli, tmp_path):
    status, _, stderr = cli("run", "paper", "--data", tmp_path)
    assert status == 2
    assert all(
        str(tmp_path / name) in stderr for name in ("msp_podcast", "iemocap", "msp_improv", "vam", "whiser")
    )
    assert "benchmark run demo" in stderr and "run emotale" not in stderr


@pytest.mark.usefixtures("no_figures")
def test_the_papers_recipes_complete_for_all_four_families_and_share_their_steps(cli, tmp_path):
    write_all(tmp_path / "data")
    changes = [
        f"upstreams.{family}.checkpoint={tiny_checkpoint(family, tmp_path / family)}" for family in FAMILIES
    ]
    options = [f"--set={change}" for change in [*changes, "finetune.epochs=1", "heads.epochs=1"]]
    status, stdout, _ = cli("run", "paper", "--data", "data", *options)
    results = pd.read_csv("runs/paper/results.csv")
    assert (status, len(results), results["ccc"].notna().sum()) == (0, 216, 216)
    assert len(re.findall(r"\.\d{3}", stdout)) >= 216 and max(map(len, stdout.splitlines())) <= 80
    adaptation = pd.read_csv("runs/paper/comparisons.csv").query("kind == 'adaptation'")
    assert len(adaptation) and adaptation["includes"].isna().all()
    status, _, stderr = cli("run", "podcast_to_iemocap", "--data", "data", *options)
    assert status == 0 and "Nothing to compute" in stderr


@pytest.mark.usefixtures("no_figures")
def test_the_frozen_baseline_carries_over_to_danish(emotale):
    only = {"upstreams.whisper-tiny": None, "upstreams.fbank": None, "strategies": ["L"]}
    results = benchmark.run("emotale_en_to_da", data=emotale.parent, overrides=only).results
    # A guard against regressions. The measured score is in docs/methods.md.
    assert results.query("corpus == 'danish'")["ccc"].mean() > 0.67
