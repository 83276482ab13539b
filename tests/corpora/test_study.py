import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from benchmark import Channel
from benchmark.audio.decode import read_start
from benchmark.audio.facts import Facts
from benchmark.corpora.rows import Row
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.splits.leaks import overlapping, same_audio
from tests.corpora import trees
from tests.corpora.helpers import SYNTHETIC, as_source, as_target, manifest, one_source, refusal, stems

HEADER = "path,speaker,split,arousal"
SOURCE = "a.wav,1,train,1", "b.wav,1,train,2", "c.wav,2,dev,1", "d.wav,2,dev,2"
TEST = "e.wav,3,test,1", "f.wav,3,test,2"


def unsplit(folder, labels, absolute=False):
    lines = [f"{f'{folder}/' * absolute}{i}.wav,s{i % 7},{label}" for i, label in enumerate(labels)]
    return manifest(folder, "path,speaker,arousal", *lines)


def test_all_problems_are_reported_at_once(tmp_path):
    source = manifest(tmp_path, HEADER, *SOURCE, "gone.flac,1,train,9", "a.wav,1,train,3", "e.wav,1,test,1")
    (tmp_path / "b.wav").write_bytes(b"")
    (tmp_path / "c.wav").write_text("not audio")
    soundfile.write(tmp_path / "d.wav", [0, np.nan], 16_000, "FLOAT")
    targets = {
        "unscaled": manifest(tmp_path, "path,arousal", "g.wav,2", "h.wav,4", name="u.csv", scale=None),
        "flat": manifest(tmp_path, "path,arousal", "g.wav,2", "h.wav,2", name="f.csv"),
        "untested": manifest(tmp_path, "path,split", "g.wav,adapt", name="t.csv"),
    }
    message = refusal(one_source, source, targets, tmp_path)
    for expected in (
        "Found 8 problems",
        "gone.flac (line 6)",
        "b.wav is empty",
        "c.wav can't be decoded",
        "d.wav holds NaN",
        "a.wav (line 7)",
        "line 6: arousal 9",
        "same speaker is in both train and test",
        "no scale is declared",
        "arousal has no variance in test",
        "the test split has no clips",
    ):
        assert expected in message


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([HEADER, *SOURCE[:2], "c.wav,2,dev,", *TEST], "the dev split has no rated clips"),
        ([HEADER, *SOURCE[:2], *TEST], "single speaker"),
        ([HEADER, *SOURCE[:3]], "no variance in dev"),
        (
            [HEADER + ",valence", SOURCE[0] + ",1", SOURCE[1] + ",2", *SOURCE[2:]],
            "dev has no ratings of valence",
        ),
        (["path,speaker,arousal", "a.wav,1,1", "b.wav,1,2"], "single speaker"),
        (["path", "a.wav", "b.wav"], "a source needs labels"),
    ],
)
def test_sources_that_cannot_be_trained_on(tmp_path, lines, cause):
    assert cause in refusal(as_source, manifest(tmp_path, *lines))


def test_unrated_source_clips_are_counted(tmp_path):
    study = as_source(manifest(tmp_path, HEADER, *SOURCE, "e.wav,1,train,"))
    assert stems(study.train.clips) == ["a", "b"]
    assert study.summaries["source"]["notes"] == ["Left out 1 clip with no rating."]


def test_chosen_splits_keep_speakers_apart(tmp_path):
    spec = unsplit(tmp_path, np.linspace(1, 5, 30))
    study, (folds, _) = as_source(spec), as_target(spec)
    for one, other in ((study.train, study.dev), (folds[0].test, folds[1].test)):
        assert not set(one.table.speaker) & set(other.table.speaker)
        assert len(one.clips) + len(other.clips) == 30
        assert [f"{stem}.wav" for stem in stems(one.clips)] == list(one.table.id)
    assert len(study.dev.clips) in (4, 5)
    assert (folds[0].adapt, folds[1].adapt) == (folds[1].test.clips, folds[0].test.clips)


@pytest.mark.parametrize("absolute", [False, True])
def test_a_target_depends_neither_on_its_labels_nor_on_its_place(tmp_path, absolute):
    labels = np.linspace(1, 5, 20)
    outcomes = []
    for name, column in {"a": labels, "b": labels[::-1], "c/d": [""] * 20, "e": [1, 2] + [""] * 18}.items():
        folds, _ = as_target(unsplit(tmp_path / name, column, absolute))
        outcomes.append([(list(f.test.table.id), [c.digest for c in f.adapt + f.test.clips]) for f in folds])
    assert all(outcome == outcomes[0] for outcome in outcomes)


