"""An upstream's parameters, and its time beside a reference's on the same synthetic clips."""

import time

import numpy as np
from torch import Tensor, nn

from benchmark.audio.voice import utterance
from benchmark.board.entry import Cost
from benchmark.contracts.upstream import Upstream
from benchmark.features.arithmetic import Precision
from benchmark.features.extract import batch_seconds, pool_waves
from benchmark.plan.steps.step import Machine

_SECONDS = 3.0  # rounds go on for so long, and are two at least
_HOP, _WIDTH = 320, 768


class Reference(Upstream):
    """One block of a base model, with random weights. Like a real one, it spends its time on products."""

    def __init__(self) -> None:
        super().__init__()
        self.frames = nn.Linear(_HOP, _WIDTH)
        self.block = nn.TransformerEncoderLayer(_WIDTH, 12, 4 * _WIDTH)

    def forward(self, wave: Tensor) -> Tensor:
        return self.block(self.frames(wave.unfold(0, _HOP, _HOP)))


def measure_cost(model: Upstream, precision: Precision, machine: Machine) -> Cost:
    """The two take turns, so that a busy machine slows both, and the quickest round of each counts."""
    waves, device = _clips(2 * batch_seconds(machine.device)), machine.device
    timed, rounds = [(model, precision), (Reference(), Precision())], list[list[float]]()

    def one_round(clips: list[np.ndarray]) -> list[float]:
        seconds = []
        for upstream, arithmetic in timed:
            started = time.perf_counter()
            pool_waves(upstream, clips, arithmetic, device)
            seconds.append(time.perf_counter() - started)
        return seconds

    one_round(waves[:1])  # a first pass prepares the weights
    while len(rounds) < 2 or np.sum(rounds) < _SECONDS:
        rounds.append(one_round(waves))
    own, reference = np.min(rounds, axis=0)
    parameters = sum(weights.numel() for weights in model.parameters())
    return Cost(parameters=parameters, time=float(f"{own / reference:.3g}"), device=machine.description)


def _clips(seconds: float) -> list[np.ndarray]:
    """Of about 2 s each, as the suite's are."""
    rng, lengths = np.random.default_rng(0), np.linspace(1.1, 2.8, 16)
    waves = [utterance(rng, length, 0.5, 0.5, 0.5, speaker) for speaker, length in enumerate(lengths)]
    return waves * round(seconds / lengths.sum())
