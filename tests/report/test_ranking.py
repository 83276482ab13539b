"""The best system, and the tests against a baseline."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import benchmark
from benchmark import UserError
from benchmark.report.numbers import decimal
from tests.report.made_up import made_up_matrix
from tests.report.tables import (
    WORDED_FORMS,
    kinds,
    matrix_run,
    named,
    predictions,
    prose,
    run_folder,
    saved,
    values,
)
from tests.scoring.test_ccc import lin


def fixed_systems(noise, corpora=("danish",), speakers=8):
    """Arousal, from systems with no seeds and so much noise each."""
    rng, parts = np.random.default_rng(0), []
    for corpus in corpora:
        clips = pd.DataFrame(
            {"id": np.arange(30 * speakers), "arousal": rng.uniform(0.2, 0.8, 30 * speakers)}
        )
        clips = clips.assign(corpus=corpus, speaker=corpus + (clips["id"] % speakers).astype(str))
        for name, deviation in noise.items():
            upstream, strategy = name.rsplit("/", 1)
            guess = clips["arousal"] + rng.normal(0, deviation, len(clips))
            parts.append(clips.assign(upstream=upstream, strategy=strategy, arousal_pred=guess))
    return pd.concat(parts, ignore_index=True)


def jackknife_p(a, b):
    """A t-test of Tukey's pseudovalues, moved to the whole set's difference."""

    def gap(keep):
        return np.subtract(*(lin(t["arousal"].values[keep], t["arousal_pred"].values[keep]) for t in (a, b)))

    speakers = a["speaker"].to_numpy()
    whole, names = gap(speakers != ""), np.unique(speakers)
    pseudo = np.array([len(names) * whole - (len(names) - 1) * gap(speakers != name) for name in names])
    return stats.ttest_1samp(pseudo - pseudo.mean() + whole, 0).pvalue


def test_the_best_system_is_not_dragged_down_by_its_upstream_s_bad_strategies():
    report = benchmark.compare(fixed_systems({"a/good": 0.05, "a/twin": 0.052, "a/bad": 0.3, "b/good": 0.12}))
    assert report.ranking["against_best"].tolist() == ["best", "not significant", "worse", "worse"]
    first, second = report.ranking["strategy"][:2]
    assert {first, second} == {"good", "twin"}
    assert values(report, "may_be_best", "system", "rivals") == [(f"a / {first}", [f"a / {second}"])]
    for form in "terminal", "markdown", "latex":
        rows = re.findall(r"(?m)^.* / .*\d.*?(possibly|ruled out)\W*$", report.render(form))
        assert rows == ["possibly", "possibly", "ruled out", "ruled out"]


def test_the_gap_between_two_systems_has_the_interval_of_their_t_test():
    table = fixed_systems({"a/L": 0.05, "b/L": 0.12})
    report = benchmark.compare(table)
    best, other = report.ranking.itertuples()
    p = jackknife_p(*(rows for _, rows in table.groupby("upstream")))
    gap = best.mean_ccc - other.mean_ccc
    margin = gap / stats.t.isf(p / 2, 7) * stats.t.isf(0.025, 7)
    assert (other.gap, other.gap_low, other.gap_high) == pytest.approx((gap, gap - margin, gap + margin))
    assert report.comparisons.query("kind == 'best'")["p"].item() == pytest.approx(p)
    assert values(report, "best", "system") == ["a / L"]


@pytest.mark.parametrize("seeds", [2, 3])
def test_a_tie_that_rests_on_two_seeds_is_called_weak(seeds):
    table = fixed_systems({f"a/{seed}": 0.1 for seed in range(seeds)})
    table = table.assign(seed=table["strategy"].astype(int), strategy="L")
    said = kinds(benchmark.compare(pd.concat([table, table.assign(upstream="b")])))
    assert "may_be_best" in said and ("two_seeds" in said) == (seeds == 2)


def test_every_system_is_tested_against_the_baseline_with_holm_s_correction():
    table = fixed_systems({"hub/x/svr": 0.1, "a/mine": 0.08, "b/mine": 0.1, "b/L": 0.2})
    report = benchmark.compare(table, baseline="hub/x/svr")
    systems = dict(list(table.groupby(["upstream", "strategy"])))
    for kind in ("baseline", "baseline mean"):
        tests = report.comparisons.query(f"kind == {kind!r}").sort_values("p")
        assert set(tests["against_upstream"]) == {"hub/x"} and len(tests) == 3
        p = [
            jackknife_p(systems[row.upstream, row.strategy], systems["hub/x", "svr"])
            for row in tests.itertuples()
        ]
        assert list(tests["p"]) == pytest.approx(p)
        assert list(tests["p_adjusted"]) == pytest.approx(np.maximum.accumulate(np.multiply(p, [3, 2, 1])))
    assert set(report.results["against_baseline"]) == {"", "better", "worse", "not significant"}
    better = decimal(report.results.query("upstream == 'a'")["ccc"].item())
    assert (
        f"{better}↑" in prose(report)
        and "*" not in prose(report)
        and r"\downarrow$}" in prose(report, "latex")
    )
    assert values(report, "better_than_baseline", "systems") == [["a / mine"]]
    assert values(report, "worse_than_baseline", "systems") == [["b / L"]]
    assert "& $-$." in report.render("latex")


@pytest.mark.parametrize(
    ("name", "advice"), [("big/adda", "Did you mean 'big/ADA'"), ("ADA", "from: big/ADA, small/ADA")]
)
def test_a_misspelt_baseline_gets_a_suggestion(name, advice):
    with pytest.raises(UserError, match=advice):
        benchmark.compare(predictions(), baseline=name)


def test_a_gap_flatters_no_system():
    table = fixed_systems({"a/L": 0.05, "b/L": 0.06, "c/L": 0.1}, ["easy", "hard"])
    hard = table["corpus"] == "hard"
    table.loc[hard, "arousal_pred"] = 0.3 * table["arousal_pred"] + 0.3
    report = benchmark.compare(table[~hard | (table["upstream"] != "c")], baseline="a/L")
    assert list(report.ranking["upstream"]) == ["a", "b"]
    easy = report.results.query("corpus == 'easy'").set_index("upstream")["ccc"]
    row = report.comparisons.query("kind == 'baseline mean' and upstream == 'c'").squeeze()
    assert (row.cells, row.outcome, row.difference) == (1, "worse", pytest.approx(easy["c"] - easy["a"]))


def test_a_system_with_one_row_stands_against_every_source(tmp_path):
    table = made_up_matrix(["a", "b"], [("u", "L"), ("ready", "made")], clips=60)
    outside = table.query("upstream == 'ready' and source == 'others' and seed == 0")
    inputs = [
        matrix_run(tmp_path / "run", table.query("upstream == 'u'")),
        saved(outside.drop(columns="seed").assign(source="podcasts"), tmp_path / "ready.csv"),
    ]
    report = benchmark.compare(inputs, baseline="ready / made")
    scores = report.results.assign(score=lambda t: t["ccc"].fillna(t["uar"])).query("source != corpus")
    means = scores.groupby("upstream")["score"].mean()
    assert report.ranking.set_index("upstream")["mean_score"].to_dict() == pytest.approx(means.to_dict())
    assert len(report.comparisons.query("kind == 'baseline'")) == 3 * 2 * 2
    assert named(report, "one_row", "system") == {("ready", "made")}


def test_a_system_with_shots_is_neither_the_best_nor_bold(tmp_path):
    table = fixed_systems({"u/few": 0.02, "u/plain": 0.1})
    strategies = {"few": {"shots": 40, "deterministic": True}, "plain": {"deterministic": True}}
    report = benchmark.compare(run_folder(tmp_path / "run", table, strategies=strategies), baseline="u/plain")
    assert values(report, "only_system", "system") == ["u / plain"]
    assert values(report, "shots", "strategies", "shots") == [(["few"], 40)]
    plain = decimal(report.results.query("strategy == 'plain'")["ccc"].item())
    assert re.findall(r"\*\*(\.\d+)\*\*", report.render("markdown")) == [plain]
    assert set(report.comparisons["includes"]) == {"labelled clips of the target"}


@pytest.mark.parametrize("form", ["terminal", "markdown"])
def test_a_report_opens_with_the_ranking(form):
    report = benchmark.compare(predictions())
    lines = [line for line in report.render(form).splitlines() if re.search(r"\w", line)]
    for line, row in zip(lines[2:], report.ranking.itertuples(), strict=False):
        figures = row.mean_ccc, row.ci_low, row.ci_high, row.gap, row.gap_low, row.gap_high
        assert f"{row.upstream} / {row.strategy}" in line and re.findall(r"\.\d+", line) == list(
            map(decimal, figures)
        )


def test_each_latex_table_has_its_own_label_and_a_caption_of_two_sentences():
    text = benchmark.compare(predictions(), baseline="big/L").render("latex")
    assert re.findall(r"\\label\{tab:(.*)\}", text) == ["leaderboard", "ranking", "baseline"]
    assert [len(re.findall(r"\.(?: |$)", each)) for each in re.findall(r"\\caption\{(.*)\}", text)] == [2] * 3


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(4))
def test_any_sparse_grid_is_compared_only_on_shared_cells(seed):
    rng = np.random.default_rng(seed)
    table = made_up_matrix(["a", "b"], [("u", "L"), ("u", "new"), ("v", "L"), ("w", "own")], clips=20)
    table = table.query("source == 'others'").assign(source="source") if seed % 2 else table
    cells = table.groupby(["upstream", "strategy", "source", "corpus"]).ngroup()
    table = table[rng.random(cells.max() + 1)[cells] < 0.7].assign(side=lambda t: t["speaker"].str[-1] < "2")
    base = table.iloc[0]
    report = benchmark.compare(table, baseline=f"{base.upstream}/{base.strategy}", by="side")
    assert all(report.render(form) for form in WORDED_FORMS)
    scores = report.results.assign(score=lambda t: t["ccc"].fillna(t["uar"])).query("source != corpus")
    wide = scores.pivot(
        index=["source", "corpus", "attribute"], columns=["upstream", "strategy"], values="score"
    )
    tests = report.comparisons.query("kind in ('baseline mean', 'unranked')")
    assert len(tests)
    for row in tests.itertuples():
        gaps = (wide[row.upstream, row.strategy] - wide[row.against_upstream, row.against_strategy]).dropna()
        assert (row.cells, row.difference) == (len(gaps), pytest.approx(gaps.groupby("corpus").mean().mean()))


def test_the_command_takes_a_baseline_and_a_column(tmp_path, cli, no_figures):
    table = fixed_systems({"a/mine": 0.05, "b/L": 0.2}).assign(side=lambda t: t["id"] % 2)
    path, out = saved(table, tmp_path / "p.csv"), tmp_path / "out"
    _, stdout, stderr = cli(
        "report", path, "--baseline", "b/L", "--by", "side", "--format", "csv", "--out", out
    )
    assert stdout.splitlines()[1].endswith(",better") and len(pd.read_csv(out / "groups.csv")) == 4
    assert stderr.splitlines()[:-2] == benchmark.compare(path, baseline="b/L", by="side").answer
