"""Reads the commonest kind of clip directly: opening one with libsndfile takes longer than checking it."""

import struct

import numpy as np

_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")
_LARGEST_BYTES = 1 << 19


def read_plain_wav(path: str) -> tuple[np.ndarray, int] | None:
    """libsndfile's samples and rate, if this is a small, whole, mono, 16-bit WAV with the bare header."""
    if not path.endswith(".wav"):
        return None
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            header = _HEADER.unpack(file.read(_HEADER.size))
            rate, size = header[6], header[-1]
            plain = b"RIFF", size + 36, b"WAVEfmt ", 16, 1, 1, rate, 2 * rate, 2, 16, b"data", size
            if header != plain or not 0 < rate <= 192_000 or not 0 < size <= _LARGEST_BYTES:
                return None
            content = file.read(size + 1)
    except (OSError, struct.error):
        return None
    if len(content) != size or size % 2:
        return None
    return np.multiply(np.frombuffer(content, "<i2"), 2**-15, dtype=np.float32)[:, None], rate
