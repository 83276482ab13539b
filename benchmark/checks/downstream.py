"""The checks of a downstream, on a small problem whose labels are linear in the features."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from benchmark.checks.verdict import Verdict, require, require_close, run_checks
from benchmark.contracts.downstream import Downstream, Features, Labelled, Task, Weights
from benchmark.contracts.labels import LabelSpace
from benchmark.plugins.options import parameters
from benchmark.support.device import choose_device
from benchmark.support.source import located

LAYERS, WIDTH, EPOCHS, CLIPS = 5, 16, 3, 240
OTHER_SPACES = {
    "classes": LabelSpace((), ("anger", "happiness", "neutral", "sadness")),
    "attributes and classes": LabelSpace(("naturalness", "valence"), ("anger", "neutral", "sadness")),
}


def check_downstream(plugin: type[Downstream], options: dict[str, Any]) -> list[Verdict]:
    trial = _DownstreamTrial(
        plugin, {"epochs": EPOCHS, **options} if "epochs" in parameters(plugin) else options
    )
    return run_checks(
        {"builds": trial.builds, "fits": trial.fits, "shapes": trial.shapes},
        {
            "learns": trial.learns,
            "repeatability": trial.repeatability,
            "batch independence": trial.batch_independence,
            "missing ratings": trial.missing_ratings,
            "constant features": trial.constant_features,
            "saving and loading": trial.saving,
            **({} if plugin.needs_target else {"no target": trial.no_target}),
            **{name: partial(trial.other_space, space) for name, space in OTHER_SPACES.items()},
        },
    )


class _DownstreamTrial:
    def __init__(self, plugin: type[Downstream], options: dict[str, Any]) -> None:
        self.plugin, self.options = plugin, options
        self.pooled, self.labels = _problem(LabelSpace())
        self.test = self.pooled[200:]

    def builds(self) -> None:
        self.method = self.plugin(**self.options)
        self.method.validate(LAYERS)

    def fits(self) -> None:
        self.weights = self._fit(self.method, self.pooled, self.labels)
        require(
            isinstance(self.weights, dict)
            and all(isinstance(k, str) and isinstance(v, Tensor) for k, v in self.weights.items()),
            "`fit` must return a dict of tensors by name, such as a module's state_dict().",
        )

    def shapes(self) -> None:
        self.reference = _predict(self.method, self.weights, self.test)
        require(self.reference.isfinite().all(), "`predict` gives NaN or infinity.")

    def learns(self) -> str:
        return _require_learned(self.reference, self.labels[200:], LabelSpace())

    def repeatability(self) -> None:
        message = "`predict` gives other scores the next time. Is there dropout or noise in it?"
        require_close(_predict(self.method, self.weights, self.test), self.reference, 1e-6, message)
        weights = self._fit(self.method, self.pooled, self.labels, seeds=(1, 0))
        message = "The same seed gives another model. Draw all randomness from the seed, and keep no state."
        require_close(_predict(self.method, weights, self.test), self.reference, 1e-3, message)

    def batch_independence(self) -> None:
        message = (
            "A clip's scores depend on the other clips. Take all statistics in `fit`, none in `predict`."
        )
        for rows in slice(1), slice(3, 10):
            require_close(
                _predict(self.method, self.weights, self.test[rows]), self.reference[rows], 1e-4, message
            )

    def missing_ratings(self) -> None:
        labels = self.labels.copy()
        labels[::5, 0] = labels[:, 2] = np.nan
        predicted = _predict(self.method, self._fit(self.method, self.pooled, labels), self.test)
        require(predicted[:, :2].isfinite().all(), "Unrated clips (NaN labels) spoil the scores. Mask them.")

    def constant_features(self) -> None:
        pooled = self.pooled.copy()
        pooled[..., 0] = 1
        predicted = _predict(self.method, self._fit(self.method, pooled, self.labels), pooled[200:])
        require(
            predicted.isfinite().all(), "A constant feature spoils the scores. Add an epsilon to divisors."
        )

    def saving(self) -> None:
        copies = {k: v.detach().clone(memory_format=torch.contiguous_format) for k, v in self.weights.items()}
        weights = safetensors.torch.load(safetensors.torch.save(copies))
        message = "A new instance can't predict the same from the weights. Return all state from `fit`."
        try:
            predicted = _predict(self.plugin(**self.options), weights, self.test)
        except AttributeError as error:
            require(False, f"{message} ({located(error)}.)")
        require_close(predicted, self.reference, 1e-5, message)

    def no_target(self) -> None:
        weights = self._fit(self.method, self.pooled, self.labels, with_target=False)
        message = "With `needs_target = False`, it must also work when `task.target` is None."
        require(_predict(self.method, weights, self.test).isfinite().all(), message)

    def other_space(self, space: LabelSpace) -> str:
        """A plugin that can't run here is still good for the paper's attributes, so it doesn't fail."""
        pooled, labels = _problem(space)
        try:
            weights = self._fit(self.plugin(**self.options), pooled, labels, space=space)
            predicted = _predict(self.plugin(**self.options), weights, pooled[200:], space)
        except Exception as error:
            cause = located(error)
            return f"not supported, so it suits only three attributes. Size it by task.space.width. ({cause})"
        return _require_learned(predicted, labels[200:], space)

    @staticmethod
    def _fit(
        method: Downstream,
        pooled: np.ndarray,
        labels: np.ndarray,
        *,
        seeds: Sequence[int] = (0,),
        space: LabelSpace = LabelSpace(),
        with_target: bool = True,
    ) -> Weights:
        """The weights of the last seed."""
        device = choose_device(or_cpu=True)

        def source(rows: slice, shift: float = 0) -> Labelled:
            ratings, speakers = torch.tensor(labels[rows]), torch.arange(len(labels))[rows] // 20
            return Labelled(
                Features.of(pooled[rows] + shift, device), ratings.to(device), speakers.to(device)
            )

        copies = min(120, method.clips_to_augment(120, space, with_target))
        augmentations = method.augmentations if copies else ()
        adapts = method.adapts and with_target
        task = Task(
            train=source(slice(120)),
            dev=source(slice(120, 160)),
            target=Features.of(pooled[160:200] + 0.05, device) if adapts else None,
            target_speakers=torch.arange(40, device=device) // 20 if adapts else None,
            augmented=tuple(source(slice(copies), 0.1 * (n + 1)) for n in range(len(augmentations))),
            augmented_rows=torch.arange(copies, device=device) if copies else None,
            space=space,
        )
        fitted = list(method.fit_seeds(task, seeds))
        require(len(fitted) == len(seeds), "`fit_seeds` must yield one set of weights per seed.")
        return fitted[-1]


