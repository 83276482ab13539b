import errno
from collections import Counter
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from benchmark import LabelSpace, Tuner, Upstream, UserError
from benchmark.audio.clip import Clip
from benchmark.audio.voice import utterance
from benchmark.contracts import tuner as contract
from benchmark.recipe.finetune_settings import FinetuneSettings
from benchmark.training.upstream import checkpoint as finetune_checkpoint
from benchmark.training.upstream import loop as training
from benchmark.training.upstream.batches import Batches
from benchmark.training.upstream.prepared import Prepared
from benchmark_downstreams.tuners.adversarial import Adversarial
from benchmark_downstreams.tuners.lora import Lora
from benchmark_downstreams.tuners.pooling import Pooling
from benchmark_upstreams.fbank import Fbank
from benchmark_upstreams.wavlm import WavLM
from tests.tiny import tiny_checkpoint

CPU = torch.device("cpu")
MIXED = LabelSpace(("energy",), ("calm", "absent", "excited"))


class Killed(BaseException):
    pass


class Mixer(Upstream):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.fbank, self.linear = Fbank(16), torch.nn.Linear(48, 16)

    def forward(self, wave):
        return self.linear(self.fbank(wave))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0)
    labels, clips = rng.random((48, 3)), []
    for index, row in enumerate(labels):
        path = str(folder / f"{index}.wav")
        soundfile.write(path, utterance(rng, 0.5, *row, speaker=0), 16_000)
        clips.append(Clip(path, 0.5, path))
    return clips, labels


@pytest.fixture
def tune(corpus, tmp_path):
    def run(
        model,
        labels=corpus[1],
        progress=lambda done: None,
        device=CPU,
        bf16=False,
        space=LabelSpace(),
        domains=None,
        tuner=Tuner,
        **settings,
    ):
        settings = FinetuneSettings(**{"epochs": 2, "batch_size": 16, **settings})
        splits = corpus[0][:32], labels[:32], corpus[0][32:], labels[32:]
        return training.finetune(
            Prepared(model, tuner(), settings, device),
            *splits,
            bf16=bf16,
            workdir=tmp_path,
            progress=progress,
            space=space,
            domains=domains,
            target=corpus[0][40:] if tuner.adapts else (),
        )

    return run


def killed_at(fraction):
    def progress(done):
        if done >= fraction:
            raise Killed

    return progress


def test_training_improves_the_upstream(tune):
    model, frozen = Mixer(), Mixer()
    frozen.linear.weight.register_hook(torch.zeros_like)
    losses = [
        [
            row["value"]
            for row in tune(m, epochs=10, learning_rate=3e-3, decay=1)
            if row["metric"] == "task_loss"
        ]
        for m in (model, frozen)
    ]
    assert len(losses[0]) == 10 and sum(losses[0][5:]) < 0.9 * sum(losses[1][5:])
    assert not torch.equal(model.linear.weight, Mixer().linear.weight) and not model.training


@pytest.mark.parametrize(("keep_from", "best"), [(0, 1), (2 / 3, 1), (0.7, 2)])
def test_the_best_epoch_is_kept_of_those_that_the_tuner_allows(keep_from, best, tune, monkeypatch):
    monkeypatch.setattr("benchmark.training.upstream.temporary_head.WARM_STEPS", 2)
    scores, seen = iter([0.2, 0.6, 0.4]), []

    def scripted(model, *_):
        seen.append(model.linear.weight.detach().clone())
        return np.full(3, next(scores))

    monkeypatch.setattr(training, "_dev_scores", scripted)
    tune(model := Mixer(), tuner=type("Late", (Tuner,), {"keep_from": keep_from}), epochs=3)
    assert [at for at, weights in enumerate(seen) if torch.equal(model.linear.weight, weights)] == [best]


