"""docs/walkthrough.md as it stands, on synthetic speech and a tiny random Whisper."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from benchmark.audio.voice import utterance
from tests.upstreams.checkpoints import tiny_whisper

PAGE = (Path(__file__).parents[1] / "docs" / "walkthrough.md").read_text("utf-8")
# EmoDB's letter, the user's word, and how it sounds.
CLASSES = [
    ("W", "angry", 1, 0, 1),
    ("F", "happy", 0.7, 1, 0.5),
    ("N", "neutral", 0.3, 0.5, 0.5),
    ("T", "sad", 0, 0, 0),
]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def write_speech():
    rng, rows = np.random.default_rng(0), [blocks("csv")[0].splitlines()[0]]
    for folder in "data/emodb/wav", "recordings":
        Path(folder).mkdir(parents=True)
    for speaker, code in enumerate(["03", "08", "09", "10", "11", "12"]):
        for letter, word, *sound in CLASSES:
            for take in "ab":
                name = f"{speaker}-{word}-{take}.flac"
                soundfile.write(
                    f"data/emodb/wav/{code}a01{letter}{take}.wav",
                    utterance(rng, 0.6, *sound, speaker),
                    16_000,
                )
                soundfile.write(f"recordings/{name}", utterance(rng, 0.6, *sound, speaker + 10), 16_000)
                rows.append(f"{name},person {speaker},{word},{'FM'[speaker % 2]}")
    Path("labels.csv").write_text("\n".join(rows))


def test_the_walkthrough_leads_to_a_model_that_knows_the_classes(cli, monkeypatch, tmp_path, no_figures):
    monkeypatch.delenv("BENCHMARK_DATA", raising=False)
    write_speech()
    [recipe] = blocks("yaml")
    Path("study.yaml").write_text(recipe.replace("openai/whisper-tiny", tiny_whisper(tmp_path / "tiny")))
    for command in "".join(blocks("sh")).splitlines():
        status, _, errors = cli(*shlex.split(command)[1:])
        assert status == 0, f"{command}\n{errors}"

    assert len(pd.read_csv("runs/study/ranking.csv")) == 4
    assert set(pd.read_csv("runs/report/groups.csv")["group"]) == {"female", "male"}
    scores = pd.read_csv("scores.csv")
    names = {"angry": "anger", "happy": "happiness", "neutral": "neutral", "sad": "sadness"}
    assert (scores["emotion"] == scores["path"].str.split("-").str[-2].map(names)).mean() > 0.5
