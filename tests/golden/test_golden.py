"""A change that moves the numbers of a step or a built-in plugin must come with a new version.

After raising one, `BENCHMARK_RECORD=1 pytest tests/golden` adds its outputs. Those of a known version are
never written again. Everything runs in fp32 on the CPU.
"""

import json
import os
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from safetensors.torch import load_file

import benchmark
from benchmark import Channel, Features, Labelled, LabelSpace, ModuleDownstream, Task
from benchmark.audio import degradations
from benchmark.audio.decode import read_start, windows_of
from benchmark.audio.facts import examine
from benchmark.audio.speech import hear
from benchmark.corpora.splits.clip_sets import LabelledClips
from benchmark.features import precision
from benchmark.features.arithmetic import Precision
from benchmark.features.extract import pool_clips
from benchmark.features.probes import probe_clip, probe_upstream
from benchmark.plan import build, versions
from benchmark.plan.shots import draw
from benchmark.plan.steps import layer_scores
from benchmark.plugins import registry
from benchmark.recipe.finetune_settings import FinetuneSettings
from benchmark.support.seeding import seed_all
from benchmark.training.heads import layers
from benchmark.training.upstream import loop, temporary_head
from benchmark.training.upstream.prepared import Prepared
from benchmark_downstreams import dal
from benchmark_downstreams.auto import Auto, ensemble, layer_ridge, smoothing
from benchmark_downstreams.tuners.full import Full
from benchmark_downstreams.tuners.lora import Lora
from tests.tiny import FAMILIES, tiny_checkpoint
from tests.toy import PREDICTED, edit_table, toy_recipe
from tests.toy_plugins import Toy
from tests.upstreams.checkpoints import (
    optional,
    tiny_classifier,
    tiny_pipeline,
    tiny_s3prl_wavlm,
    tiny_transformers,
    tiny_whisper,
)

OUTPUTS = Path(__file__).with_name("outputs.json")
HEARD = versions.EXTRACTION, degradations.VERSION  # what the later steps rest on
CPU = torch.device("cpu")
SPACES = {
    "classes": LabelSpace((), ("a", "b", "c", "d")),
    "mixed and pooled": LabelSpace(("valence", "naturalness"), ("a", "b", "c", "d")),
}
# It answers with all that it was given, in a way that the order and every generator affect.
ECHO = """
import random

import numpy

from benchmark import Channel


class Echo(Linear):
    adapts = True
    augmented_clips = 8
    augmentations = (Channel("noise"),)

    def fit(self, task, seed):
        given = [task.target.std(0)]
        for part in task.train, task.dev, *task.augmented:
            given += [part.features.mean(), part.labels.nan_to_num(-1), part.speakers[:, None]]
        sums = [(x * torch.linspace(0, 1, len(x))[:, None]).mean().item() for x in given]
        for value in [*sums, torch.rand(()).item(), numpy.random.rand(), random.random()]:
            task.record(seed, "arousal", epoch=1, echo=value)
        return {"none": torch.zeros(1)}

    def predict(self, weights, features):
        return features.mean()[:, :3] * 2
"""


@pytest.fixture(autouse=True, scope="module")
def short_warm_up():
    """Over its 50 steps, the fine-tuning head would blow up the rounding of another machine."""
    with pytest.MonkeyPatch.context() as patch:
        steps = temporary_head.WARM_STEPS
        patch.setattr(temporary_head, "WARM_STEPS", 3)
        yield steps


def assert_golden(name, version, *outputs):
    values = np.concatenate([np.asarray(output, np.float64).ravel() for output in outputs])
    known = json.loads(OUTPUTS.read_text())
    key = f"{name}, version {version}"
    if key not in known and os.environ.get("BENCHMARK_RECORD"):
        known[key] = [float(f"{value:.5g}") for value in values]
        lines = [f"{json.dumps(key)}: {json.dumps(known[key])}" for key in sorted(known)]
        OUTPUTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert key in known, f"{key} has no outputs yet. Record them as this file's docstring says."
    message = f"The numbers of {name} have changed. Undo that, or raise its version."
    np.testing.assert_allclose(values, known[key], rtol=1e-3, atol=3e-4, err_msg=message)


def sketch(values):
    """Six numbers of about the values' own size, which depend on all of them."""
    values = np.asarray(values, np.float64).ravel()
    return values @ np.random.RandomState(0).standard_normal((len(values), 6)) / np.sqrt(len(values))


