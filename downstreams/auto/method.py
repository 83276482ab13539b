"""The recommended method: it needs no target labels and has nothing to tune."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product

import torch
from torch import Tensor

from benchmark import Channel, Features, LabelSpace, Scale, Task, Weights, load_space, save_space

from .._shared.method import Method
from .experts import Expert, drift_of, fit_expert, view_of
from .lessons import Lesson, lessons_of
from .panel import Panel, Shots, adapt_ratings
from .self_training import adapt_classes
from .stored import predict_linear, save_linear, with_stored_head
from .typical import save_typical, towards_typical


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
    augmentations = (
        Channel("benchmark_downstreams.auto.augment:coloured_noise"),
        Channel("benchmark_downstreams.auto.augment:random_room"),
        Channel("benchmark_downstreams.auto.augment:random_band"),
    )

    def clips_to_augment(self, train: int, space: LabelSpace, has_target: bool) -> int:
        """Attributes are also learnt from the copies. For classes they only show what to ignore."""
        wanted = min(max(train // 20, 200), self.augmented_clips) if space.attributes else 100
        return wanted if has_target else 0

    def fit_seeds(self, task: Task, seeds: Sequence[int]) -> Iterator[Weights]:
        labels = Scale.of_labels(torch.cat([task.train.labels, task.dev.labels]), task.space)
        lessons, features = lessons_of(task, labels), task.train.features
        experts: list[list[Expert]] = [[] for _ in lessons]
        for layer, statistic in product(range(features.layers), range(2)):
            readers = [index for index, lesson in enumerate(lessons) if _reads(lesson, statistic, features)]
            if readers:
                view, source = view_of(task, statistic, layer)
                drift = drift_of(task, source)
                for index in readers:
                    lesson = lessons[index]
                    experts[index].append(fit_expert(view, source, drift, lesson, _transfers(task, lesson)))
            task.progress((2 * layer + statistic + 1) / (2 * features.layers + 1))

        weights, panels = save_space(task.space) | labels.save("labels"), []
        weights["gain"] = torch.ones_like(labels.mean)
        for number, (lesson, own) in enumerate(zip(lessons, experts, strict=True)):
            panel, shots = Panel.of(own, lesson), _shots(task, labels, lesson)
            _record(task, seeds, lesson, own, panel)
            if lesson.of_classes:
                panels.append(adapt_classes(panel, lesson, task, shots))
            else:
                panels.append(adapt_ratings(panel, lesson, task, shots))
                weights |= save_typical(number, lesson, panel.held_out)
        weights |= save_linear(features, task.space.width, lessons, panels)
        task.progress(1.0)
        for _ in seeds:
            yield weights

    def predict(self, weights: Weights, features: Features) -> Tensor:
        outputs = towards_typical(weights, predict_linear(weights, features))
        predictions = Scale.load(weights, "labels").to_labels(outputs, load_space(weights))
        return with_stored_head(weights, features, predictions)


def _reads(lesson: Lesson, statistic: int, features: Features) -> bool:
    """A deep model's deviations tell classes apart within a corpus, and mislead in the next."""
    return statistic == 0 or not lesson.of_classes or features.layers == 1


def _transfers(task: Task, lesson: Lesson) -> bool:
    """A heavier penalty carries over better, but leaves an offset that only a mix lets us remove."""
    return bool(task.target) and (task.mix is not None or not lesson.of_classes)


def _shots(task: Task, scale: Scale, lesson: Lesson) -> Shots:
    if task.shots is None or task.shot_rows is None:
        return Shots(lesson.columns[:0], lesson.labels[:0])
    labels = scale.apply(task.shots.labels)[:, lesson.columns]
    known = labels.sum(1) > 0 if lesson.of_classes else ~labels.isnan().all(1)
    return Shots(task.shot_rows[known], labels[known])


def _record(task: Task, seeds: Sequence[int], lesson: Lesson, experts: list[Expert], panel: Panel) -> None:
    """Each layer's better statistic stands for it."""
    places = [-1] if lesson.of_classes else lesson.columns.tolist()
    for layer, own in groupby(experts, lambda expert: expert.view.layer):
        best = max(own, key=lambda expert: float(expert.scores.mean()))
        figures = {"layer_weight": panel.vote_of(layer), "shift_share": best.view.share}
        for seed, (place, score) in product(seeds, zip(places, best.scores.tolist(), strict=True)):
            dev = {f"dev_{task.space.metrics[place]}": score}
            task.record(seed, task.space.scored[place], epoch=None, layer=layer, **dev, **figures)
