"""Pooled features on disk, in shards, found by the clips' content."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

from benchmark.contracts.upstream import Layers
from benchmark.store.entries import Store
from benchmark.support.errors import UserError


def shard_entry(extraction: str, name: str, layers: Layers) -> str:
    return f"{extraction}/features/{layers}-{name}"


def _holds(entry: str, wanted: Layers) -> bool:
    held = Path(entry).name.partition("-")[0]
    if held.isdigit() and isinstance(wanted, int):
        return int(held) >= wanted
    return held in ("all", wanted)


def write_shard(
    store: Store, entry: str, keys: np.ndarray, pooled: np.ndarray, centre: np.ndarray | None = None
) -> None:
    """Given some fixed clip's features as `centre`, it keeps each distance from those, in float16.

    Features may be far larger than their spread between clips, so the values themselves need more bits.
    """
    with store.writing(entry) as folder:
        np.save(folder / "keys.npy", keys)
        if centre is not None:
            distances = (pooled - centre) / _unit(centre)
            if np.abs(distances).max() < np.finfo(np.float16).max:
                np.save(folder / "centre.npy", centre)
                pooled = distances.astype(np.float16)
        # As (statistic, layer, clip, width): one layer is one contiguous read.
        np.save(folder / "pooled.npy", np.ascontiguousarray(pooled.transpose(1, 2, 0, 3)))


def _unit(centre: np.ndarray) -> np.ndarray:
    return np.abs(centre).max(axis=-1, keepdims=True).clip(min=1e-12)


class Shards:
    """The clips that one model's intact shards hold these layers of."""

    def __init__(self, store: Store, extraction: str, layers: Layers) -> None:
        entries = store.entries_in(f"{extraction}/features")
        self.entries = [entry for entry in entries if _holds(entry, layers)]
        self._file = cache(lambda shard, name: store.file(self.entries[shard], name))
        self.places: dict[bytes, tuple[int, int]] = {}
        for shard, entry in enumerate(self.entries):
            for row, key in enumerate(np.load(store.file(entry, "keys.npy")).tolist()):
                self.places.setdefault(key, (shard, row))

    def locate(self, keys: Iterable[bytes]) -> np.ndarray:
        """The (shard, row) of each clip."""
        try:
            return np.array([self.places[key] for key in keys]).reshape(-1, 2)
        except KeyError:
            raise UserError("Features vanished from the store. Run the command again.") from None

    def read(self, places: np.ndarray, statistic: int, layer: int, width: int) -> np.ndarray:
        """One layer, by its index in the shards, as (clips, width)."""
        values = np.empty((len(places), width), np.float32)
        order = np.argsort(places[:, 0], kind="stable")
        shards, starts = np.unique(places[order, 0], return_index=True)
        for shard, rows in zip(shards, np.split(order, starts[1:]), strict=False):
            own = np.load(self._file(shard, "pooled.npy"), mmap_mode="r")[statistic, layer][places[rows, 1]]
            if own.dtype == np.float16:
                centre = np.load(self._file(shard, "centre.npy"), mmap_mode="r")[statistic, layer]
                own = centre + _unit(centre) * own
            values[rows] = own
        return values
