"""Finds speech with Silero VAD (the `segment` extra)."""

import warnings
from collections.abc import Iterable

import numpy as np

from benchmark.contracts import SAMPLE_RATE
from benchmark.support.errors import needs_extra

_FRAME = 512  # samples per decision
_PAUSE_MS = 500  # a shorter pause does not end a segment
_MARGIN_MS = 100


class Detector:
    def __init__(self) -> None:
        import torch

        threads = torch.get_num_threads()
        try:
            with needs_extra("segment"):
                from silero_vad import get_speech_timestamps_from_probs, load_silero_vad
        finally:
            torch.set_num_threads(threads)  # which that import sets to 1 for the whole process
        with warnings.catch_warnings(action="ignore"):  # torch.jit is deprecated
            self._model = load_silero_vad()
        self._timestamps = get_speech_timestamps_from_probs

    def speech(self, waves: Iterable[np.ndarray], max_seconds: float) -> list[tuple[float, float]]:
        """Start and end times, given a recording's consecutive pieces. Long speech is cut at a pause."""
        import torch

        self._model.reset_states()
        chances: list[float] = []
        rest = np.empty(0, np.float32)
        for wave in waves:
            rest = np.concatenate([rest, wave])
            whole = len(rest) // _FRAME * _FRAME
            with torch.no_grad():
                frames = torch.from_numpy(rest[:whole].reshape(-1, _FRAME))
                chances += [self._model(frame, SAMPLE_RATE).item() for frame in frames]
            rest = rest[whole:]
        stretches = self._timestamps(
            chances,
            max_speech_duration_s=max_seconds,
            min_silence_duration_ms=_PAUSE_MS,
            speech_pad_ms=_MARGIN_MS,
        )
        return [(stretch["start"] / SAMPLE_RATE, stretch["end"] / SAMPLE_RATE) for stretch in stretches]
