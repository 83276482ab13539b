"""What every method promises, whatever its input."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load, save

from benchmark import Features, UserError, concordance
from benchmark.plugins.options import checked
from benchmark_downstreams.ada import Adversarial
from benchmark_downstreams.dal import Ladder
from benchmark_downstreams.regressor import Regressor
from tests.downstreams.tasks import HEADS, METHODS, WIDTH, curve, make_task, part, score, small

every_method = pytest.mark.parametrize("kind", METHODS)


def trained(kind):
    return small(kind, epochs=20, learning_rate=0.01) if kind in HEADS else kind()


@every_method
def test_it_learns_despite_missing_ratings(kind):
    task, test = make_task()
    task.train.labels[torch.rand(160, 3, generator=torch.Generator().manual_seed(0)) < 0.2] = torch.nan
    task.train.labels[:, 1] = task.dev.labels[:, 1] = torch.nan
    method = trained(kind)
    predicted = method.predict(method.fit(task, 0), test.features)
    assert predicted.isfinite().all()
    assert concordance(predicted, test.labels)[[0, 2]].min() > 0.8


@every_method
@pytest.mark.usefixtures("two_threads")
def test_a_seed_does_not_depend_on_the_others_or_on_global_state(kind):
    task, _ = make_task(shift=1)
    together = list(small(kind).fit_seeds(task, [3, 1, 2]))
    torch.manual_seed(99)
    alone = small(kind).fit(task, 1)
    assert save(alone) == save(together[1])
    assert (save(alone) != save(together[0])) == (not kind.deterministic)


@every_method
def test_stored_weights_predict_each_clip_on_its_own(kind):
    task, test = make_task(shift=1)
    weights = small(kind).fit(task, 0)
    whole = small(kind).predict(weights, test.features)
    one = replace(test.features, clips=1, read=lambda *where: test.features.read(*where)[7:8])
    assert whole.dtype == torch.float32
    torch.testing.assert_close(small(kind).predict(load(save(weights)), one), whole[7:8])


@every_method
@pytest.mark.parametrize("clips", [1, 10])
@pytest.mark.parametrize("constant", [False, True])
def test_it_survives_tiny_and_constant_input(kind, clips, constant):
    task, test = make_task(clips, adapt=1)
    if constant:
        train, dev, target = (
            Features.of(np.full((len(f), 2, 1, WIDTH), 0.1))
            for f in (task.train.features, task.dev.features, task.target)
        )
        task = replace(
            task,
            train=replace(task.train, features=train),
            dev=replace(task.dev, features=dev),
            target=target,
        )
    method = small(kind)
    assert method.predict(method.fit(task, 0), test.features).isfinite().all()


@pytest.mark.parametrize("kind", [kind for kind in METHODS if kind.adapts and kind.__name__ != "Standardise"])
def test_one_adaptation_clip_does_little_harm(kind):
    assert score(trained(kind), *make_task(adapt=1)) > score(trained(kind), *make_task()) - 0.1


@every_method
def test_progress_rises_to_one_over_all_seeds(kind):
    seen = []
    list(small(kind).fit_seeds(replace(make_task()[0], progress=seen.append), [0, 1]))
    assert seen == sorted(set(seen)) and seen[-1] == 1


@pytest.mark.parametrize(
    ("kind", "extra"),
    [(Regressor, ()), (Adversarial, ("domain_loss", "domain_accuracy")), (Ladder, ("reconstruction_loss",))],
)
def test_each_epoch_is_recorded(kind, extra):
    task, _ = make_task()
    small(kind, epochs=3).fit(task, 5)
    assert {row["metric"] for row in task.history} == {"task_loss", "dev_ccc", *extra}
    assert {(row["seed"], row["epoch"]) for row in task.history} == {(5, 1), (5, 2), (5, 3)}


def test_each_attribute_keeps_its_best_late_epoch():
    task, _ = make_task()
    method = small(Regressor, epochs=12, learning_rate=0.05)
    kept = concordance(method.predict(method.fit(task, 0), task.dev.features), task.dev.labels)
    by_epoch = torch.tensor([row["value"] for row in task.history if row["metric"] == "dev_ccc"]).view(12, 3)
    assert (by_epoch[8:].argmax(0) != 3).any()
    torch.testing.assert_close(kept, by_epoch[8:].amax(0))


def test_divergence_names_the_option():
    with pytest.raises(UserError, match=r"diverged.*learning_rate"):
        small(Regressor, learning_rate=1e30).fit(make_task()[0], 0)


@pytest.mark.parametrize(
    "options", [{"epochs": 0}, {"dropout": 1}, {"layer": -1}, {"layer": "best"}, {"layer": True}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(UserError, match=next(iter(options))):
        checked(Ladder, options, "DAL")


def test_a_layer_past_the_last_is_refused():
    Regressor(layer=4).validate(5)
    with pytest.raises(UserError, match="last layer, 4"):
        Regressor(layer=5).validate(5)


@pytest.mark.parametrize(("layer", "metric"), [("auto", "dev_ccc"), ("weighted", "layer_weight")])
def test_the_useful_layer_is_found(layer, metric):
    task, test = make_task(layers=4, useful=1)
    method = small(Regressor, layer=layer, epochs=20)
    assert not method.last_layer_only
    assert score(method, task, test) > 0.8
    assert curve(task, metric)[:4].argmax() == 1


def test_a_fixed_layer_is_the_one_read():
    task, _ = make_task(layers=3, useful=1)
    test = part(200, 9, layers=3, useful=1)
    assert score(small(Regressor, layer=1, epochs=20), task, test) > 0.8
    assert score(small(Regressor, epochs=20), task, test) < 0.2
