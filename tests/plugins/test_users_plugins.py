"""A result never outlives a change in a user's plugin, whatever it is that changed."""

import json
import os
import re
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
from benchmark.plugins.plugin import ONLY_READ
from benchmark.store.entries import Store
from benchmark.store.usage import stored_models
from benchmark.support import source
from benchmark.support.hashing import content_digest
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
    assert benchmark.run(recipe).computed[0] == ("extract mine" if kind == "upstream" else "train toy mine")
    if place == "folder option":
        shutil.rmtree("toy/assets")
        np.testing.assert_allclose(scores("model", trust_code=True), before, atol=1e-4)


@pytest.mark.parametrize("kind", ["upstream", "downstream"])
def test_a_change_that_no_file_shows_is_noticed(recipe, monkeypatch, kind):
    gain = "float(os.environ['GAIN'])"
    template = UPSTREAM if kind == "upstream" else DOWNSTREAM
    use(recipe, kind, template.format(gain=gain, when=True, in_fit=1, in_predict=gain))
    monkeypatch.setenv("GAIN", "2")
    before = predicted(recipe)
    export(recipe)
    monkeypatch.setenv("GAIN", "2.000001")  # as another machine's rounding
    np.testing.assert_allclose(scores("model", trust_code=True), before, atol=1e-3)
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


def test_what_only_fine_tuning_reads_is_noticed(recipe, cli):
    when = "self.training"
    tune(recipe, UPSTREAM.format(gain=GAINS["file beside it"], when=when))
    set_gain(1)
    frozen, tuned = np.split(predicted(recipe), 2)
    set_gain(5)
    run = benchmark.run(recipe)
    again = np.split(run.predictions.query("corpus == 'away'")[PREDICTED].to_numpy(), 2)
    assert np.array_equal(frozen, again[0])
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
def test_an_upstream_with_noise_of_its_own_is_reused_only_on_its_word(recipe, declared):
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
    assert before.std() > 2 * predicted(recipe).std()


@pytest.mark.parametrize("statement", ["import benchmark_gains as gains", "from lab import core as gains"])
def test_a_helper_is_imported_anew_in_each_run(recipe, monkeypatch, statement):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    Path("toy/lab").mkdir()
    helper = Path("toy/lab/core.py" if "lab" in statement else "toy/benchmark_gains.py")
    helper.write_text("import os\nGAIN = 1 * float(os.environ['GAIN'])")
    use(recipe, "downstream", statement + DOWNSTREAM.format(in_fit="gains.GAIN", in_predict=1))
    monkeypatch.setenv("GAIN", "2")
    first = predicted(recipe).std(0)
    scores(export(recipe), trust_code=True)  # which leaves a copy of the helper imported
    monkeypatch.setenv("GAIN", "4")
    assert predicted(recipe).std(0) == pytest.approx(first / 2, rel=0.01)
    written = helper.stat().st_mtime
    replace_in(helper, "1 *", "2 *")
    os.utime(helper, (written, written))
    assert predicted(recipe).std(0) == pytest.approx(first / 4, rel=0.01)


def shards(store_folder):
    return len(list(store_folder.rglob("pooled.npy")))


def test_an_upstream_is_run_afresh_and_leaves_no_features_but_can_be_exported(recipe, store_folder):
    only_the_corpus = "3500 < len(wave) < 5000"
    code = UPSTREAM.format(gain=GAINS["folder option"], when=only_the_corpus)
    use(recipe, "upstream", code.replace("self.folder /", "HERE / 'assets' /"))
    set_gain(2)
    benchmark.dry_run(recipe)
    benchmark.extract("toy/mine.py:Mine", "toy/away/test0.wav")
    assert not stored_models(Store.open())
    before = predicted(recipe)
    set_gain(3)
    assert np.abs(predicted(recipe) - before).max() > 0.01 and not shards(store_folder)
    use(recipe, "upstream", code, folder="toy/assets")
    after = predicted(recipe)
    np.testing.assert_allclose(scores(export(recipe), trust_code=True), after, atol=1e-4)


CHANNEL = """
from benchmark import Channel

def softer(wave, generator):
    return {body}

class Mine(Linear):
    version = 1
    augmentations = (Channel(f"{{__file__}}:{name}"),)

    def fit(self, task, seed):
        return {{**super().fit(task, seed), "centre": task.augmented[0].features.mean().mean(0)}}
"""
SOFTER = CHANNEL.format(body="wave * float(os.environ['GAIN']) if len(wave) < 8000 else wave", name="softer")


