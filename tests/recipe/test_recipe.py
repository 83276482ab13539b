import itertools
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import benchmark
from benchmark import UserError
from benchmark.cli.shared import overrides
from benchmark.recipe.load import load_recipe
from benchmark.recipe.yaml_files import shipped
from benchmark.runner.cluster.settings import Cluster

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


def load(text=RECIPE, *changes):
    Path("studies").mkdir(exist_ok=True)
    Path("studies/mine.yaml").write_bytes(text.encode())
    return load_recipe("studies/mine.yaml", overrides(list(changes)))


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
        ("upstream: wav2vec2", "upstrem: wav2vec2", "Did you mean 'upstream'"),
        ("- wavlm", "- wavml", "Did you mean 'wavlm'"),
        ("- L\n", "- ADAA\n", "Unknown strategy 'ADAA'"),
        ("corpus: iemocap", "corpus: iemocp", "Did you mean 'iemocap'"),
        ("  iemocap:", "  danish:", "line 4.*'danish' appears twice"),
        ("  iemocap:", "  source:", "targets: 'source'"),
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
        ["run", "demo", "--set", "upstreams=wavml"],
        ["run", "demo", "--set", "seed=[1]"],
    ],
)
def test_quick_answers_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "benchmark", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not imported & {"torch", "transformers", "pandas", "scipy", "matplotlib"}
    assert not any(line.startswith("Traceback") for line in lines)


def test_plus_adds_to_a_list_and_keeps_its_entries():
    def changed(*changes):
        return load_recipe("open", overrides(list(changes)))

    recipe = changed(
        "upstreams+=wavlm, hubert", "seeds+=[7]", "seeds+=8", "strategies += {name: ridge, layer: 2}"
    )
    assert [each.name for each in recipe.upstreams] == [
        "wav2vec2-base",
        "whisper-small",
        "fbank",
        "wavlm",
        "hubert",
    ]
    assert list(recipe.seeds) == [0, 1, 2, 7, 8] and len(recipe.strategies) == 3
    assert load_recipe("demo", overrides(["seeds+=7"])).seeds == [0, 1, 2, 7]  # which it doesn't write out
    with pytest.raises(UserError, match="no list `protocols` to add to"):
        changed("protocols+=pairs")


def test_an_override_changes_only_what_it_names():
    text = RECIPE.replace("danish: {", "danish: &same {").replace("{corpus: iemocap}", "*same")
    text = text.replace("- L\n", "- {downstream: dal}\n  - {name: lr, downstream: ridge}\n")
    recipe = load(text, "targets.iemocap.channel=tape", "finetune.keep_layers=null")
    assert [target.channel for target in recipe.targets.values()] == [None, "tape"]
    assert not any(strategy.finetune for strategy in recipe.strategies)


def test_a_plugins_numbers_arrive_as_meant():
    options = load(RECIPE.replace("- L\n", "- {downstream: ridge, penalty: 1e-3}\n")).strategies[0].options
    assert options == {"penalty": 0.001}


def extend(text):
    load()
    Path("studies/child.yaml").write_text(f"extends: mine.yaml\nname: mine\n{text}")
    return load_recipe("studies/child.yaml")


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("finetune", "{decay: 0.5}", {"epochs": 10, "decay": 0.5}),
        ("finetune", "{epochs: null, seed: null, decay: 0.5}", {"decay": 0.5}),
        ("finetune", "{_replace: true, decay: 0.5}", {"decay": 0.5}),
        ("targets", "{danish: null, vam: vam}", {"iemocap": {"corpus": "iemocap"}, "vam": {"corpus": "vam"}}),
        ("targets", "{_replace: true, vam: {corpus: vam, _replace: true}}", {"vam": {"corpus": "vam"}}),
        ("source", "{path: null, scale: [1, 7]}", {"corpus": "manifest", "scale": (1, 7)}),
        ("source", "iemocap", {"corpus": "iemocap"}),
    ],
)
def test_set_and_extends_merge_alike(key, value, expected):
    for recipe in load(RECIPE, f"{key}={value}"), extend(f"{key}: {value}"):
        assert recipe.model_dump(exclude_unset=True)[key] == expected


