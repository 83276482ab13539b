import shutil
import subprocess
import sys

import numpy as np
import pytest

from benchmark import ATTRIBUTES
from benchmark.corpora.design import Design
from benchmark.corpora.locate import MissingCorpora, locate_all
from benchmark.corpora.spec import CorpusSpec
from tests.corpora import trees
from tests.corpora.helpers import as_source, as_target, loaded, one_source, refusal, rows, stems


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"table": "label/labels_concensus.csv", "dev": "Validation", "audio": "Audio"},
        {"table": "labels/labels_concensus.csv"},
        {"table": "Labels/Labels/labels_consensus.csv"},
    ],
)
def test_podcast(tmp_path, layout):
    trees.write_podcast(tmp_path / "MSP-PODCAST-Publish", filler=False, **layout)
    study = as_source(CorpusSpec(corpus="msp_podcast", path=tmp_path))
    assert rows(study.train) == {
        "MSP-PODCAST_9001_0007": ("9017", 0.8, 0.2, 0.75),
        "MSP-PODCAST_9001_0007_0002": ("recording:MSP-PODCAST_9001", 0.25, 0.5, 0.4),
        "MSP-PODCAST_9002_0001": ("recording:MSP-PODCAST_9002", 0, 1, 0.5),
    }
    assert rows(study.dev) == {
        "MSP-PODCAST_9003_0001": ("9019", 0.2, 0.25, 0.3),
        "MSP-PODCAST_9003_0002": ("9019", 0.75, 0.8, 0.6),
    }
    assert rows(study.test) == {
        "MSP-PODCAST_9004_0001": ("9020", 1, 0, 1),
        "MSP-PODCAST_9004_0002": ("9020", 0.1, 0.3, 0.2),
    }
    assert [clip.seconds for clip in study.dev.clips] == [0.3, 0.3]
    assert study.summaries["source"]["notes"] == [
        "Not used: 2 clips of Test2.",
        "Found in another format or letter case: 1 clip.",
        "Left out 1 row without audio: MSP-PODCAST_9002_0002.",
        "Repeats of another clip's audio: 1 clip.",
        "Left out of train: 1 clip whose audio is in test.",
    ]


def test_podcast_test_sets(tmp_path):
    table = trees.write_podcast(tmp_path, filler=False) / "Labels/labels_consensus.csv"
    spec = CorpusSpec(corpus="msp_podcast", path=tmp_path)
    second = as_source(CorpusSpec(corpus="msp_podcast", path=tmp_path, test="Test2"))
    assert stems(second.test.clips) == ["MSP-PODCAST_9005_0001", "MSP-PODCAST_9005_0002"]
    edit(table, "Test1", "Test")
    assert stems(as_source(spec).test.clips) == ["MSP-PODCAST_9004_0001", "MSP-PODCAST_9004_0002"]
    edit(table, "Test2", "Test9")
    assert "line 11: Split_Set is 'Test9'" in refusal(as_source, spec)
    trees.write_lines(table, [line for line in table.read_text().splitlines() if ",Test" not in line])
    assert as_source(spec).test is None  # a challenge pack


def test_an_incomplete_or_doubled_podcast_is_refused(tmp_path):
    root = trees.write_podcast(tmp_path / "1.11", filler=False)
    spec = CorpusSpec(corpus="msp_podcast", path=tmp_path)
    assert "Remove `scale`" in refusal(as_source, spec.model_copy(update={"scale": (1, 10)}))
    (root / "Audios/MSP-PODCAST_9001_0007.wav").unlink()
    assert "the audio of 2 rows is missing" in refusal(as_source, spec)
    shutil.copytree(root, tmp_path / "2.0")
    assert "Set `path` to one release" in refusal(as_source, spec)
    shutil.rmtree(root / "Labels")  # the table of release 1.6 must not stand in
    assert "Found no labels_consensus.csv" in refusal(as_source, spec.model_copy(update={"path": root}))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_iemocap(tmp_path, ending):
    trees.write_iemocap(tmp_path / "IEMOCAP_full_release", ending, filler=False)
    (early, late), summary = as_target(CorpusSpec(corpus="iemocap", path=tmp_path))
    assert rows(early.test) == {
        "Ses01F_impro09_F900": ("Ses01F", 0.5, 1, 0.5),
        "Ses01F_impro09_M900": ("Ses01M", 0.875, 0.125, 0.75),
        "Ses02M_impro09a_F900": ("Ses02F", 0.375, 0.25, 0),
        "Ses03M_script09_1_M900": ("Ses03M", 0.5, 0.75, 0.375),
    }
    assert rows(late.test) == {
        "Ses04F_script09_1b_M900": ("Ses04M", 0.25, 0.5, 0.25),
        "Ses05M_impro09_F900": ("Ses05F", 1, 1, 0.625),
    }
    assert (early.adapt, late.adapt) == (late.test.clips, early.test.clips)
    assert summary["notes"] == ["Clipped 2 stray ratings to 1..5."]


