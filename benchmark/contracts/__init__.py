"""What plugins implement and receive. `benchmark` re-exports all of it."""

from typing import Literal

ATTRIBUTES = ("arousal", "valence", "dominance")  # the paper's, and a study's unless it names others
EMOTION = "emotion"  # the column that holds a clip's class
SAMPLE_RATE = 16_000
Audio = Literal["speech", "raw"]  # what a model hears of a clip: see audio/speech.py
