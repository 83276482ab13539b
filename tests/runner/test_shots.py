"""Whole studies in which some adaptation clips come with their labels."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import benchmark
from benchmark import ATTRIBUTES, UserError
from benchmark.plan.steps import heads
from benchmark.recipe.load import load_recipe
from benchmark.report.analysis import analyse
from benchmark.report.figures.scores import learning_curves
from benchmark.report.inputs import gather
from tests.report.tables import values
from tests.runner.test_designs import CLASSES, corpus
from tests.toy import PREDICTED, edit_table

pytestmark = pytest.mark.usefixtures("no_figures")

SOURCE_CLIPS = 32


@pytest.fixture
def tasks(monkeypatch):
    """Each task that a downstream is given, with its seeds."""
    seen, fit = [], heads.Train._fit

    def watched(step, downstream, task, entries, machine):
        seen.append((task, list(entries)))
        fit(step, downstream, task, entries, machine)

    monkeypatch.setattr(heads.Train, "_fit", watched)
    return seen


def with_shots(recipe, shots, **changes):
    return {**recipe, "strategies": [{**recipe["strategies"][0], "shots": shots}], **changes}


def drawn(task, table):
    """The rows of a toy table whose labels a task holds beyond the source's."""
    labels = (task.shots.labels if task.shots else task.train.labels[SOURCE_CLIPS:]).numpy()
    gaps = np.abs(labels[:, None] - table[list(ATTRIBUTES)].to_numpy()).max(2)
    assert (gaps.min(1) < 1e-6).all()
    return set(gaps.argmin(1).tolist())


def test_draws_are_nested_shared_and_of_adaptation_clips(recipe, tasks):
    table = pd.read_csv(recipe["targets"]["away"]["path"])
    recipe["strategies"] = [{**each, "shots": [3, 6]} for each in recipe["strategies"]]
    recipe["upstreams"].append({**recipe["upstreams"][0], "name": "wide", "width": 9})
    run = benchmark.run(recipe)
    draws = {}
    for task, [seed] in tasks:
        assert task.train.domains.tolist() == [0] * SOURCE_CLIPS + [1] * task.shots_in_train
        assert task.train.speakers[SOURCE_CLIPS:].min() > task.train.speakers[:SOURCE_CLIPS].max()
        draws.setdefault((seed, task.shots_in_train), []).append(drawn(task, table))
    assert all(len(own) == 4 and own == own[:1] * 4 and len(own[0]) == n for (_, n), own in draws.items())
    assert draws[0, 3][0] < draws[0, 6][0] != draws[1, 6][0] > draws[1, 3][0]
    assert set(table["split"][list(draws[0, 6][0] | draws[1, 6][0])]) == {"adapt"}
    assert set(run.results["corpus"]) == {"away"}


def test_only_drawn_labels_change_predictions(recipe, tasks, monkeypatch, tmp_path):
    away, recipe = recipe["targets"]["away"], with_shots(recipe, 4, seeds=[0])
    before = benchmark.run(recipe).predictions[PREDICTED]
    shots = sorted(drawn(tasks[0][0], pd.read_csv(away["path"])))

    def shuffled(rows):
        def shuffle(table):
            table.loc[rows, list(ATTRIBUTES)] = np.roll(table.loc[rows, list(ATTRIBUTES)], 1, axis=0)
            return table.iloc[::-1]

        edit_table(away, shuffle)
        predictions = benchmark.run(recipe).predictions[PREDICTED]
        edit_table(away, lambda table: table.iloc[::-1])
        return predictions

    monkeypatch.setenv("BENCHMARK_CACHE", str(tmp_path / "fresh"))
    assert shuffled([row for row in range(28) if row not in shots]).equals(before) and len(tasks) == 2
    assert not shuffled(shots).equals(before)  # which the store must not hide


def test_only_a_drawn_clip_that_loses_its_label_is_replaced(recipe, tasks):
    away, recipe = recipe["targets"]["away"], with_shots(recipe, 2, seeds=[0])
    table = pd.read_csv(away["path"])
    benchmark.run(recipe)
    first, second = drawn(tasks[0][0], table)
    edit_table(away, lambda own: own.assign(**own[list(ATTRIBUTES)].drop(first)))
    assert not benchmark.run(recipe).failures
    again = drawn(tasks[-1][0], table)
    assert len(again) == 2 and again & {first, second} == {second}


def test_a_downstream_can_take_its_shots_apart(recipe, tasks):
    plugins = Path(recipe["upstreams"][0]["upstream"].rpartition(":")[0])
    plugins.write_text(plugins.read_text() + "\n\nclass Apart(Centred):\n    takes_shots = True\n")
    recipe["strategies"] = [{"downstream": f"{plugins}:{name}", "shots": 5} for name in ("Centred", "Apart")]
    benchmark.run({**recipe, "seeds": [3]})
    (pooled, _), (apart, _) = tasks
    assert pooled.shots is None and (len(apart.train.labels), apart.shots_in_train) == (SOURCE_CLIPS, 0)
    assert torch.equal(apart.shots.labels, pooled.train.labels[SOURCE_CLIPS:])
    assert len(apart.target) == 12
    assert torch.equal(apart.shots.features.mean(), apart.target.mean()[apart.shot_rows])
    assert torch.equal(apart.shots.features.mean(), pooled.train.features.mean()[SOURCE_CLIPS:])


