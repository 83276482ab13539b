"""Convolutions as plain float16 products, which is what a GPU is fast at."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_BLOCK = 8  # steps that one row of a product holds


def overlapping_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Rows that overlap in memory would be copied apart. Their columns, a stride at a time, need not be."""
    (columns, taps), *others = zip(x.split(x.stride(0), 1), weight.split(x.stride(0), 1), strict=True)
    out = F.linear(columns, taps, bias)
    for columns, taps in others:
        out.addmm_(columns, taps.T)
    return out


class NormedFilter:
    """The first convolution and its layer norm, whose output is the largest tensor of all.

    A few taps span only a few directions among the channels. So a frame is normalised in float32 as its
    coordinates along those, and only then rounded and spread out. Rounding the audio would add noise.
    """

    def __init__(self, layer: Any) -> None:
        conv, norm = layer.conv, layer.layer_norm
        bias = torch.zeros_like(norm.bias) if conv.bias is None else conv.bias
        exact = torch.cat([conv.weight[:, 0], bias[:, None]], 1).cpu().double()
        basis, mix = torch.linalg.qr(exact - exact.mean(0))
        spare, root = -len(mix) % 8, len(exact) ** 0.5  # fast products need multiples of 8
        self.mix = F.pad(mix / root, (0, 0, 0, spare)).to(bias)
        self.basis = (F.pad(basis * root, (0, spare)).to(bias) * norm.weight[:, None]).half()
        self.bias, self.eps = norm.bias.half(), norm.eps

    def __call__(self, patches: Tensor) -> Tensor:
        x = F.linear(patches.contiguous(), self.mix[:, :-1]).add_(self.mix[:, -1])
        variance = torch.linalg.vector_norm(x, dim=1, keepdim=True).square_()
        return F.linear(x.mul_((variance + self.eps).rsqrt_()).half(), self.basis, self.bias)


def block_weights(weight: Tensor, groups: int) -> Tensor:
    """From (out, in, taps) to the (shifts, groups, block x in, block x out) of `convolve_blocks`."""
    _, channels, taps = weight.shape
    shifts = -(-(taps + _BLOCK - 1) // _BLOCK)
    delayed = torch.stack([F.pad(weight, (n, shifts * _BLOCK - taps - n)) for n in range(_BLOCK)])
    parts = delayed.view(_BLOCK, groups, -1, channels, shifts, _BLOCK).permute(4, 1, 5, 3, 0, 2)
    return parts.reshape(shifts, groups, _BLOCK * channels, -1).contiguous()


def convolve_blocks(x: Tensor, weights: Tensor) -> Tensor:
    """A grouped convolution over (steps, channels), with some spare steps at the end of its output.

    A group has too few channels to fill a GPU, so several steps at a time stand in for more.
    """
    shifts, groups = weights.shape[:2]
    x = F.pad(x, (0, 0, 0, 2 * _BLOCK + -len(x) % _BLOCK))
    blocks = x.view(len(x) // _BLOCK, _BLOCK, groups, -1).permute(2, 0, 1, 3).flatten(2)
    count = blocks.shape[1] - shifts + 1
    out = blocks[:, :count] @ weights[0]
    for shift in range(1, shifts):
        out.baddbmm_(blocks[:, shift : shift + count], weights[shift])
    return out.view(groups, count * _BLOCK, -1).transpose(0, 1).flatten(1)
