"""What `audio: speech` lets a model hear: a clip without its pauses, at one level.

`speech_of` is all tensor operations with no branches, so that an ONNX graph is traced from this very code.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from benchmark.audio.clip import Clip
from benchmark.audio.decode import read_start, windows
from benchmark.contracts import SAMPLE_RATE, Audio

Decoder = Callable[[Clip, float], Iterator[np.ndarray]]  # to windows of at most so many seconds

_HOP, _FRAME = 160, 400  # 10 ms and 25 ms
_MARGIN = 20 * _HOP  # of silence, so that a clip's edges count as any other pause
_BINS, _BANDS = slice(5, 85), 8  # 200 to 3,400 Hz, which a telephone keeps and rumble doesn't reach
_LOUD = 25.0  # dB under the peak
_STEADY, _STEADY_HOPS = 4.0, 31  # a stretch that moves by fewer dB is background noise,
_BACKGROUND = 8.0  # unless it is this near the peak, as a held vowel is
_SUDDEN = 20.0  # dB from one hop to the next
_LONGEST_PAUSE = 25  # hops
_RISE = 4.5  # dB, in two bands. Steady noise stays under 4, and speech in noise is nearly always over 6
_MOVING = 0.25  # the share of speech that is not steady. A tone that starts or stops has less
_FAINTEST = -60.0  # about one step of 16-bit samples
_LEVEL = 19.0  # about -26 dB of full scale


class Heard(NamedTuple):
    wave: np.ndarray
    has_speech: bool


def hear(read: Callable[[], Iterable[np.ndarray]], audio: Audio) -> Iterator[Heard]:
    """A clip's windows as a model gets them. Several are read twice, so that only one is in memory."""
    if audio == "raw":
        yield from (Heard(wave, bool(_peak_of(wave).isfinite())) for wave in read())
        return
    waves = iter(read())
    first, peak = speech_of(torch.tensor(next(waves)))
    spoken = spoken_windows(torch.stack([peak, *map(_peak_of, waves)]))
    if not spoken[1:].any():  # a clip with no speech at all still needs features
        yield Heard(first.numpy(), bool(spoken[0]))
        return
    for wave in compress(read(), spoken):
        yield Heard(speech_of(torch.tensor(wave))[0].numpy(), True)


def spoken_windows(peaks: Tensor) -> Tensor:
    """Which of a clip's windows are more than pauses."""
    return (peaks > -torch.inf) & (peaks >= peaks.max() - _LOUD)


def speech_windows(clip: Clip, max_seconds: float) -> Iterator[np.ndarray]:
    return (heard.wave for heard in hear(partial(windows, clip, max_seconds), "speech"))


def training_crop(clip: Clip, seconds: float, max_seconds: float, audio: Audio) -> np.ndarray:
    """The first so many seconds of what the model hears."""
    if audio == "raw":
        return read_start(clip, seconds)
    return next(speech_windows(clip, max_seconds))[: int(seconds * SAMPLE_RATE)]


DECODERS: dict[Audio, Decoder] = {"speech": speech_windows, "raw": windows}


def speech_of(wave: Tensor) -> tuple[Tensor, Tensor]:
    """The speech in 16 kHz samples, and its peak in dB: -inf for steady noise, hum and tones."""
    padded = _padded(wave)
    power, spoken, peak = _detect(padded)
    hops = F.pad(padded, (0, _HOP))[: spoken.shape[0] * _HOP].reshape(-1, _HOP)
    speech = hops[_between_ends(spoken, hops) & (_highest(spoken.float(), _LONGEST_PAUSE) > 0)].flatten()
    gain = 10 ** ((_LEVEL - _decibels((power * spoken).sum() / spoken.sum())) / 20)
    return (gain * (speech - speech.mean())).clamp(-1, 1)[: wave.shape[0]], peak


def _peak_of(wave: np.ndarray) -> Tensor:
    return _detect(_padded(torch.tensor(wave)))[2]


def _padded(wave: Tensor) -> Tensor:
    return F.pad(wave - wave.mean(), (_MARGIN, _MARGIN))


def _detect(padded: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each hop's power, whether it is spoken, and the peak of the speech."""
    bands = _band_powers(padded)
    power = bands.sum(0)
    level = _sustained(_decibels(power))
    peak = level.max()
    steady = _steady(_decibels(power))
    loud = _lowest(level, 5) >= peak - _LOUD  # which undoes the smearing of a sudden start or end
    spoken = loud & ~(steady & (level < peak - _BACKGROUND))
    moves = (spoken & ~steady).sum() >= _MOVING * spoken.sum()
    return power, spoken, peak.where((peak > _FAINTEST) & moves & _rises(bands, loud), -torch.inf)


def _between_ends(spoken: Tensor, hops: Tensor) -> Tensor:
    """From the first spoken hop to the last. A faint one beside a sudden start or end is still pause."""
    own = _decibels(hops.square().mean(1))
    ends = (spoken & (own >= _highest(own, 3) - _SUDDEN)).long()
    return (ends.cumsum(0) > 0) & (ends.flip(0).cumsum(0).flip(0) > 0)


def _band_powers(wave: Tensor) -> Tensor:
    """(bands, hops), each over the 65 ms around its hop."""
    padded = F.pad(wave, ((_FRAME - _HOP) // 2, (_FRAME + _HOP) // 2 - 1))
    window = torch.hann_window(_FRAME)
    spectrum = torch.stft(padded, _FRAME, _HOP, window=window, center=False, return_complex=True)
    bins = spectrum.real[_BINS].square() + spectrum.imag[_BINS].square()
    return F.avg_pool1d(bins.unflatten(0, (_BANDS, -1)).sum(1), 5, 1, 2)


def _rises(bands: Tensor, loud: Tensor) -> Tensor:
    """Whether the sound swells and fades, as syllables do."""
    levels = _decibels(bands + 1e-5 * bands.sum(0).max())  # the window's leakage is no sound
    lowest_tenth = levels.where(loud, torch.inf).sort().values.index_select(1, loud.sum()[None] // 10)
    return (_sustained(levels) > lowest_tenth + _RISE).any(1).sum() >= 2


def _steady(level: Tensor) -> Tensor:
    swing = _highest(level, _STEADY_HOPS) - _lowest(level, _STEADY_HOPS)
    return _lowest(swing, _STEADY_HOPS) < _STEADY


def _sustained(level: Tensor) -> Tensor:
    """Without the peaks that are narrower than 90 ms, such as a click's."""
    return _highest(_lowest(level, 9), 9)


def _highest(values: Tensor, hops: int) -> Tensor:
    """Among so many hops around each."""
    return F.max_pool1d(values[None], hops, 1, hops // 2)[0]


def _lowest(values: Tensor, hops: int) -> Tensor:
    return -_highest(-values, hops)


def _decibels(power: Tensor) -> Tensor:
    return 10 * power.clamp(min=1e-12).log10()
