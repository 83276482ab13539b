"""Cells that hold more than one name or number: lists, ties, and columns of votes."""

import csv

import pytest

from benchmark import LabelSpace
from benchmark.corpora.describe import describe_corpus
from benchmark.corpora.load import load_corpus
from benchmark.corpora.spec import CorpusSpec
from benchmark.support.problems import Problems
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
    joints = [":", "/", "|", ";", ", ", "+", " & ", " and ", " or ", "-", "_", " "]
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


def test_a_column_of_votes_for_each_class(table):
    columns = {"emotion": {"anger": "A", "Sad": "S", "neutral": "N"}}
    expected = ["anger", "sadness", "", "neutral", "", "anger"]
    assert classes(table("A S N", *COUNTS, columns=columns)) == expected
    assert classes(table("A S N", ["0,5", 0.25, 0.25], [False, True, False], columns=columns)) == expected[:2]
    assert classes(table("A S N", [3, 2, 2], columns=columns, rename={"neutral": "sad"})) == ["sadness"]
    assert "anger: -1" in refusal(read, table("A S N", [1, 0, 0], [-1, 0, 0], columns=columns))
    assert "Only `emotion`" in refusal(read, table("A", "1", columns={"arousal": {"high": "A"}}))


def test_decimal_commas_in_lists(table):
    def means(*cells):
        return [round(10 * row.labels[0], 4) for row in read(table("arousal", *cells), LabelSpace())]

    assert means("[2,5 4,5]", "[2,5; 4]", "[2,5]", "[3 4]", "1,5") == [3.5, 3.25, 2.5, 3.5, 1.5]
    assert means("[2,5]", "[1,2,6]", "[1.5, 2.5]", "[3. nan 4.]", "['1', '2']") == [3.5, 3, 2, 3.5, 1.5]
    for unclear in ["[2,5, 4]"], ["[2,5 4,5]", "[2,5,4,5]"]:
        assert f"line {len(unclear) + 1}" in refusal(means, *unclear)
