"""Pooled sources and matrices, down to their experiments."""

from collections import Counter
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.design import Design
from benchmark.corpora.load import load_corpus
from benchmark.corpora.splits import leaks
from benchmark.corpora.study import load_study, split_corpora
from benchmark.plan.shots import believed_mix, draw
from benchmark.support.errors import Problems
from tests.corpora.helpers import manifest, refusal, stems

CLASSES = LabelSpace((), ("anger", "neutral", "sadness"))
BOTH = LabelSpace(("arousal",), CLASSES.classes)
SPELLINGS = "ANG", "Neutral", "sad", "fearful"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Each name has its own audio, and each speaker goes through the classes in turn."""
    folder, written = tmp_path_factory.mktemp("corpora"), Counter()

    def write(name, speakers=(4, 4, 4, 4), classes=SPELLINGS, extra=(), **columns):
        people = [f"{name}{speaker}" for speaker, clips in enumerate(speakers) for _ in range(clips)]
        columns = {"speaker": people, "emotion": classes} | columns
        cells = zip(people, *map(cycle, columns.values()), strict=False)
        lines = [",".join([f"{name}{at}.wav", *map(str, row[1:])]) for at, row in enumerate(cells)]
        written.update(["tables"])
        header = ",".join(["path", *columns])
        scale = (1, 5) if "arousal" in columns else None
        return manifest(folder, header, *lines, *extra, name=f"{written['tables']}.csv", scale=scale)

    return write


def matrix(space=CLASSES, protocols=("within", "pairs", "leave-one-out"), **corpora):
    return load_study(Design(space, corpora=corpora, protocols=protocols), Path())


def pooled(sources, targets, space=CLASSES):
    return load_study(Design(space, sources, targets), Path())


def cells(study):
    return {experiment.pairing for experiment in study.experiments}


def content(experiment):
    """All that its steps are given."""
    source = experiment.source
    sets = source.train, source.dev, experiment.adapt, experiment.test
    return [each and (each.clips, each.key, each.speakers.tolist()) for each in sets]


def speakers(clips, spec):
    """As the corpus's own table has them."""
    table = pd.read_csv(spec.path, index_col="path")
    return {table.speaker[Path(clip.path).name] for clip in clips.clips}


def test_a_column_is_one_whole_corpus_and_nobody_is_tested_who_was_heard(corpus):
    specs = {"a": corpus("a", split=["train"]), "b": corpus("b", (8, 8)), "c": corpus("c", (24, 8, 1))}
    study = matrix(**specs)
    assert cells(study) == {(source, tested) for tested in "abc" for source in (*"abc", "others")}
    tested = {cell: [] for cell in cells(study)}
    for experiment in study.experiments:
        (source, key), test, domains = experiment.pairing, experiment.test, experiment.source.domains
        tested[source, key] += stems(test.clips)
        expected = sorted({*"abc"} - {key}) if source == "others" else [source]
        assert [domain.corpus for domain in domains] == expected
        assert all(all(split.rated) for domain in domains for split in (domain.train, domain.dev))
        heard = [speakers(split, specs[d.corpus]) for d in domains for split in (d.train, d.dev)]
        assert [f"{stem}.wav" for stem in stems(test.clips)] == list(experiment.truth.id)
        assert not hasattr(test, "labels")
        if source == key:
            assert experiment.adapt is None
        else:
            assert not hasattr(experiment.adapt, "labels")
            assert len(experiment.adapt.clips) + len(test.clips) == study.summaries[key].clips["test"]
            heard.append(speakers(experiment.adapt, specs[key]))
        assert all(own.isdisjoint(experiment.truth.speaker) for own in heard)
    for (_, key), names in tested.items():
        assert sorted(names) == sorted(f"{key}{at}" for at in range({"a": 16, "b": 16, "c": 33}[key]))
    crossing = [experiment for experiment in study.experiments if experiment.adapt]
    assert len({domain for experiment in crossing for domain in experiment.source.domains}) == 3
    assert len({e.adapt for e in crossing}) == len({e.test for e in study.experiments}) == 6
    assert study.summaries["b"].clips == {"train": 9, "dev": 3, "adapt": 16, "test": 16}
    assert "dev is 3 clips of train's own speakers" in " ".join(study.summaries["b"].notes)
    assert study.summaries["a"].classes == {"anger": 4, "fear": 4, "neutral": 4, "sadness": 4}


