import csv
import io
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from benchmark.report.build import build_report
from benchmark.report.numbers import decimal
from benchmark.runs.layout import FORMATS
from tests.report.tables import (
    hostile_predictions,
    kinds,
    predictions,
    remarks,
    run_folder,
    saved,
    trained,
    values,
)
from tests.scoring.test_ccc import lin


@pytest.fixture
def report_of(tmp_path):
    return lambda table, **options: build_report([saved(table, tmp_path / "p.parquet")], **options)


def spoiled(table, query):
    """With noise for predictions in the rows that match."""
    rows, columns = table.query(query).index, list(table.filter(like="_pred"))
    table.loc[rows, columns] = np.random.default_rng(0).random((len(rows), 3))
    return table


def test_results_are_whole_set_scores_averaged_over_seeds(report_of):
    table = predictions()
    table.loc[table["id"] == "danish_0", "valence"] = np.nan
    results = report_of(table).results
    assert (
        " ".join(results)
        == "upstream strategy source corpus attribute metric score ccc uar ci_low ci_high marker n collapsed"
    )
    for row in results.itertuples():
        own = table[(table["upstream"] == row.upstream) & (table["strategy"] == row.strategy)]
        seeds = own.dropna(subset=row.attribute).groupby("seed")
        assert row.ccc == pytest.approx(
            np.mean([lin(*p[[row.attribute, f"{row.attribute}_pred"]].values.T) for _, p in seeds])
        )
        assert row.ci_low < row.ccc < row.ci_high
        assert row.n == (119 if row.attribute == "valence" else 120)


def test_each_strategy_is_tested_against_l_and_lr(report_of):
    tests = report_of(predictions(strategies=["ADA", "LR", "L"])).comparisons.query("kind == 'strategies'")
    assert set(zip(tests["strategy"], tests["against_strategy"], strict=True)) == {
        ("LR", "L"),
        ("ADA", "L"),
        ("ADA", "LR"),
    }


@pytest.mark.parametrize("width", [40, 80, 200])
def test_all_216_cells_fit_the_terminal_in_their_places(report_of, width):
    sizes = dict.fromkeys(["source", "msp_improv", "iemocap", "vam", "whiser"], (40, 4))
    upstreams = ["wavlm", "wav2vec2", "hubert", "data2vec"]
    report = report_of(predictions(upstreams, ["L", "LR", "ADA", "DAL"], **sizes), significance="subsets")
    lines = report.render(width=width).splitlines()
    assert max(map(cell_len, lines)) <= width and len(report.results) == 216
    shown = {}
    for line in lines:
        if line in ("Arousal", "Valence", "Dominance"):
            attribute = line.lower()
        elif row := re.fullmatch(r" (\w+)((?: +-?\.\d{3}[*†]?)+)", line):
            shown.setdefault((row[1], attribute), []).extend(row[2].split())
    in_order = report.results.sort_values(
        "corpus", key=lambda names: names.map(list(sizes).index), kind="stable"
    )
    assert shown == {
        key: [decimal(row.ccc) + row.marker for row in own.itertuples()]
        for key, own in in_order.groupby(["upstream", "attribute"])
    }


def test_many_strategies_become_rows(report_of):
    sizes = dict.fromkeys(["german", "danish", "tape", "telephone", "noise", "reverb"], (20, 4))
    report = report_of(predictions(["big", "_<b>"], [f"L+standardise{i}" for i in range(12)], **sizes))
    lines = report.render().splitlines()
    assert max(map(len, lines)) <= 80 and sum(line.split() == list(sizes) for line in lines) == 3
    shown = {}
    for line in lines:
        if line.strip() in ("Arousal", "Valence", "Dominance"):
            attribute = line.strip().lower()
        elif line in ("big", "_<b>"):
            upstream = line
        elif line.startswith(" L+"):
            shown[upstream, line.split()[0], attribute] = line.split()[1:]
    assert shown == {
        key: [decimal(row.ccc) + row.marker for row in own.itertuples()]
        for key, own in report.results.groupby(["upstream", "strategy", "attribute"])
    }
    assert r"*\_\<b\>*" in report.render("markdown") and r"\textit{\_\textless" in report.render("latex")


def test_hostile_names_stay_text(report_of):
    report = report_of(hostile_predictions())
    assert "\x1b" not in report.render() and max(map(cell_len, report.render().splitlines())) <= 80
    html = MarkdownIt().enable("table").render(report.render("markdown"))
    assert ">_a&amp;b|&lt;b&gt;x&lt;/b&gt;</td>" in html and not re.search("<(b|i|script)>", html)
    names = [cell for row in csv.reader(io.StringIO(report.render("csv"))) for cell in row[:4]]
    assert "'@A|D&A" in names and not any(name[0] in "=@" for name in names)
    assert json.loads(report.render("json"))["results"][0]["upstream"] == "_a&b|<b>x</b>"


