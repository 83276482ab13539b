"""Where the store and the corpora lie."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("BENCHMARK_CACHE") or user_cache_path("ser-benchmark")).expanduser().resolve()


def data_folder(given: str | Path | None = None) -> Path:
    return Path(given or os.environ.get("BENCHMARK_DATA") or "data").expanduser().resolve()
