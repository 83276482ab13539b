"""Decodes each file once to check and identify it, and remembers the outcome."""

import json
import os
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from soundfile import LibsndfileError
from xxhash import xxh3_64_hexdigest, xxh3_128

from benchmark.audio.clip import Clip
from benchmark.audio.fingerprint import fingerprint_of, has_detail, spectrum
from benchmark.audio.plain_wav import read_plain_wav
from benchmark.audio.stream import Stream, opened
from benchmark.support.errors import UserError
from benchmark.support.files import read_json, replacing
from benchmark.support.home import cache_folder
from benchmark.support.progress import bar

_CHUNK = 64
_MP3_TAIL_BYTES = 4096  # less than this after the last frame is padding or a tag
_SAVE_EVERY_SECONDS = 30
_SMALL_BYTES = 50_000  # on smaller files, threads lose more in waiting for each other than they gain
_UNKNOWN_SIZE = 0x7FFF0000  # a program that writes WAV to a pipe declares about 2 or 4 GB


class Facts(NamedTuple):
    digest: str  # of the decoded samples
    frames: int
    rate: int
    silent: bool
    fingerprint: str = ""  # empty if it has none, or none was asked for

    @property
    def seconds(self) -> float:
        return self.frames / self.rate

    def clip(
        self, path: str, start: float | None = None, end: float | None = None, stamp: str | None = None
    ) -> Clip:
        first = round((start or 0) * self.rate)
        last = self.frames if end is None else min(round(end * self.rate), self.frames)
        if (first, last) == (0, self.frames):
            return Clip(path, self.seconds, self.digest, stamp=stamp)
        digest = xxh3_128(f"{self.digest} {first} {last}".encode()).hexdigest()
        end = min(end or self.seconds, self.seconds)
        return Clip(path, (last - first) / self.rate, digest, start or 0.0, end, stamp=stamp)


def examine(path: str, *, fingerprint: bool = False) -> Facts:
    if plain := read_plain_wav(path):
        samples, rate = plain
        return _facts_of([samples], rate, 1, fingerprint)
    with opened(path) as stream:
        facts = _facts_of(stream.rest(), stream.samplerate, stream.channels, fingerprint)
        frames = facts.frames
        # Decoders read a WAV that was cut short without complaint, and an MP3 may not know its length.
        kind = stream.format
        if _lacks_bytes(path) if kind in ("WAV", "WAVEX") else kind != "MP3" and frames < stream.frames:
            raise UserError(f"{path} ends sooner than its header says. Copy or export it again.")
        if kind == "MP3" and frames == stream.frames and _outlasts_header(path):
            raise UserError(
                f"{path} is longer than its MP3 header says, so its end would be lost. Save it as FLAC."
            )
        if not frames:
            raise UserError(f"{path} is empty: it holds no samples. Replace it, or leave it out.")
        return facts


def _facts_of(blocks: Iterable[np.ndarray], rate: int, channels: int, fingerprint: bool) -> Facts:
    content = xxh3_128(f"{rate} {channels}".encode())
    frames, silent, spectra = 0, True, []
    for samples in blocks:
        content.update(samples.data)
        frames += len(samples)
        silent = silent and not (samples[len(samples) // 2, 0] or samples.any())  # one sample usually tells
        if fingerprint and has_detail(frames, rate):
            spectra.append(spectrum(samples, rate))
    return Facts(content.hexdigest(), frames, rate, silent, fingerprint_of(spectra) if spectra else "")


def _lacks_bytes(path: str) -> bool:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        header = file.read(8)
        declared = int.from_bytes(header[4:], "little")
        return header[:4] == b"RIFF" and file.seek(0, os.SEEK_END) + 64 < declared < _UNKNOWN_SIZE


def _outlasts_header(path: str) -> bool:
    """libsndfile stops at the stated length, which is short in joined MP3s and some of variable bit rate."""
    with Path(path).open("rb") as file, suppress(LibsndfileError), Stream(file) as stream:
        stream.go_to(max(0, stream.frames - 1))
        stream.take(1)
        rest = file.read(_MP3_TAIL_BYTES)
        return len(rest) == _MP3_TAIL_BYTES and b"\xff" in rest and b"APETAGEX" not in rest
    return False


def examine_all(stamps: Mapping[str, str], label: str, *, remember: bool = True) -> dict[str, Facts | str]:
    """For each path, given with its stamp: the facts, or what is wrong with the file.

    Only facts that are remembered have a fingerprint: the others are not of a corpus, and need none.
    """
    memo = _memo_file(stamps) if remember and stamps else None
    known = _recall(memo) if memo else {}
    found: dict[str, Facts | str] = {
        path: Facts(*known[path][1:]) for path, now in stamps.items() if known.get(path, [None])[0] == now
    }
    new = [path for path in stamps if path not in found]
    if not new:
        return found
    chunks = [new[first : first + _CHUNK] for first in range(0, len(new), _CHUNK)]
    small = sum(int(stamps[path].partition(" ")[0]) for path in new) < _SMALL_BYTES * len(new)
    pool, saved = ThreadPoolExecutor(1 if small else min(8, os.cpu_count() or 1)), time.monotonic()
    try:
        with bar(label) as advance:
            for done, outcomes in enumerate(
                pool.map(partial(_examine_chunk, fingerprint=remember), chunks), 1
            ):
                found.update(outcomes)
                known.update({p: [stamps[p], *f] for p, f in outcomes.items() if isinstance(f, Facts)})
                advance(done / len(chunks))
                if memo and time.monotonic() - saved > _SAVE_EVERY_SECONDS:
                    _save(memo, known)
                    saved = time.monotonic()
    finally:
        pool.shutdown(cancel_futures=True)
        if memo:
            _save(memo, known)
    return found


def _examine_chunk(paths: list[str], *, fingerprint: bool) -> dict[str, Facts | str]:
    outcomes: dict[str, Facts | str] = {}
    for path in paths:
        try:
            outcomes[path] = examine(path, fingerprint=fingerprint)
        except UserError as error:
            outcomes[path] = _stand_in(path) or str(error)
    return outcomes


def _stand_in(path: str) -> str | None:
    """What a file is, if it was never audio."""
    with suppress(OSError), Path(path).open("rb") as file:
        if not (start := file.read(64)):
            return f"{path} is empty (0 bytes). Replace it, or leave it out."
        if start.startswith(b"version https://git-lfs"):
            return f"{path} is a Git LFS pointer, not audio. Install Git LFS, and run `git lfs pull` there."
    return None


def _memo_file(paths: Iterable[str]) -> Path:
    folder = os.path.commonprefix(list(paths)).rpartition(os.sep)[0]  # noqa: RUF071
    return cache_folder() / "audio" / f"{xxh3_64_hexdigest(os.fsencode(folder))}-2.json"


def _recall(memo: Path) -> dict[str, list]:
    try:
        return read_json(memo)
    except (OSError, ValueError):
        return {}


def _save(memo: Path, known: dict[str, list]) -> None:
    """Replaces the file whole, so it needs no lock: when two runs race, some files are only checked again."""
    with suppress(OSError), replacing(memo) as draft:
        draft.write_text(json.dumps(known))
