"""Time per clip and peak memory of a whole study as its corpora grow: python -m perf.scale"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import soundfile
import torch
import yaml

from benchmark import ATTRIBUTES, SAMPLE_RATE, Upstream

# About the paper's proportions.
_SHARES = {"source": {"train": 0.34, "dev": 0.08, "test": 0.12}, "target": {"adapt": 0.36, "test": 0.10}}


class Wide(Upstream):
    """Costs next to nothing, with features as wide as a large model's."""

    version = 1

    def __init__(self) -> None:
        super().__init__()
        self.project = torch.nn.Linear(160, 1024)

    def forward(self, wave: torch.Tensor) -> torch.Tensor:
        return self.project(wave.unfold(0, 160, 160)).abs()


def write_corpus(folder: Path, splits: dict[str, int], rng: np.random.Generator) -> dict[str, object]:
    folder.mkdir(parents=True)
    table = pd.DataFrame({"split": np.repeat(list(splits), list(splits.values()))})
    table[list(ATTRIBUTES)] = rng.uniform(0.05, 1, (len(table), 3)).round(3)
    table["speaker"] = [f"{folder.name}-{split}-{row % 50}" for row, split in enumerate(table["split"])]
    table["path"] = [f"{row}.wav" for row in range(len(table))]
    for name, arousal in zip(table["path"], table["arousal"], strict=True):
        soundfile.write(folder / name, 0.2 * arousal * rng.normal(size=480), SAMPLE_RATE)
    table.to_csv(folder / "clips.csv", index=False)
    return {"corpus": "manifest", "path": str(folder / "clips.csv"), "scale": [0, 1]}


def write_study(folder: Path, clips: int) -> None:
    rng = np.random.default_rng(0)
    source, target = (
        write_corpus(folder / name, {split: round(share * clips) for split, share in shares.items()}, rng)
        for name, shares in _SHARES.items()
    )
    recipe = {
        "source": source,
        "targets": {"synthetic": target},
        "upstreams": [f"{__file__}:Wide"],
        "seeds": [0],
        "finetune": {"epochs": 1},
        "heads": {"epochs": 1},
    }
    (folder / "scale.yaml").write_text(yaml.safe_dump(recipe))


def measure(folder: Path) -> tuple[float, float]:
    """Seconds and peak gigabytes of `benchmark run`."""
    command = [
        sys.executable,
        "-m",
        "benchmark",
        "run",
        str(folder / "scale.yaml"),
        f"--out={folder / 'run'}",
    ]
    started = time.monotonic()
    process = subprocess.Popen(
        command, env=os.environ | {"BENCHMARK_CACHE": str(folder / "cache")}, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("The run failed.")
    return time.monotonic() - started, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, nargs="+", default=[25_000, 250_000])
    for clips in parser.parse_args().clips:
        with TemporaryDirectory() as folder:
            write_study(Path(folder), clips)
            (seconds, peak), (again, _) = measure(Path(folder)), measure(Path(folder))
        print(f"{clips:,} synthetic clips: {seconds:.0f} s, {1000 * seconds / clips:.2f} ms a clip,", end=" ")
        print(f"peak {peak:.1f} GB; cached, {again:.1f} s", flush=True)


if __name__ == "__main__":
    main()
