"""Finds the files that a user's plugin reads, other than its source and those that its options name."""

import ast
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from benchmark.hashing import content_digest
from benchmark.home import cache_folder
from benchmark.plugins.source import imported_names, is_ours, parsed, source_files

_opening: list[list[tuple[str, bool]]] = []  # for each watch under way: the path, and whether to write it


@dataclass
class Watch:
    """What this process has seen of one plugin."""

    reference: str
    folder: Path  # where its file or its package lies
    shipped: frozenset[Path]  # the files that were installed with it
    read: dict[Path, str] = field(default_factory=dict)  # with the digest that each had at first
    written: set[Path] = field(default_factory=set)

    @contextmanager
    def watching(self, ignored: Iterable[Path] = ()) -> Iterator[None]:
        _install_hook()
        opened: list[tuple[str, bool]] = []
        modules_before = set(sys.modules)
        _opening.append(opened)
        try:
            yield
        finally:
            _opening.pop()
            self._note(opened, set(sys.modules) - modules_before, list(ignored))

    def digests(self) -> dict[str, str]:
        """Of the files that it has read, as they are now."""
        return {self.name_of(file): content_digest(file) for file in self.read if file.is_file()}

    def name_of(self, file: Path) -> str:
        return Path(os.path.relpath(file, self.folder)).as_posix()

    def file_of(self, name: str) -> Path:
        return Path(os.path.normpath(self.folder / name))

    def forget_if_outdated(self) -> None:
        """Its modules may hold what they read earlier, so after a change they must be imported again."""
        inputs = {file: first for file, first in self.read.items() if file not in self.written}
        if all(file.is_file() and content_digest(file) == first for file, first in inputs.items()):
            return
        own = {str(file) for file in (*source_files(self.reference), *inputs) if not is_ours(file)}
        for name in list(sys.modules):
            if _file_of(name) in own:
                del sys.modules[name]
        self.read.clear()

    def _note(self, opened: list[tuple[str, bool]], new_modules: set[str], ignored: list[Path]) -> None:
        sources = source_files(self.reference)
        paths = {(Path(path), writes) for path, writes in set(opened) if not path.endswith((".py", ".pyc"))}
        paths |= {(Path(file), False) for file in map(_file_of, new_modules) if file}
        self.written |= {path for path, writes in paths if writes and self._is_beside(path)}
        found = {path for path, writes in paths if not writes and self._is_beside(path)}
        # Modules of the user's that lie elsewhere, such as on PYTHONPATH.
        helpers = {Path(file) for source in sources for file in map(_file_of, imported_names(source)) if file}
        found |= {file for file in helpers if self._is_users(file)}
        # Python doesn't hear of a file that a library such as safetensors opens.
        found |= {file for source in sources if not is_ours(source) for file in _named_in(source)}
        for file in found - set(sources) - set(self.read):
            if file.is_file() and not any(map(file.is_relative_to, ignored)):
                self.read[file] = content_digest(file)

    def _is_beside(self, path: Path) -> bool:
        if not path.is_relative_to(self.folder) or path.is_relative_to(cache_folder()):
            return False
        hidden = any(part.startswith((".", "__pycache__")) for part in path.relative_to(self.folder).parts)
        return not hidden and self._is_users(path)

    def _is_users(self, path: Path) -> bool:
        installed = {"site-packages", "dist-packages"} & set(path.parts)
        in_library = installed or path.is_relative_to(sysconfig.get_path("stdlib"))
        return not is_ours(path) and (path in self.shipped or not in_library)


def _named_in(source: Path) -> Iterator[Path]:
    """The files that its text names, as 'gain.txt' or as 'data' / 'gain.txt', if it looks beside itself."""
    nodes = list(ast.walk(parsed(source)))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    names = [text for text in texts if Path(text).suffix]
    paths = [name for name in names if os.path.isabs(name)]  # noqa: PTH117
    if any(isinstance(node, ast.Name) and node.id == "__file__" for node in nodes):
        folders = filter(os.path.isdir, (source.parent / text for text in {"", *texts} - {"/", ".."}))
        paths += [os.path.normpath(folder / name) for folder in folders for name in names]
    return map(Path, filter(os.path.isfile, paths))


def _file_of(module: str) -> str | None:
    return getattr(sys.modules.get(module), "__dict__", {}).get("__file__")


@cache
def _install_hook() -> None:
    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _opening and not isinstance(arguments[0], int):
            path, _, flags = arguments
            _opening[-1].append((os.path.abspath(os.fsdecode(path)), bool(flags & (os.O_WRONLY | os.O_RDWR))))  # noqa: PTH100

    sys.addaudithook(on_event)
