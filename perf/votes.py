"""What training on listeners' votes gains over their majorities, with CREMA-D as heard for the source.

BENCHMARK_DATA=data python -m perf.votes [OUT]
"""

import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd

import benchmark
from perf.real_speech import CLASSES

HEARD = {"corpus": "crema_d", "labels": "heard"}
TARGETS = {name: {"corpus": name, "mix": "even"} for name in ("emodb", "ravdess", "emotale", "urdu")}
SYSTEMS = {
    "upstreams": [{"name": "base", "upstream": "whisper", "checkpoint": "openai/whisper-base", "pad": False}],
    "strategies": [
        {"name": "ridge", "downstream": "ridge", "layer": "auto"},
        {"name": "L", "layer": "auto"},
        "AUTO",
    ],
}


def _studies(votes: str) -> dict[str, dict[str, Any]]:
    source = HEARD | {"votes": votes}
    within = {"corpora": {"crema_d": source | {"mix": {"neutral": 0.7}}}, "protocols": ["within"]}
    return {
        "Other speakers, UAR": within,
        "Other speakers, macro-F1": within | {"metric": "macro_f1"},
        "Four other corpora, UAR": {"source": source, "targets": TARGETS},
    }


def _gain(shares: pd.DataFrame, majority: pd.DataFrame, metric: str) -> str:
    both = pd.concat([shares.assign(strategy="shares"), majority.assign(strategy="majority")])
    report = benchmark.compare(
        both.drop(columns="seed") if both["seed"].nunique() == 1 else both, metric=metric
    )
    means = report.ranking.set_index("strategy").filter(like="mean_").iloc[:, 0]
    [p] = report.comparisons.query("kind == 'ranking'")["p"]
    return f"{means['majority']:.3f} to {means['shares']:.3f} (p {p:.2g})"


def main(out: str = "runs/votes") -> None:
    rows = {}
    for name, study in _studies("shares").items():
        with patch("benchmark.report.formats.page.page", return_value={}):  # drawing takes longer
            shares, majority = (
                benchmark.run(
                    {"classes": CLASSES} | SYSTEMS | _studies(votes)[name], out=Path(out, votes)
                ).predictions
                for votes in ("shares", "majority")
            )
        rows[name] = {
            strategy: _gain(own, majority[majority["strategy"] == strategy], study.get("metric", "uar"))
            for strategy, own in shares.groupby("strategy")
        }
    print(pd.DataFrame(rows).T.to_markdown())


if __name__ == "__main__":
    main(*sys.argv[1:])
