"""Runs whose predictions are random numbers, marked synthetic."""

import json
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmark.contracts import ATTRIBUTES
from benchmark.report.paper import CHECKPOINTS
from benchmark.runs.load import PAPER_STRATEGIES


def made_up_predictions(
    sizes: Mapping[str, tuple[int, int]], upstreams: Sequence[str], strategies: Sequence[str], seeds: int = 3
) -> pd.DataFrame:
    """Earlier upstreams and later strategies are better, and later corpora harder."""
    rng = np.random.default_rng(0)
    parts = []
    for shift, (corpus, (clips, count)) in enumerate(sizes.items()):
        speakers = np.arange(clips) % count
        labels = rng.normal(0, 0.14, (clips, 3)) + rng.normal(0, 0.05, (count, 3))[speakers]
        shared = pd.DataFrame(0.5 + labels, columns=list(ATTRIBUTES)).clip(0, 1)
        shared = shared.assign(
            id=[f"{corpus}_{i}" for i in range(clips)], speaker=[f"s{i}" for i in speakers]
        )
        for (u, upstream), (s, strategy) in product(enumerate(upstreams), enumerate(strategies)):
            if corpus == "source" and s > 1:
                continue
            slope = np.array([0.7, 0.5, 0.55]) - 0.03 * u - 0.08 * shift + 0.02 * s * (1 + shift / 2)
            own = slope * labels + rng.normal(0, 0.1, (clips, 3)) + rng.normal(0, 0.02, (count, 3))[speakers]
            for seed in range(seeds):
                predicted = (
                    0.5 + own + rng.normal(0.03 * shift / (1 + s), 0.01, 3) + rng.normal(0, 0.03, own.shape)
                )
                columns = {f"{name}_pred": predicted[:, i] for i, name in enumerate(ATTRIBUTES)}
                parts.append(
                    shared.assign(upstream=upstream, strategy=strategy, corpus=corpus, seed=seed, **columns)
                )
    return pd.concat(parts, ignore_index=True)


def made_up_training(heads: pd.DataFrame, epochs: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    steps = pd.DataFrame(
        product(ATTRIBUTES, ["task_loss", "dev_ccc"], range(epochs)), columns=["attribute", "metric", "epoch"]
    )
    curves = heads.merge(steps, how="cross")
    falling = np.exp(-5 * curves["epoch"] / epochs) * 0.6 + rng.normal(0.35, 0.01, len(curves))
    curves["value"] = falling.where(curves["metric"] == "task_loss", 1 - falling)
    layers = heads[heads["strategy"] == heads["strategy"].iloc[0]].merge(
        pd.DataFrame(product(ATTRIBUTES, range(13)), columns=["attribute", "layer"]), how="cross"
    )
    layers["value"] = 0.6 - 0.005 * (layers["layer"] - 5) ** 2 + rng.normal(0, 0.05, len(layers))
    return pd.concat([curves, layers.assign(metric="dev_ccc")]).assign(fold=0)


def write_made_up_run(folder: Path, predictions: pd.DataFrame, epochs: int = 100) -> None:
    """Strategies play the parts of L, LR, ADA and DAL in turn."""
    folder.mkdir(parents=True, exist_ok=True)
    predictions.to_parquet(folder / "predictions.parquet")
    heads = predictions[["upstream", "strategy", "corpus", "seed"]].drop_duplicates()
    made_up_training(heads, epochs).to_csv(folder / "training.csv", index=False)
    targets = heads.loc[heads["corpus"] != "source", ["upstream", "corpus"]].drop_duplicates()
    distances = 0.2 * (1 + pd.factorize(targets["corpus"])[0]) + 0.03 * pd.factorize(targets["upstream"])[0]
    targets.assign(finetuned=True, distance=distances).to_csv(folder / "distances.csv", index=False)
    roles = zip(heads["strategy"].unique(), PAPER_STRATEGIES.values(), strict=False)
    record = {
        "format": 1,
        "name": "random numbers",
        "recipe": {"significance": "subsets", "published": True},
        "upstreams": {
            u: {"upstream": u, "checkpoint": CHECKPOINTS.get(u)} for u in heads["upstream"].unique()
        },
        "strategies": {name: role.model_dump() for name, role in roles},
        "corpora": {
            name: {"corpus": "msp_podcast" if name == "source" else name, "synthetic": True}
            for name in ("source", *heads["corpus"].unique())
        },
    }
    (folder / "run.json").write_text(json.dumps(record), encoding="utf-8")


CLASSES = ("anger", "happiness", "neutral", "sadness")


def made_up_matrix(
    corpora: Sequence[str], systems: Sequence[tuple[str, str]], clips: int = 120, seeds: int = 2
) -> pd.DataFrame:
    """Classes and naturalness, from each corpus and from `others`. Earlier systems are better."""
    rng = np.random.default_rng(0)
    keys = pd.DataFrame(
        [(*system, *rest) for system, *rest in product(systems, [*corpora, "others"], corpora, range(seeds))],
        columns=["upstream", "strategy", "source", "corpus", "seed"],
    )
    keys["skill"] = np.repeat(np.linspace(0.6, 0.3, len(systems)), len(keys) // len(systems))
    numbers = np.arange(clips)
    labels = {
        "id": numbers.astype(str),
        "speaker": (numbers % 5).astype(str),
        "naturalness": rng.random(clips),
    }
    table = keys.merge(pd.DataFrame(labels).assign(emotion=np.take(CLASSES, numbers % 4)), how="cross")
    skill = table.pop("skill") + 0.3 * (table["source"] == table["corpus"])
    return table.assign(
        speaker=table["corpus"] + table["speaker"],
        naturalness_pred=skill * table["naturalness"] + (1 - skill) * rng.random(len(table)),
        emotion_pred=table["emotion"].where(rng.random(len(table)) < skill, rng.choice(CLASSES, len(table))),
    )
