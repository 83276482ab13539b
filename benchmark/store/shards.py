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


def write_shard(store: Store, entry: str, keys: np.ndarray, pooled: np.ndarray, exact: bool) -> None:
    """Unless `exact`, it keeps float16, which is off by 1/2048 of a value's distance from the median."""
    with store.writing(entry) as folder:
        np.save(folder / "keys.npy", keys)
        if not exact:
            # A feature may be far larger than its spread between clips, or than float16 can hold.
            centre = np.median(pooled, axis=0)
            scale = np.abs(pooled - centre).max(axis=0).clip(min=1e-30)
            np.save(folder / "scales.npy", np.stack([centre, scale], axis=2))
            pooled = ((pooled - centre) / scale).astype(np.float16)
        # As (statistic, layer, clip, width): one layer is one contiguous read.
        np.save(folder / "pooled.npy", np.ascontiguousarray(pooled.transpose(1, 2, 0, 3)))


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
                centre, scale = np.load(self._file(shard, "scales.npy"), mmap_mode="r")[statistic, layer]
                own = centre + scale * own
            values[rows] = own
        return values
