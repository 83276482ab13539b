"""From each frame's chance of speech to the start and end of each turn."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d

from benchmark.corpora.segment.vad import FRAME_SECONDS

SURE, LIKELY = 0.5, 0.25  # speech is a run of likely frames, of which one is sure
_PAUSE = 15  # frames, which end a turn
_SHORT_PAUSE = 10  # ends one too unless that leaves a scrap, since an answer often comes quickly
_MARGIN = 4  # frames on each side


def spans_of(chances: np.ndarray, min_seconds: float, max_seconds: float) -> list[tuple[float, float]]:
    """In seconds. A turn that is too long is split, where it can be, into parts that are long enough."""
    edges = np.flatnonzero(np.diff(chances >= LIKELY, prepend=False, append=False)).reshape(-1, 2).tolist()
    runs = [(start, end) for start, end in edges if chances[start:end].max() >= SURE]
    turns = _joined(_joined(runs, _SHORT_PAUSE, np.inf), _PAUSE, max(min_seconds, 1) / FRAME_SECONDS)
    longest = int(max_seconds / FRAME_SECONDS)
    shortest = min(max(int(min_seconds / FRAME_SECONDS) + 1, longest // 3), longest // 2)
    smooth = uniform_filter1d(chances, 5)
    spans: list[tuple[float, float]] = []
    for start, end in turns:
        cuts, last = [max(start - _MARGIN, 0)], min(end + _MARGIN, len(chances))
        while last - cuts[-1] > longest:
            first = cuts[-1] + shortest
            cuts.append(first + int(smooth[first : min(cuts[-1] + longest, last - shortest) + 1].argmin()))
        spans += pairwise(round(cut * FRAME_SECONDS, 3) for cut in (*cuts, last))
    return spans


def _joined(runs: list[tuple[int, int]], pause: int, length: float) -> list[tuple[int, int]]:
    """Neighbours that lie closer than `pause` become one, if either is shorter than `length`."""
    joined = runs[:1]
    for start, end in runs[1:]:
        first, last = joined[-1]
        if start - last < pause and min(last - first, end - start) < length:
            joined[-1] = first, end
        else:
            joined.append((start, end))
    return joined
