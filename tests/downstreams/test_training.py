"""The stacked loop against plain PyTorch, one head at a time."""

import math
from dataclasses import replace
from functools import partial

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from benchmark import LabelSpace, Noise, Scale, train_network
from benchmark.training.heads import epochs
from benchmark.training.heads.network import PAPER_LOSS_WEIGHTS
from benchmark.training.heads.noise import NOISE_STARTS
from benchmark.training.heads.training_data import draw_epoch
from benchmark_downstreams._shared.stacked import Initialiser
from benchmark_downstreams.ada import Adversarial
from benchmark_downstreams.dal import Ladder
from benchmark_downstreams.regressor import Regressor
from tests.downstreams.plain_heads import PlainAdversarial, PlainLadder, PlainRegressor, weighted_ccc_loss
from tests.downstreams.tasks import CLASSES, HEADS, METHODS, MIXED, WIDTH, make_task, score, small

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
every_space = pytest.mark.parametrize(
    "space", [LabelSpace(), CLASSES, MIXED], ids=["paper", "classes", "mixed"]
)


def as_plain(network, plain, attribute):
    """Copies one attribute's initial weights. Norms start alike on both sides, and biases at 0."""
    matrices = [p[0, attribute].T for name, p in network.named_parameters() if name.endswith("weight")]
    for combinator in getattr(network, "combinator", ()):
        matrices += [combinator.hidden[0, attribute], combinator.output[0, attribute]]
    for linear, matrix in zip(
        (m for m in plain.modules() if isinstance(m, nn.Linear)), matrices, strict=True
    ):
        linear.weight.data = matrix.detach().clone()
        nn.init.zeros_(linear.bias)
    return plain


@pytest.mark.parametrize(
    ("method", "build"),
    [
        (Regressor(units=32, dropout=0), partial(PlainRegressor, WIDTH, 32, 0)),
        (Regressor(units=32, dropout=0, anneal=False), partial(PlainRegressor, WIDTH, 32, 0)),
        (Adversarial(units=32, dropout=0, strength=2), partial(PlainAdversarial, WIDTH, 32, 0, 2)),
        (Ladder(units=32, dropout=0, strength=2, noise_variance=0), partial(PlainLadder, WIDTH, 32, 0, 2, 0)),
    ],
    ids=["regressor", "constant rate", "ada", "dal"],
)
def test_stacked_training_equals_a_plain_loop_per_head(method, build):
    task, _ = make_task(shift=1)
    method = replace(method, epochs=1, batch_size=32, learning_rate=3e-3)
    data = method.prepare(task, {})
    seeds = [4, 7]

    def initialised(generator):
        return method.network(WIDTH, Initialiser(task.space, generator))

    states = train_network(initialised, data, method.schedule(160), task, seeds)
    for seed, state in zip(seeds, states, strict=True):
        generator = torch.Generator().manual_seed(seed)
        network = initialised(generator)
        batches = draw_epoch(data, 32, generator)[:, 0]
        expected = []
        for attribute, weights in enumerate(torch.tensor(PAPER_LOSS_WEIGHTS)):
            model = as_plain(network, build(), attribute)
            optimiser = torch.optim.Adam(model.parameters())
            for step, rows in enumerate(batches):
                done = (step + 0.5) / len(batches)
                share = min(done / 0.1, (1 - done) / 0.9) if method.anneal else 1
                optimiser.param_groups[0]["lr"] = 3e-3 * share
                target = data.target[rows[32:]] if method.adapts else None
                ramp = 2 / (1 + math.exp(-10 * done)) - 1
                predicted, adaptation = model.step(data.train[rows[:32]], target, ramp)
                optimiser.zero_grad()
                (weighted_ccc_loss(predicted, data.train_labels[rows[:32]], weights) + adaptation).backward()
                optimiser.step()
            expected.append(model.eval()(data.train)[:, attribute].detach())
        network.load_state_dict({name: tensor[None] for name, tensor in state.items()})
        with torch.no_grad():
            network.calibrate(data.train)  # as the plain ladder does
        torch.testing.assert_close(
            network.predict(data.train)[0], torch.stack(expected, 1), atol=1e-3, rtol=0
        )


