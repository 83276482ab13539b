"""The fine-tuning head, and the gradients of one batch."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from benchmark.contracts import SAMPLE_RATE
from benchmark.contracts.labels import LabelSpace
from benchmark.contracts.loss import task_loss
from benchmark.contracts.upstream import Upstream
from benchmark.features.extract import mean_of_last_layer
from benchmark.support.errors import UserError
from benchmark.support.kernels import chosen_kernels
from benchmark.support.seeding import seed_at

WARM_STEPS, WARM_BATCH, WARM_RATE = 50, 64, 5e-4
SHRINK = 0.8  # gently, as the smaller size stays, and all but one micro-batch run forward twice


class SteeringHead(nn.Module):
    """The paper's 2 x 1024 regressor. It only steers fine-tuning, and is discarded afterwards.

    It centres the features on the clips that it is given. Each update shifts all clips' features alike,
    which would swamp the loss and the choice of epoch, and means nothing to a downstream trained later.
    """

    def __init__(self, width: int, space: LabelSpace, hidden: int = 1024, dropout: float = 0.5) -> None:
        super().__init__()
        self.space = space
        self.scale = nn.Buffer(torch.ones(()))
        layers: list[nn.Module] = [nn.Dropout(dropout)]
        for inputs in (width, hidden):
            layers += [nn.Linear(inputs, hidden), nn.LayerNorm(hidden), nn.ReLU(), nn.Dropout(dropout)]
        self.layers = nn.Sequential(*layers, nn.Linear(hidden, space.width))

    def forward(self, features: Tensor) -> Tensor:
        outputs = self.layers((features - features.mean(0)) / self.scale)
        attributes, logits = outputs[:, self.space.attribute_columns], outputs[:, self.space.class_columns]
        return torch.cat([0.5 + 0.2 * attributes, logits], 1)

    def warm_up(self, features: Tensor, labels: Tensor, balance: Tensor) -> None:
        """Fit frozen features first. A random head would spend a small corpus's few steps on itself."""
        self.scale.copy_(features.var(0).mean().sqrt().clamp(min=1e-6))
        optimiser = torch.optim.Adam(self.train().parameters(), WARM_RATE, fused=True)
        for _ in range(WARM_STEPS):
            rows = torch.randperm(len(features))[:WARM_BATCH]
            task_loss(self.space, self(features[rows]), labels[rows], balance[rows]).backward()
            optimiser.step()
            optimiser.zero_grad()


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
    head: nn.Module,
    waves: Sequence[Tensor],
    loss_of: Callable[[Tensor], Tensor],
    micro_seconds: float,
    bf16: bool,
) -> float:
    """Accumulate the gradients of the whole batch's loss, `loss_of` the head's outputs, and return it.

    CCC does not decompose over micro-batches. So the head sees all clips at once, and the activations
    of every micro-batch but the last are dropped, then recomputed when the backward pass reaches them.
    """
    seed = int(torch.randint(2**31, ()))

    def encode(index: int, group: list[Tensor]) -> Tensor:
        seed_at(seed, index)  # the recomputation must draw the same masks
        with torch.autocast(group[0].device.type, torch.bfloat16, enabled=bf16):
            return mean_of_last_layer(model, group)

    *earlier, last = enumerate(micro_batches(waves, micro_seconds))
    pooled = [checkpoint(encode, *part, use_reentrant=False, preserve_rng_state=False) for part in earlier]
    loss = loss_of(head(torch.cat([*pooled, encode(*last)])))
    loss.backward()
    return loss.item()


def backward_within_memory(
    model: Upstream,
    head: nn.Module,
    waves: Sequence[Tensor],
    loss_of: Callable[[Tensor], Tensor],
    micro_seconds: float,
    bf16: bool,
) -> tuple[float, float]:
    """Fresh gradients, in micro-batches shrunk until they fit the GPU. Returns the loss and their size."""
    while True:
        model.zero_grad()
        head.zero_grad()
        try:
            return backward_batch(model, head, waves, loss_of, micro_seconds, bf16), micro_seconds
        except torch.OutOfMemoryError:
            if len(micro_batches(waves, micro_seconds)) == len(waves):
                raise UserError(
                    "Fine-tuning ran out of GPU memory on a single clip. "
                    "Lower finetune.crop_seconds or finetune.keep_layers, or use a larger GPU."
                ) from None
        # Only past the handler has the traceback let go of the failed attempt's tensors.
        torch.cuda.empty_cache()
        micro_seconds = SHRINK * min(micro_seconds, sum(map(len, waves)) / SAMPLE_RATE)


def first_micro_seconds(model: Upstream, device: torch.device) -> float:
    """A GPU tries whole batches. A CPU can't recover from running out, so keeps to a few gigabytes."""
    if device.type == "cuda":
        return float("inf")
    return min(128.0, 1e10 / sum(p.numel() for p in model.parameters() if p.requires_grad))