def test_a_mapping_changes_a_lists_entry_unless_it_names_another():
    def changed(assignment):
        return load(RECIPE, assignment).model_dump(exclude_unset=True)

    assert changed("upstreams.small={name: small, checkpoint: null}")["upstreams"][1] == {
        "name": "small",
        "upstream": "wav2vec2",
        "keep_layers": 4,
    }
    assert changed("upstreams.small={upstream: hubert}")["upstreams"][1] == {
        "name": "hubert",
        "upstream": "hubert",
    }
    assert changed("strategies.L={name: LR}")["strategies"][0]["finetune"]


def test_a_key_that_is_set_twice_is_changed_in_turn():
    recipe = load(
        RECIPE,
        *("targets=null", "targets.a=vam", "targets={b: vam}"),
        *("finetune.epochs=1", "finetune={epochs: 2, seed: 3}", "finetune={decay: 0.5}", "finetune.epochs=4"),
    )
    assert list(recipe.targets) == ["a", "b"]
    assert (recipe.finetune.epochs, recipe.finetune.seed, recipe.finetune.decay) == (4, 3, 0.5)


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("seed", "seeds"),
        ("finetune.epoch", "epochs"),
        ("targets.dansh", "danish"),
        ("targets.danish.chanel", "channel"),
        ("source.scales", "scale"),
        ("heads.epoch", "epochs"),
    ],
)
def test_a_misspelt_key_set_to_null_is_an_error_however_it_is_written(key, meant):
    nested = "null"
    for part in reversed(key.split(".")):
        nested = f"{{{part}: {nested}}}"
    line = nested[1:-1]
    for attempt in (
        lambda: load(RECIPE, f"{key}=null"),
        lambda: load(RECIPE, line.replace(": ", "=", 1)),
        lambda: extend(line),
    ):
        with pytest.raises(UserError, match=f"Did you mean '{meant}'"):
            attempt()


@pytest.mark.parametrize(
    ("changes", "meant"),
    [
        (["upstreams.small.keep_layer=null"], "keep_layers"),
        (["upstreams.*.finetune.epoch=null"], "epochs"),
        (["strategies.L={layr: null}"], "layer"),
        (["source=emotale", "source.languge=null"], "language"),
        (["heads.layer={first: 1}", "heads.layer.frist=null"], "first"),
        (["strategies=[mine.py:Mine]", "strategies.Mine.penalti=null"], "penalty"),
    ],
)
def test_a_misspelt_option_set_to_null_is_an_error(changes, meant):
    Path("mine.py").write_text("from tests import toy_plugins\nMine = toy_plugins.Linear")
    with pytest.raises(UserError, match=f"Did you mean '{meant}'"):
        load(RECIPE, *changes)


def test_null_is_checked_outside_recipes_too(cli):
    assert "Did you mean 'bands'" in cli("check", "upstream", "fbank", "--set", "band=null")[2]
    with pytest.raises(UserError, match="Did you mean 'bands'"):
        benchmark.extract("fbank", "clip.wav", band=None)


def test_null_on_a_real_key_that_is_unset_changes_nothing():
    keys = [
        "precision",
        "finetune.decay",
        "heads.epochs",
        "source.channel",
        "strategies.*.align",
        "strategies.L.layer",
    ]
    assert load(RECIPE, *(f"{key}=null" for key in keys)) == load()
    assert load(RECIPE.replace("epochs: 10", "epochs: 10, decay: null") + "heads:\n") == load()
    assert load(RECIPE.replace("- L\n", "- {name: LR, finetune: null}\n")).strategies[0].finetune
    pruned = load_recipe("emotale_en_to_da", {"upstreams.*.keep_layers": None})
    assert not any("keep_layers" in upstream.options for upstream in pruned.upstreams)


def doubling(first, later):
    lines = [f"a{n}: &a{n} {later.replace('*', f'*a{n - 1}')}" for n in range(1, 19)]
    return "\n".join([f"a0: &a0 {first}", *lines])


def assert_refused_at_once(message, attempt, *arguments, **keywords):
    start = time.process_time()
    with pytest.raises(UserError, match=message):
        attempt(*arguments, **keywords)
    assert time.process_time() - start < 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (doubling("[x]", "[*, *]"), "10,000 keys and values"),
        (doubling("{x: 1}", "{<<: [*, *]}"), "20 levels"),
        (f"a: &a {'x' * 50_000}\nb: [{'*a, ' * 5000}]", "10,000 keys and values"),
        (f"a: [{'1,' * 40_000}]", "10,000 keys and values"),
        ("a: &a [*a]", "20 levels"),
        ("a: &a {<<: *a}", "20 levels"),
        ("a: " + "[" * 50_000, "20 levels"),
        ("# a remark\n" * 10_000, "100,000 bytes"),
    ],
    ids=["anchors", "merge keys", "long text", "long list", "loop", "merge loop", "deep", "large"],
)
def test_yaml_beyond_the_limits_is_refused_at_once(text, message):
    Path("large.yaml").write_text(text)
    assert_refused_at_once(message, load_recipe, "large.yaml")
    assert_refused_at_once(message, Cluster, slurm="large.yaml")
    assert_refused_at_once(message, overrides, [f"heads={text}"])


