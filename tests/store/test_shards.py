import numpy as np
import pytest

from benchmark.store.entries import Store
from benchmark.store.shards import Shards, shard_entry, write_shard


def stored(pooled, exact):
    store, keys = Store.open(), np.array([f"{n}" for n in range(len(pooled))], "S")
    entry = shard_entry(f"model-{exact}", "a", "all")
    write_shard(store, entry, keys, pooled, exact)
    shards = Shards(store, f"model-{exact}", "all")
    places, (_, statistics, layers, width) = shards.locate(keys[::-1].tolist()), pooled.shape
    read = [[shards.read(places, s, layer, width) for layer in range(layers)] for s in range(statistics)]
    size = sum(file.stat().st_size for file in (store.root / entry).glob("*.npy"))
    return np.transpose(read, (2, 0, 1, 3))[::-1], size


@pytest.mark.parametrize("seed", range(3))
def test_half_the_bytes_keep_each_feature_within_a_thousandth_of_its_spread(seed):
    rng = np.random.default_rng(seed)
    spread = 10.0 ** rng.uniform(-6, 7, (2, 3, 64))
    pooled = (spread * (rng.normal(size=(128, 2, 3, 64)) + rng.uniform(-1000, 1000, 64))).astype(np.float32)
    pooled[0] += 1e4 * spread  # an odd clip must not cost the others their precision
    pooled[..., 0] = 5
    (exact, full), (halved, half) = stored(pooled, True), stored(pooled, False)
    assert np.array_equal(exact, pooled) and half < 0.53 * full
    assert np.sqrt(np.mean(((halved - pooled) / spread)[1:] ** 2, axis=0)).max() < 1e-3
