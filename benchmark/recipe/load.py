"""From a file, a shipped name or a dict to a validated recipe that knows where its paths start."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmark.corpora.tables.save import is_frame, saved_frame
from benchmark.plugins import registry
from benchmark.plugins.paths import RecipeText, absolute
from benchmark.recipe.label_keys import as_list
from benchmark.recipe.overrides import REPLACE, Overrides, assign, is_null, merge
from benchmark.recipe.schema import CORPUS_SECTIONS, Recipe
from benchmark.recipe.spelling import check_names, clear_nulls
from benchmark.recipe.strategies import OF_THE_PAPER, STRATEGIES
from benchmark.recipe.validation import validate
from benchmark.recipe.yaml_files import Tally, find, plain, read_mapping
from benchmark.support.errors import UserError

RecipeSource = str | Path | Mapping[str, Any]


def load_recipe(source: RecipeSource, overrides: Overrides | None = None) -> Recipe:
    if isinstance(source, Mapping):
        tally, name, folder = Tally("recipe"), "study", Path()
        raw = _with_parents(plain(source, tally), folder, (), tally)
    elif isinstance(source, str | os.PathLike):
        path = find(source, Path())
        tally, name, folder = Tally(str(source)), path.stem, path.parent
        raw = _with_parents(read_mapping(path, tally), folder, (path.resolve(),), tally)
    else:
        raise UserError(f"Give the recipe as a path, a name or a dict, not as {type(source).__name__}.")
    origin = tally.origin
    _fill_defaults(raw, name)
    for key, value in overrides.items() if isinstance(overrides, Mapping) else overrides or []:
        assign(raw, str(key).strip(), value)
        _fill_defaults(raw, name)
        _normalise(raw, [Path.cwd(), folder.absolute()])
        raw = plain(raw, Tally(origin))  # changes that are each within the limits may add up
    clear_nulls(raw, origin)
    recipe = validate(Recipe, raw, origin)
    check_names(recipe, origin)
    return recipe


def _fill_defaults(raw: dict[str, Any], name: str) -> None:
    if is_null(raw.get("name")):
        raw["name"] = name
    for key in "models", "seeds":  # for `+=`
        if is_null(raw.get(key)):
            raw[key] = list(Recipe.model_fields[key].default)
    if is_null(raw.get("strategies")):
        raw["strategies"] = _spelled_out(list(OF_THE_PAPER), "downstream")


def _with_parents(
    raw: dict[str, Any], folder: Path, children: tuple[Path, ...], tally: Tally
) -> dict[str, Any]:
    parents = raw.pop("extends", None) or []
    merged: dict[str, Any] = {}
    for parent in parents if isinstance(parents, list) else [parents]:
        path = find(str(parent), folder).resolve()
        if path in children:
            raise UserError(f"{path} extends itself. Remove one `extends`.")
        inherited = _with_parents(read_mapping(path, tally), path.parent, (*children, path), tally)
        merged = merge(merged, inherited)
    merged.pop("name", None)
    _normalise(raw, [folder.absolute()])
    return plain(merge(merged, raw), Tally(tally.origin))  # short forms count as spelled out


def _normalise(raw: dict[str, Any], folders: list[Path]) -> None:
    """Spell out the short forms and anchor the paths. What is malformed is left for validation."""
    if "source" in raw:
        raw["source"] = _corpus_entry(raw["source"])
    corpora = [raw.get("source")]
    for section in CORPUS_SECTIONS:
        if isinstance(names := as_list(raw.get(section)), list):
            raw[section] = _by_reader_name(section, names)
        if isinstance(named := raw.get(section), dict):
            named.update({key: _corpus_entry(entry) for key, entry in named.items()})
            corpora += named.values()
    for corpus in corpora:
        _anchor(corpus, folders, plugin_key="corpus", path_keys=("path", "adapt", "clip_list"))
    for key, plugin_key in ("upstreams", "upstream"), ("strategies", "downstream"):
        if not is_null(raw.get(key)):
            raw[key] = _spelled_out(raw[key], plugin_key)
            for entry in raw[key]:
                _anchor(entry, folders, plugin_key=plugin_key)
                _anchor(isinstance(entry, dict) and entry.get("finetune"), folders, plugin_key="tuner")
    for key in raw.keys() & {"heads", "models"}:
        raw[key] = with_folders(raw[key], folders)


def _by_reader_name(section: str, names: list[Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for name in names:
        if not isinstance(name, str) or (key := name.rpartition(":")[2]) in named:
            raise UserError(
                f"{section}: a list takes the names of readers, each once, which {name!r:.60} is not. "
                "Give each corpus a key instead, as in "
                f"`{section}: {{calls: {{corpus: manifest, path: calls.csv}}}}`."
            )
        named[key] = name
    return {**named, REPLACE: True}  # as any list would, it replaces what was there


def _corpus_entry(entry: Any) -> Any:
    """From a reader's name or a DataFrame, which like any single value inherit no keys."""
    if isinstance(entry, str):
        return {"corpus": entry, REPLACE: True}
    if is_frame(entry):
        entry = {"path": entry, REPLACE: True}
    if not isinstance(entry, dict):
        return entry
    if is_frame(entry.get("path")):
        entry = {"corpus": "manifest", "root": Path.cwd(), **entry, "path": saved_frame(entry["path"])}
    if is_frame(entry.get("adapt")):  # which has no `root`
        entry = {**entry, "adapt": saved_frame(entry["adapt"], absolute_paths=True)}
    return entry


