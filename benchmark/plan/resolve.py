"""Turns a recipe's names into plugins, and finds what is wrong with them before any long compute."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from benchmark.plan import variants
from benchmark.plan.models import Model
from benchmark.plan.ready_made import ReadyMade
from benchmark.plan.systems import Strategy, Systems
from benchmark.plan.tuning import Tuning
from benchmark.plugins import registry
from benchmark.plugins.options import parameters
from benchmark.plugins.plugin import Plugin
from benchmark.recipe.schema import Recipe, StrategySpec
from benchmark.store.entries import Store
from benchmark.support.errors import BrokenPlugin, StoreError, UserError, describe, suggest
from benchmark.support.wording import unique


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
                self.systems.broken[key] = describe(error)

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
        plugin = variants.identified(self.store, plugin)
        downstream = plugin.build()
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
        return variants.identified(self.store, plugin)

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
                models.append(ReadyMade.resolve(spec, self.recipe.space, self.store))
        return models

    def add_ready_made(self, ready: ReadyMade) -> None:
        with self.checking(f"models.{ready.spec.name}"):
            if self.load_weights or ready.is_export:
                ready.model.shape(self.store)
            self.systems.ready_made.append(ready)

    def add_upstream(self, name: str, plugin: Plugin) -> None:
        with self.checking(f"upstreams.{name}"):
            model = Model.pretrained(name, plugin, self.store, download=self.load_weights)
            model = replace(model, audio=self.recipe.audio)
            if self.load_weights or not plugin.options.get("checkpoint") or self.store.has(model.shape_entry):
                with model.plugin.watching():
                    layers = model.shape(self.store).layers
                    if self._cannot_be_tuned(model):
                        self.systems.untrainable.add(name)
                for tuning, strategies in self.systems.by_tuning(self.recipe, name):
                    self._check_layers(model, layers, tuning, strategies)
                variants.record(self.store, model.plugin)
            self.systems.models.insert(0, model)

    def _cannot_be_tuned(self, model: Model) -> bool:
        tuners = (each.tuner for each in self.systems.strategies if each.spec.runs_on(model.name))
        wanted = any(tuner and tuner.load().trains_upstream for tuner in tuners)
        keep_layers = self.recipe.finetuning_of(model.name).keep_layers
        return wanted and not model.tuned_shape(self.store, keep_layers).trainable

    def _check_layers(
        self, model: Model, frozen: int, tuning: Tuning | None, strategies: list[Strategy]
    ) -> None:
        with self.checking(f"strategies.{strategies[0].name} on {model.name}"):
            with model.plugin.watching():
                layers = model.shape_after(self.store, tuning).layers if tuning else frozen
            how = _how_reduced(tuning) if tuning and layers < frozen else ""
            for strategy in strategies:
                with self.checking(f"strategies.{strategy.name} on {model.name}{how}"):
                    strategy.downstream.validate(layers)


def _how_reduced(tuning: Tuning) -> str:
    return ", as pooled into one layer" if tuning.tuner.load().pools() else ", as pruned for fine-tuning"
