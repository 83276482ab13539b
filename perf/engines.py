"""Times extraction on the CPU beside inference engines, from real files to every layer's moments.

All sides get the same files, which hold what a model hears of each clip under `audio: speech`.
Exits with 1 if our own error is over the bound.
"""

import logging
import os
import warnings
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import soundfile
import torch
from platformdirs import user_cache_path
from tabulate import tabulate

from benchmark import SAMPLE_RATE, UserError
from benchmark.audio.arguments import clips_of
from benchmark.audio.clip import Clip
from benchmark.audio.decode import read_start
from benchmark.audio.speech import speech_of
from benchmark.features.extract import pool_clips
from benchmark.features.precision import BOUND, calibrate, policy, relative_error
from benchmark.plugins import registry
from benchmark.support.device import fast_bf16
from benchmark.support.home import data_folder
from benchmark.support.progress import note
from perf.measure import release_memory, timed
from perf.peers import ENGINES, Peer, cached
from perf.workload import flops, peak_flops
from tests.random_models import random_checkpoint

CPU = torch.device("cpu")
RANDOM_WAVLM = "wavlm-large, random weights"
MODELS = {
    "whisper-small": "openai/whisper-small",
    "wav2vec2-base": "facebook/wav2vec2-base-960h",
    "wavlm": RANDOM_WAVLM,
}
# Each library reads its own switch, once, so the timing is done in a new process.
LIMITS = {
    "native": {},
    "avx2": {
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "ATEN_CPU_CAPABILITY": "avx2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
        "CT2_FORCE_CPU_ISA": "AVX2",
        "OPENBLAS_CORETYPE": "Haswell",
    },
}
FORMATS = {"int8": torch.int8, "bf16": torch.bfloat16, "fp32": torch.float32}  # fastest first
WARM_UP = 5  # clips for each core: one to start a setting, and the others to try it
HOPEFUL = 1.5 * BOUND  # a few clips tell the error roughly, so a setting under this may yet be timed
TRIES = 3  # of each setting, whose best time counts, since the speed of a shared machine drifts
ROUNDS = 7  # in which the sides take turns for the same reason, on a third of `--seconds` each
COLUMNS = "Model", "Side", "Setting", "Times real time", "Of peak", "Error", "Within bound", "Our ratio"

Extract = Callable[[Sequence[Clip]], np.ndarray]


class Sample(NamedTuple):
    clips: list[Clip]
    exact: np.ndarray


class Result(NamedTuple):
    side: str
    setting: str
    speed: float  # times real time
    error: float
    extract: Extract
    every_layer: bool = True

    @property
    def counts(self) -> bool:
        return self.every_layer and self.error <= BOUND


@dataclass(frozen=True)
class Race:
    checkpoint: str
    folder: Path
    warm_up: Sample
    unseen: Sample
    rounds: list[list[Clip]]


def main() -> int:
    parser = ArgumentParser(prog="python -m perf.engines", description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS, help=f"{', '.join(MODELS)}, or hub ids")
    parser.add_argument("--isa", nargs="+", choices=LIMITS, default=LIMITS, help="by default, both in turn")
    parser.add_argument("--corpus", default="emotale", help="a folder under BENCHMARK_DATA")
    parser.add_argument("--seconds", type=float, default=150, help="of timed audio")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument(
        "--cache", type=Path, default=user_cache_path("ser-benchmark-perf"), help="for converted models"
    )
    options = parser.parse_args()
    _hush()
    try:
        heard = cached(options.cache / options.corpus, partial(_write_speech, data_folder() / options.corpus))
        warm_up, others = split_by_length(
            clips_of([heard]), WARM_UP * options.cores, options.seconds * (1 + ROUNDS / 3)
        )
    except UserError as error:
        parser.error(str(error))
    count = len(others) * 3 // (3 + ROUNDS)
    clips = warm_up, others[:count], [others[count + start :: ROUNDS] for start in range(ROUNDS)]
    races = {name: _prepared(MODELS.get(name, name), options.cache, *clips) for name in options.models}
    release_memory()
    print(f"{len(clips[1])} clips, {_seconds(clips[1]):.0f} s in all, on {options.cores} cores.", flush=True)
    within = True
    for isa in options.isa:
        limits = {**LIMITS[isa], "OMP_NUM_THREADS": str(options.cores)}
        with patch.dict(os.environ, limits), ProcessPoolExecutor(1, get_context("spawn")) as child:
            within &= child.submit(_print_table, list(races.values()), isa == "avx2", options.cores).result()
    return 0 if within else 1


