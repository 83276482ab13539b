"""The convolutions before the transformer, over clips laid end to end."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from .products import Products

# Frames at a time. The first layer's output is 64 times as long, and should stay in a CPU's cache.
_CPU_CHUNK, _GPU_CHUNK = 64, 8192


def hop_and_window(config: Any) -> tuple[int, int]:
    """The samples between frames, and under one frame."""
    window = 1
    for kernel, stride in zip(config.conv_kernel[::-1], config.conv_stride[::-1], strict=True):
        window = (window - 1) * stride + kernel
    return math.prod(config.conv_stride), window


def standardise(waves: Sequence[Tensor]) -> Sequence[Tensor]:
    """Each to zero mean and unit variance. A GPU takes all at once, since its cost is in starting kernels."""
    if not waves[0].is_cpu:
        return standardise_together(waves)
    centred = (wave - wave.mean() for wave in waves)
    return [wave * (wave.square().mean() + 1e-7).rsqrt() for wave in centred]


def standardise_together(waves: Sequence[Tensor]) -> Sequence[Tensor]:
    joined, sizes = torch.cat(list(waves)), [len(wave) for wave in waves]
    lengths = torch.tensor(sizes).to(joined.device, non_blocking=True)
    owner = torch.repeat_interleave(lengths.int(), output_size=len(joined))

    def mean(x: Tensor) -> Tensor:
        return torch.segment_reduce(x, "mean", lengths=lengths, unsafe=True)

    centred = joined - mean(joined).index_select(0, owner)
    return (centred * (mean(centred.square()) + 1e-7).rsqrt().index_select(0, owner)).split(sizes)


def encode_waves(model: Any, waves: Sequence[Tensor], frames: list[int], products: Products) -> Tensor:
    """The feature encoder's output, as (all clips' frames, channels)."""
    first = model.feature_extractor.conv_layers[0]
    if isinstance(first.layer_norm, nn.GroupNorm):
        encode = _group_normed if waves[0].is_cpu else _group_normed_together
        return torch.cat(list(encode(model, waves, frames, products))).to(products.wide)
    wide = products.wide
    if (
        products.dtype == torch.bfloat16
        and waves[0].is_cuda
        and model.training
        and not torch.is_grad_enabled()
    ):
        products = Products(torch.float16)  # frozen, and kept in range by its norms, so no need of bf16
    # A frame sees only its own window, so clips can share a pass if each starts on a whole hop.
    hop, window = hop_and_window(model.config)
    slots = [count + (window - 1) // hop for count in frames]
    zeros, sizes = waves[0].new_zeros(hop + window), [count * hop for count in slots]
    parts = [(w[:size], zeros[: max(size - len(w), 0)]) for w, size in zip(waves, sizes, strict=True)]
    stream = torch.cat([part for clip in parts for part in clip])
    total = sum(slots[:-1]) + frames[-1]
    out = _encode(model, stream, total, first.conv.weight[:, 0], first.conv.bias, products)
    starts = accumulate(slots, initial=0)
    return torch.cat([out[start : start + count] for start, count in zip(starts, frames, strict=False)]).to(
        wide
    )


def _group_normed(
    model: Any, waves: Sequence[Tensor], frames: list[int], products: Products
) -> Iterator[Tensor]:
    first = model.feature_extractor.conv_layers[0]
    for wave, count in zip(waves, frames, strict=True):
        patches = _patches(wave.double()[:, None], first.conv)
        folded = _fold_group_norm(first, patches, torch.ones(len(patches), 1))
        yield _encode(model, wave, count, *folded, products)


def _group_normed_together(
    model: Any, waves: Sequence[Tensor], frames: list[int], products: Products
) -> Iterator[Tensor]:
    """For a GPU. Clips are padded to the same whole hops, so only the first layer need tell them apart."""
    first, *others = model.feature_extractor.conv_layers
    (kernel,), (stride,) = first.conv.kernel_size, first.conv.stride
    hop, window = hop_and_window(model.config)
    size = max(1, _GPU_CHUNK // max(frames))
    for start in range(0, len(waves), size):
        clips, counts = waves[start : start + size], frames[start : start + size]
        slots = max(counts) + math.ceil(window / hop)
        audio = pad_sequence(list(clips), batch_first=True)
        patches = F.pad(audio, (0, slots * hop + kernel - stride - audio.shape[1])).unfold(1, kernel, stride)
        last = torch.tensor([(len(clip) - kernel) // stride for clip in clips]).to(
            audio.device, non_blocking=True
        )
        real = torch.arange(patches.shape[1], device=audio.device)[:, None] <= last[:, None, None]
        weight, bias = _fold_group_norm(first, patches.double(), real)
        x = first.activation(torch.baddbmm(bias[:, None], patches, weight.mT).flatten(0, 1).to(products.wide))
        for layer in others:
            x = _convolve(layer, x, products)
        yield from (x[index * slots :][:count] for index, count in enumerate(counts))


def _encode(
    model: Any, wave: Tensor, frames: int, weight: Tensor, bias: Tensor | None, products: Products
) -> Tensor:
    """`weight` and `bias` are the first layer's."""
    first, *others = model.feature_extractor.conv_layers
    hop, window = hop_and_window(model.config)
    size = _CPU_CHUNK if wave.is_cpu else _GPU_CHUNK
    chunks = []
    for start in range(0, frames, size):
        samples = wave[start * hop : (min(start + size, frames) - 1) * hop + window]
        x = first.activation(products.filter(_patches(samples[:, None], first.conv), first, weight, bias))
        for layer in others:
            x = _convolve(layer, x, products)
        chunks.append(x)
    return torch.cat(chunks).to(products.wide)


