"""Imports what 'module:name' or 'file.py:name' refers to. A user's files are imported anew in each run."""

import sys
from contextlib import suppress
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.util import cache_from_source, module_from_spec
from importlib.util import spec_from_file_location as spec_for
from pathlib import Path
from types import ModuleType
from typing import Any
from uuid import uuid4

from benchmark.support.errors import UserError
from benchmark.support.hashing import digest
from benchmark.support.source import file_digest, helpers_of, is_file, is_users_module, source_file

_PREFIX = "benchmark_plugin_"
_plugin_folders: list[str] = []
_helpers: dict[str, tuple[Path, str]] = {}  # the file and hash of each module that this run's plugins use


@cache
def this_run() -> str:
    """It keeps what a user's code computes apart from all that it computed before."""
    return uuid4().hex


def import_reference(reference: str) -> Any:
    where, _, attribute = reference.rpartition(":")
    return getattr(_import_file(Path(where)) if is_file(reference) else import_module(where), attribute)


def forget_files() -> None:
    """Parts one run from the next."""
    this_run.cache_clear()
    _helpers.clear()
    for name in [name for name in sys.modules if name.startswith(_PREFIX)]:
        del sys.modules[name]


def _search_first(folder: str) -> None:
    """For what a plugin imports from beside it: after the libraries, but before other plugins' folders."""
    if folder in _plugin_folders or folder not in sys.path:
        _plugin_folders[:] = dict.fromkeys([folder, *_plugin_folders])
        sys.path[:] = [entry for entry in sys.path if entry not in _plugin_folders] + _plugin_folders
    invalidate_caches()


def _import_file(path: Path) -> ModuleType:
    # Named by content and compiled from source, so that a notebook sees an edit at once.
    source, helpers = path.read_bytes(), helpers_of(path)
    name = _PREFIX + digest(bytes(path), source, *map(file_digest, helpers.values()))
    if name not in sys.modules:
        spec = spec_for(name, path)
        assert spec
        _renew(helpers, path.parent)
        module = sys.modules[name] = module_from_spec(spec)
        try:
            exec(compile(source, path, "exec"), module.__dict__)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _renew(helpers: dict[str, Path], folder: Path) -> None:
    """An earlier import may hold other code, or data that has changed since."""
    for name in helpers.keys() & _helpers.keys():
        _require_same(name, helpers[name], *_helpers[name])
    packages = {name.partition(".")[0] for name in helpers}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in packages and is_users_module(module):
            del sys.modules[name]
    _search_first(str(folder))
    for name, wanted in helpers.items():
        found = source_file(f"{name}:")
        _require_same(name, wanted, found, file_digest(found) if found else "")
        _helpers[name] = wanted, file_digest(wanted)
        with suppress(OSError):  # Python's bytecode misses an edit of the same size in the same second
            Path(cache_from_source(str(wanted))).unlink()


def _require_same(name: str, wanted: Path, found: Path | None, code: str) -> None:
    """Python knows a module by its name alone, so a local plugin could get another plugin's `helper.py`."""
    if found != wanted and code != file_digest(wanted):
        raise UserError(f"Python's module '{name}' is {found or 'built in'}, not {wanted}. Rename that file.")
