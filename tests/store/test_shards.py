from itertools import count

import numpy as np
import pytest

from benchmark.store.entries import Store
from benchmark.store.shards import Shards, shard_entry, write_shard

MODELS = map(str, count())


def stored(pooled, centre):
    store, keys, model = Store.open(), np.arange(len(pooled)).astype("S"), next(MODELS)
    write_shard(store, entry := shard_entry(model, "a", "all"), keys, pooled, centre)
    shards = Shards(store, model, "all")
    places, (_, statistics, layers, width) = shards.locate(keys[::-1].tolist()), pooled.shape
    read = [[shards.read(places, s, layer, width) for layer in range(layers)] for s in range(statistics)]
    size = sum(file.stat().st_size for file in (store.root / entry).glob("*.npy"))
    return np.transpose(read, (2, 0, 1, 3))[::-1], size


@pytest.mark.parametrize("seed", range(3))
def test_half_the_bytes_keep_each_feature_within_a_thousandth_of_its_spread(seed):
    rng = np.random.default_rng(seed)
    spread = 10.0 ** rng.uniform(-6, 7, (2, 3, 1))
    drawn = spread * (rng.normal(size=(129, 2, 3, 64)) + rng.uniform(-1000, 1000, 64))
    [centre], pooled = np.split(drawn.astype(np.float32), [1])
    (exact, full), (halved, half) = stored(pooled, None), stored(pooled, centre)
    assert np.array_equal(exact, pooled) and half < 0.53 * full
    assert np.sqrt(np.mean(((halved - pooled) / spread) ** 2, axis=0)).max() < 1e-3
    assert np.array_equal(stored(pooled[5:6], centre)[0], halved[5:6])


def test_what_float16_cannot_hold_is_kept_whole():
    pooled = np.random.default_rng(0).normal(size=(4, 2, 1, 8)).astype(np.float32)
    assert np.array_equal(stored(pooled, 0 * pooled[0])[0], pooled)
