"""The recipe entry that is printed for a table or folder that is not understood."""

import re

import pytest

from benchmark import UserError
from benchmark.corpora.describe import describe_corpus
from benchmark.corpora.spec import CorpusSpec
from benchmark.recipe.load import load_recipe
from tests.corpora.helpers import loaded, refusal
from tests.corpora.trees import write_audio, write_lines


def pasted(path, **keys):
    try:
        printed = describe_corpus(CorpusSpec(corpus="manifest", path=path, **keys), path, None)
    except UserError as error:
        printed = str(error)
    (entry,) = re.findall(r"^ *(my_.*)$", printed, re.MULTILINE)
    lines = ["source: synthetic", "upstreams: [fbank]", "targets:", f"  {entry}"]
    (spec,) = load_recipe(write_lines(path.parent / "elsewhere/r.yaml", lines)).targets.values()
    return loaded(**spec.model_dump()).rows


@pytest.mark.parametrize(
    "header",
    [
        "Take: #1;Actor;Arousal mean;Arousal SD;valance;Feels",
        "file;spkr;arousal [Ann];x;valence_avg;no",
    ],
)
def test_for_a_table(tmp_path, header):
    for name in "a", "b":
        write_audio(tmp_path / f"my audio/{name}.wav")
    table = write_lines(
        tmp_path / "tables/it's {1}.csv", [header, "a;ann;1;0,3;-1;sad", "b;bob;4;0;0,5;angry"]
    )
    rows = pasted(table, **{"scale": {"arousal": (1, 5), "valence": (-1, 1)}} if "file" in header else {})
    assert [(row.speaker, *row.labels[:2], row.emotion) for row in rows] == [
        ("ann", 0, 0, "sadness"),
        ("bob", 0.75, 0.75, "anger"),
    ]


@pytest.mark.parametrize("keys", [{}, {"pattern": "{speaker}-*"}])
def test_for_a_folder(tmp_path, keys):
    for name in "Actor_01/7_sad_x.wav", "Actor_02/8_angry_y.wav":
        write_audio(tmp_path / "films" / name)
    rows = pasted(tmp_path / "films", **keys)
    assert [(row.speaker, row.emotion) for row in rows] == [("Actor_01", "sadness"), ("Actor_02", "anger")]


def test_none_for_a_table_without_a_header(tmp_path):
    for name in "a", "b":
        write_audio(tmp_path / f"{name}.wav")
    table = write_lines(tmp_path / "m.csv", ["a.wav,sad", "b.wav,angry"])
    assert refusal(loaded, corpus="manifest", path=table).endswith("found: a.wav, sad")


def test_serial_numbers_find_audio_only_within_the_tables_folder(tmp_path):
    for name in "1", "2":
        write_audio(tmp_path / f"unrelated/{name}.wav")
    lines = ["No,Feels", "1,sad", "2,angry"]
    apart = write_lines(tmp_path / "mine/m.csv", lines)
    assert "unrelated" not in refusal(loaded, corpus="manifest", path=apart)
    assert [row.emotion for row in pasted(write_lines(tmp_path / "m.csv", lines))] == ["sadness", "anger"]


def test_for_classes_inside_longer_labels(tmp_path):
    for name in "a", "b":
        write_audio(tmp_path / f"{name}.wav")
    table = write_lines(tmp_path / "m.csv", ["labels,path", "female_angry,a.wav", "male_sad,b.wav"])
    assert [row.emotion for row in pasted(table)] == ["anger", "sadness"]


def test_without_labels_the_other_columns_are_shown(tmp_path):
    write_audio(tmp_path / "a.wav")
    table = write_lines(tmp_path / "m.csv", ["path,Gefühl", "a.wav,Wut"])
    advice = " ".join(loaded(corpus="manifest", path=table).advice)
    assert "Gefühl ('Wut')" in advice and "columns: {emotion:" in advice