def with_fixed_weights(model):
    """Libraries change how they initialise."""
    for name, weight in model.named_parameters():
        draw = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(weight.shape)
        is_gain = weight.ndim == 1 and name.endswith("weight")
        weight.data = torch.tensor(1 + draw / 10 if is_gain else draw / weight[0].numel() ** 0.5 / 2).float()
    return model


def upstream_options(name, folder, monkeypatch):
    if name in FAMILIES:
        config = {"num_hidden_layers": 13, "mask_time_prob": 0.2, "layerdrop": 0.0}
        return [{"checkpoint": str(tiny_checkpoint(name, folder, **config))}]
    return {
        "fbank": lambda: [{}],
        "egemaps": lambda: optional("opensmile") and [{}],
        "classifier": lambda: [
            {"checkpoint": tiny_classifier(family, folder / family, use_weighted_layer_sum=True)}
            for family in ("Hubert", "UniSpeech")
        ],
        "whisper": lambda: [{"checkpoint": tiny_whisper(folder), "pad": pad} for pad in (True, False)],
        "hf": lambda: [{"checkpoint": tiny_transformers("UniSpeechSat", folder)}],
        "s3prl": lambda: [{"checkpoint": tiny_s3prl_wavlm(folder / "wavlm.pt"), "entry": "wavlm_local"}],
        "torchaudio": lambda: [{"checkpoint": tiny_pipeline("HUBERT_LARGE", monkeypatch)}],
    }[name]()


@pytest.mark.parametrize("name", sorted(registry.installed("upstream").keys() - {"exported"}))
def test_an_upstream(name, tmp_path, monkeypatch):
    plugin, outputs = registry.load("upstream", name), []
    for options in upstream_options(name, tmp_path, monkeypatch):
        model = with_fixed_weights(plugin(**options)).eval()
        outputs += [sketch(probe_upstream(model)), model.min_samples, model.max_seconds]
        if name not in ("fbank", "egemaps", "classifier"):
            model.prepare_finetuning(None)
            outputs.append(len(probe_upstream(model)))  # how deep it is left
            model.prepare_finetuning(1)
            seed_all(0)
            # The bridges' dropout and masks are their libraries' own.
            model.train(name in (*FAMILIES, "whisper"))
            *_, last = model.forward_batch([torch.from_numpy(probe_clip())]).layers
            last.sin().sum(1).mean().backward()
            slopes = torch.cat([p.grad.flatten() for p in model.parameters() if p.grad is not None])
            outputs += [sketch(last.detach()), sketch(slopes)]
    assert_golden(f"upstream {name}", vars(plugin)["version"], *outputs)


def small_task():
    rng = np.random.RandomState(0)
    mixing = rng.standard_normal((3, 2 * 3 * 6))

    def part(clips, shift=0.0):
        labels = rng.uniform(0.1, 0.9, (clips, 3))
        pooled = labels @ mixing + shift + rng.standard_normal((clips, mixing.shape[1])) * 0.4
        pooled[0, :6] *= 30  # an outlier
        labels[1::7, 1] = np.nan
        features = Features.of(pooled.reshape(clips, 2, 3, 6))
        return Labelled(features, torch.tensor(labels).float(), torch.arange(clips) % 5)

    task = Task(part(90), part(30), part(40, 0.7).features, (part(20, 0.3), part(20, -0.3)))
    return task, part(20, 0.7).features


def at_scale(name, method):
    """The settings that act only on more clips, or odder ones, than a quick test has."""
    if name == "auto":
        return [
            layer_ridge.LEAST_PENALTY,
            ensemble.MAX_GAIN,
            smoothing.MOST_CLIPS,
            method.clips_to_augment(10_000, LabelSpace(), True),
        ]
    found = [layers.MIXING_CLIPS, *([dal.CALIBRATION_CLIPS] if name == "dal" else [])]
    for schedule in map(method.schedule, (1_000, 100_000)) if name != "ridge" else ():
        found += [schedule.batch_size, schedule.learning_rate * 1000]
    return found