@pytest.mark.parametrize(("files", "parents"), [(12, 2), (100, 1)])
def test_extends_beyond_the_limit_is_refused_at_once(files, parents):
    Path("0.yaml").write_text(RECIPE)
    for number in range(1, files + 1):
        Path(f"{number}.yaml").write_text(f"extends: {[f'{number - 1}.yaml'] * parents}")
    assert load_recipe("4.yaml").finetune.epochs == 10
    assert_refused_at_once("50 files", load_recipe, f"{files}.yaml")


def test_python_values_beyond_the_limits_are_refused_at_once():
    loop = {}
    loop["heads"] = loop
    assert_refused_at_once("20 levels", load_recipe, loop)
    assert_refused_at_once("20 levels", Cluster, slurm=loop)
    assert_refused_at_once("20 levels", load_recipe, "demo", {"heads" + ".a" * 2000: 1})
    for seeds in range(10**12), itertools.count(), np.broadcast_to(0, 10**12):
        assert_refused_at_once("10,000 keys and values", load_recipe, "demo", {"seeds": seeds})
    assert load_recipe("demo", {"seeds": np.arange(2)}).seeds == [0, 1]


def test_what_yaml_would_take_for_octal_or_a_time_is_read_as_typed():
    recipe = load(RECIPE.replace("epochs: 10", "epochs: 010").replace("small", "1.10") + "name: 2027-01-02")
    assert (recipe.finetune.epochs, recipe.upstreams[1].name, recipe.name) == (10, "1.10", "2027-01-02")
    Path("slurm.yaml").write_text(
        "cores: 4\nmemory: 8GB\nwalltime: 12:00:00\naccount: 0123\njobs:\n"
        "job_script_prologue: module load cuda"
    )
    assert Cluster(slurm="slurm.yaml").slurm_settings().model_dump(exclude_unset=True) == {
        "cores": 4,
        "memory": "8GB",
        "walltime": "12:00:00",
        "account": "0123",
        "job_script_prologue": ["module load cuda"],
    }


@pytest.mark.parametrize("value", ["!!bool maybe", "!!timestamp soon", "!!map [a]", "!!int ''", "2027-13-45"])
def test_a_value_that_yaml_cannot_build_is_an_error(value):
    with pytest.raises(UserError, match="not valid YAML"):
        load(f"{RECIPE}published: {value}")


def test_replace_takes_only_true_or_false():
    with pytest.raises(UserError, match="_replace must be true or false"):
        load_recipe("demo", {"finetune": {"_replace": "true", "epochs": 1}})


@pytest.mark.parametrize(
    ("change", "names"),
    [
        ("strategies.L+ADA.align=none", ["L", "L+ADA"]),
        ("strategies.L+ADA.align=full", ["L", "L+ADA+align-full"]),
        ("heads.align=measured", ["L", "L+ADA+align"]),
        ("strategies=[DAL, {name: DAL, align: measured}]", ["DAL", "DAL+align"]),
        ("strategies=[{name: Aligned, downstream: mmd, align: full}]", ["Aligned"]),
        ("strategies=[{name: unaligned, downstream: coral, align: measured}]", ["unaligned+align"]),
    ],
)
def test_alignment_shows_in_the_name_once(change, names):
    recipe = load(RECIPE, change)
    for each in recipe, load_recipe(recipe.model_dump(mode="json")):
        assert [strategy.name for strategy in each.strategies] == names


def test_a_recorded_recipe_fine_tunes_each_upstream_as_the_first_did():
    recipe = load(RECIPE, "finetune.epochs=2", "upstreams.small.finetune.learning_rate=1e-5")
    again = load_recipe(recipe.model_dump(mode="json"))
    settings = [again.finetuning_of(name) for name in ("wavlm", "small")]
    assert [(s.epochs, s.learning_rate) for s in settings] == [(2, 1e-4), (2, 1e-5)]
