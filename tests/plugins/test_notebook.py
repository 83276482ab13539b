"""Plugins that are given as classes."""

import pickle
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest
import torch

import benchmark
from benchmark import UserError
from benchmark.plugins import notebook, registry
from benchmark.plugins.plugin import Plugin

pytestmark = pytest.mark.usefixtures("no_figures")

CELL = """
import torch, benchmark
shift, table = 0.1, [0, 0, 0]

def raised(values, by=1):
    return [value + by * shift for value in values]

class Mine(benchmark.Downstream):
    version = 1
    gain = 1

    def fit(self, task, seed):
        return {"mean": task.train.labels.mean(0)}

    @torch.no_grad()
    def predict(self, weights, features):
        values = weights["mean"] * self.gain + torch.tensor(table)
        return torch.stack(raised(values)).expand(len(features), -1)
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


def test_a_class_with_no_version_follows_even_what_its_code_does_not_show(recipe):
    cell = run_cell(CELL.replace("version = 1", "").replace("by * shift", "eval('shift')"))
    recipe |= {"strategies": [cell["Mine"]]}
    before = benchmark.run(recipe).predictions["arousal_pred"]
    cell["shift"] = 0.2
    assert benchmark.run(recipe).predictions["arousal_pred"].to_numpy() == pytest.approx(before + 0.1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.1", "0.3"),
        ("[0, 0, 0]", "[0, 1, 0]"),
        ("by=1", "by=2"),
        ("+ by", "- by"),
        ("gain = 1", "gain = 2"),
        ("mean(0)", "sum(0)"),
    ],
)
def test_an_edit_makes_another_plugin(old, new):
    names = [registry.name_of(run_cell(text)["Mine"]) for text in (CELL, CELL, CELL.replace(old, new))]
    assert names[0] == names[1] != names[2]


@pytest.mark.parametrize("decorator", ["", "@functools.cache"])
@pytest.mark.parametrize(
    "use",
    [
        "import lab_gains\ndef raised(values): return lab_gains.gain()",
        "from lab_gains import gain\ndef raised(values): return gain()",
        "def raised(values):\n  from lab_gains import gain\n  return gain()",
    ],
)
def test_an_edit_to_a_module_that_it_uses_makes_another_plugin(monkeypatch, use, decorator):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = []
    for gain in 1, 1, 2:
        Path("lab_gains.py").write_text(f"import functools, torch\n{decorator}\ndef gain(): return {gain}")
        names.append(registry.name_of(run_cell(CELL + use)["Mine"]))
        sys.modules.pop("lab_gains", None)
    assert names[0] == names[1] != names[2]


def test_a_class_that_holds_something_opaque_is_never_taken_for_an_earlier_one():
    cell = run_cell()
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