def test_labels_of_adapt_rows_are_ignored(tmp_path):
    (fold,), _ = as_target(manifest(tmp_path, HEADER, "a.wav,1,adapt,-99", "b.wav,1,adapt,tbd", *TEST))
    assert stems(fold.adapt) == ["a", "b"]


def test_the_same_audio_under_another_name_and_format_is_a_leak(tmp_path):
    spec = manifest(tmp_path, HEADER, *SOURCE, *TEST, "copy.flac,3,test,3")
    soundfile.write(tmp_path / "copy.flac", *soundfile.read(tmp_path / "a.wav", dtype="int16"))
    assert "a.wav (line 2) and copy.flac (line 8)" in refusal(as_source, spec)
    assert "same audio is in both adapt and test" in refusal(as_target, spec)


def test_a_speaker_is_one_person_in_any_spelling(tmp_path):
    spec = manifest(tmp_path, "path,speaker,split", "a.wav,Ann Lee,adapt", "b.wav,ann\u00a0 lee,test")
    assert "same speaker is in both" in refusal(as_target, spec)
    assert as_target(manifest(tmp_path, "path,speaker,split", "a.wav,Unknown,adapt", "b.wav,Unknown,test"))


def test_silence_is_not_a_leak(tmp_path):
    spec = manifest(tmp_path, HEADER, *SOURCE, *TEST)
    for name in ("a.wav", "e.wav"):
        soundfile.write(tmp_path / name, np.zeros(160), 16_000)
    assert as_source(spec).summaries["source"]["notes"] == ["Digital silence: 2 clips."]


def test_segments_leak_only_if_they_overlap(tmp_path):
    header, test = "path,start,end,split", "a.wav,0.5,1,test"
    _, summary = as_target(manifest(tmp_path, header, "a.wav,0,0.5,adapt", test))
    assert "In both adapt and test: parts of 1 recording whose speakers are unknown." in summary["notes"]
    assert "same audio" in refusal(as_target, manifest(tmp_path, header, "a.wav,0,0.6,adapt", test))


@pytest.mark.parametrize("seed", range(20))
def test_overlap_search_matches_brute_force(seed):
    generator = np.random.default_rng(seed)

    def cut():
        sound, start = str(generator.integers(2)), int(generator.integers(40))
        end = start + int(generator.integers(1, 9))
        clip = Facts(sound, 50_000, 1000, False).clip("", start, end)
        return Row("", "", "", "", "", "", "", start, end, [], clip, sound)

    def overlap(a, b):
        return a is not b and a.sound == b.sound and a.start < b.end and b.start < a.end

    rows, others = [cut() for _ in range(12)], [cut() for _ in range(12)]
    found = same_audio(rows, others)
    assert set(found) == {row for row in rows if any(overlap(row, other) for other in others)}
    assert all(overlap(*pair) for pair in [*found.items(), *overlapping(rows)])
    linked = {row for pair in overlapping(rows) for row in pair}
    assert linked == {row for row in rows if any(overlap(row, other) for other in rows)}


def test_leaks_from_the_source_to_a_target(tmp_path):
    source = manifest(tmp_path, HEADER, *SOURCE, *TEST, name="source.csv")
    namesake = "x.wav,1,test,1", "y.wav,1,test,2"
    _, summary = as_target(manifest(tmp_path, HEADER, *namesake), source)
    assert "taken to be different people" in summary["notes"][0]
    assert summary["warnings"] == summary["notes"][:1]
    related = manifest(tmp_path, HEADER, *namesake, "e.wav,3,adapt,")
    assert "same speaker is in its test split" in refusal(as_target, related, source)
    copied = manifest(tmp_path, HEADER, "x.wav,8,test,1", "a.wav,8,test,2", channel="tape")
    assert "same audio is in its test split" in refusal(as_target, copied, source)


