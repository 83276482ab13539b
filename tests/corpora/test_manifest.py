import csv
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmark import LabelSpace
from benchmark.cli.audio import corpus as corpus_command
from benchmark.corpora.describe import describe_corpus
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.tables.columns import read_manifest
from benchmark.corpora.tables.save import saved_frame
from benchmark.corpora.tables.times import seconds
from benchmark.store.entries import Store
from benchmark.store.usage import describe_store
from tests.corpora import trees
from tests.corpora.helpers import as_source, as_target, loaded, manifest, refusal, rows, stems
from tests.corpora.trees import write_audio

CLEAN = "path,speaker,arousal,valence\nwav/a.wav,007,1.5,4\nwav/b.wav,007,5,\nwav/c.wav,007,3,2\n"
FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1.5", "1,5"),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "header": CLEAN.replace(
        "path,speaker,arousal,valence", "File name, Speaker_ID ,ACTIVATION,Valence (1-5)"
    ),
    "titles": 'Ratings; by "path\nvalence\n,,,\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "empty columns": "," + CLEAN.replace("\n", ",,\n,"),
    "joined": CLEAN.replace("wav/c", "path,speaker,arousal,valence\nwav/c"),
    "Windows": CLEAN.replace("wav/", "wav\\"),
    "Windows drive": CLEAN.replace("wav/", "C:\\Users\\me\\corpus\\wav\\"),
    "another machine": CLEAN.replace("wav/", "/content/drive/My Drive/wav/"),
    "another home": CLEAN.replace("wav/", "~/no such corpus/wav/"),
    "two machines": CLEAN.replace("wav/a", "/mnt/corpus/wav/a").replace("wav/b", "\\\\nas\\share\\wav\\b"),
    "missing": CLEAN.replace("5,\n", "5,N/A\n"),
    "unnamed last column": CLEAN.replace("\n", ",x\n").replace("valence,x", "valence,"),
    "short row": CLEAN.replace("5,\n", "5\n"),
    "remark": CLEAN.replace("valence", "valence,remark").replace(",4", ',4,"loud,\nthen soft, then loud"'),
}


@pytest.fixture
def spec(tmp_path):
    return manifest(tmp_path, *CLEAN.splitlines())


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_read_alike(spec, form):
    spec.path.write_bytes(FORMS[form].encode())
    (fold,), _ = as_target(spec)
    assert rows(fold.test) == {
        "wav/a.wav": ("007", 0.125, 0.75, None),
        "wav/b.wav": ("007", 1, None, None),
        "wav/c.wav": ("007", 0.5, 0.25, None),
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("1.5", "1,5"), "line 2: there are more cells"),
        (CLEAN.replace("1.5", "high"), "line 2: 'high'"),
        (CLEAN.replace("1.5", "inf"), "line 2: 'inf'"),
        (CLEAN.replace("007,5", '"007,5'), "line 3: a quotation mark"),
        (CLEAN.replace("007,5", '"007,5').replace(",", ", "), "line 3: a quotation mark"),
        (CLEAN.replace("valence", "valance"), "Did you mean 'valence'?"),
        (CLEAN.replace("valence", "Arousal"), "both mean 'arousal'"),
        (CLEAN.replace("valence", "activation"), "both mean 'arousal'"),
        (CLEAN.replace("path", "where"), "no column named 'path'"),
        (CLEAN.replace("wav/b.wav", ""), "no path in 1 row"),
        ('path,start\nwav/a.wav,900\nwav/b.wav,"1,200"', "start is ambiguous"),
        ("path,start\nwav/a.wav,0:61", "start is not a time"),
        ("path,start\nwav/a.wav,0:00:00:12", "start is not a time"),
        ("path,Start (hh:mm)\nwav/a.wav,0:00", "can't be read as a time"),
        ("path,arousal,\nwav/a.wav,1,5\nwav/b.wav,2", "line 2: there are more cells"),
        ("path,Start (min),End (min)\nwav/a.wav,0,0.01", "'Start (min)' can't be read as a time"),
        ("path,start,duration [ms]\nwav/a.wav,0,1", "'duration [ms]' can't be read as a time"),
        ("path,start_ms,end_ms\nwav/a.wav,0,500", "'start_ms' can't be read as a time"),
        ("path,start,end_sample\nwav/a.wav,0,500", "'end_sample' can't be read as a time"),
        ("path,offset,duration\nwav/a.wav,0.5,0.2", "'offset' can't be read as a time"),
        ("path,start,duration\nwav/a.wav,0.5,0.9", "empty or outside the file"),
        ("path,start,end\nwav/a.wav,0.5,0.2", "empty or outside the file"),
        ("path,start,end\nwav/a.wav,0,900", "empty or outside the file"),
        ("path,split\nwav/a.wav,test\nwav/b.wav,tset", "line 3: 'tset'"),
        ("path,fold\nwav/a.wav,1\nwav/b.wav,", "no fold in 1 row"),
        ("path\n", "lists no clips"),
        ("", "the file is empty"),
    ],
)
def test_mistakes_are_named(spec, text, cause):
    spec.path.write_text(text)
    message = refusal(as_target, spec)
    assert cause in message and "clips.csv" in message


