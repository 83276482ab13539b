"""Small records of how a plugin behaves, by which a later change in it is noticed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from benchmark.contracts import SAMPLE_RATE
from benchmark.contracts.downstream import Downstream, Features, Weights
from benchmark.contracts.upstream import Upstream
from benchmark.features.arithmetic import Precision
from benchmark.features.extract import pool_waves
from benchmark.support.errors import UserError
from benchmark.support.hashing import digest
from benchmark.support.seeding import seed_all
from benchmark.support.source import located

HEAD_PROBE = "probe.safetensors"
_TOLERANCE = 3e-4  # of a row's size: above the rounding of other hardware, and below a printed digit
_SKETCH_WIDTH = 8
_CLIPS = 4

Probe = list[list[float]]


def tensor_digest(tensor: Tensor) -> str:
    return digest(tensor.cpu().reshape(-1).view(torch.uint8).numpy().tobytes())


def probe_clip() -> np.ndarray:
    """A second of a gliding voice. RandomState, unlike NumPy's newer generators, never changes."""
    seconds = np.arange(16_000) / 16_000
    harmonics = np.arange(1, 25)[:, None]
    voice = (np.sin(2 * np.pi * harmonics * (120 * seconds + 40 * seconds**2)) / harmonics).sum(0)
    noise = np.random.RandomState(0).standard_normal(len(seconds))
    return (0.2 * voice * np.sin(3 * np.pi * seconds) ** 2 + 0.003 * noise).astype(np.float32)


@torch.no_grad()
def layers_and_width(model: Upstream) -> tuple[int, int]:
    """Of a model on the CPU. It draws no random numbers."""
    wave = np.resize(probe_clip(), max(model.min_samples, SAMPLE_RATE // 4))
    with model.abridged():
        widths = [layer.shape[1] for layer in model.forward_batch([torch.from_numpy(wave)]).layers]
    return len(widths), widths[-1]


def probe_upstream(model: Upstream, wave: np.ndarray | None = None) -> Probe:
    """A few fixed projections of each layer's mean and deviation for one clip. Leaves it on the CPU."""
    seed_all(0)
    pooled = pool_waves(model, [probe_clip() if wave is None else wave], Precision(), torch.device("cpu"))[0]
    directions = np.random.RandomState(0).standard_normal((pooled.shape[-1], _SKETCH_WIDTH))
    return list((pooled @ directions).reshape(-1, _SKETCH_WIDTH).tolist())


def behaviour(model: Upstream) -> Probe:
    """Its probes of a short quiet clip, an ordinary one and a long loud one, and its limits of length."""
    waves = probe_clip()[:3200] / 20, probe_clip(), 2 * np.tile(probe_clip(), 4)
    limits = [[limit] * _SKETCH_WIDTH for limit in (model.min_samples, 1 / model.max_seconds)]
    return [*(row for wave in waves for row in probe_upstream(model, wave)), *limits]


def alike(first: object, second: object) -> bool:
    """Whether two tables of numbers differ by no more than rounding."""
    a, b = (np.nan_to_num(np.asarray(table, np.float64)) for table in (first, second))
    if a.shape != b.shape:
        return False
    return bool((np.linalg.norm(a - b, axis=-1) <= _TOLERANCE * np.linalg.norm(b, axis=-1) + 1e-7).all())


def repeatable(probe: Probe, again: Probe) -> Probe | None:
    """None for a plugin with unseeded noise, in which a probe could show no change."""
    return probe if alike(again, probe) else None


def save_head_probe(downstream: Downstream, weights: Weights, features: Features, folder: Path) -> None:
    """Keeps what a head reads of a few clips, and what it makes of that."""
    few = replace(features, clips=min(_CLIPS, len(features)))
    kept = {"shape": torch.tensor([few.clips, few.layers, few.width])}

    def read(statistic: int, layer: int) -> Tensor:
        kept[f"{statistic} {layer}"] = features.read(statistic, layer)[:_CLIPS].cpu().clone()
        return kept[f"{statistic} {layer}"].clone()

    try:
        kept["scores"], again = (_scores(downstream, weights, replace(few, read=read)) for _ in range(2))
    except Exception:  # it may need a GPU; any other fault is reported when it predicts
        return
    if alike(again.numpy(), kept["scores"].numpy()):
        save_file(kept, folder / HEAD_PROBE)


def head_is_unchanged(downstream: Downstream, weights: Weights, probe: Path) -> bool:
    kept = load_file(probe)
    clips, layers, width = kept["shape"].tolist()
    features = Features(clips, layers, width, lambda statistic, layer: kept[f"{statistic} {layer}"].clone())
    try:
        return alike(_scores(downstream, weights, features).numpy(), kept["scores"].numpy())
    except Exception as error:
        raise UserError(
            f"The downstream {type(downstream).__name__} fails on clips that it scored when it was trained: "
            f"{located(error)}"
        ) from error


@torch.no_grad()
def _scores(downstream: Downstream, weights: Weights, features: Features) -> Tensor:
    seed_all(0)
    on_cpu = {name: tensor.cpu().clone() for name, tensor in weights.items()}
    return torch.as_tensor(downstream.predict(on_cpu, features)).float().cpu().contiguous().clone()
