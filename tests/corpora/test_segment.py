import csv
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from benchmark.audio.arguments import clips_of
from benchmark.audio.decode import read_start
from benchmark.corpora.segment.cut import segment
from benchmark.corpora.segment.snr import estimate_snr
from benchmark.corpora.segment.spans import spans_of
from tests.corpora.helpers import as_target, manifest, refusal


@pytest.mark.parametrize("snr", [-5, 0, 5, 15, 30])
def test_snr_of_a_signal_that_follows_the_model(snr):
    generator = np.random.default_rng(0)
    speech = generator.gamma(0.4, size=400_000) * generator.choice([-1, 1], 400_000)
    wave = speech + generator.normal(0, speech.std() * 10 ** (-snr / 20), len(speech))
    assert estimate_snr(wave) == pytest.approx(snr, abs=0.5)
    assert estimate_snr(np.r_[1e-3 * wave, np.zeros(99_999)]) == pytest.approx(snr, abs=0.5)


def test_silence_has_the_lowest_snr():
    assert estimate_snr(np.zeros(99)) == estimate_snr(np.ones(99)) == -20


def trimmed(file):
    wave = read_start(clips_of([file])[0], 30)
    loud = np.flatnonzero(np.abs(wave) > 0.1 * np.abs(wave).max())
    return 0.05 * wave[loud[0] : loud[-1]] / wave[loud[0] : loud[-1]].std()


@pytest.fixture(scope="module")
def tape(emotale, tmp_path_factory):
    """A recording, and the start and end of each kind of utterance in it."""
    generator, parts, times = np.random.default_rng(0), [], {}
    plan = [("clean", "13"), ("noisy", "13"), ("short", "5"), ("clean", "41"), ("long", "123451234")] * 2
    for (kind, sentences), speaker in zip(plan, (1, 3, 4, 5, 6, 7, 8, 9, 10, 11), strict=True):
        files = (next(emotale.glob(f"wav/EN_{speaker:03}_N_{sentence}.*")) for sentence in sentences)
        wave = np.concatenate([trimmed(file) for file in files])
        parts.append(np.zeros(24_000))
        start = sum(map(len, parts)) / 16_000
        parts.append(wave + generator.normal(0, 0.05 * (kind == "noisy"), len(wave)))  # 0 dB
        times.setdefault(kind, []).append((start, start + len(wave) / 16_000))
    wave = np.concatenate([*parts, np.zeros(16_000)])
    path = tmp_path_factory.mktemp("tapes") / "tape.flac"
    soundfile.write(path, wave + generator.normal(0, 0.001, len(wave)), 16_000)
    return path, times


def spans(out):
    return [(float(row["start"]), float(row["end"])) for row in csv.DictReader(out.read_text().splitlines())]


def covered(utterance, found):
    start, end = utterance
    return sum(max(0, min(end, last) - max(start, first)) for first, last in found) / (end - start)


def test_known_utterances_are_recovered(tape, tmp_path):
    path, times = tape
    (out := tmp_path / "segments.csv").write_text("my ratings")
    summary = segment([path], out, min_seconds=3, min_snr=5)
    assert [file.read_text() for file in tmp_path.glob("segments.*.csv")] == ["my ratings"]
    found = spans(out)
    assert all(2.999 < end - start < 11.001 for start, end in found)
    for utterance in times["clean"]:
        assert any(span == pytest.approx(utterance, abs=0.3) for span in found)
    assert all(covered(utterance, found) > 0.75 for utterance in times["long"])
    assert not any(covered(utterance, found) for utterance in times["noisy"] + times["short"])
    assert "2 turns under 5 dB SNR" in summary
    (fold,), _ = as_target(manifest(tmp_path, "path", "a.wav", adapt=out))
    assert [(clip.start, clip.end) for clip in fold.adapt] == found


def test_by_default_short_and_noisy_turns_are_kept(tape, tmp_path):
    segment([tape[0]], out := tmp_path / "segments.csv")
    assert all(covered(utterance, spans(out)) > 0.8 for kind in tape[1].values() for utterance in kind)


@pytest.mark.parametrize("seed", range(20))
def test_a_long_turn_is_split_at_its_pauses_and_nothing_of_it_is_lost(seed):
    generator = np.random.default_rng(seed)
    chances = np.r_[np.zeros(50), generator.uniform(0.6, 1, generator.integers(400, 3000)), np.zeros(50)]
    chances[200:205] = 0
    starts, ends = np.array(spans_of(chances, 3, 11)).T
    assert (starts[1:] == ends[:-1]).all() and 200 * 0.032 <= ends[0] <= 205 * 0.032
    assert starts[0] < 50 * 0.032 and ends[-1] > (len(chances) - 50) * 0.032
    assert ((ends - starts >= 3) & (ends - starts <= 11)).all()


@pytest.mark.parametrize(
    ("pause", "answer", "shortest", "turns"),
    [(0.25, 2, 0.5, 1), (0.4, 2, 0.5, 2), (0.4, 0.6, 0.5, 1), (0.4, 2, 3, 1), (0.55, 0.6, 3, 2)],
)
def test_a_quick_answer_is_a_turn_unless_it_would_be_a_scrap(pause, answer, shortest, turns):
    chances = np.repeat([0.0, 1, 0, 1, 0], (np.array([1, 4, pause, answer, 1]) / 0.032).astype(int))
    assert len(spans_of(chances, shortest, 11)) == turns


def test_the_sample_is_seeded(tape, tmp_path):
    samples = []
    for seed in (0, 0, 1):
        summary = segment([tape[0], tape[0].parent], tmp_path / "some.csv", sample=4, seed=seed)
        samples.append(spans(tmp_path / "some.csv"))
    assert samples[0] == samples[1] != samples[2] and len(samples[0]) == 4
    assert "Skipped 1 recording" in summary


def test_no_speech_is_said_so_even_where_torchaudio_is_broken(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(16_000), 16_000)
    (tmp_path / "torchaudio.py").write_text("raise OSError('libcudart.so: cannot open')")
    code = "from benchmark.corpora.segment.cut import *; segment([Path('a.wav')], Path('out.csv'))"
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "Found 0 turns" in result.stderr and not (tmp_path / "out.csv").exists()


def test_mistakes_are_refused_before_any_work(tmp_path):
    assert "name a .csv file" in refusal(segment, [], tmp_path / "tape.wav")
    assert "--max-seconds" in refusal(segment, [], tmp_path / "a.csv", min_seconds=12)
    assert "--sample" in refusal(segment, [], tmp_path / "a.csv", sample=0)
