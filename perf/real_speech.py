"""The open corpora under BENCHMARK_DATA."""

from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import benchmark
from benchmark import ATTRIBUTES, LabelSpace
from benchmark.audio.finder import Finder
from benchmark.corpora.design import Design
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.study import load_study
from benchmark.plugins import registry
from benchmark.support.hashing import digest
from benchmark.support.home import data_folder

FIVE = ["emodb", "ravdess", "nemo", "tess", "emotale"]  # on which AUTO's constants were chosen
NEW = ["crema_d", "ased", "urdu"]
CLASSES = ["anger", "happiness", "neutral", "sadness"]
WHISPER = {"name": "whisper-small", "upstream": "whisper", "checkpoint": "openai/whisper-small", "pad": False}


def corpus_table(name: str, **options: str) -> pd.DataFrame:
    """Its reader's table, with the path at which each clip's audio lies, and the mean of its raters."""
    folder, finder = data_folder() / name, Finder()
    table = registry.load("corpus", name)(**options).read(folder)
    paths = []
    for path in table["path"]:
        if not (found := finder.find(str(folder / path))):
            raise FileNotFoundError(folder / path)
        paths.append(found[0])
    means = {
        attribute: [np.array(raters, float).mean() for raters in table[attribute]]
        for attribute in ATTRIBUTES
        if attribute in table
    }
    return table.assign(corpus=name, path=paths, **means)


def speaker_folds(name: str, **options: Any) -> list[pd.DataFrame]:
    """The clips of the four classes, in the two halves that a matrix tests."""
    corpora = {name: CorpusSpec(corpus=name, **options)}
    design = Design(LabelSpace((), tuple(CLASSES)), corpora=corpora, protocols=("within",))
    folds = load_study(design, data_folder()).experiments
    tables = [fold.truth.assign(path=[clip.path for clip in fold.test.clips]) for fold in folds]
    tables = [table.sort_values("path") for table in tables]
    return [table[["path", "speaker", "emotion"]].dropna().astype(str) for table in tables]


def manifest_target(adapt: pd.DataFrame, test: pd.DataFrame, out: Path, **keys: Any) -> dict[str, Any]:
    text = pd.concat([adapt.assign(split="adapt"), test.assign(split="test")]).to_csv(index=False)
    out.mkdir(parents=True, exist_ok=True)
    (file := out.absolute() / f"{digest(text)}.csv").write_text(text)
    return {"corpus": "manifest", "path": str(file), **keys}


def run_from_the_others(corpus: str, targets: dict[str, Any], strategies: list[Any], out: Path) -> Any:
    """On whisper-small, from the first five corpora less this one."""
    recipe = {"sources": [name for name in FIVE if name != corpus], "targets": targets, "classes": CLASSES}
    recipe |= {"upstreams": [WHISPER], "strategies": strategies, "seeds": [0]}
    with patch("benchmark.report.formats.page.page", return_value={}):  # drawing takes longer than AUTO
        return benchmark.run(recipe, out=out / "run")
