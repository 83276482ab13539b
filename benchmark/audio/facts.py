"""Decodes each file once to check and identify it, and remembers the outcome."""

import json
import os
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_hexdigest, xxh3_128

from benchmark.audio.clip import Clip
from benchmark.audio.faults import EMPTY, BadAudio
from benchmark.audio.fingerprint import fingerprint_of, has_detail, spectrum
from benchmark.audio.stream import channel_products, channel_to_keep, opened
from benchmark.support.errors import UserError
from benchmark.support.files import read_json, replacing
from benchmark.support.home import cache_folder
from benchmark.support.progress import bar
from benchmark.support.wording import counted, listing

_CHUNK = 64
_SAVE_EVERY_SECONDS = 30
_SMALL_BYTES = 50_000  # on smaller files, threads lose more in waiting for each other than they gain


class Facts(NamedTuple):
    digest: str  # of the decoded samples
    frames: int
    rate: int
    silent: bool
    fingerprint: str = ""  # empty if it has none, or none was asked for
    channel: int | None = None  # if all this is of one channel alone
    landmarks: str = ""
    has_gaps: bool = False

    @property
    def seconds(self) -> float:
        return self.frames / self.rate

    def clip(
        self, path: str, start: float | None = None, end: float | None = None, stamp: str | None = None
    ) -> Clip:
        first = round((start or 0) * self.rate)
        last = self.frames if end is None else min(round(end * self.rate), self.frames)
        whole = Clip(
            path,
            self.seconds,
            self.digest,
            stamp=stamp,
            file_channel=self.channel,
            landmarks=self.landmarks,
            file=self,
        )
        if (first, last) == (0, self.frames):
            return whole
        digest = xxh3_128(f"{self.digest} {first} {last}".encode()).hexdigest()
        end = min(end or self.seconds, self.seconds)
        return replace(whole, seconds=(last - first) / self.rate, digest=digest, start=start or 0.0, end=end)


def examine(path: str, channel: int | None = None, *, fingerprint: bool = False) -> Facts:
    """One channel has the facts of a mono file of it. Channels that cancel have those of one of them."""
    with opened(path, channel) as stream:
        content = xxh3_128(f"{stream.rate} {stream.channels}".encode())
        frames, silent, spectra, products = 0, True, [], np.zeros((stream.channels, stream.channels))
        for samples in stream.rest():
            content.update(samples.data)
            frames += len(samples)
            silent = silent and not (samples[len(samples) // 2, 0] or samples.any())  # one usually tells
            if fingerprint and has_detail(frames, stream.rate):
                spectra.append(spectrum(samples, stream.rate))
            if stream.channels > 1:
                products += channel_products(samples)
        if not frames:
            raise BadAudio(EMPTY)
        landmarks, has_gaps = stream.source.landmarks, stream.source.lost_sound(frames)
    if stream.channels > 1 and (kept := channel_to_keep(products)) is not None:
        return examine(path, kept, fingerprint=fingerprint)
    bits = fingerprint_of(spectra) if spectra else ""
    return Facts(content.hexdigest(), frames, stream.rate, silent, bits, channel, landmarks, has_gaps)


def examine_all(
    stamps: Mapping[str, str], label: str, channel: int | None = None, *, remember: bool = True
) -> dict[str, Facts | str]:
    """For each path, given with its stamp: the facts, or what is wrong with the file.

    Only facts that are remembered have a fingerprint: the others are not of a corpus, and need none.
    """
    memo = _memo_file(stamps, channel) if remember and stamps else None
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
                pool.map(partial(_examine_chunk, channel=channel, fingerprint=remember), chunks), 1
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


def gap_notes(found: Mapping[str, Facts | str]) -> list[str]:
    """From the outcome for each path."""
    paths = [path for path, facts in found.items() if isinstance(facts, Facts) and facts.has_gaps]
    if not paths:
        return []
    return [
        f"Sound is missing or undecodable within {counted(len(paths), 'file')}. It is skipped, so what "
        f"follows comes earlier than it was recorded: {listing(paths)}."
    ]


def _examine_chunk(paths: list[str], channel: int | None, *, fingerprint: bool) -> dict[str, Facts | str]:
    outcomes: dict[str, Facts | str] = {}
    for path in paths:
        try:
            outcomes[path] = examine(path, channel, fingerprint=fingerprint)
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


def _memo_file(paths: Iterable[str], channel: int | None) -> Path:
    folder = os.path.commonprefix(list(paths)).rpartition(os.sep)[0]  # noqa: RUF071
    part = "" if channel is None else f"-channel{channel}"
    return cache_folder() / "audio" / f"{xxh3_64_hexdigest(os.fsencode(folder))}{part}-5.json"


def _recall(memo: Path) -> dict[str, list]:
    try:
        return read_json(memo)
    except (OSError, ValueError):
        return {}


def _save(memo: Path, known: dict[str, list]) -> None:
    """Replaces the file whole, so it needs no lock: when two runs race, some files are only checked again."""
    with suppress(OSError), replacing(memo) as draft:
        draft.write_text(json.dumps(known))
