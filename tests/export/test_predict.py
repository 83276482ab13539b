import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import benchmark
from benchmark import UserError
from benchmark.audio.decode import windows
from benchmark.corpora.tables.save import write_manifest
from benchmark.export.clips import clips_to_score
from tests.toy import edit_table

SCORES = ["arousal", "p_soft", "p_loud"]
RATE = 16_000


@pytest.fixture
def model(recipe, no_figures):
    for corpus in recipe["source"], recipe["targets"]["away"]:
        edit_table(
            corpus, lambda table: table.assign(emotion=np.where(table["arousal"] > 0.5, "loud", "soft"))
        )
    study = {"attributes": ["arousal"], "classes": ["soft", "loud"], "seeds": [0]}
    run = benchmark.run({**recipe, **study, "upstreams": ["fbank"], "strategies": ["ridge"]})
    return benchmark.load_model(
        benchmark.export_model(run.folder, "model", upstream="fbank", strategy="ridge")
    )


@pytest.fixture
def call(recipe):
    """Two seconds, with other tones on each side. The left one is silent from 1 to 1.5 s."""
    tones = np.concatenate([soundfile.read(f"toy/away/test{number}.wav")[0] for number in range(16)])
    samples = np.stack([tones[: 2 * RATE], tones[-2 * RATE :]], 1)
    samples[RATE : RATE * 3 // 2, 0] = 0
    Path("calls").mkdir()
    soundfile.write("calls/a.wav", samples, RATE)
    return samples


def scores_of(model, *waves):
    return pd.DataFrame(model.predict(wave, RATE) for wave in waves)[SCORES]


def test_a_manifest_is_scored_row_by_row_and_keeps_its_cells(model, call, cli):
    Path("calls/list.csv").write_text(
        "File;id;start;end;channel;speaker;split;arousal;emotion;p_soft;remark\n"
        "a.wav;z;0:01.5;;right;007;pilot;-1.5;W;x;=1+1\n"
        "a.wav;y;1;1,5;0;7;;9;;;\n"
        "a.wav;y;0,25;1;;;;high;;;fine\n"
        "a.wav;w;0,25;1;;;;;;;again\n"
    )
    status, stdout, stderr = cli("predict", "model", "calls/list.csv")
    assert status == 0 and "No speech, and so no scores, in 1 of 4 rows." in stderr
    assert stdout.splitlines()[2].endswith(",,,,") and "nan" not in stdout.lower()
    table = pd.read_csv(io.StringIO(stdout), dtype=str, keep_default_na=False)
    assert table.drop(columns=[*SCORES, "emotion"]).to_dict("list") == {
        "path": ["a.wav"] * 4,
        "id": ["z", "y", "y", "w"],
        "start": ["1.5", "1.0", "0.25", "0.25"],
        "end": ["2.0", "1.5", "1.0", "1.0"],
        "channel": ["right", "0", "", ""],
        "speaker": ["007", "7", "", ""],
        "split": ["pilot", "", "", ""],
        "arousal_in_corpus": ["-1.5", "9", "high", ""],
        "emotion_in_corpus": ["W", "", "", ""],
        "p_soft_in_corpus": ["x", "", "", ""],
        "remark": ["'=1+1", "", "fine", "again"],
    }
    expected = scores_of(model, call[24_000:, 1], call[16_000:24_000, 0], *[call[4_000:16_000]] * 2)
    assert list(expected["arousal"].isna()) == [False, True, False, False]
    np.testing.assert_allclose(pd.read_csv(io.StringIO(stdout))[SCORES], expected, atol=1e-5)


def test_segments_files_and_dataframes_mix_and_take_windows(model, call):
    segment = {"path": "calls/a.wav", "start": 0.5, "end": 1.75, "snr": 12.5}
    write_manifest(Path("toy/segments.csv"), list(segment), [segment])
    frame = pd.DataFrame({"path": ["calls/a.wav"], "channel": [1], "start": [1.0], "duration": [0.5]})
    table = model.predict_files(["toy/segments.csv", "calls", frame], window=1)
    assert list(table["path"]) == [*["../calls/a.wav"] * 2, *["calls/a.wav"] * 3]
    assert table[["start", "end"]].to_numpy().tolist() == [[0.5, 1.5], [0.75, 1.75], [0, 1], [1, 2], [1, 1.5]]
    assert list(table["snr"].fillna("")) == ["12.5", "12.5", "", "", ""]
    waves = call[8_000:24_000], call[12_000:28_000], call[:RATE], call[RATE:], call[RATE:24_000, 1]
    np.testing.assert_allclose(table[SCORES], scores_of(model, *waves), atol=1e-5)

    for given, message in [
        (pd.DataFrame([{**segment, "start": 5, "end": 6}]), "outside the file"),
        (pd.DataFrame({"path": ["calls/b.wav"]}), "(?s)is missing.*--root FOLDER"),
        (pd.DataFrame({"name": ["calls/a.wav"]}), "no column named 'path'"),
        ("absent.csv", "can't be read"),
        (call, "For an array, use `predict`"),
        ([], "No audio was given"),
    ]:
        with pytest.raises(UserError, match=message):
            model.predict_files(given)


def test_a_silent_file_or_window_keeps_its_row_and_has_no_scores(model, call):
    soundfile.write("left.wav", call[:, 0], RATE)
    soundfile.write("offset.wav", np.full(44_100, 0.25), 44_100)
    table = model.predict_files(["left.wav", "offset.wav"], window=0.5)
    for column in *SCORES, "emotion":
        assert list(table[column].isna()) == [False, False, True, False, True, True]
    empty = json.loads(model.predict_files("offset.wav").to_json(orient="records"))
    assert empty == [{"path": "offset.wav", **dict.fromkeys([*SCORES, "emotion"])}]
    assert pd.isna(list(model.predict(np.zeros(RATE), RATE).values())).all()


def test_the_note_names_a_manifests_columns_as_the_output_does(capsys):
    soundfile.write("a.wav", np.ones(800) / 2, 16_000)
    Path("list.csv").write_text("path,speaker,arousal\na.wav,ann,3\n")
    cells = clips_to_score("list.csv", None, None).cells
    assert list(cells) == ["path", "speaker", "arousal_in_corpus"]
    assert "predictions: speaker and arousal_in_corpus." in capsys.readouterr().err


def test_the_last_window_of_a_segment_ends_within_its_file(tmp_path):
    frames, file = 88_202, tmp_path / "a.wav"
    soundfile.write(file, np.random.default_rng(0).uniform(-0.5, 0.5, frames), 44_100)
    segment = pd.DataFrame({"path": [str(file)], "start": [0.005]})  # 220.5 samples in
    clips, cells = clips_to_score(segment, 1.0, None)
    assert list(cells["end"]) == [1.005, frames / 44_100]
    assert [sum(map(len, windows(clip, 30))) for clip in clips] == pytest.approx([RATE, RATE], abs=1)