@pytest.mark.parametrize("name", sorted(registry.installed("downstream")))
def test_a_downstream(name):
    plugin, (task, test), outputs = registry.load("downstream", name), small_task(), []
    small = {"ridge": {}, "auto": {}}.get(name, {"epochs": 4, "units": 16})
    changes = {
        "ridge": [{"layer": "auto"}, {"layer": "weighted"}],
        **{method: [{"align": "measured"}] for method in ("ada", "dal")},
    }
    for change in {}, *changes.get(name, []):
        method = plugin(**small, **change)
        task.history.clear()
        with torch.no_grad():
            outputs.append(sketch(method.predict(method.fit(task, 0), test)) * 10)
        outputs.append(sketch([row["value"] for row in task.history if row["metric"] != "domain_accuracy"]))
        outputs += [method.augmented_clips, *(channel.seed for channel in method.augmentations)]
    assert_golden(f"downstream {name}", vars(plugin)["version"], *outputs, at_scale(name, method))


def labels_in(space, clips, rng):
    """Complete labels, those that are known, and domains. Classes are skewed, and the last has no clip."""
    classes = np.eye(4)[rng.choice(3, clips, p=[0.55, 0.3, 0.15])]
    complete = np.c_[rng.uniform(0.1, 0.9, (clips, len(space.attributes))), classes]
    known, domains = complete.copy(), rng.choice(3, clips, p=[0.6, 0.2, 0.2]) * bool(space.attributes)
    known[domains == 1, space.attribute_columns] = known[domains == 2, space.class_columns] = np.nan
    return complete, known, domains


def task_in(space):
    rng = np.random.RandomState(0)
    mixing = rng.standard_normal((space.width, 2 * 3 * 6))

    def part(clips, shift=0.0):
        complete, known, domains = labels_in(space, clips, rng)
        pooled = complete @ mixing + shift + 0.2 * domains[:, None] + rng.standard_normal((clips, 36))
        features = Features.of(pooled.reshape(clips, 2, 3, 6))
        return Labelled(features, torch.tensor(known).float(), torch.arange(clips) % 5, torch.tensor(domains))

    task = Task(part(90), part(30), part(40, 0.7).features, (part(20, 0.3), part(20, -0.3)), space=space)
    return task, part(20, 0.7).features


def outputs_in(space, method):
    task, test = task_in(space)
    with torch.no_grad():
        predicted = method.predict(next(method.fit_seeds(task, [0])), test)
    history = [row["value"] for row in task.history if row["metric"] != "domain_accuracy"]
    return [sketch(predicted) * 10, sketch(history)]


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("name", sorted(registry.installed("downstream")))
def test_a_downstream_in_another_space(name, space):
    plugin = registry.load("downstream", name)
    variants = {"ridge": [{"layer": "auto"}, {"layer": "weighted"}], "auto": [{}]}
    outputs = [
        outputs_in(SPACES[space], plugin(**options))
        for options in variants.get(name, [{"epochs": 4, "units": 16}])
    ]
    assert_golden(f"downstream {name}, {space}", vars(plugin)["version"], *outputs)


