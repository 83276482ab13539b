"""Imports what 'module:name' or 'file.py:name' refers to."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module, invalidate_caches
from importlib.util import module_from_spec
from importlib.util import spec_from_file_location as spec_for
from pathlib import Path
from types import ModuleType
from typing import Any

from benchmark.support.hashing import digest
from benchmark.support.source import check_imports, is_file, modules_from

_PREFIX = "benchmark_plugin_"
_plugin_folders: list[str] = []


def import_reference(reference: str) -> Any:
    where, _, attribute = reference.rpartition(":")
    return getattr(_import_file(Path(where)) if is_file(reference) else import_module(where), attribute)


def forget_files() -> None:
    for name in [name for name in sys.modules if name.startswith(_PREFIX)]:
        del sys.modules[name]


@contextmanager
def hiding_modules(files: Iterable[Path]) -> Iterator[None]:
    """Within this, it is as if these files had not been imported."""
    hidden = {name: sys.modules.pop(name) for file in set(files) for name in modules_from(file)}
    try:
        yield
    finally:
        sys.modules.update(hidden)


def _search_first(folder: str) -> None:
    """For what a plugin imports from beside it: after the libraries, but before other plugins' folders."""
    if folder in _plugin_folders or folder not in sys.path:
        _plugin_folders[:] = dict.fromkeys([folder, *_plugin_folders])
        sys.path[:] = [entry for entry in sys.path if entry not in _plugin_folders] + _plugin_folders
        invalidate_caches()


def _import_file(path: Path) -> ModuleType:
    # Named by content and compiled from source, so that a notebook sees an edit at once.
    source = path.read_bytes()
    name = _PREFIX + digest(bytes(path), source)
    if name not in sys.modules:
        spec = spec_for(name, path)
        assert spec
        _search_first(str(path.parent))
        check_imports(path)
        module = sys.modules[name] = module_from_spec(spec)
        try:
            exec(compile(source, path, "exec"), module.__dict__)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
