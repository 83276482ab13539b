"""What a notebook hands to the API: classes, arrays, runs and DataFrames."""

import pickle
import sys
import threading
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch

import benchmark
from benchmark import UserError
from benchmark.plugins import notebook, registry
from benchmark.plugins.plugin import Plugin

pytestmark = pytest.mark.usefixtures("no_figures")

CELL = """
import torch, benchmark
shift, table = 0.1, torch.zeros(3)

def raised(values, by=1):
    return [value + by * shift for value in values]

class Mine(benchmark.Downstream):
    gain = 1

    def fit(self, task, seed):
        return {"mean": task.train.labels.mean(0)}

    @torch.no_grad()
    def predict(self, weights, features):
        return torch.stack(raised(weights["mean"] * self.gain + table)).expand(len(features), -1)
"""


def run_cell(text=CELL):
    namespace = {"__name__": "__main__"}
    exec(text, namespace)
    return namespace


def test_a_class_with_no_source_runs_is_cached_and_follows_its_variables(recipe):
    cell = run_cell()
    mean = pd.read_csv(recipe["source"]["path"]).query("split == 'train'")["arousal"].mean()
    first = benchmark.run({**recipe, "strategies": [cell["Mine"]]})
    assert set(first.predictions["strategy"]) == {"Mine"}
    assert first.predictions["arousal_pred"].to_numpy() == pytest.approx(mean + 0.1)
    assert benchmark.run({**recipe, "strategies": [run_cell("\n\n" + CELL)["Mine"]]}).computed == []
    cell["shift"] = 0.2
    again = benchmark.run({**recipe, "strategies": [{"name": "it", "downstream": cell["Mine"]}]})
    assert again.predictions["arousal_pred"].to_numpy() == pytest.approx(mean + 0.2)
    with pytest.raises(UserError, match=r"no file to export.*file\.py:Mine"):
        benchmark.export_model(again, "model", upstream="toy", strategy="it")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.1", "0.3"),
        ("zeros", "ones"),
        ("by=1", "by=2"),
        ("+ by", "- by"),
        ("gain = 1", "gain = 2"),
        ("mean(0)", "sum(0)"),
    ],
)
def test_any_edit_makes_another_plugin(old, new):
    names = [registry.name_of(run_cell(text)["Mine"]) for text in (CELL, CELL, CELL.replace(old, new))]
    assert names[0] == names[1] != names[2]


@pytest.mark.parametrize(
    "cell",
    [
        "@functools.cache\ndef offset(): return 0.1",
        "def offset(): return offset.by\noffset.by = 0.1",
        "class offset:\n  @functools.cached_property\n  def by(self): return 0.1",
        "class Meta(type): by = 0.1\nclass offset(metaclass=Meta): pass",
        "offset = torch.nn.Parameter(torch.tensor(0.1, dtype=torch.bfloat16))",
        "open('lazily.py', 'w').write('by = 0.1')\ndef offset():\n  import lazily, wave",
    ],
)
def test_a_class_follows_what_it_reaches_indirectly(cell, monkeypatch):
    def name(text):
        sys.modules.pop("lazily", None)
        return registry.name_of(
            run_cell(f"{CELL.replace('+ table', '+ offset()')}import functools\n{text}")["Mine"]
        )

    monkeypatch.syspath_prepend(".")
    assert name(cell) == name(cell) != name(cell.replace("0.1", "0.25"))


def test_a_class_depends_on_no_namesake_of_an_attribute_and_on_all_that_it_may_look_up():
    assert registry.name_of(run_cell(CELL + "train = 1")["Mine"]) == registry.name_of(run_cell()["Mine"])
    prying = run_cell(CELL.replace("+ table", "+ globals()['table']"))["Mine"]
    assert registry.name_of(prying) != registry.name_of(prying)


def test_a_class_follows_the_users_modules_and_distrusts_what_it_cannot_see(monkeypatch):
    Path("helping.py").write_text("def offset(): return 1")
    monkeypatch.syspath_prepend(".")
    cell = run_cell("import helping\n" + CELL.replace("+ table", "+ helping.offset() + table"))
    before = registry.name_of(cell["Mine"])
    assert registry.name_of(cell["Mine"]) == before
    sys.modules.pop("helping").offset = lambda: 2
    assert registry.name_of(cell["Mine"]) != before
    cell["table"] = threading.Lock()
    assert registry.name_of(cell["Mine"]) != registry.name_of(cell["Mine"])


def test_a_class_travels_to_a_worker_and_an_installed_one_keeps_its_name(monkeypatch):
    name = registry.name_of(run_cell()["Mine"])
    sent = pickle.dumps(Plugin.resolve("downstream", name, {}, "here"))
    del sys.modules[name.partition(":")[0]]
    with pytest.raises(UserError, match="a Python that has ended"):
        notebook.require(name)
    monkeypatch.setattr("os.getpid", lambda: 0)
    assert pickle.loads(sent).build().predict({"mean": torch.ones(3)}, [0])[0].tolist() == pytest.approx(
        [1.1] * 3
    )
    assert registry.name_of(registry.load("downstream", "ridge")) == "ridge"


