"""Classes and other attributes, as tables and readers give them."""

from pathlib import Path

import pytest

from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.describe import describe_corpus
from benchmark.corpora.load import load_corpus
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.tables.names import class_name
from benchmark.support.errors import Problems
from tests.corpora import trees
from tests.corpora.helpers import manifest

CLASSES = LabelSpace((), ("anger", "sadness"))


def read(spec, space=CLASSES):
    problems = Problems()
    return load_corpus(spec, "corpus", Path(), problems, space).rows, " ".join(problems)


def test_spellings_are_united_and_emotions_are_not():
    assert {class_name(text) for text in ("angry", " ANG", "Anger", "ang.")} == {"anger"}
    assert {class_name(text) for text in ("01", "1", "1.0")} == {"1"}
    assert {class_name(text) for text in ("", "N/A", "xxx", "no_agreement")} == {""}
    distinct = "excited", "happy", "calm", "neutral", "A", "anger", "N", "Ärger", "0"
    assert len({class_name(text) for text in distinct} - {""}) == len(distinct)


@pytest.mark.parametrize("header", ["Emotion", "EmoClass", "label", "emotion_label"])
def test_a_class_column_needs_no_scale(tmp_path, header):
    rows, problems = read(manifest(tmp_path, f"path,{header}", "a.wav,Sad", "b.wav,-", scale=None))
    assert ([row.emotion for row in rows], problems) == (["sadness", ""], "")


@pytest.mark.parametrize(
    ("header", "cause"), [("label,class", "both mean"), ("emotoin,x", "mean 'emotion'?")]
)
def test_an_unclear_class_column_matters_only_to_a_study_of_classes(tmp_path, header, cause):
    spec = manifest(tmp_path, f"path,{header}", "a.wav,sad,1")
    assert cause in read(spec)[1] and not read(spec, LabelSpace())[1]


def test_any_column_can_be_an_attribute(tmp_path):
    spec = manifest(tmp_path, "path,Voice quality (1-5),activation,length,arousal", "a.wav,2,3,4,5")
    (row,), problems = read(spec, LabelSpace(("length", "arousal", "voice_quality", "activation")))
    assert (row.labels, problems) == ([0.75, 1, 0.25, 0.5], "")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("iemocap", {"01F_impro09_M900": "anger", "01F_impro09_F900": "", "05M_impro09_F900": "excitement"}),
        ("msp_podcast", {"9001_0007": "anger", "0007_0002": "", "9002_0001": "other", "3_0002": "happiness"}),
        ("msp_improv", {"F02-S-FM01": "anger", "S05S-M02-P-MF03": "", "S04H-M03-T-FM02": "sadness"}),
        ("whiser", {"999-001.1-2_7": "neutral"}),
    ],
)
def test_published_corpora_give_their_rated_classes(tmp_path, name, expected):
    getattr(trees, f"write_{name.removeprefix('msp_')}")(tmp_path, filler=False)
    rows, _ = read(CorpusSpec(corpus=name, path=tmp_path))
    assert {end: row.emotion for row in rows for end in expected if row.id.endswith(end)} == expected


def test_the_real_emotale_has_five_equal_classes(emotale):
    emotions = [row.emotion for row in read(CorpusSpec(corpus="emotale", path=emotale))[0]]
    assert [emotions.count(name) for name in ("anger", "boredom", "happiness", "neutral", "sadness")] == [
        160
    ] * 5


def test_classes_and_other_attributes_are_shown_and_written(tmp_path):
    spec = manifest(tmp_path, "path,speaker,emotion,warmth", "a.wav,1,ANG,1", "b.wav,1,angry,3", "c.wav,1,,5")
    printed = " ".join(describe_corpus(spec, tmp_path, tmp_path / "out.csv", ("warmth",)).split())
    assert "0.50 ± 0.41" in printed and "anger 2" in printed and "No class: 1 clip." in printed
    rows, _ = read(
        CorpusSpec(corpus="manifest", path=tmp_path / "out.csv", scale=(0, 1)), LabelSpace(("warmth",))
    )
    assert [(row.emotion, *row.labels) for row in rows] == [("anger", 0), ("anger", 0.5), ("", 1)]
