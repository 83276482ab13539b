"""Plugins small enough that a whole study takes a second."""

import torch

from benchmark import Downstream, Upstream


class Toy(Upstream):
    version = 1

    def __init__(self, width: int = 8, checkpoint: str | None = None):
        super().__init__()
        self.project = torch.nn.Linear(16, width)

    def forward(self, wave):
        spectra = torch.fft.rfft(wave.unfold(0, 32, 160))[:, :16].abs().add(1e-3).log()
        states = self.project(spectra)
        return [states, states.div(4).tanh()]


class Linear(Downstream):
    version = 1

    def __init__(self, penalty: float = 0.01):
        self.penalty = penalty

    def fit(self, task, seed):
        x, y = task.train.features.mean(), task.train.labels.nan_to_num()
        centre, x = x.mean(0), x - x.mean(0)
        slope = torch.linalg.solve(x.T @ x + self.penalty * torch.eye(x.shape[1]).to(x), x.T @ y)
        return {"centre": centre, "slope": slope, "offset": y.mean(0) + 0.01 * torch.randn(3).to(y)}

    def predict(self, weights, features):
        return (features.mean() - weights["centre"]) @ weights["slope"] + weights["offset"]


class Centred(Linear):
    version = 1

    adapts = True

    def fit(self, task, seed):
        return {**super().fit(task, seed), "centre": task.target.mean().mean(0)}


class Crashing(Linear):
    def fit(self, task, seed):
        raise RuntimeError("no luck")


class NotFinite(Linear):
    def predict(self, weights, features):
        return super().predict(weights, features) * float("nan")