def test_one_corpus_under_two_channels(tmp_path):
    source = manifest(tmp_path, HEADER, *SOURCE, *TEST)
    targets = {
        name: source.model_copy(update={"channel": name, "channel_seed": 3}) for name in ("tape", "noise")
    }
    study = one_source(source, targets, tmp_path)
    for name, (fold,) in study.targets.items():
        assert (stems(fold.adapt), stems(fold.test.clips)) == (list("abcd"), list("ef"))
        assert {clip.degradations for clip in fold.adapt + fold.test.clips} == {(Channel(name, 3),)}
    assert {clip.degradations for clip in study.train.clips} == {()}
    assert json.loads(json.dumps(study.summaries))["tape"]["clips"] == {"adapt": 4, "test": 2}


def test_a_folder_serves_as_the_unlabelled_set(tmp_path):
    whiser = trees.write_whiser(tmp_path / "whiser", filler=False)
    for name in ("b.flac", "a/c.mp3"):
        trees.write_audio(tmp_path / "tapes" / name)
    (tmp_path / "tapes/._b.flac").write_bytes(trees.APPLE_DOUBLE)
    (fold,), _ = as_target(CorpusSpec(corpus="whiser", path=whiser, adapt=tmp_path / "tapes"))
    assert (stems(fold.adapt), len(fold.test.clips)) == (["c", "b"], 5)
    own = manifest(tmp_path, HEADER, *TEST, adapt=tmp_path / "tapes")
    shutil.copy(tmp_path / "e.wav", tmp_path / "tapes")
    assert "same audio is in both adapt and test" in refusal(as_target, own)


def test_only_generated_data_is_called_synthetic(tmp_path):
    study = one_source(SYNTHETIC, {"own": manifest(tmp_path, HEADER, *TEST)}, Path())
    assert [summary["synthetic"] for summary in study.summaries.values()] == [True, False]


def test_a_source_without_dev_rows_holds_out_speakers_of_train(tmp_path):
    train = [f"{i}.wav,s{i % 7},train,{1 + i / 10}" for i in range(28)]
    study = as_source(manifest(tmp_path, HEADER, *train, *TEST))
    assert (len(study.train.clips), len(study.dev.clips), stems(study.test.clips)) == (24, 4, ["e", "f"])
    assert not set(study.train.table.speaker) & set(study.dev.table.speaker)
    assert study.summaries["source"]["notes"] == ["No rows are marked dev: held out 4 clips of train for it."]


def test_a_rated_target_must_share_an_attribute_with_the_source(tmp_path):
    source = manifest(tmp_path, HEADER, *SOURCE, name="source.csv")
    target = manifest(tmp_path, HEADER.replace("arousal", "valence"), *TEST)
    assert "rated for valence only, and the source for arousal only" in refusal(as_target, target, source)
    assert as_target(manifest(tmp_path, HEADER + ",valence", TEST[0] + ",1", TEST[1] + ",2"), source)
    assert as_target(manifest(tmp_path, "path", "e.wav", "f.wav"), source)


@pytest.mark.parametrize("nobody", ["NA", "<NA>", "NaN", "null", "?", "#N/A"])
def test_a_missing_speaker_is_not_a_person(tmp_path, nobody):
    spec = manifest(tmp_path, "path,speaker,split", f"a.wav,{nobody},adapt", f"b.wav,{nobody},test")
    (fold,), _ = as_target(spec)
    assert fold.test.table.speaker.isna().all()


def test_audio_rewritten_after_the_check_is_not_decoded(tmp_path):
    (fold,), _ = as_target(manifest(tmp_path, "path,split,start", "a.wav,test,0.5", "b.wav,test,"))
    for clip in fold.test.clips:
        Path(clip.path).chmod(0o600)
        assert len(read_start(clip, 1)) and clip == replace(clip, stamp=None)
        trees.write_audio(Path(clip.path), seconds=1, level=0.9)  # the same size
        assert f"{clip.path} has changed" in refusal(read_start, clip, 1)


def test_adaptation_clips_that_the_source_has_labelled_stand_beside_the_scores(tmp_path):
    source = manifest(tmp_path, HEADER, *SOURCE, name="source.csv")
    _, summary = as_target(manifest(tmp_path, HEADER, "c.wav,8,adapt,", "x.wav,8,adapt,", *TEST), source)
    (warning,) = summary["warnings"]
    assert "with labels, the audio of 1 of its 2 adaptation clips, such as c.wav" in warning
    _, summary = as_target(manifest(tmp_path, HEADER, "x.wav,1,adapt,", *TEST), source)
    assert summary["warnings"] == []
