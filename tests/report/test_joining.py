import json
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

from benchmark import ATTRIBUTES, UserError
from benchmark.recipe.finetune_settings import FinetuneSettings
from benchmark.report.build import build_report
from benchmark.support.hashing import content_digest
from tests.report.tables import (
    kinds,
    named,
    predictions,
    remarks,
    run_folder,
    saved,
    trained,
    values,
)

PREDICTED = ["arousal_pred", "valence_pred", "dominance_pred"]


def two_runs(tmp_path, ours, theirs):
    """With no upstream in common, so that only their records can tell them apart."""
    parts = predictions(strategies=["L"]).groupby("upstream")
    return [
        run_folder(tmp_path / name, part, **record)
        for (name, part), record in zip(parts, (ours, theirs), strict=True)
    ]


def source(spec=None, **about):
    sizes = {"clips": {"train": 9, "dev": 3}, "hours": {"train": 0.2, "dev": 0.1}}
    recipe = {"source": {"corpus": "manifest", "channel_seed": 0, **(spec or {})}}
    return {"corpora": {"source": {"corpus": "manifest", **sizes, **about}}, "recipe": recipe}


def hashed(record, **hashes):
    return record | {"format": 2, "pairings": [{"corpus": "danish", "training_data": "a", **hashes}]}


def strategy(**about):
    return {"strategies": {"L": about}}


def target(seed=0, **about):
    return {"corpora": {"danish": about}, "recipe": {"targets": {"danish": {"channel_seed": seed}}}}


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        (hashed(source()), hashed(source(), training_data="b"), "different sources: `training_data`"),
        (hashed(source()), source(corpus="vam"), "different sources: `corpus`"),
        (source(), source(clips={"train": 8, "dev": 3}), "different sources: `clips`"),
        (source(), source(hours={"train": 0.3, "dev": 0.1}), "different sources: `hours`"),
        (source({"language": "en"}), source({"language": "da"}), "different sources: `options`"),
        (source({"scale": [1, 5]}), source({"scale": [1, 7]}), "different sources: `scale`"),
        (source(channel=None), source(channel="tape"), "different sources: `channel`"),
        (source(channel="tape"), source({"channel_seed": 1}, channel="tape"), "sources: `channel_seed`"),
        (target(channel="tape"), target(1, channel="tape"), "'danish' means different.*`channel_seed`"),
        (strategy(code="version 1"), strategy(code="version 2"), "strategy 'L' means different.*`version`"),
        (
            *(strategy(downstream=name, code="version 1") for name in ("regressor", "ridge")),
            "strategy 'L' means different.*`downstream`",
        ),
        (
            *({"upstreams": {"big": {"contents": {"table": c}}}} for c in "ab"),
            "'big' means different.*`contents`",
        ),
        (hashed({}, test_audio="a"), hashed({}, test_audio="b"), "'danish' means different.*`test_audio`"),
        (*(target(clips={"test": 9}, hours={"test": h}) for h in (1, 2)), "'danish' means different.*hours"),
    ],
)
def test_runs_on_other_data_are_not_joined(tmp_path, ours, theirs, message):
    runs = two_runs(tmp_path, ours, theirs)
    for inputs in (runs, runs[::-1], [run / "predictions.parquet" for run in runs]):
        with pytest.raises(UserError, match=message):
            build_report(inputs)


@pytest.mark.parametrize(
    ("ours", "theirs", "on_trust"),
    [
        (hashed(source()), hashed(source({"language": "en"}, corpus="emotale")), False),
        (source({"path": "/here"}), hashed(source({"path": "/there"})), True),
        (target(channel=None), target(1, channel=None), True),
        (strategy(code="a hash"), strategy(code="version 1"), True),
    ],
)
def test_runs_on_the_same_data_are_joined(tmp_path, ours, theirs, on_trust):
    report = build_report(two_runs(tmp_path, ours, theirs))
    assert len(report.ranking) == 2 and ("format_1" in kinds(report)) == on_trust


@pytest.mark.parametrize(("layer", "said"), [("auto", True), ("last", False)])
def test_a_strategy_with_other_options_for_another_upstream_is_named(tmp_path, layer, said):
    report = build_report(
        two_runs(tmp_path, *(strategy(options={"layer": each}) for each in (layer, "last")))
    )
    assert values(report, "runs_differ", "setting", "ours", "theirs") == [("layer", "auto", "last")] * said


