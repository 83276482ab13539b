"""Finds and parses recipe files, within bounds, since anchors and `extends` can expand without end."""

import os
import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from benchmark.plugins import registry
from benchmark.plugins.notebook import is_plugin_class
from benchmark.support.errors import UserError, suggest

MAX_FILES, MAX_BYTES, MAX_VALUES, MAX_DEPTH = 50, 100_000, 10_000, 20
_CHARACTERS_PER_VALUE = 100
_TEXT, _FLOAT, _NULL = (f"tag:yaml.org,2002:{name}" for name in ("str", "float", "null"))
_EXPONENT = re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+")
_OCTAL_OR_TIME = re.compile(r"[-+]?(0[\d_]+|\d[\d_]*:[\d:._]+)")


@dataclass
class Tally:
    """What has been read so far of one recipe, with all that it extends."""

    origin: str
    files: int = 0
    bytes: int = 0
    values: int = 0

    def add_file(self, size: int) -> None:
        self.files += 1
        self.bytes += size
        if self.files > MAX_FILES:
            raise UserError(f"{self.origin}: `extends` reads over {MAX_FILES} files. Name each parent once.")
        if self.bytes > MAX_BYTES:
            raise UserError(f"{self.origin}: over {MAX_BYTES:,} bytes of YAML. Is this the right file?")

    def add_value(self, value: object, depth: int) -> None:
        self.values += 1 + (len(value) // _CHARACTERS_PER_VALUE if isinstance(value, str) else 0)
        if self.values > MAX_VALUES:
            raise UserError(
                f"{self.origin}: over {MAX_VALUES:,} keys and values, once it is written out. "
                "Look for a very long list, or for anchors that repeat one another."
            )
        if depth > MAX_DEPTH:
            raise UserError(
                f"{self.origin}: nested over {MAX_DEPTH} levels deep. Look for a value that contains itself."
            )


class _Loader(yaml.SafeLoader):
    """Keys and names stay as typed (`no`, `1.10`), and a repeated key is an error, not an overwrite."""

    def __init__(self, text: str | bytes, tally: Tally) -> None:
        super().__init__(text)
        self.tally, self.depth = tally, 0
        self.as_written = Tally(tally.origin, values=tally.values)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """YAML 1.1 takes 1e-3 for text, 010 for 8 and 12:00 for 720."""
        if kind is yaml.ScalarNode and implicit[0]:
            if _EXPONENT.fullmatch(value):
                return _FLOAT
            if _OCTAL_OR_TIME.fullmatch(value):
                return _TEXT
        return super().resolve(kind, value, implicit)

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.as_written.add_value(None, self.depth)  # parsing is slow, so don't wait for its end
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        self._check(node, 0)
        return super().construct_document(node)

    def _check(self, node: yaml.Node, depth: int) -> None:
        """Counts an anchor at each use, before anything is built from it."""
        self.tally.add_value(node.value, depth)
        if isinstance(node, yaml.SequenceNode):
            for item in node.value:
                self._check(item, depth + 1)
        elif isinstance(node, yaml.MappingNode):
            _keep_names_as_typed(node)
            for key, value in node.value:
                self._check(key, depth + 1)
                self._check(value, depth + 1)


def _keep_names_as_typed(mapping: yaml.MappingNode) -> None:
    seen = set()
    for key, value in mapping.value:
        if not isinstance(key, yaml.ScalarNode) or key.value == "<<":
            continue
        if key.value in seen:
            raise yaml.MarkedYAMLError(None, None, f"'{key.value}' appears twice", key.start_mark)
        seen.add(key.value)
        key.tag = _TEXT
        if key.value in ("name", "description") and isinstance(value, yaml.ScalarNode) and value.tag != _NULL:
            value.tag = _TEXT


def plain(value: Any, tally: Tally, depth: int = 0) -> Any:
    """A copy made of dicts and lists, in which nothing is shared: changing one entry changes no other."""
    tally.add_value(value, depth)
    if isinstance(value, Mapping):
        tally.values += len(value)
        return {key: plain(item, tally, depth + 1) for key, item in value.items()}
    if is_plugin_class(value):
        return registry.name_of(value)
    if is_plugin_class(type(value)):
        name = type(value).__name__
        raise UserError(
            f"{tally.origin}: give the class {name}, not {name}(), and its options as keys beside it."
        )
    from_numpy = type(value).__module__ == "numpy" and hasattr(value, "tolist")
    if isinstance(value, list | tuple | range | deque | Iterator) or (from_numpy and value.ndim):
        return [plain(item, tally, depth + 1) for item in value]
    return value.tolist() if from_numpy else value


def parse(text: str | bytes, origin: str, tally: Tally | None = None) -> Any:
    tally = tally or Tally(origin)
    tally.add_file(len(text))
    try:
        content = _Loader(text, tally).get_single_data()
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{origin}{line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise UserError(f"{origin}: not valid YAML in UTF-8: {error}") from None
    except (ValueError, LookupError, AttributeError) as error:  # how PyYAML fails on `!!bool maybe`
        raise UserError(
            f"{origin}: not valid YAML: a date or a tagged value is malformed ({error})."
        ) from None
    return plain(content, Tally(origin))


def read_mapping(path: Path, tally: Tally | None = None) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Can't read {path}: {error.strerror}.") from None
    content = parse(text, str(path), tally)
    if not isinstance(content, dict):
        raise UserError(f"{path}: expected lines of the form `key: value`.")
    return content


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("benchmark_recipes"))).glob("*.yaml"))}


def find(name: str | Path, folder: Path) -> Path:
    """A file, relative to `folder`, or else a shipped recipe by its name."""
    path = folder / os.path.expanduser(name)  # noqa: PTH111
    if os.path.isfile(path):  # noqa: PTH113, as Path's own methods raise on an overlong name or unknown ~user
        return path
    recipes = shipped()
    if str(name) in recipes:
        return recipes[str(name)]
    raise UserError(f"There is no file {path}, and no shipped recipe '{name}'. {suggest(path.stem, recipes)}")
