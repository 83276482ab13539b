"""A plugin with its options: small enough to send to a worker, and enough to rebuild it there.

What a plugin reads, or what a library does for it, doesn't show in its source. So one that declares no
`version` gets a new one in each run, and nothing that it computed in an earlier run is reused.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from inspect import signature
from pathlib import Path
from typing import Any, Self

from benchmark.plugins import notebook, registry
from benchmark.plugins.options import checked, defaults, parameters
from benchmark.plugins.paths import with_paths
from benchmark.support.errors import UserError
from benchmark.support.hashing import content_digest, digest
from benchmark.support.importing import forget_files, this_run
from benchmark.support.seeding import seed_all

ONLY_READ = "A plugin may only read what its options name, so have it write elsewhere."


@dataclass(frozen=True)
class Plugin:
    kind: registry.Kind
    name: str
    options: dict[str, Any]  # with the defaults filled in
    code: str  # 'version N' of a built-in plugin, and a hash of any other's source
    contents: dict[str, Any]  # the options, with a hash of its content in place of each path
    version: str | None  # as its own class declares it
    run: str  # identifies this run, if it declares none
    pin: str | None = None  # the option `revision`, kept apart: the weights that it leads to are what counts

    @classmethod
    def resolve(cls, kind: registry.Kind, name: str, options: Mapping[str, Any], where: str) -> Self:
        name = registry.locate(kind, name) if registry.is_file(name) else name
        name = notebook.Travelling(name) if notebook.is_reference(name) else name
        code = registry.code_of(kind, name)
        plugin = _class_of(kind, name, code)
        options = {**defaults(plugin), **checked(plugin, options, where)}
        pin = options.pop("revision") if _can_be_pinned(plugin) else None
        contents = _contents(options)
        # A base class can't vouch for what a subclass reads, and an option of that name is no promise.
        version = None if "version" in options else vars(plugin).get("version")
        if version is None and not registry.is_built_in(kind, name):
            return cls(kind, name, options, code, contents, None, digest(this_run(), name), pin)
        return cls(kind, name, options, code, contents, str(version), "", pin)

    @property
    def built_in(self) -> bool:
        return registry.is_built_in(self.kind, self.name)

    def load(self) -> Any:
        """The class."""
        return _class_of(self.kind, self.name, self.code)

    def build(self) -> Any:
        plugin = self.load()
        seed_all(0)  # it may have random weights of its own
        return plugin(**self.options, **self.pinning)

    def download(self) -> None:
        self.load().download(**self.options, **self.pinning)

    @property
    def pinning(self) -> dict[str, str]:
        return {} if self.pin is None else {"revision": self.pin}

    def pinned_to(self, revision: str) -> Self:
        """Held to those weights, if they are a commit that it can be asked for."""
        is_commit = re.fullmatch("[0-9a-f]{40}", revision)
        return replace(self, pin=revision) if is_commit and _can_be_pinned(self.load()) else self

    def paths(self, option: str | None = None) -> list[Path]:
        """The files and folders that one of its options names, or that all do."""
        found: list[Path] = []
        with_paths(self.options[option] if option else self.options, found.append)
        return found

    def changed_options(self) -> list[str]:
        """Those whose files have changed since it was resolved."""
        now = _contents(self.options)
        return [option for option in now if self.paths(option) and now[option] != self.contents[option]]

    @property
    def afresh(self) -> dict[str, str]:
        """What keeps the results of this run apart from all others. Empty if it declares a version."""
        return {"the run": self.run} if self.run else {}

    def identity(self) -> dict[str, Any]:
        """All that it says of what it computes, under names that a user can read."""
        about: dict[str, Any]
        if self.built_in:  # its only path is a checkpoint, which counts by its revision
            about = {self.kind: f"{self.name}, {self.code}"}
            options = with_paths(self.options, lambda path: "a path")
        else:
            about, options = {"its code": self.code, "its version": self.version}, self.contents
        return {**about, **{f"option {name}": value for name, value in options.items()}}

    def key(self) -> str:
        return digest(self.identity() | self.afresh)


def forget_plugins() -> None:
    """Parts one run from the next. A plugin's files are imported again, as they may read data on import."""
    _imported.cache_clear()
    forget_files()


def _contents(options: dict[str, Any]) -> Any:
    return with_paths(options, lambda path: content_digest(path) if path.exists() else "absent")


def _class_of(kind: registry.Kind, name: str, code: str) -> Any:
    return registry.load(kind, name) if notebook.is_reference(name) else _imported(kind, name, code)


@cache  # so that an edit during a run can't reach it
def _imported(kind: registry.Kind, name: str, code: str) -> Any:
    if registry.code_of(kind, name) != code:
        raise UserError(f"The code of the {kind} '{name}' has changed since the run began.")
    return registry.load(kind, name)


def _can_be_pinned(plugin: Any) -> bool:
    identify = getattr(plugin, "revision", None)
    taken = signature(identify).parameters if callable(identify) else ()
    return "revision" in taken and "revision" in parameters(plugin)
