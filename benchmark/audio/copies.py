"""Finds the files that hold one recording in other samples: fingerprints propose, and the waves decide."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import soxr
from xxhash import xxh3_128_hexdigest

from benchmark.audio.facts import Facts
from benchmark.audio.fingerprint import LONGER_SECONDS, near_pairs, same_ripple
from benchmark.audio.stream import opened
from benchmark.support.files import read_json, replacing
from benchmark.support.home import cache_folder

SAME_COHERENCE = 0.5
SAME_PART = 0.9
_MISSES = 3  # a file that proved unlike its closest few is compared no further, which bounds the work
_RATE = 4000
_BAND = 100, 1500
_BLOCK_SECONDS = 16
_FADE, _WINDOW, _SLACK = 200, 1000, 20  # samples
_ALIKE_WINDOWS = 0.6  # correlation

File = tuple[str, Facts]  # with its path, which is empty if the audio is not at hand


def originals(files: Iterable[File]) -> dict[str, str]:
    """For the digest of each file that has copies, the lowest digest among them."""
    distinct = {facts.digest: (path, facts) for path, facts in files if facts.fingerprint}
    if len(distinct) < 2:
        return {}
    names = "".join(digest if path else f"({digest})" for digest, (path, _) in distinct.items())
    memo = cache_folder() / "audio" / f"copies-{xxh3_128_hexdigest(names.encode())}-2.json"
    with suppress(OSError, ValueError):
        return dict(read_json(memo))
    found = match([distinct[digest] for digest in sorted(distinct)])
    with suppress(OSError), replacing(memo) as draft:
        draft.write_text(json.dumps(found))
    return found


def match(files: list[File]) -> dict[str, str]:
    """`originals` of distinct files that have fingerprints, found afresh."""
    groups: dict[str, set[str]] = {}
    misses = Counter[int]()
    for first, second in near_pairs([f.fingerprint for _, f in files], [f.seconds for _, f in files]):
        facts, other = files[first][1], files[second][1]
        if other.digest in groups.get(facts.digest, ()) or min(misses[first], misses[second]) >= _MISSES:
            continue
        if _same_recording(files[first], files[second]):
            group = groups.get(facts.digest, {facts.digest}) | groups.get(other.digest, {other.digest})
            groups.update(dict.fromkeys(group, group))
        else:
            misses.update((first, second))
    return {digest: min(group) for digest, group in groups.items()}


def _same_recording(file: File, other_file: File) -> bool:
    if not (file[0] and other_file[0]):
        return same_ripple(file[1].fingerprint, other_file[1].fingerprint)
    alike, delay = coherence(file, other_file)
    return alike >= SAME_COHERENCE and shared_part(file, other_file, delay) >= SAME_PART


def coherence(file: File, other_file: File) -> tuple[float, int]:
    """How well two waves agree in phase at the best delay, from 0 to 1, and how late the first then is.

    Every frequency counts the same, so that a shared hum or pitch does not make two recordings one.
    """
    from scipy.fft import ifft, rfft

    size, sums = 0, np.zeros((3, 1), complex)
    for one, other in zip(_blocks(*file), _blocks(*other_file), strict=False):
        size = size or 1 << int(max(len(one), len(other)) + LONGER_SECONDS * _RATE).bit_length()
        band = slice(_BAND[0] * size // _RATE, _BAND[1] * size // _RATE)
        ours, theirs = rfft(one, size)[band], rfft(other, size)[band]
        sums = sums + np.stack([ours * theirs.conj(), abs(ours) ** 2, abs(theirs) ** 2])
    cross, power, other_power = sums
    agreement = cross / np.maximum(np.sqrt(power.real * other_power.real), np.finfo(float).tiny)
    by_delay = abs(ifft(agreement, 2 * size, norm="forward")) / len(agreement)
    reach = round(2 * LONGER_SECONDS * _RATE)
    halves = np.arange(-reach, reach)  # of a sample
    return float(by_delay[halves].max()), int(halves[by_delay[halves].argmax()]) // 2


def shared_part(file: File, other_file: File, delay: int) -> float:
    """The share of the sound that lies in windows where the waves agree. A common prompt is only a part."""
    from scipy.fft import ifft, rfft

    shared = total = 0.0
    for one, other in zip(_blocks(*file), _blocks(*other_file), strict=False):
        waves = one[max(delay, 0) :], other[max(-delay, 0) :]
        length = min(map(len, waves))
        windows = np.pad([wave[:length] for wave in waves], [(0, 0), (0, -length % _WINDOW)])
        spectra = rfft(windows.reshape(2, -1, _WINDOW), 2 * _WINDOW)
        ours, theirs = spectra[..., _BAND[0] * 2 * _WINDOW // _RATE : _BAND[1] * 2 * _WINDOW // _RATE]
        by_lag = abs(ifft(ours * theirs.conj(), 2 * _WINDOW, norm="forward"))[:, np.arange(-_SLACK, _SLACK)]
        sizes = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
        loudness = np.sqrt(sizes)
        shared += loudness[by_lag.max(axis=1) >= _ALIKE_WINDOWS * sizes].sum()
        total += loudness.sum()
    return shared / total if total else 0.0


def _blocks(path: str, facts: Facts) -> Iterator[np.ndarray]:
    """Faded, since an abrupt start is a click that any two clips would share."""
    with opened(path, facts.channel) as stream:
        while len(samples := stream.take(_BLOCK_SECONDS * stream.rate)):
            wave = soxr.resample(np.einsum("ij->i", samples), stream.rate, _RATE)
            places = np.arange(len(wave))
            yield wave * np.sin(np.pi / 2 * np.minimum(np.minimum(places, places[::-1]) / _FADE, 1)) ** 2