def test_audio_is_found_in_another_case_or_format(tmp_path):
    for name in ("Wav/A.WAV", "Wav/b.1-2.flac", "Wav/c.1-2.ogg", "Wav/cafe\u0301.wav"):
        trees.write_audio(tmp_path / name)
    table = trees.write_lines(
        tmp_path / "m.csv", ["path", "wav/a.wav", "wav/b.1-2.wav", "wav/c.1-2", "Wav/café.wav"]
    )
    folds, _ = as_target(CorpusSpec(corpus="manifest", path=table))
    assert sorted(stems(folds[0].test.clips + folds[0].adapt)) == ["A", "b.1-2", "c.1-2", "cafe\u0301"]


def test_a_missing_file_is_not_replaced_by_one_of_its_name(tmp_path):
    for name in "real/a.wav", "a.wav", "b.wav":
        write_audio(tmp_path / name)
    table = trees.write_lines(tmp_path / "m.csv", ["path", *(f"{tmp_path}/real/{n}.wav" for n in "ab")])
    assert "real/b.wav (line 3)" in refusal(loaded, corpus="manifest", path=table)


def test_segments(tmp_path):
    lines = (
        "path,start,end,arousal",
        "a.wav,,0.25,1",
        "a.wav,0.25,0.75,2",
        "a.wav,0.75,1.04,3",
        "a.wav,0.5,,4",
    )
    (fold,), _ = as_target(manifest(tmp_path, *lines))
    assert [clip.seconds for clip in fold.test.clips] == [0.25, 0.5, 0.25, 0.5]
    assert len({clip.digest for clip in fold.test.clips}) == 4
    assert list(fold.test.table.id) == ["a.wav@0-0.25", "a.wav@0.25-0.75", "a.wav@0.75-1.04", "a.wav@0.5-"]
    assert set(fold.test.table.speaker) == {"recording:a.wav"}


@pytest.mark.parametrize(
    ("header", "cells", "name"),
    [
        ("Start (s),Duration (seconds)", "0.1,0.2", "a.wav@0.1-0.3"),
        ("start,end,duration", "0.1,,0.2", "a.wav@0.1-0.3"),
        ("start,end,duration (ms)", "0.1,0.3,200", "a.wav@0.1-0.3"),
        ("duration (ms)", "1000", "a.wav"),
    ],
)
def test_a_duration_ends_a_segment_that_has_a_start(tmp_path, header, cells, name):
    (fold,), _ = as_target(manifest(tmp_path, f"path,{header}", f"a.wav,{cells}"))
    assert (fold.test.table.id[0], fold.test.clips[0].seconds) == (name, 0.2 if "@" in name else 1)


def identity(clips):
    return [(clip.digest, clip.seconds) for clip in clips]


