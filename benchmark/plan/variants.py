"""Tells apart what one piece of a user's code computes with different data.

A plugin's source doesn't show the files that it reads, or what a library does for it. So the store keeps
sightings of it: the files that it read, and what it made of a probe. A variant is the sightings that belong
together. While they all still hold, its results are reused; otherwise a new variant begins.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from safetensors.torch import load_file

from benchmark.compute.predict import HEAD_WEIGHTS
from benchmark.compute.probes import HEAD_PROBE, alike, head_is_unchanged, probe_upstream
from benchmark.hashing import content_digest, digest
from benchmark.plugins.plugin import Plugin
from benchmark.store.entries import Store

Probe = list[list[float]]


class Sighting(BaseModel):
    folder: str
    read: dict[str, str]  # each file's digest, by its path from the folder
    written: list[str]
    at_work: bool = False  # in a step, where it reads all that it needs
    probe: Probe | None = None  # an upstream's
    head: str | None = None  # the entry of a downstream's head, which has a probe of its own


def known(store: Store, plugin: Plugin, revision: str = "") -> list[str]:
    folder = _folder(plugin, revision)
    return [f"{folder}/{path.name}" for path in sorted((store.root / folder).glob("*"))]


def identified(store: Store, plugin: Plugin, revision: str = "") -> Plugin:
    """The plugin with its variant. `revision` identifies an upstream's weights."""
    if plugin.built_in:
        return plugin
    earlier, probe = known(store, plugin, revision), cache(lambda: _probe(plugin))
    probe()
    for variant in earlier:
        seen = _sightings(store, variant)
        # A copy in another folder may yet read other files, unless we know all that it reads.
        comparable = any(each.at_work or each.folder == str(plugin.watch.folder) for each in seen)
        if comparable and _holds(store, plugin, seen, probe):
            return replace(plugin, variant=variant)
    name = digest(str(plugin.watch.folder), plugin.watch.digests(), earlier)
    plugin = replace(plugin, variant=f"{_folder(plugin, revision)}/{name}")
    record(store, plugin, probe=probe())
    return plugin


def still_holds(store: Store, plugin: Plugin) -> bool:
    """Whether it reads and behaves as it did when its variant was seen."""
    seen = _sightings(store, plugin.variant)
    return bool(seen) and _holds(store, plugin, seen, cache(lambda: _probe(plugin)))


def data_files(store: Store, plugin: Plugin) -> list[Path]:
    return sorted({plugin.watch.file_of(name) for name, _ in _inputs(_sightings(store, plugin.variant))})


def record(store: Store, plugin: Plugin, **details: Any) -> None:
    """Adds what this process has seen of the plugin to its variant."""
    if plugin.variant:
        watch = plugin.watch
        written = sorted(map(watch.name_of, watch.written))
        read = {name: content for name, content in watch.digests().items() if name not in written}
        sighting = Sighting(folder=str(watch.folder), read=read, written=written, **details).model_dump()
        if not store.has(entry := f"{plugin.variant}/{digest(sighting)}"):
            store.write(entry, sighting)


@contextmanager
def at_work(store: Store, plugin: Plugin | None) -> Iterator[None]:
    """Records what the plugin reads in a step, even in one that fails after storing some results."""
    if not plugin or plugin.built_in:
        yield
        return
    try:
        with plugin.watching():
            yield
    finally:
        record(store, plugin, at_work=True)


def _folder(plugin: Plugin, revision: str) -> str:
    return f"plugins/{digest(replace(plugin, variant='').key(), revision)}"


def _sightings(store: Store, variant: str) -> list[Sighting]:
    """None at all if one was lost, since that one might not hold."""
    entries = [f"{variant}/{path.name}" for path in sorted((store.root / variant).glob("*"))]
    return [Sighting(**store.read(entry)) for entry in entries] if all(map(store.has, entries)) else []


def _inputs(seen: list[Sighting]) -> set[tuple[str, str]]:
    """A file that the plugin writes, such as a log, is no input."""
    written = {name for each in seen for name in each.written}
    return {(name, content) for each in seen for name, content in each.read.items() if name not in written}


def _probe(plugin: Plugin) -> Probe | None:
    with plugin.watching():
        built = plugin.build()
        return probe_upstream(built) if plugin.kind == "upstream" else None


def _holds(store: Store, plugin: Plugin, seen: list[Sighting], probe: Callable[[], Probe | None]) -> bool:
    for name, content in _inputs(seen):
        file = plugin.watch.file_of(name)
        if not file.is_file() or content_digest(file) != content:
            return False
    if not all(alike(probe(), each.probe) for each in seen if each.probe):
        return False
    heads = (each.head for each in seen if each.head and store.has(each.head))
    if head := next((head for head in heads if (store.root / head / HEAD_PROBE).exists()), None):
        weights = load_file(store.file(head, HEAD_WEIGHTS))
        return head_is_unchanged(plugin.build(), weights, store.file(head, HEAD_PROBE))
    return True
