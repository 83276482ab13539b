"""A cold study on EmoTale as a whole process, against nkululeko."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from configparser import ConfigParser
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from benchmark import ATTRIBUTES, UserError
from benchmark.support.home import data_folder
from perf.measure import Row, Timed

_BENCHMARK = [Path(sys.executable).with_name("benchmark")]
# nkululeko reads audio through torchaudio.load, which needs torchcodec. soundfile does the same job.
# Its MLP also keeps the dev loader when it is given the test set, and would report dev scores as test ones.
_NKULULEKO = """
import importlib.machinery, sys, types, soundfile, torch
def load(file, frame_offset=0, num_frames=-1, normalize=True):
    samples, rate = soundfile.read(file, num_frames, frame_offset, dtype="float32", always_2d=True)
    return torch.from_numpy(samples.T), rate
import transformers.models.wav2vec2.modeling_wav2vec2
sys.modules["torchaudio"] = stand_in = types.ModuleType("torchaudio")
stand_in.load, stand_in.__spec__ = load, importlib.machinery.ModuleSpec("torchaudio", None)
from nkululeko.models.model_mlp_regression import MLP_Reg_model as Mlp
Mlp.reset_test = Mlp.set_testdata
from nkululeko.nkululeko import main
main()
"""


def rows(nkululeko: Path, folder: Path, scale: float) -> Iterator[Row]:
    """Below scale 1, both sides get fewer clips and nkululeko fewer epochs."""
    tables = _tables(folder, scale)
    ours = _ours(tables, folder)
    runs = [_theirs(nkululeko, tables, name, folder, max(1, round(50 * scale))) for name in ATTRIBUTES]
    theirs = Timed(
        fmean(run.result for run in runs),
        sum(run.seconds for run in runs),
        max(run.peak_bytes or 0 for run in runs),
    )
    work = f"Cold study, {sum(map(len, tables.values()))} EmoTale clips"
    agreement = f"mean CCC {ours.result:.2f} (baseline: {theirs.result:.2f})"
    yield Row(work, "nkululeko", theirs, ours, agreement, ours.result >= theirs.result - 0.1)


def _tables(folder: Path, scale: float) -> dict[str, pd.DataFrame]:
    manifest = folder / "emotale.csv"
    _run([*_BENCHMARK, "corpus", "emotale", data_folder() / "emotale", "--out", manifest], folder)
    clips = pd.read_csv(manifest, dtype={"speaker": str})
    clips["path"] = [str((folder / path).resolve()) for path in clips.path]
    danish = clips.id.str.startswith("DK")
    return {
        split: clips[(clips.split == split) & (danish == (split == "test"))][:: max(1, round(1 / scale))]
        for split in ("train", "dev", "test")
    }


def _ours(tables: dict[str, pd.DataFrame], folder: Path) -> Timed[float]:
    pd.concat([tables["train"], tables["dev"]]).to_csv(folder / "english.csv", index=False)
    tables["test"].to_csv(folder / "danish.csv", index=False)
    recipe = {
        "source": {"corpus": "manifest", "path": "english.csv", "scale": [0, 1]},
        "targets": {"danish": {"corpus": "manifest", "path": "danish.csv", "scale": [0, 1]}},
        "upstreams": [
            {"upstream": "wav2vec2", "checkpoint": "facebook/wav2vec2-base-960h", "keep_layers": 4}
        ],
        "strategies": ["L"],
        "seeds": [0],
    }
    (folder / "recipe.yaml").write_text(json.dumps(recipe))
    run = _run([*_BENCHMARK, "run", "recipe.yaml", "--out", "ours", "--device", "cpu"], folder)
    results = pd.read_csv(folder / "ours" / "results.csv")
    return Timed(results[results.corpus == "danish"].ccc.mean(), run.seconds, run.peak_bytes)


def _theirs(
    python: Path, tables: dict[str, pd.DataFrame], attribute: str, folder: Path, epochs: int
) -> Timed[float]:
    """One experiment folder serves all three attributes, so features are extracted once."""
    data: dict[str, Any] = {"databases": list(tables), "target": attribute}
    for split, table in tables.items():
        path = folder / f"{split}.csv"
        table.rename(columns={"path": "file"})[["file", "speaker", *ATTRIBUTES]].to_csv(path, index=False)
        data |= {split: path, f"{split}.type": "csv", f"{split}.split_strategy": split}
    config = ConfigParser()
    config["EXP"] = {"root": "./", "name": "theirs", "type": "regression", "traindevtest": "True"}
    config["EXP"]["epochs"] = str(epochs)
    config["DATA"] = {key: str(value) for key, value in data.items()}
    config["FEATS"] = {"type": "['wav2vec2-base-960h']", "wav2vec2.layer": "8", "scale": "standard"}
    config["MODEL"] = {"type": "mlp_reg", "layers": "[1024, 1024]", "drop": "0.5", "batch_size": "32"}
    config["MODEL"].update(loss="1-ccc", measure="ccc", device="cpu")
    with (folder / "theirs.ini").open("w") as file:
        config.write(file)
    run = _run([python.absolute(), "-c", _NKULULEKO, "--config", "theirs.ini"], folder)
    return Timed(
        float(re.findall(r"_test_\S+<-####\n.*ccc: (-?[0-9.]+)", run.result)[-1]), run.seconds, run.peak_bytes
    )


def _run(command: list[Any], folder: Path) -> Timed[str]:
    environment = {**os.environ, "BENCHMARK_CACHE": str(folder / "store")}
    log, start = folder / "log.txt", time.perf_counter()
    with log.open("w") as file:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=file, stderr=file)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if process.returncode:
        raise UserError(f"{command[0]} failed:\n{log.read_text()[-2000:]}")
    return Timed(log.read_text(), seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