@pytest.mark.parametrize(
    "rescale",
    [
        lambda t: t.assign(**(1 + 4 * t[PREDICTED])),
        lambda t: t.assign(**(100 * t[PREDICTED])),
        lambda t: t.assign(**(2 * t[PREDICTED] - 1)),
        lambda t: t.assign(valence_pred=1 + 6 * t["valence_pred"]),
        lambda t: t.assign(arousal_pred=t["arousal_pred"] * (1 + 4 * t["seed"])),
        lambda t: t.assign(arousal=1 + 4 * t["arousal"]),
        lambda t: t.assign(arousal=100 * t["arousal"] - 50),
    ],
)
def test_predictions_on_another_scale_than_the_labels_are_refused(tmp_path, rescale):
    with pytest.raises(UserError, match=r"outside.parquet: big / L is on another scale .* 'danish'"):
        build_report([saved(rescale(predictions(["big"], ["L"])), tmp_path / "outside.parquet")])


def test_overshoot_and_a_scale_shared_with_the_labels_are_no_mismatch(tmp_path):
    table = predictions(["big"], ["L"])
    noisy = table.assign(arousal_pred=table["arousal"] + np.random.default_rng(0).normal(0, 0.3, len(table)))
    assert noisy["arousal_pred"].max() > 1.2
    rated = table.assign(**(1 + 4 * table.filter(regex="arousal")))
    for each in noisy, rated:
        assert not kinds(build_report([saved(each, tmp_path / "p.parquet")]), "mistake")


def test_a_run_s_own_system_on_another_scale_is_named_in_the_answer(tmp_path):
    table = predictions(["big"], ["L"])
    report = build_report([run_folder(tmp_path / "run", table.assign(**(1 + 4 * table[PREDICTED])))])
    assert values(report, "off_scale", "system") == ["big / L"]


@pytest.mark.parametrize("own", [["big"], ["big", "small"]])
@pytest.mark.parametrize(
    ("cut", "said"),
    [
        (lambda t: t.query("corpus == 'near'"), {("far", name) for name in ATTRIBUTES}),
        (
            lambda t: t.drop(columns="valence_pred"),
            {("far", "valence"), ("near", "valence")},
        ),
    ],
)
def test_an_outside_system_with_a_gap_does_not_change_the_others_ranking(tmp_path, own, cut, said):
    table = predictions([*own, "outside"], near=(60, 4), far=(60, 4))
    run = run_folder(tmp_path / "run", table.query("upstream != 'outside'"))
    outside = cut(table.query("upstream == 'outside' and strategy == 'L'"))
    joined = build_report([run, saved(outside, tmp_path / "outside.parquet")])
    pd.testing.assert_frame_equal(joined.ranking, build_report([run]).ranking)
    [remark] = remarks(joined, "unranked")
    assert remark.values == {"system": "outside / L"} and {cell[3:5] for cell in remark.cells} == said
    assert values(joined, "gap_on_shared_cells", "difference")[0] < 0


@pytest.mark.parametrize(
    ("on_far", "ranked", "cells", "said"),
    [
        (["a", "b"], {"a", "b"}, 6, "unranked"),
        (["c"], {"a", "b", "c"}, 3, "ranking_leaves_out"),
    ],
)
def test_among_tables_the_ranking_keeps_every_target_that_two_share(tmp_path, on_far, ranked, cells, said):
    table = predictions(["a", "b", "c"], ["L"], near=(60, 4), far=(60, 4))
    table = table[(table["corpus"] == "near") | table["upstream"].isin(on_far)]
    report = build_report([saved(table, tmp_path / "p.parquet")])
    assert set(report.ranking["upstream"]) == ranked and set(report.ranking["cells"]) == {cells}
    assert named(report, said, "corpus") == {"far"}


def test_an_outside_system_s_source_is_not_vouched_for(tmp_path):
    run = run_folder(tmp_path / "run", predictions(["big"]))
    report = build_report([run, saved(predictions(["mine"]), tmp_path / "mine.csv")])
    assert values(report, "unchecked_table", "tables") == [["mine.csv"]]


