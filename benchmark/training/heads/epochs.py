"""The training loop of every neural downstream."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam

from benchmark.contracts.downstream import Task, Weights
from benchmark.contracts.loss import task_scores
from benchmark.support.errors import UserError
from benchmark.support.threads import side_by_side
from benchmark.training.heads.cuda_graph import Graphed
from benchmark.training.heads.network import Batch, Network
from benchmark.training.heads.noise import Noise
from benchmark.training.heads.training_data import Schedule, TrainingData, draw_epoch

SEEDS_TOGETHER = 8


def stack(networks: Sequence[Network]) -> Network:
    """The first network, now holding the weights of all."""
    if len(networks) == 1:  # a plain module may hold scalars, which can't be joined
        return networks[0]
    for tensors in zip(*(network.state_dict(keep_vars=True).values() for network in networks), strict=True):
        tensors[0].data = torch.cat([tensor.data for tensor in tensors])
    return networks[0]


class Update:
    """One update by fused Adam. It never waits for the device, so that it can be a CUDA graph."""

    def __init__(self, network: Network, data: TrainingData, schedule: Schedule, bf16: bool) -> None:
        self.network, self.data, self.schedule, self.bf16 = network, data, schedule, bf16
        self.loss_weights = network.loss_weights().to(data.train.device)
        self.parameters: list[Tensor] = [p for p in network.parameters() if p.requires_grad]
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
        batch = Batch(
            features=features,
            labels=data.train_labels[source],
            balance=data.balance[source],
            noise=Noise(draw[:, 1:]),
            done=done,
            space=self.network.space,
            loss_weights=self.loss_weights,
        )
        with self.precision():
            loss, metrics = self.network.losses(batch)
        gradients = [
            g.contiguous() for g in torch.autograd.grad(loss.sum(), self.parameters, materialize_grads=True)
        ]
        share = torch.minimum(done / 0.1, (1 - done) / 0.9) if self.schedule.anneal else torch.ones_like(done)
        rate = self.schedule.learning_rate * share
        with torch.no_grad():
            adam(
                self.parameters, gradients, self.moments[0], self.moments[1], [], self.counts, lr=rate,
                beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0, amsgrad=False, maximize=False, fused=True,
            )  # fmt: skip
            self.metrics = list(metrics)
            return torch.stack([value.float() for value in metrics.values()])


def train_network(
    build: Callable[[torch.Generator], Network],
    data: TrainingData,
    schedule: Schedule,
    task: Task,
    seeds: Sequence[int],
) -> Iterator[Weights]:
    """Yields each seed's weights, each model's from its best epoch on dev that the schedule allows.

    A step is too small to keep a device busy, so seeds train together: stacked on a GPU, and on a CPU each
    on its own share of the cores.
    """
    for first in range(0, len(seeds), SEEDS_TOGETHER):
        group = seeds[first : first + SEEDS_TOGETHER]
        generators = [torch.Generator().manual_seed(seed) for seed in group]
        networks = [build(generator) for generator in generators]
        best: list[Weights] = [{} for _ in group]
        apart = data.train.device.type == "cpu" and networks[0].graphable
        trainings = [
            _epochs(stack(networks[own]), data, schedule, task, generators[own], best[own])
            for own in ([slice(at, at + 1) for at in range(len(group))] if apart else [slice(None)])
        ]
        with side_by_side(len(trainings)) as each:
            for epoch in range(1, schedule.epochs + 1):
                figures = list(each(next, trainings))
                metrics = {name: torch.cat([own[name] for own in figures]) for name in figures[0]}
                task.record_scored(group, epoch=epoch, layer=None, **metrics)
                task.progress((first + len(group) * epoch / schedule.epochs) / len(seeds))
        yield from ({name: tensor.clone() for name, tensor in own.items()} for own in best)


@torch.enable_grad()
def _epochs(
    network: Network,
    data: TrainingData,
    schedule: Schedule,
    task: Task,
    generators: Sequence[torch.Generator],
    kept: Sequence[Weights],
) -> Iterator[dict[str, Tensor]]:
    """Yields each epoch's figures, by when `kept` holds each seed's best weights so far."""
    device = data.train.device
    network = network.to(device)
    update = Update(network, data, schedule, task.bf16)
    run = Graphed(update, device) if device.type == "cuda" and network.graphable else update
    steps = len(data.train) // schedule.batch_size
    best = {name: tensor.clone() for name, tensor in network.state_by_model().items()}
    for index, own in enumerate(kept):
        own.update({name: tensor[index] for name, tensor in best.items()})
    best_merit = network.merit(torch.full((len(kept), len(task.space.scored)), -torch.inf))
    for epoch in range(schedule.epochs):
        draws = torch.stack([draw_epoch(data, schedule.batch_size, g) for g in generators], 1).to(device)
        done = (epoch + (torch.arange(steps, device=device) + 0.5) / steps) / schedule.epochs
        network.train()
        total = sum((run(draws[i], done[i]) / steps for i in range(steps)), data.train.new_zeros(()))
        with update.precision(), torch.no_grad():
            network.calibrate(data.train)
            predicted = network.predict(data.dev)
            if data.target is not None:
                network.calibrate(data.target, data.target_share)
        metrics = dict(zip(update.metrics, total.cpu(), strict=True))
        metrics["dev"] = task_scores(task.space, predicted, data.dev_labels).cpu()
        _require_finite({"the output": predicted, **metrics}, epoch + 1)
        if epoch + 1 >= schedule.best_from * schedule.epochs:
            merit = network.merit(metrics["dev"])
            for model in map(tuple, (merit >= best_merit).nonzero().tolist()):
                best_merit[model] = merit[model]
                for name, tensor in network.state_by_model().items():
                    best[name][model] = tensor[model]
        yield metrics


def _require_finite(metrics: dict[str, Tensor], epoch: int) -> None:
    for name, values in metrics.items():
        if not values.isfinite().all():
            raise UserError(
                f"Training diverged: {name} is not finite in epoch {epoch}. "
                "Lower the strategy's learning_rate, or the weight of its adaptation loss."
            )
