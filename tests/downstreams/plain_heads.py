"""The three heads as one would write them in plain PyTorch: the baseline, and the tests' reference."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def weighted_ccc_loss(predicted: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    covariance = ((predicted - predicted.mean(0)) * (labels - labels.mean(0))).mean(0)
    gap = (predicted.mean(0) - labels.mean(0)) ** 2
    ccc = 2 * covariance / (predicted.var(0, correction=0) + labels.var(0, correction=0) + gap)
    return (weights * (1 - ccc)).sum()


def ser_block(width: int, units: int, dropout: float) -> nn.Sequential:
    layers: list[nn.Module] = [nn.Dropout(dropout)]
    for inputs in (width, units):
        layers += [nn.Linear(inputs, units), nn.LayerNorm(units), nn.ReLU(), nn.Dropout(dropout)]
    return nn.Sequential(*layers)


class PlainRegressor(nn.Module):
    def __init__(self, width: int, units: int, dropout: float) -> None:
        super().__init__()
        self.block, self.task = ser_block(width, units, dropout), nn.Linear(units, 3)

    def forward(self, x: Tensor) -> Tensor:
        return self.task(self.block(x))

    def step(self, source: Tensor, target: None, ramp: float) -> tuple[Tensor, Tensor | float]:
        """The predictions for the source batch, and the loss of adaptation."""
        return self(source), 0.0


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx: torch.autograd.function.FunctionCtx, x: Tensor, strength: float) -> Tensor:
        ctx.strength = strength  # type: ignore[attr-defined]
        return x.clone()

    @staticmethod
    def backward(ctx: torch.autograd.function.FunctionCtx, gradient: Tensor) -> tuple[Tensor, None]:
        return -ctx.strength * gradient, None  # type: ignore[attr-defined]


class PlainAdversarial(nn.Module):
    def __init__(self, width: int, units: int, dropout: float, strength: float) -> None:
        super().__init__()
        self.block, self.strength = ser_block(width, units, dropout), strength
        self.task = nn.Sequential(nn.Linear(units, 128), nn.ReLU(), nn.Linear(128, 3))
        self.domain = nn.Sequential(nn.Linear(units, 128), nn.ReLU(), nn.Linear(128, 1))

    def forward(self, x: Tensor) -> Tensor:
        return self.task(self.block(x))

    def step(self, source: Tensor, target: Tensor, ramp: float) -> tuple[Tensor, Tensor | float]:
        hidden = self.block(torch.cat([source, target]))
        logits = self.domain(Reverse.apply(hidden, self.strength * ramp))[:, 0]
        is_target = (torch.arange(len(logits), device=logits.device) >= len(source)).float()
        return self.task(hidden[: len(source)]), F.binary_cross_entropy_with_logits(logits, is_target)


def standardised(x: Tensor, like: Tensor) -> Tensor:
    return (x - like.mean(0)) / (like.var(0, correction=0) + 1e-5).sqrt()


class PlainLadder(nn.Module):
    def __init__(
        self, width: int, units: int, dropout: float, strength: float, noise_variance: float
    ) -> None:
        super().__init__()
        self.dropout, self.strength, self.std = nn.Dropout(dropout), strength, noise_variance**0.5
        self.encoder = nn.ModuleList(nn.Linear(inputs, units) for inputs in (width, units))
        self.norm = nn.ParameterList(torch.full((units,), value) for value in (1.0, 0.0, 1.0, 0.0))
        self.task = nn.Linear(units, 3)
        self.decoder = nn.ModuleList(nn.Linear(units, outputs) for outputs in (width, units))
        self.combinator = nn.ModuleList(
            nn.Sequential(nn.Linear(3, 4), nn.LeakyReLU(0.1), nn.Linear(4, 1)) for _ in range(3)
        )

    def encode(self, x: Tensor, noisy: bool) -> tuple[list[Tensor], list[Tensor], Tensor]:
        """Each layer before and after normalisation and noise, and the top activation."""

        def corrupt(z: Tensor) -> Tensor:
            return z + self.std * torch.randn_like(z) if noisy else z

        before, after = [x], [corrupt(x)]
        x = self.dropout(after[0]) if noisy else x
        for layer, linear in enumerate(self.encoder):
            before.append(linear(x))
            after.append(corrupt(F.batch_norm(before[-1], None, None, training=True)))
            x = F.relu(after[-1] * self.norm[2 * layer] + self.norm[2 * layer + 1])
        return before, after, x

    def forward(self, x: Tensor) -> Tensor:
        """Normalised by the statistics of `x` itself."""
        return self.task(self.encode(x, noisy=False)[2])

    def denoise(self, x: Tensor) -> tuple[Tensor, Tensor]:
        before, clean, _ = self.encode(x, noisy=False)
        _, lateral, top = self.encode(x, noisy=True)
        above, cost = top, x.new_zeros(())
        for layer in (2, 1, 0):
            u = F.batch_norm(above, None, None, training=True)
            z = self.combinator[layer](torch.stack([u, lateral[layer], u * lateral[layer]], -1))[..., 0]
            cost = cost + F.mse_loss(standardised(z, before[layer]) if layer else z, clean[layer])
            above = self.decoder[layer - 1](z) if layer else z
        return top, cost

    def step(self, source: Tensor, target: Tensor, ramp: float) -> tuple[Tensor, Tensor | float]:
        (top, source_cost), (_, target_cost) = self.denoise(source), self.denoise(target)
        return self.task(top), self.strength * (source_cost + target_cost)
