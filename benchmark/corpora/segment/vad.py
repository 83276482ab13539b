"""The chance of speech, and the power, in each 32 ms of a recording. Silero VAD gives the chance."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmark.audio.clip import Clip
from benchmark.audio.decode import windows
from benchmark.contracts import SAMPLE_RATE

FRAME = 512  # samples per decision
FRAME_SECONDS = FRAME / SAMPLE_RATE
# Stretches are heard side by side, which is several times faster than one frame after another.
_STRETCH, _LEAD_IN = 250, 32  # frames
_BLOCK_SECONDS = 300
_LOUD_POWER = 0.01  # the detector misses faint speech, so a block's loud frames are brought to this
_MOST_GAIN = 100.0


class Frames(NamedTuple):
    chances: np.ndarray
    powers: np.ndarray


class Detector:
    def __init__(self) -> None:
        import torch

        threads = torch.get_num_threads()
        from silero_vad import load_silero_vad

        torch.set_num_threads(threads)  # which that import sets to 1 for the whole process
        with warnings.catch_warnings(action="ignore"):  # torch.jit is deprecated
            self._model = load_silero_vad()

    def listen(self, clip: Clip, heard: Callable[[float], None]) -> Frames:
        """`heard` is called with each further number of seconds."""
        blocks, rest = [], np.zeros(_LEAD_IN * FRAME, np.float32)
        for wave in windows(clip, _BLOCK_SECONDS):
            rest = np.concatenate([rest, wave])
            whole = len(rest) // FRAME
            if whole > _LEAD_IN:
                blocks.append(self._block(rest[: whole * FRAME].reshape(whole, FRAME)))
            rest = rest[(whole - _LEAD_IN) * FRAME :]
            heard(len(wave) / SAMPLE_RATE)
        return Frames(*np.concatenate(blocks or [np.zeros((2, 1))], axis=1))

    def _block(self, frames: np.ndarray) -> np.ndarray:
        """The chances and powers of the frames after the lead-in."""
        import torch

        powers = frames[_LEAD_IN:].var(axis=1)
        gain = np.sqrt(_LOUD_POWER / max(np.quantile(powers, 0.98), _LOUD_POWER / _MOST_GAIN**2))
        padded = torch.from_numpy(np.pad(frames, ((0, -len(powers) % _STRETCH), (0, 0)))).mul_(float(gain))
        stretches = padded.unfold(0, _LEAD_IN + _STRETCH, _STRETCH).permute(2, 0, 1)
        self._model.reset_states()
        with torch.no_grad():
            chances = torch.cat([self._model(step.contiguous(), SAMPLE_RATE) for step in stretches], 1)
        return np.stack([chances[:, _LEAD_IN:].flatten().numpy()[: len(powers)], powers])
