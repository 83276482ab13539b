"""Finds the fingerprints that lie close together, by sorting, as in Charikar (STOC 2002)."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmark.audio.fingerprint import BYTES

NEAR_BITS = 64  # of 256; unrelated sounds differ in about 128
LONGER_SECONDS = 0.4  # what a codec's delay and padding may add: MP3 at 8 kHz adds up to 0.3 s
_REACH = 3  # places in a sorted order
_CROWD = 100
_CROWD_BITS = 24


def near_pairs(fingerprints: Sequence[str], seconds: Sequence[float]) -> list[tuple[int, int]]:
    """Positions of those with like bits and lengths, the closest pair first."""
    searched = "".join(fingerprint[: 2 * BYTES] for fingerprint in fingerprints)
    octets = np.frombuffer(bytes.fromhex(searched), np.uint8).reshape(-1, BYTES)
    words, lengths = octets.view(np.uint64), np.array(seconds)
    crowded = np.zeros(len(words), bool)
    found = []
    for order in _orders(octets):
        ranked = np.ascontiguousarray(words.take(order, axis=0).T)
        for gap in range(1, _REACH + 1):
            bits = _distances(ranked, gap)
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


def _distances(ranked: np.ndarray, gap: int) -> np.ndarray:
    """The bits in which each column differs from the one `gap` further on."""
    # Counted in pairs, nibbles and bytes, since NumPy 1 has no `bitwise_count`.
    bits = ranked[:, gap:] ^ ranked[:, :-gap]
    bits -= (bits >> 1) & 0x5555_5555_5555_5555
    bits = (bits & 0x3333_3333_3333_3333) + ((bits >> 2) & 0x3333_3333_3333_3333)
    bits = (bits + (bits >> 4)) & 0x0F0F_0F0F_0F0F_0F0F
    return ((bits * 0x0101_0101_0101_0101) >> 56).sum(axis=0, dtype=np.int64)
