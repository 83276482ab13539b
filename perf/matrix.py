"""Times matrices of 3 to 30 synthetic corpora, to show that time follows the number of cells.

python -m perf.matrix [CORPORA...]
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tabulate import tabulate

import benchmark

CLASSES = ["anger", "happiness", "neutral", "sadness"]


def recipe(corpora: int) -> dict[str, object]:
    specs = {f"c{n}": {"corpus": "synthetic", "clips": 60, "seed": n} for n in range(corpora)}
    return {
        "corpora": specs,
        "classes": CLASSES,
        "upstreams": ["fbank"],
        "strategies": ["ridge"],
        "seeds": [0],
    }


def main(sizes: list[int]) -> None:
    rows = []
    for size in [sizes[0], *sizes]:  # the first pays for the imports
        with TemporaryDirectory() as folder:
            os.environ["BENCHMARK_CACHE"] = folder
            seconds = []
            for _ in "from an empty store", "cached":
                started = time.perf_counter()
                cells = len(benchmark.run(recipe(size), out=Path(folder, "run")).results)
                seconds.append(time.perf_counter() - started)
        rows.append((size, cells, *seconds, *(1000 * each / cells for each in seconds)))
    headers = ["corpora", "cells", "cold s", "cached s", "cold ms a cell", "cached ms a cell"]
    print(tabulate(rows[1:], headers, floatfmt=".1f"))


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [3, 10, 30])
