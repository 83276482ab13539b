import subprocess
import sys
from pathlib import Path

import pytest

from benchmark import UserError
from benchmark.recipe.files import shipped
from benchmark.recipe.load import load_recipe
from benchmark.recipe.overrides import parse_assignment

RECIPE = """\
source: {corpus: manifest, path: english.csv, scale: [1, 5]}
targets:
  danish: {corpus: manifest, path: danish.csv, scale: [1, 5]}
  iemocap: {corpus: iemocap}
upstreams:
  - wavlm
  - {name: small, upstream: wav2vec2, checkpoint: facebook/wav2vec2-base-960h, keep_layers: 4}
strategies:
  - L
  - {name: L+ADA, downstream: ada, finetune: false}
seeds: [0, 1, 2]
finetune: {epochs: 10}
"""


def load(text=RECIPE, *assignments):
    Path("studies").mkdir(exist_ok=True)
    Path("studies/mine.yaml").write_bytes(text.encode())
    return load_recipe("studies/mine.yaml", dict(map(parse_assignment, assignments)))


def test_short_forms_are_spelled_out_and_paths_follow_the_recipe(tmp_path):
    recipe = load()
    assert recipe.name == "mine"
    assert recipe.source.path == tmp_path / "studies/english.csv"
    assert [(u.name, u.upstream) for u in recipe.upstreams] == [("wavlm", "wavlm"), ("small", "wav2vec2")]
    assert recipe.upstreams[1].options == {"checkpoint": "facebook/wav2vec2-base-960h", "keep_layers": 4}
    assert [(s.name, s.downstream, s.finetune) for s in recipe.strategies] == [
        ("L", "regressor", False),
        ("L+ADA", "ada", False),
    ]


def test_a_recipe_saved_on_windows_reads_the_same():
    assert load("\ufeff" + RECIPE.replace("\n", "\r\n")) == load()


@pytest.mark.parametrize("key", ["no", "007", "2020", "1.10"])
def test_a_target_key_stays_as_typed(key):
    assert key in load(RECIPE.replace("danish:", f"{key}:")).targets


def test_a_paper_strategy_in_lower_case_is_still_fine_tuned():
    strategies = load(RECIPE, "strategies=[ada, ridge]").strategies
    assert [(s.name, s.downstream, s.finetune) for s in strategies] == [
        ("ADA", "ada", True),
        ("ridge", "ridge", False),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds:", "seed:", "unknown key 'seed'. Did you mean 'seeds'"),
        ("source:", "Source:", "unknown key 'Source'. Did you mean 'source'"),
        ("epochs", "epoch", "unknown key 'finetune.epoch'. Did you mean 'epochs'"),
        ("keep_layers", "keep_layer", "Did you mean 'keep_layers'"),
        ("upstream: wav2vec2", "upstrem: wav2vec2", "Did you mean 'upstream'"),
        ("finetune: false", "fine_tune: true", "Did you mean 'finetune'"),
        ("- wavlm", "- wavml", "Did you mean 'wavlm'"),
        ("- L\n", "- ADAA\n", "Unknown strategy 'ADAA'"),
        ("corpus: iemocap", "corpus: iemocp", "Did you mean 'iemocap'"),
        ("  iemocap:", "  danish:", "line 4.*'danish' appears twice"),
        ("  iemocap:", "  source:", "within-corpus"),
        ("  iemocap:", "\tiemocap:", "line 4: not valid YAML"),
        ("name: small", "name: wavlm", "'wavlm' appears twice"),
        ("[0, 1, 2]", "3", "seeds: write a list"),
        ("[0, 1, 2]", "[0, 0]", "appears twice"),
        ("epochs: 10", "epochs: -1", "finetune.epochs: -1 is not allowed"),
        ("- wavlm", "- absent.py:Model", "absent.py, which does not exist"),
        ("seeds:", "extends: mine.yaml\nseeds:", "extends itself"),
        (RECIPE, "", "expected lines"),
    ],
)
def test_a_mistake_names_its_key_and_remedy(old, new, message):
    with pytest.raises(UserError, match=message):
        load(RECIPE.replace(old, new))


def test_set_reaches_entries_by_name_position_or_star():
    recipe = load(
        RECIPE,
        "upstreams.*.keep_layers=2",
        "upstreams.wavlm.checkpoint=my/model",
        "strategies.1.finetune=true",
        "targets.iemocap=null",
        "finetune.learning_rate=1e-5",
        "upstreams.small.finetune.epochs=3",
    )
    assert [u.options["keep_layers"] for u in recipe.upstreams] == [2, 2]
    assert recipe.upstreams[0].options["checkpoint"] == "my/model"
    assert recipe.strategies[1].finetune
    assert list(recipe.targets) == ["danish"]
    settings = [recipe.finetuning_of(upstream.name) for upstream in recipe.upstreams]
    assert [(s.epochs, s.learning_rate) for s in settings] == [(10, 1e-5), (3, 1e-5)]


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("seeds", "KEY=VALUE"),
        ("upstreams.smal.keep_layers=2", "Did you mean 'small'"),
        ("targets.dansh=null", "Did you mean 'danish'"),
        ("finetune.epochs.more=2", "single value"),
    ],
)
def test_a_bad_assignment_is_explained(assignment, message):
    with pytest.raises(UserError, match=message):
        load(RECIPE, assignment)


def test_a_path_typed_on_the_command_line_starts_at_the_working_folder(tmp_path):
    (tmp_path / "here.csv").touch()
    assert load(RECIPE, "source.path=here.csv").source.path == tmp_path / "here.csv"


def test_a_parents_paths_stay_relative_to_the_parent(tmp_path):
    load()
    child = load_recipe({"extends": "studies/mine.yaml", "targets": {"iemocap": None}, "seeds": [7]})
    assert child.source.path == tmp_path / "studies/english.csv"
    assert (list(child.targets), child.seeds) == (["danish"], [7])


@pytest.mark.parametrize("name", shipped())
def test_shipped_recipes_load_by_name(name):
    recipe = load_recipe(name)
    assert recipe.name == name
    assert recipe.significance == ("subsets" if recipe.published else "speakers")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["list"],
        ["run", "demo", "--set", "upstreams.0.keep_layer=1"],
    ],
)
def test_quick_answers_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "benchmark", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not imported & {"torch", "transformers", "pandas", "scipy", "matplotlib"}
    assert not any(line.startswith("Traceback") for line in lines)


def test_an_override_changes_only_what_it_names():
    text = RECIPE.replace("danish: {", "danish: &same {").replace("{corpus: iemocap}", "*same")
    text = text.replace("- L\n", "- {downstream: dal}\n  - {name: lr, downstream: ridge}\n")
    recipe = load(text, "targets.iemocap.channel=tape", "finetune.keep_layers=null")
    assert [target.channel for target in recipe.targets.values()] == [None, "tape"]
    assert not any(strategy.finetune for strategy in recipe.strategies)


def test_a_plugins_numbers_arrive_as_meant():
    options = load(RECIPE.replace("- L\n", "- {downstream: ridge, penalty: 1e-3}\n")).strategies[0].options
    assert options == {"penalty": 0.001}
