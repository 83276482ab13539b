"""Long recordings to a manifest of speech segments, as Naini et al. (2024) prepared the Nixon tapes."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

from benchmark.audio.arguments import clips_of
from benchmark.audio.clip import Clip
from benchmark.audio.decode import read_start, windows
from benchmark.contracts import SAMPLE_RATE
from benchmark.corpora.segment.snr import estimate_snr
from benchmark.corpora.segment.vad import Detector
from benchmark.corpora.tables.save import write_manifest
from benchmark.support.errors import UserError
from benchmark.support.escape import plain_text
from benchmark.support.files import output_file
from benchmark.support.progress import bar
from benchmark.support.wording import counted

_COLUMNS = ("path", "start", "end", "snr")
_EDGE_SAMPLES = SAMPLE_RATE // 4


def segment(
    recordings: Sequence[Path],
    out: Path,
    *,
    min_seconds: float = 3.0,
    max_seconds: float = 11.0,
    min_snr: float = 5.0,
    sample: int | None = None,
    seed: int = 0,
) -> str:
    """Writes the manifest `out`, which points into the recordings, and returns a summary."""
    _check_settings(min_seconds, max_seconds, min_snr, sample)
    with output_file(out, ".csv") as draft:
        snr, lines = _usable_segments(recordings, min_seconds, max_seconds, min_snr)
        kept = list(snr)
        if sample is not None:
            lines.append(f"Sampled {min(sample, len(kept)):,} of {len(kept):,}, with seed {seed}.")
            chosen = set(sorted(kept, key=lambda clip: Random(f"{seed} {clip.digest}").random())[:sample])
            kept = [clip for clip in kept if clip in chosen]
        rows = ({"path": c.path, "start": c.start, "end": c.end, "snr": round(snr[c], 1)} for c in kept)
        write_manifest(draft, _COLUMNS, rows)
    return "\n".join(
        [*lines, plain_text(f"Wrote {counted(len(kept), 'segment')}, {_hours(kept)}, to {out}.")]
    )


def _usable_segments(
    recordings: Sequence[Path], min_seconds: float, max_seconds: float, min_snr: float
) -> tuple[dict[Clip, float], list[str]]:
    """Each with its SNR, and the lines that say what was left out."""
    detector = Detector()
    given = clips_of(recordings)
    tapes = list({tape.digest: tape for tape in reversed(given)}.values())[::-1]  # the first of any copies
    speech = _speech(detector, tapes, max_seconds)
    long = [clip for clip in speech if clip.seconds >= min_seconds]
    snr = {}
    with bar("Estimating SNR") as advance:
        for clip in long:
            wave = read_start(clip, max_seconds)
            # The margins lie outside the speech, and may be far quieter than the noise that covers it.
            edge = min(_EDGE_SAMPLES, len(wave) // 4)
            snr[clip] = estimate_snr(wave[edge : len(wave) - edge])
            advance(len(snr) / len(long))
    kept = [clip for clip in long if snr[clip] >= min_snr]
    lines = [
        f"Found {counted(len(speech), 'segment')} in {counted(len(tapes), 'recording')}, {_hours(tapes)}.",
        f"Left out {len(speech) - len(long):,} under {min_seconds:g} s, "
        f"and {len(long) - len(kept):,} under {min_snr:g} dB SNR.",
    ]
    if len(tapes) < len(given):
        lines.append(
            f"Skipped {counted(len(given) - len(tapes), 'recording')} with the same audio as another."
        )
    if not kept:
        raise UserError("\n".join([*lines, "Nothing is left to write. Lower --min-seconds or --min-snr."]))
    return {clip: snr[clip] for clip in kept}, lines


def _check_settings(min_seconds: float, max_seconds: float, min_snr: float, sample: int | None) -> None:
    if not (0 <= min_seconds < max_seconds and 1 <= max_seconds <= 600):
        raise UserError("--max-seconds must be from 1 to 600, and --min-seconds from 0 to less than that.")
    if math.isnan(min_snr):
        raise UserError("--min-snr must be a number of decibels.")
    if sample is not None and sample < 1:
        raise UserError("--sample must be at least 1. Leave it out to keep every segment.")


def _speech(detector: Detector, tapes: list[Clip], max_seconds: float) -> list[Clip]:
    total, done = sum(tape.seconds for tape in tapes), 0.0

    def pieces(tape: Clip, advance: Callable[[float], None]) -> Iterator[np.ndarray]:
        nonlocal done
        for wave in windows(tape, 30):
            yield wave
            done += len(wave) / SAMPLE_RATE
            advance(done / total)

    clips = []
    with bar("Finding speech") as advance:
        for tape in tapes:
            for start, end in detector.speech(pieces(tape, advance), max_seconds):
                start, end = round(start, 3), round(min(end, start + max_seconds), 3)
                end = min(end, tape.seconds)
                clips.append(
                    replace(tape, start=start, end=end, seconds=end - start, digest=f"{tape.digest}@{start}")
                )
    return clips


def _hours(clips: list[Clip]) -> str:
    seconds = sum(clip.seconds for clip in clips)
    return f"{seconds / 3600:,.1f} hours" if seconds >= 3600 else f"{seconds / 60:.1f} minutes"