@pytest.mark.parametrize("name", ["msp_podcast", "iemocap", "msp_improv", "vam", "whiser"])
def test_a_written_manifest_reads_back_the_same(tmp_path, name):
    getattr(trees, f"write_{name.removeprefix('msp_')}")(tmp_path / name)
    original = CorpusSpec(corpus=name, path=tmp_path / name)
    printed = describe_corpus(original, tmp_path, tmp_path / "out/copy.csv")
    assert max(len(line) for line in printed.splitlines() if "copy.csv" not in line) <= 80

    def content(spec):
        if name == "msp_podcast":
            study = as_source(spec)
            return [
                (identity(part.clips), part.table.to_csv()) for part in (study.train, study.dev, study.test)
            ]
        return [(identity(f.adapt + f.test.clips), f.test.table.to_csv()) for f in as_target(spec)[0]]

    assert content(CorpusSpec(corpus="manifest", path=tmp_path / "out/copy.csv", scale=(0, 1))) == content(
        original
    )


def test_the_summary(spec, tmp_path):
    lines = describe_corpus(spec, tmp_path, None).splitlines()
    assert lines[0] == "manifest: 3 clips, rated on 1..5"
    assert " ".join(lines[4].split()) == "test 3 0.00 1 0.54 ± 0.36 0.50 ± 0.25 -"
    assert "No rating of valence: 1 clip." in lines


def test_the_summary_claims_only_what_was_checked(tmp_path):
    def verdict(*lines):
        printed = " ".join(describe_corpus(manifest(tmp_path, *lines), tmp_path, None).split())
        return printed.partition("Checked: ")[2].split("Not checked: ")

    checked, unchecked = verdict("path,speaker,arousal", "a.wav,ann,1", "b.wav,bob,2")
    assert "scale" in checked and "speakers" in checked and "speakers" not in unchecked
    checked, unchecked = verdict("path,emotion", "a.wav,0", "b.wav,sad", "c.wav,joy")
    assert "scale" not in checked and "speakers" not in checked
    assert "speakers" in unchecked and "'0' and 'joy'" in unchecked and "sad" not in unchecked


def test_a_reversed_scale_is_pointed_out(tmp_path):
    cuts = [f"a.wav,{i / 40},{(i + 1) / 40},{1 + i / 10},{5 - i / 10}" for i in range(40)]
    spec = manifest(tmp_path, "path,start,end,arousal,dominance", *cuts)
    assert "correlate at -1.00" in describe_corpus(spec, tmp_path, None)


def test_formulas_and_control_codes_stay_text(tmp_path):
    spec = manifest(tmp_path, "path,id,speaker,arousal,\x1b[2J", "=a.wav,=1+1,@me,1", "b.wav,-2,@me,2")
    out = tmp_path / "out.csv"
    assert "\x1b" not in describe_corpus(spec, tmp_path, out)
    cells = [cell for row in csv.reader(out.read_text().splitlines()) for cell in row]
    assert not any(cell.startswith(("=", "@", "-")) for cell in cells)
    (fold,), _ = as_target(CorpusSpec(corpus="manifest", path=out, scale=(0, 1)))
    assert rows(fold.test) == {"=1+1": ("@me", 0, None, None), "-2": ("@me", 0.25, None, None)}


def test_writing_keeps_what_was_there_and_spares_the_corpus(spec, tmp_path):
    (tmp_path / "link.csv").symlink_to(spec.path)
    shutil.copy(spec.path, tmp_path / "manifest.csv")
    folder = spec.model_copy(update={"path": tmp_path})
    for corpus, name in ((spec, "clips.csv"), (spec, "link.csv"), (folder, "manifest.csv")):
        assert "left as it is" in refusal(describe_corpus, corpus, tmp_path, tmp_path / name)
        assert (tmp_path / name).read_text() == CLEAN
    describe_corpus(spec, tmp_path, tmp_path / "manifest.csv")
    assert [file.read_text() for file in tmp_path.glob("manifest.*.csv")] == [CLEAN]
    assert (tmp_path / "manifest.csv").read_text().startswith("path,id,")


