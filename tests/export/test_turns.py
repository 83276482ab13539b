import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from benchmark.audio.decode import read_start
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.segment.cut import segment
from benchmark.export.turns import turns_of
from tests.calls import RATE, TURNS, sides, write_call
from tests.corpora.helpers import as_target, manifest, refusal


def placed(clips):
    return np.array([(clip.file_channel or 0, clip.start, clip.end) for clip in clips])


def rttm(name, *turns):
    lines = (
        f"SPEAKER {file} {channel} {start} {seconds} <NA> <NA> {who} <NA> <NA>\n"
        for file, channel, start, seconds, who in turns
    )
    Path(name).write_text(";; a remark\n" + "".join(lines))
    return name


@pytest.mark.parametrize("gain", [1, 0.01])
def test_a_long_file_is_cut_at_any_level_and_a_short_one_is_whole(gain):
    soundfile.write("call.wav", gain * soundfile.read(write_call("loud.wav"))[0].sum(1), RATE, "FLOAT")
    turns = turns_of(["call.wav", write_call("short.wav", sides()[: 8 * RATE])])
    assert placed(turns.clips[:-1])[:, 1:] == pytest.approx(np.array(TURNS)[:, 1:], abs=0.35)
    assert turns.clips[-1].seconds == 8 and turns.speakers == [
        f"recording:{Path('call.wav').resolve()}"
    ] * 4 + [""]


def test_each_side_is_a_speaker_despite_crosstalk_overlap_and_a_faint_line():
    truth = [(0, 1.0, 4.0), (1, 3.2, 6.5), (0, 7.5, 10.0), (1, 11.0, 14.0)]
    own = sides(truth)
    write_call("a.wav", (own + 0.1 * np.roll(own[:, ::-1], 800, 0)) * [1, 0.4])
    turns = turns_of(["a.wav", write_call("b.wav")], per_channel=True)
    assert placed(turns.clips) == pytest.approx(np.array(truth + TURNS), abs=0.35)
    assert turns.speakers == ["a.wav: left", "a.wav: right"] * 2 + ["b.wav: left", "b.wav: right"] * 2
    heard, start = read_start(turns.clips[1], 99), round(turns.clips[1].start * RATE)
    assert (heard == soundfile.read("a.wav")[0][start : start + len(heard), 1]).all()
    picked = turns_of(pd.DataFrame({"path": ["a.wav"], "channel": ["right"], "speaker": ["agent"]}))
    assert [clip.digest for clip in picked.clips] == [clip.digest for clip in turns.clips[1:4:2]]


@pytest.mark.parametrize("gains", [[1], [1, 1], [1, 0.8], [1, -1]])
def test_channels_with_the_same_sound_are_no_sides(gains):
    turns = turns_of(write_call("a.wav", sides().sum(1)[:, None] * gains), per_channel=True)
    assert turns.speakers == [f"recording:{Path('a.wav').resolve()}"] * 4


def test_a_manifest_from_segment_gives_the_same_clips_to_a_run_and_to_a_timeline(tmp_path):
    direct = turns_of(write_call("call.wav"), per_channel=True)
    segment([Path("call.wav")], out := tmp_path / "turns.csv", per_channel=True)
    listed = turns_of(out)
    (fold,), _ = as_target(manifest(tmp_path, "path", "a.wav", adapt=out))
    for clips in listed.clips, sorted(fold.adapt, key=lambda clip: clip.start):
        assert [(c.digest, c.file_channel) for c in clips] == [
            (c.digest, c.file_channel) for c in direct.clips
        ]
    assert listed.speakers == direct.speakers


def test_a_labelled_row_stays_whole_and_the_others_are_cut():
    paths = [write_call("a.wav"), write_call("b.wav")]
    table = pd.DataFrame({"file": paths, "label": ["Angry", None], "spk": ["Ann", "Bo"], "topic": ["x", "y"]})
    turns = turns_of(table, space=LabelSpace((), ("neutral", "anger")))
    np.testing.assert_equal(turns.labels, [[0, 1]] + [[np.nan] * 2] * 4)
    assert turns.speakers == ["Ann"] + ["Bo"] * 4 and list(turns.cells["topic"]) == list("xyyyy")
    assert turns.clips[0].seconds == 15


def test_loud_sound_that_is_not_taken_for_speech_is_accounted_for():
    tone = 0.2 * np.sin(np.arange(5 * RATE) / 3)
    turns = turns_of(write_call("a.wav", np.r_[sides(TURNS[:2]).sum(1), tone]))
    assert len(turns.clips) == 2 and float(re.findall(r"[\d.]+ s", turns.notes[1])[0][:-2]) == pytest.approx(
        5, abs=0.2
    )


def test_no_speech_at_all_is_refused():
    assert "quiet.wav" in refusal(turns_of, write_call("quiet.wav", np.zeros(12 * RATE)))


def test_an_rttm_file_gives_turns_and_its_names_hold_within_a_recording():
    write_call("a.1.flac"), write_call("b.wav")
    first = [("a.1", 1, 1, 2.5, "A"), ("a.1", 1, 4.5, 2, "B"), ("a.1", 1, 7, 0, "B"), ("a.1", 1, 7.5, 2, "A")]
    second = [("b", 1, 1, 2.5, "A"), ("b", 2, 4.5, 2, "B")]
    alone = turns_of(rttm("a.rttm", *first))
    assert alone.speakers == list("ABA")
    assert [(c.file_channel, c.start, c.end) for c in alone.clips] == [
        (None, 1, 3.5),
        (None, 4.5, 6.5),
        (None, 7.5, 9.5),
    ]
    for given in ["a.rttm", rttm("b.rttm", *second)], rttm("both.rttm", *first, *second):
        turns = turns_of(given)
        assert pd.factorize(np.array(turns.speakers))[0].tolist() == [0, 1, 0, 2, 3]
        assert [clip.file_channel for clip in turns.clips] == [None, None, None, 0, 1]


@pytest.mark.parametrize(
    "line",
    [
        "SPEAKER a 1 x 2 <NA> <NA> A <NA> <NA>",
        "SPEAKER a 1 1 -2 <NA> <NA> A <NA> <NA>",
        "SPEAKER a 1 1 2 <NA> <NA> Ann Lee <NA>",
        "1. SPEAKER a 1 1 2 <NA> <NA> A <NA>",
    ],
)
def test_a_faulty_rttm_line_is_named(line):
    Path("a.rttm").write_text(f"SPKR-INFO a 1 <NA> <NA> <NA> unknown A <NA>\n{line}")
    assert "line 2" in refusal(turns_of, "a.rttm")