@pytest.mark.parametrize(
    ("bf16", "worth", "reduced"), [(True, 5, True), (True, 600, False), (False, 5, False)]
)
def test_a_large_dev_set_is_scored_in_a_calibrated_precision(bf16, worth, reduced, tune, monkeypatch):
    used, pool_clips = [], training.pool_clips
    monkeypatch.setattr("benchmark.features.precision.fast_bf16", lambda device: True)
    monkeypatch.setattr(training, "WORTH_CALIBRATING_SECONDS", worth)
    monkeypatch.setattr(training, "pool_clips", lambda *a, **k: used.append(a[2]) or pool_clips(*a, **k))
    model = Mixer()
    model.fbank.register_forward_hook(lambda module, _, out: out - out.mean())
    tune(model, bf16=bf16, epochs=1)
    assert used[-1].products == ("bf16" if reduced else "fp32")


def test_a_resumed_run_is_bit_identical(tune, tmp_path, monkeypatch):
    checkpoint = str(tiny_checkpoint("wavlm", tmp_path / "wavlm", layerdrop=0.4, mask_time_prob=0.2))
    expected = tune(whole := WavLM(checkpoint))
    monkeypatch.setenv("BENCHMARK_CHECKPOINT_SECONDS", "0")
    for fraction in 0.25, 0.5, 0.75:  # within the first epoch, at its end, and within the second
        with pytest.raises(Killed):
            tune(WavLM(checkpoint), progress=killed_at(fraction))
    reported = []
    resumed = WavLM(checkpoint)
    assert tune(resumed, progress=reported.append) == expected
    assert reported == [1]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert torch.equal(
        *(m.model.feature_extractor.conv_layers[0].conv.weight for m in (whole, WavLM(checkpoint)))
    )


