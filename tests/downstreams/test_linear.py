import numpy as np
import pytest
import torch

from benchmark.training.heads.ridge import solve_ridge
from benchmark_downstreams.ridge import Ridge
from tests.downstreams.tasks import make_task


def least_squares(x, y, penalty, weight):
    """Ridge as ordinary least squares with extra rows, and a free intercept."""
    rated, width = ~np.isnan(y), x.shape[1]
    root = np.sqrt(weight[rated])
    design = np.r_[
        np.c_[x[rated], np.ones(rated.sum())] * root[:, None],
        np.eye(width, width + 1) * np.sqrt(penalty * width),
    ]
    return np.linalg.lstsq(design, np.r_[y[rated] * root, np.zeros(width)], rcond=None)[0]


@pytest.mark.parametrize("shape", [(50, 8), (12, 40)], ids=["tall", "wide"])
@pytest.mark.parametrize("missing", [0, 0.3])
def test_ridge_matches_least_squares(shape, missing):
    rng = np.random.default_rng(0)
    x, y, weight = rng.normal(1, 1, shape), rng.random((shape[0], 3)), rng.random(shape[0])
    y[rng.random(y.shape) < missing] = np.nan
    x32, y32, weight32 = (torch.tensor(a).float() for a in (x, y, weight))
    expected = [np.stack([least_squares(x, column, p, weight) for column in y.T], 1) for p in (0.1, 2)]
    np.testing.assert_allclose(solve_ridge(x32, y32, [0.1, 2], weight32), expected, atol=1e-5)


def test_the_plugin_is_ridge_on_standardised_features():
    task, test = make_task()
    x, new = task.train.features.mean().double().numpy(), test.features.mean().numpy()
    x, new = ((a - x.mean(0)) / x.std(0) for a in (x, new))
    model = np.stack([least_squares(x, y, 0.5, np.ones(len(x))) for y in task.train.labels.numpy().T], 1)
    method = Ridge(penalty=0.5)
    predicted = method.predict(method.fit(task, 0), test.features)
    np.testing.assert_allclose(predicted, new @ model[:-1] + model[-1], atol=1e-5)