def test_bold_is_the_best_of_each_corpus_and_attribute(report_of):
    report = report_of(predictions())
    best = [decimal(score) for score in report.results.groupby("attribute", sort=False)["ccc"].max()]
    assert re.findall(r"\\textbf\{(.*?)\}", report.render("latex")) == best
    assert re.findall(r"\*\*(\.\d+)\*\*", report.render("markdown")) == best


def test_the_answer_claims_only_what_the_tests_show(report_of):
    def answer(query):
        return report_of(spoiled(predictions(near=(300, 10), far=(300, 10)), query))

    assert values(answer("strategy == 'LR'"), "adaptation_helped", "baseline", "pairings") == [
        ("LR", ["near", "far"])
    ]
    assert values(answer("strategy == 'ADA' and corpus == 'far'"), "adaptation_hurt", "pairings") == [["far"]]
    assert kinds(answer("seed >= 0"), "answer") == {"may_be_best", "adaptation_unclear"}


def test_adaptation_is_not_credited_with_fine_tuning(report_of):
    assert "adaptation" not in set(report_of(predictions(strategies=["L", "ADA"])).comparisons["kind"])


@pytest.mark.parametrize(("model", "tested"), [("same", True), ("tuned longer", False)])
def test_adaptation_is_not_set_against_another_fine_tuning(tmp_path, model, tested):
    plain, adapted = predictions(strategies=["LR"]), predictions(strategies=["ADA"])
    runs = [
        run_folder(tmp_path / "a", plain, trained=trained(plain)),
        run_folder(tmp_path / "b", adapted, trained=trained(adapted, model=model)),
    ]
    assert ("adaptation" in set(build_report(runs).comparisons["kind"])) == tested


@pytest.mark.parametrize("tuned", [["big", "small"], ["big"], []])
def test_what_was_fine_tuned_once_has_no_interval_and_is_named(tmp_path, tuned):
    run = run_folder(tmp_path / "run", table := predictions(), trained=trained(table, tuned=tuned))
    report = build_report([run])
    assert list(report.results["ci_low"].isna()) == list(report.results["upstream"].isin(tuned))
    assert {cell.upstream for each in remarks(report, "one_finetuning") for cell in each.cells} == set(tuned)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"valence": 0.4}, "labels"),
        ({"valence_pred": lambda t: t["valence_pred"].mask(t["id"] == "danish_0", np.inf)}, "predictions"),
    ],
)
def test_an_undefined_score_is_never_a_number(report_of, change, said):
    report = report_of(predictions().assign(**change))
    undefined = report.results.query("attribute == 'valence'")
    assert len(undefined) == 6 and undefined[["ccc", "ci_low", "ci_high"]].isna().all(axis=None)
    [remark] = remarks(report, "undefined")
    assert (
        len(remark.cells) == 6
        and said in remark.values["reason"]
        and "valence,ccc,,,,,," in report.render("csv")
    )
    assert json.loads(report.render("json"))["results"][1]["ccc"] is None
    for form in ("terminal", "markdown", "latex"):
        assert report.render(form).count("undef ") + report.render(form).count("undef\n") == 6


def test_failed_cells_and_notes(tmp_path):
    missing = [{"upstream": "small", "strategy": "ADA", "source": "source", "corpus": "danish"}]
    table = predictions().query("not (upstream == 'small' and strategy == 'ADA')")
    report = build_report([run_folder(tmp_path / "run", table, missing=missing, notes=["A remark."])])
    assert len(re.findall(r"small .*failed", report.render())) == 3 and values(
        report, "sentence", "text"
    ) == ["A remark."]
    assert values(report, "failed", "systems", "pairings") == [(["small / ADA"], ["danish"])]
    assert json.loads(report.render("json"))["failed"] == missing
    repaired = build_report([tmp_path / "run", run_folder(tmp_path / "again", predictions())])
    assert "failed" not in repaired.render()


@pytest.mark.parametrize("significance", ["speakers", "subsets"])
@pytest.mark.parametrize("clips", [1, 2, 7])
def test_tiny_test_sets(report_of, clips, significance):
    report = report_of(predictions(danish=(clips, 2)), significance=significance)
    assert all(report.render(form) for form in FORMATS)
    assert set(report.results["n"]) == {clips} and report.results["ccc"].isna().all() == (clips == 1)


def test_the_leaderboard_imports_nothing_heavy(tmp_path):
    script = (
        "import sys; from benchmark.report.build import build_report; build_report(sys.argv[1:]).render();"
        "print({'torch', 'matplotlib', 'scipy.stats', 'jinja2'} & set(sys.modules))"
    )
    path = saved(predictions(), tmp_path / "p.parquet")
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True).strip() == "set()"