def test_a_damaged_iemocap_is_refused(tmp_path):
    spec = CorpusSpec(corpus="iemocap", path=trees.write_iemocap(tmp_path, filler=False))
    labels = tmp_path / "Session1/dialog/EmoEvaluation/Ses01F_impro09.txt"
    edit(labels, "5.5000", "7.0000")
    (tmp_path / "Session5/sentences/wav/Ses05M_impro09/Ses05M_impro09_F900.wav").unlink()
    message = refusal(as_target, spec)
    assert "valence 7" in message and "Ses05M_impro09_F900.wav" in message
    shutil.rmtree(tmp_path / "Session4")
    assert "Unpack all five sessions" in refusal(as_target, spec)
    edit(labels, "7.0000, ", "")
    assert "Ses01F_impro09.txt, line 8" in refusal(as_target, spec)


@pytest.mark.parametrize("layout", [{}, {"table": "Evalution.txt", "audio": "", "ending": "\r\n"}])
def test_improv(tmp_path, layout):
    trees.write_improv(tmp_path / "MSP-IMPROV", filler=False, **layout)
    (fold,), _ = as_target(CorpusSpec(corpus="msp_improv", path=tmp_path))
    assert rows(fold.test) == {
        "MSP-IMPROV-S21A-F02-S-FM01": ("F02", 0.8, 0.15, 0.8),
        "MSP-IMPROV-S05S-M02-P-MF03": ("M02", 0.15, 0.35, None),
        "MSP-IMPROV-S04H-M03-T-FM02": ("M03", 0, 0.25, 0.25),
    }
    assert stems(fold.adapt) == ["MSP-IMPROV-S01N-F04-R-FF01", "MSP-IMPROV-S02A-M06-S-MF01"]


def test_improv_that_was_reversed_already_is_refused(tmp_path):
    turns = [("A", 3.24), ("S", 2.28)] * 100
    lines = [
        f"UTD-IMPROV-S01A-F01-S-FM{i}.avi; {c}; A:{a}; V:2; D:3 ; N:3;" for i, (c, a) in enumerate(turns)
    ]
    trees.write_lines(tmp_path / "Evaluation.txt", lines)
    assert "reversed already" in refusal(as_target, CorpusSpec(corpus="msp_improv", path=tmp_path))


def test_improv_as_a_source_trains_on_the_later_sessions(tmp_path):
    study = as_source(CorpusSpec(corpus="msp_improv", path=trees.write_improv(tmp_path)))
    sessions = [{name[2] for name in split.table.speaker} for split in (study.train, study.dev, study.test)]
    assert (sessions[0] | sessions[1], sessions[2]) == (set("456"), set("123"))


def test_vam_as_shipped(tmp_path):
    spec = CorpusSpec(corpus="vam", path=trees.write_vam(tmp_path, filler=False))
    folds, summary = as_target(spec)
    assert sorted((rows(fold.test) for fold in folds), key=min) == [
        {"Satz01001": ("01", 0.75, 0, 0.5), "Satz01002": ("01", 0.25, 0.5, 1)},
        {"Satz20001": ("20", 1, 0.25, 0.75), "Satz20002": ("20", 0.5, 1, 0)},
    ]
    assert summary["notes"] == []
    assert "don't apply" in refusal(as_target, CorpusSpec(corpus="vam", path=tmp_path, pattern="{speaker}"))
    (tmp_path / "data/Sprecher01/Satz01001.wav").unlink()
    assert "the audio of 1 row is missing" in refusal(as_target, spec)
    (tmp_path / "data/Sprecher20/Satz20001.ewe").unlink()
    assert "Satz20001.wav has no .ewe file" in refusal(as_target, spec)


@pytest.mark.parametrize("text", ["", "0 0", "0 0 0 0", "0 1.5 0", "0 NaN 0", "0,1,0,1", "V 0 0 0"])
def test_vam_refuses_what_is_not_three_ratings(tmp_path, text):
    spec = CorpusSpec(corpus="vam", path=trees.write_vam(tmp_path, filler=False))
    (tmp_path / "data/Sprecher20/Satz20002.ewe").write_text(text)
    assert "Satz20002.ewe does not hold exactly three numbers" in refusal(as_target, spec)


