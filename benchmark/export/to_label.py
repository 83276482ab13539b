"""A manifest of clips for a person to label, which then goes back into `adapt`."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmark.contracts import EMOTION
from benchmark.corpora.tables.names import RECORDING
from benchmark.corpora.tables.save import write_manifest
from benchmark.export.target import Target

CLIPS = 40


def worth_labelling(target: Target, guesses: np.ndarray | None, seed: int = 0) -> np.ndarray:
    """At random, and with `guesses` as many of each guessed class, or the rare ones would get few labels."""
    unlabelled = np.setdiff1d(np.arange(len(target.speakers)), target.shots.positions)
    drawn = np.random.default_rng(seed).permutation(unlabelled)
    if guesses is not None:
        drawn = drawn[pd.Series(drawn).groupby(guesses[drawn]).cumcount().to_numpy().argsort(kind="stable")]
    return drawn[:CLIPS]


def write_to_label(target: Target, chosen: np.ndarray, file: Path) -> None:
    """In the order in which one would listen, which also hides the guesses."""
    space, clips, rows = target.rows.space, target.rows.clips, []
    labels = [EMOTION] if space.classes else space.attributes
    for at in sorted(chosen, key=lambda at: (Path(clips[at].path).resolve(), clips[at].start or 0)):
        clip, speaker = clips[at], target.speakers[at]
        row = {"path": clip.path, "start": clip.start, "end": clip.end, "channel": clip.file_channel}
        rows.append(row | {"speaker": None if speaker.startswith(RECORDING) else speaker or None})
    columns = [
        name
        for name in ("path", "start", "end", "channel", "speaker")
        if any(row[name] is not None for row in rows)
    ]
    write_manifest(file, [*columns, *labels], (row | dict.fromkeys(labels) for row in rows))
