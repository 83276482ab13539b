from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from benchmark import LabelSpace, Noise, Scale, shift_share
from benchmark.training.heads.noise import NOISE_STARTS
from benchmark_downstreams._shared.reversal import reverse_gradient
from benchmark_downstreams._shared.stacked import Initialiser
from benchmark_downstreams.ada import Adversarial
from benchmark_downstreams.auto.method import Auto
from benchmark_downstreams.coral import Coral
from benchmark_downstreams.dal import Ladder
from benchmark_downstreams.mmd import Mmd
from benchmark_downstreams.regressor import Regressor
from benchmark_downstreams.standardise import Standardise
from tests.downstreams.tasks import HEADS, curve, make_task, part, score, small


def test_the_gradient_is_reversed():
    x = torch.randn(5, requires_grad=True)
    y = reverse_gradient(x, torch.tensor(0.25))
    assert torch.equal(x, y)
    (3 * y + x).sum().backward()
    assert x.grad.tolist() == [1 - 0.75] * 5


def test_reversal_hides_the_domain_from_the_classifier():
    accuracy = {}
    for strength in (0, 1):
        task, _ = make_task(shift=1)
        small(Adversarial, epochs=25, dropout=0, align="none", strength=strength).fit(task, 0)
        accuracy[strength] = curve(task, "domain_accuracy")[-3:].mean()
    assert accuracy[0] > 0.8 and accuracy[1] < accuracy[0] - 0.1


def test_the_ladder_learns_from_unlabelled_clips():
    """Trained on a target's clips, it denoises new clips of that target better than if it never saw one."""
    errors = {}
    held_out = part(200, 5, shift=3).features
    method = small(Ladder, epochs=30, align="none", strength=1, learning_rate=0.02)
    for shift in (0, 3):
        task, _ = make_task(shift=shift)
        weights = method.fit(task, 0)
        network = method.network(held_out.width, Initialiser(LabelSpace(), torch.Generator()))
        network.load_state_dict({name: weights[f"network.{name}"][None] for name in network.state_dict()})
        x = Scale.load(weights, "features").apply(held_out.mean())[None, None]
        noise = Noise(torch.randint(NOISE_STARTS, (1, 4, 200), generator=torch.Generator().manual_seed(0)))
        errors[shift] = network.reconstruction_loss(x, *network.noisy(x, noise)).mean().item()
    assert errors[3] < 0.9 * errors[0]


def test_the_ladder_predicts_with_the_running_statistics_of_both_domains():
    task, _ = make_task(shift=3)
    weights = small(Ladder).fit(task, 0)
    running = torch.nn.BatchNorm1d(32, momentum=None)
    for features in task.train.features, task.target:
        x = Scale.load(weights, "features").apply(features.mean())
        running(x @ weights["network.encoder.0.weight"][0] + weights["network.encoder.0.bias"][0])
    torch.testing.assert_close(weights["network.mean"][0, 0, 0], running.running_mean, atol=1e-4, rtol=0)
    torch.testing.assert_close(weights["network.std"][0, 0, 0] ** 2, running.running_var, atol=0, rtol=0.01)


def test_the_distances_match_their_definitions():
    x = np.random.default_rng(0).normal(size=(40, 6)) * np.repeat([1, 2], 20)[:, None]
    gap = np.cov(x[:20].T, bias=True) - np.cov(x[20:].T, bias=True)
    assert Coral().distance(torch.tensor(x)).item() == pytest.approx((gap**2).sum() / (4 * 6**2))
    squared = cdist(x, x, "sqeuclidean")
    kernel = np.mean([np.exp(-squared / (width * squared.mean())) for width in (0.5, 1, 2)], 0)
    sign = np.repeat([1, -1], 20) / 20
    assert Mmd().distance(torch.tensor(x)).item() == pytest.approx(sign @ kernel @ sign)


@pytest.mark.parametrize("kind", [Coral, Mmd])
def test_the_penalty_draws_the_domains_together(kind):
    distance = {}
    for strength in (0, 30):
        task, _ = make_task(shift=2)
        small(kind, epochs=15, dropout=0, align="none", strength=strength).fit(task, 0)
        distance[strength] = curve(task, "domain_loss")[-1]
    assert distance[30] < 0.7 * distance[0]


@pytest.mark.parametrize("kind", [kind for kind in HEADS if kind.adapts])
def test_alignment_helps_under_a_change_of_channel(kind):
    off, on = (score(small(kind, epochs=20, align=a), *make_task(shift=20)) for a in ("none", "measured"))
    assert on > off + 0.05


def test_the_mmd_loss_helps_with_no_alignment():
    options = {"epochs": 40, "align": "none", "dropout": 0, "learning_rate": 0.01}
    off, on = (score(small(Mmd, strength=s, **options), *make_task(shift=5)) for s in (0, 1))
    assert on > off + 0.1


def test_auto_beats_the_regressor_under_a_change_of_channel():
    assert score(Auto(), *make_task(shift=5)) > score(small(Regressor, epochs=20), *make_task(shift=5)) + 0.1


def test_the_legend_is_told_of_alignment():
    assert "standardises" in Adversarial(align="measured").remark and not Adversarial().remark


def test_a_shift_of_emotion_is_told_from_a_shift_of_channel():
    source = part(300, 0)

    def share(**shift):
        return shift_share(source.features.mean(), source.labels, part(300, 1, **shift).features.mean())

    assert share() < 0.02 and share(label_shift=-1.5) < 0.05 and share(shift=5) > 0.8


def test_under_label_shift_auto_keeps_up_with_the_regressor_and_full_standardisation_does_not():
    task, test = make_task(label_shift=np.array([1.0, -1.5, 1.0]))
    baseline = score(small(Regressor, epochs=30, dropout=0), task, test)
    assert score(Auto(), task, test) >= baseline
    assert score(small(Standardise, epochs=30, dropout=0), task, test) < baseline - 0.05


def test_auto_finds_the_useful_layer():
    task, test = make_task(layers=4, useful=2)
    assert score(Auto(), task, test) > 0.9
    assert curve(task, "layer_weight")[2] > 0.99


def test_auto_learns_from_augmented_clips_to_ignore_what_a_channel_disturbs():
    def disturbed(clips, seed):
        clean = part(clips, seed, shift=5)
        hum = 6 * torch.randn(clips, 1, generator=torch.Generator().manual_seed(seed))
        pattern = torch.linspace(-1, 2, clean.features.width)
        return replace(
            clean, features=replace(clean.features, read=lambda *at: clean.features.read(*at) + hum * pattern)
        )

    task, test = replace(make_task()[0], target=disturbed(160, 2).features), disturbed(200, 3)
    augmented = replace(task, augmented=(disturbed(160, 0),))
    assert score(Auto(), augmented, test) > score(Auto(), task, test) + 0.03
