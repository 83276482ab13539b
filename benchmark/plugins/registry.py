"""Finds plugins by entry point or by 'file.py:Class', and imports one only when it is used."""

import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, Literal

import benchmark
from benchmark.plugins import notebook
from benchmark.support.errors import BrokenPlugin, UserError, suggest
from benchmark.support.hashing import digest
from benchmark.support.importing import import_reference
from benchmark.support.source import code_digest, is_file, located

Kind = Literal["upstream", "downstream", "tuner", "corpus"]
GROUPS: dict[Kind, str] = {
    "upstream": "benchmark.upstreams",
    "downstream": "benchmark.downstreams",
    "tuner": "benchmark.tuners",
    "corpus": "benchmark.corpora",
}
_BASES = {"upstream": "Upstream", "downstream": "Downstream", "tuner": "Tuner", "corpus": "Reader"}


@cache
def installed(kind: Kind) -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for point in entry_points(group=GROUPS[kind]):
        found.setdefault(point.name, []).append(point)
    return found


def locate(kind: Kind, name: str) -> str:
    """'module:Class' or '/absolute/file.py:Class'."""
    if not isinstance(name, str):
        raise UserError(f"Give the {kind} as a name, a class or 'file.py:Class', not as {name!r}.")
    if notebook.is_reference(name):
        return notebook.require(name)
    if is_file(name):
        file, _, attribute = name.rpartition(":")
        path = Path(file).expanduser().resolve()
        if not path.is_file():
            raise UserError(f"The {kind} '{name}' needs the file {path}, which does not exist.")
        return f"{path}:{attribute}"
    if name.endswith(".py"):
        raise UserError(f"The {kind} '{name}' names no class. Write it as {name}:ClassName.")
    points = installed(kind).get(name)
    if not points:
        raise UserError(f"Unknown {kind} '{name}'. {suggest(name, installed(kind))}")
    # A stranger's plugin can't displace a built-in one.
    points = [*filter(_is_ours, points)] or points
    if len({point.value for point in points}) > 1:
        owners = " and ".join(point.dist.name for point in points if point.dist)
        raise UserError(f"The {kind} '{name}' is registered by both {owners}. Uninstall one.")
    return points[0].value


def name_of(plugin: type) -> str:
    """The name that a class is installed under, or else a reference that holds in this process."""
    points = (point for kind in GROUPS for found in installed(kind).values() for point in found)
    own = (point.name for point in points if _refers_to(point, plugin))
    return next(own, None) or notebook.reference_to(plugin)


def _refers_to(point: EntryPoint, plugin: type) -> bool:
    return getattr(sys.modules.get(point.module), point.attr or "", None) is plugin


def code_of(kind: Kind, name: str) -> str:
    """'version N' of a built-in plugin, and a hash of any other's code."""
    if is_built_in(kind, name):
        return f"version {load(kind, name).version}"
    return digest(name) if notebook.is_reference(name) else code_digest(locate(kind, name))


@cache
def is_built_in(kind: Kind, name: str) -> bool:
    return any(map(_is_ours, installed(kind).get(name, [])))


def load(kind: Kind, name: str) -> Any:
    """The plugin's class."""
    reference = locate(kind, name)
    try:
        plugin = import_reference(reference)
    except (Exception, SystemExit) as error:
        raise BrokenPlugin(f"The {kind} '{name}' can't be imported: {located(error)}") from error
    if not (isinstance(plugin, type) and issubclass(plugin, getattr(benchmark, _BASES[kind]))):
        raise BrokenPlugin(f"The {kind} '{name}' must be a subclass of benchmark.{_BASES[kind]}.")
    return plugin


def _is_ours(point: EntryPoint) -> bool:
    return bool(point.dist and point.dist.name == "ser-benchmark")
