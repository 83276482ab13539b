"""The recommended method: it needs no target labels and has nothing to tune."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product

import torch
from torch import Tensor

from benchmark import Channel, Features, LabelSpace, Scale, Task, Weights, load_space, save_space

from .._shared.method import Method
from .ensemble import Ensemble, ShotLabels, adapt_ratings
from .layer_ridge import LayerRidge, drift_of, fit_layer, view_of
from .self_training import adapt_classes
from .smoothing import fit_smoothing, smoothed
from .stored import predict_linear, save_linear, with_stored_head
from .training_sets import TrainingSet, training_sets


@dataclass
class Auto(Method):
    """Ridge regressions on the best layers, taught again by their own pseudo-labels of the target."""

    version = 4
    deterministic = True
    trains_on_dev = True
    adapts = True
    needs_target = False
    takes_shots = True
    uses_mix = True
    developed_on = ("emodb", "ravdess", "nemo", "tess", "emotale", "crema_d", "ased", "urdu")
    augmentations = (
        Channel("benchmark_downstreams.auto.augment:coloured_noise"),
        Channel("benchmark_downstreams.auto.augment:random_room"),
        Channel("benchmark_downstreams.auto.augment:random_band"),
    )

    adapt: bool = True  # False gives it none of the target's clips, which shows what adapting gains

    def __post_init__(self) -> None:
        self.adapts = self.adapt

    def clips_to_augment(self, train: int, space: LabelSpace, has_target: bool) -> int:
        """Attributes are also learnt from the copies. For classes they only show what to ignore."""
        wanted = min(max(train // 20, 200), self.augmented_clips) if space.attributes else 100
        return wanted if has_target and self.adapts else 0

    def fit_seeds(self, task: Task, seeds: Sequence[int]) -> Iterator[Weights]:
        labels = Scale.of_labels(torch.cat([task.train.labels, task.dev.labels]), task.space)
        trainings, features = training_sets(task, labels), task.train.features
        ridges: list[list[LayerRidge]] = [[] for _ in trainings]
        for layer, statistic in product(range(features.layers), range(2)):
            readers = [
                index for index, training in enumerate(trainings) if _reads(training, statistic, features)
            ]
            if readers:
                view, source = view_of(task, statistic, layer)
                drift = drift_of(task, source)
                for index in readers:
                    training = trainings[index]
                    ridges[index].append(fit_layer(view, source, drift, training, _transfers(task, training)))
            task.progress((2 * layer + statistic + 1) / (2 * features.layers + 1))

        weights, ensembles = save_space(task.space) | labels.save("labels"), []
        weights["gain"] = torch.ones_like(labels.mean)
        for number, (training, own) in enumerate(zip(trainings, ridges, strict=True)):
            ensemble, shots = Ensemble.of(own, training), _shots(task, labels, training)
            _record(task, seeds, training, own, ensemble)
            if training.of_classes:
                ensembles.append(adapt_classes(ensemble, training, task, shots))
            else:
                ensembles.append(adapt_ratings(ensemble, training, task, shots))
                weights |= fit_smoothing(number, training, ensemble.held_out)
        weights |= save_linear(features, task.space.width, trainings, ensembles)
        task.progress(1.0)
        for _ in seeds:
            yield weights

    def predict(self, weights: Weights, features: Features) -> Tensor:
        outputs = smoothed(weights, predict_linear(weights, features))
        predictions = Scale.load(weights, "labels").to_labels(outputs, load_space(weights))
        return with_stored_head(weights, features, predictions)


def _reads(training: TrainingSet, statistic: int, features: Features) -> bool:
    """A deep model's deviations tell classes apart within a corpus, and mislead in the next."""
    return statistic == 0 or not training.of_classes or features.layers == 1


def _transfers(task: Task, training: TrainingSet) -> bool:
    """A heavier penalty carries over better, but leaves an offset that only a mix lets us remove."""
    return bool(task.target) and (task.mix is not None or not training.of_classes)


def _shots(task: Task, scale: Scale, training: TrainingSet) -> ShotLabels:
    if task.shots is None or task.shot_rows is None:
        return ShotLabels(training.columns[:0], training.labels[:0])
    labels = scale.apply(task.shots.labels)[:, training.columns]
    known = labels.sum(1) > 0 if training.of_classes else ~labels.isnan().all(1)
    return ShotLabels(task.shot_rows[known], labels[known])


def _record(
    task: Task, seeds: Sequence[int], training: TrainingSet, ridges: list[LayerRidge], ensemble: Ensemble
) -> None:
    """Each layer's better statistic stands for it."""
    places = [-1] if training.of_classes else training.columns.tolist()
    for layer, own in groupby(ridges, lambda ridge: ridge.view.layer):
        best = max(own, key=lambda ridge: float(ridge.scores.mean()))
        figures = {"layer_weight": ensemble.weight_of(layer), "shift_share": best.view.share}
        for seed, (place, score) in product(seeds, zip(places, best.scores.tolist(), strict=True)):
            dev = {f"dev_{training.metric}": score}
            task.record(seed, task.space.scored[place], epoch=None, layer=layer, **dev, **figures)
