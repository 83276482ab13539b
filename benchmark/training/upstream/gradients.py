"""The gradients of one batch, computed in as many pieces as memory needs."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from benchmark.contracts import SAMPLE_RATE
from benchmark.contracts.upstream import Upstream
from benchmark.features.extract import mean_of_last_layer
from benchmark.support.errors import UserError
from benchmark.support.kernels import chosen_kernels
from benchmark.support.seeding import seed_at

SHRINK = 0.8  # gently, as the smaller size stays, and all but one micro-batch run forward twice


def micro_batches(waves: Sequence[Tensor], micro_seconds: float) -> list[list[Tensor]]:
    """Consecutive clips, filled from the end: the last micro-batch is the one that is not recomputed."""
    groups: list[list[Tensor]] = []
    room = 0.0
    for wave in reversed(waves):
        if len(wave) > room or not groups:
            groups.insert(0, [])
            room = micro_seconds * SAMPLE_RATE
        groups[0].insert(0, wave)
        room -= len(wave)
    return groups


@chosen_kernels()
def backward_batch(
    model: Upstream,
    waves: Sequence[Tensor],
    loss_of: Callable[[Tensor], Tensor],
    micro_seconds: float,
    bf16: bool,
    recompute: bool = True,
) -> float:
    """Accumulate the gradients of the whole batch's loss, `loss_of` its pooled clips, and return it.

    CCC does not decompose over micro-batches. So the loss sees all clips at once, and the activations
    of every micro-batch but the last are dropped, then recomputed when the backward pass reaches them.
    A frozen upstream has none, and is spared that.
    """
    seed = int(torch.randint(2**31, ()))

    def encode(index: int, group: list[Tensor]) -> Tensor:
        seed_at(seed, index)  # the recomputation must draw the same masks
        with torch.autocast(group[0].device.type, torch.bfloat16, enabled=bf16):
            return mean_of_last_layer(model, group)

    *earlier, last = enumerate(micro_batches(waves, micro_seconds))
    lean = partial(checkpoint, encode, use_reentrant=False, preserve_rng_state=False) if recompute else encode
    loss = loss_of(torch.cat([*(lean(*part) for part in earlier), encode(*last)]))
    loss.backward()
    return loss.item()


def backward_within_memory(
    model: Upstream,
    network: nn.Module,
    waves: Sequence[Tensor],
    loss_of: Callable[[Tensor], Tensor],
    micro_seconds: float,
    bf16: bool,
    recompute: bool = True,
) -> tuple[float, float]:
    """Fresh gradients for `network`, in micro-batches that fit the GPU. Returns the loss and their size."""
    while True:
        network.zero_grad()
        try:
            return backward_batch(model, waves, loss_of, micro_seconds, bf16, recompute), micro_seconds
        except torch.OutOfMemoryError:
            if len(micro_batches(waves, micro_seconds)) == len(waves):
                raise UserError(
                    "Fine-tuning ran out of GPU memory on a single clip. "
                    "Lower crop_seconds, keep_layers or batch_size under `finetune`, or use a larger GPU."
                ) from None
        # Only past the handler has the traceback let go of the failed attempt's tensors.
        torch.cuda.empty_cache()
        micro_seconds = SHRINK * min(micro_seconds, sum(map(len, waves)) / SAMPLE_RATE)


def first_micro_seconds(offered: int, trained: int, device: torch.device) -> float:
    """A GPU tries whole batches. A CPU can't recover from running out, so keeps to a few gigabytes.

    Activations follow the number of weights that the upstream `offered`, however few of them are `trained`.
    A frozen one counts double: it has no gradient to add up, so smaller micro-batches cost little time.
    """
    if device.type == "cuda":
        return float("inf")
    frozen = max(0, offered - trained)
    return min(128.0, 1e10 / max(1, trained + 2 * frozen))


def trainable_size(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters() if parameter.requires_grad)


def is_trainable(module: nn.Module) -> bool:
    return any(parameter.requires_grad for parameter in module.parameters())
