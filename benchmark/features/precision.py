"""Finds the cheapest precision that leaves a model's features as they are in fp32."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import torch

from benchmark.audio.speech import speech_of
from benchmark.audio.voice import utterance
from benchmark.contracts import Audio
from benchmark.contracts.upstream import Upstream
from benchmark.features.arithmetic import Engine, Precision
from benchmark.features.extract import pool_waves
from benchmark.support.device import fast_bf16

BOUND = 0.05  # on any layer's error, as a share of the spread between clips
# These leave room for a corpus whose clips are more alike than the probes. Rounding to int8 is more like
# noise, which the probes show about as much as the most uniform of the open corpora does.
_PROBE_BOUND, _INT8_PROBE_BOUND = 0.035, 0.045
_INT8_ONLY = "int8-cpu"


class _Choice(NamedTuple):
    precision: Precision
    features: np.ndarray  # of the probes


def policy(requested: Literal["auto", "fp32"], device: torch.device) -> str:
    """What `calibrate` may choose from on this device. It begins with 'auto' if that includes bf16."""
    if requested == "fp32":
        return "fp32"
    if fast_bf16(device):
        return f"auto-{device.type}"
    is_x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return _INT8_ONLY if is_x86 else "fp32"


def as_stored(stored: Precision, policy: str) -> Precision:
    """What was chosen on another machine, or fp32 where this one would be slow at that."""
    fits = policy.startswith("auto") or (policy == _INT8_ONLY and stored.products == "fp32")
    return stored if fits else Precision()


def relative_error(features: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """(2, layers): the root mean square error, over that of the clips' distances from their mean."""
    exact = exact.astype(np.float64)
    error, spread = (np.square(gap).mean((0, -1)) for gap in (features - exact, exact - exact.mean(0)))
    return np.sqrt(error / np.maximum(spread, np.finfo(np.float32).tiny))


def calibrate(model: Upstream, policy: str, device: torch.device, audio: Audio = "raw") -> Precision:
    """The first candidate that keeps every layer's mean and deviation within the bound on the probes."""
    has_plans = device.type == "cpu" and isinstance(model, Engine)
    if policy == "fp32" or (policy == _INT8_ONLY and not has_plans):
        return Precision()
    with model.abridged():
        waves = _probes()
        if audio == "speech":
            waves = [speech_of(torch.tensor(wave).float())[0].numpy() for wave in waves]
        exact = pool_waves(model, waves, Precision(), device)

        def first_within_bound(candidates: list[Precision], otherwise: _Choice) -> _Choice:
            for candidate in candidates:
                features = _unless_beyond_bound(model, waves, exact, candidate, device)
                if features is not None:
                    ignored = np.array_equal(features, otherwise.features)
                    return otherwise if ignored else _Choice(candidate, features)
            return otherwise

        halves = [] if policy == _INT8_ONLY else _candidates(model.stages(), device)
        chosen = first_within_bound(halves, _Choice(Precision(), exact))
        return first_within_bound(_with_int8(model, chosen.precision) if has_plans else [], chosen).precision


def _unless_beyond_bound(
    model: Upstream, waves: list[np.ndarray], exact: np.ndarray, candidate: Precision, device: torch.device
) -> np.ndarray | None:
    """The probes' features. The shortest few go first, since their errors alone rule out most candidates."""
    features = exact.copy()
    for part in slice(3), slice(3, None):
        try:
            features[part] = pool_waves(model, waves[part], candidate, device, rescue=False)
        except Exception:  # a plugin may fail in any way on a type that it was not written for
            return None
        if relative_error(features, exact).max() > (_INT8_PROBE_BOUND if candidate.plan else _PROBE_BOUND):
            return None
    return features


def _with_int8(model: Upstream, base: Precision) -> list[Precision]:
    assert isinstance(model, Engine)
    exact = base.exact_stages(model.stages())
    formats = ["fp32" if stage in exact else base.products for stage in range(model.stages())]
    return [replace(base, plan=plan) for plan in dict.fromkeys(map(" ".join, model.int8_plans(formats)))]


def _candidates(stages: int, device: torch.device) -> list[Precision]:
    """Cheapest first. A GPU is as fast in fp16, which is eight times as precise but may overflow."""
    formats = ["fp16", "bf16"] if device.type == "cuda" else ["bf16"]
    ends = [(0, 1), (0, 2), (1, 0), (1, 2), (1, max(2, stages // 4)), (1, max(2, stages // 2))]
    mixes = [(0, 0), *(mix for mix in dict.fromkeys(ends) if sum(mix) < stages)]
    return [Precision(products, *mix) for mix in mixes for products in formats]


def _probes() -> list[np.ndarray]:
    """Synthetic speech from eight voices, with pauses at the ends and noise of varied level."""
    rng = np.random.default_rng(0)
    waves = []
    for speaker, seconds in enumerate(np.linspace(2, 6, 8)):
        arousal, valence, dominance = rng.random(3)
        wave = np.pad(
            utterance(rng, seconds, arousal, valence, dominance, speaker), rng.integers(6000, size=2)
        )
        waves.append(wave + 10 ** rng.uniform(-4, -2.3) * rng.standard_normal(len(wave)))
    return waves
