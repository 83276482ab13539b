import pytest

import benchmark
from benchmark.report.build import build_report
from tests.report.tables import (
    kinds,
    predictions,
    run_folder,
    trained,
    values,
)

L = {"downstream": "regressor", "options": {"layer": "last", "epochs": 30}}
LR = L | {"finetune": True}


def report_of(tmp_path, strategies, cells=None, table=None, **record):
    """`cells` has what `trained` records of each strategy."""
    table = predictions(["u"], list(strategies), danish=(300, 10)) if table is None else table
    rows = [
        row
        | {"finetuned": strategies[row["strategy"]].get("finetune", False)}
        | (cells or {}).get(row["strategy"], {})
        for row in trained(table)
    ]
    return build_report([run_folder(tmp_path / "run", table, strategies=strategies, trained=rows, **record)])


def adapting(downstream="ada", **options):
    return {"downstream": downstream, "adapts": True, "options": {"layer": "last", **options}}


def credit(tmp_path, baseline, method, read=(12,), **record):
    """What a clear gain of `method` over `baseline` is said to include, or None if they are not compared."""
    table = predictions(["u"], ["B", "A"], danish=(300, 10))
    table.loc[table["strategy"] == "B", list(table.filter(like="_pred"))] -= 0.3
    cells = {"B": {"layers": 13, "layers_read": [12]}, "A": {"layers": 13, "layers_read": read}}
    report = report_of(tmp_path, {"B": baseline, "A": method}, cells, table, format=2, pairings=[], **record)
    tests = report.comparisons.query("kind == 'adaptation' and strategy == 'A'")
    if tests.empty:
        return None
    includes = next(iter(values(report, "mixed_gain", "includes")), [])
    assert tests[["outcome", "includes"]].values.tolist() == [["better", "; ".join(includes)]]
    assert ("adaptation_helped" in kinds(report)) == (not includes)
    return includes


@pytest.mark.parametrize(
    ("method", "read", "includes"),
    [
        *((adapting(name), [12], []) for name in ("ada", "dal", "coral", "mmd", "standardise")),
        (adapting(layer="auto"), [12], []),
        (adapting(align="measured"), [12], []),
        (adapting(layer="auto"), None, ["the choice of layers"]),
        (adapting(), [11, 12], ["the choice of layers"]),
        (adapting(strength=0), [12], ["another downstream"]),
        (adapting() | {"shots": 8}, [12], ["labelled clips of the target"]),
        (
            adapting("auto") | {"trains_on_dev": True, "augments": True},
            [3],
            [
                "another downstream",
                "training on the source's dev split",
                "augmented audio",
                "the choice of layers",
            ],
        ),
    ],
)
def test_adaptation_is_credited_only_when_nothing_else_differs(tmp_path, method, read, includes):
    assert credit(tmp_path, L | {"trains_on_dev": False}, method, read) == includes


@pytest.mark.parametrize("strength", [0, 1])
def test_a_user_s_method_is_not_credited_with_adaptation_for_its_architecture(tmp_path, strength):
    assert credit(tmp_path, L, adapting("mine.py:Deep", strength=strength)) == ["another downstream"]


@pytest.mark.parametrize(
    ("baseline", "includes"),
    [
        (adapting("mine", align="none", units=8) | {"adapts": False}, []),
        (adapting("mine", align="none", units=8), []),
        (adapting("mine", align="none", units=4), ["another setting of `units`"]),
        (adapting("mine", align="none", units=8) | {"code": "edited"}, ["another downstream"]),
        (adapting("other", align="none", units=8), None),
    ],
)
def test_one_downstream_with_and_without_align_shows_adaptation(tmp_path, baseline, includes):
    assert credit(tmp_path, baseline, adapting("mine", align="full", units=8)) == includes


def test_the_switch_that_turns_adapting_off_is_no_further_difference(tmp_path):
    unadapted = adapting("auto", adapt=False) | {"adapts": False}
    assert credit(tmp_path, unadapted, adapting("auto", adapt=True)) == []


@pytest.mark.parametrize(
    ("tuner", "includes"),
    [
        ({"tuner": "adversarial", "options": {"strength": 0.1}}, []),
        ({"tuner": "adversarial", "settings": {"epochs": 9}}, ["another setting of `finetune.epochs`"]),
        ({"tuner": "mine.py:Tuner"}, ["another tuner"]),
    ],
)
def test_an_adapting_tuner_is_set_against_full(tmp_path, tuner, includes):
    method = LR | {"adapts": True, "tuner": tuner | {"adapts": True}}
    assert credit(tmp_path, LR, method, upstreams={"u": {"finetune": {"epochs": 2}}}) == includes


