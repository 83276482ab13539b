"""AUTO on eight open corpora whose classes are unevenly mixed, with the mix stated, misstated or unstated.

python -m perf.mix [OUT]

A target is two folds of speakers. Its adaptation clips are drawn in a mix, and its test clips weighted to it.
"""

import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, recall_score

from benchmark.corpora.mix import stated_mix
from perf.real_speech import CLASSES, FIVE, NEW, manifest_target, run_from_the_others, speaker_folds

MOST_ADAPTED = 400
NEUTRAL = "neutral=0.8"
MIXES = "even", NEUTRAL, "anger=0.7", "anger=0.5,neutral=0.5"
UNADAPTED = {"name": "unadapted", "downstream": "auto", "adapt": False}


class Case(NamedTuple):
    true: str
    stated: str | None = None
    shots: int = 0


WITHOUT_SHOTS = [
    *(Case(mix) for mix in MIXES),
    *(Case(mix, mix) for mix in MIXES),
    Case(NEUTRAL, "neutral=0.7"),
    Case(NEUTRAL, "neutral=0.9"),
]


def drawn(clips: pd.DataFrame, case: Case) -> pd.DataFrame:
    """As many as the mix allows, in a random order. Only the shots keep their labels."""
    shares = pd.Series(stated_mix(case.true, CLASSES), CLASSES)
    size = min(MOST_ADAPTED, (clips["emotion"].value_counts() / shares).min())
    clips = clips.sample(frac=1, random_state=0)
    clips = clips[clips.groupby("emotion").cumcount() < clips["emotion"].map(shares * size).round()]
    clips = clips.sample(frac=1, random_state=1)
    return clips.assign(emotion=clips["emotion"].where(np.arange(len(clips)) < case.shots))


def scores(rows: pd.DataFrame, mix: str) -> dict[str, float]:
    """UAR of the run's decisions, and the rest of the likeliest class."""
    shares = pd.Series(stated_mix(mix, CLASSES), CLASSES)
    present, probabilities = (
        list(shares.index[shares > 0]),
        rows[[f"p_{name}" for name in CLASSES]].to_numpy(),
    )
    true, likeliest = rows["emotion"].to_numpy(str), np.array(CLASSES)[probabilities.argmax(1)]
    weight = rows["emotion"].map(shares / rows["emotion"].value_counts()).to_numpy(float)
    sure, right = probabilities.max(1), true == likeliest
    return {
        "UAR": recall_score(true, rows["emotion_pred"].to_numpy(str), labels=present, average="macro"),
        "macro-F1": f1_score(true, likeliest, labels=present, average="macro", sample_weight=weight),
        "accuracy": weight @ right,
        "ECE": np.abs(np.bincount((10 * sure).astype(int).clip(max=9), weight * (sure - right))).sum(),
    }


def measure(
    corpus: str, folds: list[pd.DataFrame], cases: list[Case], strategies: list[Any], out: Path
) -> list[dict[str, Any]]:
    targets = {
        f"case{number}-{fold}": manifest_target(
            drawn(folds[1 - fold], case), folds[fold], out, mix=case.stated
        )
        for number, case in enumerate(cases)
        for fold in (0, 1)
    }
    predictions, found = run_from_the_others(corpus, targets, strategies, out).predictions, []
    for number, case in enumerate(cases):
        own = predictions[predictions["corpus"].str.startswith(f"case{number}-")]
        for strategy, rows in own.groupby("strategy", observed=True):
            about = {"corpus": corpus, "strategy": strategy, "true": case.true, "stated": case.stated or "-"}
            found.append(about | scores(rows, case.true))
    return found


def main(out: Path) -> None:
    found = []
    for corpus in *FIVE, *NEW:
        folds = speaker_folds(corpus)
        found += measure(corpus, folds, WITHOUT_SHOTS, ["AUTO", UNADAPTED], out)
        found += measure(corpus, folds, [Case(NEUTRAL, shots=40)], [{"name": "AUTO", "shots": "all"}], out)
    table = pd.DataFrame(found)
    table.to_csv(out / "scores.csv", index=False)
    for name, corpora in ("All eight", FIVE + NEW), ("The first five", FIVE), ("The other three", NEW):
        means = table[table["corpus"].isin(corpora)].groupby(["true", "stated", "strategy"], sort=False)
        print(f"{name}\n{means.mean(numeric_only=True).round(3).to_string()}\n")
    unstated = table[table["stated"] == "-"].pivot(index=["corpus", "true"], columns="strategy", values="UAR")
    loss = (unstated["unadapted"] - unstated["AUTO"]).max()
    print(f"Unstated: mean UAR {unstated['AUTO'].mean():.3f}; worst loss to no adaptation {loss:.3f}\n")

    folds = speaker_folds("crema_d", labels="heard")
    shares = pd.concat(folds)["emotion"].value_counts(normalize=True)
    mix = ",".join(f"{name}={share:.3f}" for name, share in shares.items())
    heard = measure("crema_d", folds, [Case(mix), Case(mix, mix)], ["AUTO", UNADAPTED], out)
    print(f"CREMA-D as heard\n{pd.DataFrame(heard).drop(columns=['corpus', 'true']).round(3).to_string()}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/mix"))
