"""A result never outlives a change in a user's plugin, whatever it is that changed."""

import json
import shutil
import sys
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import benchmark
from benchmark import ATTRIBUTES, UserError
from benchmark.checks.upstream import check_upstream
from benchmark.plugins import registry
from benchmark.support import source
from tests.toy import PREDICTED, replace_in

pytestmark = pytest.mark.usefixtures("no_figures")

HEADER = """
import os
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from plugins import Linear, Toy

HERE = Path(__file__).parent
"""
UPSTREAM = """
class Mine(Toy):
    def __init__(self, folder: Path | None = None):
        super().__init__()
        self.folder = folder

    def forward(self, wave):
        gain = {gain}
        return super().forward(wave)[1].mul(gain if {when} else 1).sin()
"""
DOWNSTREAM = """
class Mine(Linear):
    def __init__(self, folder: Path | None = None):
        super().__init__()
        self.folder = folder

    def fit(self, task, seed):
        weights = super().fit(task, seed)
        return {{**weights, "slope": weights["slope"] / {in_fit}}}

    def predict(self, weights, features):
        return super().predict(weights, features) / {in_predict}
"""
GAINS = {
    "folder option": "float((self.folder / 'gain').read_text())",
    "file beside it": "float((HERE / 'gain.txt').read_text())",
    "computed name": "float((HERE / 'assets' / 'niag'[::-1]).read_text())",
    "opened by a library": "load_file(HERE / 'assets' / 'gain.safetensors')['gain'].item()",
    "read on import": "ON_IMPORT",
}


