"""Domain adaptation with a ladder network (Rasmus et al., 2015; Parthasarathy and Busso, 2020)."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmark import Batch, Network, Noise

from ._shared.head import Adapting, Count, Rate, Strength
from ._shared.stacked import Affine, Initialiser, Linear

CALIBRATION_CLIPS = 4096
COMBINATOR_UNITS = 4
LEAST_TARGET_SHARE = 0.5  # as in running statistics over alternate source and target batches


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean over clips, and the reciprocal of the deviation."""
    mean = x.mean(-2, keepdim=True)
    return mean, ((x - mean).square().mean(-2, keepdim=True) + 1e-5).rsqrt()


def batch_norm(x: Tensor) -> Tensor:
    mean, precision = moments(x)
    return (x - mean) * precision


class Combinator(nn.Module):
    """Denoises each unit by a small MLP on the signal from above, the lateral one and their product."""

    def __init__(self, init: Initialiser) -> None:
        super().__init__()
        self.hidden = init.uniform(3**-0.5, COMBINATOR_UNITS, 3)
        self.hidden_bias = init.filled(0.0, COMBINATOR_UNITS, 1)
        self.output = init.uniform(COMBINATOR_UNITS**-0.5, 1, COMBINATOR_UNITS)
        self.output_bias = init.filled(0.0, 1, 1)

    def forward(self, above: Tensor, lateral: Tensor) -> Tensor:
        signals = [above, lateral.expand_as(above), above * lateral, torch.ones_like(above)]
        # Products only 4 wide are slow, so each matrix is repeated to take several units at once.
        copies = torch.eye(math.gcd(above.shape[-2] * above.shape[-1], 8), device=above.device)[None, None]
        inputs = torch.stack(signals, 2).view(*above.shape[:2], 4 * copies.shape[-1], -1)
        hidden = torch.kron(torch.cat([self.hidden, self.hidden_bias], -1), copies) @ inputs
        output = torch.kron(self.output, copies) @ F.leaky_relu_(hidden, 0.1)
        return (output + self.output_bias.to(output.dtype)).view_as(above)


class LadderNetwork(Network):
    def __init__(self, width: int, options: "Ladder", init: Initialiser) -> None:
        super().__init__(init.space)
        self.options, units = options, options.units
        self.encoder = nn.ModuleList(Linear(inputs, units, init) for inputs in (width, units))
        self.norm = nn.ModuleList(Affine(units, init) for _ in range(2))
        self.output = Linear(units, init.space.width, init)
        self.decoder = nn.ModuleList(Linear(units, outputs, init) for outputs in (width, units))
        self.combinator = nn.ModuleList(Combinator(init) for _ in range(3))
        self.mean = nn.Buffer(init.filled(0.0, 2, 1, units).detach())
        self.std = nn.Buffer(init.filled(1.0, 2, 1, units).detach())

    def forward(self, x: Tensor) -> Tensor:
        for layer in range(2):
            z = (self.encoder[layer](x) - self.mean[:, :, layer]) / self.std[:, :, layer]
            x = self.norm[layer](z).relu()
        return self.output(x)

    def calibrate(self, features: Tensor, share: float = 1.0) -> None:
        share = max(share, LEAST_TARGET_SHARE)
        x = features[None, None, :: 1 + len(features) // CALIBRATION_CLIPS]
        for layer, (_, mean, precision) in enumerate(self.clean(x)):
            self.mean[:, :, layer].lerp_(mean.float(), share)
            self.std[:, :, layer].square_().lerp_(precision.float() ** -2, share).sqrt_()

    def clean(self, x: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Each hidden layer after normalisation, with the moments that were removed."""
        layers = []
        for linear, affine in zip(self.encoder, self.norm, strict=True):
            x = linear(x)
            mean, precision = moments(x)
            z = (x - mean) * precision
            layers.append((z, mean, precision))
            x = affine(z).relu()
        return layers

    def noisy(self, x: Tensor, noise: Noise) -> tuple[list[Tensor], Tensor]:
        """The corrupted input and hidden layers, and the top activation."""
        std = self.options.noise_variance**0.5
        lateral = [noise.gaussian(x, std, 0)]
        x = noise.dropout(lateral[0], self.options.dropout, 3)
        for layer in range(2):
            lateral.append(noise.gaussian(batch_norm(self.encoder[layer](x)), std, layer + 1))
            x = self.norm[layer](lateral[-1]).relu()
        return lateral, x

    def reconstruction_loss(self, x: Tensor, lateral: list[Tensor], top: Tensor) -> Tensor:
        errors, above = [], top
        for layer, (z, mean, precision) in reversed(list(enumerate(self.clean(x)))):
            denoised = self.combinator[layer + 1](batch_norm(above), lateral[layer + 1])
            errors.append((denoised - mean) * precision - z)
            above = self.decoder[layer](denoised)
        errors.append(self.combinator[0](batch_norm(above), lateral[0]) - x)
        return torch.stack([error.square().mean((-2, -1)).float() for error in errors]).sum(0)

    def losses(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        tops, costs = [], []
        for x, starts in zip(batch.features.chunk(2, -2), batch.noise.starts.chunk(2, -1), strict=True):
            lateral, top = self.noisy(x, Noise(starts))
            tops.append(top)
            costs.append(self.reconstruction_loss(x, lateral, top))
        task_loss, cost = batch.task_loss(self.output(tops[0])), costs[0] + costs[1]
        metrics = {"task_loss": task_loss, "reconstruction_loss": cost / 2}
        return task_loss + self.options.strength * cost, metrics


@dataclass
class Ladder(Adapting):
    """A ladder network that also learns to denoise source and target clips."""

    version = 2
    developed_on = ("emodb", "ravdess", "nemo", "tess", "emotale")

    units: Count = 256
    dropout: Rate = 0.4
    noise_variance: Strength = 0.3
    strength: Strength = 0.1

    def network(self, width: int, init: Initialiser) -> Network:
        return LadderNetwork(width, self, init)