def test_a_class_is_unharmed_by_a_scheduler_in_the_same_process():
    cell = run_cell(CELL + "    def one(self): return self.gain\n    def two(self): return 2 * self.gain")
    name = registry.name_of(cell["Mine"])
    pickle.loads(pickle.dumps(Plugin.resolve("downstream", name, {}, "here")))
    assert registry.name_of(cell["Mine"]) == name  # or its steps would be computed again
    cell["shift"] = 0.9
    assert cell["Mine"]().predict({"mean": torch.zeros(3)}, [0])[0].tolist() == pytest.approx([0.9] * 3)


def test_arrays_give_the_features_of_their_files():
    stereo = np.random.default_rng(0).integers(-9000, 9000, (22_050, 2), dtype=np.int16)
    soundfile.write("a.wav", stereo, 44_100)
    audio = ["a.wav", stereo, torch.tensor(stereo.T / 32768), (stereo, 22_050), soundfile.read("a.wav")]
    ids, features = benchmark.extract("fbank", audio, sample_rate=44_100)
    assert ids[1:] == ["audio[1]", "audio[2]", "audio[3]", "audio[4]"]
    assert [np.array_equal(row, features[0]) for row in features] == [True, True, True, False, True]
    assert np.array_equal(benchmark.extract("fbank", stereo, sample_rate=44_100).features, features[:1])


def test_runs_and_dataframes_compare_as_their_files_do(recipe):
    run = benchmark.run({**recipe, "strategies": recipe["strategies"][:1]})
    theirs = run.predictions.assign(strategy="theirs", arousal_pred=lambda table: table["arousal_pred"] / 2)
    theirs.to_parquet("theirs.parquet")
    expected = benchmark.compare([run.folder, "theirs.parquet"]).results
    indexed = theirs.rename(columns={"valence_pred": "Predicted Valence"}).set_index("id")
    pd.testing.assert_frame_equal(benchmark.compare([run, indexed]).results, expected)
    pd.testing.assert_frame_equal(benchmark.compare(run).results, run.results)
    assert "Predicted Valence" in indexed
    with pytest.raises(UserError, match="DataFrame 2, row 1 has no corpus"):
        benchmark.compare([run, theirs.assign(corpus=None)])


def test_synthetic_predictions_stay_synthetic_in_a_dataframe(recipe):
    table = benchmark.run({**recipe, "strategies": recipe["strategies"][:1]}).predictions
    assert not benchmark.compare(table).synthetic
    table.attrs["synthetic"] = ["away"]
    assert "ynthetic" in benchmark.compare(benchmark.compare(table).predictions.query("seed == 0")).synthetic


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: benchmark.run(3), "recipe as a path"),
        (lambda: benchmark.run("demo", out=3), "`out` must be a string or a path, not 3"),
        (lambda: benchmark.run("demo", overrides=["seeds=[0]"]), "`overrides` must be"),
        (lambda: benchmark.run("demo", workers="two"), "`workers` must be"),
        (lambda: benchmark.dry_run("demo", device=0), "`device` must be"),
        (
            lambda: benchmark.dry_run("demo", overrides={"strategies": [benchmark.Downstream()]}),
            "give the class",
        ),
        (lambda: benchmark.download(3), "recipe as a path"),
        (lambda: benchmark.compare(None), "not NoneType"),
        (lambda: benchmark.compare([{"id": 1}]), "not dict"),
        (lambda: benchmark.compare(pd.DataFrame({0: [1]})), "no column named upstream"),
        (lambda: benchmark.extract(3, "a.wav"), "upstream as a name"),
        (lambda: benchmark.extract(dict, "a.wav"), "subclass of benchmark.Upstream"),
        (lambda: benchmark.extract("fbank", None), "not NoneType"),
        (lambda: benchmark.extract("fbank", np.ones(800)), "needs its `sample_rate`"),
        (
            lambda: benchmark.extract("fbank", np.ones((5, 800)), sample_rate=8000),
            "several clips or several channels",
        ),
        (lambda: benchmark.extract("fbank", [np.full(800, np.nan)], sample_rate=8000), r"audio\[0\].*NaN"),
        (lambda: benchmark.extract("fbank", np.ones(800), sample_rate=2**30), "from 1,000 to 768,000"),
        (lambda: benchmark.extract("fbank", np.full(800, 9e3), sample_rate=8000), "these reach 9000"),
        (lambda: benchmark.export_model(None, "model", upstream="a", strategy="b"), "a Run or its folder"),
        (lambda: benchmark.load_model(None), "`folder` must be"),
    ],
)
def test_wrong_types_are_user_errors(call, cause):
    with pytest.raises(UserError, match=cause):
        call()


def test_version(cli):
    assert benchmark.__version__ == version("ser-benchmark")
    assert cli("--version")[:2] == (0, f"ser-benchmark {benchmark.__version__}\n")
