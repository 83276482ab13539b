"""A step of the plan, and what it runs on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch

from benchmark.features.precision import policy
from benchmark.plan.weights import Model
from benchmark.recipe.schema import PrecisionChoice
from benchmark.store.entries import Store
from benchmark.support.device import choose_device

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Machine:
    """The store, and the device as the processes that compute see it."""

    store: Store
    device_name: str
    description: str
    policy: str

    @classmethod
    def here(cls, store: Store, device: str, precision: PrecisionChoice) -> Self:
        chosen = choose_device(device)
        if chosen.type == "cuda":
            description = f"cuda ({torch.cuda.get_device_name(chosen)})"
        else:
            description = f"{chosen.type} ({torch.get_num_threads()} threads)"
        return cls(store, str(chosen), description, policy(precision, chosen))

    @property
    def device(self) -> torch.device:
        return torch.device(self.device_name)

    @property
    def bf16(self) -> bool:
        return self.policy.startswith("auto")


@dataclass(frozen=True, eq=False)
class Step:
    """Pure: what it writes is decided by the hashes in its entries' paths."""

    label: str  # steps with one label share a progress bar
    entries: tuple[str, ...]
    needs: tuple[str, ...]  # ids

    @property
    def id(self) -> str:
        return " ".join(self.entries)

    @property
    def audio_seconds(self) -> float:
        return 0.0

    @property
    def effort(self) -> float:
        """Its share of the progress bar."""
        return self.audio_seconds

    def done(self, store: Store) -> bool:
        return all(map(store.has, self.entries))

    def run(self, machine: Machine, progress: Progress) -> None:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class ModelStep(Step):
    """One that runs an upstream on audio."""

    model: Model