def _write_speech(corpus: Path, folder: Path) -> None:
    for number, clip in enumerate(clips_of([corpus])):
        speech, _ = speech_of(torch.from_numpy(read_start(clip, 30)))
        soundfile.write(folder / f"{corpus.name}-{number}.wav", speech.numpy(), SAMPLE_RATE, "FLOAT")


def split_by_length(clips: list[Clip], warm_up: int, seconds: float) -> tuple[list[Clip], list[Clip]]:
    """Clips to warm up on, and `seconds` of other lengths, since engines keep kernels for each shape."""
    clips = [clips[index] for index in np.random.default_rng(0).permutation(len(clips))]
    first = clips[:warm_up]
    others = [clip for clip in clips if all(abs(clip.seconds - seen.seconds) >= 0.02 for seen in first)]
    count = int(np.searchsorted(np.cumsum([clip.seconds for clip in others]), seconds)) + 1
    if not 2 <= count <= len(others):
        raise UserError(f"--seconds must cover from two clips to all {_seconds(others):.0f} s of them.")
    return first, others[:count]


def _prepared(
    checkpoint: str, cache: Path, warm_up: list[Clip], unseen: list[Clip], rounds: list[list[Clip]]
) -> Race:
    """With transformers' features in fp32, which are cached clip by clip."""
    folder = cache / checkpoint.replace("/", "--")
    if checkpoint == RANDOM_WAVLM:
        checkpoint = str(cached(folder / "weights", partial(random_checkpoint, "wavlm")))
    reference = Peer(checkpoint, folder)
    files = {clip.path: reference.folder / f"{Path(clip.path).name}.npy" for clip in warm_up + unseen}
    if missing := [clip for clip in warm_up + unseen if not files[clip.path].exists()]:
        note(f"{folder.name}: computing the reference for {len(missing)} clips")
        reference.folder.mkdir(parents=True, exist_ok=True)
        for clip, features in zip(
            missing, reference.pool(reference.load("fp32", 1, 1), 1, missing), strict=True
        ):
            np.save(files[clip.path], features)
    first, second = (
        Sample(clips, np.stack([np.load(files[c.path]) for c in clips])) for clips in (warm_up, unseen)
    )
    return Race(checkpoint, folder, first, second, rounds)


def _print_table(races: list[Race], avx2: bool, cores: int) -> bool:
    """Gives whether our side was within the bound throughout."""
    _hush()
    formats = [name for name in FORMATS if name != "bf16" or (fast_bf16(CPU) and not avx2)]
    peaks = {name: peak_flops(CPU, FORMATS[name]) for name in formats}
    rows, within = [], True
    for race in races:
        peers = [engine(race.checkpoint, race.folder) for engine in ENGINES]
        config, name = peers[0].config, race.folder.name.split("--")[-1]
        note(name)
        ours = _ours(race, config.model_type, cores)
        theirs = [result for peer in peers for result in _theirs(peer, race, peer.precisions(avx2), cores)]
        speeds = in_turn([ours, *(result for result in theirs if result.counts)], race.rounds)
        samples = [round(clip.seconds * SAMPLE_RATE) for clip in race.unseen.clips]
        work = sum(flops(config, samples, pad=False)) / _seconds(race.unseen.clips)
        for result in ours, *theirs:
            peak = next(each for each in peaks if each in result.setting or each == "fp32")
            speed = np.median(speeds.get(result, result.speed))
            share = f"{speed * work / peaks[peak]:.0%} of {peak}"
            verdict = ("Yes" if result.error <= BOUND else "No") + ", last layer only" * (
                not result.every_layer
            )
            figures = f"{speed:.1f}", share, f"{result.error:.1%}", verdict
            ratio = ratio_to_best(ours, speeds) if result is ours else ""
            rows.append([name if result is ours else "", result.side, result.setting, *figures, ratio])
        rows += [["", str(peer), peer.gap] for peer in peers if not peer.precisions(avx2)]
        within &= ours.counts
        del ours, theirs, speeds, result  # they hold their models
    rates = ", ".join(f"{peak / 1e9:,.0f} in {name}" for name, peak in peaks.items())
    isa = "Held to AVX2" if avx2 else f"With {torch.backends.cpu.get_cpu_capability()}"
    print(f"\n{isa}. The peak, in 10^9 operations a second, is {rates}.\n")
    print(tabulate(rows, COLUMNS, "github", disable_numparse=True), flush=True)
    return within