def test_a_manifest_in_vams_folder_comes_first(tmp_path):
    spec = CorpusSpec(corpus="vam", path=trees.write_vam_manifest(trees.write_vam(tmp_path, filler=False)))
    folds, _ = as_target(spec)
    assert sorted((rows(fold.test) for fold in folds), key=min) == [
        {"wav/a.wav": ("007", 0.75, 0, 0.5), "wav/b.wav": ("007", 0.25, 0.5, 1)},
        {"wav/c.wav": ("8", 1, 0.25, 0.75), "wav/d.wav": ("8", 0.5, 1, 0)},
    ]
    (tmp_path / "manifest.csv").unlink()
    shutil.rmtree(tmp_path / "data")
    assert "Found no .ewe files and no manifest.csv" in refusal(as_target, spec)


@pytest.mark.parametrize("audio", ["Annotation_wav_files", "wav"])
def test_whiser(tmp_path, audio):
    folds, _ = as_target(CorpusSpec(corpus="whiser", path=trees.write_whiser(tmp_path, audio, filler=False)))
    assert rows(*(fold.test for fold in folds)) == {
        "999-001.1-2_7": ("recording:999-001", 0.4, 0.5, 0.6),
        "999-001.1-2_8": ("recording:999-001", 0.2, 0.75, 0),
        "rmn_e999a_01.1-2_45": ("recording:rmn_e999a_01", 0.6, 0.25, 1),
        "rmn_e999a_02.1-2_1": ("recording:rmn_e999a_02", 0.7, 0.3, 0.8),
        "rmn_e999b.1-2_3": ("recording:rmn_e999b", 0, 0.5, 0.2),
    }
    for together in ({"999-001.1-2_7", "999-001.1-2_8"}, {"rmn_e999a_01.1-2_45", "rmn_e999a_02.1-2_1"}):
        assert any(together <= set(fold.test.table.id) for fold in folds)


def test_no_turn_of_iemocap_is_lost_with_its_line_or_file(tmp_path):
    root = trees.write_iemocap(tmp_path, filler=False)
    file = root / "Session1/dialog/EmoEvaluation/Ses01F_impro09.txt"
    file.write_text(file.read_text().replace("\n[", "\n ["))
    assert len(loaded(corpus="iemocap", path=root).rows) == 6
    file.write_text("")
    assert "Ses01F_impro09.txt lists no turns" in refusal(loaded, corpus="iemocap", path=root)


def test_emotale_in_its_makers_layout(tmp_path):
    lines = ["file,a1_A,a1_V,a1_D,a1_cat,a2_A,a2_V,a2_D,a2_cat,a3_A,a3_V,a3_D,a3_cat,gt_emotion"]
    for name in (f"{language}_{speaker}" for language in ("DK", "EN") for speaker in ("009", "010", "012")):
        lines += [f"{name}_A_1.wav,4,1,5,A,4.5,2,5,A,5,3,,A,A", f"{name}_S_1.wav,1,1,2,S,1,1,2,S,1,1,2,S,S"]
    for line in lines[1:]:
        trees.write_audio(tmp_path / "EmoTale/wav" / line.partition(",")[0], 48_000, channels=2)
    trees.write_lines(tmp_path / "EmoTale/annotations.csv", lines)
    trees.write_lines(tmp_path / "EmoTale/speaker_info.csv", ["speaker,gender,age", "12,F,40"])
    english, danish = (CorpusSpec(corpus="emotale", language=language) for language in ("en", "da"))
    study = one_source(english, {"danish": danish}, tmp_path)
    assert rows(study.train) == {"EN_009_A_1": ("009", 0.875, 0.25, 1), "EN_009_S_1": ("009", 0, 0, 0.25)}
    assert stems(study.targets["danish"][0].adapt) == ["DK_009_A_1", "DK_009_S_1", "DK_010_A_1", "DK_010_S_1"]
    passed_on = next(
        row.others for row in loaded(corpus="emotale", path=tmp_path).rows if row.id == "DK_012_A_1"
    )
    assert [passed_on[key] for key in ("language", "sentence", "gender", "age")] == [
        "da",
        "1",
        "female",
        "40",
    ]
    trees.write_lines(tmp_path / "EmoTale/annotations.csv", [line.partition(",")[0] for line in lines])
    (unrated,), summary = as_target(danish.model_copy(update={"path": tmp_path}))
    assert unrated.test.clips == study.targets["danish"][0].test.clips
    assert summary["notes"] == ["No ratings: its clips are predicted, but can't be scored."]


def test_the_real_emotale(emotale):
    english, danish = (CorpusSpec(corpus="emotale", language=language) for language in ("en", "da"))
    study = one_source(english, {"danish": danish}, emotale.parent)
    assert study.summaries["source"]["clips"] == {"train": 200, "dev": 50, "test": 100}
    assert study.summaries["danish"]["clips"] == {"adapt": 250, "test": 200}
    assert set(study.targets["danish"][0].test.table.speaker) == {f"0{n}" for n in range(12, 20)}
    both = as_source(CorpusSpec(corpus="emotale", path=emotale))
    labels = np.concatenate([split.table[list(ATTRIBUTES)] for split in (both.train, both.dev, both.test)])
    assert labels.mean(axis=0) == pytest.approx([0.4883, 0.4020, 0.4535], abs=1e-4)


