import pytest

from benchmark.report.build import build_report
from tests.report.tables import (
    kinds,
    named,
    predictions,
    remarks,
    run_folder,
    saved,
    values,
)


@pytest.fixture
def table():
    """Any test that is made finds `big` better."""
    table = predictions(danish=(300, 10))
    small, predicted = table["upstream"] == "small", list(table.filter(like="_pred"))
    table.loc[small, predicted] -= 0.3
    return table


def is_tested(report):
    outcomes = set(report.comparisons["outcome"])
    marked, bounded = (report.results["marker"] != "").any(), report.results["ci_low"].notna().any()
    assert marked == bounded == ("better" in outcomes) == (outcomes != {"untested"})
    assert ("lead_untested" in kinds(report)) != marked
    return marked


@pytest.mark.parametrize(
    ("change", "kind", "unknown"),
    [
        (lambda t: t.query("seed == 0"), "one_seed", []),
        (lambda t: t.assign(speaker="a"), "few_speakers", []),
        (lambda t: t.assign(speaker="Unknown"), "unknown_speakers", [300]),
        (lambda t: t.assign(speaker="<NA>"), "unknown_speakers", [300]),
        (lambda t: t.drop(columns="speaker"), "unknown_speakers", [300]),
        (lambda t: t.assign(speaker="recording:" + t["speaker"]), "unknown_speakers", [300]),
        (lambda t: t.replace({"speaker": {"s0": None}}), "unknown_speakers", [30]),
    ],
)
def test_where_the_test_cannot_hold_its_level_nothing_is_claimed(table, tmp_path, change, kind, unknown):
    report = build_report([saved(change(table), tmp_path / "p.parquet")])
    [remark] = remarks(report, kind)
    assert not is_tested(report) and len(remark.cells) == len(report.results)
    assert values(report, "unknown_speakers", "unknown") == unknown
    assert kinds(report, "answer") == {"lead_untested"} and report.ranking["gap_low"].isna().all()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda t: t, set()),
        (lambda t: t.query("seed == 0").drop(columns="seed"), {"taken_as_fixed"}),
        (lambda t: t.query("seed == 0").assign(seed=None), {"taken_as_fixed"}),
        (lambda t: t.assign(speaker=t["speaker"].mask(t["id"] == "danish_0")), {"stray_clips"}),
    ],
)
def test_a_fixed_system_and_a_stray_clip_are_still_tested(table, tmp_path, change, said):
    report = build_report([saved(change(table), tmp_path / "p.parquet")])
    assert is_tested(report) and kinds(report, "note") == said


@pytest.mark.parametrize(
    ("about", "tested"),
    [
        ({"downstream": "mine", "deterministic": True}, True),
        ({"downstream": "ridge", "deterministic": False}, False),
        ({"downstream": "ridge"}, True),
        ({"downstream": "mine"}, False),
    ],
)
def test_a_run_says_whether_one_seed_is_enough(table, tmp_path, about, tested):
    table = table.query("seed == 0 and strategy == 'L'")
    format = 2 if "deterministic" in about else 1
    run = run_folder(tmp_path / "run", table, strategies={"L": about}, format=format, pairings=[])
    copy = saved(table.drop(columns="seed"), tmp_path / "copy.parquet")
    assert is_tested(build_report([copy, run])) == is_tested(build_report([run])) == tested


def test_one_untested_system_leaves_the_other_pairs_tested(table, tmp_path):
    lucky = table.query("upstream == 'small' and strategy == 'L' and seed == 0").assign(upstream="lucky")
    report = build_report([run_folder(tmp_path / "run", table), saved(lucky, tmp_path / "lucky.parquet")])
    tests = report.comparisons.query("kind == 'upstreams' and strategy == 'L' and upstream == 'big'")
    assert set(zip(tests["against_upstream"], tests["outcome"], strict=True)) == {
        ("small", "better"),
        ("lucky", "untested"),
    }
    assert set(report.results.query("marker != ''")["strategy"]) == {"LR", "ADA"}
    assert named(report, "one_seed", "system") == {("lucky", "L")}


@pytest.mark.parametrize("leader_on_far", ["big", "small"])
def test_gaps_leave_out_an_untestable_corpus_unless_it_decides_who_leads(tmp_path, leader_on_far):
    table = predictions(strategies=["L"], near=(20, 4), far=(20, 4))  # `big` leads on `near`
    far, predicted = table["corpus"] == "far", list(table.filter(like="_pred"))
    table["speaker"] = table["speaker"].mask(far)
    table.loc[far & (table["upstream"] != leader_on_far), predicted] -= 0.25
    report = build_report([saved(table, tmp_path / "p.parquet")])
    assert named(report, "gaps_leave_out", "corpus") == ({"far"} if leader_on_far == "big" else set())
    assert ("lead_untested" in kinds(report)) == (leader_on_far == "small")
    assert report.comparisons.query("kind == 'ranking'").dropna(subset="p")["corpus"].tolist() == ["near"]


def test_the_paper_s_test_still_marks_but_shows_no_interval(table, tmp_path):
    path = saved(table.query("seed == 0").drop(columns="speaker"), tmp_path / "p.parquet")
    report = build_report([path], significance="subsets")
    assert set(report.results.query("upstream == 'big'")["marker"]) == {"*"}
    assert report.results["ci_low"].isna().all() and "untested" not in set(report.comparisons["outcome"])
    assert {"unknown_speakers", "one_seed"} <= kinds(report)


def test_speakers_come_from_the_table_that_knows_people_and_not_just_recordings(table, tmp_path):
    run = run_folder(
        tmp_path / "run", table.query("upstream == 'big'").assign(speaker="recording:" + table["id"])
    )
    assert is_tested(build_report([run, saved(table.query("upstream == 'small'"), tmp_path / "p.parquet")]))
