"""Every method, with labels other than the paper's."""

from dataclasses import replace

import pytest
import torch

from benchmark import Features, Labelled, LabelSpace, Network, task_scores
from benchmark_downstreams.auto import Auto
from benchmark_downstreams.regressor import Regressor
from benchmark_downstreams.ridge import Ridge
from tests.downstreams.tasks import CLASSES, HEADS, METHODS, MIXED, make_task, part, score, small


def trained(kind, **options):
    quick = {"epochs": 8, "learning_rate": 0.02, "dropout": 0.1} if kind in HEADS else {}
    return small(kind, **quick | options)


@pytest.mark.parametrize("kind", METHODS)
def test_it_learns_from_domains_that_each_have_one_kind_of_label(kind):
    space = LabelSpace(("naturalness", "unrated"), ("anger", "absent", "neutral", "sadness"))
    task, test = make_task(space=space, mix=[0.4, 0, 0.3, 0.3], apart=2)
    task.train.domains[80:] = 1
    task.train.labels[:80, 2:] = task.train.labels[80:, 0] = task.train.labels[:, 1] = torch.nan
    task.dev.labels[task.dev.labels[:, -1] == 1, 2:] = torch.nan  # dev has no sadness
    predicted = trained(kind).predict(trained(kind).fit(task, 0), test.features)
    assert predicted.isfinite().all() and predicted.min() >= 0
    torch.testing.assert_close(predicted[:, 2:].sum(1), torch.ones(200))
    assert task_scores(space, predicted, test.labels)[[0, 2]].min() > 0.8
    recorded = {(row["attribute"], row["metric"]) for row in task.history if row["metric"].startswith("dev")}
    assert recorded == {("naturalness", "dev_ccc"), ("unrated", "dev_ccc"), ("emotion", "dev_uar")}


@pytest.mark.parametrize("kind", METHODS)
@pytest.mark.parametrize("unlabelled", ["train", "dev"])
def test_it_survives_a_split_with_no_classes(kind, unlabelled):
    task, test = make_task(12, space=MIXED)
    getattr(task, unlabelled).labels[:, 2:] = torch.nan
    assert small(kind).predict(small(kind).fit(task, 0), test.features).isfinite().all()


@pytest.mark.parametrize("kind", [Regressor, Ridge])
def test_classes_and_their_domains_weigh_alike(kind):
    """Where features say nothing, the prediction is the weighted share of each class."""
    groups = [(0, 0, 0, 120), (0, 1, 1, 20), (1, 0, 0, 10), (1, 0, 1, 10)]  # class, domain, feature, clips
    classes, domains, x = torch.tensor([group[:3] for group in groups for _ in range(group[3])]).T
    features = Features(160, 1, 8, lambda *at: x[:, None].float().repeat(1, 8))
    clips = Labelled(features, torch.eye(2)[classes], torch.arange(160) % 7, domains)
    task = replace(make_task()[0], train=clips, dev=clips, target=None, space=LabelSpace((), ("a", "b")))
    method = trained(kind, epochs=20) if kind is Regressor else kind()
    predicted = method.predict(method.fit(task, 0), features)
    assert (predicted - 0.5).abs().max() < 0.12


@pytest.mark.parametrize("kind", [Ridge, Auto])
@pytest.mark.parametrize("apart", [0.15, 0.6])
def test_ridge_is_about_as_sure_as_it_is_right(kind, apart):
    task, test = make_task(400, space=CLASSES, apart=apart)
    method = kind()
    predicted = method.predict(method.fit(task, 0), test.features)
    right = (predicted.argmax(1) == test.labels.argmax(1)).float().mean()
    assert predicted.amax(1).mean().item() == pytest.approx(right.item(), abs=0.1)


@pytest.mark.parametrize("layer", ["auto", "weighted"])
def test_the_layer_that_holds_the_classes_is_found(layer):
    task, test = make_task(layers=4, useful=1, space=CLASSES)
    assert Ridge(layer=layer).fit(task, 0)["layer_weights"].argmax() == 1
    assert score(Ridge(layer=layer), task, test) > 0.9


def test_the_classes_keep_their_best_late_epoch():
    task, _ = make_task(600, space=CLASSES, apart=0.2)
    method = small(Regressor, epochs=12, learning_rate=0.05)
    kept = score(method, task, task.dev)
    late = [row["value"] for row in task.history if row["metric"] == "dev_uar"][8:]
    assert kept == pytest.approx(max(late)) and kept > late[-1]


def test_the_papers_loss_weights_follow_their_attributes():
    weights = Network(LabelSpace(("dominance", "arousal", "valence"), ("a", "b"))).loss_weights()
    expected = [[0.8, 0, 0.2, 0], [0, 0.7, 0.3, 0], [0.1, 0.1, 0.8, 0], [0, 0, 0, 1]]
    torch.testing.assert_close(weights, torch.tensor(expected))
    assert torch.equal(Network(LabelSpace(("arousal", "valence", "warmth"))).loss_weights(), torch.eye(3))


def test_auto_is_unadapted_without_a_target():
    task, test = make_task(space=CLASSES)
    task = replace(task, target=None, dev=part(50, 1, space=CLASSES, shift=1))
    assert score(small(Auto), task, test) > 0.9 and not Auto.needs_target
    assert {row["value"] for row in task.history if row["metric"] == "shift_share"} == {0}


@pytest.mark.parametrize("kind", [Regressor, Ridge, Auto])
def test_votes_that_lean_to_one_class_do_not_make_a_method_favour_it(kind):
    """Every clip has some votes for neutral, as with real listeners."""
    task, test = make_task(600, space=CLASSES, mix=[0.1, 0.1, 0.7, 0.1], apart=0.3)

    def heard(own):
        return replace(own, labels=own.labels.lerp(torch.eye(4)[2], 0.4))

    method = small(kind, **({"epochs": 10} if kind is Regressor else {}))
    voted = replace(task, train=heard(task.train), dev=heard(task.dev))
    assert score(method, voted, test) > score(method, task, test) - 0.03