def _convolve(layer: Any, x: Tensor, products: Products) -> Tensor:
    if hasattr(layer, "layer_norm"):
        x = products.linear(_patches(x, layer.conv), layer.conv, widen=True)
        return layer.activation(products.norm(x, layer.layer_norm))
    # Without norms, quiet frames lie near zero, and centring would drown them in rounding.
    patches = _patches(x.to(products.dtype), layer.conv)
    return products.linear(patches, layer.conv, activation=layer.activation, centre=False)


def _patches(x: Tensor, conv: Any) -> Tensor:
    """A view of (steps, channels) as overlapping rows of (tap, channel)."""
    return x.unfold(0, conv.kernel_size[0], conv.stride[0]).mT.flatten(1)


def _fold_group_norm(layer: Any, patches: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """The convolution that also normalises each channel over a clip, from its real patches' moments."""
    count = real.sum(-2, keepdim=True)
    mean = (patches * real).sum(-2, keepdim=True) / count
    centred = (patches - mean) * real
    weight, norm = layer.conv.weight[:, 0].double(), layer.layer_norm
    variance = (weight @ (centred.mT @ centred / count) * weight).sum(-1)
    weight = weight * (norm.weight * (variance + norm.eps).rsqrt())[..., None]
    return weight.float(), (norm.bias - (weight @ mean.mT)[..., 0]).float()


def embed_positions(embedding: Any, hidden: Tensor, frames: list[int], products: Products) -> Tensor:
    """The positional convolution, or data2vec's stack of them. Zeros between clips keep them apart."""
    for layer in getattr(embedding, "layers", [embedding]):
        if getattr(layer, "batch_norm", None) is not None:
            hidden = _running_norm(layer.batch_norm, hidden)
        gap = layer.conv.padding[0]
        zeros = hidden.new_zeros(gap, hidden.shape[1])
        spaced = torch.cat([part for clip in hidden.split(frames) for part in (clip, zeros)][:-1])
        sizes = [size for count in frames for size in (count, gap)][:-1]
        hidden = torch.cat(products.convolve(spaced, layer.conv).split(sizes)[::2])
        if hasattr(layer, "layer_norm"):
            hidden = products.norm(hidden, layer.layer_norm)
        hidden = layer.activation(hidden)
    return hidden


def _running_norm(norm: Any, x: Tensor) -> Tensor:
    """In training too, since the batch's statistics would tie its clips together."""
    return F.batch_norm(x.float(), norm.running_mean, norm.running_var, norm.weight, norm.bias, eps=norm.eps)
