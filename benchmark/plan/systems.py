"""Turns a recipe's names into plugins, and finds what is wrong with them before any long compute."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from benchmark.contracts.downstream import Downstream
from benchmark.plan import variants
from benchmark.plan.models import Model
from benchmark.plugins import registry
from benchmark.plugins.options import parameters
from benchmark.plugins.plugin import Plugin
from benchmark.recipe.schema import Recipe
from benchmark.store.entries import Store
from benchmark.support.errors import BrokenPlugin, StoreError, UserError, describe, suggest


@dataclass(frozen=True)
class Strategy:
    name: str
    finetune: bool
    plugin: Plugin
    downstream: Downstream
    shots: int = 0

    @property
    def uses_target(self) -> bool:
        return self.downstream.adapts or self.shots > 0


@dataclass
class Systems:
    models: list[Model] = field(default_factory=list)
    strategies: list[Strategy] = field(default_factory=list)
    untrainable: set[str] = field(default_factory=set)  # upstreams with nothing to fine-tune
    broken: dict[str, str] = field(default_factory=dict)  # recipe key to cause


def resolve_systems(recipe: Recipe, store: Store, load_weights: bool) -> Systems:
    """The user's mistakes are raised together. A plugin that is itself at fault is only left out."""
    systems, mistakes = Systems(), []

    @contextmanager
    def checking(key: str) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except Exception as error:
            if isinstance(error, UserError) and not isinstance(error, BrokenPlugin):
                mistakes.append(str(error) if str(error).startswith(key) else f"{key}: {error}")
            else:
                systems.broken[key] = describe(error)

    # A recipe that sets the heads' schedule may be run with strategies that have none.
    known_options = set(parameters(registry.load("downstream", "regressor"))) if recipe.heads else set()
    for spec in recipe.strategies:
        with checking(key := f"strategies.{spec.name}"):
            known_options.update(taken := parameters(registry.load("downstream", spec.downstream)))
            shared = {name: value for name, value in recipe.heads.items() if name in taken}
            plugin = Plugin.resolve("downstream", spec.downstream, {**shared, **spec.options}, key)
            plugin = variants.identified(store, plugin)
            systems.strategies.append(Strategy(spec.name, spec.finetune, plugin, plugin.build(), spec.shots))
    if not systems.broken:
        unknown = [name for name in recipe.heads if name not in known_options]
        mistakes += [
            f"heads: no downstream here takes '{name}'. {suggest(name, known_options)}" for name in unknown
        ]

    plugins = {}
    for entry in recipe.upstreams:
        with checking(key := f"upstreams.{entry.name}"):
            plugins[entry.name] = Plugin.resolve("upstream", entry.upstream, entry.options, key)
    if mistakes:
        raise UserError("\n".join(mistakes))
    # In reverse, so that the model left in memory is the first to be used.
    for name, plugin in reversed(plugins.items()):
        with checking(f"upstreams.{name}"):
            model = Model.pretrained(name, plugin, store, download=load_weights)
            if load_weights or not plugin.options.get("checkpoint") or store.has(model.shape_entry):
                with model.plugin.watching():
                    frozen = tuned = model.shape(store)
                    if any(strategy.finetune for strategy in systems.strategies):
                        tuned = model.tuned_shape(store, recipe.finetuning_of(name).keep_layers)
                variants.record(store, model.plugin)
                if not tuned.trainable:
                    systems.untrainable.add(name)
                for strategy in systems.strategies:
                    is_tuned = strategy.finetune and tuned.trainable
                    pruned = (
                        ", as pruned for fine-tuning" if is_tuned and tuned.layers < frozen.layers else ""
                    )
                    with checking(f"strategies.{strategy.name} on {name}{pruned}"):
                        strategy.downstream.validate(tuned.layers if is_tuned else frozen.layers)
            systems.models.insert(0, model)

    if mistakes or not (systems.models and systems.strategies):
        raise UserError("\n".join(mistakes or [f"{key}: {cause}" for key, cause in systems.broken.items()]))
    return systems
