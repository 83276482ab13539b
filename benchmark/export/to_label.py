"""A manifest of clips for a person to label, which then goes back into `adapt`."""

from pathlib import Path

import numpy as np

from benchmark.contracts import EMOTION
from benchmark.corpora.tables.names import RECORDING
from benchmark.corpora.tables.save import write_manifest
from benchmark.export.target import Target

CLIPS = 40


def write_to_label(target: Target, file: Path) -> None:
    """They are drawn at random, so their labels also measure the mix."""
    unlabelled = np.setdiff1d(np.arange(len(target.speakers)), target.shots.positions)
    chosen = np.random.default_rng(0).permutation(unlabelled)[:CLIPS]
    space, rows = target.rows.space, []
    labels = [EMOTION] if space.classes else space.attributes
    for at in chosen:
        clip, speaker = target.rows.clips[at], target.speakers[at]
        row = {"path": clip.path, "start": clip.start, "end": clip.end, "channel": clip.file_channel}
        rows.append(row | {"speaker": None if speaker.startswith(RECORDING) else speaker or None})
    columns = [
        name
        for name in ("path", "start", "end", "channel", "speaker")
        if any(row[name] is not None for row in rows)
    ]
    write_manifest(file, [*columns, *labels], (row | dict.fromkeys(labels) for row in rows))
