"""The models in the store: what tells them apart, what they take, and pruning them."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from rich.filesize import decimal
from tabulate import tabulate

from benchmark.store.entries import Store
from benchmark.support.errors import UserError, suggest
from benchmark.support.escape import plain_text
from benchmark.support.files import files_under, read_json
from benchmark.support.hashing import digest

_FINETUNED_PARTS = ("weights", "partial")
_BESIDE = {
    "audio": "audio checks",
    "synthetic": "synthetic corpora",
    "tables": "saved DataFrames",
    "slurm-logs": "Slurm logs",
}


@dataclass(frozen=True)
class StoredModel:
    folder: Path
    name: str
    used: float
    inputs: dict[str, Any]  # all that decides it; release 0.1.0 kept none

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def id(self) -> str:
        return self.key[:8]

    @property
    def finetuned(self) -> bool:
        return any((self.folder / part).exists() for part in _FINETUNED_PARTS)


def stored_models(store: Store) -> list[StoredModel]:
    """The last used first."""
    models = []
    for folder in store.root.iterdir():
        if re.fullmatch("[0-9a-f]{32}", folder.name):
            try:
                about = read_json(folder / "about.json")
                models.append(StoredModel(folder, about["name"], about["used"], about.get("inputs", {})))
            except (OSError, ValueError, KeyError):
                models.append(StoredModel(folder, "?", folder.stat().st_mtime, {}))
    return sorted(models, key=lambda model: -model.used)


def differing(*inputs: dict[str, Any]) -> list[str]:
    """The names whose values are not the same in all. As in a key, 16 is not 16.0."""
    names = dict.fromkeys(name for each in inputs for name in each)
    return [name for name in names if len({digest(each.get(name)) for each in inputs}) > 1]


def shown(value: Any) -> str:
    """With hashes cut short."""
    return "unset" if value is None else re.sub(r"\b([0-9a-f]{8})[0-9a-f]{24,}\b", r"\1", str(value))


def describe_store(store: Store) -> str:
    models, rows = stored_models(store), []
    for model in models:
        used = decimal(_size(model.folder / "derived")), decimal(_finetuned_bytes(model))
        rows.append((model.id, plain_text(model.name), f"{_idle_days(model):.0f} days", *used))
    headers = ["id", "model", "unused for", "features, heads", "fine-tuned"]
    table = (
        tabulate(rows, headers, disable_numparse=True).replace(" 0 bytes", " -") if rows else "It is empty."
    )
    sizes = {name: _size(store.root.parent / name) for name in _BESIDE}
    beside = ", ".join(f"{_BESIDE[name]} {decimal(size)}" for name, size in sizes.items() if size)
    heading = f"{store.root}: {decimal(_size(store.root))}" + (f"\nBeside it: {beside}" if beside else "")
    return "\n\n".join([heading, table, *_namesakes(models)])


def _namesakes(models: list[StoredModel]) -> Iterator[str]:
    """For each name that several models have, what each has that the others don't."""
    for name in dict.fromkeys(model.name for model in models):
        if len(alike := [model for model in models if model.name == name]) < 2:
            continue
        apart = differing(*(model.inputs for model in alike if model.inputs))
        lines = [f"The models called {name}:"]
        for model in alike:
            own = ", ".join(f"{key} {shown(model.inputs.get(key))}" for key in apart) or "from this release"
            lines.append(f"  {model.id}  {own if model.inputs else 'from release 0.1.0'}")
        yield "\n".join(map(plain_text, lines))


def prune(store: Store, unused_days: float | None, finetuned: Sequence[str]) -> str:
    """Remove what can be recomputed. Fine-tuned weights go only when named, and then nothing else does."""
    with store.lock("prune"):
        _refuse_while_running(store)
        models, before = stored_models(store), _size(store.root)
        for model in [model for name in finetuned for model in _named(models, name)]:
            store.remove(model.key)
        if unused_days is not None or not finetuned:
            for model in models:
                if _idle_days(model) >= (unused_days or 0):
                    store.remove(f"{model.key}/derived" if _finetuned_bytes(model) else model.key)
        for leftover in (store.root / "staging").glob("*"):
            store.remove(f"staging/{leftover.name}")
        kept = decimal(sum(map(_finetuned_bytes, stored_models(store))))
        return f"Freed {decimal(before - _size(store.root))}. Fine-tuned weights still take {kept}."


def _named(models: list[StoredModel], name: str) -> list[StoredModel]:
    """A name stands for the fine-tunings of all seeds, and of all runs that made them afresh."""
    tuned = [model for model in models if _finetuned_bytes(model)]
    found = [m for m in tuned if name in (m.id, m.name, m.name.rpartition(" (fine-tuned")[0])]
    if not found:
        raise UserError(f"The store has no fine-tuned model '{name}'. See `benchmark cache` for the names.")
    apart = set(differing(*(model.inputs for model in found)))
    if len(found) > 1 and not (apart and apart <= {"finetune.seed", "the run", "tuner: the run"}):
        raise UserError(f"Several models are called '{name}'. {suggest('', [m.id for m in found])}")
    return found


def _refuse_while_running(store: Store) -> None:
    for mark in (store.root / "running").glob("*"):
        try:
            with FileLock(mark, timeout=0):
                mark.unlink(missing_ok=True)
        except Timeout:
            raise UserError(f"A run is using the store at {store.root}. Prune when it has ended.") from None


def _idle_days(model: StoredModel) -> float:
    return (time.time() - model.used) / 86_400


def _finetuned_bytes(model: StoredModel) -> int:
    return sum(_size(model.folder / part) for part in _FINETUNED_PARTS)


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in files_under(folder))
