import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmark import UserError
from benchmark.report.build import build_report
from benchmark.runs.layout import RUN_FORMAT
from tests.report.tables import kinds, predictions, run_folder, saved, trained


def results(*paths, **options):
    return (
        build_report(paths, **options).results.set_index(["upstream", "strategy", "attribute"]).sort_index()
    )


@pytest.fixture
def table():
    return predictions()


@pytest.fixture
def run(table, tmp_path):
    return run_folder(tmp_path / "run", table)


@pytest.fixture
def outside(table):
    return table.query("upstream == 'big' and strategy == 'L' and seed == 0").assign(upstream="outside")


@pytest.mark.parametrize("significance", ["speakers", "subsets"])
def test_row_order_and_file_form_change_nothing(table, tmp_path, significance):
    shuffled = table.sample(frac=1, random_state=0).rename(columns=str.upper)
    text = "My results\r\n\r\n" + shuffled.to_csv(index=False, sep=";", decimal=",") + ";;;\r\n"
    (tmp_path / "sheet.csv").write_text(text, encoding="utf-8-sig")
    paths = saved(table, tmp_path / "a.parquet"), tmp_path / "sheet.csv"
    pd.testing.assert_frame_equal(*(results(path, significance=significance) for path in paths))
    a, b = (build_report([path], significance=significance).comparisons["p"] for path in paths)
    assert sorted(a) == pytest.approx(sorted(b))


@pytest.mark.parametrize("significance", ["speakers", "subsets"])
def test_order_does_not_choose_between_labels_or_speakers_that_nearly_agree(table, tmp_path, significance):
    big, small = (part.copy() for _, part in table.groupby("upstream"))
    small["arousal"] = small["arousal"].round(3)
    big.loc[big["id"] == "danish_0", "speaker"] = None
    small.loc[small["id"] == "danish_1", "speaker"] = None
    paths = [
        saved(pd.concat(parts), tmp_path / f"{i}.parquet")
        for i, parts in enumerate([(big, small), (small, big)])
    ]
    a, b = (results(path, significance=significance) for path in paths)
    pd.testing.assert_frame_equal(a, b, check_exact=True)


def test_a_rounded_table_does_not_move_a_run_s_scores(run, outside, tmp_path):
    rounded = saved(outside.assign(upstream="a").round(3), tmp_path / "rounded.csv")
    assert list(results(rounded, run).loc["big", "ccc"]) == list(results(run).loc["big", "ccc"])


def test_a_minimal_outside_table_joins_a_run_and_takes_its_speakers(run, outside, tmp_path):
    minimal = outside[["upstream", "strategy", "corpus", "id", "arousal", "arousal_pred"]].round(4)
    joined = results(saved(minimal, tmp_path / "minimal.csv"), run).loc["outside", "L"]
    alone = results(saved(outside.drop(columns="seed"), tmp_path / "full.csv")).loc["outside", "L"]
    for column in ("ccc", "ci_low", "ci_high"):
        assert joined[column]["arousal"] == pytest.approx(alone[column]["arousal"], abs=1e-3)
    assert np.isnan(joined["ccc"]["valence"])


def test_ids_match_however_their_accents_are_encoded(table, tmp_path):
    accents = np.where(table["upstream"] == "big", "\u00e9", "e\u0301")
    assert set(results(saved(table.assign(id=table["id"] + accents), tmp_path / "p.csv"))["n"]) == {120}


def test_a_repeated_system_counts_once(run, table, tmp_path):
    again = run_folder(tmp_path / "again", table)
    pd.testing.assert_frame_equal(results(run), results(run, again, run))
    assert len(build_report([run, again]).predictions) == len(table)


def test_seeds_may_come_in_separate_tables(table, tmp_path):
    parts = [saved(part, tmp_path / f"{seed}.csv") for seed, part in table.groupby("seed")]
    pd.testing.assert_frame_equal(results(*parts), results(saved(table, tmp_path / "all.csv")))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t[t["id"] != "danish_7"], r"different labelled clips.*Only big / .* has 1: 'danish_7'"),
        (lambda t: t.replace({"id": {"danish_7": "x"}}), r"Only outside / L .*outside.csv has 1: 'x'"),
        (lambda t: t.assign(valence=1 + 4 * t["valence"]), "different valence labels for 120 clip"),
        (lambda t: t.assign(valence=t["valence"].mask(t["id"] == "danish_3")), "labels for 1 clip.*danish_3"),
        (lambda t: pd.concat([t, t[:1]]), "more than one row for 1 clip.*danish_0"),
        (lambda t: t.assign(upstream="small"), "same name but different predictions"),
        (lambda t: t.assign(upstream="small", seed=9), "both have a system named 'small / L'"),
        (lambda t: t.assign(speaker=np.arange(len(t)) // 20), "different speakers"),
        (lambda t: t.assign(arousal=-np.inf), "line 2: the arousal is infinite"),
        (lambda t: t.drop(columns="corpus"), "no column named 'corpus'"),
        (lambda t: t.filter(regex="^(?!.*_pred)"), "no column named arousal_pred or"),
        (lambda t: t.assign(arousal_pred="high"), "line 2: the arousal_pred 'high' is not a number"),
        (lambda t: t.replace({"id": {"danish_1": ""}}), "line 3 has no id"),
        (lambda t: t.assign(seed=0.5), "seed 0.5"),
        (lambda t: t[:0], "has no rows"),
    ],
)
def test_an_unfair_or_broken_table_is_refused(run, outside, tmp_path, spoil, message):
    with pytest.raises(UserError, match=message):
        build_report([run, saved(spoil(outside), tmp_path / "outside.csv")], tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("section", "name", "key"),
    [
        ("upstreams", "big", "revision"),
        ("upstreams", "big", "code"),
        ("strategies", "ADA", "code"),
        ("corpora", "danish", "channel"),
    ],
)
def test_runs_with_other_seeds_must_mean_the_same_by_a_name(table, tmp_path, section, name, key):
    runs = [
        run_folder(tmp_path / str(seed), part, **{section: {name: {key: str(seed)}}})
        for seed, part in table.groupby("seed")
    ]
    with pytest.raises(UserError, match=f"`{key}` is 0 in one and 1 in the other"):
        build_report(runs)


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        (
            {"strategies": {"L": {"options": {"units": 8}}}},
            {"strategies": {"L": {"options": {"units": 16}}}},
            "`units`",
        ),
        ({}, {"trained": trained(predictions(far=(20, 2)), model="other")}, "trained differently"),
    ],
)
def test_a_system_must_be_the_same_on_different_corpora(table, tmp_path, ours, theirs, message):
    first = run_folder(tmp_path / "a", table, trained=trained(table), **ours)
    with pytest.raises(UserError, match=message):
        build_report([first, run_folder(tmp_path / "b", predictions(far=(20, 2)), **theirs)])


