"""From each frame's chance of speech to the start and end of each turn."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d

from benchmark.corpora.segment.vad import FRAME_SECONDS

SURE, LIKELY = 0.5, 0.25  # speech is a run of likely frames, of which one is sure
_PAUSE = 15  # frames; a shorter pause does not end a turn
_MARGIN = 4  # frames on each side


def spans_of(chances: np.ndarray, min_seconds: float, max_seconds: float) -> list[tuple[float, float]]:
    """In seconds. A turn that is too long is split, where it can be, into parts that are long enough."""
    turns: list[list[int]] = []
    for start, end in np.flatnonzero(np.diff(chances >= LIKELY, prepend=False, append=False)).reshape(-1, 2):
        if chances[start:end].max() < SURE:
            continue
        if turns and start - turns[-1][1] < _PAUSE:
            turns[-1][1] = end
        else:
            turns.append([start, end])
    longest = int(max_seconds / FRAME_SECONDS)
    shortest = min(max(int(min_seconds / FRAME_SECONDS) + 1, longest // 3), longest // 2)
    smooth = uniform_filter1d(chances, 5)
    spans: list[tuple[float, float]] = []
    for start, end in turns:
        cuts, last = [max(start - _MARGIN, 0)], min(end + _MARGIN, len(chances))
        while last - cuts[-1] > longest:
            first = cuts[-1] + shortest
            cuts.append(first + smooth[first : min(cuts[-1] + longest, last - shortest) + 1].argmin())
        spans += pairwise(round(int(cut) * FRAME_SECONDS, 3) for cut in (*cuts, last))
    return spans
