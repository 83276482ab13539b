import numpy as np
import pytest
import torch
from scipy.special import log_softmax
from scipy.stats import pearsonr

from benchmark import (
    LabelSpace,
    balanced_votes,
    ccc_loss,
    class_balance,
    class_loss,
    has_labels,
    load_space,
    save_space,
    task_loss,
    task_scores,
)

SPACE = LabelSpace(("energy", "warmth"), ("a", "b", "c", "d"))


def lin(x, y):
    """Lin's (1989) definition, through Pearson's r."""
    return 2 * pearsonr(x, y)[0] * x.std() * y.std() / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)


@pytest.mark.parametrize("seed", range(5))
def test_the_loss_matches_lins_definition_on_the_rated_clips(seed):
    rng = np.random.default_rng(seed)
    labels, weights = rng.random((30, 3)), rng.random(3)
    predicted = rng.normal() * labels + rng.normal(0.1, 0.2, labels.shape)
    labels[rng.random(labels.shape) < 0.2] = np.nan
    rated = ~np.isnan(labels)
    expected = sum(
        weights[i] * (1 - lin(predicted[rated[:, i], i], labels[rated[:, i], i])) for i in range(3)
    )
    loss = ccc_loss(*(torch.tensor(a, dtype=torch.float32) for a in (predicted, labels, weights)))
    assert loss.item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("clips", [1, 8])
@pytest.mark.parametrize("label", [0.5, 0.2, np.nan])
def test_the_loss_and_its_gradient_are_finite_on_constant_batches(clips, label):
    predicted = torch.full((clips, 3), 0.5, requires_grad=True)
    loss = ccc_loss(predicted, torch.full((clips, 3), label))
    loss.backward()
    assert loss.isfinite() and predicted.grad.isfinite().all()


def mixed_clips(seed):
    """Outputs, labels, classes and domains. No clip is of class d, and class -1 is unknown."""
    rng = np.random.default_rng(seed)
    classes, domains = rng.choice([-1, 0, 1, 2], 60, p=[0.2, 0.5, 0.2, 0.1]), rng.choice([0, 5, 7], 60)
    domains[classes == 2] = 5
    labels = np.c_[rng.random((60, 2)), np.where(classes[:, None] < 0, np.nan, np.eye(4)[classes])]
    outputs = np.nan_to_num(labels) + rng.normal(size=labels.shape)
    return torch.tensor(outputs).float(), torch.tensor(labels).float(), classes, domains


@pytest.mark.parametrize("seed", range(5))
def test_the_balanced_loss_is_a_mean_over_classes_of_means_over_domains(seed):
    outputs, labels, classes, domains = mixed_clips(seed)
    surprise = -log_softmax(outputs[:, 2:].numpy(), 1)[np.arange(60), classes]
    by_class = [
        np.mean([surprise[(classes == c) & (domains == d)].mean() for d in set(domains[classes == c])])
        for c in range(3)
    ]
    expected = np.mean(by_class) + sum(1 - lin(outputs[:, i].numpy(), labels[:, i].numpy()) for i in range(2))
    balance = class_balance(SPACE, labels, torch.tensor(domains))
    assert task_loss(SPACE, outputs, labels, balance).item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_the_scores_are_ccc_and_the_mean_recall_of_the_classes_present(seed):
    outputs, labels, classes, _ = mixed_clips(seed)
    chosen = outputs[:, 2:].argmax(1).numpy()
    expected = [lin(outputs[:, i].numpy(), labels[:, i].numpy()) for i in range(2)]
    expected.append(np.mean([(chosen[classes == c] == c).mean() for c in range(3)]))
    assert task_scores(SPACE, outputs, labels).tolist() == pytest.approx(expected, abs=1e-5)


def test_clips_with_no_labels_give_no_loss_score_or_gradient():
    outputs, labels = torch.randn(5, 6, requires_grad=True), torch.full((5, 6), torch.nan)
    loss = task_loss(SPACE, outputs, labels, class_balance(SPACE, labels))
    loss.backward()
    assert loss == 0 and not outputs.grad.any() and not task_scores(SPACE, outputs, labels).any()
    labels[0, 1:] = torch.tensor([0.5, 0, 0, 1, 0])
    assert has_labels(SPACE, labels).tolist() == [False, True, True]


def test_weights_keep_any_names_and_mean_the_papers_without_them():
    space = LabelSpace(('"Natürlichkeit"',), ("怒り", "a,b"))
    assert load_space(save_space(space)) == space and load_space({}) == LabelSpace()


def test_balanced_votes_give_the_loss_of_every_agreeing_pair_of_raters_as_a_clip_of_its_own():
    rng, space = np.random.default_rng(0), LabelSpace(("valence",), tuple("abc"))
    shares = rng.multinomial(5, [0.7, 0.2, 0.1], 200) / 5
    labels = torch.tensor(np.c_[rng.random(200), shares]).float()
    labels[0, 1:], logits = torch.nan, torch.tensor(rng.normal(size=(200, 3))).float()
    targets, weights = balanced_votes(space, labels)
    pairs = shares[1:] ** 2 / (shares[1:] ** 2).sum(1, keepdims=True)
    by_class = (pairs * -logits[1:].log_softmax(1).numpy()).sum(0) / pairs.sum(0)
    assert class_loss(logits, targets[:, 1:], weights).item() == pytest.approx(by_class.mean(), rel=1e-5)
    assert torch.equal(targets[:, 0], labels[:, 0]) and targets[0, 1:].isnan().all() and weights[0] == 0


def test_with_one_vote_a_clip_balanced_votes_change_nothing_and_a_tie_counts_half_for_each_class():
    space, labels = LabelSpace((), tuple("abc")), torch.eye(3)[[0, 0, 0, 1, 2, 2]]
    targets, weights = balanced_votes(space, labels)
    assert torch.equal(targets, labels) and torch.equal(weights, class_balance(space, labels))
    votes = torch.tensor([[0.6, 0.4, 0], [0.9, 0, 0.1], [0.4, 0.4, 0.2], [0, 1, 0], [0.3, 0, 0.7]])
    expected = torch.tensor([1 / 2.5, 1 / 2.5, 0.5 / 2.5 + 0.5 / 1.5, 1 / 1.5, 1])
    torch.testing.assert_close(class_balance(space, votes), expected * 5 / 3)
