"""AUTO on the open corpora beyond recipes/open.yaml: no adaptation, shots, eight classes and attributes.

python -m perf.auto_studies [STUDY...]
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import benchmark
from perf.mix import UNADAPTED

WHISPER_ALONE = {"upstreams.wav2vec2-base": None, "upstreams.fbank": None}
LEFT_OUT = WHISPER_ALONE | {"protocols": ["leave-one-out"]}


def show(name: str, overrides: dict[str, Any]) -> None:
    print(benchmark.run("open", out=Path("runs", name), overrides=overrides))


def unadapted() -> None:
    show("unadapted", LEFT_OUT | {"strategies": ["AUTO", UNADAPTED]})


def shots() -> None:
    show("shots", LEFT_OUT | {"strategies": [{"name": "AUTO", "shots": [0, 10, 40, 160]}]})


def ravdess() -> None:
    classes = ["anger", "calm", "disgust", "fear", "happiness", "neutral", "sadness", "surprise"]
    corpus = {"_replace": True, "ravdess": {"corpus": "ravdess", "folds": "emobox"}}
    show("ravdess", WHISPER_ALONE | {"corpora": corpus, "classes": classes, "protocols": ["within"]})


def danish() -> None:
    english = {"english": {"corpus": "emotale", "language": "en"}}
    pooled = english | {name: {"corpus": name} for name in ("emodb", "ravdess", "nemo", "tess")}
    study = {
        "corpora": None,
        "targets": {"danish": {"corpus": "emotale", "language": "da"}},
        "attributes": list(benchmark.ATTRIBUTES),
        "strategies": ["AUTO"],
        "upstreams.fbank": None,
    }
    for name, sources in ("danish_alone", english), ("danish_pooled", pooled):
        show(name, study | {"sources": sources})


STUDIES: dict[str, Callable[[], None]] = {each.__name__: each for each in (unadapted, shots, ravdess, danish)}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or STUDIES:
        STUDIES[chosen]()
