"""Finds the files that hold one recording in other samples: fingerprints propose, and the waves decide."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np
import soxr
from xxhash import xxh3_128_hexdigest

from benchmark.audio.facts import Facts
from benchmark.audio.neighbours import LONGER_SECONDS, near_pairs
from benchmark.audio.stream import opened
from benchmark.support.files import read_json, replacing
from benchmark.support.home import cache_folder

SAME_COHERENCE = 0.5
_MISSES = 3  # a file that proved unlike its closest few is compared no further, which bounds the work
_RATE = 4000
_BAND = 100, 1500
_BLOCK_SECONDS = 16
_FADE = 200  # samples


def originals(files: Mapping[str, Facts]) -> dict[str, str]:
    """Given facts by path: for the digest of each file that has copies, the lowest digest among them."""
    paths = {facts.digest: path for path, facts in files.items() if facts.fingerprint}
    if len(paths) < 2:
        return {}
    memo = cache_folder() / "audio" / f"copies-{xxh3_128_hexdigest(''.join(paths).encode())}-1.json"
    with suppress(OSError, ValueError):
        return dict(read_json(memo))
    found = match([(paths[digest], files[paths[digest]]) for digest in sorted(paths)])
    with suppress(OSError), replacing(memo) as draft:
        draft.write_text(json.dumps(found))
    return found


def match(files: list[tuple[str, Facts]]) -> dict[str, str]:
    """`originals` of distinct files that have fingerprints, found afresh."""
    groups: dict[str, set[str]] = {}
    misses = Counter[int]()
    for first, second in near_pairs([f.fingerprint for _, f in files], [f.seconds for _, f in files]):
        (path, facts), (other_path, other) = files[first], files[second]
        if other.digest in groups.get(facts.digest, ()) or min(misses[first], misses[second]) >= _MISSES:
            continue
        if coherence(path, other_path) >= SAME_COHERENCE:
            group = groups.get(facts.digest, {facts.digest}) | groups.get(other.digest, {other.digest})
            groups.update(dict.fromkeys(group, group))
        else:
            misses.update((first, second))
    return {digest: min(group) for digest, group in groups.items()}


def coherence(path: str, other_path: str) -> float:
    """How well two waves agree in phase at the best delay, from 0 to 1.

    Every frequency counts the same, so that a shared hum or pitch does not make two recordings one.
    """
    from scipy.fft import ifft, rfft

    size, sums = 0, np.zeros((3, 1), complex)
    for one, other in zip(_blocks(path), _blocks(other_path), strict=False):
        size = size or 1 << int(max(len(one), len(other)) + LONGER_SECONDS * _RATE).bit_length()
        band = slice(_BAND[0] * size // _RATE, _BAND[1] * size // _RATE)
        ours, theirs = rfft(one, size)[band], rfft(other, size)[band]
        sums = sums + np.stack([ours * theirs.conj(), abs(ours) ** 2, abs(theirs) ** 2])
    cross, power, other_power = sums
    agreement = cross / np.maximum(np.sqrt(power.real * other_power.real), np.finfo(float).tiny)
    by_delay = abs(ifft(agreement, 2 * size, norm="forward")) / len(agreement)
    reach = round(2 * LONGER_SECONDS * _RATE)
    return float(max(by_delay[:reach].max(), by_delay[-reach:].max()))


def _blocks(path: str) -> Iterator[np.ndarray]:
    """Faded, since an abrupt start is a click that any two clips would share."""
    with opened(path) as stream:
        while len(samples := stream.take(_BLOCK_SECONDS * stream.samplerate)):
            wave = soxr.resample(np.einsum("ij->i", samples), stream.samplerate, _RATE)
            places = np.arange(len(wave))
            yield wave * np.sin(np.pi / 2 * np.minimum(np.minimum(places, places[::-1]) / _FADE, 1)) ** 2
