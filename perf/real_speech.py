"""The open corpora under BENCHMARK_DATA, for measurements that run no recipe."""

import pandas as pd

from benchmark.audio.finder import Finder
from benchmark.plugins import registry
from benchmark.support.home import data_folder


def corpus_table(name: str, **options: str) -> pd.DataFrame:
    """Its reader's table, with the path at which each clip's audio lies."""
    folder, finder = data_folder(None).resolve() / name, Finder()
    table = registry.load("corpus", name)(**options).read(folder)
    paths = []
    for path in table["path"]:
        if not (found := finder.find(str(folder / path))):
            raise FileNotFoundError(folder / path)
        paths.append(found[0])
    return table.assign(corpus=name, path=paths)