def test_missing_corpora_are_named_together(tmp_path):
    (tmp_path / "vam").mkdir()
    names = {"source": "msp_podcast", "vam": "vam", "acted": "iemocap", "made": "synthetic"}
    with pytest.raises(MissingCorpora) as caught:
        locate_all(Design(corpora={key: CorpusSpec(corpus=name) for key, name in names.items()}), tmp_path)
    assert caught.value.keys == ["source", "acted"]
    for expected in (str(tmp_path / "msp_podcast"), "lab-msp.com", str(tmp_path / "iemocap"), "sail.usc.edu"):
        assert expected in str(caught.value)


def test_a_release_is_found_under_the_name_that_it_unpacks_to(tmp_path):
    design = Design(corpora={name: CorpusSpec(corpus=name) for name in ("iemocap", "msp_podcast")})
    for name in "IEMOCAP_full_release", "MSP-PODCAST-Publish-1.11":
        (tmp_path / name).mkdir()
        (tmp_path / f"{name}.tar.gz").touch()
    assert [path.name for path in locate_all(design, tmp_path).values()] == [
        "IEMOCAP_full_release",
        "MSP-PODCAST-Publish-1.11",
    ]
    (tmp_path / "MSP-PODCAST-Publish-2.0").mkdir()
    assert "may both be msp_podcast" in refusal(locate_all, design, tmp_path)


def test_locating_imports_nothing_heavy(tmp_path):
    code = """
import sys, pathlib
from benchmark.corpora.locate import *
names = "msp_podcast msp_improv iemocap vam whiser emodb ravdess nemo tess crema_d ased urdu quechua".split()
try:
    locate_all(Design(corpora={name: CorpusSpec(corpus=name) for name in names}), pathlib.Path())
except MissingCorpora:
    print({"pandas", "scipy", "torch"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "set()\n"


def test_wrong_keys_get_suggestions(tmp_path):
    specs = {
        "source": CorpusSpec(corpus="emotale", langauge="en"),
        "a": CorpusSpec(corpus="vam", chanel="tape"),
        "b": CorpusSpec(corpus="iemocapp"),
    }
    message = refusal(locate_all, Design(corpora=specs), tmp_path)
    assert all(f"Did you mean '{name}'?" in message for name in ("language", "channel", "iemocap"))
    with pytest.raises(ValueError, match="Did you mean 'telephone'"):
        CorpusSpec(corpus="vam", channel="telefone")
    with pytest.raises(ValueError, match="lowest rating"):
        CorpusSpec(corpus="vam", scale=(5, 1))


def test_a_reader_in_a_local_file(tmp_path):
    plugin = tmp_path / "mine.py"
    plugin.write_text("""
import pandas as pd
from benchmark import Reader

class Mine(Reader):
    scale = (0, 10)

    def __init__(self, step: int = 1):
        self.step = step

    def read(self, path):
        names = sorted(file.name for file in path.glob("*.wav"))[:: self.step]
        return pd.DataFrame({"path": names, "speaker": 3, "valence": [int(name[0]) for name in names]})
""")
    for rating in range(3):
        trees.write_audio(tmp_path / f"{rating}.wav")
    (fold,), _ = as_target(CorpusSpec(corpus=f"{plugin}:Mine", path=tmp_path, step=2))
    assert rows(fold.test) == {"0.wav": ("3", None, 0, None), "2.wav": ("3", None, 0.2, None)}
    broken = CorpusSpec(corpus=f"{plugin}:Mine", path=tmp_path, step=0)
    assert "targets.target: the reader" in refusal(as_target, broken)


CALLS = """
import pandas as pd

from benchmark import Reader


class Calls(Reader):
    scale = (0, 10)
    obtain = "Ask the support team for the call archive."

    def read(self, path):
        table = pd.read_json(path / "ratings.jsonl", lines=True, dtype=False)
        return table.rename(columns={"audio": "path", "caller": "speaker", "mood": "valence"})
"""


def test_a_reader_of_one_attribute_keeps_speakers_as_text(tmp_path):
    (tmp_path / "calls.py").write_text(CALLS)
    lines = [f'{{"audio": "{mood}.wav", "caller": "007", "mood": {mood}}}' for mood in (2, 9)]
    trees.write_lines(tmp_path / "ratings.jsonl", lines)
    for name in ("2.wav", "9.wav"):
        trees.write_audio(tmp_path / name)
    (fold,), _ = as_target(CorpusSpec(corpus=f"{tmp_path}/calls.py:Calls", path=tmp_path))
    assert rows(fold.test) == {"2.wav": ("007", None, 0.2, None), "9.wav": ("007", None, 0.9, None)}
