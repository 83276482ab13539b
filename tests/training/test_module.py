"""A plain module in the shared loop."""

from dataclasses import dataclass

import pytest
import torch
from torch import nn

from benchmark import ModuleDownstream, UserError, task_scores
from benchmark.training.heads.training_data import TrainingData, draw_epoch
from benchmark_downstreams.standardise import Standardise
from tests.downstreams.tasks import CLASSES, MIXED, WIDTH, make_task, score, small


class Small(ModuleDownstream):
    def module(self, inputs, outputs):
        layers = (
            nn.Linear(inputs, 16, bias=False),
            nn.BatchNorm1d(16),
            nn.Dropout(0.3),
            nn.Linear(16, outputs),
        )
        return nn.Sequential(*layers)


def fitted(method, task, seed=0):
    return next(method.fit_seeds(task, [seed]))


def test_it_equals_a_loop_in_plain_torch():
    task, test = make_task(space=CLASSES, mix=[0.6, 0.2, 0.1, 0.1])
    method = Small(epochs=1, batch_size=32, learning_rate=0.01)
    data, classes = (
        TrainingData.of(task, task.train.features.mean(), task.dev.features.mean()),
        task.train.labels.argmax(1),
    )
    torch.manual_seed(3)
    module = method.module(WIDTH, 4)
    optimiser = torch.optim.Adam(module.parameters())
    for step, rows in enumerate(draw_epoch(data, 32, torch.Generator().manual_seed(3))[:, 0]):
        done = (step + 0.5) / 5
        optimiser.param_groups[0]["lr"] = 0.01 * min(done / 0.1, (1 - done) / 0.9)
        optimiser.zero_grad()
        losses = nn.functional.cross_entropy(
            module(data.train[rows]), classes[rows], 40 / classes.bincount(), reduction="none"
        )
        losses.mean().backward()
        optimiser.step()
    expected = module.eval()(data.feature_scale.apply(test.features.mean())).softmax(1)
    torch.testing.assert_close(
        method.predict(fitted(method, task, 3), test.features), expected, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")),
    ],
)
def test_the_late_epoch_with_the_best_total_is_kept(device):
    task, _ = make_task(space=MIXED, apart=0.3, device=device)
    method = Small(epochs=12, learning_rate=0.1)
    kept = (
        task_scores(MIXED, method.predict(fitted(method, task), task.dev.features), task.dev.labels)
        .sum()
        .item()
    )
    late = (
        torch.tensor([row["value"] for row in task.history if row["metric"].startswith("dev")])
        .view(12, 3)
        .sum(1)[8:]
    )
    assert kept == pytest.approx(late.max().item(), abs=1e-4) and (late.argmax() != 3 or device == "cuda")


def test_a_loss_is_given_target_clips_and_its_terms_are_recorded():
    class Adapts(Small):
        adapts = True

        def module(self, inputs, outputs):
            module = super().module(inputs, outputs)
            module[1].requires_grad_(False)
            module.unused = nn.Parameter(torch.ones(1))
            return module

        def loss(self, module, batch):
            source, target = batch.source(batch.features), batch.target(batch.features)
            assert source.shape == target.shape == (40, WIDTH)
            return {
                "task_loss": super().loss(module, batch),
                "gap": (source - target).mean(0).square().mean(),
            }

    for shift in 0, 5:
        task, _ = make_task(shift=shift)
        fitted(Adapts(epochs=1), task)
        assert {row["value"] > 1 for row in task.history if row["metric"] == "gap"} == {shift > 0}


def test_a_loss_for_each_clip_is_refused():
    class PerClip(Small):
        def loss(self, module, batch):
            return (module(batch.features) - batch.labels).square()

    with pytest.raises(UserError, match="one number"):
        fitted(PerClip(), make_task()[0])


def test_reading_another_layer_keeps_the_layers_in_the_store():
    class Lowest(Small):
        def read(self, features):
            return features.mean(0)

    assert Small().last_layer_only and not Lowest().last_layer_only


class Deviations(Small):
    def read(self, features):
        return torch.cat([features.mean(), features.std()], 1)


@pytest.mark.parametrize("kind", [Small, Deviations])
@pytest.mark.parametrize("layer", [1, "auto", "weighted"])
def test_it_reads_the_layer_that_holds_the_labels(kind, layer):
    task, test = make_task(layers=3, useful=1)
    assert score(kind(epochs=8, layer=layer), task, test) > 0.6 > 0.2 > score(kind(epochs=8), task, test)
    assert kind(layer=layer).deepest_layer == (1 if (kind, layer) == (Small, 1) else None)


def test_an_option_of_its_own_named_layer_reads_as_it_says():
    @dataclass
    class Below(Small):
        layer: int = 2

        def read(self, features):
            return features.mean(self.layer - 1)

    task, test = make_task(layers=3, useful=1)
    assert score(Below(epochs=8), task, test) > 0.6


@pytest.mark.parametrize("align", ["measured", "full"])
@pytest.mark.parametrize("adapts", [False, True])
def test_it_aligns_as_the_built_in_heads_do_and_trains_on_the_target_only_if_it_adapts(align, adapts):
    sizes = set()

    class Watched(Small):
        def loss(self, module, batch):
            sizes.add(len(batch.target(batch.features)))
            return super().loss(module, batch)

    kind = type("Method", (Watched,), {"adapts": True} if adapts else {})
    (task, test), method = make_task(shift=5), kind(epochs=8, align=align)
    weights, built_in = fitted(method, task), small(Standardise, align=align).fit(task, 0)
    assert method.adapts and sizes == {40 if adapts else 0}
    assert all(torch.equal(weights[name], built_in[name]) for name in ("features.mean", "features.std"))
    assert score(method, task, test) > score(kind(epochs=8), task, test) + 0.1


@pytest.mark.parametrize("decorator", [dataclass, lambda kind: kind])
def test_members_of_its_own_named_align_and_layer_are_not_hidden(decorator):
    @decorator
    class Own(Small):
        adapts = True
        layer = 1

        def align(self, source, target):
            return (source - target).mean(0).square().mean()

        def read(self, features):
            return features.mean(self.layer)

        def loss(self, module, batch):
            gap = self.align(batch.source(batch.features), batch.target(batch.features))
            return super().loss(module, batch) + gap

    assert score(Own(epochs=8), *make_task(layers=3, useful=1)) > 0.6
    with pytest.raises(UserError, match="would hide"):
        Own(align="full")


def test_aligning_is_refused_where_the_class_declines_the_target():
    kind = type("Method", (Small,), {"adapts": False})
    kind().validate(1)
    with pytest.raises(UserError, match="adapts = False"):
        kind(align="full").validate(1)
