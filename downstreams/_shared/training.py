"""The training loop of every neural downstream: all attributes and some seeds as one stacked model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from benchmark import Task, UserError, Weights, ccc_loss, concordance

from .alignment import trust
from .cuda_graph import Graphed
from .method import record
from .stacked import NOISE_STARTS, NOISY_LAYERS, Noise

# Row: the attribute that a model is for. Column: the weight of each attribute in its loss.
LOSS_WEIGHTS = ((0.7, 0.3, 0.0), (0.1, 0.8, 0.1), (0.0, 0.2, 0.8))
CLIPS_PER_PASS = 1024


class Data(NamedTuple):
    """Standardised features and labels."""

    train: Tensor
    train_labels: Tensor
    dev: Tensor
    dev_labels: Tensor
    target: Tensor | None
    shift_share: float


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float


@dataclass(frozen=True)
class Batch:
    features: Tensor  # (seeds, 1, clips, width): source clips, then as many target clips if there are any
    labels: Tensor  # (seeds, 1, source clips, 3)
    noise: Noise
    done: Tensor  # the fraction of training
    loss_weights: Tensor

    def source(self, x: Tensor) -> Tensor:
        return x[..., : self.labels.shape[-2], :]

    def task_loss(self, predicted: Tensor) -> Tensor:
        return ccc_loss(predicted, self.labels, self.loss_weights)

    def ramp(self) -> Tensor:
        """From 0 to 1, as in Ganin et al. (2016)."""
        return torch.tanh(5 * self.done)


class Network(nn.Module):
    """`forward` maps features to (seeds, attributes, clips, 3), with no noise and each clip on its own."""

    def losses(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss to minimise and the figures to record, each (seeds, attributes)."""
        raise NotImplementedError

    def calibrate(self, features: Tensor, share: float = 1.0) -> None:
        """Move any statistics that `forward` needs this share of the way to those of these clips."""

    @torch.no_grad()
    def predict(self, features: Tensor) -> Tensor:
        """(seeds, clips, 3): each attribute from its own model."""
        parts = [self(part[None, None]) for part in features.split(CLIPS_PER_PASS)]
        return torch.cat(parts, -2).diagonal(dim1=1, dim2=3).float()


def stack(networks: Sequence[Network]) -> Network:
    """The first network, now holding the weights of all."""
    for tensors in zip(*(network.state_dict(keep_vars=True).values() for network in networks), strict=True):
        tensors[0].data = torch.cat([tensor.data for tensor in tensors])
    return networks[0]


def draw_epoch(data: Data, batch_size: int, generator: torch.Generator) -> Tensor:
    """(steps, 1 + NOISY_LAYERS, clips): the rows of each batch, then the starts of their noise."""
    steps = len(data.train) // batch_size
    rows = []
    for domain in (data.train,) if data.target is None else (data.train, data.target):
        order = torch.randperm(max(len(domain), steps * batch_size), generator=generator) % len(domain)
        rows.append(order[: steps * batch_size].view(steps, 1, batch_size))
    starts = torch.randint(NOISE_STARTS, (steps, NOISY_LAYERS, len(rows) * batch_size), generator=generator)
    return torch.cat([torch.cat(rows, -1), starts], 1)


class Step:
    """One update by fused Adam. It never waits for the device, so that it can be a CUDA graph."""

    def __init__(self, network: Network, data: Data, schedule: Schedule, bf16: bool) -> None:
        self.network, self.data, self.schedule, self.bf16 = network, data, schedule, bf16
        self.loss_weights = data.train.new_tensor(LOSS_WEIGHTS)[None]
        self.parameters: list[Tensor] = list(network.parameters())
        self.moments = [[torch.zeros_like(p) for p in self.parameters] for _ in range(2)]
        self.counts = [data.train.new_zeros(()) for _ in self.parameters]
        self.metrics: list[str] = []

    def precision(self) -> torch.autocast:
        return torch.autocast(self.data.train.device.type, torch.bfloat16, self.bf16, cache_enabled=False)

    def __call__(self, draw: Tensor, done: Tensor) -> Tensor:
        data, size = self.data, self.schedule.batch_size
        source, target = draw[:, :1, :size], draw[:, :1, size:]
        features = data.train[source]
        if data.target is not None:
            features = torch.cat([features, data.target[target]], -2)
        features = features.bfloat16() if self.bf16 else features
        batch = Batch(features, data.train_labels[source], Noise(draw[:, 1:]), done, self.loss_weights)
        with self.precision():
            loss, metrics = self.network.losses(batch)
        gradients = [g.contiguous() for g in torch.autograd.grad(loss.sum(), self.parameters)]
        rate = self.schedule.learning_rate * torch.minimum(done / 0.1, (1 - done) / 0.9)
        with torch.no_grad():
            adam(
                self.parameters, gradients, self.moments[0], self.moments[1], [], self.counts, lr=rate,
                beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0, amsgrad=False, maximize=False, fused=True,
            )  # fmt: skip
            self.metrics = list(metrics)
            return torch.stack([value.float() for value in metrics.values()])


@torch.enable_grad()
def train(
    build: Callable[[torch.Generator], Network],
    data: Data,
    schedule: Schedule,
    task: Task,
    seeds: Sequence[int],
) -> Iterator[Weights]:
    """Yields each seed's weights, each attribute's from its best epoch on dev in the last quarter."""
    device = data.train.device
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    network = stack([build(generator) for generator in generators]).to(device)
    step = Step(network, data, schedule, task.bf16)
    run = Graphed(step, device) if device.type == "cuda" else step
    steps = len(data.train) // schedule.batch_size
    best = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    best_ccc = torch.full((len(seeds), 3), -torch.inf)
    for epoch in range(schedule.epochs):
        draws = torch.stack([draw_epoch(data, schedule.batch_size, g) for g in generators], 1).to(device)
        done = (epoch + (torch.arange(steps, device=device) + 0.5) / steps) / schedule.epochs
        total = sum((run(draws[i], done[i]) / steps for i in range(steps)), data.train.new_zeros(()))
        with step.precision(), torch.no_grad():
            network.calibrate(data.train)
            predicted = network.predict(data.dev)
            if data.target is not None:
                network.calibrate(data.target, data.shift_share * trust(data.target))
        metrics = dict(zip(step.metrics, total.cpu(), strict=True))
        metrics["dev_ccc"] = concordance(predicted, data.dev_labels).cpu()
        _require_finite(metrics, epoch + 1)
        record(task, seeds, epoch=epoch + 1, layer=None, **metrics)
        task.progress((epoch + 1) / schedule.epochs)
        # Source dev scores say nothing of adaptation, so an early, unadapted epoch must not win on them.
        if epoch + 1 >= 0.75 * schedule.epochs:
            for model in map(tuple, (metrics["dev_ccc"] >= best_ccc).nonzero().tolist()):
                best_ccc[model] = metrics["dev_ccc"][model]
                for name, tensor in network.state_dict().items():
                    best[name][model] = tensor[model]
    for index in range(len(seeds)):
        yield {name: tensor[index].clone() for name, tensor in best.items()}


def _require_finite(metrics: dict[str, Tensor], epoch: int) -> None:
    for name, values in metrics.items():
        if not values.isfinite().all():
            raise UserError(
                f"Training diverged: {name} is not finite in epoch {epoch}. "
                "Lower the strategy's learning_rate, or the weight of its adaptation loss."
            )
