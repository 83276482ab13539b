"""The clock here moves only as a model hears audio, so a run's true length is known."""

import re

import pytest

import benchmark
from benchmark.runner import estimate
from benchmark.support.progress import duration
from benchmark_upstreams.wav2vec2 import Wav2Vec2
from tests.tiny import tiny_checkpoint


@pytest.fixture
def clock(monkeypatch):
    """A second of audio takes 0.1 s for each block, and three times that in training."""
    now, forward_batch = [0.0], Wav2Vec2.forward_batch

    def ticking(model, waves):
        pace = 0.1 * len(model.model.encoder.layers) * (3 if model.training else 1)
        now[0] += pace * sum(map(len, waves)) / benchmark.SAMPLE_RATE
        return forward_batch(model, waves)

    monkeypatch.setattr(Wav2Vec2, "forward_batch", ticking)
    monkeypatch.setattr(estimate, "perf_counter", lambda: now[0])
    return now


@pytest.fixture
def all_work_is_long(monkeypatch):
    monkeypatch.setitem(estimate.LONG_HOURS, "cpu", 0)


@pytest.mark.usefixtures("no_figures")
def test_the_estimate_is_near_the_time_taken(recipe, clock, tmp_path, monkeypatch, capsys):
    folder = tiny_checkpoint("wav2vec2", tmp_path / "tiny", num_hidden_layers=3)
    recipe["upstreams"] = [{"name": "tiny", "upstream": "wav2vec2", "checkpoint": str(folder)}]
    recipe["finetune"] = {"epochs": 3, "batch_size": 16, "keep_layers": 1}
    assert "Estimated" not in benchmark.dry_run(recipe, device="cpu") and clock == [0]

    with monkeypatch.context() as patch:
        patch.setitem(estimate.LONG_HOURS, "cpu", 0)
        [estimated] = re.findall(r"one such device: ([\d.]+) s", benchmark.dry_run(recipe, device="cpu"))
    clock[0] = 0.0
    benchmark.run(recipe, device="cpu")
    assert "Estimated" not in capsys.readouterr().err
    assert float(estimated) == pytest.approx(clock[0], rel=0.1)


@pytest.mark.usefixtures("no_figures")
def test_a_run_gives_it_first_and_computes_the_same(recipe, request, monkeypatch, tmp_path, capsys):
    untimed = benchmark.run(recipe, device="cpu", out="untimed")
    request.getfixturevalue("all_work_is_long")
    benchmark.run(recipe, device="cpu", out="untimed")
    assert "Timing" not in capsys.readouterr().err

    monkeypatch.setenv("BENCHMARK_CACHE", str(tmp_path / "empty"))
    assert benchmark.run(recipe, device="cpu").predictions.equals(untimed.predictions)
    assert re.search(r"(?s)Estimated time.*\(toy [\d.]+ s\).*\[1/", capsys.readouterr().err)


def test_a_model_is_timed_only_as_deep_as_it_is_read(recipe, all_work_is_long, monkeypatch):
    asked = set()
    monkeypatch.setattr(estimate, "pool_clips", lambda *_, layers, **__: asked.add(layers))
    recipe["strategies"] = [{"name": "low", "downstream": "ridge", "layer": 0}]
    assert "unknown" not in benchmark.dry_run(recipe, device="cpu")
    assert asked and not asked & {"all", "last"}


def test_a_model_that_fails_has_no_estimate(recipe, all_work_is_long, monkeypatch):
    monkeypatch.setattr(estimate, "pool_clips", lambda *_, **__: 1 / 0)
    assert "(toy unknown)" in benchmark.dry_run(recipe, device="cpu")


def test_durations_take_a_fitting_unit():
    assert list(map(duration, [90, 5400, 36_000, 5_184_000])) == ["90.0 s", "90 min", "10.0 h", "60 days"]
