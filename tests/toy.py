"""A toy study: swelling tones, which pass for speech, whose loudness, pitch and noise carry the labels."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

PREDICTED = ["arousal_pred", "valence_pred", "dominance_pred"]


def write_corpus(folder, splits, seed):
    folder.mkdir(parents=True)
    rng, rows = np.random.default_rng(seed), []
    for split, count in splits.items():
        for number in range(count):
            arousal, valence, dominance = rng.uniform(0.05, 0.95, 3).round(3)
            time = np.arange(rng.integers(3600, 5000)) / 16_000
            wave = 0.5 * arousal * np.sin(2 * np.pi * (400 + 2000 * valence) * time)
            name = f"{split}{number}.wav"
            wave += 0.05 * arousal * np.sin(2 * np.pi * 3200 * time) + 0.05 * dominance * rng.normal(
                size=len(time)
            )
            soundfile.write(folder / name, wave * np.interp(time, [0, 0.04, 0.14], [0.2, 0.2, 1]), 16_000)
            rows.append((name, f"{folder.name}-{split}{number % 4}", split, arousal, valence, dominance))
    columns = ["path", "speaker", "split", "arousal", "valence", "dominance"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "clips.csv", index=False)
    return {"corpus": "manifest", "path": str(folder / "clips.csv"), "scale": [0, 1]}


def toy_recipe(folder):
    folder.mkdir(exist_ok=True)
    plugins = shutil.copy(Path(__file__).with_name("toy_plugins.py"), folder / "plugins.py")
    return {
        "source": write_corpus(folder / "home", {"train": 32, "dev": 12, "test": 12}, 0),
        "targets": {"away": write_corpus(folder / "away", {"adapt": 12, "test": 16}, 1)},
        "upstreams": [{"name": "toy", "upstream": f"{plugins}:Toy"}],
        "strategies": [
            {"name": "plain", "downstream": f"{plugins}:Linear"},
            {"name": "tuned", "downstream": f"{plugins}:Centred", "finetune": True},
        ],
        "seeds": [0, 1],
        "finetune": {"epochs": 1, "batch_size": 16},
        "audio": "raw",
        "precision": "fp32",
    }


def replace_in(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def edit_table(corpus, change):
    change(pd.read_csv(corpus["path"])).to_csv(corpus["path"], index=False)
