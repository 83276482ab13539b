"""A plugin with its options: small enough to send to a worker, and enough to rebuild it there."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from benchmark.contracts.seeding import seed_all
from benchmark.errors import UserError
from benchmark.hashing import content_digest, digest
from benchmark.plugins import registry
from benchmark.plugins.options import checked, defaults, with_paths
from benchmark.plugins.source import code_digest
from benchmark.plugins.watch import Watch

_classes: dict[tuple[str, str, str, str], Any] = {}  # kept, so that an edit during a run can't reach it


@dataclass(frozen=True)
class Plugin:
    kind: registry.Kind
    name: str
    options: dict[str, Any]  # with the defaults filled in
    code: str  # 'version N' of a built-in plugin, and a hash of any other's source
    contents: dict[str, Any]  # the options, with a hash of its content in place of each path
    variant: str = ""  # of a user's plugin: the store's record of what it reads and how it behaves

    @classmethod
    def resolve(cls, kind: registry.Kind, name: str, options: Mapping[str, Any], where: str) -> Self:
        name = registry.locate(kind, name) if registry.is_file(name) else name
        code = _code(kind, name)
        plugin = _classes[kind, name, code, ""] = registry.load(kind, name)
        options = {**defaults(plugin), **checked(plugin, options, where)}
        return cls(kind, name, options, code, _contents(options))

    @property
    def built_in(self) -> bool:
        return registry.is_built_in(self.kind, self.name)

    @property
    def watch(self) -> Watch:
        return registry.watch_of(self.kind, self.name)

    def watching(self) -> AbstractContextManager[None]:
        return nullcontext() if self.built_in else self.watch.watching(self.paths())

    def load(self) -> Any:
        """The class."""
        key = self.kind, self.name, self.code, self.variant
        if key not in _classes:
            if _code(self.kind, self.name) != self.code:
                raise UserError(f"The code of the {self.kind} '{self.name}' has changed since the run began.")
            _classes[key] = registry.load(self.kind, self.name)
        return _classes[key]

    def build(self) -> Any:
        plugin = self.load()
        if digest(_contents(self.options)) != digest(self.contents):
            raise UserError(f"A file in the options of '{self.name}' has changed since the run began.")
        seed_all(0)  # it may have random weights of its own
        return plugin(**self.options)

    def paths(self) -> list[Path]:
        """The files and folders that its options name."""
        found: list[Path] = []
        with_paths(self.options, found.append)
        return found

    def identity(self) -> dict[str, Any]:
        """All that decides what it computes, under names that a user can read."""
        options = {f"option {name}": value for name, value in self.contents.items()}
        if self.built_in:
            return {self.kind: f"{self.name}, {self.code}", **options}
        return {"its code": self.code, "its data or behaviour": Path(self.variant).name, **options}

    def key(self) -> str:
        return digest(self.identity())


def _contents(options: dict[str, Any]) -> dict[str, Any]:
    return dict(with_paths(options, lambda path: content_digest(path) if path.exists() else "absent"))


def _code(kind: registry.Kind, name: str) -> str:
    if registry.is_built_in(kind, name):
        return f"version {registry.load(kind, name).version}"
    return code_digest(registry.locate(kind, name))
