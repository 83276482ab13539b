"""The recommended method: it needs no target labels and has nothing to tune."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from benchmark import Channel, Features, Labelled, Task, Weights

from .._shared.head import Count
from .._shared.method import Method
from ..regressor import Regressor
from .experts import aligned, fit_experts, predict_experts, training_rows

HEAD_UNITS = 256
HEAD_SHARE = 1 / 3  # of the prediction


def as_features(x: Tensor) -> Features:
    return Features(len(x), 1, x.shape[1], lambda statistic, layer: x.clone())


@dataclass
class Auto(Method):
    """Ridge regressions on every layer and a small regressor on the best, aligned and augmented."""

    version = 1
    trains_on_dev = True
    adapts = True
    needs_target = False
    augmentations = (
        Channel("benchmark_downstreams.auto.augment:coloured_noise"),
        Channel("benchmark_downstreams.auto.augment:random_room"),
    )

    epochs: Count = 15

    def fit_seeds(self, task: Task, seeds: Sequence[int]) -> Iterator[Weights]:
        experts = fit_experts(replace(task, progress=lambda done: task.progress(done / 2)), seeds)
        x = training_rows(task, int(experts["layer_weights"].argmax()))[1]
        parts = (task.train, task.dev, *task.augmented)
        rows = Labelled(
            as_features(x),
            torch.cat([p.labels for p in parts]),
            torch.cat([p.speakers for p in parts]),
            torch.cat([p.domains for p in parts]),
        )
        dev = slice(len(task.train.labels), len(task.train.labels) + len(task.dev.labels))
        # The head trains on dev too, so its dev scores are not held out, and are not reported.
        inner = Task(
            rows,
            replace(task.dev, features=as_features(x[dev])),
            bf16=task.bf16,
            space=task.space,
            progress=lambda done: task.progress((1 + done) / 2),
        )
        for head in Regressor(units=HEAD_UNITS, epochs=self.epochs).fit_seeds(inner, seeds):
            task.history.extend(row for row in inner.history if row["metric"] == "task_loss")
            inner.history.clear()
            yield experts | {f"head.{name}": tensor for name, tensor in head.items()}

    def predict(self, weights: Weights, features: Features) -> Tensor:
        head = {name.removeprefix("head."): w for name, w in weights.items() if name.startswith("head.")}
        x = aligned(weights, features, int(weights["layer_weights"].argmax()))
        by_head = Regressor(units=HEAD_UNITS).predict(head, as_features(x))
        return predict_experts(weights, features).lerp(by_head, HEAD_SHARE)
