"""Long recordings to a manifest of speech segments, as Naini et al. (2024) prepared the Nixon tapes."""

import math
from collections.abc import Sequence
from pathlib import Path
from random import Random

from benchmark.audio.arguments import clips_of
from benchmark.audio.clip import Clip
from benchmark.audio.decode import read_start
from benchmark.contracts import SAMPLE_RATE
from benchmark.corpora.segment.snr import estimate_snr
from benchmark.corpora.segment.turns import LONGEST_TURN, Tape, Turn, cut_turns, length, side_name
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
    min_seconds: float = 1.0,
    max_seconds: float = LONGEST_TURN,
    min_snr: float = -math.inf,
    per_channel: bool = False,
    sample: int | None = None,
    seed: int = 0,
) -> str:
    """Writes the manifest `out`, which points into the recordings, and returns a summary."""
    _check_settings(min_seconds, max_seconds, min_snr, sample)
    with output_file(out, ".csv") as draft:
        given = clips_of(recordings)
        tapes = list({tape.digest: tape for tape in reversed(given)}.values())[::-1]  # the first of copies
        found, lines = cut_turns([Tape(tape, per_channel) for tape in tapes], min_seconds, max_seconds)
        if copies := len(given) - len(tapes):
            lines.append(f"Skipped {counted(copies, 'recording')} with the same audio as another.")
        snr = _snr_of([turn for own in found for turn in own])
        if noisy := [turn.clip for turn in snr if snr[turn] < min_snr]:
            lines.append(f"Left out {counted(len(noisy), 'turn')} under {min_snr:g} dB SNR: {length(noisy)}.")
        if not (kept := [turn for turn in snr if snr[turn] >= min_snr]):
            raise UserError("\n".join([*map(plain_text, lines), "Nothing is left to write."]))
        if sample is not None:
            lines.append(f"Sampled {min(sample, len(kept)):,} of {len(kept):,}, with seed {seed}.")
            chosen = set(
                sorted(kept, key=lambda turn: Random(f"{seed} {turn.clip.digest}").random())[:sample]
            )
            kept = [turn for turn in kept if turn in chosen]
        columns = (*_COLUMNS, "channel", "speaker") if per_channel else _COLUMNS
        write_manifest(draft, columns, (_row(*turn, snr[turn]) for turn in kept))
    lines.append(f"Wrote {counted(len(kept), 'segment')}, {length([turn.clip for turn in kept])}, to {out}.")
    return "\n".join(map(plain_text, lines))


def _snr_of(turns: list[Turn]) -> dict[Turn, float]:
    snr = {}
    with bar("Estimating SNR") as advance:
        for turn in turns:
            wave = read_start(turn.clip, math.inf)
            # The margins lie outside the speech, and may be far quieter than the noise that covers it.
            edge = min(_EDGE_SAMPLES, len(wave) // 4)
            snr[turn] = estimate_snr(wave[edge : len(wave) - edge])
            advance(len(snr) / len(turns))
    return snr


def _row(clip: Clip, side: int | None, snr: float) -> dict[str, str | float | None]:
    return {
        "path": clip.path,
        "start": clip.start or 0.0,
        "end": clip.end or clip.seconds,
        "snr": round(snr, 1),
        "channel": side,
        "speaker": None if side is None else side_name(clip.path, side),
    }


def _check_settings(min_seconds: float, max_seconds: float, min_snr: float, sample: int | None) -> None:
    if not (0 <= min_seconds < max_seconds and 1 <= max_seconds <= 600):
        raise UserError("--max-seconds must be from 1 to 600, and --min-seconds from 0 to less than that.")
    if math.isnan(min_snr):
        raise UserError("--min-snr must be a number of decibels.")
    if sample is not None and sample < 1:
        raise UserError("--sample must be at least 1. Leave it out to keep every segment.")
