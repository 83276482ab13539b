import numpy as np
import pytest
import soundfile
import soxr

from benchmark.audio import copies
from benchmark.audio.facts import examine
from benchmark.audio.finder import audio_under
from benchmark.audio.fingerprint import near_pairs
from benchmark.audio.voice import utterance
from benchmark.corpora.spec import CorpusSpec
from tests.corpora import trees
from tests.corpora.helpers import as_source, as_target, manifest, refusal, stems

HEADER = "path,speaker,split,arousal"
SOURCE = "a.wav,1,train,1", "b.wav,1,train,2", "c.wav,2,dev,1", "d.wav,2,dev,2"
LOWEST_MP3 = {"bitrate_mode": "CONSTANT", "compression_level": 0.99}  # whose delay the decoder leaves in
KINDS = {
    "stereo.wav": {"channels": 2},
    "8k.wav": {"rate": 8000},
    "11k-8-bit.wav": {"rate": 11_025, "subtype": "PCM_U8"},
    "48k.flac": {"rate": 48_000, "channels": 2, "subtype": "PCM_24"},
    "quiet.wav": {"gain": 0.01, "subtype": "FLOAT"},
    "inverted.wav": {"gain": -1},
    "44k.mp3": {"rate": 44_100, "channels": 2},
    "lowest.mp3": {"rate": 8000, **LOWEST_MP3},
    "lowest.ogg": {"compression_level": 1},
    "opus.ogg": {"rate": 48_000, "subtype": "OPUS"},
}


def speak(path, seed, seconds=2):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, utterance(np.random.default_rng(seed), seconds, 0.5, 0.5, 0.5, speaker=0), 16_000)
    return path


def convert(path, copy, rate=16_000, channels=1, gain=1, **options):
    samples, own_rate = soundfile.read(path)
    wave = gain * soxr.resample(samples, own_rate, rate)
    copy.parent.mkdir(exist_ok=True)
    soundfile.write(copy, np.tile(wave[:, None], channels), rate, **options)
    return copy


def examined(paths):
    return [(str(path), examine(str(path), fingerprint=True)) for path in paths]


def originals(paths):
    return copies.originals(examined(paths))


@pytest.mark.parametrize("kind", KINDS)
def test_a_converted_training_clip_is_no_test_clip(tmp_path, kind):
    convert(speak(tmp_path / "a.wav", 0), tmp_path / kind, **KINDS[kind])
    speak(tmp_path / "other.wav", 1)
    test = f"{kind},8,test,1", "other.wav,8,test,2"
    message = refusal(
        as_target, manifest(tmp_path, HEADER, *test, name="t.csv"), manifest(tmp_path, HEADER, *SOURCE)
    )
    assert f"{kind} (line 2) and a.wav (line 2), one recording saved in two ways" in message
    assert "other.wav" not in message
    assert "same audio is in both train and test" in refusal(
        as_source, manifest(tmp_path, HEADER, *SOURCE, *test)
    )


def test_a_shared_prompt_makes_no_copy_and_a_silent_channel_hides_none(tmp_path):
    prompt = soundfile.read(speak(tmp_path / "prompt.wav", 0, seconds=4))[0]
    for seed in 1, 2:
        answer = soundfile.read(speak(tmp_path / "answer.wav", seed))[0]
        soundfile.write(tmp_path / f"{seed}.wav", np.r_[prompt, answer], 16_000)
    calls = [str(tmp_path / f"{seed}.wav") for seed in (1, 2)]
    assert copies.coherence(*examined(calls))[0] > copies.SAME_COHERENCE and originals(calls) == {}
    soundfile.write(tmp_path / "right.wav", np.stack([0 * prompt, prompt], 1), 16_000)
    assert len(originals([tmp_path / "prompt.wav", tmp_path / "right.wav"])) == 2


def test_a_copy_in_a_separate_adaptation_set(tmp_path):
    convert(speak(tmp_path / "e.wav", 0), tmp_path / "tapes/x.mp3")
    spec = manifest(tmp_path, "path", "e.wav", adapt=tmp_path / "tapes")
    assert "same audio is in both adapt and test" in refusal(as_target, spec)


