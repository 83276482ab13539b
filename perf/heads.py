"""One epoch of nine heads (3 attributes x 3 seeds) on synthetic features of the paper's size."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from benchmark import Features, Labelled, Task, concordance
from benchmark.support.device import fast_bf16
from benchmark.support.seeding import seed_all
from benchmark.training.heads.network import PAPER_LOSS_WEIGHTS
from benchmark_downstreams._shared.head import Head
from benchmark_downstreams.ada import REVERSAL, Adversarial
from benchmark_downstreams.dal import Ladder
from benchmark_downstreams.regressor import Regressor
from perf.measure import Row, timed
from tests.downstreams.plain_heads import PlainAdversarial, PlainLadder, PlainRegressor, weighted_ccc_loss

CLIPS, WIDTH, SEEDS = 84_000, 1024, (0, 1, 2)
FACTORS = 32


def synthetic_task(clips: int, device: torch.device) -> Task:
    """Labels and features are noisy views of the same hidden factors. No model can pass a CCC of 0.89."""
    generator = torch.Generator().manual_seed(0)
    loadings = torch.randn(FACTORS, WIDTH, generator=generator) / FACTORS**0.5

    def part(size: int, shift: float = 0.0) -> Labelled:
        factors = torch.randn(size, FACTORS, generator=generator)
        x = torch.randn(size, WIDTH, generator=generator).addmm_(factors, loadings).add_(shift).to(device)
        labels = 0.5 + 0.12 * factors[:, :3] + 0.06 * torch.randn(size, 3, generator=generator)
        features = Features(size, 1, WIDTH, lambda statistic, layer: x.clone())
        return Labelled(features, labels.to(device), torch.arange(size, device=device))

    return Task(part(clips), part(max(clips // 16, 256)), part(clips, 0.1).features, bf16=fast_bf16(device))


def plain_heads(method: Head, build: Callable[[], nn.Module], task: Task) -> Tensor:
    """Dev CCC by seed and attribute, from index batches and default Adam in fp32, on the same schedule."""
    data = method.prepare(task, {})
    schedule = method.schedule(len(data.train))
    steps = len(data.train) // schedule.batch_size
    scores = torch.zeros(len(SEEDS), 3)
    for seed in SEEDS:
        seed_all(seed)
        for attribute, weights in enumerate(data.train.new_tensor(PAPER_LOSS_WEIGHTS)):
            model = build().to(data.train.device)
            optimiser = torch.optim.Adam(model.parameters())
            order = torch.randperm(len(data.train), device=data.train.device)
            for step, batch in enumerate(order.split(schedule.batch_size)[:steps]):
                source, labels, done = data.train[batch], data.train_labels[batch], (step + 0.5) / steps
                target = None if data.target is None else data.target[batch]
                optimiser.param_groups[0]["lr"] = schedule.learning_rate * min(done / 0.1, (1 - done) / 0.9)
                predicted, adaptation = model.step(source, target, math.tanh(5 * done))  # type: ignore[operator]
                optimiser.zero_grad()
                (weighted_ccc_loss(predicted, labels, weights) + adaptation).backward()
                optimiser.step()
            with torch.no_grad():
                scores[seed, attribute] = concordance(model.eval()(data.dev), data.dev_labels)[attribute]
    return scores


def our_heads(method: Head, task: Task) -> Tensor:
    task.history.clear()
    for _ in method.fit_seeds(task, SEEDS):
        pass
    return torch.tensor([row["value"] for row in task.history if row["metric"] == "dev_ccc"]).view(-1, 3)


def rows(device: torch.device, scale: float) -> Iterator[Row]:
    clips = max(round(CLIPS * scale), 128)
    task = synthetic_task(clips, device)
    # The default rate of a whole run on 84,000 clips, of which this is one epoch.
    rate = Regressor().schedule(CLIPS).learning_rate
    one_epoch: dict[str, Any] = {"epochs": 1, "batch_size": 128, "learning_rate": rate}
    plain, ada, dal = Regressor(**one_epoch), Adversarial(**one_epoch), Ladder(**one_epoch)
    pairs: dict[str, tuple[Head, Callable[[], nn.Module]]] = {
        "regressor": (plain, partial(PlainRegressor, WIDTH, plain.units, plain.dropout)),
        "ada": (ada, partial(PlainAdversarial, WIDTH, ada.units, ada.dropout, REVERSAL)),
        "dal": (dal, partial(PlainLadder, WIDTH, dal.units, dal.dropout, dal.strength, dal.noise_variance)),
    }
    torch.optim.Adam([torch.zeros(1, device=device)])  # its first use imports for a second or two
    for name, (method, build) in pairs.items():
        baseline = timed(partial(plain_heads, method, build, task), device)
        ours = timed(partial(our_heads, method, task), device)
        # The two sides draw different random numbers, so they can agree only to within the seeds' spread.
        error = ((baseline.result.var(0) + ours.result.var(0)).mean() / ours.result.numel()).sqrt()
        theirs, mine = baseline.result.mean().item(), ours.result.mean().item()
        yield Row(
            f"Heads, {name}: an epoch of {clips:,} x {WIDTH:,}",
            "one plain fp32 PyTorch loop per head",
            baseline,
            ours,
            f"dev CCC {theirs:.3f}, {mine:.3f}",
            abs(theirs - mine) < 0.005 + 3 * error.item(),
        )
