"""Nothing here needs an engine."""

import numpy as np
import pytest
import soundfile
from torch.utils.flop_counter import FlopCounterMode

from benchmark import SAMPLE_RATE, UserError
from benchmark.audio.clip import Clip
from benchmark.features.arithmetic import Precision
from benchmark.features.extract import pool_clips
from benchmark_upstreams.wavlm import WavLM
from benchmark_upstreams.whisper import Whisper
from perf.engines import Result, ratio_to_best, split_by_length, timed_until_within
from perf.peers import Peer
from perf.stock import EveryLayer
from perf.workload import flops, random_whisper, speech
from tests.tiny import tiny_checkpoint
from tests.upstreams.reference import CPU


@pytest.mark.parametrize("family", ["whisper", "wavlm"])
def test_a_peer_does_the_job_that_we_do(family, tmp_path):
    if family == "whisper":
        ours = Whisper(str(random_whisper(tmp_path, 2, 16)), pad=False)
    else:
        ours = WavLM(str(tiny_checkpoint(family, tmp_path)))
    clips = []
    for index, wave in enumerate(speech([0.71, 1.3, 0.5])):
        soundfile.write(path := tmp_path / f"{index}.wav", wave, SAMPLE_RATE)
        clips.append(Clip(str(path), len(wave) / SAMPLE_RATE, path.name))
    peer = Peer(str(tmp_path), tmp_path)
    theirs = peer.pool(peer.load("fp32", 1, 1), 1, clips)
    np.testing.assert_allclose(theirs, pool_clips(ours, clips, Precision(), CPU), atol=1e-4)


def test_the_operation_count_of_unpadded_whisper_is_torchs(tmp_path):
    peer = Peer(str(random_whisper(tmp_path, 2, 16)), tmp_path)
    model, spectra = EveryLayer(peer.checkpoint), peer.example()[..., :99]
    model.model.set_attn_implementation("eager")
    with FlopCounterMode(display=False) as counter:
        model(spectra)
    assert sum(flops(peer.config, [99 * 160], pad=False)) == counter.get_total_flops()


def test_no_timed_clip_has_a_length_that_was_warmed_up_on():
    clips = [Clip(str(n), 1 + n % 20 / 10, str(n)) for n in range(200)]
    first, others = split_by_length(clips, 8, 100)
    assert not {clip.seconds for clip in first} & {clip.seconds for clip in others}
    assert 100 <= sum(clip.seconds for clip in others) < 103
    with pytest.raises(UserError, match="--seconds"):
        split_by_length(clips, 8, 400)


def test_the_ratio_is_to_the_fastest_setting_that_does_our_job_within_the_bound():
    # For each setting: its speed, its error on the warm-up clips, and its error on the unseen ones.
    settings = {
        "a": (9, 0.3, 0.3),
        "b": (8, 0.2, 0.2),
        "c": (7, 0.04, 0.06),
        "d": (5, 0.06, 0.04),
        "e": (2, 0, 0),
    }
    trials = [Result("peer", name, speed, error, None) for name, (speed, error, _) in settings.items()]
    results = list(timed_until_within(trials, lambda trial: trial._replace(error=settings[trial.setting][2])))
    assert [result.setting for result in results] == ["a", "c", "d"]
    assert [result.counts for result in results] == [False, False, True]
    assert not Result("other", "fp32", 20, 0, None, every_layer=False).counts


def test_the_ratio_is_taken_round_by_round_against_the_closest_peer():
    ours, near, far = (Result(side, "fp32", 1, 0, None) for side in ("Ours", "near", "far"))
    speeds = {ours: np.array([10, 40, 30]), far: np.array([1, 4, 60]), near: np.array([5, 40, 10])}
    assert ratio_to_best(ours, speeds) == "2.00x near (1.00-3.00)"