@pytest.mark.parametrize("classes", [SPELLINGS[::-1], ["sad", "fear", "", "angry", "neu"], [""]])
def test_a_corpus_s_labels_decide_nothing_that_is_predicted_for_it(corpus, classes):
    def column(spec):
        study = matrix(a=corpus("a"), b=corpus("b"), c=spec)
        return [(e.source.name, content(e)) for e in study.experiments if e.corpus == "c" and e.adapt]

    assert column(corpus("c", classes=classes)) == column(corpus("c")) != []


def test_adding_a_corpus_changes_no_experiment_without_it(corpus):
    before = matrix(a=corpus("a"), b=corpus("b"))
    assert cells(before) == {(source, tested) for source in "ab" for tested in "ab"}
    after = matrix(c=corpus("c"), a=corpus("a"), b=corpus("b"))
    kept = [experiment for experiment in after.experiments if {*experiment.pairing} <= {*"ab"}]
    assert list(map(content, kept)) == list(map(content, before.experiments))
    alone = matrix(protocols=("leave-one-out",), a=corpus("a"), b=corpus("b"))
    assert cells(alone) == {("others", "a"), ("others", "b")}


def test_a_fold_column_decides_within_and_nothing_else(corpus):
    study = matrix(a=corpus("a", fold="xxxxyyyyzzzzzzzz"), b=corpus("b"))
    sizes = {
        source: [len(e.test.clips) for e in study.experiments if e.pairing == (source, "a")]
        for source in "ab"
    }
    assert sizes == {"a": [4, 4, 8], "b": [8, 8]}
    leaking = corpus("a", fold="xy")
    assert "same speaker is in both the other folds and fold 'x'" in refusal(matrix, a=leaking)
    assert matrix(protocols=("pairs",), a=leaking, b=corpus("b"))


def test_cells_with_nothing_to_learn_or_score_are_left_out_and_named(corpus):
    study = matrix(
        BOTH,
        acted=corpus("a"),
        rated=corpus("b", classes=[""], arousal=np.linspace(1, 5, 16)),
        bare=corpus("c", classes=[""]),
        solo=corpus("d", (8,), ["ang", "sad"]),
    )
    expected = {
        "acted": {"acted", "solo", "others"},
        "rated": {"rated"},
        "bare": {"acted", "rated", "solo", "others"},
        "solo": {"acted", "others"},
    }
    assert cells(study) == {(source, key) for key, sources in expected.items() for source in sources}
    warnings = {key: " ".join(summary.warnings) for key, summary in study.summaries.items()}
    assert "not tested from acted, solo and others" in warnings["rated"]
    assert "only predicted" in warnings["bare"]
    assert "no `within` cell" in warnings["solo"] and "lack" not in warnings["solo"]
    assert "Its training clips lack neutral." in study.summaries["solo"].notes
    assert "no cell that can be trained" in refusal(matrix, a=corpus("a", (8,)))


@pytest.mark.parametrize("seed", range(8))
def test_dev_is_a_fair_sample_however_unequal_the_speakers(corpus, seed):
    rng = np.random.default_rng(seed)
    speakers = rng.multinomial(33, rng.dirichlet(np.full(1 + seed, 0.7)))
    classes = np.repeat(SPELLINGS[:3], 11)
    spec = corpus(
        "c", speakers, rng.permutation(classes) if seed % 2 else classes, arousal=rng.uniform(1, 5, 33)
    )
    own = split_corpora(Design(BOTH, {"source": spec}), Path())["source"]
    train, dev = own.train, own.dev
    assert {row.emotion for row in train} == {row.emotion for row in dev} == set(CLASSES.classes)
    assert 2 <= len(dev) <= 0.35 * 33 and len({*train, *dev}) == len(train) + len(dev) == 33
    said = any("train's own speakers" in note for note in own.corpus.notes)
    assert said != {row.speaker for row in train}.isdisjoint(row.speaker for row in dev)


