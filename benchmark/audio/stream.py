"""Opens a recording to be read from front to back, as float32."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from io import BytesIO
from threading import Lock
from typing import Any, BinaryIO

import av
import numpy as np

from benchmark.audio.clip import stamp_of
from benchmark.audio.faults import BadAudio, check_limits, wav_header
from benchmark.audio.ffmpeg import STRICT, Decoder
from benchmark.support.errors import UserError
from benchmark.support.wording import counted

_BLOCK = 1 << 18
_CANCELLED = 0.1  # of the energy that unrelated channels would add up to
_FLAC_BYTES, _FLAC_FRAMES, _FLAC_BLOCK = 1 << 20, 1 << 20, 4608  # of a short one, which is held whole
_MOST_KEPT = 16  # each holds its file's index: about 5 MB for an hour of MP4
_kept: dict[tuple[str, str], Decoder] = {}
_keeping = Lock()


class Pcm:
    """Integer samples between two places in a file. It stands in for a `Decoder`."""

    landmarks = ""

    def __init__(self, file: BinaryIO, rate: int, channels: int, width: int, start: int, end: int) -> None:
        check_limits(rate, channels)
        self.rate, self.channels = rate, channels
        self._file, self._width, self._start, self._end = file, width, start, end

    def go_to(self, frame: int, landmarks: str) -> None:
        self._place = self._file.seek(self._start + self._width * self.channels * frame)

    def take(self, frames: int) -> np.ndarray:
        size = self._width * self.channels
        content = self._file.read(min(size * frames, max(0, self._end - self._place)))
        self._place += len(content)
        frames = len(content) // size
        return np.frombuffer(content, f"<i{self._width}", frames * self.channels).reshape(-1, self.channels)

    def lost_sound(self, frames: int) -> bool:
        return False  # its size was checked against the header


class Stream:
    """All the channels of a file, or the one that was picked."""

    def __init__(self, source: Decoder | Pcm, channel: int | None, start: float, landmarks: str) -> None:
        if channel is not None and channel >= source.channels:
            raise BadAudio(
                f"has {counted(source.channels, 'channel')}, so no channel {channel}. "
                "Count the `channel` column from 0, or write left and right."
            )
        self.source, self.rate = source, source.rate
        self.channels = source.channels if channel is None else 1
        self._picked = slice(None) if channel is None else slice(channel, channel + 1)
        source.go_to(round(start * self.rate), landmarks)

    def take(self, frames: int) -> np.ndarray:
        """Up to `frames` further frames, as (frames, channels)."""
        stored = self.source.take(frames)[:, self._picked]
        samples = stored.astype(np.float32, order="C")
        if stored.dtype.kind != "f":
            samples *= 2.0 ** (1 - 8 * stored.itemsize)
        elif not np.isfinite(samples).all():
            raise BadAudio("holds NaN or infinite samples. Export it again.")
        return samples - 1 if stored.dtype.kind == "u" else samples

    def rest(self) -> Iterator[np.ndarray]:
        while len(samples := self.take(_BLOCK)):
            yield samples
            if len(samples) < _BLOCK:
                return


@contextmanager
def opened(path: str, channel: int | None = None, start: float = 0, landmarks: str = "") -> Iterator[Stream]:
    """From `start` seconds on."""
    try:
        with open(path, "rb", buffering=0) as file, _source(file, start) as source:  # noqa: PTH123
            yield Stream(source, channel, start, landmarks)
    except BadAudio as fault:
        raise UserError(f"{path} {fault}") from None
    except (FileNotFoundError, PermissionError):
        raise UserError(f"{path} is missing, or you may not read it.") from None
    except OSError as error:
        raise UserError(f"{path} can't be read: {error.strerror}.") from None


def channel_products(samples: np.ndarray) -> np.ndarray:
    """Of (frames, channels). Those of a recording's blocks add up."""
    return (samples.T @ samples).astype(float)


def channel_to_keep(products: np.ndarray) -> int | None:
    """If the channels cancel, as when one is wired the wrong way round: the first that is not faint."""
    energies = products.diagonal()
    if products.sum() < _CANCELLED * energies.sum():
        return int(np.argmax(energies >= energies.max() / 2))
    return None


def _source(file: BinaryIO, start: float) -> AbstractContextManager[Decoder | Pcm]:
    """Through FFmpeg's containers, a short WAV would take 40 times as long, and a FLAC a fifth more."""
    wav, length = wav_header(file), file.seek(0, os.SEEK_END)
    if wav and wav.is_pcm16:
        return nullcontext(Pcm(file, wav.rate, wav.channels, 2, wav.start, wav.end))
    if flac := _short_flac(file, length):
        return nullcontext(flac)
    return _decoder(file, wav.end if wav else length, start)


def _short_flac(file: BinaryIO, length: int) -> Pcm | None:
    """None unless this is one, and decodes to just the length that it declares (RFC 9639, section 8.2)."""
    file.seek(0)
    head = file.read(26)
    block, declared = int.from_bytes(head[10:12]), int.from_bytes(head[21:]) % 2**36
    if head[:4] != b"fLaC" or length > _FLAC_BYTES or block > _FLAC_BLOCK or not 0 < declared <= _FLAC_FRAMES:
        return None
    codec = av.CodecContext.create("flac", "r")
    codec.options = {**STRICT}
    try:
        frames: list[Any] = codec.decode(av.Packet(head + file.read()))
    except (av.FFmpegError, ValueError):
        return None
    if sum(frame.samples for frame in frames) != declared:
        return None
    rate, channels, width = frames[0].sample_rate, frames[0].layout.nb_channels, frames[0].format.bytes
    content = b"".join(memoryview(frame.planes[0])[: frame.samples * channels * width] for frame in frames)
    whole = len(content) == declared * channels * width  # unless its form changes midway
    return Pcm(BytesIO(content), rate, channels, width, 0, len(content)) if whole else None


@contextmanager
def _decoder(file: BinaryIO, end: int, start: float) -> Iterator[Decoder]:
    """That of an earlier segment of this file, if it was worth keeping."""
    key = file.name, stamp_of(os.fstat(file.fileno())) if start else ""
    with _keeping:
        decoder = _kept.pop(key, None)
    decoder = decoder or Decoder(file, end)
    decoder.bounded.file = file
    try:
        yield decoder
    finally:
        decoder.stop()
    if decoder.can_be_kept:
        with _keeping:
            _kept[key] = decoder
            if len(_kept) > _MOST_KEPT:
                del _kept[next(iter(_kept))]
    else:
        decoder.close()
