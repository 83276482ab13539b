import numpy as np
import pytest
import torch
from scipy.stats import pearsonr

from benchmark import ccc_loss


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
