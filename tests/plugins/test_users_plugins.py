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
# A gain that acts only on the toy corpus's short clips is hidden from the probe clip.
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
    registry._watches.clear()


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


@pytest.mark.parametrize("kind", ["upstream", "downstream"])
@pytest.mark.parametrize("place", GAINS)
def test_changed_data_is_noticed_and_travels_with_an_export(recipe, kind, place):
    template = UPSTREAM if kind == "upstream" else DOWNSTREAM
    code = template.format(gain=GAINS[place], when="len(wave) < 8000", in_fit=GAINS[place], in_predict=1)
    if place == "read on import":
        code += "ON_IMPORT = float((HERE / 'early').read_text())"
    use(recipe, kind, code, **({"folder": "toy/assets"} if place == "folder option" else {}))
    set_gain(2)
    before = predicted(recipe)
    assert benchmark.run(recipe).computed == []
    export(recipe)
    set_gain(3)
    with pytest.raises(UserError, match="Run the recipe again, then export"):
        export(recipe, "stale")
    assert np.abs(predicted(recipe) - before).max() > 0.01
    set_gain(2)
    assert benchmark.run(recipe).computed == []
    shutil.rmtree("toy/assets")
    np.testing.assert_allclose(scores("model", trust_code=True), before, atol=1e-4)


@pytest.mark.parametrize("kind", ["upstream", "downstream"])
def test_a_change_that_no_file_shows_is_noticed_by_the_probe(recipe, monkeypatch, kind):
    gain = "float(os.environ['GAIN'])"
    template = UPSTREAM if kind == "upstream" else DOWNSTREAM
    use(recipe, kind, template.format(gain=gain, when=True, in_fit=1, in_predict=gain))
    monkeypatch.setenv("GAIN", "2")
    before = predicted(recipe)
    export(recipe)
    monkeypatch.setenv("GAIN", "2.000001")  # as another machine's rounding
    assert benchmark.run(recipe).computed == []
    monkeypatch.setenv("GAIN", "3")
    with pytest.raises(UserError, match="no longer behaves"):
        scores("model", trust_code=True)
    with pytest.raises(UserError, match="other numbers for the probe"):
        export(recipe, "stale")
    assert np.abs(predicted(recipe) - before).max() > 0.01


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
    "optional": ("(float(f.read_text()) if (f := HERE / 'g.txt').exists() else 1)", "toy/g.txt"),
    "made by itself": (
        "float(((f := HERE / 'g.txt').exists() or f.write_text('1')) and f.read_text())",
        "toy/g.txt",
    ),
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
    assert benchmark.run(recipe).computed == []
    Path(file).write_text("GAIN = 4" if file.endswith(".py") else "4")
    assert before.std() > 2 * predicted(recipe).std()


def test_a_folder_that_a_plugin_writes_to_is_no_input(recipe):
    logging = "((self.folder / f'{os.urandom(4).hex()}.log').write_text('1'))"
    use(recipe, "upstream", UPSTREAM.format(gain=logging, when=True), folder="logs")
    Path("logs").mkdir()
    predicted(recipe)
    assert benchmark.run(recipe).computed == []


def test_unseeded_noise_and_a_script_below_the_plugin_cost_no_cache(recipe):
    noise = "torch.tensor(np.random.default_rng().normal(1, 0.1, self.project.out_features)).float()"
    code = UPSTREAM.format(
        gain=noise, when=True
    )  # one for each feature, so that no two probes agree by chance
    use(recipe, "upstream", code + "if __name__ == '__main__':\n    print(HERE / 'study.yaml')")
    predicted(recipe)
    Path("toy/study.yaml").write_text("seeds: [1]")
    assert benchmark.run(recipe).computed == []


def test_a_run_names_the_file_for_which_it_fine_tunes_again(recipe):
    tune(recipe, UPSTREAM.format(gain=GAINS["file beside it"], when=True))
    set_gain(1)
    predicted(recipe)
    set_gain(2)
    assert f"{Path('toy/gain.txt').absolute()} has changed" in benchmark.dry_run(recipe)


def test_a_log_beside_a_plugin_is_no_input(recipe):
    logging = "(open(HERE / 'calls.log', 'a').write('call') and 1)"
    use(recipe, "downstream", DOWNSTREAM.format(in_fit=logging, in_predict=logging))
    Path("toy/calls.log").write_text("an earlier call")
    predicted(recipe)
    assert benchmark.run(recipe).computed == []


def test_a_log_that_is_opened_once_on_import_is_no_input(recipe, monkeypatch):
    monkeypatch.setattr(sys, "log", None, raising=False)
    code = UPSTREAM.format(gain="(sys.log.write(b'call') and 1)", when=True)
    use(recipe, "upstream", code + "import sys\nsys.log = sys.log or open(HERE / 'calls.txt', 'ab', 0)")
    predicted(recipe)
    assert benchmark.run(recipe).computed == []
    export(recipe)
    sys.log.close()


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
        name for name in sys.modules if name.startswith(("benchmark_plugin_", "benchmark_gains", "shipped"))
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
    assert benchmark.run(recipe).computed == []


def test_an_upstream_that_could_not_be_restored_fails_before_it_is_fine_tuned(recipe, extracted):
    code = """
    class Mine(Toy):
        def prepare_finetuning(self, keep_layers):
            self.adapter = torch.nn.Linear(2, 2)
    """
    tune(recipe, code)
    with pytest.raises(UserError, match="`load` must do so too"):
        benchmark.run(recipe)
    assert not extracted
