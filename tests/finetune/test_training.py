import errno

import numpy as np
import pytest
import soundfile
import torch

from benchmark import Upstream, UserError
from benchmark.audio.clip import Clip
from benchmark.audio.voice import utterance
from benchmark.finetune import checkpoint as finetune_checkpoint
from benchmark.finetune import loop as training
from benchmark.finetune.batches import Batches
from benchmark.recipe.finetune_settings import FinetuneSettings
from benchmark_upstreams.fbank import Fbank
from benchmark_upstreams.wavlm import WavLM
from tests.tiny import tiny_checkpoint

CPU = torch.device("cpu")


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
    def run(model, labels=corpus[1], progress=lambda done: None, device=CPU, bf16=False, **settings):
        settings = FinetuneSettings(**{"epochs": 2, "batch_size": 16, **settings})
        splits = corpus[0][:32], labels[:32], corpus[0][32:], labels[32:]
        return training.finetune(
            model, *splits, settings, device, bf16=bf16, workdir=tmp_path, progress=progress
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


def test_the_best_epoch_is_kept(tune, monkeypatch):
    scores, seen = iter([0.2, 0.6, 0.4]), []

    def scripted(model, *_):
        seen.append(model.linear.weight.detach().clone())
        return np.full(3, next(scores))

    monkeypatch.setattr(training, "_dev_ccc", scripted)
    tune(model := Mixer(), epochs=3)
    assert [torch.equal(model.linear.weight, weights) for weights in seen] == [False, True, False]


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
    with pytest.raises(UserError, match=rf"{symptom}.*learning_rate=1.0e-05"):
        tune(model, progress=spoilt.append)


def test_unrated_clips_and_attributes_are_left_out(tune, corpus):
    labels = corpus[1].copy()
    labels[:, 2] = labels[::7] = np.nan
    history = tune(Mixer(), labels, epochs=1)
    assert [row["attribute"] for row in history if row["metric"] == "dev_ccc"] == ["arousal", "valence"]
    assert np.isfinite([row["value"] for row in history]).all()
    labels[32:] = np.nan
    with pytest.raises(UserError, match="dev split"):
        tune(Mixer(), labels)


def test_an_epoch_sees_each_clip_once_with_its_own_labels(corpus):
    clips, rows = corpus[0][:33], np.arange(33)[:, None]
    batches = list(Batches(clips, rows, FinetuneSettings(epochs=1), 0.25, CPU).starting_at(0))
    assert [len(waves) for _, waves, _ in batches] == [17, 16]
    seen = {int(row): wave for _, waves, labels in batches for row, wave in zip(labels, waves, strict=True)}
    for row, clip in enumerate(clips):
        assert np.array_equal(seen[row], soundfile.read(clip.path)[0][:4000])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_resuming_on_cuda(tune, monkeypatch):
    monkeypatch.setenv("BENCHMARK_CHECKPOINT_SECONDS", "0")
    with pytest.raises(Killed):
        tune(Mixer(), device=torch.device("cuda"), progress=killed_at(0.75))
    assert {row["epoch"] for row in tune(Mixer(), device=torch.device("cuda"))} == {1, 2}
