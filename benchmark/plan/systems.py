"""What a study compares: its upstreams, strategies and ready-made models, as plugins."""

from dataclasses import dataclass, field
from typing import Any

from benchmark.contracts.downstream import Downstream
from benchmark.plan.models import Model
from benchmark.plan.ready_made import ReadyMade
from benchmark.plan.tuning import Tuning
from benchmark.plugins.plugin import Plugin
from benchmark.recipe.finetune_settings import FULL
from benchmark.recipe.schema import Recipe, StrategySpec


@dataclass(frozen=True)
class Strategy:
    name: str
    spec: StrategySpec
    plugin: Plugin
    downstream: Downstream
    tuner: Plugin | None = None
    setting: dict[str, Any] = field(default_factory=dict)  # a sweep has a Strategy for each, under one name
    setting_number: int = 0

    @property
    def uses_target(self) -> bool:
        return self.downstream.adapts or self.needs_target

    @property
    def needs_target(self) -> bool:
        by_downstream = self.downstream.adapts and self.downstream.needs_target
        return by_downstream or bool(self.spec.shots) or self.tunes_on_target

    @property
    def tunes_on_target(self) -> bool:
        return bool(self.tuner and self.tuner.load().adapts)

    @property
    def tuner_settings(self) -> dict[str, Any]:
        """What is laid over the recipe's `finetune`: the tuner's rate, then the strategy's settings."""
        if not (self.tuner and self.spec.tuner):
            return {}
        rate = self.tuner.load().learning_rate
        return {**({} if rate is None else {"learning_rate": rate}), **self.spec.tuner.settings}

    @property
    def tunes_as_the_recipe(self) -> bool:
        """As `finetune: true` does."""
        return bool(self.tuner and self.tuner.name == FULL and not self.tuner_settings)


@dataclass
class Systems:
    models: list[Model] = field(default_factory=list)
    strategies: list[Strategy] = field(default_factory=list)
    untrainable: set[str] = field(default_factory=set)  # upstreams with nothing to fine-tune
    broken: dict[str, str] = field(default_factory=dict)  # recipe key to cause
    ready_made: list[ReadyMade] = field(default_factory=list)

    @property
    def pretrained(self) -> list[Model]:
        return [*self.models, *(each.model for each in self.ready_made)]

    def by_tuning(self, recipe: Recipe, upstream: str) -> list[tuple[Tuning | None, list[Strategy]]]:
        """The strategies that run on an upstream, by the model that they share. The frozen one is first."""
        groups: dict[str, tuple[Tuning | None, list[Strategy]]] = {"": (None, [])}
        for strategy in self.strategies:
            if strategy.spec.runs_on(upstream):
                tuning = self._tuning(strategy, upstream, recipe)
                groups.setdefault(tuning.key if tuning else "", (tuning, []))[1].append(strategy)
        return [group for group in groups.values() if group[1]]

    def _tuning(self, strategy: Strategy, upstream: str, recipe: Recipe) -> Tuning | None:
        tuner = strategy.tuner
        if tuner is None or (upstream in self.untrainable and not tuner.load().pools()):
            return None
        shared = recipe.finetuning_of(upstream)
        settings = shared.model_copy(update=strategy.tuner_settings)
        if tuner.name != FULL or settings != shared:
            return Tuning(tuner, settings, strategy.name, f"strategies.{strategy.name}.{Tuning.rate_key}")
        if "learning_rate" in recipe.own_finetuning(upstream):
            return Tuning(tuner, settings, rate_key=f"upstreams.{upstream}.{Tuning.rate_key}")
        return Tuning(tuner, settings)