def test_pooled_sources_keep_their_domains_and_their_test_splits(corpus):
    split = ["train"] * 8 + ["dev"] * 4 + ["test"] * 4
    sources = {"acted": corpus("a", split=split), "rated": corpus("b", classes=[""], arousal=[1, 2, 4])}
    study = pooled(sources, {"new": corpus("c", classes=["sad", "neu", "joy"])}, BOTH)
    assert [(*e.pairing, e.fold, bool(e.adapt)) for e in study.experiments] == [
        ("source", "acted", 0, False),
        ("source", "new", 0, True),
        ("source", "new", 1, True),
    ]
    own = study.experiments[0]
    assert list(own.truth.sort_values("id").emotion) == ["anger", "neutral", "sadness", None]
    acted, rated = own.source.domains
    assert (acted.corpus, len(acted.train.clips), rated.corpus) == ("acted", 6, "rated")
    assert np.isnan(acted.train.labels[:, 0]).all() and np.isnan(rated.train.labels[:, 1:]).all()
    assert "5 clips, of joy (5)" in study.summaries["new"].notes[0]
    assert "Its test clips lack anger." in study.summaries["new"].notes


def test_labels_that_cannot_be_meant_are_refused(corpus):
    def refused(source, target, space=CLASSES):
        return refusal(pooled, {"source": source}, {"t": target}, space)

    misspelt = LabelSpace(("naturalness",), ("anger", "nuetral"))
    message = refused(corpus("a"), corpus("b"), misspelt)
    assert (
        "no corpus has 'nuetral'. Did you mean 'neutral'?" in message
        and "ratings of 'naturalness'" in message
    )
    assert "nothing to learn" in refused(corpus("a", classes=["sad"]), corpus("b"))
    assert "Its classes, a and w, are not in" in refused(corpus("a", classes="AW"), corpus("b"))
    assert "nothing could be scored" in refused(
        corpus("a", classes=["sad", "neu"]), corpus("b", classes=["ang"])
    )


def test_leaks_are_found_between_any_two_corpora(corpus):
    a, b = corpus("a", (8, 8)), corpus("b", (8, 8))
    wave, rate = soundfile.read(a.path.with_name("a1.wav"))
    soundfile.write(a.path.with_name("quiet.flac"), wave / 2, rate)
    copied = corpus("c", extra=["quiet.flac,c9,neutral"])
    message = refusal(matrix, b=b, a=a, c=copied)
    assert "train or dev of corpora.a" in message and "one recording saved in two ways" in message
    assert "corpora.b" not in message and matrix(protocols=("within",), a=a, c=copied)
    related = corpus("c", extra=["a3.wav,a1,fear"])  # audio that neither learns from
    assert "same speaker is in its test split" in refusal(matrix, a=a, c=related)


def test_leaks_are_found_between_pooled_sources(corpus):
    split = ["train"] * 8 + ["dev"] * 4 + ["test"] * 4
    a, target = corpus("a", split=split), corpus("c")
    for role, cause in ("test", "train or dev of sources.a"), ("dev", "dev split and in the train split of"):
        b = corpus("b", split=split, extra=[f"a0.wav,b9,anger,{role}"])
        assert cause in refusal(pooled, {"a": a, "b": b}, {"c": target})
    sources = {"b": corpus("b"), "a": a, "noisy": a.model_copy(update={"channel": "noise"})}
    adapted = corpus("c", split=["test"], extra=["a0.wav,c9,,adapt"])
    (warning,) = pooled(sources, {"c": adapted}).summaries["c"].warnings
    assert warning.startswith("The train or dev of sources.a and sources.noisy holds, with labels")


def test_the_checks_compare_no_rows_of_corpora_that_share_nothing(corpus, monkeypatch):
    monkeypatch.setattr(leaks, "_refuse_repeats", lambda *_: pytest.fail("compared"))
    assert len(cells(matrix(**{name: corpus(name) for name in "abcd"}))) == 4 * 5


def test_a_matrix_has_one_warning_of_namesakes(corpus):
    speakers = {"a": ["03", "x"], "b": ["3", "y"], "c": ["03", "y"], "d": ["p", "q"]}
    study = matrix(**{name: corpus(name, (8, 8), speaker=own) for name, own in speakers.items()})
    said = {key: [w for w in own.warnings if "different people" in w] for key, own in study.summaries.items()}
    assert said["a"] == said["b"] == said["c"] and len(said["a"]) == 1 and not said["d"]
    assert "such as 03" in said["a"][0]


