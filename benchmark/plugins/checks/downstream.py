"""The checks of a downstream, on a small problem whose labels are linear in the features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from benchmark.contracts.downstream import Downstream, Features, Labelled, Task, Weights
from benchmark.plugins.checks.verdict import Outcome, require, require_close, run_checks
from benchmark.plugins.options import parameters
from benchmark.support.device import choose_device

LAYERS, WIDTH, EPOCHS = 5, 16, 3


def check_downstream(plugin: type[Downstream], options: dict[str, Any]) -> list[Outcome]:
    trial = _Trial(plugin, {"epochs": EPOCHS, **options} if "epochs" in parameters(plugin) else options)
    return run_checks(
        {"builds": trial.builds, "fits": trial.fits, "shapes": trial.shapes},
        {
            "learns": trial.learns,
            "repeatability": trial.repeatability,
            "batch independence": trial.batch_independence,
            "missing ratings": trial.missing_ratings,
            "constant features": trial.constant_features,
            "saving and loading": trial.saving,
        },
    )


class _Trial:
    def __init__(self, plugin: type[Downstream], options: dict[str, Any]) -> None:
        self.plugin, self.options = plugin, options
        rng = np.random.default_rng(0)
        self.labels = rng.uniform(0.1, 0.9, (240, 3)).astype(np.float32)
        signal = (self.labels - 0.5) @ rng.standard_normal((3, 2 * LAYERS * WIDTH))
        pooled = 5 + signal + 0.1 * rng.standard_normal(signal.shape)
        self.pooled = pooled.reshape(-1, 2, LAYERS, WIDTH).astype(np.float32)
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
        pairs = zip(self.reference.T.numpy(), self.labels[200:].T, strict=True)
        worst = min(np.corrcoef(predicted, true)[0, 1] if predicted.std() else 0 for predicted, true in pairs)
        require(
            worst > 0.5,
            f"On an easy problem, one column's correlation is only {worst:.2f}. Are the columns "
            "arousal, valence and dominance, and does training reach the weights?",
        )
        return f"lowest correlation {worst:.2f}"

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
            require(False, f"{message} ({error}.)")
        require_close(predicted, self.reference, 1e-5, message)

    @staticmethod
    def _fit(
        method: Downstream, pooled: np.ndarray, labels: np.ndarray, seeds: Sequence[int] = (0,)
    ) -> Weights:
        """The weights of the last seed."""
        device = choose_device()

        def source(rows: slice, shift: float = 0) -> Labelled:
            ratings, speakers = torch.tensor(labels[rows]), torch.arange(len(labels))[rows] // 20
            return Labelled(
                Features.of(pooled[rows] + shift, device), ratings.to(device), speakers.to(device)
            )

        augmented = slice(min(120, method.augmented_clips))
        task = Task(
            train=source(slice(120)),
            dev=source(slice(120, 160)),
            target=Features.of(pooled[160:200] + 0.05, device) if method.adapts else None,
            augmented=tuple(source(augmented, 0.1 * (n + 1)) for n in range(len(method.augmentations))),
        )
        fitted = list(method.fit_seeds(task, seeds))
        require(len(fitted) == len(seeds), "`fit_seeds` must yield one set of weights per seed.")
        return fitted[-1]


@torch.no_grad()
def _predict(method: Downstream, weights: Weights, pooled: np.ndarray) -> Tensor:
    device = choose_device()
    loaded = {name: tensor.to(device) for name, tensor in weights.items()}  # as a run loads them
    predicted = method.predict(loaded, Features.of(pooled, device))
    found = tuple(predicted.shape) if isinstance(predicted, Tensor) else type(predicted).__name__
    require(
        found == (len(pooled), 3), f"`predict` must return a ({len(pooled)}, 3) tensor here, not {found}."
    )
    return predicted.float().cpu()