def test_segments_of_a_converted_recording_leak_only_if_they_overlap(tmp_path):
    convert(speak(tmp_path / "tape.wav", 0, seconds=40), tmp_path / "copy.mp3", rate=22_050, **LOWEST_MP3)
    header, test = "path,start,end,split", "copy.mp3,30,35,test"
    assert as_target(manifest(tmp_path, header, "tape.wav,20,30,adapt", test))
    assert "same audio" in refusal(as_target, manifest(tmp_path, header, "tape.wav,20,31,adapt", test))


def test_recordings_that_only_open_alike_are_not_copies(tmp_path):
    for seed in (1, 2):
        waves = [
            soundfile.read(speak(tmp_path / "part.wav", part, seconds=16))[0] for part in (0, seed, -seed % 9)
        ]
        soundfile.write(tmp_path / f"{seed}.wav", np.concatenate(waves), 16_000)
    assert copies.coherence(*examined([tmp_path / "1.wav", tmp_path / "2.wav"]))[0] < copies.SAME_COHERENCE


def test_copies_stay_in_one_fold(tmp_path):
    names = []
    for number in range(6):
        convert(speak(tmp_path / f"{number}.wav", number, seconds=1), tmp_path / f"c{number}.ogg", rate=8000)
        names += f"{number}.wav", f"c{number}.ogg"
    folds, summary = as_target(manifest(tmp_path, "path", *names))
    for fold in folds:
        inside = stems(fold.test.clips)
        assert len(inside) == 6 and inside[1::2] == [f"c{stem}" for stem in inside[::2]]
    assert "Repeats of another clip's audio: 6 clips." in summary["notes"]


def test_a_published_corpus_loses_the_copy_in_train(tmp_path):
    root = trees.write_podcast(tmp_path, filler=False)
    spec = CorpusSpec(corpus="msp_podcast", path=root)
    before = as_source(spec)
    test_clip = speak(root / "Audios/MSP-PODCAST_9004_0001.wav", 0)
    convert(test_clip, root / "Audios/MSP-PODCAST_9002_0003.wav", rate=44_100)
    after = as_source(spec)
    assert "MSP-PODCAST_9002_0003" not in stems(after.train.clips)
    assert stems(after.test.clips) == stems(before.test.clips)


def test_tones_that_differ_only_in_their_noise_are_told_apart(tmp_path):
    tones = [trees.write_audio(tmp_path / f"{number}.wav") for number in range(60)]
    copy = convert(tones[7], tmp_path / "copy.wav", rate=44_100)
    assert set(originals([*tones, copy])) == {examine(str(path)).digest for path in (tones[7], copy)}


@pytest.mark.parametrize(("frames", "rate"), [(1, 48_000), (480, 16_000), (2000, 1000), (2**18 + 1, 48_000)])
def test_odd_sizes_are_examined(tmp_path, frames, rate):
    file = trees.write_audio(tmp_path / "a.wav", rate, frames / rate)
    assert bool(examine(str(file), fingerprint=True).fingerprint) == (frames > 2**18)


def test_copies_are_compared_once(tmp_path, monkeypatch, store_folder):
    files = [speak(tmp_path / "a.wav", 0), convert(tmp_path / "a.wav", tmp_path / "b.wav", rate=8000)]
    first = originals(files)
    (memo,) = store_folder.glob("audio/copies-*")
    memo.write_text("{")
    assert originals(files) == first and len(first) == 2
    monkeypatch.delattr(copies, "coherence")
    assert originals(files) == first


def test_the_search_finds_close_fingerprints_of_like_length_and_skips_a_crowd():
    rng = np.random.default_rng(0)
    bits = rng.random((5000, 256)) < 0.5
    bits[100:200] = bits[:100] ^ (rng.random((100, 256)) < 0.1)
    bits[1000:3000] = bits[1000] ^ (rng.random((2000, 256)) < 0.01)
    seconds = np.ones(5000)
    seconds[0] = 2
    pairs = near_pairs([np.packbits(row).tobytes().hex() for row in bits], list(seconds))
    assert sorted(pairs) == [(number, number + 100) for number in range(1, 100)]


def test_real_speech_has_no_copies_but_those_made_of_it(tmp_path, emotale):
    clips = audio_under(str(emotale))
    made = {
        clip: convert(clip, tmp_path / kind, **options)
        for clip, (kind, options) in zip(clips[::80], KINDS.items(), strict=True)
    }
    found = originals([*clips, *made.values()])
    assert len(found) == 2 * len(made)
    for clip, copy in made.items():
        assert found[examine(clip).digest] == found[examine(str(copy)).digest]
