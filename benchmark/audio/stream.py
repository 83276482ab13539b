"""Opens an audio file to be read from front to back."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import soundfile

from benchmark.support.errors import UserError

_BLOCK = 1 << 18
_VORBIS_PAGE_FRAMES = 255 * 4096  # at most


class Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after every read, which is slow in FLAC and leaves clicks in MP3.
        return False

    def take(self, frames: int) -> np.ndarray:
        """Up to `frames` further frames, as (frames, channels)."""
        samples = self.read(frames, dtype="float32", always_2d=True)
        if not np.isfinite(samples).all():
            raise UserError(f"{os.fsdecode(self.name)} holds NaN or infinite samples. Export it again.")
        return samples

    def rest(self) -> Iterator[np.ndarray]:
        size = min(_BLOCK, self.frames + 1)
        while len(samples := self.take(size)):
            yield samples
            if len(samples) < size:
                return

    def go_to(self, frame: int) -> None:
        early = frame
        if self.format == "MP3":  # whose frames borrow bits from those before them
            early = max(0, frame - self.samplerate)
        elif self.subtype == "VORBIS":  # libsndfile lands in the wrong place within the last page
            early = max(0, min(frame, self.frames - _VORBIS_PAGE_FRAMES))
        if early:
            self.seek(early)
        if frame > early:
            self.take(frame - early)


@contextmanager
def opened(path: str) -> Iterator[Stream]:
    try:
        with Stream(os.fsencode(path) if os.name == "posix" else path) as stream:
            yield stream
    except (soundfile.LibsndfileError, TypeError) as error:  # TypeError: a .raw file, which has no header
        if not os.access(path, os.R_OK):
            raise UserError(f"{path} is missing, or you may not read it.") from None
        reason = getattr(error, "error_string", "no header").rstrip(".")
        raise UserError(f"{path} can't be decoded ({reason}). Save it as WAV, FLAC, MP3 or Ogg.") from None
