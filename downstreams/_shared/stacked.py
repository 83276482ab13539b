"""Layers that hold one model for each seed and each of `LabelSpace.scored`.

Activations are (seeds, models, clips, units). An input that the models share has 1 in their place.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmark import LabelSpace, Noise


@dataclass(frozen=True)
class Initialiser:
    """Makes the first weights of one seed's models."""

    space: LabelSpace
    generator: torch.Generator | None  # without one nothing is drawn, for weights that will be loaded

    def filled(self, value: float, *shape: int) -> nn.Parameter:
        return nn.Parameter(torch.full((1, len(self.space.scored), *shape), value))

    def uniform(self, bound: float, *shape: int) -> nn.Parameter:
        if self.generator is None:
            return self.filled(0.0, *shape)
        empty = torch.empty(1, len(self.space.scored), *shape)
        return nn.Parameter(empty.uniform_(-bound, bound, generator=self.generator))


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int, init: Initialiser) -> None:
        super().__init__()
        self.weight = init.uniform(inputs**-0.5, inputs, outputs)
        self.bias = init.filled(0.0, 1, outputs)

    def forward(self, x: Tensor) -> Tensor:
        # On a CPU, the batched product's gradient copies the weights, and takes longer than all the rest.
        product = x @ (self.weight.squeeze((0, 1)) if self.weight.shape[:2] == (1, 1) else self.weight)
        return product + self.bias.to(product.dtype)


class Affine(nn.Module):
    """The learned scale and shift that follow a normalisation."""

    def __init__(self, units: int, init: Initialiser) -> None:
        super().__init__()
        self.scale = init.filled(1.0, 1, units)
        self.shift = init.filled(0.0, 1, units)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.shift.to(x.dtype), x, self.scale.to(x.dtype))


class SerBlock(nn.Module):
    """The paper's two layers with LayerNorm and ReLU, with dropout before, between and after them."""

    def __init__(self, width: int, units: int, dropout: float, init: Initialiser) -> None:
        super().__init__()
        self.dropout = dropout
        self.linear = nn.ModuleList(Linear(inputs, units, init) for inputs in (width, units))
        self.norm = nn.ModuleList(Affine(units, init) for _ in range(2))

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        for layer, (linear, affine) in enumerate(zip(self.linear, self.norm, strict=True)):
            x = linear(noise.dropout(x, self.dropout, layer) if noise else x)
            x = affine(F.layer_norm(x, x.shape[-1:])).relu_()
        return noise.dropout(x, self.dropout, 2) if noise else x
