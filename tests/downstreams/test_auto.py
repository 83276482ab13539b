from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from benchmark import Features, Labelled, LabelSpace, Scale, task_scores
from benchmark_downstreams.auto import Auto
from benchmark_downstreams.auto.augment import coloured_noise, random_band, random_room
from benchmark_downstreams.auto.ensemble import Ensemble, LayerRidge, Refit, ShotLabels, View
from benchmark_downstreams.auto.layer_ridge import USUAL_SHARE, fit_layer, penalty_of
from benchmark_downstreams.auto.self_training import less_speakers, pseudo_labels
from benchmark_downstreams.auto.smoothing import fit_smoothing, smoothed
from benchmark_downstreams.auto.summary import named
from benchmark_downstreams.auto.training_sets import training_sets
from tests.downstreams.tasks import CLASSES, MIXED, WIDTH, make_task, part, score

MOSTLY_NEUTRAL = [0.07, 0.07, 0.79, 0.07]
NO_SHOTS = ShotLabels(torch.arange(0), torch.zeros(0, 4))


def trainings(task):
    return training_sets(task, Scale.of_labels(torch.cat([task.train.labels, task.dev.labels]), task.space))


def standardised(task):
    x = torch.cat([each.features.mean() for each in (task.train, task.dev, *task.augmented)])
    scale = Scale.of_features(x[: len(task.train.labels) + len(task.dev.labels)])
    return View(0, 0, scale, 0.0), scale.apply(x)


def class_scores(mix, offset, clips=600, seed=0):
    rng = np.random.default_rng(seed)
    classes = rng.choice(4, clips, p=mix)
    scores = 0.5 * np.eye(4)[classes] + offset + 0.12 * rng.normal(size=(clips, 4))
    return torch.tensor(scores).float(), torch.tensor(classes)


def test_a_layer_s_model_is_ridge_and_holds_a_speaker_out_with_their_copies(monkeypatch):
    monkeypatch.setattr("benchmark_downstreams.auto.training_sets.SPEAKER_CENTRING", 0)
    task = replace(make_task(shift=2)[0], augmented=(part(160, 0, shift=3),))
    (training,), (_, x) = trainings(task), standardised(task)
    fit, penalty = fit_layer(x, 0.0, training, [True]), penalty_of(training, WIDTH, True)

    copy, people = (
        training.copies.numpy(),
        torch.cat([task.train.speakers, -1 - task.dev.speakers] * 2)[: len(x)],
    )
    x, y = (
        np.concatenate([a[copy == c] - a[copy == c].mean(0) for c in (0, 1)]) for a in (x, training.labels)
    )
    weight = np.where(copy, USUAL_SHARE * np.sqrt(213 / 160), 1)
    weight, out = weight / weight.sum(), np.isin(people, people[training.folds == training.folds[0]][:1])
    assert (training.folds[out] == training.folds[0]).all() and out[copy == 1].any()
    kept, stock = (training.folds != training.folds[0]).numpy(), Ridge(penalty, fit_intercept=False)
    np.testing.assert_allclose(
        fit.sums.at(USUAL_SHARE).solve(penalty).T, stock.fit(x, y, weight).coef_, atol=1e-5
    )
    expected = stock.fit(x[kept], y[kept], weight[kept]).predict(x[~kept & (copy == 0)])
    np.testing.assert_allclose(fit.held_out[True][~kept[copy == 0]], expected, atol=1e-5)


@pytest.mark.parametrize("mix", [None, torch.tensor([0.1, 0.8, 0.1])])
def test_the_summary_is_all_that_is_needed_of_the_source(mix):
    task, _ = make_task(shift=2, space=MIXED, layers=3)
    copies = part(160, 0, shift=3, space=MIXED, layers=3)
    task = replace(task, augmented=(copies,), augmented_rows=torch.arange(160), mix=mix)
    summary = Auto().summarise(replace(task, target=None, mix=None))
    assert not any({160, 213, 373} & set(each.shape) for each in summary.values())
    none = Labelled(Features.of(np.zeros((0, 2, 3, WIDTH))), task.train.labels[:0], torch.arange(0))
    bare = replace(task, train=none, dev=none, augmented=(), augmented_rows=None, summary=summary)
    torch.testing.assert_close(Auto().fit(bare, 0), Auto().fit(task, 0))


def test_a_refit_is_ridge_on_both_domains_and_leaves_each_clip_out():
    task, _ = make_task(adapt=30, shift=2, space=CLASSES)
    (training,), (view, x) = trainings(task), standardised(task)
    ridge = LayerRidge(view, fit_layer(x, 0.0, training, []).sums.own, 0.5)
    labels = torch.eye(4)[torch.arange(30) % 4]
    ensemble, left_out = Refit(Ensemble([ridge], [1.0], [], training.mean), task.target, NO_SHOTS)(labels)

    x, y = training.centred(x)[1], training.centred(training.labels)[1]
    target = view.read(task.target)
    x, y = np.r_[x, target - target.mean(0)], np.r_[y, labels - labels.mean(0)]
    weight, stock = (
        np.r_[training.weight / training.weight.sum(), [1 / 30] * 30],
        Ridge(ridge.penalty, fit_intercept=False),
    )
    np.testing.assert_allclose(ensemble.coefficients[0].T, stock.fit(x, y, weight).coef_, atol=1e-5)
    last = stock.fit(x[:-1], y[:-1], weight[:-1]).predict(x[-1:])[0]
    np.testing.assert_allclose(left_out[-1] - labels.mean(0), last, atol=1e-4)


