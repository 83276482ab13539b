"""The built-in methods with a few labelled target clips at the end of train."""

from dataclasses import replace

import pytest
import torch

from benchmark import Features, Labelled, LabelSpace, class_balance
from benchmark_downstreams.regressor import Regressor
from benchmark_downstreams.ridge import Ridge
from benchmark_downstreams.standardise import Standardise
from tests.downstreams.tasks import CLASSES, make_task, part, score, small


def with_shots(task, shots):
    train, x = task.train, torch.cat([task.train.features.mean(), shots.features.mean()])
    pooled = Labelled(
        Features(len(x), 1, x.shape[1], lambda statistic, layer: x.clone()),
        torch.cat([train.labels, shots.labels]),
        torch.cat([train.speakers, shots.speakers + 6]),
        torch.cat([train.domains, shots.domains + 1]),
    )
    return replace(task, train=pooled, shots_in_train=len(shots.labels))


@pytest.mark.parametrize("space", [LabelSpace(), CLASSES], ids=["attributes", "classes"])
@pytest.mark.parametrize("kind", [Ridge, Regressor])
def test_forty_shots_among_thousands_help_against_a_shift(kind, space):
    task, test = make_task(3000, shift=5, space=space)
    helped = with_shots(task, part(40, 7, shift=5, space=space))
    assert score(small(kind), helped, test) > score(small(kind), task, test) + 0.015


def test_shots_are_repeated_and_leave_the_source_its_balance():
    task, _ = make_task(640, space=CLASSES)
    rows, balance = with_shots(task, part(10, 7, space=CLASSES)).weighed_train()
    assert rows.tolist() == [*range(640), *[*range(640, 650)] * 4]
    assert torch.equal(balance[:640], class_balance(CLASSES, task.train.labels))
    assert balance[640:].mean() == pytest.approx(1)


def test_an_aligning_head_learns_its_shots_as_it_will_see_them_in_a_test():
    task, _ = make_task(shift=5)
    shots, head = part(40, 7, shift=5), small(Standardise)
    data = head.prepare(with_shots(task, shots), {})
    scales = data.saved(task)
    expected = (shots.features.mean() - scales["features.mean"]) / scales["features.std"]
    assert torch.allclose(data.train[160:], expected)
    assert torch.equal(data.train[:160], head.prepare(task, {}).train)
