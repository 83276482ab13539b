"""`clip_list` and `channel_on`, through a whole study."""

from hashlib import sha256
from pathlib import Path

import pytest

import benchmark
from benchmark import UserError
from benchmark.runs.record import Record
from tests.toy import PREDICTED

pytestmark = pytest.mark.usefixtures("no_figures")


def list_clips(ids):
    hashes = [sha256(name.encode()).hexdigest()[:10] for name in ids]
    Path("list.csv").write_text("\n".join(["clip", *hashes]))
    return "list.csv"


def test_only_listed_clips_are_opened_and_all_must_be_there(recipe):
    away, ids = recipe["targets"]["away"], ["adapt0.wav", "adapt1.wav", "test3.wav", "test5.wav", "test6.wav"]
    Path(away["path"]).with_name("test0.wav").write_text("no audio")
    away["clip_list"] = list_clips(ids)
    run = benchmark.run(recipe | {"strategies": ["ridge"], "seeds": [0]})
    assert run.predictions.query("corpus == 'away'")["id"].tolist() == ids[2:]
    list_clips([*ids, "gone.wav"])
    with pytest.raises(UserError, match="lacks 1 of the 6"):
        benchmark.dry_run(recipe)
    Path("list.csv").write_text("path\ntest3.wav")
    with pytest.raises(UserError, match="lists no clips"):
        benchmark.dry_run(recipe)


def test_a_channel_on_the_test_clips_meets_the_head_of_the_clean_ones(recipe):
    away = recipe["targets"]["away"]
    recipe["targets"] |= {
        "tested": away | {"channel": "noise", "channel_on": "test"},
        "both": away | {"channel": "noise"},
    }
    strategies = ["standardise", {"name": "alone", "downstream": "auto", "adapt": False}]
    run = benchmark.run(recipe | {"strategies": strategies, "seeds": [0], "heads": {"epochs": 2}})
    trained = Record.model_validate_json((run.folder / "run.json").read_bytes()).trained
    heads = {(each.strategy, each.corpus): each.heads for each in trained}
    assert heads["standardise", "away"] == heads["standardise", "tested"] != heads["standardise", "both"]
    assert heads["alone", "away"] == heads["alone", "both"]
    alone = {
        key: rows[PREDICTED].values.tolist()
        for key, rows in run.predictions.query("strategy == 'alone'").groupby("corpus")
    }
    assert alone["away"] != alone["tested"] == alone["both"]
