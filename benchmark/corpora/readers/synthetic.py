"""A generated corpus, for trying the whole study with no data. Its scores say nothing about real speech."""

import hashlib
import math
from pathlib import Path
from typing import Annotated, Literal
from uuid import uuid4

import numpy as np
import pandas as pd
from pydantic import Field

from benchmark.audio import voice
from benchmark.contracts import ATTRIBUTES, EMOTION, SAMPLE_RATE
from benchmark.contracts.corpus import Reader

# Clips are dealt to the speakers in turn, and each speaker belongs to one split.
_SPEAKERS = 20
_SPLITS = {"source": ["train", "dev", "test"] * 2 + ["train"] * 4, "target": ["adapt", "test"] * 5}
_DEFAULT_CLIPS = {"source": 160, "target": 100}
# A clip's class is the one that lies nearest in arousal and valence.
_CLASSES = {"anger": (0.7, 0.3), "happiness": (0.7, 0.7), "neutral": (0.35, 0.6), "sadness": (0.3, 0.3)}
_WAV_HEADER_BYTES = 44


class Synthetic(Reader):
    """One-second clips of babble. The target has other voices, heard in a room over a narrow, noisy line."""

    scale = (0.0, 1.0)
    synthetic = True

    def __init__(
        self,
        domain: Literal["source", "target"] = "source",
        clips: Annotated[int, Field(ge=20, le=1_000_000)] | None = None,
        seed: Annotated[int, Field(ge=0)] = 0,
    ) -> None:
        self.domain, self.clips, self.seed = domain, clips or _DEFAULT_CLIPS[domain], seed

    def read(self, path: Path) -> pd.DataFrame:
        folder = path.resolve() / f"{self.domain}-{self.seed}-{_generator_version()}"
        folder.mkdir(parents=True, exist_ok=True)
        return pd.DataFrame([self._clip(folder, index) for index in range(self.clips)])

    def _clip(self, folder: Path, index: int) -> dict[str, object]:
        shifted = self.domain == "target"
        rng = np.random.default_rng([self.seed, shifted, index])
        arousal, valence, own_dominance = rng.beta(2, 2, 3)
        labels = arousal, valence, 0.3 * arousal + 0.7 * own_dominance  # raters link these two
        speaker = _SPEAKERS * (2 * self.seed + shifted) + index % _SPEAKERS
        samples = round(rng.uniform(0.8, 1.2) * SAMPLE_RATE)
        file = folder / f"{index:06}.wav"
        if not _is_whole(file, samples):
            wave = voice.utterance(rng, samples / SAMPLE_RATE, *labels, speaker)
            partial = folder / f"{uuid4().hex}.partial"
            _write_wav(partial, _far_line(wave, rng) if shifted else wave)
            if not _is_whole(file, samples):  # another run may have written it meanwhile, and be reading it
                partial.replace(file)
            partial.unlink(missing_ok=True)
        return {
            "path": str(file),
            "id": f"{self.domain}-{self.seed}-{file.stem}",
            "speaker": f"voice-{speaker}",
            "split": _SPLITS[self.domain][index % 10],
            **dict(zip(ATTRIBUTES, labels, strict=True)),
            EMOTION: min(_CLASSES, key=lambda name: math.dist(_CLASSES[name], (arousal, valence))),
        }


def _far_line(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    room = 0.01 * rng.standard_normal(1600) * np.exp(-np.arange(1600) / 400)
    room[0] = 1
    size = len(wave) + len(room)
    hertz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE)
    band = 1j * hertz / (200 + 1j * hertz) / (1 + 1j * hertz / 4000)
    heard = np.fft.irfft(np.fft.rfft(wave, size) * np.fft.rfft(room, size) * band, size)[: len(wave)]
    return heard + 0.02 * heard.std() * rng.standard_normal(len(wave))


def _write_wav(file: Path, wave: np.ndarray) -> None:
    from scipy.io import wavfile

    # Any other rounding moves a few samples, and with them the demo's scores and the clips' hashes.
    levels = np.rint(wave.astype(float) * 2**31) // 2**16
    wavfile.write(file, SAMPLE_RATE, levels.clip(-32768, 32767).astype(np.int16))


def _is_whole(file: Path, samples: int) -> bool:
    return file.exists() and file.stat().st_size == _WAV_HEADER_BYTES + 2 * samples


def _generator_version() -> str:
    """NumPy's random streams may change between its releases."""
    code = Path(__file__).read_bytes() + Path(voice.__file__).read_bytes()
    return hashlib.sha256(code + np.__version__.encode()).hexdigest()[:12]