def test_auto_with_speakers_with_shots_and_with_no_target():
    task, test = task_in(SPACES["mixed and pooled"])
    shots = replace(task.dev, labels=task.dev.labels[:12])
    changes = [
        {"target_speakers": torch.arange(40) // 20},
        {"target": task.dev.features, "shots": shots, "shot_rows": torch.arange(12)},
        {"target": None, "augmented": ()},
        {"mix": torch.linspace(1, 4, len(task.space.classes)).softmax(0)},
        {"augmented": (task.train,), "augmented_rows": torch.arange(len(task.train.labels)).flip(0)},
    ]
    predicted = [Auto().predict(Auto().fit(replace(task, **change), 0), test) for change in changes]
    assert_golden("downstream auto, other targets", Auto.version, *(sketch(each) * 10 for each in predicted))


def test_shots():
    zeros, space = np.zeros(50, int), LabelSpace(("valence",))
    pool = LabelledClips([None] * 50, zeros, space=space, labels=np.ones((50, 1)), domains=zeros)
    drawn = draw(pool, 8, seed=1).positions
    rows, balance = replace(task_in(SPACES["classes"])[0], shots_in_train=4).weighed_train()
    assert_golden("shots", versions.SHOTS, drawn, len(rows), sketch(balance))


def test_the_loop_for_a_users_module():
    class Linear(ModuleDownstream):
        def module(self, inputs, outputs):
            return with_fixed_weights(torch.nn.Linear(inputs, outputs))

    assert_golden(
        "a user's module", versions.TRAINING, *outputs_in(SPACES["mixed and pooled"], Linear(epochs=8))
    )


def tuned_on_tones(tuner, space, tmp_path, learning_rate=0.05):
    """The history, and a sketch of the weights."""
    rng, clips = np.random.RandomState(0), []
    complete, known, domains = labels_in(SPACES[space], 36, rng)
    for index, row in enumerate(complete):
        tones = np.sin(np.arange(4_000)[:, None] * np.linspace(0.1, 2, len(row))) @ row
        soundfile.write(file := str(tmp_path / f"{index}.wav"), tones * rng.uniform(0.1, 0.3), 16_000)
        clips.append(examine(file).clip(file, 0, 0.25))
    model, settings = (
        with_fixed_weights(Toy()),
        FinetuneSettings(epochs=2, batch_size=12, learning_rate=learning_rate),
    )
    options = {"bf16": False, "workdir": tmp_path, "progress": lambda done: None, "domains": domains[:24]}
    history = loop.finetune(
        Prepared(model, tuner, settings),
        clips[:24],
        known[:24],
        clips[24:],
        known[24:],
        space=SPACES[space],
        target=clips[28:] if tuner.adapts else (),
        **options,
    )
    weights = torch.cat([weight.detach().flatten() for weight in (*model.parameters(), *tuner.parameters())])
    return [row["value"] for row in history], sketch(weights)


@pytest.mark.parametrize("space", SPACES)
def test_finetuning_in_another_space(space, tmp_path):
    assert_golden(f"fine-tuning, {space}", versions.FINETUNING, *tuned_on_tones(Full(), space, tmp_path))


@pytest.mark.parametrize("name", ["pooling", "adversarial"])
def test_tuner(name, tmp_path):
    tuner = registry.load("tuner", name)()
    outputs = tuned_on_tones(tuner, "mixed and pooled", tmp_path, learning_rate=1e-3)
    rate = (tuner.learning_rate or 0) * 1000
    assert_golden(f"tuner {name}", (versions.FINETUNING, tuner.version), *outputs, rate)


@pytest.fixture
def clip(tmp_path):
    """Part of a stereo file that needs resampling."""
    wave = np.tile(probe_clip(), 3)
    soundfile.write(file := tmp_path / "stereo.wav", np.stack([wave, wave[::-1] / 2], 1), 22_050)
    return examine(str(file)).clip(str(file), 0.1, 2.0)


def test_lora(tmp_path):
    model, tuner = (
        registry.load("upstream", "hubert")(str(tiny_checkpoint("hubert", tmp_path))),
        Lora(dropout=0.2),
    )
    Prepared(model, tuner, FinetuneSettings())
    seed_all(0)
    with_fixed_weights(model).train()(wave := torch.from_numpy(probe_clip()))[-1][:, 0].mean().backward()
    grads = torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.grad is not None])
    tuner.merge(model.eval())
    merged = model(wave)[-1].detach()
    assert_golden("tuner lora", tuner.version, sketch(grads) * 10, sketch(merged), tuner.learning_rate * 1000)


def test_extraction(clip):
    model = with_fixed_weights(Toy())
    model.max_seconds, model.min_samples = 0.7, 12_000
    choice = [[each.first, each.last] for each in precision._candidates(25, CPU)]
    calibration = choice, precision._PROBE_BOUND * 100, sketch(np.concatenate(precision._probes())) * 100
    assert_golden(
        "extraction", versions.EXTRACTION, pool_clips(model, [clip], Precision(), CPU), *calibration
    )


def test_speech():
    rng, time = np.random.RandomState(0), np.arange(16_000) / 16_000
    hiss, speech = rng.standard_normal(16_000) * 1e-3, probe_clip()
    # A fading sound shows where the quiet is cut, and a long pause how much of it is kept.
    fading = np.sin(2_000 * time) * (1.2 + np.sin(25 * time)) * 10 ** (-2 * time) / 4
    waves = [
        np.r_[hiss, speech, hiss, speech / 4, hiss],
        np.r_[speech, fading] / 50,
        hiss,
        np.sin(2_000 * time),
    ]
    heard = [next(hear(partial(windows_of, wave, 30), "speech")) for wave in waves]
    outputs = ([len(each.wave) / 160, each.has_speech, *sketch(each.wave) * 100] for each in heard)
    assert_golden("speech", versions.SPEECH, *outputs)