def in_turn(sides: list[Result], rounds: list[list[Clip]]) -> dict[Result, np.ndarray]:
    """Each side's times real time in each round."""
    times = [[timed(partial(side.extract, clips), CPU).seconds for side in sides] for clips in rounds]
    return dict(zip(sides, np.array([_seconds(clips) for clips in rounds]) / np.array(times).T, strict=True))


def ratio_to_best(ours: Result, speeds: dict[Result, np.ndarray]) -> str:
    """The median and range over the rounds, against the peer for which that median is lowest."""
    ratios = {peer.side: speeds[ours] / own for peer, own in speeds.items() if peer is not ours}
    if not ratios:
        return "No peer counts"
    side, best = min(ratios.items(), key=lambda pair: np.median(pair[1]))
    return f"{np.median(best):.2f}x {side.split()[0]} ({best.min():.2f}-{best.max():.2f})"


def _ours(race: Race, family: str, cores: int) -> Result:
    torch.set_num_threads(cores)
    model = registry.load("upstream", family)(
        race.checkpoint, **{"pad": False} if family == "whisper" else {}
    )
    precision = calibrate(model, policy("auto", CPU), CPU, "speech")

    def extract(clips: Sequence[Clip]) -> np.ndarray:
        torch.set_num_threads(cores)
        features = pool_clips(model, clips, precision, CPU)
        torch.set_num_threads(1)  # the engines have threads of their own
        return features

    extract(race.warm_up.clips)
    return _measured("Ours", str(precision), extract, race.unseen)


def _theirs(peer: Peer, race: Race, precisions: list[str], cores: int) -> Iterator[Result]:
    """Tries each precision with a stream on each core, and the best of them with one stream on all."""
    clips, exact = race.warm_up
    sample = Sample(clips[cores:], exact[cores:])

    def tried(precision: str, streams: int) -> Result:
        release_memory()
        setting = f"{precision}; {streams} x {cores // streams} threads"
        extract = partial(peer.pool, peer.load(precision, streams, cores // streams), streams)
        extract(clips[:cores])
        return min((_measured(str(peer), setting, extract, sample) for _ in range(TRIES)), key=_hope)

    trials = {precision: tried(precision, cores) for precision in precisions}
    if not trials:
        return
    best = min(trials, key=lambda precision: _hope(trials[precision]))
    trials[best] = min(trials[best], tried(best, 1), key=_hope)
    yield from timed_until_within(
        list(trials.values()), lambda trial: _measured(trial.side, trial.setting, trial.extract, race.unseen)
    )


def _hope(trial: Result) -> tuple[bool, float]:
    """Sorts the fastest first, but those that are plainly over the bound last."""
    return trial.error > HOPEFUL, -trial.speed


def timed_until_within(trials: list[Result], measure: Callable[[Result], Result]) -> Iterator[Result]:
    """The fastest setting, and then the hopeful ones in turn, until one is within the bound."""
    fastest = max(trials, key=lambda trial: trial.speed)
    for trial in dict.fromkeys([fastest, *sorted(trials, key=_hope)]):
        yield (result := measure(trial))
        if result.error <= BOUND:
            return


def _measured(side: str, setting: str, extract: Extract, sample: Sample) -> Result:
    run = timed(partial(extract, sample.clips), CPU)
    layers = run.result.shape[2]
    error = float(relative_error(run.result, sample.exact[:, :, -layers:]).max())
    speed = _seconds(sample.clips) / run.seconds
    note(f"  {side}, {setting}, {len(sample.clips)} clips: {speed:.1f}x real time, error {error:.1%}")
    return Result(side, setting, speed, error, extract, every_layer=layers == sample.exact.shape[2])


def _seconds(clips: Sequence[Clip]) -> float:
    return sum(clip.seconds for clip in clips)


def _hush() -> None:
    """The converters remark on every node."""
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")


if __name__ == "__main__":
    raise SystemExit(main())
