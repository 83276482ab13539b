import base64
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.signal import correlate

from benchmark.audio.arguments import clips_of
from benchmark.audio.decode import read_start
from benchmark.contracts.labels import LabelSpace
from benchmark.export.timeline import page
from tests.browser import CHROMIUM, Browser
from tests.calls import RATE, TURNS, sides, write_call
from tests.corpora.helpers import refusal
from tests.export.test_predict import SCORES, model  # noqa: F401

# ruff: noqa: F811
HOSTILE = "</script><img src=x onerror=alert(1)><!--&amp;"
ENDED = "new Promise((done) => { const it = document.querySelector('audio'); it.onended = it.onerror = () => done([it.src, it.played.end(0)]) })"  # noqa: E501


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    opened = Browser(tmp_path_factory.mktemp("profile"))
    yield opened
    opened.close()


def made_up(turns, space, file="a.wav"):
    """`turns` are a start, an end, a speaker and scores."""
    (whole,) = clips_of([write_call(file)])
    clips = [whole.file.clip(file, start, end) for start, end, *_ in turns]
    scores = np.array([turn[3:] for turn in turns])
    page.write_timeline(out := Path("page.html"), clips, [turn[2] for turn in turns], scores, space)
    return out


def test_a_click_plays_that_turn_and_that_side_alone(browser, model):
    samples = sides([(0, 1.0, 4.0), (1, 3.0, 4.5), (0, 7.5, 10.0), (1, 11.0, 14.0)])
    write_call("call.au", samples)  # which no browser plays
    table = model.predict_files("call.au", per_channel=True, timeline="call.html", mix={"soft": 0.8})
    turn = table.iloc[1]
    browser.open(Path("call.html"))
    browser.click("#lanes canvas", 1, 3.5 / 15)
    source, played = browser.run(ENDED)
    assert played == pytest.approx(turn["end"] - turn["start"], abs=0.07)
    Path("played.ogg").write_bytes(base64.b64decode(source.partition(",")[2]))
    heard = read_start(clips_of(["played.ogg"])[0], 99)
    likeness = [correlate(side, heard, "valid") / (heard @ heard) for side in samples.T]
    assert likeness[1].argmax() / RATE == pytest.approx(turn["start"], abs=0.002)
    assert likeness[1].max() > 0.7 and likeness[0][likeness[1].argmax()] < 0.2
    assert f"{turn['arousal']:.2f}" in browser.run("document.getElementById('detail').textContent")
    assert "soft 80%" in browser.run("document.body.innerText") and browser.errors == []


def test_summaries_keys_and_names_on_a_phone(browser):
    turns = [
        (0, 3, HOSTILE, 0.2, 0.9, 0.1),
        (3, 5, "Bo", 0.5, 0.6, 0.4),
        (5, 6, HOSTILE, 0.6, 0.3, 0.7),
        (8, 9, HOSTILE, np.nan, np.nan, np.nan),
    ]
    browser.open(made_up(turns, LabelSpace(("arousal",), ("neutral", HOSTILE)), "<img src=x>.wav"), 360, 700)
    assert browser.table("#speakers") == [
        [HOSTILE, "", "3", "0:05", "75%", "25%", "0.30"],
        ["Bo", "", "1", "0:02", "100%", "0%", "0.50"],
    ]
    detail = "document.getElementById('detail').textContent"
    browser.click("#axis")
    browser.press("ArrowRight", "ArrowRight")
    assert browser.run(detail).startswith("Bo")
    browser.press("ArrowLeft")
    browser.click("#legend button", 1)
    browser.click("#next")
    assert browser.run(detail).startswith(HOSTILE) and "0:05" in browser.run(detail)
    assert browser.run("[document.images.length, document.documentElement.scrollWidth <= 360]") == [0, True]
    assert browser.errors == []


