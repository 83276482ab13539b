import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from benchmark import Channel
from benchmark.audio import facts
from benchmark.audio.arguments import clips_of
from benchmark.audio.clip import stamp_of
from benchmark.audio.decode import read_start, windows
from tests.corpora.helpers import refusal
from tests.corpora.trees import write_audio


def sweep(rate, seconds):
    time = np.arange(round(rate * seconds)) / rate
    return 0.4 * np.sin(2 * np.pi * (200 + 100 * time) * time)


def clip_of(path, samples, rate=16_000, subtype=None):
    soundfile.write(path, samples, rate, subtype)
    return clips_of([path])[0]


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "error"),
    [
        ("a.wav", 8_000, "PCM_16", 1e-3),
        ("a.wav", 96_000, "PCM_24", 1e-3),
        ("a.wav", 22_050, "FLOAT", 1e-3),
        ("a.flac", 48_000, None, 1e-3),
        ("a.mp3", 44_100, None, 0.02),
        ("a.ogg", 44_100, None, 0.02),
    ],
)
def test_every_format_gives_the_same_wave(tmp_path, name, rate, subtype, error):
    left = sweep(rate, 4)
    clip = clip_of(tmp_path / name, np.stack([2 * left, 0 * left], axis=1), rate, subtype)
    expected = sweep(16_000, 4)
    pieces = list(windows(clip, 1.2))
    assert [len(piece) for piece in pieces] == [16_000] * 4
    assert pieces[0].dtype == np.float32
    assert np.std(np.concatenate(pieces) - expected) < 3 * error
    for start in (0.5, 2, 3.5):
        cut = read_start(facts.examine(clip.path).clip(clip.path, start, start + 0.5), 0.4)
        assert np.std((cut - expected[round(start * 16_000) :][:6400])[100:-100]) < error


@pytest.mark.parametrize(("frames", "rate"), [(160, 16_000), (441, 44_100), (1, 48_000)])
@pytest.mark.parametrize("channel", ["tape", "telephone", "noise", "reverb"])
def test_silent_and_tiny_clips_are_finite(tmp_path, frames, rate, channel):
    clip = replace(clip_of(tmp_path / "a.wav", np.zeros(frames), rate), degradations=(Channel(channel),))
    (wave,) = windows(clip, 30)
    assert len(wave) == (160 if frames > 1 else 1) and np.isfinite(wave).all()


def test_half_an_hour_is_checked_and_windowed_in_little_memory(tmp_path):
    soundfile.write(tmp_path / "long.wav", np.ones(1800 * 8000, np.int16), 8000)
    tracemalloc.start()
    sizes = [len(wave) for wave in windows(clips_of([tmp_path / "long.wav"])[0], 30)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sizes == [480_000] * 60 and peak < 12e6  # the whole is 115 MB


def test_a_channel_is_decided_by_the_audio_and_the_seed(tmp_path):
    def noise_in(name, seed=0, gain=1):
        samples = (sweep(16_000, 1) * 10_000 * gain).astype(np.int16)
        clip = clip_of(tmp_path / name, samples)
        noisy = replace(clip, degradations=(Channel("noise", seed),))
        assert np.array_equal(read_start(noisy, 12), *windows(noisy, 30))
        return read_start(noisy, 12) - read_start(clip, 12)

    first = noise_in("a.wav")
    assert first.any() and np.array_equal(first, noise_in("b.flac"))
    for other in (noise_in("a.wav", seed=-1), noise_in("a.wav", gain=2)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 0.05


def test_channels_from_a_file_apply_in_turn(tmp_path):
    (code := tmp_path / "mine.py").write_text(
        "lift = lambda wave, _: wave + 1\ndouble = lambda wave, _: 2 * wave\ncrop = lambda wave, _: wave[1:]"
    )
    clip = clip_of(tmp_path / "a.wav", np.zeros(9))
    lift, double, crop = (Channel(f"{code}:{name}") for name in ("lift", "double", "crop"))
    assert list(read_start(replace(clip, degradations=(lift, double)), 1)) == [2] * 9
    assert "as many as it gets" in refusal(read_start, replace(clip, degradations=(crop,)), 1)


def test_a_file_that_goes_bad_after_the_check_is_named(tmp_path):
    clip = clip_of(tmp_path / "a.wav", np.zeros(9))
    soundfile.write(clip.path, [np.nan] * 9, 16_000, "FLOAT")
    assert "a.wav holds NaN" in refusal(read_start, clip, 1)
    (tmp_path / "a.wav").unlink()
    assert "a.wav is missing" in refusal(read_start, clip, 1)


def test_files_and_folders_keep_their_order(tmp_path, monkeypatch, store_folder):
    monkeypatch.chdir(tmp_path)
    for name in ("z.wav", "in/b.WAV", "in/a/c.flac", "in/.hidden/d.wav"):
        write_audio(tmp_path / name)
    (tmp_path / "in/notes.txt").touch()
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    assert [clip.path for clip in clips_of(["z.wav", "in", "z.wav"])] == [
        "z.wav",
        "in/a/c.flac",
        "in/b.WAV",
        "z.wav",
    ]
    assert not list(store_folder.iterdir())


def test_bad_files_are_named_together(tmp_path):
    for name in ("cut.wav", "cut.flac"):
        file = write_audio(tmp_path / name, seconds=1)
        file.write_bytes(file.read_bytes()[:9000])
    soundfile.write(tmp_path / "hollow.wav", [], 16_000)
    (tmp_path / "phone.m4a").write_bytes(bytes(99))
    (tmp_path / "bare").mkdir()
    message = refusal(clips_of, [tmp_path, tmp_path / "gone.wav", tmp_path / "bare"])
    assert all(
        name in message for name in ("cut.wav", "cut.flac", "hollow.wav", "phone.m4a", "gone.wav", "bare")
    )


def test_a_plain_wav_has_the_facts_that_the_decoder_gives(tmp_path):
    samples = np.arange(-32768, 32768, dtype=np.int16)
    wav, flac = str(tmp_path / "a.wav"), str(tmp_path / "a.flac")
    for path in (wav, flac):
        soundfile.write(path, samples, 22_050)
    assert facts.examine(wav, fingerprint=True) == facts.examine(flac, fingerprint=True)
    assert facts.examine(wav).digest == "8629233d2fdde9cf32df1929359ad01c"  # stored results are keyed by it


def test_the_memo(tmp_path, store_folder, monkeypatch):
    files = [write_audio(tmp_path / name) for name in ("a.wav", "b.wav")]
    decoded, examine = [], facts.examine
    monkeypatch.setattr(facts, "examine", lambda path, _, **how: decoded.append(path) or examine(path, **how))

    def check():
        decoded.clear()
        return facts.examine_all({str(file): stamp_of(file.stat()) for file in files}, "")

    first = check()
    assert len(decoded) == 2
    assert check() == first and not decoded
    (memo,) = store_folder.glob("audio/*")
    memo.write_bytes(memo.read_bytes()[:50])
    assert check() == first and len(decoded) == 2
    write_audio(files[1], level=0.9)  # the same size
    assert check() != first and decoded == [str(files[1])]


def test_a_file_rewritten_between_two_windows_is_refused(tmp_path):
    (clip,) = clips_of([file := write_audio(tmp_path / "a.wav", seconds=1)])
    pieces = windows(clip, 0.5)
    next(pieces)
    write_audio(file, seconds=2)
    assert "a.wav has changed" in refusal(next, pieces)