def _anchor(entry: Any, folders: list[Path], *, plugin_key: str, path_keys: tuple[str, ...] = ()) -> None:
    """The recipe's own paths become absolute. Which of a plugin's options are paths, only it can tell."""
    if not isinstance(entry, dict):
        return
    entry.update(with_folders(entry, folders))
    for key in path_keys:
        if isinstance(entry.get(key), str):
            entry[key] = str(absolute(entry[key]))
    if isinstance(plugin := entry.get(plugin_key), str) and registry.is_file(plugin):
        file, _, attribute = plugin.rpartition(":")
        entry[plugin_key] = f"{absolute(with_folders(file, folders))}:{attribute}"


def with_folders(value: Any, folders: list[Path]) -> Any:
    if isinstance(value, dict):
        return {key: with_folders(item, folders) for key, item in value.items()}
    if isinstance(value, list):
        return [with_folders(item, folders) for item in value]
    if isinstance(value, Path):
        return str(absolute(with_folders(str(value), folders)))
    if type(value) is str:  # text that has its folders keeps them
        value = RecipeText(value)
        value.folders = folders
    return value


def _spelled_out(entries: Any, plugin_key: str) -> list[Any]:
    entries, result = as_list(entries), []
    for entry in entries if isinstance(entries, list) else [entries]:
        if isinstance(entry, str):
            paper_strategy = plugin_key == "downstream" and entry.upper() in STRATEGIES
            entry = {"name": entry.upper()} if paper_strategy else {plugin_key: entry}
        if isinstance(entry, dict):
            filled_in = ("name", plugin_key, "finetune")
            entry = {key: value for key, value in entry.items() if not (key in filled_in and is_null(value))}
        if isinstance(entry, dict) and ("name" in entry or plugin_key in entry):
            name = entry.get("name", str(entry.get(plugin_key)).rpartition(":")[2])
            built_in = STRATEGIES.get(str(name).upper(), {}) if plugin_key == "downstream" else {}
            if "name" not in entry or entry.get(plugin_key) not in (None, built_in.get(plugin_key)):
                built_in = {}
            # Written out, so that a second pass can't take the downstream `ada` for the strategy ADA.
            frozen = {"finetune": False} if plugin_key == "downstream" else {}
            entry = {"name": name, plugin_key: name, **frozen, **built_in, **entry}
        result.append(entry)
    return result
