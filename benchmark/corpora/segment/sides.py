"""Tells each side of a call from what leaks into its channel from the others."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d

from benchmark.corpora.segment.spans import LIKELY, SURE
from benchmark.corpora.segment.vad import Frames

_APART = 4.0  # as a ratio of powers: 6 dB
_MOST_LEAK = 0.2  # so that speech which is as loud on both sides is not lost from both
_ECHO = 11  # frames around a sound in which it may leak, since an echo comes late
_NEAR = 7  # frames around a side's own sound that are its own too


def are_sides(channels: Sequence[Frames]) -> bool:
    """Not if the channels are about equally loud whoever speaks, as in a stereo copy of a mono call."""
    speech = np.max([channel.chances for channel in channels], axis=0) >= SURE
    powers = np.array([channel.powers[speech] for channel in channels])
    return not speech.any() or np.mean(powers.max(axis=0) > _APART * powers.min(axis=0)) > 0.25


def own_chances(side: Frames, others: Sequence[Frames]) -> np.ndarray:
    """While another speaks, only what is clearly louder than the noise and that one's usual leak counts."""
    expected = np.full(len(side.powers), np.quantile(side.powers, 0.1))
    contested = np.zeros(len(side.powers), bool)
    for other in others:
        leads = (other.chances >= SURE) & (other.powers > side.powers)
        if leads.any():
            leak = min(np.median(side.powers[leads] / other.powers[leads]), _MOST_LEAK)
            expected += leak * maximum_filter1d(other.powers, _ECHO)
            contested |= maximum_filter1d(other.chances, _ECHO) >= LIKELY
    own = maximum_filter1d(side.powers > _APART * expected, _NEAR)
    return np.where(own | ~contested, side.chances, 0)
