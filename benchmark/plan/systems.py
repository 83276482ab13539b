"""What a study compares, as plugins, and what is wrong with them, found before any long compute."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from benchmark.audio.degradations import identity
from benchmark.contracts.corpus import SOURCE
from benchmark.contracts.downstream import Downstream
from benchmark.corpora.splits.experiments import Experiment
from benchmark.plan.ready_made import ReadyMade
from benchmark.plan.weights import Model, Tuning
from benchmark.plugins import registry
from benchmark.plugins.options import parameters
from benchmark.plugins.plugin import Plugin
from benchmark.recipe.finetune_settings import FULL
from benchmark.recipe.schema import Recipe, StrategySpec
from benchmark.store.entries import Store
from benchmark.support.errors import BrokenPlugin, StoreError, UserError, suggest
from benchmark.support.source import located
from benchmark.support.wording import unique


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

    def suits(self, experiment: Experiment) -> bool:
        """In a matrix, one that uses the target skips a corpus with no such clips, and most skip `within`."""
        if not self.uses_target:
            return True
        if experiment.source.name == SOURCE:
            return experiment.adapt is not None
        return bool(experiment.adapt.clips) if experiment.adapt else not self.needs_target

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

    @property
    def plugins(self) -> list[Plugin]:
        methods = (plugin for each in self.strategies for plugin in (each.plugin, each.tuner) if plugin)
        return [*(model.plugin for model in self.models), *methods]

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
        return Tuning(tuner, settings, "" if (tuner.name, settings) == (FULL, shared) else strategy.name)


def resolve_systems(recipe: Recipe, store: Store, load_weights: bool) -> Systems:
    """The user's mistakes are raised together. A plugin that is itself at fault is only left out."""
    resolver = _Resolver(recipe, store, load_weights)
    resolver.add_strategies()
    upstreams, ready_made = resolver.upstream_plugins(), resolver.ready_made_models()
    resolver.refuse_mistakes()  # before any weights are loaded
    for ready in ready_made:
        resolver.add_ready_made(ready)
    for name in reversed(upstreams):  # so that the model left in memory is the first to be used
        resolver.add_upstream(name, upstreams[name])
    resolver.refuse_mistakes()
    systems = resolver.systems
    if not ((systems.models and systems.strategies) or systems.ready_made):
        raise UserError("\n".join(f"{key}: {cause}" for key, cause in systems.broken.items()))
    return systems


class _Resolver:
    def __init__(self, recipe: Recipe, store: Store, load_weights: bool) -> None:
        self.recipe, self.store, self.load_weights = recipe, store, load_weights
        self.systems, self.mistakes = Systems(), list[str]()

    @contextmanager
    def checking(self, key: str) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except Exception as error:
            if isinstance(error, UserError) and not isinstance(error, BrokenPlugin):
                self.mistakes.append(str(error) if str(error).startswith(key) else f"{key}: {error}")
            else:
                self.systems.broken[key] = located(error)

    def refuse_mistakes(self) -> None:
        if self.mistakes:
            raise UserError("\n".join(unique(self.mistakes)))

    def add_strategies(self) -> None:
        heads = self.recipe.heads
        # A recipe that sets the heads' schedule may be run with strategies that have none.
        known = set(parameters(registry.load("downstream", "regressor"))) if heads else set()
        for spec in self.recipe.strategies:
            with self.checking(f"strategies.{spec.name}"):
                known.update(parameters(registry.load("downstream", spec.downstream)))
                self.systems.strategies += [
                    self._strategy(spec, number) for number in range(len(spec.settings))
                ]
        if self.systems.broken:  # its options are unknown
            return
        for name in heads:
            if name not in known:
                self.mistakes.append(f"heads: no downstream here takes '{name}'. {suggest(name, known)}")

    def _strategy(self, swept: StrategySpec, number: int) -> Strategy:
        setting, key = swept.settings[number], f"strategies.{swept.name}"
        spec = swept.with_setting(setting)
        taken = parameters(registry.load("downstream", spec.downstream))
        shared = {name: value for name, value in self.recipe.heads.items() if name in taken}
        plugin = Plugin.resolve("downstream", spec.downstream, {**shared, **spec.options}, key)
        downstream = plugin.build()
        for channel in downstream.augmentations:
            identity(channel)  # it may be missing or broken
        if setting and downstream.trains_on_dev:
            raise UserError(f"{key}: it trains on the dev clips, so they can't choose among its `sweep`.")
        return Strategy(spec.name, spec, plugin, downstream, self._tuner(spec), setting, number)

    def _tuner(self, spec: StrategySpec) -> Plugin | None:
        if spec.tuner is None:
            return None
        plugin = Plugin.resolve(
            "tuner", spec.tuner.tuner, spec.tuner.options, f"strategies.{spec.name}.finetune"
        )
        plugin.build()  # it may refuse its options
        return plugin

    def upstream_plugins(self) -> dict[str, Plugin]:
        plugins = {}
        for entry in self.recipe.upstreams:
            with self.checking(key := f"upstreams.{entry.name}"):
                plugins[entry.name] = Plugin.resolve("upstream", entry.upstream, entry.options, key)
        return plugins

    def ready_made_models(self) -> list[ReadyMade]:
        models = []
        for spec in self.recipe.models:
            with self.checking(f"models.{spec.name}"):
                models.append(ReadyMade.resolve(spec, self.recipe.space))
        return models

    def add_ready_made(self, ready: ReadyMade) -> None:
        with self.checking(f"models.{ready.spec.name}"):
            if self.load_weights or ready.is_export:
                ready.model.shape(self.store)
            self.systems.ready_made.append(ready)

    def add_upstream(self, name: str, plugin: Plugin) -> None:
        with self.checking(f"upstreams.{name}"):
            model = replace(Model.pretrained(name, plugin), audio=self.recipe.audio)
            if model.afresh and not self.load_weights:  # a dry run leaves nothing to export
                self.store.remove_after_use(model.key)
            if self.load_weights or not plugin.options.get("checkpoint") or self.store.has(model.shape_entry):
                layers = model.shape(self.store).layers
                tuners = (each.tuner for each in self.systems.strategies if each.spec.runs_on(name))
                to_train = any(tuner and tuner.load().trains_upstream for tuner in tuners)
                if to_train and not model.can_be_tuned(self.store):
                    self.systems.untrainable.add(name)
                for tuning, strategies in self.systems.by_tuning(self.recipe, name):
                    self._check_layers(model, layers, tuning, strategies)
            self.systems.models.insert(0, model)

    def _check_layers(
        self, model: Model, frozen: int, tuning: Tuning | None, strategies: list[Strategy]
    ) -> None:
        with self.checking(f"strategies.{strategies[0].name} on {model.name}"):
            layers = model.layers_after(self.store, tuning) if tuning else frozen
            how = _how_reduced(tuning) if tuning and layers < frozen else ""
            for strategy in strategies:
                with self.checking(f"strategies.{strategy.name} on {model.name}{how}"):
                    strategy.downstream.validate(layers)


def _how_reduced(tuning: Tuning) -> str:
    return ", as pooled into one layer" if tuning.tuner.load().pools() else ", as pruned for fine-tuning"