@pytest.mark.parametrize(("best_from", "kept"), [(0, 1), (0.75, 3), (1, 4)])
def test_the_best_epoch_is_kept_from_those_allowed(best_from, kept, monkeypatch):
    task, seen = make_task()[0], []

    def falling(space, predicted, labels):
        seen.append(predicted[0])
        return torch.full((1, 3), 1 / len(seen))

    monkeypatch.setattr(epochs, "task_scores", falling)
    method = small(Regressor, epochs=4, best_from=best_from)
    weights = method.fit(task, 0)
    predicted = Scale.load(weights, "labels").apply(method.predict(weights, task.dev.features))
    assert [torch.allclose(predicted, each, atol=1e-4) for each in seen] == [n == kept for n in (1, 2, 3, 4)]


def test_noise_has_the_stated_distribution_and_differs_by_clip_and_layer():
    noise = Noise(torch.randint(NOISE_STARTS, (1, 4, 200), generator=torch.Generator().manual_seed(0)))
    ones = torch.ones(1, 1, 200, 500)
    dropped, noisy = noise.dropout(ones, 0.3, 0), noise.gaussian(ones, 0.5, 0)
    assert [(dropped == 0).float().mean(), dropped.mean()] == pytest.approx([0.3, 1], abs=0.01)
    assert [noisy.mean(), noisy.std()] == pytest.approx([1, 0.5], abs=0.01)
    rows = torch.cat([noisy, noise.gaussian(ones, 0.5, 1)], 2)[0, 0]
    assert torch.corrcoef(rows).fill_diagonal_(0).abs().mean() < 0.05


@pytest.mark.parametrize("kind", HEADS)
@every_space
def test_a_step_never_reads_a_value_back(kind, space):
    """That would break a CUDA graph."""
    operators = set()

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            operators.add(operator.overloadpacket.__name__)
            return operator(*args, **kwargs or {})

    method, generator = small(kind), torch.Generator()
    data = method.prepare(make_task(space=space)[0], {})
    step = epochs.Update(
        method.network(WIDTH, Initialiser(space, generator)), data, method.schedule(160), bf16=False
    )
    arguments = draw_epoch(data, 40, generator)[:1], torch.tensor(0.5)
    step(*arguments)
    with Watch():
        step(*arguments)
    assert "_fused_adam_" in operators
    assert not operators & {"_local_scalar_dense", "nonzero", "lift_fresh", "bernoulli_", "randn", "rand"}


@pytest.mark.parametrize(
    ("kind", "options"), [(Regressor, {}), (Adversarial, {}), (Ladder, {"strength": 1, "dropout": 0.1})]
)
def test_bf16_scores_like_fp32(kind, options):
    exact, fast = (score(small(kind, epochs=15, **options), *make_task(bf16=bf16)) for bf16 in (False, True))
    assert fast != exact and fast == pytest.approx(exact, abs=0.005)


@cuda
@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("kind", HEADS)
@every_space
def test_a_cuda_graph_trains_like_eager_steps(kind, space, bf16, monkeypatch):
    task, test = make_task(shift=1, bf16=bf16, device="cuda", space=space)
    method = small(kind, epochs=3)
    graphed = [method.predict(weights, test.features) for weights in method.fit_seeds(task, [0, 1])]
    monkeypatch.setattr(epochs, "Graphed", lambda step, device: step)
    eager = [method.predict(weights, test.features) for weights in method.fit_seeds(task, [0, 1])]
    torch.testing.assert_close(graphed, eager, atol=1e-3, rtol=0)


@cuda
@pytest.mark.parametrize("kind", METHODS)
@every_space
def test_cuda_scores_like_the_cpu(kind, space):
    on_cpu, on_cuda = (
        score(small(kind), *make_task(shift=1, device=device, space=space)) for device in ("cpu", "cuda")
    )
    assert on_cuda == pytest.approx(on_cpu, abs=0.02 if space.classes else 0.005)  # UAR moves in steps
