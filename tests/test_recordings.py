"""The commands of docs/recordings.md as they stand, with synthetic speech for the corpora and the calls."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

import benchmark
from benchmark.audio.voice import utterance
from tests.calls import RATE, write_call

PAGE = (Path(__file__).parents[1] / "docs" / "recordings.md").read_text("utf-8")
SOUNDS = {"anger": (1, 0, 1), "happiness": (0.7, 1, 0.5), "neutral": (0.4, 0.5, 0.5), "sadness": (0, 0, 0)}
CALL = ["neutral"] * 4 + ["anger"] + ["neutral"] * 4 + ["sadness"]  # a turn every 3 s


def small_starter(rng):
    """The shipped recipe, with other corpora and no checkpoint."""
    rows = []
    for speaker, emotion in ((speaker, emotion) for speaker in range(8) for emotion in SOUNDS):
        soundfile.write(
            path := f"{speaker}-{emotion}.wav", utterance(rng, 2, *SOUNDS[emotion], speaker), RATE
        )
        rows.append((path, speaker, emotion, *SOUNDS[emotion]))
    table = pd.DataFrame(rows, columns=["path", "speaker", "emotion", "arousal", "valence", "dominance"])
    table[:24].to_csv("source.csv", index=False)
    table[24:].assign(split="test").to_csv("target.csv", index=False)
    changes = ["sources.emodb=null", "sources.ravdess=null", "upstreams=[fbank]"]
    for key, file in ("sources.emotale", "source.csv"), ("targets.urdu", "target.csv"):
        changes.append(f"{key}={{corpus: manifest, path: {file}, scale: [0, 1]}}")
    return [f"--set={change}" for change in changes]


def test_the_guide_leads_to_a_timeline_and_then_to_labels(cli, no_figures):
    def run(block):
        for command in block.splitlines():
            words = shlex.split(command, comments=True)[1:]
            status, output, errors = cli(*words, *(changes if "starter" in words else []))
            assert status == 0, f"{command}\n{errors}"
        return output

    changes = small_starter(rng := np.random.default_rng(0))
    Path("calls").mkdir()
    for call in range(2):
        waves = [utterance(rng, 2, *SOUNDS[emotion], 2 * call + at % 2) for at, emotion in enumerate(CALL)]
        write_call(f"calls/{call}.wav", np.concatenate([np.pad(wave, RATE // 2) for wave in waves]))
    first, second = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    run(first)
    assert Path("calls.html").read_text("utf-8").count('id="sound-') == 20
    assert benchmark.load_model("mine").mix[2] == 0.8

    asked = pd.read_csv("mine-to-label.csv")
    asked["emotion"] = [CALL[int(start // 3)] for start in asked["start"]]
    asked.to_csv("mine-to-label.csv", index=False)
    assert re.search(r"20 clips .* labels of 20", run(second))
