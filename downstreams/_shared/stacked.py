"""Layers that hold one set of weights per seed and attribute.

Activations are (seeds, attributes, clips, units). An input that the attributes share has 1 in place of 3.
"""

from dataclasses import dataclass
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

NOISE_STARTS = 2**18
NOISY_LAYERS = 4


def filled(value: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.full((1, 3, *shape), value))


def uniform(bound: float, generator: torch.Generator, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(1, 3, *shape).uniform_(-bound, bound, generator=generator))


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int, generator: torch.Generator) -> None:
        super().__init__()
        self.weight = uniform(inputs**-0.5, generator, inputs, outputs)
        self.bias = filled(0.0, 1, outputs)

    def forward(self, x: Tensor) -> Tensor:
        product = x @ self.weight
        return product + self.bias.to(product.dtype)


class Affine(nn.Module):
    """The learned scale and shift that follow a normalisation."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.scale = filled(1.0, 1, units)
        self.shift = filled(0.0, 1, units)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.shift.to(x.dtype), x, self.scale.to(x.dtype))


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


class SerBlock(nn.Module):
    """The paper's two layers with LayerNorm and ReLU, with dropout before, between and after them."""

    def __init__(self, width: int, units: int, dropout: float, generator: torch.Generator) -> None:
        super().__init__()
        self.dropout = dropout
        self.linear = nn.ModuleList(Linear(inputs, units, generator) for inputs in (width, units))
        self.norm = nn.ModuleList(Affine(units) for _ in range(2))

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        for layer, (linear, affine) in enumerate(zip(self.linear, self.norm, strict=True)):
            x = linear(noise.dropout(x, self.dropout, layer) if noise else x)
            x = affine(F.layer_norm(x, x.shape[-1:])).relu_()
        return noise.dropout(x, self.dropout, 2) if noise else x
