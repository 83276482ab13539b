"""A seed is a whole replicate, unless `finetune.seed` fixes one fine-tuning for all."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import benchmark
from benchmark import ATTRIBUTES
from tests.report.tables import kinds
from tests.toy import PREDICTED

pytestmark = pytest.mark.usefixtures("no_figures")
ANEW = {"finetune": {"epochs": 1, "batch_size": 16, "learning_rate": 0.02}}

# What it draws is not stored, so an export must draw it again from the same seed.
DRAWN = """
import torch

from benchmark import Tuner


class Drawn(Tuner):
    trains_upstream = False

    def build(self, layers, width):
        self.mixing = torch.randn(width, width)

    def pool(self, layers):
        return (layers[-1] @ self.mixing).tanh().mean(0)
"""


def fixed_at(seed):
    return {"finetune": ANEW["finetune"] | {"seed": seed}}


def predicted(run, seed):
    rows = run.predictions.query("strategy == 'tuned' and corpus == 'away' and seed == @seed")
    return rows.set_index("id")[PREDICTED]


def outcomes(report):
    rows = report.comparisons.query("kind == 'ranking'")
    return {frozenset([row.strategy, row.against_strategy]): row.outcome for row in rows.itertuples()}


def tuned_distance(run):
    return pd.read_csv(run.folder / "distances.csv").query("finetuned")["distance"].item()


def test_each_seed_is_the_run_that_fixes_its_fine_tuning(recipe):
    run = benchmark.run(recipe | ANEW, out="anew")
    fixed = [benchmark.run(recipe | fixed_at(seed), out=f"fixed{seed}") for seed in (0, 1)]
    assert not any(step.startswith("fine-tune") for each in fixed for step in each.computed)
    for seed in 0, 1:
        pd.testing.assert_frame_equal(predicted(run, seed), predicted(fixed[seed], seed))
        for strategy in "fine-tuning", "tuned":
            curves = (
                each.training.query(f"strategy == '{strategy}' and seed == {seed}")
                for each in (run, fixed[seed])
            )
            np.testing.assert_array_equal(*(each["value"] for each in curves))
    assert set(run.training.query("strategy == 'fine-tuning'")["seed"]) == {0, 1}
    assert not np.allclose(predicted(run, 1), predicted(fixed[0], 1), atol=1e-3)
    assert tuned_distance(run) == pytest.approx(np.mean([*map(tuned_distance, fixed)]), rel=1e-4)
    assert run.report.results["ci_low"].notna().all() and "untested" not in outcomes(run.report).values()


@pytest.mark.parametrize("finetune", [True, {"tuner": "./drawn.py:Drawn"}])
def test_an_export_is_the_chosen_seeds_model(recipe, finetune):
    Path("drawn.py").write_text(DRAWN)
    recipe["strategies"] = [recipe["strategies"][1] | {"finetune": finetune}]
    expected = predicted(benchmark.run(recipe | ANEW, out="run"), 1)
    benchmark.export_model("run", "model", upstream="toy", strategy="tuned", seed=1)
    model = benchmark.load_model("model", trust_code=True)
    table = model.predict_files([f"toy/away/{id}" for id in expected.index])
    np.testing.assert_allclose(table[list(ATTRIBUTES)], expected, atol=1e-4)
    assert "seeds (0, 1)" in Path("model/README.md").read_text()


def test_only_systems_on_the_same_fixed_fine_tuning_are_tested(recipe):
    plain, tuned = recipe["strategies"]
    strategies = [plain, tuned, plain | {"name": "same", "finetune": True}]
    strategies.append(tuned | {"name": "other", "finetune": {"seed": 1}})
    run = benchmark.run(recipe | fixed_at(0) | {"strategies": strategies}, out="out")
    tested = {pair for pair, outcome in outcomes(run.report).items() if outcome != "untested"}
    assert tested == {frozenset(["tuned", "same"])}
    for table in run.report.results, run.report.ranking, benchmark.compare("out", by="speaker").groups:
        assert set(table.dropna(subset="ci_low")["strategy"]) <= {"plain"}
    assert run.report.results.query("strategy == 'plain'")["ci_low"].notna().all()
    assert "one_finetuning" in kinds(run.report)
    assert "untested" not in outcomes(benchmark.compare("out", significance="subsets")).values()

    copied = shutil.copy("out/predictions.parquet", "copied.parquet")
    run.predictions.to_parquet("saved.parquet")
    for table in run.predictions, copied, pd.read_parquet(copied), "saved.parquet":
        report = benchmark.compare(table)
        assert outcomes(report) == outcomes(run.report)
        assert set(report.results.dropna(subset="ci_low")["strategy"]) == {"plain"}


def test_runs_of_further_seeds_join_unless_one_fixes_its_fine_tuning(recipe):
    recipe["strategies"] = recipe["strategies"][1:]
    for seed in 0, 1:
        benchmark.run(recipe | ANEW | {"seeds": [seed]}, out=f"seed{seed}")
    whole = benchmark.run(recipe | ANEW, out="whole").report.results
    pd.testing.assert_frame_equal(benchmark.compare(["seed0", "seed1"]).results, whole)
    benchmark.run(recipe | fixed_at(0) | {"seeds": [1]}, out="fixed")
    with pytest.raises(benchmark.UserError, match=r"finetune\.seed"):
        benchmark.compare(["seed0", "fixed"])


def test_a_name_prunes_the_weights_of_every_seed(recipe, cli, store_folder):
    benchmark.run(recipe | ANEW)
    assert len([*store_folder.rglob("weights")]) == 2
    assert cli("cache", "prune", "--finetuned", "toy")[0] == 0 and not [*store_folder.rglob("weights")]


def test_a_sweep_chooses_one_setting_by_the_mean_of_its_fine_tunings(recipe):
    recipe["strategies"] = [recipe["strategies"][1] | {"sweep": {"finetune.learning_rate": [1e-4, 0.02]}}]
    runs = [
        benchmark.run(recipe | ANEW | {"seeds": seeds}, out=f"out{n}")
        for n, seeds in enumerate([[0], [1], [0, 1]])
    ]
    first, second, both = (pd.read_csv(run.folder / "sweep.csv") for run in runs)
    np.testing.assert_allclose(both["dev_score"], (first["dev_score"] + second["dev_score"]) / 2, atol=1e-5)
    assert list(both["chosen"]) == list(both["dev_score"] == both["dev_score"].max())
    assert set(runs[-1].predictions["seed"]) == {0, 1}
