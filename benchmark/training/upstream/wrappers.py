"""Upstreams made of another: with its tuner, pooled by its tuner, or frozen while a tuner trains."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from benchmark.contracts.tuner import Tuner
from benchmark.contracts.upstream import Packed, Upstream
from benchmark.features.arithmetic import Precision
from benchmark.features.probes import tensor_digest
from benchmark.support.errors import UserError

KEPT_BYTES = 2**30  # of a frozen upstream's frames


class _Wrapper(Upstream):
    def __init__(self, upstream: Upstream) -> None:
        super().__init__()
        self.upstream = upstream
        self.min_samples, self.max_seconds = upstream.min_samples, upstream.max_seconds

    def forward(self, wave: Tensor) -> list[Tensor]:
        return list(self.forward_batch([wave]).layers)


class WithTuner(_Wrapper):
    """The upstream as it is. Its hooks may use the tuner's weights, which must follow it to any device."""

    def __init__(self, upstream: Upstream, tuner: Tuner) -> None:
        super().__init__(upstream)
        self.tuner = tuner

    def forward_batch(self, waves: Sequence[Tensor]) -> Packed:
        return self.upstream.forward_batch(waves)

    def forward_onnx(self, wave: Tensor) -> Sequence[Tensor]:
        return self.upstream.forward_onnx(wave)

    def stages(self) -> int:
        return self.upstream.stages()

    def in_float32(self, stages: Sequence[int]) -> AbstractContextManager[None]:
        return self.upstream.in_float32(stages)

    def abridged(self) -> AbstractContextManager[Any]:
        return self.upstream.abridged()

    def save(self, folder: Path) -> None:
        """Without the tuner."""
        self.upstream.save(folder)


class Pooled(WithTuner):
    """Gives one layer, in which a clip's only frame is what the tuner pools. Extraction needs no more."""

    def forward_batch(self, waves: Sequence[Tensor]) -> Packed:
        layers, frames = self.upstream.forward_batch(waves)
        clips = list(zip(*(layer.float().split(frames) for layer in layers), strict=True))
        with torch.autocast(waves[0].device.type, enabled=False):
            vectors = [self.tuner.pool(list(clip)) for clip in clips]
        shapes = [tuple(getattr(vector, "shape", ())) for vector in vectors]
        if len(set(shapes)) > 1 or len(shapes[0]) != 1:
            raise UserError(
                f"{type(self.tuner).__name__}.pool must give a vector of one size for any clip, but gave the "
                f"shapes {sorted(set(shapes))}. Pool over dimension 0, which is the frames."
            )
        return Packed([torch.stack(vectors)], [1] * len(vectors))

    def forward_onnx(self, wave: Tensor) -> list[Tensor]:
        return [self.tuner.pool(list(self.upstream.forward_onnx(wave)))[None]]


class Frozen(_Wrapper):
    """Runs as in extraction: in eval mode, without gradients, and in its own precision.

    A CPU keeps the frames of the first clips that it hears in memory. It takes each clip alone, so that no
    rounding depends on what was kept.
    """

    def __init__(self, upstream: Upstream, precision: Precision) -> None:
        super().__init__(upstream.eval())
        self.precision = precision
        self._kept: dict[str, Tensor] = {}
        self._room = KEPT_BYTES

    def train(self, mode: bool = True) -> Self:
        return self

    def forward_batch(self, waves: Sequence[Tensor]) -> Packed:
        if not waves[0].is_cpu:
            return Packed(*self._encode(waves, self.precision))
        clips = [self._layers_of(wave) for wave in waves]
        return Packed(torch.cat(clips, 1).unbind(), [clip.shape[1] for clip in clips])

    def _layers_of(self, wave: Tensor) -> Tensor:
        if (key := tensor_digest(wave)) in self._kept:
            return self._kept[key]
        layers, _ = self._encode([wave], self.precision)
        if layers.nbytes <= self._room:
            self._kept[key], self._room = layers, self._room - layers.nbytes
        return layers

    @torch.no_grad()
    def _encode(self, waves: Sequence[Tensor], precision: Precision) -> tuple[Tensor, list[int]]:
        """(layers, frames, width). What overflows runs again in fp32."""
        with precision.applied(self.upstream, waves[0].device):
            layers, frames = self.upstream.forward_batch(waves)
            stacked = torch.stack([layer.float() for layer in layers])
        if precision == Precision() or stacked.isfinite().all():
            return stacked, frames
        return self._encode(waves, Precision())
