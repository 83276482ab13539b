"""Times the reading and checking of a generated corpus in MSP-Podcast's layout.

python -m perf.corpus_check FOLDER [--clips 150000] [--seconds 0.3]

The first call only generates the corpus. Each later one times a check with an empty store, then a repeat.
"""

import argparse
import io
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

_CHECK = """
import sys, pathlib
from benchmark.corpora.study import Design, load_study
from benchmark.corpora.spec import CorpusSpec
load_study(Design(sources={"source": CorpusSpec(corpus="msp_podcast", path=sys.argv[1])}), pathlib.Path())
"""


def generate(folder: Path, clips: int, seconds: float) -> None:
    generator, frames, wav = np.random.default_rng(0), round(16_000 * seconds), io.BytesIO()
    soundfile.write(wav, np.zeros(frames), 16_000, format="WAV")
    header = wav.getvalue()[: -2 * frames]
    (folder / "Audios").mkdir(parents=True)
    rows = ["FileName,EmoClass,EmoAct,EmoVal,EmoDom,SpkrID,Gender,Split_Set"]
    for clip, labels in enumerate(generator.uniform(1, 7, (clips, 3)).round(6).tolist()):
        name, speaker = f"MSP-PODCAST_{clip // 50:04}_{clip % 50:04}.wav", clip // 50
        (folder / "Audios" / name).write_bytes(header + generator.bytes(2 * frames))
        split = ("Train", "Train", "Train", "Development", "Test1")[speaker % 5]
        rows.append(",".join(map(str, [name, "N", *labels, speaker, "Male", split])))
    (folder / "labels_consensus.csv").write_text("\n".join(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=150_000)
    parser.add_argument("--seconds", type=float, default=0.3)
    options = parser.parse_args()
    if not options.folder.exists():
        generate(options.folder, options.clips, options.seconds)
        return
    with tempfile.TemporaryDirectory() as store:
        for turn in ("first", "later"):
            started = time.monotonic()
            command = [sys.executable, "-c", _CHECK, str(options.folder)]
            subprocess.run(command, env=os.environ | {"BENCHMARK_CACHE": store}, check=True)
            seconds, usage = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
            cpu, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
            print(f"{turn}: {seconds:.1f} s; so far {cpu:.1f} s of CPU and a peak of {peak:.0f} MB")


if __name__ == "__main__":
    main()