def test_in_a_matrix_a_fold_never_learns_its_own_labels(recipe):
    corpora = {name: corpus(name, seed) for seed, name in enumerate("ab", 10)}
    strategies = [{"name": "ridge", "shots": 12}]
    matrix = {"corpora": corpora, "classes": CLASSES, "upstreams": recipe["upstreams"], "seeds": [0]}
    matrix |= {"strategies": strategies, "precision": "fp32"}

    def for_a():
        run = benchmark.run(matrix)
        assert set(zip(run.results["source"], run.results["corpus"], strict=True)) == {("a", "b"), ("b", "a")}
        assert run.results["ci_low"].isna().all()  # another seed would draw other shots
        return run.predictions.query("corpus == 'a'").set_index("speaker")["p_anger"]

    before = for_a()
    edit_table(corpora["a"], lambda t: t.assign(emotion=t["emotion"].mask(t["speaker"] == "a-clip0", "sad")))
    changed = (for_a() != before).groupby("speaker", observed=True).any()
    assert not changed["a-clip0"] and changed.sum() == 2  # the other fold's two speakers


def test_the_report_names_the_shots_and_no_baseline_has_any(recipe):
    plain = {"name": "few", "downstream": "regressor", "units": 8, "epochs": 1}
    adapting = {**plain, "name": "aligned", "downstream": "standardise", "shots": 5}
    run = benchmark.run({**recipe, "strategies": [{**plain, "shots": [4, 0]}, adapting]})
    assert run.results.groupby("strategy")["shots"].first().to_dict() == {
        "few": 0,
        "few-4shot": 4,
        "aligned-5shot": 5,
    }
    named = values(run.report, "shots", "strategies", "shots")
    assert named == [(["few-4shot"], 4), (["aligned-5shot"], 5)]
    assert set(run.report.comparisons.query("kind not in ['ranking', 'best']")["against_strategy"]) == {"few"}
    assert set(run.report.comparisons.query("kind == 'adaptation'")["includes"]) == {
        "labelled clips of the target"
    }
    benchmark.export_model(run.folder, "model", upstream="toy", strategy="few-4shot")
    assert "away, with the labels of 4 of its labelled clips" in Path("model/README.md").read_text()


def test_a_curve_joins_the_strategies_that_differ_only_in_shots(recipe):
    plain = recipe["strategies"][0]
    strategies = [{**plain, "shots": [8, 2]}, {**plain, "name": "none"}, {**plain, "penalty": 9, "shots": 4}]
    run = benchmark.run({**recipe, "strategies": strategies})
    figure = learning_curves(analyse(gather([run.folder])))
    scores = run.results.query("corpus == 'away'").set_index(["attribute", "strategy"])["ccc"]
    for ax, attribute in zip(figure.axes, ATTRIBUTES, strict=True):
        [line] = ax.lines
        assert [tick.get_text() for tick in ax.get_xticklabels()] == ["0", "2", "8"]
        assert list(line.get_ydata()) == list(scores[attribute][["none", "plain-2shot", "plain-8shot"]])


def test_runs_join_over_seeds_but_not_over_other_shots(recipe):
    recipe["strategies"][0]["name"] = "plain-4"
    for out, shots, seeds in ("first", 4, [0]), ("second", 4, [1]), ("none", 0, [2]):
        benchmark.run(with_shots(recipe, shots, seeds=seeds), out=out)
    assert json.loads(Path("first/run.json").read_text())["strategies"]["plain-4"]["shots"] == 4
    joined = benchmark.compare(["first", "second"]).results
    assert set(joined["shots"]) == {4} and joined["ci_low"].notna().all()
    with pytest.raises(UserError, match="`shots` is 4 in one and 0 in the other"):
        benchmark.compare(["first", "none"])


def test_shots_that_cannot_be_drawn_are_refused_before_compute(recipe, extracted):
    away = recipe["targets"]["away"]
    with pytest.raises(UserError, match="`shots: 13` is more than the 12 labelled clips that away has"):
        benchmark.run(with_shots(recipe, 13))
    folder = Path(corpus("spare", 5, clips=6)["path"]).parent
    with pytest.raises(UserError, match="separate `adapt` set is always unlabelled"):
        benchmark.run(with_shots(recipe, 2, targets={"away": {**away, "adapt": str(folder)}}))
    edit_table(away, lambda table: table.assign(**table.query("split == 'test'")[list(ATTRIBUTES)]))
    with pytest.raises(UserError, match="away adapts on have none of the study's"):
        benchmark.run(with_shots(recipe, 2))
    assert not extracted


@pytest.mark.parametrize("shots", [-1, 2.5, True, "ten", [], [10, None], {"each": 4}])
def test_shots_must_be_whole_numbers(recipe, shots):
    with pytest.raises(UserError, match=r"`shots` of plain is .* Write a whole number"):
        load_recipe(with_shots(recipe, shots))


@pytest.mark.parametrize(
    ("name", "shots", "names"),
    [
        ("AUTO-40", 40, ["AUTO-40"]),
        ("AUTO (40 shots)", 40, ["AUTO (40 shots)"]),
        ("AUTO-140", 40, ["AUTO-140-40shot"]),
        ("L", [0, 10, 40], ["L", "L-10shot", "L-40shot"]),
        ("L", None, ["L"]),
    ],
)
def test_a_name_ends_in_its_shots_and_stays_so_when_replayed(recipe, name, shots, names):
    loaded = load_recipe({**recipe, "strategies": [{"name": name, "downstream": "ridge", "shots": shots}]})
    assert [strategy.name for strategy in loaded.strategies] == names
    assert load_recipe(loaded.model_dump(mode="json")).strategies == loaded.strategies