def test_what_degraded_copies_change_is_not_relied_on():
    task, test = make_task(400, space=CLASSES)
    rng, rows = np.random.default_rng(0), torch.arange(100)
    along = task.train.features.mean()[task.train.labels[:, 0] > 0].mean(0) * (torch.arange(WIDTH) < 8)

    def degraded(features, clips):
        x = features.mean()[:clips] + torch.tensor(rng.normal(0, 3, (clips, 1))).float() * along
        return Features(clips, 1, WIDTH, lambda *place: x.clone())

    copies = Labelled(degraded(task.train.features, 100), task.train.labels[:100], task.train.speakers[:100])
    heard, told = degraded(test.features, 200), replace(task, augmented=(copies,), augmented_rows=rows)
    plain, robust = (
        (Auto().predict(weights, heard).argmax(1) == Auto().predict(weights, test.features).argmax(1))
        .float()
        .mean()
        for weights in (Auto().fit(task, 0), Auto().fit(told, 0))
    )
    assert robust > 0.95 > 0.85 > plain


@pytest.mark.parametrize("mix", [[0.25] * 4, MOSTLY_NEUTRAL])
def test_pseudo_labels_follow_the_mix_whatever_the_offset(mix):
    scores, classes = class_scores(mix, np.random.default_rng(0).normal(0, 0.3, 4))
    members = pseudo_labels(scores, torch.tensor(mix), 1)
    np.testing.assert_allclose(members.mean(0), mix, atol=0.005)
    assert (members.argmax(1) == classes).float().mean() > 0.95
    assert torch.equal(pseudo_labels(scores, torch.tensor(mix), 0).argmax(1), scores.argmax(1))


@pytest.mark.parametrize("one_emotion_each", [False, True])
def test_a_speakers_offset_goes_but_not_their_only_emotion(one_emotion_each):
    speakers = np.arange(600) % 4
    scores, classes = class_scores([0.25] * 4, 0 if one_emotion_each else 0.28 * np.eye(4)[speakers])
    centred = less_speakers(scores, classes if one_emotion_each else torch.tensor(speakers))
    before, after = ((each.argmax(1) == classes).float().mean() for each in (scores, centred))
    assert after > (0.95 if one_emotion_each else before + 0.03)


@pytest.mark.parametrize(
    "mix", [[0.25] * 4, MOSTLY_NEUTRAL, [0.5, 0, 0.5, 0]], ids=["even", "neutral", "two"]
)
@pytest.mark.parametrize("shift", [0, 2])
def test_a_stated_mix_undoes_a_channel_and_an_unstated_one_does_no_harm(mix, shift):
    task, _ = make_task(300, space=CLASSES, apart=0.7)
    target, test = (part(600, seed, shift=shift, space=CLASSES, apart=0.7, mix=mix) for seed in (2, 3))
    task = replace(task, target=target.features)
    unadapted, unstated, stated = (
        score(Auto(), each, test)
        for each in (replace(task, target=None), task, replace(task, mix=torch.tensor(mix)))
    )
    assert unstated > unadapted - 0.03 and stated > 0.9


def test_no_class_is_special_by_its_name():
    task, test = make_task(shift=2, space=CLASSES, mix=MOSTLY_NEUTRAL)
    renamed = replace(task, space=LabelSpace((), ("neutral", "b", "c", "d")))
    assert torch.equal(*(Auto().predict(Auto().fit(each, 0), test.features) for each in (task, renamed)))


@pytest.mark.parametrize("corpus_of_class", [[0, 1, 2, 3], [0, 0, 1, 1]], ids=["one each", "two each"])
def test_pooled_corpora_that_share_no_class_teach_them_all(corpus_of_class):
    task, test = make_task(300, space=CLASSES)
    train, dev = (
        replace(each, domains=torch.tensor(corpus_of_class)[each.labels.argmax(1)])
        for each in (task.train, task.dev)
    )
    for target in None, task.target:
        assert score(Auto(), replace(task, train=train, dev=dev, target=target), test) > 0.95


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
    ratings, _ = training_sets(replace(make_task()[0], train=clips, dev=clips, space=space), Scale(0, 1))
    assert ratings.labels[:5, 0].tolist() == pytest.approx([0.2, 0.4, 0.9, 0.3, 0.9])
    assert (ratings.weight[:6] > 0).tolist() == [True] * 5 + [False]
    assert ratings.scored[:6].tolist() == [True] * 3 + [False] * 3


def test_ratings_are_drawn_towards_those_that_occur():
    rng = np.random.default_rng(0)
    ratings = torch.tensor(rng.choice([-1.0, 1.0], (800, 1))).float()
    noisy = (ratings + torch.tensor(rng.normal(0, 0.5, (800, 1))).float()) / 1.25**0.5
    training = replace(
        trainings(make_task()[0])[0], labels=ratings, scored=ratings[:, 0] != 0, columns=torch.tensor([0])
    )
    cells = named("typical.0", fit_smoothing(training, noisy))
    drawn = smoothed(cells, noisy)
    torch.testing.assert_close(smoothed(cells, noisy.repeat(3, 1)), drawn.repeat(3, 1))  # in two parts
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
    assert Auto().clips_to_augment(84_000, CLASSES, True) == 100


@pytest.mark.parametrize("augment", [coloured_noise, random_band, random_room])
@pytest.mark.parametrize("samples", [1, 401, 16_000])
def test_an_augmentation_is_seeded_and_keeps_the_length_and_silence(augment, samples):
    wave = np.random.default_rng(0).normal(0, 0.1, samples).astype(np.float32)
    first, again, other = (augment(wave, np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert first.shape == wave.shape and first.dtype == np.float32
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert not augment(0 * wave, np.random.default_rng(0)).any()
