"""One fine-tuning step, against transformers on shuffled, padded batches in the same precision."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmark import LabelSpace, Tuner, ccc_loss
from benchmark.plugins import registry
from benchmark.recipe.finetune_settings import FinetuneSettings
from benchmark.support.device import fast_bf16, upload
from benchmark.support.kernels import chosen_kernels
from benchmark.support.seeding import seed_all
from benchmark.training.upstream.gradients import backward_batch
from benchmark.training.upstream.prepared import Prepared
from benchmark.training.upstream.temporary_head import TemporaryHead
from benchmark_downstreams.tuners.full import Full
from perf.measure import Row, Timed, release_memory, timed
from perf.stock import Stock
from perf.workload import LENGTHS, flops, peak_flops, speech

# From the head, the waves, their labels, and whether this is the check of agreement, to a backward pass.
Backward = Callable[[nn.Module, list[np.ndarray], Tensor, bool], Callable[[], object]]
# Agreement is checked on clips of mixed lengths, which we pack into three micro-batches.
CHECK_SECONDS, CHECK_MICRO_SECONDS = (0.9, 0.3, 0.6, 0.45, 1.0, 0.2), 1.3
GPU_WARM_STEPS, GPU_STEPS = 3, 8


def rows(
    family: str, checkpoint: Path, lengths: list[str], device: torch.device, scale: float
) -> Iterator[Row]:
    bf16 = fast_bf16(device)
    for name in lengths:
        waves = batch(name, scale)
        ours, config = our_step(family, checkpoint, waves, device, bf16, Full())
        theirs = stock_step(checkpoint, config.num_hidden_layers, waves, device, bf16)
        cnn, rest = flops(config, map(len, waves))
        share = (
            (cnn + 3 * rest) / ours.seconds / peak_flops(device, torch.bfloat16 if bf16 else torch.float32)
        )
        work = (
            f"Fine-tuning, {family} ({config.num_hidden_layers} layers), {len(waves)} clips, {name} lengths"
        )
        yield Row(work, "padded batches", theirs, ours, *agreement(ours, theirs), share)


def batch(lengths: str, scale: float) -> list[np.ndarray]:
    seconds = np.linspace(*LENGTHS[lengths], max(4, round(32 * scale)))
    return speech(np.random.default_rng(0).permutation(seconds))


def agreement(ours: Timed[Tensor], theirs: Timed[Tensor]) -> tuple[str, bool]:
    gap = float((ours.result - theirs.result).norm() / theirs.result.norm())
    return f"gradients {gap:.0e} relative", gap < 2e-3


def our_step(
    family: str, checkpoint: Path, waves: list[np.ndarray], device: torch.device, bf16: bool, tuner: Tuner
) -> tuple[Timed[Tensor], Any]:
    release_memory()
    model = registry.load("upstream", family)(str(checkpoint))
    micro_seconds = Prepared(model, tuner, FinetuneSettings(), device).micro_seconds

    def backward(
        head: nn.Module, waves: list[np.ndarray], labels: Tensor, check: bool
    ) -> Callable[[], object]:
        seconds = CHECK_MICRO_SECONDS if check else micro_seconds
        return lambda: backward_batch(
            model,
            upload(waves, device),
            lambda pooled: ccc_loss(head(pooled), labels),
            seconds,
            bf16 and not check,
        )

    return _step(model.model, model.train, backward, waves, device), model.model.config


def stock_step(
    checkpoint: Path,
    layers: int,
    waves: list[np.ndarray],
    device: torch.device,
    bf16: bool,
    adapt: Callable[[nn.Module], None] = lambda model: None,
) -> Timed[Tensor]:
    stock = Stock(checkpoint, device)
    stock.model.feature_extractor._freeze_parameters()
    del stock.model.encoder.layers[layers:]
    adapt(stock.model)
    # A CPU lacks the memory for 32 padded clips. Accumulating, as the paper's lab does, recomputes nothing.
    micro = 4 if device.type == "cpu" else len(waves)

    def backward(
        head: nn.Module, waves: list[np.ndarray], labels: Tensor, check: bool
    ) -> Callable[[], object]:
        if check:  # padding would leak into data2vec's stacked convolutions
            return partial(clip_by_clip, head, waves, labels)
        parts = [
            (stock.prepare(waves[n : n + micro]), labels[n : n + micro]) for n in range(0, len(waves), micro)
        ]

        @chosen_kernels()
        def run() -> None:
            for inputs, ratings in parts:
                with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                    pooled = stock(inputs)
                ccc_loss(head(pooled), ratings).backward()

        return run

    @chosen_kernels()
    def clip_by_clip(head: nn.Module, waves: list[np.ndarray], labels: Tensor) -> None:
        ccc_loss(head(torch.cat([stock(stock.prepare([wave])) for wave in waves])), labels).backward()

    return _step(stock.model, stock.train, backward, waves, device)


def _step(
    encoder: Any,
    train: Callable[[bool], object],
    backward: Backward,
    waves: list[np.ndarray],
    device: torch.device,
) -> Timed[Tensor]:
    """The time of a step, with a sample of the gradients from a short fp32 pass without dropout."""
    seed_all(0)
    head, labels = (
        TemporaryHead(encoder.config.hidden_size, LabelSpace()).to(device),
        torch.rand(max(len(waves), len(CHECK_SECONDS)), 3).to(device),
    )
    for name, weight in encoder.named_parameters():
        if "lora_" in name:  # the same on both sides, and not zero, or half of the gradients would be
            nn.init.normal_(weight, std=0.02)
    encoder.config.layerdrop = 0.0  # or the two sides would skip different amounts of work
    weights = [weight for weight in (*encoder.parameters(), *head.parameters()) if weight.requires_grad]
    optimiser = torch.optim.Adam(weights, 1e-5, fused=True)
    short = speech(CHECK_SECONDS)
    train(False)
    backward(nn.Linear(encoder.config.hidden_size, 3).to(device), short, labels[: len(short)], True)()
    gradients = torch.cat([w.grad.flatten()[::97] for w in weights if w.grad is not None]).cpu()

    def steps(waves: list[np.ndarray], count: int) -> Timed[None]:
        run = backward(head, waves, labels[: len(waves)], False)

        def repeat() -> None:
            for _ in range(count):
                optimiser.zero_grad()
                run()
                optimiser.step()

        timing = timed(repeat, device)
        return replace(timing, seconds=timing.seconds / count)

    train(True)
    if device.type == "cpu":
        steps(short[:4], 1)
    else:
        steps(waves, GPU_WARM_STEPS)
    timing = steps(waves, 1 if device.type == "cpu" else GPU_STEPS)
    return Timed(gradients, timing.seconds, timing.peak_bytes)
