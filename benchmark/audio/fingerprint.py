"""Bits that change little when a recording is resampled, mixed down, amplified or compressed.

They sketch the fine ripple of the whole file's spectrum. A codec's delay and padding leave that spectrum
as it is, and every take of a sentence has a ripple of its own. Exports store them, so they must stay
as they are.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from hashlib import shake_128

import numpy as np

BYTES = 32  # that are searched. The sign of the ripple in each band follows them
_MOST_OTHER_SIGNS = 0.3  # distinct recordings differ in 0.4 or more, and most copies in under 0.2
_SHORTEST_SECONDS = 0.2  # a shorter sound has too little detail to be told from others
_LOWEST_RATE = 4000
_WORKING_RATE = 5000  # at least, where the file has as much
_LOWEST_HERTZ, _BAND_HERTZ = 100, 2  # the bands end at 1.1 kHz, within the part that every codec keeps best
_BANDS = 16 * BYTES + 2
_SCRAMBLE = np.where(np.frombuffer(shake_128().digest(_BANDS - 2), np.int8) < 0, -1.0, 1.0)
NEAR_BITS = 64  # of 256; unrelated sounds differ in about 128
LONGER_SECONDS = 0.4  # what a codec's delay and padding may add: MP3 at 8 kHz adds up to 0.3 s
_REACH = 3  # places in a sorted order
_CROWD = 100
_CROWD_BITS = 24


def has_detail(frames: int, rate: int) -> bool:
    return rate >= _LOWEST_RATE and frames >= _SHORTEST_SECONDS * rate


def spectrum(samples: np.ndarray, rate: int) -> np.ndarray:
    """The energy in each band, from (frames, channels)."""
    import scipy.fft  # slow to import, but up to three times as fast as NumPy's

    step = max(1, rate // _WORKING_RATE)
    count, channels = len(samples) // step, samples.shape[1]
    # A triangular filter mixes the channels and lowers the rate, far faster than a resampler would.
    falling, rising = _triangle(step, channels) @ samples[: count * step].reshape(count, step * channels).T
    padding = min(count, rate // step // _BAND_HERTZ)  # for bins that are finer than the ripple or the bands
    wave = np.zeros(1 << (count + padding).bit_length(), np.float32)
    wave[:count] = falling
    wave[1 : count + 1] += rising
    bins, shares = _edges(len(wave) * step / rate)
    power = np.square(np.abs(scipy.fft.rfft(wave, overwrite_x=True)[: bins[-1] + 1]), dtype=float)
    whole_bins = np.add.reduceat(power, bins)[:-1] * (bins[1:] > bins[:-1])
    below = shares * power[bins]
    return (whole_bins + below[1:] - below[:-1]) / len(wave)


def fingerprint_of(spectra: list[np.ndarray]) -> str:
    """In hexadecimal, from the spectra of a file's blocks. Empty if they are silent."""
    energies = sum(spectra[1:], spectra[0])
    ripple = np.convolve(np.sqrt(np.abs(energies)), (-1.0, 2.0, -1.0), "valid")
    # Signs of random projections: the more alike two ripples are, the fewer of these bits differ.
    bits = np.fft.rfft(ripple * _SCRAMBLE)[1:].real > 0
    return np.packbits(np.concatenate([bits, ripple > 0])).tobytes().hex() if bits.any() else ""


def same_ripple(fingerprint: str, other: str) -> bool:
    """Every band counts the same, so that a shared hum or pitch does not make two recordings one."""
    differing = int(fingerprint[2 * BYTES :], 16) ^ int(other[2 * BYTES :], 16)
    return differing.bit_count() <= _MOST_OTHER_SIGNS * (_BANDS - 2)


def near_pairs(fingerprints: Sequence[str], seconds: Sequence[float]) -> list[tuple[int, int]]:
    """Those with like bits and lengths, closest first. By sorting, as in Charikar (STOC 2002)."""
    searched = "".join(fingerprint[: 2 * BYTES] for fingerprint in fingerprints)
    octets = np.frombuffer(bytes.fromhex(searched), np.uint8).reshape(-1, BYTES)
    words, lengths = octets.view(np.uint64), np.array(seconds)
    crowded = np.zeros(len(words), bool)
    found = []
    for order in _orders(octets):
        ranked = np.ascontiguousarray(words.take(order, axis=0).T)
        for gap in range(1, _REACH + 1):
            bits = np.bitwise_count(ranked[:, gap:] ^ ranked[:, :-gap]).sum(axis=0, dtype=np.int64)
            if gap == 1:
                crowded[order[_in_crowds(bits)]] = True
            near = np.flatnonzero((bits <= NEAR_BITS) & ~crowded[order[gap:]])
            ends = order[near], order[near + gap]
            found.append(np.stack([bits[near], np.minimum(*ends), np.maximum(*ends)]))
    pairs = np.unique(np.concatenate(found, axis=1), axis=1)[1:]
    like_length = abs(lengths[pairs[0]] - lengths[pairs[1]]) <= LONGER_SECONDS
    return [(first, second) for first, second in pairs.T[like_length & ~crowded[pairs].any(axis=0)].tolist()]


def _in_crowds(bits_to_next: np.ndarray) -> np.ndarray:
    """A fingerprint that very many files share, such as a test tone's, identifies none of them."""
    runs = np.concatenate([[0], np.cumsum(bits_to_next > _CROWD_BITS)])
    return np.bincount(runs)[runs] > _CROWD


def _orders(octets: np.ndarray) -> Iterator[np.ndarray]:
    """Each sorts by four other bytes. Close fingerprints agree on the leading bits of some, and so meet."""
    columns, positions = np.ascontiguousarray(octets.T), np.arange(len(octets), dtype=np.uint64)
    for stride in (1, 5):
        for start in range(BYTES):
            keys = positions.copy()  # the low half, which breaks ties
            for place in range(4):
                keys |= columns[(start + place * stride) % BYTES].astype(np.uint64) << (56 - 8 * place)
            yield np.sort(keys).astype(np.uint32)


@cache
def _triangle(step: int, channels: int) -> np.ndarray:
    """Its falling and its rising half, as rows."""
    rising = np.arange(step, dtype=np.float32).repeat(channels) / step
    return np.stack([1 - rising, rising])


@lru_cache
def _edges(bins_per_hertz: float) -> tuple[np.ndarray, np.ndarray]:
    """The bin in which each edge of a band lies, and the share of that bin below the edge."""
    places = (_LOWEST_HERTZ + _BAND_HERTZ * np.arange(_BANDS + 1)) * bins_per_hertz + 0.5
    return places.astype(int), places % 1
