import numpy as np
import pytest
import torch

from benchmark import Downstream, Features, LabelSpace, UserError
from benchmark.features.predict import predict

SPACE = LabelSpace(("energy",), ("a", "b", "c"))


class Fixed(Downstream):
    def predict(self, weights, features):
        return weights["values"]


def predicted(values, rated=(True,) * 4):
    features = Features.of(np.zeros((len(values), 2, 1, 1)))
    return predict(Fixed(), {"values": torch.tensor(values)}, features, rated, SPACE)


def test_probabilities_stay_and_attributes_are_clipped():
    np.testing.assert_allclose(predicted([[1.2, 0.2, 0.5, 0.3]]), [[1, 0.2, 0.5, 0.3]], rtol=1e-6)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (-50, 1), (5, 1), (0, 1e4)])
def test_any_scores_keep_their_best_trained_class(offset, scale):
    scores = np.random.default_rng(0).normal(offset, scale, (200, 4))
    scores[::2, 2] = np.nan
    found = predicted(scores, [False, True, False, True])
    assert found.dtype == np.float32 and np.isnan(found[:, 0]).all()
    assert (found[:, 2] == 0).all() and found[:, 1:].min() >= 0
    np.testing.assert_allclose(found[:, 1:].sum(1), 1, rtol=1e-6)
    assert np.array_equal(found[:, 1:].argmax(1), 2 * (scores[:, 3] > scores[:, 1]))


def test_a_source_with_no_classes_predicts_none():
    assert np.isnan(predicted([[0.5, 0.2, 0.5, 0.3]], [True, False, False, False])[:, 1:]).all()


def test_a_method_for_three_columns_is_told_what_the_study_needs():
    with pytest.raises(UserError, match=r"\(1, 3\).*energy, a, b, c.*task.space.width"):
        predicted([[0.1, 0.2, 0.3]])