def _problem(space: LabelSpace) -> tuple[np.ndarray, np.ndarray]:
    """Pooled features, and their labels."""
    rng = np.random.default_rng(0)
    labels = rng.uniform(0.1, 0.9, (CLIPS, space.width)).astype(np.float32)
    if count := len(space.classes):
        labels[:, space.class_columns] = np.eye(count)[np.arange(CLIPS) % count]
    signal = (labels - 0.5) @ rng.standard_normal((space.width, 2 * LAYERS * WIDTH))
    pooled = 5 + signal + 0.1 * rng.standard_normal(signal.shape)
    return pooled.reshape(-1, 2, LAYERS, WIDTH).astype(np.float32), labels


def _require_learned(predicted: Tensor, labels: np.ndarray, space: LabelSpace) -> str:
    pairs = zip(predicted.T.numpy(), labels.T, strict=True)
    worst = min(np.corrcoef(column, true)[0, 1] if column.std() > 0 else 0 for column, true in pairs)
    require(
        worst > 0.5,
        f"On an easy problem, one column's correlation is only {worst:.2f}. Are the columns "
        f"{', '.join(space.columns[:-1])} and {space.columns[-1]}, and does training reach the weights?",
    )
    return f"lowest correlation {worst:.2f}"


@torch.no_grad()
def _predict(
    method: Downstream, weights: Weights, pooled: np.ndarray, space: LabelSpace = LabelSpace()
) -> Tensor:
    device = choose_device(or_cpu=True)
    loaded = {name: tensor.to(device) for name, tensor in weights.items()}  # as a run loads them
    predicted = method.predict(loaded, Features.of(pooled, device))
    found = tuple(predicted.shape) if isinstance(predicted, Tensor) else type(predicted).__name__
    expected = len(pooled), space.width
    require(found == expected, f"`predict` must return a {expected} tensor here, not {found}.")
    return predicted.float().cpu()