@pytest.mark.parametrize("official", [(True, True), (True, False), (False, True)])
def test_two_published_corpora_have_no_namesakes(corpus, official):
    corpora = []
    for name, published in zip("ab", official, strict=True):
        own = load_corpus(corpus(name, speaker=["03"]), name, Path(), Problems(), CLASSES)
        own.reader = type(name, (), {"official": published, "synthetic": False})()
        corpora.append(own)
    a, b = corpora
    leaks.check_across({a: {"train": a.rows, "dev": [], "test": []}, b: {"adapt": [], "test": b.rows}})
    assert len(b.warnings) == (not all(official)) and not b.problems


def test_corpora_with_only_classes_ask_for_classes(corpus):
    a, b = corpus("a"), corpus("b")
    remedy = "`classes: [anger, fear, neutral, sadness]`"
    for design in Design(corpora={"a": a, "b": b}), Design(sources={"source": a}, targets={"b": b}):
        said = refusal(load_study, design, Path())
        assert said.count(remedy) == 1 and "fold" not in said and "Add a column" not in said
    rated = Design(sources={"source": a}, targets={"c": corpus("c", arousal=(1, 2, 3))})
    assert remedy in refusal(load_study, rated, Path())


def test_a_corpus_without_labels_gets_one_warning(corpus):
    study = matrix(a=corpus("a"), b=corpus("b", classes=[""]))
    assert study.summaries["b"].warnings == ["It has none of the study's labels, so it is only predicted."]


VOTES = "ang;ang;neu;sad", "neu;neu;sad", "sad", "ang;neu", "fear;fear;ang"
SHARES = [0.5, 0.25, 0.25], [0, 2 / 3, 1 / 3], [0, 0, 1], [0.5, 0.5, 0], [np.nan] * 3


def test_votes_are_learnt_as_shares_and_scored_as_majorities(corpus):
    study = pooled({"source": corpus("a", [5] * 8, VOTES)}, {"t": corpus("b", (20, 20), VOTES)})
    experiment = study.experiments[0]
    train, dev, pool = experiment.source.train, experiment.source.dev, experiment.shot_pool
    assert (len(train.clips), len(dev.clips), len(pool.clips)) == (28, 4, 20)
    for own in train, dev, pool:
        np.testing.assert_allclose(own.labels, [SHARES[int(stem[1:]) % 5] for stem in stems(own.clips)])
    majorities = *CLASSES.classes, None, None
    assert list(experiment.truth.emotion) == [
        majorities[int(s[1:]) % 5] for s in stems(experiment.test.clips)
    ]


def test_shots_measure_a_mix_of_majorities(corpus):
    def mix(*votes):
        study = pooled({"source": corpus("a")}, {"t": corpus("b", (20, 20), votes)})
        return believed_mix(None, draw(study.experiments[0].shot_pool, 20, seed=0))

    assert mix(VOTES[0], VOTES[0], VOTES[1], VOTES[3]) == pytest.approx([11 / 18, 6 / 18, 1 / 18])
    assert mix(VOTES[0], *[VOTES[3]] * 3) is None  # five majorities are too few


@pytest.mark.parametrize("people", [1, 14])
def test_ties_do_not_move_dev_and_follow_their_speaker(corpus, people):
    ties = [VOTES[3]] * 60  # all of the last speaker, and so in no proportion to the other clips
    spec = corpus("a", [9] * (people - 1) + [69], [*VOTES[:3] * 3 * people, *ties])
    shares, majority = (
        split_corpora(Design(CLASSES, {"source": spec.model_copy(update={"votes": votes})}), Path())["source"]
        for votes in ("shares", "majority")
    )
    assert [row.id for row in shares.dev if row.emotion] == [row.id for row in majority.dev] != []
    assert len(shares.train + shares.dev) == len(majority.train + majority.dev) + len(ties)
    assert people == 1 or {row.speaker for row in shares.train}.isdisjoint(row.speaker for row in shares.dev)


def test_dev_needs_a_majority(corpus):
    tied = corpus("a", (4, 4), [*VOTES[:4], *[VOTES[3]] * 4], split=["train"] * 4 + ["dev"] * 4)
    for source in tied, corpus("a", classes=["ang;neu", "neu;sad"]):
        assert "majority" in refusal(pooled, {"source": source}, {"t": corpus("b")})
