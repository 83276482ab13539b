"""Synthetic tasks: features that carry the labels in one layer, with nuisance factors and noise."""

import numpy as np
import torch

from benchmark import Features, Labelled, LabelSpace, Task, task_scores
from benchmark_downstreams._shared.head import Head
from benchmark_downstreams.ada import Adversarial
from benchmark_downstreams.auto.method import Auto
from benchmark_downstreams.coral import Coral
from benchmark_downstreams.dal import Ladder
from benchmark_downstreams.mmd import Mmd
from benchmark_downstreams.regressor import Regressor
from benchmark_downstreams.ridge import Ridge
from benchmark_downstreams.standardise import Standardise

HEADS = (Regressor, Adversarial, Ladder, Standardise, Coral, Mmd)
METHODS = (*HEADS, Ridge, Auto)
WIDTH = 24
CLASSES = LabelSpace((), ("anger", "happiness", "neutral", "sadness"))
MIXED = LabelSpace(("naturalness", "valence"), ("anger", "neutral", "sadness"))


def small(kind, **options):
    quick = {"units": 32, "epochs": 2} if issubclass(kind, Head) else {}
    return kind(**quick | options)


def part(
    clips,
    seed,
    *,
    layers=1,
    useful=-1,
    shift=0.0,
    label_shift=0.0,
    device="cpu",
    space=LabelSpace(),
    mix=None,
    apart=1.0,
):
    """`mix` holds the classes' shares, and `apart` scales the distance between them."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    loadings, channel = fixed.normal(size=(space.width, 2, WIDTH)), fixed.normal(size=(2, layers, WIDTH))
    emotion = rng.normal(size=(clips, space.width)) + label_shift
    labels = 0.5 + 0.1 * emotion
    if count := len(space.classes):
        labels[:, space.class_columns] = np.eye(count)[rng.choice(count, clips, p=mix)]
        emotion[:, space.class_columns] = apart * labels[:, space.class_columns]
    pooled = rng.normal(size=(clips, 2, layers, WIDTH)) + shift * channel
    pooled[:, :, useful] += np.tensordot(emotion, loadings, 1)
    labels = torch.tensor(labels, dtype=torch.float32, device=device)
    return Labelled(Features.of(pooled, device), labels, torch.arange(clips, device=device) % 6)


def make_task(clips=160, *, adapt=160, shift=0.0, label_shift=0.0, bf16=False, **common):
    """The task, and labelled test clips of its target."""
    target, test = (
        part(n, seed, shift=shift, label_shift=label_shift, **common) for n, seed in ((adapt, 2), (200, 3))
    )
    train, dev = part(clips, 0, **common), part(max(clips // 3, 1), 1, **common)
    return Task(train, dev, target.features, bf16=bf16, space=common.get("space", LabelSpace())), test


def score(method, task, test, seed=0):
    return (
        task_scores(task.space, method.predict(method.fit(task, seed), test.features), test.labels)
        .mean()
        .item()
    )


def curve(task, metric):
    """By epoch or layer, as the mean over attributes."""
    values = [row["value"] for row in task.history if row["metric"] == metric]
    return np.reshape(values, (-1, 3)).mean(1)
