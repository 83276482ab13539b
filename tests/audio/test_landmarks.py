"""A segment against the same slice of the whole file."""

import weakref

import numpy as np
import pytest
import soundfile

from benchmark.audio import ffmpeg, stream
from benchmark.audio.decode import read_start, to_mono_16k
from benchmark.audio.facts import examine
from benchmark.audio.landmarks import first_seconds
from benchmark.audio.stream import opened
from benchmark.corpora.load import without_collection
from tests.audio.media import decoded_whole, encode, sound, write_amr

SECONDS = 12
NO_NOISE = {"aac_pns": "0", "aac_coder": "fast"}
ENCODED = {
    "low.mp3": ("libmp3lame", 24_000, 2, {"bit_rate": 8000}),
    "bare.mp3": ("libmp3lame", 8000, 2, {"bit_rate": 16_000, "piped": True}),
    "a.m4a": ("aac", 8000, 1, {"coder": NO_NOISE}),
    "a.aac": ("aac", 8000, 1, {"coder": NO_NOISE}),
    "late.mp4": ("aac", 8000, 1, {"coder": NO_NOISE, "video": True, "offset": 1.3}),
    "a.opus": ("libopus", 48_000, 1, {"bit_rate": 48_000}),
    "live.webm": ("libopus", 48_000, 1, {"bit_rate": 48_000, "piped": True}),
    "late.webm": ("libopus", 48_000, 1, {"bit_rate": 48_000, "video": True, "offset": 1.3}),
    "piped.flac": ("flac", 8000, 1, {"piped": True}),
}
WRITTEN = {
    "a.ogg": "VORBIS",
    "gsm.wav": "GSM610",
    "mu.wav": "ULAW",
    "ima.wav": "IMA_ADPCM",
    "a.wav": "PCM_16",
    "short.flac": "PCM_24",
}


@pytest.fixture(autouse=True)
def _early_landmarks(monkeypatch):
    monkeypatch.setattr(ffmpeg, "first_seconds", lambda codec: 1)


def write(path):
    if path.name in ENCODED:
        codec, rate, channels, options = ENCODED[path.name]
        encode(path, codec, rate, sound(rate, SECONDS, channels), **options)
    elif path.name in WRITTEN:
        soundfile.write(path, sound(8000, SECONDS), 8000, WRITTEN[path.name])
    else:
        write_amr(path, SECONDS)
    return str(path)


def assert_segments_are_slices(path):
    facts, whole = examine(path), decoded_whole(path)
    assert facts.frames == len(whole)
    last = facts.frames - facts.rate // 2
    for first in [1, last, *np.random.default_rng(0).integers(last, size=6)]:
        wave = read_start(facts.clip(path, first / facts.rate, first / facts.rate + 0.5), 30)
        expected = to_mono_16k(whole[first : first + facts.rate // 2], facts.rate)
        np.testing.assert_allclose(wave, expected, rtol=0, atol=1e-4 if facts.rate == 48_000 else 0)  # Opus


@pytest.mark.parametrize("name", [*ENCODED, *WRITTEN, "a.amr"])
def test_segments_start_at_the_exact_sample(tmp_path, monkeypatch, name):
    jumps, jump = [], ffmpeg.Decoder._jump
    monkeypatch.setattr(ffmpeg.Decoder, "_jump", lambda *given: jumps.append(jump(*given)) or jumps[-1])
    assert_segments_are_slices(write(tmp_path / name))
    assert name in ("a.wav", "short.flac") or (jumps and all(jumps))


def test_noise_that_aac_draws_is_that_of_the_whole_file_within_the_first_minute(tmp_path, monkeypatch):
    monkeypatch.setattr(ffmpeg, "first_seconds", first_seconds)
    path = encode(tmp_path / "a.m4a", "aac", 16_000, sound(16_000, 16), bit_rate=32_000)
    assert_segments_are_slices(str(path))


def test_a_decoder_that_never_settles_is_not_jumped_in(tmp_path, monkeypatch):
    monkeypatch.setattr(ffmpeg, "first_seconds", first_seconds)
    assert_segments_are_slices(str(encode(tmp_path / "a.aifc", "adpcm_ima_qt", 8000, sound(8000, 20))))


def test_a_jump_that_misses_still_gives_the_right_samples(tmp_path, monkeypatch):
    jump = ffmpeg.Decoder._jump
    monkeypatch.setattr(ffmpeg.Decoder, "_jump", lambda self, one, two: jump(self, one, two._replace(byte=1)))
    assert_segments_are_slices(write(tmp_path / "bare.mp3"))


def test_segments_on_either_side_of_a_change_of_rate_or_channels(tmp_path):
    path, forms = tmp_path / "a.mp3", [(16_000, 1), (16_000, 2), (8000, 1), (16_000, 1)]
    parts = [
        encode(path, "libmp3lame", rate, sound(rate, 3, channels), bit_rate=64_000, piped=True).read_bytes()
        for rate, channels in forms
    ]
    path.write_bytes(b"".join(parts))
    facts = examine(str(path))
    whole = read_start(facts.clip(str(path)), 30)
    for second in range(12):
        wave = read_start(facts.clip(str(path), second, second + 1), 30)
        assert np.array_equal(wave, whole[16_000 * second :][:16_000])


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.webm", "libopus")])
def test_a_file_is_opened_once_for_its_segments_which_do_not_affect_each_other(
    tmp_path, monkeypatch, name, codec
):
    path = str(encode(tmp_path / name, codec, 16_000, sound(16_000, 8), bit_rate=32_000))
    facts, opens = examine(path), []
    clips = [facts.clip(path, start, start + 0.5) for start in (7, 4, 6, 5, 0.5, 4)]
    alone = [stream._kept.clear() or read_start(clip, 30) for clip in clips]
    open_container = ffmpeg.open_container
    monkeypatch.setattr(ffmpeg, "open_container", lambda r: opens.append(r) or open_container(r))
    assert all(np.array_equal(read_start(clip, 30), wave) for clip, wave in zip(clips, alone, strict=True))
    assert len(opens) == 2  # to find the start again, and after that
    encode(tmp_path / name, codec, 16_000, np.zeros((128_000, 1), "f4"))
    assert abs(read_start(examine(path).clip(path, 6, 7), 30)).max() < 1e-4


@without_collection()
def test_a_decoder_that_was_left_midway_is_freed_at_once(tmp_path):
    with opened(str(encode(tmp_path / "a.flac", "flac", 8000, sound(8000, 2), piped=True))) as flac:
        flac.take(1)
        decoder = weakref.ref(flac.source)
    del flac
    assert decoder() is None


def test_a_late_segment_reads_little_of_a_long_file(tmp_path, monkeypatch):
    path = encode(tmp_path / "a.mp3", "libmp3lame", 8000, sound(8000, 3), bit_rate=64_000, piped=True)
    path.write_bytes(path.read_bytes() * 100)
    clip, sizes, read = examine(str(path)).clip(str(path), 290, 291), [], ffmpeg.BoundedFile.read
    monkeypatch.setattr(ffmpeg.BoundedFile, "read", lambda self, size: sizes.append(size) or read(self, size))
    assert len(read_start(clip, 30)) == 16_000 and sum(sizes) < path.stat().st_size / 10
