"""Linear layers as oneDNN's int8 products, with no calibration on any audio.

Two things make 8 bits enough. Inputs and weights are rotated alike, which leaves their product as it is but
spreads a few large channels over many (QuaRot: Ashkboos et al., 2024). And a rounded weight would shift
all of a clip's frames alike, which survives the mean over time, so each clip's mean is multiplied apart,
with twice the bits. Every frame has its own scale, so no clip affects another.
"""

import math
from functools import cache, reduce
from typing import NamedTuple

import torch
from torch import Tensor

from . import kernels

_LARGEST, _ZERO = 127, 128  # inputs are unsigned, since oneDNN has no fast kernel for signed ones
_NEAR, _FAR = 32, 8  # a rotation mixes this many neighbouring channels, then this many such groups
# Without VNNI, neighbouring products are added in 16 bits. Two weights that sum to this overflow only where
# both inputs are near their frame's peak, which costs less than rounding all weights more coarsely.
_LARGEST_PAIR = 150


class Linear:
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.bias = bias
        self.coarse, lost = _Weight.nearest(_rotated(weight))
        self.fine, _ = _Weight.nearest(lost)

    def __call__(self, x: Tensor, frames: list[int]) -> Tensor:
        """From and to float32. `frames` are those of each clip."""
        x = _rotated(x)
        means = torch.stack([clip.mean(0) for clip in x.split(frames)])
        codes, steps = _rounded(means)
        offsets = torch.addcmul(self.bias, self.coarse.times(codes) + self.fine.times(codes), steps)
        for clip, mean in zip(x.split(frames), means.mul_(steps), strict=True):
            clip.sub_(mean)
        codes, steps = _rounded(x)
        out = self.coarse.times(codes)
        for clip, its_steps, offset in zip(out.split(frames), steps.split(frames), offsets, strict=True):
            clip.mul_(its_steps).add_(offset)
        return out


class _Weight(NamedTuple):
    packed: Tensor
    steps: Tensor  # of each output
    zeros: Tensor
    bias: Tensor  # which takes away the inputs' zero

    @classmethod
    def nearest(cls, weight: Tensor) -> tuple["_Weight", Tensor]:
        """With what the rounding lost."""
        steps = _peaks(weight) / _LARGEST
        if _saturates():
            steps = steps.maximum(_peaks(weight[:, :-1:2] + weight[:, 1::2]) / _LARGEST_PAIR)
        codes = (weight / steps).round_()
        return cls.of(codes, steps[:, 0]), codes.mul_(-steps).add_(weight)

    @classmethod
    def of(cls, codes: Tensor, steps: Tensor) -> "_Weight":
        packed = torch.ops.onednn.qlinear_prepack(codes.to(torch.int8), [1024, codes.shape[1]])
        return cls(packed, steps, torch.zeros(len(steps), dtype=torch.long), -_ZERO * codes.sum(1) * steps)

    def times(self, codes: Tensor) -> Tensor:
        product = torch.ops.onednn.qlinear_pointwise
        return product(codes, 1.0, 0, *self, 1.0, 0, torch.float32, "none", [], "")


def _rounded(x: Tensor) -> tuple[Tensor, Tensor]:
    """Its codes, and each row's step, which is finite if the row is. `x` is left in whole steps."""
    steps = _peaks(x) / _LARGEST
    signed = x.mul_(steps.reciprocal()).round_().to(torch.int8)  # five times as fast as to uint8
    return signed.view(torch.uint8).bitwise_xor_(_ZERO), steps


def _peaks(x: Tensor) -> Tensor:
    return x.amax(1, keepdim=True).maximum(-x.amin(1, keepdim=True)).clamp_(min=1e-30)


def _rotated(x: Tensor) -> Tensor:
    """Two small Hadamard matrices do the work of their Kronecker product."""
    near = math.gcd(x.shape[1], _NEAR)
    far = math.gcd(x.shape[1] // near, _FAR)
    mixed = kernels.linear(x.reshape(-1, near), _packed_hadamard(near), None)
    return (_hadamard(far) @ mixed.view(len(x), far, -1)).view(x.shape)


@cache
def _hadamard(size: int) -> Tensor:
    pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]])
    return reduce(torch.kron, [pair] * int(math.log2(size)), torch.ones(1, 1)) / size**0.5


@cache
def _packed_hadamard(size: int) -> Tensor:
    return kernels.pack(_hadamard(size))


def _sum_of(weight: float) -> float:
    """By oneDNN, of 64 products of this with the largest input, over what that should be."""
    codes = torch.full((2, 64), _ZERO + _LARGEST, dtype=torch.uint8)
    product = _Weight.of(torch.full((16, 64), weight), torch.ones(16)).times(codes)
    return float(product[0, 0]) / (64 * _LARGEST * weight)


@cache
def _saturates() -> bool:
    """Without VNNI, neighbouring products are added in 16 bits, which limits the sum of their weights."""
    return _sum_of(_LARGEST) != 1


@cache
def is_available() -> bool:
    """The operators are private, so they are used only if they work as expected here."""
    try:
        return kernels.has_onednn(torch.float32) and _sum_of(_LARGEST // 2) == 1
    except (AttributeError, RuntimeError, TypeError):
        return False
