"""Dropout and Gaussian noise for networks that train several seeds at once."""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

NOISE_STARTS = 2**18
NOISY_LAYERS = 4


@cache
def _sequence(dropout: float | None, units: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    size, generator = NOISE_STARTS + units, torch.Generator().manual_seed(0)
    if dropout is None:
        return torch.randn(size, generator=generator).to(device, dtype)
    return ((torch.rand(size, generator=generator) >= dropout) / (1 - dropout)).to(device, dtype)


@dataclass(frozen=True)
class Noise:
    """One step's dropout masks and Gaussian noise, as windows at random starts in a fixed random sequence.

    Copying is far cheaper than drawing on a CPU, and it leaves no generator for stacked seeds to share.
    """

    starts: Tensor  # (seeds, NOISY_LAYERS, clips)

    def _windows(self, dropout: float | None, like: Tensor, layer: int) -> Tensor:
        units = like.shape[-1]
        windows = _sequence(dropout, units, like.device, like.dtype).unfold(0, units, 1)
        return windows[self.starts[:, layer, None, : like.shape[-2]]]

    def dropout(self, x: Tensor, rate: float, layer: int) -> Tensor:
        return x * self._windows(rate, x, layer)

    def gaussian(self, x: Tensor, std: float, layer: int) -> Tensor:
        return x.add(self._windows(None, x, layer), alpha=std)