@pytest.fixture(autouse=True)
def own_modules(monkeypatch):
    """Each test has helpers of the same names."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name in "plugins", "benchmark_gains", "shipped", "lab", "lab.core":
        sys.modules.pop(name, None)
    registry.installed.cache_clear()


def set_gain(gain, folder="toy"):
    Path(folder, "assets").mkdir(exist_ok=True)
    for name in "assets/gain", "gain.txt", "early":
        Path(folder, name).write_text(str(gain))
    save_file({"gain": torch.tensor(gain)}, f"{folder}/assets/gain.safetensors")


def use(recipe, kind, code, **options):
    Path("toy/mine.py").write_text(HEADER + dedent(code))
    entry = {"name": "mine", kind: "toy/mine.py:Mine", **options}
    recipe |= {"seeds": [0], "strategies": recipe["strategies"][:1]}
    recipe["upstreams" if kind == "upstream" else "strategies"] = [entry]


def predicted(recipe):
    run = benchmark.run(recipe)
    assert not run.failures
    return run.predictions.query("corpus == 'away'")[PREDICTED].to_numpy()


def export(recipe, out="model"):
    names = {"upstream": recipe["upstreams"][0]["name"], "strategy": recipe["strategies"][0]["name"]}
    return benchmark.export_model("runs/study", out, **names)


def scores(folder, **options):
    files = sorted(Path("toy/away").glob("test*.wav"))
    return benchmark.load_model(folder, **options).predict_files(files)[list(ATTRIBUTES)].to_numpy()


def declaring(code):
    return code.replace("    def __init__", "    version = 1\n\n    def __init__", 1)


@pytest.mark.parametrize("kind", ["upstream", "downstream"])
@pytest.mark.parametrize("place", GAINS)
def test_changed_data_is_noticed_and_only_an_options_travels_with_an_export(recipe, kind, place):
    template, gain = UPSTREAM if kind == "upstream" else DOWNSTREAM, GAINS[place]
    code = template.format(gain=gain, when="len(wave) < 8000", in_fit=f"{gain} ** 0.5", in_predict=gain)
    if place == "read on import":
        code += "ON_IMPORT = float((HERE / 'early').read_text())"
    use(recipe, kind, code, **({"folder": "toy/assets"} if place == "folder option" else {}))
    set_gain(2)
    before = predicted(recipe)
    if place == "folder option":
        export(recipe)
    else:
        with pytest.raises(UserError, match="option of type Path"):
            export(recipe)
    set_gain(3)
    with pytest.raises(UserError, match="the recipe again"):
        export(recipe, "stale")
    assert np.abs(predicted(recipe) - before).max() > 0.01
    set_gain(2)
    assert benchmark.run(recipe).computed == ([] if kind == "upstream" else ["train toy mine"])
    if place == "folder option":
        shutil.rmtree("toy/assets")
        np.testing.assert_allclose(scores("model", trust_code=True), before, atol=1e-4)


@pytest.mark.parametrize("kind", ["upstream", "downstream"])
def test_a_change_that_no_file_shows_is_noticed(recipe, monkeypatch, extracted, kind):
    gain = "float(os.environ['GAIN'])"
    template = UPSTREAM if kind == "upstream" else DOWNSTREAM
    use(recipe, kind, template.format(gain=gain, when=True, in_fit=1, in_predict=gain))
    monkeypatch.setenv("GAIN", "2")
    before = predicted(recipe)
    export(recipe)
    extracted.clear()
    monkeypatch.setenv("GAIN", "2.000001")  # as another machine's rounding
    assert not benchmark.run(recipe).failures and not extracted
    monkeypatch.setenv("GAIN", "3")
    with pytest.raises(UserError, match="no longer behaves"):
        scores("model", trust_code=True)
    with pytest.raises(UserError, match="no longer behaves"):
        export(recipe, "stale")
    assert np.abs(predicted(recipe) - before).max() > 0.01


def test_a_declared_version_is_reused_until_it_or_an_options_file_changes(recipe, monkeypatch):
    code = declaring(DOWNSTREAM.format(in_fit=GAINS["folder option"], in_predict=1))
    use(recipe, "downstream", code.replace("version = 1", "version = os.environ['V']"), folder="toy/assets")
    for version, gain, trains in (
        ("1", 2, True),
        ("1", 2, False),
        ("2", 2, True),
        ("2", 3, True),
        ("1", 2, False),
    ):
        monkeypatch.setenv("V", version)
        set_gain(gain)
        assert ("train toy mine" in benchmark.run(recipe).computed) == trains


def test_a_run_that_trained_afresh_stays_exportable_after_the_next(recipe):
    use(recipe, "downstream", DOWNSTREAM.format(in_fit="float(os.urandom(1)[0] + 1)", in_predict=1))
    before = predicted(recipe)
    assert benchmark.run(recipe, out="next").computed == ["train toy mine"]
    np.testing.assert_allclose(scores(export(recipe), trust_code=True), before, atol=1e-4)


def test_what_only_fine_tuning_reads_is_noticed_and_frozen_features_are_kept(recipe, cli):
    when = "self.training"
    tune(recipe, UPSTREAM.format(gain=GAINS["file beside it"], when=when))
    set_gain(1)
    frozen, tuned = np.split(predicted(recipe), 2)
    set_gain(5)
    run = benchmark.run(recipe)
    again = np.split(run.predictions.query("corpus == 'away'")[PREDICTED].to_numpy(), 2)
    assert "extract mine" not in run.computed and np.array_equal(frozen, again[0])
    assert np.abs(tuned - again[1]).max() > 0.01
    assert cli("cache", "prune", "--finetuned", "mine")[0] == 0 and "fine-tuned)" not in cli("cache")[1]


def test_a_tuner_that_changed_after_its_run_is_not_exported(recipe, monkeypatch):
    Path("toy/tuner.py").write_text(
        "import os, benchmark\nclass Mine(benchmark.Tuner):\n  trains_upstream = False\n"
        "  def pool(self, layers): return layers[int(os.environ['LAYER'])].mean(0)"
    )
    recipe["strategies"] = [
        {"name": "mine", "downstream": "ridge", "finetune": {"tuner": "toy/tuner.py:Mine"}}
    ]
    monkeypatch.setenv("LAYER", "0")
    predicted(recipe)
    monkeypatch.setenv("LAYER", "1")
    with pytest.raises(UserError, match="no longer behaves"):
        export(recipe)


@pytest.mark.parametrize("place", ["import", "__init__", "fit", "predict"])
def test_an_exception_keeps_its_file_and_line(recipe, cli, place):
    wrong = "torch.nn.Linear(2, 2)(torch.ones(3))"
    use(
        recipe,
        "downstream",
        wrong if place == "import" else f"class Mine(Linear):\n  def {place}(self, *_): {wrong}",
    )
    recipe["strategies"].append("ridge")
    where = f"(mine.py, line {len(Path('toy/mine.py').read_text().splitlines())})"
    [failure] = benchmark.run(recipe).failures.values()
    assert failure.endswith(where)
    assert where in " ".join("".join(cli("check", "downstream", "toy/mine.py:Mine")[1:]).split())


def test_copies_of_one_file_with_their_own_data_are_two_systems(recipe):
    use(recipe, "downstream", DOWNSTREAM.format(in_fit=GAINS["computed name"], in_predict=1))
    shutil.copytree("toy", "copy")
    set_gain(1), set_gain(4, "copy")
    recipe["strategies"].append({"name": "copy", "downstream": "copy/mine.py:Mine"})
    first, second = np.split(predicted(recipe), 2)
    assert first.std() > 2 * second.std()


ELSEWHERE = {
    "bare folder name": ("float(Path('tables', 'gain').read_text())", "tables/gain"),
    "above it": ("float((HERE.parent / 'tables' / 'gain').read_text())", "tables/gain"),
    "a further file": ("sum(float(file.read_text()) for file in Path('tables').iterdir())", "tables/more"),
    "a library's part": ("__import__('lab').GAIN", "lib/lab/core.py"),
}


@pytest.mark.parametrize("place", ELSEWHERE)
def test_data_that_only_fit_reads_is_noticed_wherever_it_lies(recipe, monkeypatch, place):
    gain, file = ELSEWHERE[place]
    for name, text in (
        ("tables/gain", "1"),
        ("lib/lab/__init__.py", "from .core import *"),
        ("lib/lab/core.py", "GAIN = 1"),
    ):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(Path("lib").absolute())
    use(recipe, "downstream", DOWNSTREAM.format(in_fit=gain, in_predict=1))
    before = predicted(recipe)
    Path(file).write_text("GAIN = 4" if file.endswith(".py") else "4")
    restart()
    assert before.std() > 2 * predicted(recipe).std()


@pytest.mark.parametrize("declared", [False, True])
def test_an_upstream_that_no_probe_can_recognise_is_reused_only_on_its_word(recipe, declared):
    noise = "torch.tensor(np.random.default_rng().normal(1, 0.1, self.project.out_features)).float()"
    code = UPSTREAM.format(gain=noise, when=True)
    use(recipe, "upstream", declaring(code) if declared else code)
    predicted(recipe)
    assert ("extract mine" in benchmark.run(recipe).computed) != declared


def test_a_helper_named_like_us_counts_as_code(recipe):
    code = "from benchmark_gains import GAIN\n" + DOWNSTREAM.format(in_fit="GAIN", in_predict=1)
    use(recipe, "downstream", code)
    Path("toy/benchmark_gains.py").write_text("GAIN = 1")
    before = predicted(recipe)
    Path("toy/benchmark_gains.py").write_text("GAIN = 4")
    with pytest.raises(UserError, match="Restart Python"):
        predicted(recipe)
    restart()
    assert before.std() > 2 * predicted(recipe).std()


def restart():
    source._first_seen.clear()
    for name in [
        name
        for name in sys.modules
        if name.startswith(("benchmark_plugin_", "benchmark_gains", "shipped", "lab"))
    ]:
        del sys.modules[name]


def test_a_stray_file_makes_no_option_a_path(recipe):
    Path("last").write_text("stray")
    recipe |= {"upstreams": [{"name": "fbank"}], "strategies": [{"name": "ridge"}], "seeds": [0]}
    before = predicted(recipe)
    np.testing.assert_allclose(scores(export(recipe)), before, atol=1e-5)


def test_an_export_that_would_lack_a_file_is_not_written(recipe):
    Path("outside.txt").write_text("2")
    gain = "float((HERE.parent / 'outside.txt').read_text())"
    use(recipe, "upstream", UPSTREAM.format(gain=gain, when=True))
    predicted(recipe)
    with pytest.raises(UserError, match=r"would not work as the run did.*outside\.txt"):
        export(recipe)
    assert not Path("model").exists()


def test_an_export_whose_helper_would_lack_a_file_is_not_written(recipe):
    set_gain(2)
    reading = "import pathlib\nGAIN = float(pathlib.Path(__file__).with_name('gain.txt').read_text())"
    Path("toy/benchmark_gains.py").write_text(reading)
    use(recipe, "upstream", "from benchmark_gains import GAIN" + UPSTREAM.format(gain="GAIN", when=True))
    predicted(recipe)
    with pytest.raises(UserError, match=r"gain\.txt"):
        export(recipe)


def install(recipe, monkeypatch, extra=""):
    package = Path("site/shipped-1.0.dist-info")
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: shipped\nVersion: 1.0\n")
    points = "[benchmark.upstreams]\nshipped = shipped:Toy\n[benchmark.downstreams]\nshipped = shipped:Linear"
    (package / "entry_points.txt").write_text(points)
    Path("site/shipped.py").write_text(Path("toy/plugins.py").read_text() + extra)
    monkeypatch.syspath_prepend(Path("site").absolute())
    registry.installed.cache_clear()
    recipe |= {"upstreams": [{"name": "shipped"}], "strategies": [{"name": "shipped"}], "seeds": [0]}


@pytest.mark.parametrize(("old", "new"), [("div(4)", "div(2)"), ('+ weights["offset"]', "+ 0.5")])
def test_a_changed_installed_plugin_is_never_paired_with_old_weights(recipe, monkeypatch, old, new):
    install(recipe, monkeypatch)
    before = predicted(recipe)
    np.testing.assert_allclose(scores(export(recipe)), before, atol=1e-4)
    replace_in("site/shipped.py", old, new)
    restart()
    with pytest.raises(UserError, match="was edited after the run"):
        export(recipe, "stale")
    with pytest.raises(UserError, match="no longer behaves"):
        scores("model")


def test_an_installed_plugin_with_a_loader_of_its_own_needs_trust(recipe, monkeypatch):
    install(recipe, monkeypatch, "\nToy.load = classmethod(lambda cls, folder, **options: cls())\n")
    before = predicted(recipe)
    with pytest.raises(UserError, match="--trust-code"):
        scores(export(recipe))
    np.testing.assert_allclose(scores("model", trust_code=True), before, atol=1e-4)


def test_an_s3prl_export_needs_trust_whatever_its_description_says(recipe, cli):
    from tests.upstreams.checkpoints import tiny_s3prl_wavlm

    upstream = {"name": "s3prl", "entry": "wavlm_local", "checkpoint": tiny_s3prl_wavlm(Path("wavlm.pt"))}
    recipe |= {"upstreams": [upstream], "strategies": [{"name": "ridge"}], "seeds": [0]}
    before = predicted(recipe)
    description = export(recipe) / "model.json"
    description.write_text(json.dumps({**json.loads(description.read_text()), "checksums": {}}))
    status, _, stderr = cli("predict", "model", "toy/away/test0.wav")
    assert status == 2 and "--trust-code" in stderr
    np.testing.assert_allclose(scores("model", trust_code=True), before, atol=1e-4)


def tune(recipe, code):
    use(recipe, "upstream", code)
    recipe["strategies"] = ["ridge", {"name": "tuned", "downstream": "ridge", "finetune": True}]
    recipe["finetune"]["learning_rate"] = 0.1


def test_an_upstream_that_unfreezes_itself_is_fine_tuned(recipe):
    code = """
    class Mine(Toy):
        def __init__(self):
            super().__init__()
            self.requires_grad_(False)

        def prepare_finetuning(self, keep_layers):
            self.requires_grad_(True)
    """
    tune(recipe, code)
    frozen, tuned = np.split(predicted(recipe), 2)
    assert np.abs(frozen - tuned).max() > 0.01


def test_an_upstream_may_draw_its_weights_from_any_global_generator(recipe):
    code = """
    import random

    class Mine(Toy):
        def __init__(self):
            super().__init__()
            self.project.weight.data = torch.tensor(np.random.randn(8, 16) * random.uniform(0.1, 0.2)).float()
    """
    tune(recipe, code)
    assert all(each.passed for each in check_upstream(registry.load("upstream", "toy/mine.py:Mine"), {}))
    predicted(recipe)
    assert "extract mine" not in benchmark.run(recipe).computed


def test_an_upstream_that_can_not_load_what_it_saves_is_tuned_but_not_exported(recipe):
    code = """
    class Mine(Toy):
        def prepare_finetuning(self, keep_layers):
            self.adapter = torch.nn.Linear(2, 2)
    """
    tune(recipe, code)
    predicted(recipe)
    with pytest.raises(UserError, match=r"adapter\.weight"):
        benchmark.export_model("runs/study", "model", upstream="mine", strategy="tuned")