@pytest.mark.parametrize(
    ("chosen", "includes"),
    [({}, []), ({"dropout": 0.4}, ["another setting of `dropout`"]), ({"dropout": 0.1}, [])],
)
def test_a_method_s_default_and_its_value_in_the_paper_are_part_of_it(tmp_path, chosen, includes):
    baseline, method = L | {"options": {"dropout": 0.5}}, adapting("dal", **{"dropout": 0.4} | chosen)
    assert credit(tmp_path, baseline, method, recipe={"strategies": [{"name": "A", **chosen}]}) == includes


def test_the_baseline_that_differs_least_is_taken(tmp_path):
    strategies = {"L": L, "L99": L | {"options": {"layer": "last", "epochs": 99}}, "A": adapting(epochs=99)}
    report = report_of(tmp_path, strategies, recipe={"strategies": [{"name": "A", "epochs": 99}]})
    tests = report.comparisons.query("kind == 'adaptation'")
    assert tests[["against_strategy", "includes"]].values.tolist() == [["L99", ""]]


@pytest.mark.parametrize(
    ("record", "includes", "said"),
    [
        (
            {"cells": {"L": {"layers": 13}, "LR": {"layers": 5}}, "format": 2, "pairings": []},
            "pruning",
            [(4, 12)],
        ),
        (
            {"cells": {"L": {"layers": 5}, "LR": {"layers": 5}}, "recipe": {"finetune": {"keep_layers": 4}}},
            "",
            [],
        ),
        ({"recipe": {"finetune": {"keep_layers": 4}}}, "", []),
        ({"upstreams": {"u": {"upstream": "wav2vec2", "options": {"keep_layers": 4}}}}, "", []),
        (
            {
                "upstreams": {"u": {"options": {"keep_layers": 6}}},
                "recipe": {"upstreams": [{"name": "u", "finetune": {"keep_layers": 2}}]},
            },
            "pruning",
            [(2, 6)],
        ),
    ],
)
def test_pruning_is_not_credited_to_fine_tuning(tmp_path, record, includes, said):
    report = report_of(tmp_path, {"L": L, "LR": LR}, **record)
    assert set(report.comparisons.query("kind == 'strategies'")["includes"]) == {includes}
    assert values(report, "pruned", "kept", "of") == said
    assert ("format_1" in kinds(report)) == ("format" not in record)


@pytest.mark.parametrize(("epochs", "includes"), [(1, "another setting of `epochs`"), (20, "")])
def test_a_setting_under_heads_is_a_cause(tmp_path, epochs, includes):
    table = predictions(["u"], ["L", "A"], danish=(300, 10))
    table.loc[table["strategy"] == "L", list(table.filter(like="_pred"))] -= 0.3
    runs = []
    for name, about, heads in ("L", L, {"epochs": epochs}), ("A", adapting(), {"epochs": 20}):
        strategies = {name: about | {"options": {"layer": "last", **heads}}}
        own = table[table["strategy"] == name]
        runs.append(run_folder(tmp_path / name, own, strategies=strategies, recipe={"heads": heads}))
    report = build_report(runs)
    assert list(report.comparisons.query("kind == 'adaptation'")["includes"]) == [includes]
    assert ("adaptation_helped" in kinds(report)) == (not includes)


MINE = """
from dataclasses import dataclass
import benchmark, torch

@dataclass
class Plain(benchmark.ModuleDownstream):
    def module(self, inputs, outputs):
        return torch.nn.Linear(inputs, outputs)

@dataclass
class Penalised(Plain):
    adapts = True
    strength: float = 1.0

    def loss(self, module, batch):
        return super().loss(module, batch) + self.strength * module(batch.features).var()
"""


def test_a_real_run_records_enough_to_tell_adaptation_from_architecture(recipe, tmp_path, no_figures):
    (tmp_path / "mine.py").write_text(MINE)
    plain, penalised = (f"{tmp_path / 'mine.py'}:{name}" for name in ("Plain", "Penalised"))
    strategies = [
        "L",
        {"name": "off", "downstream": penalised, "strength": 0},
        {"name": "plain", "downstream": plain},
        {"name": "aligned", "downstream": plain, "align": "full"},
    ]
    tests = benchmark.run(recipe | {"strategies": strategies}).report.comparisons.query(
        "kind == 'adaptation'"
    )
    assert set(zip(tests["strategy"], tests["against_strategy"], tests["includes"], strict=True)) == {
        ("off", "L", "another downstream"),
        ("aligned", "plain", ""),
    }