@pytest.mark.parametrize("tuner", [Pooling, Adversarial])
def test_a_tuner_resumes_to_the_same_weights_whatever_frames_it_keeps(tuner, tune, monkeypatch):
    def run(**options):
        model, built = Mixer(), tuner()
        model.linear = torch.nn.Sequential(model.linear, torch.nn.Dropout(0.2))
        history = tune(model, tuner=Mock(return_value=built, adapts=built.adapts), **options)
        return history, {**model.state_dict(), **built.state_dict()}

    monkeypatch.setattr("benchmark.training.upstream.temporary_head.WARM_STEPS", 2)
    expected, whole = run()
    monkeypatch.setenv("BENCHMARK_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr("benchmark.training.upstream.wrappers.KEPT_BYTES", 20_000)  # a few clips'
    with pytest.raises(Killed):
        run(progress=killed_at(0.75))
    history, resumed = run(progress=(reported := []).append)
    assert history == expected and reported == [1]
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_adversarial_keeps_no_epoch_from_before_the_reversal_is_strong(tune, monkeypatch):
    model, seen = Mixer(), []

    def ever_worse(*_):
        seen.append(model.linear.weight.detach().clone())
        return np.full(3, -len(seen))

    monkeypatch.setattr("benchmark.training.upstream.temporary_head.WARM_STEPS", 2)
    monkeypatch.setattr(training, "_dev_scores", ever_worse)
    tune(model, tuner=Adversarial, epochs=4)
    assert [torch.equal(model.linear.weight, weights) for weights in seen] == [False, True, False, False]


def test_lora_resumes_to_the_same_weights(tune, tmp_path, monkeypatch):
    checkpoint = str(tiny_checkpoint("wavlm", tmp_path / "wavlm", num_conv_pos_embeddings=8))

    def run(**options):
        model = WavLM(checkpoint)
        return tune(
            model, tuner=Mock(return_value=Lora(dropout=0.2), adapts=False), epochs=1, **options
        ), model.state_dict()

    monkeypatch.setattr("benchmark.training.upstream.temporary_head.WARM_STEPS", 2)
    expected, whole = run()
    monkeypatch.setenv("BENCHMARK_CHECKPOINT_SECONDS", "0")
    with pytest.raises(Killed):
        run(progress=killed_at(0.5))
    history, resumed = run(progress=(reported := []).append)
    assert history == expected and reported == [1]
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    assert all(weight.any() for name, weight in whole.items() if "layers.0" in name and "lora_B" in name)


def test_a_frozen_upstream_hears_each_clip_once_in_eval_mode_without_gradients(tune, monkeypatch):
    monkeypatch.setattr("benchmark.training.upstream.temporary_head.WARM_STEPS", 2)
    model, calls = Mixer(), []
    model.linear.register_forward_hook(
        lambda layer, _, out: calls.append(layer.training or out.requires_grad)
    )
    tune(model, tuner=Pooling)
    assert calls == [False] * (1 + 48)  # the probe of its shape, then train and dev
    torch.testing.assert_close(model.state_dict(), Mixer().state_dict(), rtol=0, atol=0)


def test_a_batch_has_as_many_target_clips_each_in_turn_and_the_sources_order_stays(corpus):
    source, target, settings = corpus[0][:10], corpus[0][10:14], FinetuneSettings(epochs=2, batch_size=5)
    plain, mixed = (list(Batches(source, settings, 1, CPU, each).starting_at(0)) for each in ((), target))
    assert [list(rows) for *_, rows in mixed] == [list(rows) for *_, rows in plain]
    heard = Counter(wave.numpy().tobytes() for _, waves, rows in mixed for wave in waves[len(rows) :])
    assert heard == {soundfile.read(clip.path, dtype="float32")[0].tobytes(): 5 for clip in target}


@pytest.mark.parametrize("ending", [b"", b"\x55\x55"], ids=["cut short", "overwritten"])
def test_a_damaged_checkpoint_starts_again(tune, tmp_path, monkeypatch, ending):
    monkeypatch.setenv("BENCHMARK_CHECKPOINT_SECONDS", "0")
    expected, file = tune(Mixer(), epochs=1), tmp_path / finetune_checkpoint.FILE
    file.write_bytes(file.read_bytes()[:-2] + ending)
    reported = []
    assert tune(Mixer(), epochs=1, progress=reported.append) == expected
    assert reported == [0.5, 1]


def test_a_full_disk_is_named(tune, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setenv("BENCHMARK_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr(finetune_checkpoint, "save_file", full)
    with pytest.raises(UserError, match="Free some space"):
        tune(Mixer())


@pytest.mark.parametrize(("value", "symptom"), [(torch.nan, "not finite"), (0, "the same for every")])
def test_divergence_names_the_remedy(value, symptom, tune):
    model, spoilt = Mixer(), []
    model.linear.register_forward_hook(lambda module, _, out: out * value if spoilt else out)
    with pytest.raises(UserError, match=rf"{symptom}.*learning_rate.*1.0e-05"):
        tune(model, progress=spoilt.append)


@pytest.mark.parametrize("fault", ["output", "constant", "gradient"])
def test_a_late_collapse_keeps_the_best_epoch_also_when_resumed(fault, tune, monkeypatch):
    def collapsing(kill_at=2.0):
        """Healthy for two epochs of four."""
        model, done = Mixer(), [0.0]

        def spoil(values, factor):
            return values * factor if done[-1] >= 0.5 else values

        def progress(fraction):
            done.append(fraction)
            killed_at(kill_at)(fraction)

        if fault == "gradient":
            model.linear.bias.register_hook(lambda gradient: spoil(gradient, torch.inf))
        else:
            factor = 0 if fault == "constant" else torch.nan
            model.linear.register_forward_hook(lambda module, _, out: spoil(out, factor))
        return model, tune(model, progress=progress, epochs=4, warm_up=0)

    healthy = tune(short := Mixer(), warm_up=0)
    monkeypatch.setenv("BENCHMARK_CHECKPOINT_SECONDS", "0")
    with pytest.raises(Killed):
        collapsing(kill_at=0.375)
    model, history = collapsing()
    assert history[:-1] == healthy and (history[-1]["metric"], history[-1]["epoch"]) == ("diverged", 3)
    torch.testing.assert_close(model.state_dict(), short.state_dict(), rtol=0, atol=0)


def test_the_rate_rises_then_decays_and_gradients_are_clipped(tune):
    model, rates, norms = Mixer(), [], []

    def watch(optimiser, *_):
        [group] = optimiser.param_groups
        if group["params"][0] is model.linear.weight:  # not the head's steps on frozen features
            rates.append(group["lr"])
            norms.append(torch.cat([p.grad.flatten() for p in group["params"]]).double().norm().item())

    with register_optimizer_step_pre_hook(watch):
        tune(model, epochs=3, learning_rate=3e-3, decay=0.5, warm_up=0.5, max_gradient_norm=0.01)
        tune(model, epochs=1, learning_rate=3e-3, warm_up=0, max_gradient_norm=0)
    assert rates == pytest.approx([1e-3, 2e-3, 1.5e-3, 1.5e-3, 7.5e-4, 7.5e-4, 3e-3, 3e-3])
    assert norms[:6] == pytest.approx([0.01] * 6, rel=1e-3) and min(norms[6:]) > 0.1


def test_unrated_clips_and_attributes_are_left_out(tune, corpus):
    labels = corpus[1].copy()
    labels[:, 2] = labels[::7] = np.nan
    history = tune(Mixer(), labels, epochs=1)
    assert [row["attribute"] for row in history if row["metric"] == "dev_ccc"] == ["arousal", "valence"]
    assert np.isfinite([row["value"] for row in history]).all()
    labels[32:] = np.nan
    with pytest.raises(UserError, match="dev split"):
        tune(Mixer(), labels)


def mixed(ratings):
    """Labels in MIXED. Some clips have only the attribute, and some only a class."""
    labels = np.c_[ratings[:, 0], np.eye(3)[2 * (ratings[:, 0] > 0.5)]]
    labels[::4, 0] = labels[1::4, 1:] = np.nan
    return labels


@pytest.mark.parametrize("attributes", [1, 0])
def test_classes_are_learned_and_scored_by_uar(tune, corpus, attributes):
    space = LabelSpace(MIXED.attributes[:attributes], MIXED.classes)
    history = tune(Mixer(), mixed(corpus[1])[:, 1 - attributes :], space=space, epochs=1)
    scores = {(row["attribute"], row["metric"]): row["value"] for row in history[1:]}
    assert list(scores) == [("energy", "dev_ccc"), ("emotion", "dev_uar")][1 - attributes :]
    assert min(scores.values()) > 0.75


def test_each_class_and_each_domain_within_it_weighs_alike(tune, monkeypatch):
    seen, task_loss = [], contract.task_loss
    monkeypatch.setattr(contract, "task_loss", lambda *a, **k: seen.append(k) or task_loss(*a, **k))
    labels = np.eye(2)[(np.arange(48) % 8 == 1).astype(int)]
    labels[:2] = np.nan
    domains = (np.arange(32) >= 30).astype(int)  # two clips of the common class
    tune(Mixer(), labels, space=LabelSpace((), ("common", "rare")), domains=domains, epochs=1, batch_size=32)
    [batch] = seen
    assert (batch["balance"] @ batch["labels"]).tolist() == pytest.approx([15, 15])
    assert sorted(batch["balance"].tolist()) == pytest.approx([7.5 / 25] * 25 + [7.5 / 2] * 2 + [5] * 3)


def test_an_epoch_sees_each_clip_once_with_its_own_row(corpus):
    clips = corpus[0][:33]
    batches = list(Batches(clips, FinetuneSettings(epochs=1), 0.25, CPU).starting_at(0))
    assert [len(waves) for _, waves, _ in batches] == [17, 16]
    seen = {int(row): wave for _, waves, rows in batches for row, wave in zip(rows, waves, strict=True)}
    for row, clip in enumerate(clips):
        assert np.array_equal(seen[row], soundfile.read(clip.path)[0][:4000])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("tuner", [Tuner, Pooling, Adversarial])
def test_resuming_on_cuda(tuner, tune, corpus, monkeypatch):
    monkeypatch.setenv("BENCHMARK_CHECKPOINT_SECONDS", "0")
    options = {"labels": mixed(corpus[1]), "space": MIXED, "device": torch.device("cuda"), "tuner": tuner}
    with pytest.raises(Killed):
        tune(Mixer(), **options, progress=killed_at(0.75))
    assert {row["epoch"] for row in tune(Mixer(), **options)} == {1, 2}