def test_only_runs_of_one_system_are_pooled_as_its_seeds(table, run, tmp_path):
    def folder(name, part, system):
        """With its plugins and checkpoint in a place of its own."""
        plugin = {"upstream": f"/{name}/m.py:M", "code": "c", "options": {"checkpoint": f"/{name}/weights"}}
        method = {"downstream": f"/{name}/d.py:D", "code": "d"}
        record = {"upstreams": {"big": plugin}, "strategies": {"ADA": method}}
        return run_folder(tmp_path / name, part, trained=trained(part, system), **record)

    zero, one = (part for _, part in table.groupby("seed"))
    first = folder("first", zero, "x")
    pd.testing.assert_frame_equal(results(first, folder("moved", one, "x")), results(run))
    pd.testing.assert_frame_equal(results(first, folder("repeated", zero, "y")), results(first))
    with pytest.raises(UserError, match="'big / ADA', but it was trained differently"):
        build_report([first, folder("other", one, "y")])


def with_metadata(table, path, **about):
    pq.write_table(
        pa.Table.from_pandas(table).replace_schema_metadata({"benchmark": json.dumps(about)}), path
    )
    return path


def test_newer_damaged_and_absent_files(table, tmp_path):
    (tmp_path / "cut.parquet").write_bytes(b"PAR1")
    for path, message in [
        (run_folder(tmp_path / "new", table, format=RUN_FORMAT + 1), "Upgrade"),
        (with_metadata(table, tmp_path / "new.parquet", format=RUN_FORMAT + 1), "Upgrade"),
        (tmp_path / "cut.parquet", "can't be read as Parquet"),
        (tmp_path, "predictions.parquet does not exist"),
    ]:
        with pytest.raises(UserError, match=message):
            build_report([path])


@pytest.mark.parametrize(("corpus", "kind"), [("source", "synthetic"), ("danish", "synthetic_target")])
def test_a_bare_parquet_file_still_says_that_it_is_synthetic(table, tmp_path, corpus, kind):
    report = build_report([with_metadata(table, tmp_path / "p.parquet", format=1, synthetic=[corpus])])
    assert kinds(report) & {"synthetic", "synthetic_target"} == {kind}


def test_the_test_is_the_runs_own_if_they_agree(table, run, tmp_path):
    paper = run_folder(tmp_path / "paper", table, recipe={"significance": "subsets"})
    assert build_report([paper]).significance == "subsets"
    assert build_report([paper], significance="speakers").significance == "speakers"
    assert build_report([paper, run]).significance == "speakers"
    with pytest.raises(UserError, match="Did you mean 'subsets'"):
        build_report([paper], significance="subset")


def respelt(table, *spellings):
    """One speaker's clips take these names in turn."""
    names = table["id"].map(lambda clip: spellings[int(clip.partition("_")[2]) // 6 % len(spellings)])
    return table.assign(speaker=table["speaker"].mask(table["speaker"] == "s0", names))


@pytest.mark.parametrize("name", ["p.csv", "p.parquet"])
def test_one_speaker_spelt_in_several_ways_is_never_several(table, tmp_path, name):
    expected = results(saved(respelt(table, "Anna B"), tmp_path / name))
    found = results(saved(respelt(table, "Anna B", "anna  b", "ANNA B"), tmp_path / name))
    pd.testing.assert_frame_equal(found, expected)
    for other in "01", "001", "1.0", "<b>1</b>", "1&nbsp;":
        with pytest.raises(UserError, match=f"{name}: speaker is ambiguous in 'danish'.*'{other}'"):
            results(saved(respelt(table, "1", other), tmp_path / name))


def test_spellings_that_are_no_ambiguity(table, tmp_path):
    results(run_folder(tmp_path / "run", respelt(table, "1", "01")))  # an earlier release let these through
    for column, value in ("corpus", "near"), ("upstream", "big"):
        both = predictions(near=(60, 6), far=(60, 6))
        both["speaker"] = both["speaker"].mask(both[column] == value, both["speaker"].str.replace("s", "s0"))
        results(saved(both, tmp_path / "p.parquet"))
    tapes = saved(respelt(table, "recording:aB", "recording:Ab"), tmp_path / "p.parquet")
    assert build_report([tapes]).predictions["speaker"].nunique() == 7
