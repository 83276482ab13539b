"""Kills a run at random moments, and checks that it ends as an unbroken run does: python -m perf.soak"""

import argparse
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import yaml

from tests.random_models import random_checkpoint

_SMALL: dict[str, Any] = {
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 128,
}
_STEP_LINE = re.compile(r"\[\d+/\d+\] (.*): [\d.]+ s")


def write_recipe(folder: Path, clips: int) -> Path:
    checkpoint = random_checkpoint("wavlm", folder / "checkpoint", conv_dim=(32,) * 7, **_SMALL)
    recipe = {
        "source": {"corpus": "synthetic", "domain": "source", "clips": clips, "path": "source"},
        "targets": {
            "synthetic": {"corpus": "synthetic", "domain": "target", "clips": clips, "path": "target"}
        },
        "upstreams": [{"upstream": "wavlm", "checkpoint": str(checkpoint)}],
        "seeds": [0, 1],
        "finetune": {"epochs": 3, "batch_size": 8},
        "heads": {"epochs": 5},
    }
    (folder / "soak.yaml").write_text(yaml.safe_dump(recipe))
    return folder / "soak.yaml"


def attempt(
    recipe: Path, folder: Path, kill: tuple[float, signal.Signals] | None
) -> tuple[bool, list[str], float]:
    """Whether the run finished, the steps that it completed, and how long it computed."""
    settings = {"BENCHMARK_CACHE": str(folder / "cache"), "BENCHMARK_CHECKPOINT_SECONDS": "0.2"}
    command = [sys.executable, "-m", "benchmark", "run", recipe, "--out", folder / "run", "--device", "cpu"]
    with subprocess.Popen(
        [str(part) for part in command],
        env=os.environ | settings,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stderr
        log = ""
        while (line := process.stderr.readline()) and not line.startswith(("Computing", "Nothing")):
            log += line
        started = time.monotonic()
        try:
            log += process.communicate(timeout=kill and kill[0])[1]
        except subprocess.TimeoutExpired:
            assert kill
            process.send_signal(kill[1])
            log += process.communicate()[1]
        else:
            if process.returncode:
                raise SystemExit(f"A run failed by itself:\n{log}")
        return process.returncode == 0, _STEP_LINE.findall(log), time.monotonic() - started


def soak(folder: Path, kills: int, clips: int, seed: int) -> Counter[str]:
    """Returns where the kills fell. Raises if any prediction differs."""
    recipe, rng = write_recipe(folder, clips), random.Random(seed)
    _, steps, seconds = attempt(recipe, folder / "unbroken", None)
    expected = pd.read_parquet(folder / "unbroken/run/predictions.parquet")
    fell: Counter[str] = Counter()
    for study in range(kills * 10):
        finished, reached = False, 0
        while not finished:
            ending = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
            kill = (rng.uniform(0, 0.6 * seconds), ending) if fell.total() < kills else None
            finished, completed, _ = attempt(recipe, folder / str(study), kill)
            reached = max([reached, *(steps.index(step) + 1 for step in completed)])
            if not finished:
                fell[[*steps, "report"][reached]] += 1
        found = pd.read_parquet(folder / str(study) / "run/predictions.parquet")
        pd.testing.assert_frame_equal(found, expected, check_exact=True)
        if fell.total() >= kills:
            break
    return fell


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--clips", type=int, default=240, help="in each of the two synthetic corpora")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        fell = soak(Path(folder), options.kills, options.clips, options.seed)
    print(f"Every prediction is identical after {fell.total()} kills. They fell in:")
    for stage, count in fell.most_common():
        print(f"{count:4} {stage}")


if __name__ == "__main__":
    main()
