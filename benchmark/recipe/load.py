"""From a file, a shipped name or a dict to a validated recipe that knows where its paths start."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmark.errors import UserError
from benchmark.plugins import registry
from benchmark.plugins.options import RecipeText, absolute
from benchmark.recipe import files
from benchmark.recipe.names import check_names
from benchmark.recipe.overrides import assign, merge
from benchmark.recipe.schema import Recipe, validate
from benchmark.recipe.strategies import STRATEGIES

RecipeSource = str | Path | Mapping[str, Any]


def load_recipe(source: RecipeSource, overrides: Mapping[str, Any] | None = None) -> Recipe:
    if isinstance(source, Mapping):
        origin, name, folder = "recipe", "study", Path()
        raw = _with_parents(files.plain(source), folder, ())
    else:
        path = files.find(source, Path())
        origin, name, folder = str(source), path.stem, path.parent
        raw = _with_parents(files.read_mapping(path), folder, (path.resolve(),))
    raw = {"name": name, "strategies": _spelled_out(["L", "LR", "ADA", "DAL"], "downstream"), **raw}
    for key, value in (overrides or {}).items():
        assign(raw, key.split("."), value, key)
        _normalise(raw, [Path(), folder])
    recipe = validate(Recipe, raw, origin)
    check_names(recipe, origin)
    return recipe


def _with_parents(raw: dict[str, Any], folder: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    parents = raw.pop("extends", None) or []
    merged: dict[str, Any] = {}
    for parent in parents if isinstance(parents, list) else [parents]:
        path = files.find(str(parent), folder).resolve()
        if path in children:
            raise UserError(f"{path} extends itself. Remove one `extends`.")
        merged = merge(merged, _with_parents(files.read_mapping(path), path.parent, (*children, path)))
    merged.pop("name", None)
    _normalise(raw, [folder])
    return merge(merged, raw)


def _normalise(raw: dict[str, Any], folders: list[Path]) -> None:
    """Spell out the short forms and anchor the paths. What is malformed is left for validation."""
    if isinstance(raw.get("source"), str):
        raw["source"] = {"corpus": raw["source"]}
    corpora = [raw.get("source")]
    if isinstance(targets := raw.get("targets"), dict):
        targets.update({key: {"corpus": name} for key, name in targets.items() if isinstance(name, str)})
        corpora += targets.values()
    for corpus in corpora:
        _anchor(corpus, folders, plugin_key="corpus", path_keys=("path", "adapt"))
    for key, plugin_key in ("upstreams", "upstream"), ("strategies", "downstream"):
        if raw.get(key) is not None:
            raw[key] = _spelled_out(raw[key], plugin_key)
            for entry in raw[key]:
                _anchor(entry, folders, plugin_key=plugin_key)
    if "heads" in raw:
        raw["heads"] = _with_folders(raw["heads"], folders)


def _anchor(entry: Any, folders: list[Path], *, plugin_key: str, path_keys: tuple[str, ...] = ()) -> None:
    """The recipe's own paths become absolute. Which of a plugin's options are paths, only it can tell."""
    if not isinstance(entry, dict):
        return
    entry.update(_with_folders(entry, folders))
    for key in path_keys:
        if isinstance(entry.get(key), str):
            entry[key] = str(absolute(entry[key]))
    if isinstance(plugin := entry.get(plugin_key), str) and registry.is_file(plugin):
        file, _, attribute = plugin.rpartition(":")
        entry[plugin_key] = f"{absolute(_with_folders(file, folders))}:{attribute}"


def _with_folders(value: Any, folders: list[Path]) -> Any:
    if isinstance(value, dict):
        return {key: _with_folders(item, folders) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_folders(item, folders) for item in value]
    if isinstance(value, Path):
        return str(absolute(_with_folders(str(value), folders)))
    if type(value) is str:  # text that has its folders keeps them
        value = RecipeText(value)
        value.folders = [folder.absolute() for folder in folders]
    return value


def _spelled_out(entries: Any, plugin_key: str) -> list[Any]:
    if not isinstance(entries, list):
        entries = [name.strip() for name in entries.split(",")] if isinstance(entries, str) else [entries]
    result = []
    for entry in entries:
        if isinstance(entry, str):
            paper_strategy = plugin_key == "downstream" and entry.upper() in STRATEGIES
            entry = {"name": entry.upper()} if paper_strategy else {plugin_key: entry}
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
