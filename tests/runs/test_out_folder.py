from pathlib import Path

import pandas as pd
import pytest

import benchmark
from benchmark import UserError
from tests.report.tables import predictions

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def recipe(recipe):
    return {**recipe, "strategies": recipe["strategies"][:1]}


def test_a_users_files_are_never_touched(recipe):
    Path("out").mkdir()
    for name in "notes.txt", "results.csv":
        Path("out", name).write_text("mine")
    with pytest.raises(UserError, match=r"already has a results\.csv"):
        benchmark.run(recipe, out="out")
    with pytest.raises(UserError, match="is a file"):
        benchmark.run(recipe, out="out/notes.txt/run")
    Path("out/results.csv").rename("out/old.csv")
    benchmark.run(recipe, out="out")
    assert Path("out/notes.txt").read_text() == Path("out/old.csv").read_text() == "mine"


def test_another_recipes_folder_is_refused(recipe):
    benchmark.run(recipe, out="out")
    with pytest.raises(UserError, match="holds the results of 'study'"):
        benchmark.run({**recipe, "name": "other"}, out="out")


def test_changed_results_set_the_earlier_run_aside_whole(recipe):
    first = benchmark.run(recipe, out="out")
    benchmark.run(recipe, out="out")
    assert not Path("out/earlier").exists()
    benchmark.run({**recipe, "seeds": [5]}, out="out")
    (earlier,) = Path("out/earlier").iterdir()
    pd.testing.assert_frame_equal(benchmark.compare(earlier).results, first.results)
    assert set(pd.read_parquet("out/predictions.parquet")["seed"]) == {5}


def test_a_change_in_scoring_rewrites_the_tables_and_keeps_the_old_ones(recipe, monkeypatch):
    before = benchmark.run(recipe, out="out").results
    monkeypatch.setattr("benchmark.scoring.significance.stdtrit", lambda *arguments: 0.5)
    after = benchmark.run(recipe, out="out").results
    assert (after["ci_low"] > before["ci_low"]).all()
    (earlier,) = Path("out/earlier").glob("*/results.csv")
    for file, results in (earlier, before), ("out/results.csv", after):
        assert list(pd.read_csv(file)["ci_low"]) == pytest.approx(list(results["ci_low"]), abs=1e-5)


def test_an_edited_table_is_kept(recipe):
    benchmark.run(recipe, out="out")
    Path("out/leaderboard.tex").write_text("my caption")
    benchmark.run(recipe, out="out")
    assert [path.read_text() for path in Path("out/earlier").glob("*/*")] == ["my caption"]
    assert "toprule" in Path("out/leaderboard.tex").read_text()


def test_a_report_can_rewrite_its_own_run_but_no_other(recipe, cli):
    run = benchmark.run(recipe, out="out")
    assert cli("report", "out/predictions.parquet", "--out", "out")[0] == 2
    assert cli("report", "out", "--out", "out", "--significance", "subsets")[0] == 0
    pd.testing.assert_frame_equal(benchmark.compare("out").predictions, run.predictions)
    assert cli("report", "out", "--format", "csv")[1].startswith("upstream,strategy,source,corpus,attribute,")
    assert Path("runs/report/results.csv").is_file()


def test_a_table_that_a_later_report_lacks_is_set_aside(tmp_path):
    table, out = predictions(["u"], ["L"]), tmp_path / "report"
    table["side"] = table["speaker"] < "s3"
    benchmark.compare(table, by="side", out=out)
    groups = (out / "groups.csv").read_text()
    benchmark.compare(table, out=out)
    assert not (out / "groups.csv").exists()
    assert [path.read_text() for path in out.glob("earlier/*/*")] == [groups]
