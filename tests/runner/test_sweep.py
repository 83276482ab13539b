from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import benchmark
from benchmark import UserError
from benchmark.runs.migration import read_record
from tests.report.tables import values
from tests.toy import PREDICTED, edit_table

pytestmark = pytest.mark.usefixtures("no_figures")
ATTRIBUTES = list(benchmark.ATTRIBUTES)


def ccc(x, y):
    return 2 * np.cov(x, y, bias=True)[0, 1] / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)


def test_a_sweep_is_its_best_setting_on_dev(recipe):
    linear, penalties = recipe["strategies"][0]["downstream"], [1e3, 0.01, 30]
    swept = {"name": "swept", "downstream": linear, "sweep": {"penalty": penalties}}
    plain = [{"name": f"p{each}", "downstream": linear, "penalty": each} for each in penalties]
    run = benchmark.run({**recipe, "strategies": [swept, *plain]})
    tried = pd.read_csv(run.folder / "sweep.csv").query("corpus == 'away'")
    assert tried["setting"].tolist() == ["penalty=1000.0", "penalty=0.01", "penalty=30"]

    home = pd.read_csv(recipe["source"]["path"]).query("split == 'dev'")
    files = [recipe["source"]["path"].replace("clips.csv", name) for name in home["path"]]
    expected = []
    for each in plain:
        scores = []
        for seed in recipe["seeds"]:
            folder = benchmark.export_model(
                run, f"{each['name']}-{seed}", upstream="toy", strategy=each["name"], seed=seed
            )
            given = benchmark.load_model(folder, trust_code=True).predict_files(files)
            scores += [ccc(given[name].to_numpy(), home[name].to_numpy()) for name in ATTRIBUTES]
        expected.append(np.mean(scores))
    assert tried["dev_score"].tolist() == pytest.approx(expected, abs=1e-4)
    assert tried["chosen"].tolist() == [False, True, False] and np.argmax(expected) == 1

    rows = dict(list(run.predictions.groupby("strategy")[PREDICTED]))
    assert np.array_equal(rows["swept"], rows["p0.01"])
    assert values(run.report, "sweep", "strategy", "settings", "chosen") == [("swept", 3, ["penalty=0.01"])]
    exported = benchmark.export_model(run, "swept", upstream="toy", strategy="swept")
    assert '"penalty": 0.01' in (exported / "model.json").read_text()
    assert "| Chosen on source dev | penalty=0.01 |" in (exported / "README.md").read_text()


def test_adaptation_gets_no_credit_for_what_a_sweep_chose(recipe):
    plain = {"name": "plain", "downstream": "regressor"}
    swept = {"name": "swept", "downstream": "coral", "sweep": {"dropout": [0.0], "layer": [0, "last"]}}
    changes = {"strategies": [plain, swept], "seeds": [0], "heads": {"epochs": 1}}
    run = benchmark.run({**recipe, **changes})
    assert (
        "another setting of `dropout`"
        in run.report.comparisons.query("kind == 'adaptation'")["includes"].item()
    )
    assert read_record(run.folder).strategies["swept"].layer_choice is None


def test_target_labels_choose_nothing_and_a_wider_grid_reuses_its_settings(recipe):
    def run(rates):
        tuned = {**recipe["strategies"][0], "finetune": True, "sweep": {"finetune": {"learning_rate": rates}}}
        return benchmark.run({**recipe, "strategies": [tuned]})

    first = run([1e-4, 3e-2])
    tried = pd.read_csv(first.folder / "sweep.csv")
    assert tried["dev_score"].nunique() == 2
    edit_table(recipe["targets"]["away"], lambda table: table.assign(**(1 - table[ATTRIBUTES])))
    again = run([3e-2, 1e-4])
    assert again.computed == []
    assert np.array_equal(first.predictions[PREDICTED], again.predictions[PREDICTED])
    clip = again.predictions.query("corpus == 'away' and seed == 0").iloc[0]
    model = benchmark.load_model(
        benchmark.export_model(again, "m", upstream="toy", strategy="plain"), trust_code=True
    )
    scores = model.predict_files(next(Path("toy/away").glob(f"{clip['id']}*"))).iloc[0]
    assert scores[ATTRIBUTES].tolist() == pytest.approx(clip[PREDICTED].tolist(), abs=1e-5)


class Greedy(benchmark.Downstream):
    trains_on_dev = True

    def __init__(self, size: int = 1):
        pass


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"sweep": {"penalti": [1]}}, "Did you mean 'penalty'"),
        ({"sweep": {"penalty": 1}}, "as a list"),
        ({"sweep": [1]}, "each option with its values"),
        ({"sweep": {"penalty": [1, -1]}}, "-1 is not allowed"),
        ({"sweep": {"layer": [0, 9]}}, "layer"),
        ({"sweep": {"penalty": [1]}, "penalty": 2}, "swept too"),
        ({"sweep": {"shots": [1, 2]}}, "another system"),
        ({"sweep": {"finetune.epochs": [1, 2]}}, "is frozen"),
        ({"sweep": {"finetune.epochs": [1, 0]}, "finetune": True}, "epochs: 0 is not allowed"),
        ({"sweep": {"penalty": range(1, 18), "layer": range(17)}}, "289 settings"),
        ({"sweep": {"size": [1, 2]}, "downstream": Greedy}, "trains on the dev clips"),
    ],
)
def test_mistakes_surface_first(recipe, entry, cause):
    with pytest.raises(UserError, match=cause):
        benchmark.dry_run({**recipe, "strategies": [{"name": "ridge", **entry}]})


READER = """
from pathlib import Path

from benchmark import Downstream

class Reads(Downstream):
    def __init__(self, swept: Path, fixed: Path, shared: Path, mode: str = ""):
        pass

    def fit(self, task, seed):
        return {"mean": task.train.labels.mean(0)}

    def predict(self, weights, features):
        return weights["mean"].expand(len(features), -1)
"""


def test_the_recorded_recipe_has_absolute_paths(recipe):
    Path("reads.py").write_text(READER)
    for name in "abcd":
        Path(name).write_text(name)
    sweep = {"swept": ["a", "b"], "mode": ["a", "d"]}
    strategy = {"name": "reads", "downstream": "reads.py:Reads", "fixed": "c", "sweep": sweep}
    run = benchmark.run({**recipe, "strategies": [strategy], "heads": {"shared": "d"}, "seeds": [0]})
    recorded, (a, b, c, d) = read_record(run.folder).recipe, (str(Path.cwd() / name) for name in "abcd")
    assert recorded["strategies"][0]["sweep"] == {"swept": [a, b], "mode": ["a", "d"]}
    assert (recorded["strategies"][0]["fixed"], recorded["heads"]) == (c, {"shared": d})
