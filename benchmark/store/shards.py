"""Pooled features on disk, in shards, found by the clips' content."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

from benchmark.store.entries import Store
from benchmark.support.errors import UserError


def shard_entry(extraction: str, name: str, last_only: bool) -> str:
    return f"{extraction}/features/{'last' if last_only else 'all'}-{name}"


def write_shard(store: Store, entry: str, keys: np.ndarray, pooled: np.ndarray) -> None:
    with store.writing(entry) as folder:
        np.save(folder / "keys.npy", keys)
        # As (statistic, layer, clip, width): one layer is one contiguous read.
        np.save(folder / "pooled.npy", np.ascontiguousarray(pooled.transpose(1, 2, 0, 3)))


class Shards:
    """The clips that one model's intact shards hold."""

    def __init__(self, store: Store, extraction: str, last_only: bool) -> None:
        entries = store.entries_in(f"{extraction}/features")
        self.entries = [entry for entry in entries if last_only or Path(entry).name.startswith("all-")]
        self._pooled = cache(lambda shard: store.file(self.entries[shard], "pooled.npy"))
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
        """One layer, counted from the top (-1 is the last), as (clips, width)."""
        values = np.empty((len(places), width), np.float32)
        order = np.argsort(places[:, 0], kind="stable")
        shards, starts = np.unique(places[order, 0], return_index=True)
        for shard, rows in zip(shards, np.split(order, starts[1:]), strict=False):
            pooled = np.load(self._pooled(shard), mmap_mode="r")
            values[rows] = pooled[statistic, layer][places[rows, 1]]
        return values