@pytest.mark.parametrize("listed_in", ["run.json", ".benchmark/files.json"])
@pytest.mark.parametrize("name", ["predictions.parquet", "training.csv", "distances.csv"])
def test_a_changed_file_is_refused(tmp_path, listed_in, name):
    run = run_folder(tmp_path / "run", predictions(["big"], ["L"]))
    file = run / name
    if not file.exists():
        file.write_text("upstream,value\nbig,0.5\n")
    digests = {name: content_digest(file)}
    (run / ".benchmark").mkdir()
    record = json.loads((run / "run.json").read_text())
    listed = hashed(record) | {"checksums": digests} if listed_in == "run.json" else {"files": digests}
    (run / listed_in).write_text(json.dumps(listed))
    build_report([run])
    damage(file)
    for given in run, run / "predictions.parquet":
        with pytest.raises(UserError, match=f"{name} is damaged, or was changed after the run"):
            build_report([given])


def test_a_copy_that_travelled_alone_is_checked_by_its_pages(tmp_path):
    file, table = tmp_path / "copy.parquet", predictions(["big"], ["L"])
    table.to_parquet(file, write_page_checksum=True, compression=None)
    damage(file, file.read_bytes().index(table["arousal_pred"].to_numpy()[:1].tobytes()) + 6)
    with pytest.raises(UserError, match=r"copy\.parquet.*checksum"):
        build_report([file])


def damage(file, place=20):
    content = bytearray(file.read_bytes())
    content[place] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize(
    ("strategy", "audio", "refused"), [("ADA", "other", True), ("ADA", "same", False), ("L", "other", False)]
)
def test_systems_that_adapted_on_other_audio_are_not_joined(tmp_path, strategy, audio, refused):
    runs = []
    for upstream, name, heard in ("a", "ADA", "same"), ("b", strategy, audio):
        table = predictions([upstream], [name])
        pairings = [{"corpus": "danish", "adaptation_audio": heard}]
        rows = [row | {"adapted": name == "ADA"} for row in trained(table)]
        runs.append(run_folder(tmp_path / upstream, table, format=2, pairings=pairings, trained=rows))
    for inputs in runs, runs[::-1]:
        with pytest.raises(UserError, match=r"'danish'.*`adaptation_audio`") if refused else nullcontext():
            build_report(inputs)


@pytest.mark.parametrize(
    ("theirs", "said"),
    [
        ({"options": {"rank": 64}}, [("finetune.rank", 4, 64)]),
        ({"settings": {"epochs": 9}}, [("finetune.epochs", 2, 9)]),
        ({}, []),
    ],
)
def test_other_options_of_a_tuner_are_named(tmp_path, theirs, said):
    ours = {"tuner": "lora", "options": {"rank": 4}, "settings": {"epochs": 2}}
    records = [strategy(finetune=True, tuner=tuner) for tuner in (ours, ours | theirs)]
    assert (
        values(build_report(two_runs(tmp_path, *records)), "runs_differ", "setting", "ours", "theirs") == said
    )


def tuning(shared, **own):
    """As format 1 has it: an upstream's own settings come with the defaults of the rest."""
    entry = {"name": "b", "finetune": FinetuneSettings(**own).model_dump() if own else None}
    return {"recipe": {"finetune": FinetuneSettings(**shared).model_dump(), "upstreams": [entry]}}


@pytest.mark.parametrize(
    ("theirs", "tuned", "said"),
    [
        (tuning({"epochs": 6}), "ab", [("finetune.epochs", 1, 6)]),
        (tuning({"epochs": 1}, decay=0.5), "ab", [("finetune.decay", 0.8, 0.5)]),
        (tuning({"epochs": 6}, epochs=1), "ab", []),
        (tuning({"epochs": 6}), "a", []),
    ],
)
def test_other_settings_of_fine_tuning_are_named(tmp_path, theirs, tuned, said):
    runs = []
    for name, record in ("a", tuning({"epochs": 1})), ("b", theirs):
        table = predictions([name], ["LR"])
        runs.append(run_folder(tmp_path / name, table, trained=trained(table, tuned=list(tuned)), **record))
    assert values(build_report(runs), "runs_differ", "setting", "ours", "theirs") == said
