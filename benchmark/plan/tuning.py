"""A tuner with its settings: one way to fine-tune."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch

from benchmark.contracts.upstream import Upstream
from benchmark.plugins.plugin import Plugin
from benchmark.recipe.finetune_settings import FULL, FinetuneSettings
from benchmark.support.hashing import digest
from benchmark.training.upstream.prepared import Prepared


@dataclass(frozen=True)
class Tuning:
    tuner: Plugin
    settings: FinetuneSettings
    strategy: str = ""  # the first that asks for it; empty if `finetune: true` does
    rate_key: str = "finetune.learning_rate"  # the key by which `--set` changes its learning rate

    @property
    def is_full(self) -> bool:
        """Then the store holds a whole model, and not weights to lay over the pretrained one."""
        return self.tuner.name == FULL

    @property
    def adapts(self) -> bool:
        return bool(self.tuner.load().adapts)

    @property
    def inputs(self) -> dict[str, Any]:
        """All that decides it. What `full` computes has the version of fine-tuning itself."""
        tuner = {} if self.is_full else self.tuner.identity()
        return {
            **{f"finetune.{name}": value for name, value in self.settings.model_dump().items()},
            **{name if name == "tuner" else f"tuner: {name}": value for name, value in tuner.items()},
        }

    @property
    def key(self) -> str:
        return digest(self.inputs)

    @property
    def suffix(self) -> str:
        return f" for {self.strategy}" if self.strategy else ""

    def with_seed(self, seed: int | None) -> Self:
        return replace(self, settings=self.settings.model_copy(update={"seed": seed}))

    def prepare(self, upstream: Upstream, device: torch.device | None = None) -> Prepared:
        return Prepared(upstream, self.tuner.build(), self.settings, device or torch.device("cpu"))
