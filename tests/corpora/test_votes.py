"""Cells that hold more than one name or number: lists, ties, and columns of votes."""

import csv

import numpy as np
import pytest

from benchmark import LabelSpace
from benchmark.corpora.describe import describe_corpus
from benchmark.corpora.load import load_corpus
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.tables.votes import class_votes
from benchmark.support.errors import Problems
from tests.corpora.helpers import refusal
from tests.corpora.trees import write_audio

CLASSES = LabelSpace((), ("anger", "sadness"))


@pytest.fixture
def table(tmp_path):
    def write(header, *rows, **keys):
        with (tmp_path / "m.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["path", *header.split()])
            for at, row in enumerate(rows):
                write_audio(tmp_path / f"{at}.wav")
                writer.writerow([f"{at}.wav", *([row] if isinstance(row, str) else row)])
        return CorpusSpec(corpus="manifest", path=tmp_path / "m.csv", scale=(0, 10), **keys)

    return write


def read(spec, space=CLASSES):
    problems = Problems()
    corpus = load_corpus(spec, "corpus", spec.path, problems, space)
    problems.refuse()
    return corpus.rows


def classes(spec, space=CLASSES):
    return [row.emotion for row in read(spec, space)]


def test_a_tie_is_no_class_however_it_is_spelt(table):
    joints = [":", "/", "|", ";", ", ", "+", " & ", " and ", " or "]
    ties = [
        *(f"Angry{joint}sad" for joint in joints),
        "['sad', 'angry']",
        "[sad; angry]",
        "tie",
        "No-Agreement",
    ]
    assert classes(table("emotion", "sad", *ties), LabelSpace()) == ["sadness", *[""] * len(ties)]
    assert classes(table("emotion", "A", "S", "A:S", "A:F", "S:S:A")) == ["a", "s", "", "", "s"]
    assert classes(table("emotion", "1", "2", "1|2", "-1", "1,0")) == ["1", "2", "", "-1", "1"]


def test_votes_may_have_several_words_or_a_trailing_separator(table):
    names = ["pleasant_surprise", "hot anger", "Neutral state", "sad;", "ang;"]
    ties = ["angry;pleasant_surprise", "hot anger|sadness", "Neutral state;Anger", "ang;sad;", "sad;guilt"]
    found = classes(table("emotion", *names, *ties, rename={"Neutral state": "neutral"}))
    assert found == ["pleasant_surprise", "hot anger", "neutral", "sadness", "anger", *[""] * len(ties)]


def test_a_comma_between_two_numbered_classes_is_refused(table):
    assert "line 5: '1,2'" in refusal(
        read, table("emotion", "1", "2", "3", "1,2"), LabelSpace((), ("1", "2"))
    )
    assert classes(table("emotion", "0,0", "1,0", "2,0")) == ["0", "1", "2"]


def test_a_class_that_looks_like_a_tie_is_shown_and_can_be_kept(table):
    names = ["neutral", "neutral/calm"]
    spec = table("emotion", *names)
    assert "'neutral/calm'" in describe_corpus(spec, spec.path, None)
    assert classes(table("emotion", *names, rename={names[1]: names[1]})) == names


@pytest.mark.parametrize(
    "names",
    [
        ["low", "medium", "high", "medium-high"],
        ["neutral", "positive", "neutral-positive", "other", "other-excited"],
        ["happiness", "surprise_happy", "surprise_sad", "happy surprise", "happy+"],
        ["+", "v+", "v-", "v+a+", "v+a-"],
    ],
)
def test_a_compound_class_is_no_tie(table, names):
    assert classes(table("emotion", *names)) == names


def test_a_tuple_of_one_vote(table):
    assert classes(table("emotion", "('sad',)", "('ang', 'sad', 'ang')")) == ["sadness", "anger"]


def test_joined_votes_are_renamed_and_counted(table):
    spec = table("emotion", "sad;sad;W", "W;angry", "sad;W", "x:y", rename={"W": "anger", "x:y": "sad"})
    assert classes(spec) == ["sadness", "anger", "", "sadness"]


def test_a_name_of_several_words_stays_one_class(table):
    names = [
        "anger",
        "happy/excited",
        "hot anger",
        "not_angry",
        "anger:high",
        "anger (cold)",
        "anger_1",
        "anger_2",
    ]
    assert classes(table("emotion", *names)) == names
    own = LabelSpace((), ("anger", "sad-angry"))
    assert classes(table("emotion", "anger", "sad", "sad-angry"), own)[2] == "sad-angry"


@pytest.mark.parametrize(
    "cell",
    [
        '{"anger": 0.7, "sad": 0.3}',
        "[{'label': 'sad', 'score': 0.9}]",
        '{"choices": ["sad"]}',
        "[['sad']]",
        "anger:3;sad:1",
        "tensor(2)",
        "angry (0.93)",
        "angry 0.93",
        "angry 93%",
        "[anger sad sad]",
        "b'anger'",
        "[np.str_('sad')]",
    ],
)
def test_data_in_a_cell_is_no_class(table, cell):
    spec = table("emotion", "sad", cell)
    assert f"line 3: {cell!r}" in refusal(read, spec)
    assert f"line 3: {cell!r}" in refusal(describe_corpus, spec, spec.path, None)
    rated = table("label arousal", ["sad", 1], [cell, 2])  # a study of ratings has no use for it
    assert [row.labels[0] for row in read(rated, LabelSpace())] == [0.1, 0.2]
    assert describe_corpus(rated, spec.path, None)


COUNTS = [[6, 0, 0], [1, 4, 1], [3, 3, 0], [0, 1, 5], [0, 0, 0], [2, "", 1]]


@pytest.mark.parametrize(
    "rows",
    [
        COUNTS,
        [[1, 0, 0], [0, 1, 0]],
        [[True, False, False], [False, False, True]],
        [[1, "", ""], ["", 1, ""]],
        [["yes", "no", "no"], ["yes", "yes", "no"]],
        [["ja", "nein", "nein"], ["nein", "ja", "nein"]],
        [["x", "", ""], ["", "x", ""]],
        [["80%", "10%", "10%"], ["0%", "0%", "100%"]],
        [[1, 1, 1], [2, 1, 0], [0, 3, 0], *[[0, 0, 0]] * 4],
    ],
)
def test_counts_are_not_taken_for_raters(table, rows):
    for spec in (
        lambda: table("A S N", *rows, columns={"emotion": ["A", "S", "N"]}),
        lambda: table("emotion_0 emotion_1 emotion_2", *rows),
        lambda: table("emotion", *map(str, rows)),
    ):
        assert "columns: {emotion: {" in refusal(read, spec())


def test_raters_may_number_their_classes(table):
    assert classes(table("emotion", "[0, 0, 0]", "[1, 1, 2]", "[2 2 2]")) == ["0", "1", "2"]
    rename = {0: "anger", 1: "sad"}
    assert classes(table("emotion", "[0,0,1]", "[1,1,0]", rename=rename)) == ["anger", "sadness"]
    assert "count" in refusal(read, table("emotion", "[0,0,1]", "[0,1,0]", rename=rename))


def test_raters_may_all_name_one_class(table):
    assert classes(table("emotion_1 emotion_2", ["sad", "sad"], ["sad", "ang"])) == ["sadness", ""]


@pytest.mark.parametrize("raters", [10, 20])
def test_many_raters_need_never_be_unanimous(raters):
    rng = np.random.default_rng(0)
    clips = [rng.choice(6, raters, p=np.roll([0.6, *[0.08] * 5], at)) for at in range(200)]
    clips = [clip for clip in clips if len(set(clip)) > 1]
    assert not class_votes([tuple(map(str, clip)) for clip in clips], {}, ()).faults
    counts = [np.bincount(clip[: 1 + at % raters], minlength=6) for at, clip in enumerate(clips)]
    assert class_votes([tuple(map(str, clip)) for clip in counts], {}, ()).faults


def test_a_column_of_votes_for_each_class(table):
    columns = {"emotion": {"anger": "A", "Sad": "S", "neutral": "N"}}
    expected = ["anger", "sadness", "", "neutral", "", "anger"]
    assert classes(table("A S N", *COUNTS, columns=columns)) == expected
    assert classes(table("A S N", ["0,5", 0.25, 0.25], [False, True, False], columns=columns)) == expected[:2]
    for rows in [["80%", "5%", "15 %"], ["", "x", ""]], [["Yes", "no", "no"], ["no", "yes", "no"]]:
        assert classes(table("A S N", *rows, columns=columns)) == expected[:2]
    assert classes(table("A S N", [3, 2, 2], columns=columns, rename={"neutral": "sad"})) == ["sadness"]
    moods = {"emotion": {"up": "A", "down": "S"}}
    assert classes(table("A S", [2, 1], [0, 3], columns=moods), LabelSpace()) == ["up", "down"]
    assert "anger: -1" in refusal(read, table("A S N", [1, 0, 0], [-1, 0, 0], columns=columns))
    assert "Only `emotion`" in refusal(read, table("A", "1", columns={"arousal": {"high": "A"}}))


def test_decimal_commas_in_lists(table):
    def means(*cells):
        return [round(10 * row.labels[0], 4) for row in read(table("arousal", *cells), LabelSpace())]

    assert means("[2,5 4,5]", "[2,5; 4]", "[3 4]", "1,5") == [3.5, 3.25, 3.5, 1.5]
    assert means("[2,5]", "[1,2,6]", "[1.5, 2.5]", "[3. nan 4.]", "['1', '2']") == [3.5, 3, 2, 3.5, 1.5]
    for unclear in ["[2,5, 4]"], ["[1,2]", "[3,4]", "[2,3 4]"], ["[1, 2]", "[2,3 4]"]:
        assert f"line {len(unclear) + 1}: {unclear[-1]!r}" in refusal(means, *unclear)


VOTES = ["ang ang sad", "sad ang", "sad", "ang neu", "neu neu sad", "sad neu ang sad sad", ""]


def as_lists(table, **keys):
    return table("emotion", *(str(votes.split()) for votes in VOTES), **keys)


def as_columns(table):
    return table(" ".join(f"emotion_{n}" for n in range(5)), *(votes.split() for votes in VOTES))


def as_counts(table):
    names = ["sad", "neu", "ang"]
    rows = ([votes.count(name) for name in names] for votes in VOTES)
    return table("S N A", *rows, columns={"emotion": dict(zip(names, "SNA", strict=True))})


def as_rows(table):
    spec = as_lists(table)
    rows = (
        f"{at}.wav,{n},{vote}" for at, votes in enumerate(VOTES) for n, vote in enumerate(votes.split(" "))
    )
    spec.path.write_text("\n".join(["path,rater,emotion", *rows]))
    return spec


@pytest.mark.parametrize("written", [as_lists, as_columns, as_counts, as_rows])
def test_votes_become_shares_of_the_studys_classes(table, written):
    rows = read(written(table))
    assert [row.emotion for row in rows] == ["anger", "", "sadness", "", "neutral", "sadness", ""]
    assert [row.shares for row in rows] == [(2 / 3, 1 / 3), (0.5, 0.5), (0, 1), (), (), (0.25, 0.75), ()]


def test_majorities_leave_ties_out(table):
    rows = read(as_lists(table, votes="majority"))
    assert [row.shares for row in rows] == [(1, 0), (), (0, 1), (), (), (0, 1), ()]
