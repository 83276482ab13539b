"""One table in every format, a Hugging Face audio folder, and a DataFrame."""

import json
from datetime import time

import pandas as pd
import pytest
from openpyxl import Workbook

import benchmark
from benchmark.recipe.load import load_recipe
from tests.corpora.helpers import loaded, refusal
from tests.corpora.trees import write_audio, write_lines

FRAME = pd.DataFrame(
    {
        "file": ["wav/é.wav", "wav/b.wav"],
        "speaker": ["Zoë", "007"],
        "arousal": [1.5, None],
        "emotion": ["sad", "Angry"],
        "age": [None, 30],
    }
)
CLIPS = [("wav/é.wav", "Zoë", 0.125, "sadness", None), ("wav/b.wav", "007", None, "anger", "30")]
TEXT = {"index": False, "float_format": "%g"}
WRITERS = {
    "utf8.csv": lambda path: FRAME.to_csv(path, **TEXT),
    "windows.csv": lambda path: FRAME.to_csv(path, sep=";", encoding="cp1252", **TEXT),
    "unicode.txt": lambda path: FRAME.to_csv(path, sep="\t", encoding="utf-16", **TEXT),
    "book.xlsx": lambda path: FRAME.to_excel(path, startrow=2, startcol=1),
    "lines.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "array.json": lambda path: FRAME.to_json(path, orient="records", indent=1),
    "columns.json": FRAME.to_json,
    "wrapped.json": lambda path: FRAME.to_json(path, orient="table", index=False, indent=1),
    "keyed.json": lambda path: FRAME.set_index("file").to_json(path, orient="index", indent=1),
    "table.parquet": FRAME.to_parquet,
    "delta.parquet": lambda path: FRAME.to_parquet(
        path,
        use_dictionary=["speaker"],
        column_encoding={"file": "DELTA_BYTE_ARRAY", "emotion": "DELTA_LENGTH_BYTE_ARRAY"},
    ),
    "indexed.parquet": FRAME.set_index("file").to_parquet,
}


def read(path, **keys):
    return loaded(corpus="manifest", path=path, scale=(1, 5), **keys)


def clips(corpus):
    return [
        (r.id, r.speaker, None if pd.isna(r.labels[0]) else r.labels[0], r.emotion, r.others.get("age"))
        for r in corpus.rows
    ]