@pytest.mark.parametrize(
    ("first", "second", "why"),
    [
        ("train,1", "train,2", "single speaker"),
        ("train,", "train,", "no rated"),
        ("train,", "dev,", "no rated"),
    ],
)
def test_a_manifest_that_only_suits_a_target_is_checked_as_one(tmp_path, first, second, why):
    lines = "path,speaker,split,arousal", f"a.wav,1,{first}", f"b.wav,1,{second}", "c.wav,2,test,1"
    spec = manifest(tmp_path, *lines, "d.wav,2,test,2")
    printed = " ".join(describe_corpus(spec, tmp_path, None).split())
    assert as_target(spec) and "adapt 2" in printed and "can't be a source" in printed and why in printed
    leaking = manifest(tmp_path, *lines, "d.wav,1,test,2")
    assert "same speaker" in refusal(describe_corpus, leaking, tmp_path, None)


def test_a_segment_that_lacks_its_start_is_counted(tmp_path):
    _, summary = as_target(manifest(tmp_path, "path,start,end", "a.wav,0.2,0.5", "b.wav,n/a,0.5", "c.wav,,"))
    assert "Read from the file's beginning, with no start: 1 segment." in summary["notes"]


@pytest.mark.parametrize(
    ("cells", "times"),
    [
        ("0 days 00:00:00.100000,0 days 00:00:00.400000", (0.1, 0.4)),
        ('"00:00:00,250",0:00.75', (0.25, 0.75)),
        ("0 days,NaT", (0, None)),
        ("0.5,-1", (0.5, None)),
    ],
)
def test_clock_times_and_open_ends(tmp_path, cells, times):
    (row,) = loaded(**manifest(tmp_path, "file,Start (h:mm:ss),end", f"a.wav,{cells}").model_dump()).rows
    assert (row.start, row.end) == times


def test_clock_times_against_pandas():
    for span in pd.to_timedelta(np.random.default_rng(0).integers(2 * 10**11, size=50), "us"):
        assert seconds(str(span)) == seconds(str(span.to_pytimedelta())) == round(span.total_seconds(), 6)


@pytest.mark.parametrize("header", ["Utterance_ID", "id"])
def test_a_column_is_the_id_only_if_it_can_be(tmp_path, header):
    def ids(*cells):
        lines = (f"{name}.wav,{cell}" for name, cell in zip("abcd", cells, strict=False))
        return [row.id for row in loaded(**manifest(tmp_path, f"file,{header}", *lines).model_dump()).rows]

    assert ids(3, 2) == ["3", "2"]
    assert ids(0, 1, 0, 1) == ["a.wav", "b.wav", "c.wav", "d.wav"]
    assert ids(0, 1, 2, 2) == ["a.wav", "b.wav", "c.wav", "d.wav"]
    named = manifest(tmp_path, f"file,{header}", "a.wav,0", "b.wav,0", columns={"id": header})
    assert "duplicate ids" in refusal(loaded, **named.model_dump())


@pytest.mark.parametrize(
    "header", ["Begin Time - ss.msec,End Time - ss.msec", "tmin,tmax", "seg_start,seg_end", "start,t_end"]
)
def test_times_as_annotation_tools_head_them(tmp_path, header):
    (row,) = loaded(**manifest(tmp_path, f"file,{header}", "a.wav,0.25,0.5").model_dump()).rows
    assert (row.start, row.end) == (0.25, 0.5)


@pytest.mark.parametrize("header", ["Begin Time - hh:mm:ss.ms", "segment_start_ms"])
def test_an_unread_time_is_not_passed_over(tmp_path, header):
    spec = manifest(tmp_path, f"file,{header}", "a.wav,250").model_dump()
    assert "can't be read as a time" in refusal(loaded, **spec)
    assert loaded(**spec, columns={"start": None}).rows[0].start is None


