"""The three parts of a model as ONNX graphs, traced from the modules that it predicts with."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from onnxscript import ir, optimizer
from torch import Tensor, nn
from torch.export import Dim
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional as F

from benchmark.audio.speech import speech_of, spoken_windows
from benchmark.contracts import SAMPLE_RATE, Audio
from benchmark.contracts.downstream import Features
from benchmark.contracts.upstream import Upstream
from benchmark.export.onnx.stft import StftByConvolution
from benchmark.support.errors import UserError

OPSET = 18
Head = Callable[[Features], Tensor]


class _Hear(nn.Module):
    """One window's samples to those that the upstream gets, and the peak of their speech."""

    def __init__(self, audio: Audio) -> None:
        super().__init__()
        self.audio = audio

    def forward(self, wave: Tensor) -> tuple[Tensor, Tensor]:
        with StftByConvolution():
            speech, peak = speech_of(wave)
        return wave.clone() if self.audio == "raw" else speech, peak


class _Window(nn.Module):
    """Those samples to the moments of some layers, and their number of frames."""

    def __init__(self, upstream: Upstream, layers: Sequence[int]) -> None:
        super().__init__()
        self.upstream, self.layers = upstream, layers

    def forward(self, wave: Tensor) -> tuple[Tensor, Tensor]:
        size: Any = torch.sym_max(wave.shape[0], self.upstream.min_samples)
        with StftByConvolution():
            states = self.upstream.forward_onnx(F.pad(wave, (0, size - wave.shape[0])))
        read = torch.stack([states[layer] for layer in self.layers], 1)
        mean = read.mean(0)
        moments = torch.stack([mean, (read - mean).square().mean(0)])
        return moments, torch.ones_like(read[:, 0, 0]).sum()


class _Scores(nn.Module):
    """What those two gave for each window, to the scores of the whole clip."""

    def __init__(self, head: nn.Module, outputs: Sequence[slice], audio: Audio) -> None:
        super().__init__()
        self.head, self.outputs, self.audio = head, outputs, audio

    def forward(self, moments: Tensor, frames: Tensor, peaks: Tensor) -> list[Tensor]:
        spoken = spoken_windows(peaks)
        frames = frames if self.audio == "raw" else frames * spoken
        shares, (means, variances) = (frames / frames.sum())[:, None, None], moments.unbind(1)
        mean = (shares * means).sum(0)
        std = (shares * (variances + (means - mean).square())).sum(0).sqrt()
        scores = self.head(torch.stack([mean, std]))[0].where(spoken.any(), torch.nan)
        return [scores[columns] for columns in self.outputs]


def layers_read(head: Head, features: Features) -> list[int]:
    """The graph need hold no block above these."""
    layers = set()

    def read(statistic: int, layer: int) -> Tensor:
        layers.add(layer)
        return features.read(statistic, layer)

    head(replace(features, read=read))
    return sorted(layers)


def trace_hearing(audio: Audio) -> ir.Model:
    return _exported(_Hear(audio), torch.zeros(SAMPLE_RATE))


def trace_window(upstream: Upstream, layers: Sequence[int]) -> ir.Model:
    return _exported(_Window(upstream, layers), torch.zeros(SAMPLE_RATE))


def trace_scores(
    head: Head, features: Features, layers: Sequence[int], outputs: Sequence[slice], audio: Audio
) -> ir.Model:
    """`features` are those of one clip."""

    def scores(pooled: Tensor) -> Tensor:
        return head(
            replace(features, read=lambda stat, layer: pooled[stat, layers.index(layer)][None].clone())
        )

    pooled = torch.stack([torch.cat([features.read(stat, layer) for layer in layers]) for stat in range(2)])
    # Run on real values first, which settles the branches that `predict` takes on its weights.
    settled = make_fx(scores, _error_on_data_dependent_ops=False)(pooled)
    _refuse_branches_on_features(settled.graph)
    settled.graph.eliminate_dead_code()
    settled.recompile()
    windows = torch.stack([pooled, pooled]), torch.ones(2), torch.ones(2)
    return _exported(_Scores(settled, outputs, audio), *windows)


def _refuse_branches_on_features(graph: torch.fx.Graph) -> None:
    from_features: set[torch.fx.Node] = set()
    for node in graph.nodes:
        if node.op == "placeholder" or from_features.intersection(node.all_input_nodes):
            from_features.add(node)
            if node.target is torch.ops.aten._local_scalar_dense.default:
                raise UserError(
                    "The downstream's `predict` turns a clip's features into a Python value, as `if` and "
                    "`float` do, and a graph can't follow that. Keep to tensors, as with `torch.where`."
                )


def _exported(module: nn.Module, *inputs: Tensor) -> ir.Model:
    """The first axis of each input may have any length."""
    with _quiet():
        program = torch.onnx.export(
            module.eval(),
            inputs,
            dynamo=True,
            dynamic_shapes=[{0: Dim.DYNAMIC} for _ in inputs],
            opset_version=OPSET,
            optimize=False,  # its rewrites take the 1e-8 in `log(x + 1e-8)` for zero
            verbose=False,
        )
        assert program
        optimizer.inline(program.model)
        optimizer.remove_unused_nodes(program.model)
        optimizer.fold_constants(program.model)
        optimizer.remove_unused_nodes(program.model)
    return program.model


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter's remarks are about its own internals."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
