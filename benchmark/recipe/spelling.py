"""Finds a recipe's misspelt keys, plugins and options, before its corpora are read."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel

from benchmark.corpora.spec import GENERIC_READERS, CorpusSpec
from benchmark.corpora.tables.names import plain_name
from benchmark.plugins import registry
from benchmark.plugins.options import option_names
from benchmark.recipe.finetune_settings import TunerSpec
from benchmark.recipe.overrides import REPLACE, UNSET, is_null
from benchmark.recipe.schema import CORPUS_SECTIONS, Entry, Recipe, StrategySpec, UpstreamSpec
from benchmark.recipe.strategies import STRATEGIES
from benchmark.recipe.validation import model_at
from benchmark.support.errors import UserError, suggest

_ALIKE = 0.75  # 'emdob' is a slip for 'emodb', and 'emovo' is another corpus
# The entries whose other keys are a plugin's options. Each names its plugin under the plugin's kind.
_KINDS: dict[type[BaseModel] | None, registry.Kind] = {
    CorpusSpec: "corpus",
    UpstreamSpec: "upstream",
    StrategySpec: "downstream",
    TunerSpec: "tuner",
}

Place = tuple[str, ...]


def clear_nulls(raw: dict[str, Any], origin: str) -> None:
    """Refuses those on unknown keys. One written among a plugin's options stays, as None may be meant."""
    for place, mapping in _mappings(raw, ()):
        if not isinstance(mapping.pop(REPLACE, True), bool):
            raise UserError(f"{REPLACE} must be true or false, with no quotes.")
        if place[-1:] == ("columns",) and place[0] in ("source", *CORPUS_SECTIONS):
            # Here null says that the table has no such column.
            mapping.update({key: None for key, value in mapping.items() if value is UNSET})
        model = model_at(Recipe, place)
        own = [*model.model_fields] if model else []
        for key in [key for key, value in mapping.items() if is_null(value)]:
            dotted = ".".join([*place, str(key)])
            if key not in own and (model or place == ("heads",)):
                options = _options_in(raw, model or StrategySpec)
                if options is not None and key not in options:
                    raise UserError(f"{origin}: unknown key '{dotted}'. {suggest(key, [*own, *options])}")
            elif not model and (mapping[key] is UNSET or ".".join(place) in CORPUS_SECTIONS):
                present = [str(key) for key, value in mapping.items() if not is_null(value)]
                hint = suggest(key, present) if present else ""
                raise UserError(f"{origin}: there is no '{dotted}' to remove. {hint}".strip())
            if key in own or mapping[key] is UNSET:
                del mapping[key]


def _mappings(node: Any, place: Place) -> Iterator[tuple[Place, dict[str, Any]]]:
    if isinstance(node, dict):
        yield place, node
        for key, value in node.items():
            yield from _mappings(value, (*place, str(key)))
    elif isinstance(node, list):
        for at, entry in enumerate(node):
            name = entry.get("name", at) if isinstance(entry, dict) else at
            yield from _mappings(entry, (*place, str(name)))


def _options_in(raw: dict[str, Any], model: type[BaseModel]) -> list[str] | None:
    """Of all such entries, so that `*` may remove an option that only some take.

    None if a plugin is unknown or broken, which later checks report.
    """
    if not (kind := _KINDS.get(model)):
        return []
    entries = [entry for place, entry in _mappings(raw, ()) if model_at(Recipe, place) is model]
    found: list[str] = []
    for plugin in sorted({str(entry[kind]) for entry in entries if kind in entry}):
        if (names := option_names(kind, plugin)) is None:
            return None
        found += names
    return found


def check_names(recipe: Recipe, origin: str) -> None:
    """Imports no plugin, so it answers at once."""
    problems = [_unknown_plugin(key, "corpus", each) for key, each in recipe.corpus_specs.items()]
    problems += [_unknown_plugin(*each) for each in _systems(recipe)]
    for section, entries in ("upstreams", recipe.upstreams), ("models", recipe.models):
        for entry in entries:
            problems += (
                _unknown_corpus(f"{section}.{entry.name}", n, recipe) for n in entry.trained_on or []
            )
    if any(problems):
        raise UserError(f"{origin}: " + "\n  ".join(filter(None, problems)))


def check_options(recipe: Recipe) -> None:
    """Imports the plugins that are given options, which may take seconds."""
    problems = [
        f"{key}: unknown key '{option}'. {suggest(option, [*type(entry).model_fields, *known])}"
        for key, kind, entry in _systems(recipe)
        if entry.options and (known := option_names(kind, getattr(entry, kind))) is not None
        for option in entry.options
        if option not in known
    ]
    if problems:
        raise UserError("\n".join(problems))


def _systems(recipe: Recipe) -> Iterator[tuple[str, registry.Kind, Entry | TunerSpec]]:
    """Each entry that names an upstream, a downstream or a tuner, with its key."""
    for upstream in recipe.upstreams:
        yield f"upstreams.{upstream.name}", "upstream", upstream
    for swept in recipe.strategies:
        strategy = swept.with_setting(swept.settings[0])  # all of its settings have the same keys
        yield f"strategies.{strategy.name}", "downstream", strategy
        if strategy.tuner:
            yield f"strategies.{strategy.name}.finetune", "tuner", strategy.tuner


def _unknown_plugin(key: str, kind: registry.Kind, entry: BaseModel) -> str | None:
    name = getattr(entry, kind)
    # A misspelt `upstream:` makes the entry's name pass for the plugin, so look for that first.
    if isinstance(entry, Entry) and entry.name == name and name not in registry.installed(kind):
        for option in entry.options:
            if (hint := suggest(option, [kind])).startswith("Did"):
                return f"{key}: unknown key '{option}'. {hint}"
        if kind == "downstream" and not name.endswith(".py"):
            return f"Unknown strategy '{name}'. {suggest(name, [*registry.installed(kind), *STRATEGIES])}"
    try:
        registry.locate(kind, name)
    except UserError as error:
        return f"{key}: {error}"
    return None


def _unknown_corpus(key: str, name: str, recipe: Recipe) -> str | None:
    """In a `trained_on`. A name that is like no known one may be of any corpus in the world, and passes."""
    corpora = recipe.corpus_specs
    readers = [*registry.installed("corpus"), *(spec.corpus for spec in corpora.values())]
    known = {plain_name(each): each for each in [*readers, *corpora] if each not in GENERIC_READERS}
    if plain_name(name) in known or name in corpora:
        return None
    if name in GENERIC_READERS:
        return f"{key}.trained_on: '{name}' reads many corpora. Give the corpus's key in the recipe."
    if close := get_close_matches(plain_name(name), known, n=1, cutoff=_ALIKE):
        return (
            f"{key}.trained_on: unknown corpus '{name}'. Did you mean '{known[close[0]]}'? If it is "
            "another, which this study doesn't test, leave it out."
        )
    return None
