"""What a stranger's file may and may not be."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from benchmark import UserError
from benchmark.board.entry import MOST_BYTES, parse_entry, read_entry
from benchmark.board.scores import Scores
from benchmark.board.sums import Sums
from benchmark.board.tracks import Suite
from tests.board.made_up import LAYOUT, SUITE, clips, entry, predictions

GOOD = entry("good")
CLASSES, RATINGS = ("cells", "urdu", "sums"), ("cells", "three, arousal", "sums")


def refusal(data):
    with pytest.raises(UserError) as raised:
        parse_entry(data, SUITE, "theirs.json")
    assert "theirs.json" in str(raised.value)
    return str(raised.value)


def changed(place, change):
    content = holder = json.loads(GOOD.to_json())
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = change(holder[place[-1]]) if callable(change) else change
    return json.dumps(content).encode()


@pytest.mark.parametrize("skill", [None, 0, 0.5, 1])
def test_an_entry_is_read_as_it_was_written(skill):
    written = entry("ünï", skill, trained_on=["iemocap"])
    assert parse_entry(written.to_json().encode(), SUITE, "") == written


def test_format_1_opens_with_the_same_scores():
    folder = Path(__file__).parents[1] / "fixtures" / "entry-1"
    suite = Suite.model_validate_json((folder / "made-up-suite.json").read_bytes())
    scores = Scores("", read_entry(folder / "made-up-entry.json", suite), suite)
    assert scores.overall.value == pytest.approx(0.529925, abs=1e-6)


@pytest.mark.parametrize(
    ("place", "change", "message"),
    [
        (["format"], 2, "Upgrade"),
        (["format"], True, "damaged"),
        (["suite"], 0, "of suite 0"),
        (["name"], " ", "name"),
        (["name"], "x" * 61, "name"),
        (["name"], "\ud800", "JSON"),
        (["score"], 1, "score"),
        (["cost", "time"], float("inf"), "cost.time"),
        (["cost", "time"], 0, "cost.time"),
        (["cost", "parameters"], "7", "cost.parameters"),
        (["lacks"], ["iemocap"], "no corpus"),
        (["cells"], {}, "no cell"),
        (["cells"], lambda cells: cells | {"mine": cells["urdu"]}, "no such cell"),
        (["cells", "urdu", "speakers"], lambda names: names[::-1], "speakers are not"),
        (CLASSES, [], "not those of UAR"),
        (CLASSES, lambda sums: sums[:2], "not those of UAR"),
        (CLASSES, lambda sums: [[[]] * 4] * 3, "not those of UAR"),
        (CLASSES, lambda sums: np.repeat(sums, 11, axis=2).tolist(), "seeds"),
        ((*CLASSES, 1, 0, 0), lambda row: row[1:], "uneven"),
        ((*CLASSES, 0, 0, 0, 0), lambda count: count + 1, "labels are not"),
        ((*CLASSES, 1, 0, 0, 0), lambda count: count + 1, "no predictions"),
        ((*CLASSES, 2, 0, 0, 0), 24, "no predictions"),
        ((*CLASSES, 2, 0, 0, 0), -1, "urdu"),
        ((*CLASSES, 2, 0, 0, 0), 0.5, "urdu"),
        ((*CLASSES, 2, 0, 0, 0), 10**400, "valid entry"),
        (RATINGS, lambda sums: GOOD.cells["two, noise"].sums, "not those of CCC"),
        ((*RATINGS, 3, 0, 0), lambda squares: squares / 2, "labels are not"),
        ((*RATINGS, 4, 0, 0), -0.1, "no predictions"),
        ((*RATINGS, 5, 0, 0), 5.0, "no predictions"),
        ((*RATINGS, 5, 0, 0), float("nan"), "arousal"),
    ],
)
def test_a_fault_is_named(place, change, message):
    assert message in refusal(changed(place, change))


@pytest.mark.parametrize(
    "data", [b"", b"[]", b"\xff\xfe\x00", b"[" * 10**5, GOOD.to_json().encode()[:-9]], ids=len
)
def test_what_is_no_entry_is_refused(data):
    assert "damaged" in refusal(data)


def test_the_size_is_limited():
    data = GOOD.to_json().encode().ljust(MOST_BYTES)
    Path("a.json").write_bytes(data)
    assert read_entry(Path("a.json"), SUITE) == GOOD
    Path("a.json").write_bytes(data + b" ")
    with pytest.raises(UserError, match="300 KB"):
        read_entry(Path("a.json"), SUITE)


def test_counts_are_possible_just_if_some_answers_give_them():
    labels, speakers = np.array([0.0, 0, 1]), ["a"] * 3
    answers = product([-1.0, 0, 1], repeat=3)
    reachable = [Sums.of("uar", labels, np.array([each]), speakers, 2) for each in answers]
    some = reachable[0]
    for counts in product(range(4), repeat=4):
        sums = Sums(speakers=some.speakers, sums=np.reshape([2, 1, *counts], (3, 2, 1, 1)).tolist())
        assert (sums.fault("uar", some.speakers, some.labels[0]) is None) == (sums in reachable)


def test_sums_give_no_clips_label_away():
    with pytest.raises(ValueError, match="one labelled clip"):
        Sums.of("ccc", np.array([0.1, 0.2, 0.3, np.nan]), np.zeros((1, 4)), list("aabb"), 0)
    for cell in LAYOUT:  # the order of a speaker's clips leaves no trace
        labels, speakers = clips(cell)
        metric, turned = SUITE.cells[cell].metric, predictions(0.5)[cell][None, ::-1]
        sums = Sums.of(metric, labels[::-1], turned, speakers[::-1], 4)
        assert sums.array == pytest.approx(GOOD.cells[cell].array, abs=1e-7)