def test_a_channel_is_run_afresh_unless_it_declares_a_version(recipe, monkeypatch, store_folder):
    monkeypatch.setenv("GAIN", "0.9")
    use(recipe, "downstream", SOFTER)
    before, kept = predicted(recipe), shards(store_folder)
    monkeypatch.setenv("GAIN", "0.5")
    assert np.abs(predicted(recipe) - before).max() > 0.01 and shards(store_folder) == kept
    use(recipe, "downstream", SOFTER + "softer.version = 1")
    predicted(recipe)
    assert benchmark.run(recipe).computed == [] and shards(store_folder) == kept + 1


@pytest.mark.parametrize(("name", "cause"), [("softer", r"Zero.*mine\.py, line"), ("absent", "absent")])
def test_a_broken_channel_harms_only_its_strategy(recipe, name, cause):
    use(recipe, "downstream", CHANNEL.format(body="1 / 0", name=name))
    recipe["strategies"].append("ridge")
    run = benchmark.run(recipe)
    [failure] = run.failures.values()
    assert re.search(cause, failure) and set(run.predictions["strategy"]) == {"ridge"}


@pytest.mark.parametrize("kind", ["upstream", "downstream", "tuner", "channel"])
def test_runs_of_what_is_computed_afresh_join_only_if_all_else_is_the_same(recipe, monkeypatch, kind):
    monkeypatch.setenv("GAIN", "0.9")
    code = SOFTER if kind == "channel" else f"class Mine({'Toy' if kind == 'upstream' else 'Linear'}): pass"
    use(recipe, "upstream" if kind == "upstream" else "downstream", code)
    if kind == "tuner":
        Path("toy/tuner.py").write_text("import benchmark\nclass Mine(benchmark.Tuner): pass")
        recipe["strategies"][0]["finetune"] = {"tuner": "toy/tuner.py:Mine"}
    for seed in 0, 1:
        benchmark.run(recipe | {"seeds": [seed]}, out=str(seed))
    joined = benchmark.compare(["0", "1"])
    assert set(joined.predictions["seed"]) == {0, 1}
    assert ("one_finetuning" in {each.kind for each in joined.remarks}) == (kind == "tuner")
    monkeypatch.setattr("benchmark.plan.versions.EXTRACTION", -1)
    benchmark.run(recipe | {"seeds": [2]}, out="2")
    with pytest.raises(UserError, match="trained differently"):
        benchmark.compare(["0", "2"])


def test_a_plugin_that_writes_where_an_option_points_is_told_so(recipe, capsys):
    log = "(self.folder / 'log').write_text(os.urandom(4).hex())"
    use(recipe, "downstream", DOWNSTREAM.format(in_fit=log, in_predict=1), folder="toy/assets")
    set_gain(1)
    predicted(recipe)
    assert ONLY_READ in " ".join(capsys.readouterr().err.split())
    with pytest.raises(UserError, match=ONLY_READ):
        export(recipe)


def test_an_export_that_needs_the_working_folder_is_refused_with_the_line(recipe):
    set_gain(2)
    use(recipe, "downstream", DOWNSTREAM.format(in_fit=1, in_predict="int(Path('toy/early').read_text())"))
    predicted(recipe)
    with pytest.raises(UserError, match=r"toy/early.*\(mine\.py, line \d+\)"):
        export(recipe)


@pytest.mark.parametrize("place", ["__init__", "read"])
def test_a_readers_exception_keeps_its_file_and_line(recipe, place):
    code = f"import benchmark\nclass Mine(benchmark.Reader):\n read = None\n def {place}(*_): 1 / 0"
    Path("reader.py").write_text(code)
    with pytest.raises(UserError, match=r"reader\.py, line 4"):
        benchmark.run(recipe | {"source": {"corpus": "reader.py:Mine", "path": "toy"}})


def test_a_run_of_format_2_is_exported_with_the_files_that_it_listed(recipe):
    gain = f"({GAINS['file beside it']} * {GAINS['opened by a library']})"
    use(recipe, "downstream", DOWNSTREAM.format(in_fit=1, in_predict=gain))
    set_gain(2)
    before = predicted(recipe)
    inputs = {name: content_digest(Path("toy", name)) for name in ("gain.txt", "assets/gain.safetensors")}
    listed = {"folder": "/moved", "inputs": inputs, "opened": ["gain.txt"], "written": [], "probe": None}
    Store.open().write("plugins/mine/variant/first", listed)
    record = json.loads((file := Path("runs/study/run.json")).read_text())
    record["strategies"]["mine"]["variant"] = "plugins/mine/variant"
    file.write_text(json.dumps(record))
    export(recipe)
    set_gain(3)
    np.testing.assert_allclose(scores("model", trust_code=True), before, atol=1e-4)
    with pytest.raises(UserError, match="has changed"):
        export(recipe, "stale")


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
    with pytest.raises(UserError, match="Restart Python"):
        predicted(recipe)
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
    tune(recipe, code.replace("    def __init__", "    version = 1\n\n        def __init__"))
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
