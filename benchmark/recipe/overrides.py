"""Changes to a recipe: `--set KEY=VALUE`, and the merge behind both it and `extends`."""

from collections.abc import Mapping
from typing import Any

from benchmark.recipe.label_keys import as_list
from benchmark.recipe.yaml_files import Tally, parse, plain
from benchmark.support.errors import UserError, suggest

Overrides = Mapping[str, Any] | list[tuple[str, Any]]  # as pairs, a key may come twice
REPLACE = "_replace"  # true in a mapping that is not to be merged
UNSET = object()  # a null that found nothing to remove, kept until its key's spelling is checked


def is_null(value: Any) -> bool:
    return value is None or value is UNSET


def with_nulls(value: Any) -> Any:
    """For settings that inherit nothing, where a null is just a value."""
    if isinstance(value, dict):
        return {key: with_nulls(item) for key, item in value.items()}
    return None if value is UNSET else value


def merge(base: Any, change: Any) -> Any:
    """Mappings merge key by key, anything else is replaced, and null removes a key."""
    if not (isinstance(base, dict) and isinstance(change, dict)) or change.get(REPLACE) is True:
        return change
    merged = dict(base)
    for key, value in change.items():
        _merge_key(merged, key, value)
    return merged


def _merge_key(mapping: dict[str, Any], key: str, value: Any) -> None:
    if not is_null(value):
        mapping[key] = merge(mapping.get(key), value)
    elif mapping.pop(key, UNSET) is UNSET:
        mapping[key] = UNSET


def parse_assignment(assignment: str) -> tuple[str, Any]:
    key, equals, value = assignment.partition("=")
    if not (key.strip() and equals and value.strip()):
        raise UserError(f"--set {assignment}: write KEY=VALUE, such as finetune.epochs=2.")
    return key.strip(), parse(value, f"--set {key}")


def assign(raw: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key. A list's entry is addressed by its name or position, and all entries by `*`."""
    adds, key = key.endswith("+"), key.removesuffix("+").strip()
    if key == "extends":
        raise UserError("--set extends: only a recipe can name its parents. Write `extends` there.")
    *parents, last = key.split(".")
    tally = Tally(f"--set {key}")
    tally.add_value(key, len(parents))
    value = plain(value, Tally(tally.origin))  # an iterator can be read only once
    nodes: list[Any] = [raw]
    for part in parents:
        nodes = [_child(node, place) for node in nodes for place in _places(node, part, key)]
    for node in nodes:
        for place in reversed(_places(node, last, key)):
            copy = plain(value, tally, len(parents) + 1)
            if adds:
                node[place] = _added(node.get(place) if isinstance(node, dict) else node[place], copy, key)
            elif isinstance(node, dict):
                _merge_key(node, place, copy)
            elif value is None:
                del node[place]
            else:
                node[place] = copy if _is_another_entry(node[place], copy) else merge(node[place], copy)


def _added(old: Any, new: Any, key: str) -> Any:
    """`KEY+=VALUE`. Either side may be in a list's short forms: names with commas, or one entry alone."""
    if is_null(old):
        raise UserError(f"--set {key}+=: there is no list `{key}` to add to. Give all of it with {key}=.")
    if isinstance(old, dict):  # of corpora, whose keys are their readers' names unless they are given
        return merge(
            old, new if isinstance(new, dict) else {str(n).rpartition(":")[2]: n for n in _listed(new)}
        )
    return _listed(old) + _listed(new)


def _listed(value: Any) -> list[Any]:
    return entries if isinstance(entries := as_list(value), list) else [value]


def _child(node: Any, place: Any) -> Any:
    if isinstance(node, dict) and is_null(node.get(place)):
        node[place] = {}
    return node[place]


def _is_another_entry(entry: Any, change: Any) -> bool:
    """Merged, it would inherit a checkpoint or `finetune` that was meant for something else."""
    if not (isinstance(entry, dict) and isinstance(change, dict)):
        return True
    return any(key in change and change[key] != entry.get(key) for key in ("name", "upstream", "downstream"))


def _places(node: Any, part: str, key: str) -> list[Any]:
    if isinstance(node, dict):
        return (
            [name for name in node if name != REPLACE and node[name] is not UNSET] if part == "*" else [part]
        )
    if not isinstance(node, list):
        raise UserError(f"--set {key}: {node!r} is a single value, with no '{part}' inside.")
    names = [str(entry.get("name") if isinstance(entry, dict) else at) for at, entry in enumerate(node)]
    places = [at for at, name in enumerate(names) if part in (name, "*")]
    if places := places or [at for at in range(len(node)) if part == str(at)]:
        return places
    raise UserError(f"--set {key}: there is no entry '{part}'. {suggest(part, names)}")
