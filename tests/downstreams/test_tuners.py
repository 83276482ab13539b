"""The built-in tuners, through the harness's micro-batches, against plain torch."""

import copy
import math

import pytest
import torch
import torch.nn.functional as F

from benchmark import LabelSpace, task_loss
from benchmark.features.arithmetic import Precision
from benchmark.features.extract import pool_waves
from benchmark.recipe.finetune_settings import FinetuneSettings
from benchmark.training.upstream.gradients import backward_batch
from benchmark.training.upstream.prepared import Prepared
from benchmark.training.upstream.temporary_head import BatchLoss, TemporaryHead
from benchmark_downstreams.tuners.adversarial import Adversarial
from benchmark_downstreams.tuners.pooling import MIX_SPEED, Pooling
from tests.toy_plugins import Toy
from tests.upstreams.checkpoints import speech

WAVES = speech(0.3, 0.2, 0.25, 0.4, 0.1, 0.15, 0.35, 0.22)
SPACE = LabelSpace(("arousal",), ("a", "b"))
LABELS = torch.tensor([[0.1, 1, 0], [0.9, 0, 1], [0.3, 1, 0], [0.6, 0, 1]])
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")),
]


def prepare(tuner, device):
    """With a copy of the upstream and the tuner for the reference, which is on the CPU."""
    torch.manual_seed(0)
    prepared = Prepared(Toy(), tuner, FinetuneSettings(), torch.device(device))
    for weight in tuner.parameters():
        torch.nn.init.normal_(weight, std=0.03 if weight.numel() == 2 else 0.5)
    return prepared, copy.deepcopy(prepared.upstream).cpu(), copy.deepcopy(tuner).cpu()


def step(prepared, head, waves, done):
    labels, model = LABELS.to(prepared.device), prepared.for_training(Precision())
    loss_of = BatchLoss(prepared.tuner, copy.deepcopy(head).to(labels), labels, 1.0, done)
    backward_batch(model, [wave.to(labels) for wave in waves], loss_of, 0.5, False, not prepared.frozen)
    return loss_of.terms


def assert_gradients(module, expected):
    found = [weight.grad.cpu() for weight in module.parameters()]
    torch.testing.assert_close(found, list(expected), rtol=1e-3, atol=1e-4)


def okabe(layers, tuner):
    """Equations 3 to 6 of Okabe et al. (2018), frame by frame, over s3prl's mix of normalised layers."""
    shares = (MIX_SPEED * tuner.mix).exp() / (MIX_SPEED * tuner.mix).exp().sum()
    normal = [(x - x.mean(1, True)) / (x.var(1, False, True) + 1e-5).sqrt() for x in layers]
    frames = sum(share * x for share, x in zip(shares, normal, strict=True)).double()
    w, b, v = tuner.hidden.weight.double(), tuner.hidden.bias, tuner.query.double()
    energies = [torch.exp(v @ torch.tanh(w @ h + b)) for h in frames]
    alphas = [energy / sum(energies) for energy in energies]
    mean = sum(alpha * h for alpha, h in zip(alphas, frames, strict=True))
    square = sum(alpha * h * h for alpha, h in zip(alphas, frames, strict=True))
    return torch.cat([mean, (square - mean * mean).clamp(min=1e-5).sqrt()]).float()


@pytest.mark.parametrize("device", DEVICES)
def test_pooling_is_attentive_statistics_pooling_in_training_and_extraction(device):
    prepared, upstream, tuner = prepare(Pooling(units=5), device)
    head = TemporaryHead(16, SPACE, hidden=8).eval()
    pooled = torch.stack([okabe(upstream(wave), tuner) for wave in WAVES[:4]])
    step(prepared, head, WAVES[:4], done=0.5)
    loss = task_loss(SPACE, head(pooled), LABELS)
    assert_gradients(prepared.tuner, torch.autograd.grad(loss, list(tuner.parameters())))
    assert all(weight.grad is None for weight in prepared.upstream.parameters())
    features = pool_waves(prepared.finished(), WAVES[:4], Precision(), prepared.device)
    assert features.shape == (4, 2, 1, 16) and not features[:, 1].any()
    torch.testing.assert_close(torch.tensor(features[:, 0, 0]), pooled, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("done", [0, 0.2, 0.9])
def test_the_upstream_climbs_the_domain_loss_on_ganins_schedule_and_the_classifier_descends(done, device):
    prepared, upstream, tuner = prepare(Adversarial(strength=0.7), device)
    head = TemporaryHead(8, SPACE, hidden=8).eval()
    terms = step(prepared, head, WAVES, done)

    pooled = torch.stack([upstream(wave)[-1].mean(0) for wave in WAVES])
    centred = pooled - pooled.mean(0)
    logits = tuner.classifier(centred / (centred.square().sum() / 7 / 8).sqrt())[:, 0]
    domain = -(F.logsigmoid(-logits[:4]).sum() + F.logsigmoid(logits[4:]).sum()) / 8
    task = task_loss(SPACE, head(pooled[:4]), LABELS)
    strength = 0.7 * (2 / (1 + math.exp(-10 * done)) - 1)
    assert [term.item() for term in terms.values()] == pytest.approx([task.item(), domain.item()], rel=1e-4)
    weights = list(upstream.parameters())
    assert_gradients(
        prepared.upstream, torch.autograd.grad(task - strength * domain, weights, retain_graph=True)
    )
    assert_gradients(prepared.tuner, torch.autograd.grad(domain, list(tuner.parameters())))