@pytest.mark.parametrize(("label", "cells"), [("arousal", "1,3"), ("emotion", "sad,angry")])
def test_raters_under_one_merged_heading_are_not_lost(tmp_path, label, cells):
    def read(cells):
        space = LabelSpace(("arousal",), ("anger", "sadness"))
        return read_manifest(manifest(tmp_path, f"file,{label},", f"a.wav,{cells}").path, {}, space, None)

    assert f"the column after '{label}' holds labels but has no name" in refusal(read, cells)
    assert read("1,too quiet")[1][label] == ["1"]


def test_a_path_made_of_several_columns(tmp_path):
    write_audio(tmp_path / "ann/dia0_utt1.wav")
    columns = {"path": "{speaker}/dia{Dialogue_ID}_utt{Utterance_ID}.mp4"}
    spec = manifest(tmp_path, "Dialogue_ID,Utterance_ID,speaker", "0,1,ann", columns=columns)
    (row,) = loaded(**spec.model_dump()).rows
    assert (row.id, row.speaker, row.others["Dialogue_ID"]) == ("ann/dia0_utt1.mp4", "ann", "0")


def test_dataframes_of_unusual_shapes(tmp_path):
    def read(frame):
        (row,) = loaded(corpus="manifest", path=saved_frame(frame), root=tmp_path, scale=(1, 5)).rows
        return row.speaker, row.labels[0], row.others

    write_audio(tmp_path / "a.wav")
    votes = pd.DataFrame({"path": "a.wav", "rater": [1, 2], "arousal": [1, 3]})
    assert read(votes.pivot(index="path", columns="rater", values=["arousal"])) == ("", 0.25, {})
    clip = {"audio": {"path": "a.wav", "array": np.ones(9)}, "speaker": b"ann", "arousal": "[1. 2. 3.]"}
    assert read(pd.DataFrame([clip])) == ("ann", 0.25, {})
    assert read(pd.DataFrame([{"path": "a.wav", "arousal": "('1', '3')"}])) == ("", 0.25, {})
    assert "holds the audio itself" in refusal(read, pd.DataFrame([{"audio": np.ones(9)}]))
    assert "two columns named 'path'" in refusal(read, votes.set_index(["path", "path"]))
    assert "saved DataFrames" in describe_store(Store.open())


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["a.wav,adapt,soon,0.5,1", "a.wav,test,later,0.5,2"], "start is not a time in 2 rows"),
        (["a.wav,adapt,,,1", "b.wav,tset,,,2"], "split is not"),
        (["a.wav,adapt,,,1", "a.wav,test,,,2"], "They list the same audio"),
        (["a.wav,adapt,,,1", ",test,,,2"], "no path in 1 row"),
    ],
)
def test_a_cause_is_reported_once(tmp_path, lines, cause):
    message = refusal(as_target, manifest(tmp_path, "path,split,start,end,arousal", *lines))
    assert cause in message and "problems:" not in message


def test_the_command_takes_an_entrys_keys(tmp_path, monkeypatch, capsys):
    for take in 1, 2:
        trees.write_audio(tmp_path / f"audio/ann_{take}.wav")
    trees.write_lines(
        tmp_path / "t/m.csv", ["Take,id,Mood,arousal,label,town", "ann_1,x,0,3,W,Bern", "ann_2,y,1"]
    )
    monkeypatch.chdir(tmp_path)
    keys = [
        "columns.path=Take",
        "columns={valence: Mood, id: null}",
        "scale.valence=[-1,1]",
        "rename.W=anger",
    ]
    flags = {"root": Path("audio"), "pattern": "{speaker}_{take}", "attributes": "valence"}
    corpus_command("manifest", Path("t/m.csv"), out=Path("out.csv"), options=keys, **flags)
    assert "2 clips, valence on -1..1" in capsys.readouterr().out
    assert Path("out.csv").read_text().splitlines() == [
        "path,id,speaker,emotion,valence,arousal_in_corpus,id_in_corpus,take,town",
        "audio/ann_1.wav,ann_1,ann,anger,0.5,3,x,1,Bern",
        "audio/ann_2.wav,ann_2,ann,,1.0,,y,2,",
    ]