def test_a_recording_is_chosen_from_the_list(browser, model):
    paths = [write_call("a.wav"), write_call("b.wav", sides(seed=1))]
    rows = {
        "path": [paths[0], *paths[1:] * 2],
        "start": [1, 1, 7.5],
        "end": [3, 2, 8],
        "speaker": list("xyx"),
    }
    model.predict_files(pd.DataFrame(rows), timeline="calls.html")
    browser.open(Path("calls.html"))
    browser.click("#recordings tbody button", 1)
    assert [row[0] for row in browser.table("#speakers")] == ["x", "y"]
    assert [row[:3] for row in browser.table("#regulars")] == [["x", "", "2"]]
    browser.click("#lanes canvas", 0, 7.75 / 15)
    assert browser.run(ENDED)[1] == pytest.approx(0.5, abs=0.07) and browser.errors == []


def test_a_click_among_crowded_turns_zooms_in_on_the_class_that_is_sought(browser):
    turns = [
        (at / 100, (at + 1) / 100, None, *((0.9, 0.1) if at != 903 else (0.1, 0.9))) for at in range(880, 920)
    ]
    browser.open(made_up(turns, LabelSpace((), ("neutral", "anger"))))
    browser.click("#legend button", 1)
    browser.click("#lanes canvas", 0, 8.95 / 15)
    assert "anger 90%" in browser.run("document.getElementById('detail').textContent")
    assert 4 < browser.run("document.getElementById('pan').valueAsNumber") < 9 and browser.errors == []


def test_more_speech_gets_a_lower_bit_rate_and_too_much_gets_no_audio(monkeypatch):
    def audio_bytes():
        text = made_up([(1, 14, None, 0.5)], LabelSpace(("arousal",))).read_text("utf-8")
        return sum(map(len, re.findall(r'type="text/plain">(.*?)<', text))) * 3 / 4

    assert audio_bytes() > 20_000
    monkeypatch.setattr(page, "_AUDIO_BITS", 8 * 15_000)
    assert 0 < audio_bytes() < 16_000
    monkeypatch.setattr(page, "_MOST_HOURS", 0.001)
    assert audio_bytes() == 0


def test_the_command_scores_each_turn_as_that_side_alone_and_checks_first(model, cli, monkeypatch):
    samples = soundfile.read(write_call("call.wav"), dtype="float32")[0]
    cli("predict", "model", "call.wav", "--per-channel", "--timeline", "call.html", "--out", "turns.csv")
    table = pd.read_csv("turns.csv")
    assert table[["channel", "start", "end"]].to_numpy() == pytest.approx(np.array(TURNS), abs=0.35)
    for turn in table.itertuples():
        alone = model.predict(samples[round(turn.start * RATE) : round(turn.end * RATE), turn.channel], RATE)
        assert [getattr(turn, name) for name in SCORES] == pytest.approx([alone[n] for n in SCORES], abs=1e-3)
    assert len(model.predict_files("call.wav")) == 1

    by_side = model.predict_files("call.wav", per_channel=True, per_speaker=True)[SCORES]
    listed = table[["path", "start", "end", "channel", "speaker"]].rename(columns={"speaker": "spk"})
    assert model.predict_files(listed, per_speaker=True)[SCORES].to_numpy() == pytest.approx(
        by_side.to_numpy()
    )
    assert not np.allclose(by_side, table[SCORES], atol=1e-3)

    monkeypatch.setattr("benchmark.export.turns.cut_turns", None)
    monkeypatch.setattr(model, "_score_clips", None)
    for options, culprit in [
        ({"timeline": "call.wav/a.html"}, "--timeline"),
        ({"timeline": "call.wav"}, "--timeline"),
        ({"timeline": "new.html", "window": 5}, "--window"),
        ({"timeline": "new.html", "per_speaker": True}, "--per-speaker"),
        ({"per_speaker": True}, "--per-speaker"),
    ]:
        assert culprit in refusal(model.predict_files, "call.wav", **options)
    assert list(Path().glob("*.html")) == [Path("call.html")]
