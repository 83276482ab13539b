from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from benchmark import Features, Labelled, LabelSpace, Scale, task_scores
from benchmark_downstreams.auto import Auto
from benchmark_downstreams.auto.augment import coloured_noise, random_room
from benchmark_downstreams.auto.experts import fit_expert, view_of
from benchmark_downstreams.auto.guesses import class_mix, guess_classes
from benchmark_downstreams.auto.lessons import lessons_of
from benchmark_downstreams.auto.typical import save_typical, towards_typical
from tests.downstreams.tasks import CLASSES, MIXED, make_task, part, score

MOSTLY_NEUTRAL = [0.07, 0.07, 0.79, 0.07]


def lessons(task):
    return lessons_of(task, Scale.of_labels(torch.cat([task.train.labels, task.dev.labels]), task.space))


def class_scores(mix, offset, clips=600, seed=0):
    rng = np.random.default_rng(seed)
    classes = rng.choice(4, clips, p=mix)
    scores = 0.5 * np.eye(4)[classes] + offset + 0.12 * rng.normal(size=(clips, 4))
    return torch.tensor(scores).float(), torch.tensor(classes)


def test_an_expert_is_ridge_and_holds_a_speaker_out_with_their_copies(monkeypatch):
    monkeypatch.setattr("benchmark_downstreams.auto.lessons.SPEAKER_CENTRING", 0)
    task = replace(make_task(shift=2)[0], augmented=(part(160, 0, shift=3),))
    (lesson,), (view, x) = lessons(task), view_of(task, 0, 0)
    expert = fit_expert(view, x, lesson, transfers=True)

    copy, people = (
        lesson.copies.numpy(),
        torch.cat([task.train.speakers, -1 - task.dev.speakers] * 2)[: len(x)],
    )
    x, y = (np.concatenate([a[copy == c] - a[copy == c].mean(0) for c in (0, 1)]) for a in (x, lesson.labels))
    weight = np.where(copy, 2 * view.share * np.sqrt(213 / 160), 1)
    weight, out = weight / weight.sum(), np.isin(people, people[lesson.folds == lesson.folds[0]][:1])
    assert (lesson.folds[out] == lesson.folds[0]).all() and out[copy == 1].any()
    kept, ridge = (lesson.folds != lesson.folds[0]).numpy(), Ridge(expert.penalty, fit_intercept=False)
    np.testing.assert_allclose(expert.sums.solve(expert.penalty).T, ridge.fit(x, y, weight).coef_, atol=1e-5)
    expected = ridge.fit(x[kept], y[kept], weight[kept]).predict(x[~kept & (copy == 0)])
    np.testing.assert_allclose(expert.held_out[~kept[copy == 0]], expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("mix", [[0.25] * 4, MOSTLY_NEUTRAL, MOSTLY_NEUTRAL[::-1]])
def test_the_class_mix_is_found_whatever_the_offset(mix, seed):
    scores, _ = class_scores(mix, np.random.default_rng(seed).normal(0, 0.3, 4), seed=seed)
    np.testing.assert_allclose(class_mix(scores, None, list(CLASSES.classes)), mix, atol=0.08)


def test_a_slight_skew_is_believed_sooner_of_neutral_than_of_another_class():
    scores, _ = class_scores([0.15, 0.15, 0.55, 0.15], 0)
    assert class_mix(scores, None, ["a", "b", "neutral", "d"])[2] > 0.7
    assert class_mix(scores, None, ["a", "b", "c", "d"]).tolist() == [0.25] * 4


def test_guesses_follow_the_mix_and_see_through_a_speakers_offset():
    speakers = np.arange(600) % 4
    scores, classes = class_scores([0.25] * 4, 0.28 * np.eye(4)[speakers])
    even = torch.full((4,), 0.25)
    known, unknown = (guess_classes(scores, each, even)[0] for each in (torch.tensor(speakers), None))
    torch.testing.assert_close(known.mean(0), even, atol=0.01, rtol=0)
    assert (known.argmax(1) == classes).float().mean() > (unknown.argmax(1) == classes).float().mean() + 0.03


def test_a_speaker_who_shows_one_emotion_keeps_it():
    scores, classes = class_scores([0.25] * 4, 0)
    guesses = guess_classes(scores, classes, torch.full((4,), 0.25))[0]
    assert (guesses.argmax(1) == classes).float().mean() > 0.95


@pytest.mark.parametrize("mix", [None, MOSTLY_NEUTRAL], ids=["even", "mostly neutral"])
def test_adapting_to_a_channel_gains_whatever_the_targets_mix(mix):
    task, test = make_task(300, shift=4, space=CLASSES, apart=0.7)
    target = part(300, 2, shift=4, space=CLASSES, apart=0.7, mix=mix).features
    unadapted, adapted = (score(Auto(), replace(task, target=each), test) for each in (None, target))
    assert adapted > max(unadapted + 0.1, 0.8 if mix else 0.95)


@pytest.mark.parametrize("space", [CLASSES, LabelSpace()], ids=["classes", "attributes"])
def test_shots_teach_what_only_the_target_shows(space):
    def turned(clips, seed):
        own = part(clips, seed, space=space)
        return replace(
            own, features=replace(own.features, read=lambda *at: own.features.read(*at).roll(1, 1))
        )

    target, test, rows = turned(160, 2), turned(200, 3), torch.arange(0, 160, 2)
    task = replace(make_task(space=space)[0], target=target.features)
    shots = Labelled(target.features, target.labels[rows], rows)
    assert score(Auto(), replace(task, shots=shots, shot_rows=rows), test) > score(Auto(), task, test) + 0.2


def test_shots_that_lack_an_attribute_teach_the_others():
    task, test = make_task(shift=4, label_shift=1)
    rows, target = torch.arange(80), part(160, 2, shift=4, label_shift=1)

    def predicted(labels):
        shots = Labelled(target.features, labels[rows], rows)
        return Auto().predict(Auto().fit(replace(task, shots=shots, shot_rows=rows), 0), test.features)

    partly, fully = (
        predicted(target.labels.index_fill(1, torch.tensor(2), torch.nan)),
        predicted(target.labels),
    )
    without = Auto().predict(Auto().fit(task, 0), test.features)
    assert (fully - without).mean(0).min() > 0.03
    torch.testing.assert_close(
        partly.mean(0), torch.cat([fully[:, :2], without[:, 2:]], 1).mean(0), atol=0.015, rtol=0
    )


def test_a_rare_class_is_recalled_as_well_as_a_common_one():
    task, _ = make_task(1200, space=CLASSES, apart=0.3, mix=MOSTLY_NEUTRAL)
    test = part(2000, 3, space=CLASSES, apart=0.3)
    predicted = Auto().predict(Auto().fit(replace(task, target=None), 0), test.features).argmax(1)
    np.testing.assert_allclose(predicted.bincount() / 2000, 0.25, atol=0.07)


def test_a_corpus_with_only_classes_borrows_their_mean_ratings():
    space = LabelSpace(("valence",), ("a", "b", "c"))
    labels = torch.tensor(
        [[0.2, 1, 0, 0], [0.4, 1, 0, 0], [0.9, 0, 1, 0], *np.c_[[np.nan] * 3, np.eye(3)]]
    ).float()
    clips = Labelled(Features.of(np.zeros((6, 2, 1, 1))), labels, torch.arange(6), torch.arange(6) // 3)
    ratings, _ = lessons_of(replace(make_task()[0], train=clips, dev=clips, space=space), Scale(0, 1))
    assert ratings.labels[:5, 0].tolist() == pytest.approx([0.2, 0.4, 0.9, 0.3, 0.9])
    assert (ratings.weight[:6] > 0).tolist() == [True] * 5 + [False]
    assert ratings.scored[:6].tolist() == [True] * 3 + [False] * 3


def test_ratings_are_drawn_towards_those_that_occur():
    rng = np.random.default_rng(0)
    ratings = torch.tensor(rng.choice([-1.0, 1.0], (800, 1))).float()
    noisy = (ratings + torch.tensor(rng.normal(0, 0.5, (800, 1))).float()) / 1.25**0.5
    lesson = replace(
        lessons(make_task()[0])[0], labels=ratings, scored=ratings[:, 0] != 0, columns=torch.tensor([0])
    )
    cells = save_typical(0, lesson, noisy)
    drawn = towards_typical(cells, noisy)
    torch.testing.assert_close(towards_typical(cells, noisy.repeat(3, 1)), drawn.repeat(3, 1))  # in two parts
    assert (drawn - ratings).square().mean() < 0.7 * (noisy - ratings).square().mean()
    assert drawn.std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("clips", [1, 2, 5])
def test_a_few_clips_to_adapt_on_do_little_harm(clips):
    task, test = make_task(adapt=clips, space=MIXED)
    adapted, plain = (
        Auto().predict(Auto().fit(each, 0), test.features) for each in (task, replace(task, target=None))
    )
    scores = [task_scores(MIXED, each, test.labels) for each in (adapted, plain)]
    assert (scores[0] > scores[1] - 0.08).all()


def test_only_a_large_source_with_a_target_has_many_copies():
    counts = [Auto().clips_to_augment(clips, MIXED, True) for clips in (100, 10_000, 84_000)]
    assert counts == [200, 500, 2_000] and not Auto().clips_to_augment(84_000, MIXED, False)
    assert not Auto().clips_to_augment(84_000, CLASSES, True)


@pytest.mark.parametrize("augment", [coloured_noise, random_room])
@pytest.mark.parametrize("samples", [1, 401, 16_000])
def test_an_augmentation_is_seeded_and_keeps_the_length_and_silence(augment, samples):
    wave = np.random.default_rng(0).normal(0, 0.1, samples).astype(np.float32)
    first, again, other = (augment(wave, np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert first.shape == wave.shape and first.dtype == np.float32
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert not augment(0 * wave, np.random.default_rng(0)).any()
