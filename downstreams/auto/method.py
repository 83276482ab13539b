"""The recommended method: it needs no target labels and has nothing to tune."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import Literal

import torch
from torch import Tensor

from benchmark import (
    Channel,
    Features,
    LabelSpace,
    Scale,
    SourceStatistics,
    Task,
    Weights,
    load_space,
    save_space,
)

from .._shared.method import Method
from .ensemble import Ensemble, ShotLabels, View, adapt_ratings
from .self_training import adapt_classes
from .smoothing import smoothed
from .stored import predict_linear, save_linear, with_stored_head
from .summary import Learnt, Place, learnt_from, named, summarise, transfers_to, under


@dataclass
class Auto(Method):
    """Ridge regressions on the best layers, taught again by their own pseudo-labels of the target."""

    version = 5
    deterministic = True
    trains_on_dev = True
    adapts = True
    needs_target = False
    takes_shots = True
    uses_mix = True
    summarises = True
    developed_on = ("emodb", "ravdess", "nemo", "tess", "emotale", "crema_d", "ased", "urdu")
    augmentations = (
        Channel("benchmark_downstreams.auto.augment:coloured_noise"),
        Channel("benchmark_downstreams.auto.augment:random_room"),
        Channel("benchmark_downstreams.auto.augment:random_band"),
    )

    # False gives it none of the target's clips, which shows what adapting gains.
    # So does "later", but it hears the degraded copies, which `benchmark adapt` needs of an export.
    adapt: bool | Literal["later"] = True

    def __post_init__(self) -> None:
        self.adapts = self.adapt is True

    def clips_to_augment(self, train: int, space: LabelSpace, has_target: bool) -> int:
        """Attributes are also learnt from the copies. For classes they only show what to ignore."""
        wanted = min(max(train // 20, 200), self.augmented_clips) if space.attributes else 100
        return wanted if (has_target and self.adapts) or self.adapt == "later" else 0

    def summarise(self, task: Task) -> Weights:
        return summarise(task, [False, True])

    def fit_seeds(self, task: Task, seeds: Sequence[int]) -> Iterator[Weights]:
        kinds = [False] * bool(task.space.attributes) + [True] * bool(task.space.classes)
        summary = task.summary or summarise(task, sorted({transfers_to(task, each) for each in kinds}))
        labels, learnt = Scale.load(summary, "labels"), learnt_from(summary, task)
        places = dict.fromkeys(place for each in learnt for place in each.scores)
        views = {place: _view(summary, place, task.target) for place in places}

        weights, ensembles = save_space(task.space) | labels.save("labels"), []
        weights["gain"] = torch.ones_like(labels.mean)
        for number, each in enumerate(learnt):
            ensemble, shots = Ensemble.of(each, views), _shots(task, labels, each)
            _record(task, seeds, each, views, ensemble)
            ensembles.append(
                (adapt_classes if each.of_classes else adapt_ratings)(ensemble, each, task, shots)
            )
            weights |= named(f"typical.{number}", under("typical", each.held_out))
        weights |= save_linear(task.train.features, task.space.width, learnt, ensembles)
        task.progress(1.0)
        for _ in seeds:
            yield weights

    def predict(self, weights: Weights, features: Features) -> Tensor:
        outputs = smoothed(weights, predict_linear(weights, features))
        predictions = Scale.load(weights, "labels").to_labels(outputs, load_space(weights))
        return with_stored_head(weights, features, predictions)


def _view(summary: Weights, place: Place, target: Features | None) -> View:
    layer, statistic = place
    source = SourceStatistics.load(summary, f"source.{layer}.{statistic}")
    if not target:
        return View(statistic, layer, source.scale, 0.0)
    x = target.read(statistic, layer)
    share = float(source.shift_share(x))
    return View(statistic, layer, Scale(source.scale.mean, source.scale.towards(x, share).std), share)


def _shots(task: Task, scale: Scale, learnt: Learnt) -> ShotLabels:
    if task.shots is None or task.shot_rows is None:
        return ShotLabels(learnt.columns[:0], learnt.mean[None][:0])
    labels = scale.apply(task.shots.labels)[:, learnt.columns]
    known = labels.sum(1) > 0 if learnt.of_classes else ~labels.isnan().all(1)
    return ShotLabels(task.shot_rows[known], labels[known])


def _record(
    task: Task, seeds: Sequence[int], learnt: Learnt, views: dict[Place, View], ensemble: Ensemble
) -> None:
    """Each layer's better statistic stands for it."""
    columns = [-1] if learnt.of_classes else learnt.columns.tolist()
    for layer, places in groupby(learnt.scores, lambda place: place[0]):
        best = max(places, key=lambda place: float(learnt.scores[place].mean()))
        figures = {"layer_weight": ensemble.weight_of(layer), "shift_share": views[best].share}
        for seed, (column, score) in product(seeds, zip(columns, learnt.scores[best].tolist(), strict=True)):
            dev = {f"dev_{task.space.metrics[column]}": score}
            task.record(seed, task.space.scored[column], epoch=None, layer=layer, **dev, **figures)