@pytest.mark.parametrize("name", ["hiss", "pauses"])
def test_mild_channels(clip, name):
    heard = read_start(replace(clip, degradations=(Channel(name, 3),)), 3)
    assert_golden(f"channel {name}", degradations.VERSION, sketch(heard) * 100)


def test_channels(clip):
    channels = [
        *(Channel(name, 3) for name in ("tape", "telephone", "noise", "reverb")),
        *registry.load("downstream", "auto").augmentations,
    ]
    heard = [read_start(replace(clip, degradations=(channel,)), 1) for channel in channels]
    assert_golden("channels", degradations.VERSION, *(sketch(wave) * 100 for wave in heard))


def write_steady_tones(folder, seed):
    """In place of a toy corpus's audio, which may change while these outputs must not."""
    rng = np.random.default_rng(seed)
    for name in pd.read_csv(folder / "clips.csv")["path"]:
        arousal, valence, dominance = rng.uniform(0.05, 0.95, 3).round(3)
        time = np.arange(rng.integers(3600, 5000)) / 16_000
        wave = 0.5 * arousal * np.sin(2 * np.pi * (400 + 2000 * valence) * time)
        soundfile.write(folder / name, wave + 0.05 * dominance * rng.normal(size=len(time)), 16_000)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    recipe = toy_recipe(folder)
    for seed, name in enumerate(["home", "away"]):
        write_steady_tones(folder / name, seed)
    (folder / "echo.py").write_text((folder / "plugins.py").read_text() + ECHO)
    recipe["targets"]["away"]["channel"] = "reverb"
    recipe["strategies"] = [{"name": "echo", "downstream": f"{folder}/echo.py:Echo"}, recipe["strategies"][1]]
    recipe |= {
        "seeds": [1],
        "finetune": {"epochs": 5, "batch_size": 12, "learning_rate": 0.05, "crop_seconds": 0.5, "seed": 0},
    }
    edit_table(
        recipe["source"], lambda table: table.assign(valence=table["valence"].mask(table.index % 9 == 0))
    )
    soundfile.write(folder / "home/train0.wav", probe_clip(), 16_000)  # longer than the crop
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCHMARK_CACHE", str(folder / "cache"))
        patch.setattr("benchmark.report.formats.page.page", lambda *arguments: {})
        yield benchmark.run(recipe, out=folder / "out", device="cpu")


def test_finetuning(run, short_warm_up):
    (file,) = run.folder.parent.rglob("tuned.safetensors")
    weights = torch.cat([tensor.flatten() for tensor in load_file(file).values()])
    history = run.training.query("strategy == 'fine-tuning' and metric == 'task_loss'")["value"]
    by_epoch = run.training.query("strategy == 'fine-tuning' and metric == 'dev_ccc'").groupby("epoch")[
        "value"
    ]
    assert by_epoch.sum().idxmax() < 5  # so the choice of epoch shows
    at_scale = short_warm_up, loop.WARM_CLIPS, loop.WORTH_CALIBRATING_SECONDS
    assert_golden("fine-tuning", versions.FINETUNING, history, sketch(weights), at_scale)


def test_training(run):
    version = *HEARD, versions.TRAINING
    assert_golden("training", version, run.training.query("strategy == 'echo'")["value"])


def test_prediction(run):
    predicted = run.predictions.query("strategy == 'echo'")[PREDICTED].to_numpy()
    assert 0 < ((predicted == 0) | (predicted == 1)).mean() < 1  # some are clipped
    assert_golden("prediction", (*HEARD, versions.PREDICTION), sketch(predicted))


def test_distance(run):
    distances = pd.read_csv(run.folder / "distances.csv").query("not finetuned")["distance"]
    assert distances.min() > 0
    assert_golden("distance", (*HEARD, versions.DISTANCE), distances * 100, build._DISTANCE_CLIPS)


def test_layer_scores(run):
    scores = json.loads((run.folder / "run.json").read_text())["upstreams"]["toy"]["dev_scores_by_layer"][
        "source"
    ]
    version = versions.EXTRACTION, versions.LAYER_SCORES, registry.load("downstream", "ridge").version
    assert_golden("layer scores", version, scores, layer_scores._TRAIN_CLIPS, layer_scores._DEV_CLIPS)