@pytest.fixture
def folder(tmp_path):
    for name in FRAME["file"]:
        write_audio(tmp_path / name, seconds=2)
    return tmp_path


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_reads_alike(folder, name):
    WRITERS[name](folder / name)
    corpus = read(folder / name)
    assert clips(corpus) == CLIPS
    assert ("Windows-1252" in " ".join(corpus.notes)) == (name == "windows.csv")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.xlsx", b"path\na.wav", "can't be read as a workbook"),
        ("m.xls", b"", "Save it as .xlsx"),
        ("m.parquet", b"path\na.wav", "can't be read as Parquet"),
        ("m.jsonl", b'{"path": "a.wav"}\n\n{"path": "b.wav",}', "line 3: not valid JSON"),
        ("m.jsonl", b'{"path": "a.wav"}\n"b.wav"', "line 2: expected an object"),
        ("m.json", b'{"a": {"path": "a.wav"}, "a": {"path": "b.wav"}}', "'a' appears twice"),
        ("m.json", b'{\n"a": {"path": "a.wav"},\n"b": {"path" "b.wav"}\n}', "line 3: not valid JSON"),
        ("m.jsonl", b"\n", "the file is empty"),
        ("m.csv", b"path\n\x81\x8d.wav", "Save it as 'CSV UTF-8'"),
    ],
)
def test_a_file_that_is_not_of_its_format(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in refusal(read, tmp_path / name)


def test_a_workbooks_sheets_merged_cells_and_times(folder):
    book = Workbook()
    book.active.append(["file", "the clip's name"])
    sheet = book.create_sheet("first")
    for row in ["file", "speaker", "start"], ["wav/é.wav", 7, time(0, 0, 1, 500_000)], ["wav/b.wav"]:
        sheet.append(row)
    sheet.merge_cells("B2:B3")
    book.save(path := folder / "m.xlsx")
    assert [(row.speaker, row.start) for row in read(path).rows] == [("7", 1.5), ("7", None)]
    book.copy_worksheet(sheet).delete_rows(3)
    book.save(path)
    assert "first and first Copy" in refusal(read, path)
    assert len(read(path, sheet="first").rows) == 2
    assert "Did you mean 'first'?" in refusal(read, path, sheet="frist")
    sheet["C3"] = "=1/2"
    book.save(path)
    assert "the formula in C3 has never been computed" in refusal(read, path, sheet="first")


@pytest.mark.parametrize("indent", [None, 2])
def test_json_keyed_by_clip(folder, indent):
    record = {"x": {"wav": "{data_root}/wav/b.wav", "emo": "sad"}, "007": {"wav": "{data_root}/wav/é.wav"}}
    write_lines(folder / "m.json", [json.dumps(record, indent=indent)])
    assert [(row.id, row.emotion) for row in read(folder / "m.json").rows] == [("x", "sadness"), ("007", "")]


@pytest.mark.parametrize("test", [{"b": {"path": "b"}}, [{"path": "b"}], ["b.wav"], {"b.wav": "sad"}])
def test_json_with_clips_under_several_keys_is_refused(folder, test):
    write_lines(folder / "m.json", [json.dumps({"train": [{"path": "wav/b.wav"}], "test": test})])
    assert "train and test" in refusal(read, folder / "m.json")


def test_json_names_what_lies_beside_its_records(folder):
    write_lines(folder / "m.json", [json.dumps({"data": [{"path": "wav/b.wav"}], "held_out": ["c"]})])
    assert "held_out" in " ".join(read(folder / "m.json").notes)


def test_one_json_record_with_a_nested_list(folder):
    write_lines(folder / "m.json", [json.dumps({"path": "wav/b.wav", "segs": [{"word": "no"}]})])
    assert [row.id for row in read(folder / "m.json").rows] == ["wav/b.wav"]


def test_nested_values(folder):
    record = {"audio": {"path": "wav/b.wav", "bytes": None}, "arousal": [1, 2, 3], "label": ["sad"]}
    pd.DataFrame([record]).to_parquet(folder / "m.parquet")
    for path in write_lines(folder / "m.jsonl", [json.dumps(record)]), folder / "m.parquet":
        assert clips(read(path)) == [("wav/b.wav", "", 0.25, "sadness", None)]
    pd.DataFrame([{"audio": {"path": "b.wav", "bytes": b"RIFF"}}]).to_parquet(path)
    assert "holds the audio itself" in refusal(read, path)


def test_an_audio_folder_with_metadata_in_its_splits(tmp_path):
    for name in "train/sad/a.wav", "train/sad/extra.wav", "validation/happy/a.wav":
        write_audio(tmp_path / "data" / name)
    write_lines(tmp_path / "data/train/metadata.csv", ["file_name,arousal", "sad/a.wav,1"])
    dev = write_lines(tmp_path / "data/validation/metadata.jsonl", ['{"file_name": "happy/a.wav", "age": 9}'])
    corpus = read(tmp_path)
    assert clips(corpus) == [
        ("data/train/sad/a.wav", "", 0, "sadness", None),
        ("data/validation/happy/a.wav", "", None, "happiness", "9"),
    ]
    assert [row.split for row in corpus.rows] == ["train", "dev"]
    assert "Left out 1 file that the metadata does not list" in " ".join(corpus.notes)
    write_lines(dev, ['{"file_name": "happy/a.wav", "arousal": 9}'])
    assert "line 1 of data/validation/metadata.jsonl: arousal 9" in refusal(read, tmp_path)
    dev.write_text("")
    assert "the file is empty" in refusal(read, tmp_path)


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (["eval/Angry", "train/sleepy"], [("test", "anger"), ("train", "sleepy")]),
        (["train/angry", "train/sad"], [("", "anger"), ("", "sadness")]),
        (["ann", "bob"], [("", ""), ("", "")]),
        (["ann", "dev", "val"], [("", "")] * 3),
        (["angry/train", "sad/test"], [("train", "anger"), ("test", "sadness")]),
    ],
)
def test_subfolders_give_splits_and_classes(tmp_path, folders, expected):
    for name in folders:
        write_audio(tmp_path / name / "a.wav")
    write_lines(tmp_path / "metadata.csv", ["LJ001|not an audio folder's"])
    assert [(row.split, row.emotion) for row in read(tmp_path).rows] == expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("Evaluation test train", "dev test train"),
        ("dev eval train", "dev test train"),
        ("eval train", "test train"),
        ("Testing_set train-data val", "test train dev"),
        ("dev eval test", None),
        ("holdout test train", None),
    ],
)
def test_split_words_mean_the_same_in_folders_patterns_and_columns(tmp_path, words, expected):
    for word in words.split():
        write_audio(tmp_path / "all" / word / "a.wav")
    table = write_lines(tmp_path / "m.csv", ["path,split", *(f"all/{w}/a.wav,{w}" for w in words.split())])
    for path, keys in (tmp_path / "all", {}), (tmp_path / "all", {"pattern": "{split}/*"}), (table, {}):
        if expected:
            assert [row.split for row in read(path, **keys).rows] == expected.split()
        else:
            assert "split is not train, dev, test or adapt in 1 row" in refusal(read, path, **keys)


def recipe_with(**target):
    return {
        "source": {"corpus": "synthetic", "clips": 20},
        "targets": target,
        "upstreams": ["fbank"],
        "strategies": [{"name": "ridge", "downstream": "ridge"}],
        "seeds": [0],
    }


def test_a_frame_in_audformats_layout(folder, monkeypatch):
    monkeypatch.chdir(folder)
    times = {"start": pd.to_timedelta([0.5, 0], "s"), "end": pd.to_timedelta([1.5, None], "s")}
    frame = FRAME.drop(columns="arousal").assign(**times).set_index(["file", "start", "end"])
    spec = load_recipe(recipe_with(calls=frame.astype("category"))).targets["calls"]
    assert [(row.start, row.clip.seconds) for row in loaded(**spec.model_dump()).rows] == [(0.5, 1), (0, 2)]
    assert "two columns named 'age'" in refusal(load_recipe, recipe_with(calls=FRAME[["age", "age"]]))
    assert "lists no clips" in refusal(load_recipe, recipe_with(calls=FRAME[:0]))


@pytest.mark.usefixtures("no_figures")
def test_a_frame_runs_as_its_file_does_and_its_record_runs_again(folder, monkeypatch):
    monkeypatch.chdir(folder)
    write_audio(folder / "other.wav")
    frame, spare = FRAME.assign(arousal=[1, 4]), pd.DataFrame({"path": ["other.wav"]})
    frame.to_csv("m.csv", **TEXT)
    first = benchmark.run(recipe_with(calls={"path": frame, "scale": [1, 5], "adapt": spare}))
    entry = {"corpus": "manifest", "path": folder / "m.csv", "scale": [1, 5], "adapt": folder / "other"}
    recorded = json.loads((first.folder / "run.json").read_text())["recipe"]
    write_audio(folder / "other/a.wav")
    monkeypatch.chdir(folder / "wav")
    for again in recorded, recipe_with(calls=entry):
        assert benchmark.run(again).predictions.equals(first.predictions)
