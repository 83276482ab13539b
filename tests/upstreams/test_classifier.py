"""Against the makers' own forward passes."""

import json

import numpy as np
import pytest
import soxr
import torch
import transformers
from safetensors.torch import load_file, save_file

import benchmark
from benchmark import LabelSpace, UserError
from benchmark.features.arithmetic import Precision
from benchmark.features.extract import pool_waves
from benchmark_upstreams.classifier import Classifier
from tests.tiny import TINY, tiny_checkpoint
from tests.upstreams.checkpoints import speech, tiny_classifier, tiny_dimensional
from tests.upstreams.mock_hub import REPOSITORY, serving

WAVES = [wave.numpy() + 0.05 for wave in speech(0.5, 0.9)]  # the offset shows a wrong normalisation
WEIGHTED = {"use_weighted_layer_sum": True}
SMALL = {
    key: TINY[key] for key in ("hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size")
}


def outputs(model, waves=WAVES):
    return pool_waves(model, waves, Precision(), torch.device("cpu"))[:, 0, 0]


def their_outputs(folder, waves=WAVES):
    model = transformers.AutoModelForAudioClassification.from_pretrained(folder)
    front_end = transformers.AutoFeatureExtractor.from_pretrained(folder)
    rate = front_end.sampling_rate
    inputs = [
        front_end(soxr.resample(wave, 16_000, rate), sampling_rate=rate, return_tensors="pt")
        for wave in waves
    ]
    with torch.no_grad():
        return np.concatenate([model(**each).logits for each in inputs])


def whisper():
    sizes = {"encoder_attention_heads": 2, "encoder_ffn_dim": 32, "encoder_layers": 2, "d_model": 16}
    front_end = transformers.WhisperFeatureExtractor(chunk_length=1)
    return {"front_end": front_end, "max_source_positions": 50, "init_std": 0.2, **sizes, **WEIGHTED}


def spectrogram_transformer():
    front_end = transformers.ASTFeatureExtractor(max_length=100, num_mel_bins=32)
    return {"front_end": front_end, "max_length": 100, "num_mel_bins": 32, "initializer_range": 0.2, **SMALL}


def with_front_end(**settings):
    return lambda: {"front_end": transformers.Wav2Vec2FeatureExtractor(**settings), **TINY}


@pytest.mark.parametrize(
    ("family", "settings", "packed"),
    [
        ("Wav2Vec2", lambda: WEIGHTED, True),
        ("Wav2Vec2", lambda: {**WEIGHTED, "do_stable_layer_norm": True}, False),
        ("Wav2Vec2", with_front_end(sampling_rate=8_000), False),
        ("Hubert", with_front_end(do_normalize=False), True),
        ("WavLM", lambda: {"do_stable_layer_norm": True}, True),
        ("Data2VecAudio", lambda: WEIGHTED, True),
        ("Wav2Vec2Bert", lambda: {"front_end": transformers.SeamlessM4TFeatureExtractor(), **SMALL}, False),
        ("Whisper", whisper, False),
        ("AST", spectrogram_transformer, False),
    ],
)
def test_it_gives_the_logits_of_transformers(family, settings, packed, tmp_path):
    folder = tiny_classifier(family, tmp_path, **settings())
    model, expected = Classifier(folder), their_outputs(folder)
    assert (model.packed is not None) == packed
    assert abs(outputs(model) - expected).max() < 0.01 * abs(expected[0] - expected[1]).max()
    assert Classifier.outputs(folder) == LabelSpace((), ("neu", "hap", "ang", "sad"))


@pytest.mark.parametrize(("family", "settings"), [("Whisper", whisper), ("AST", spectrogram_transformer)])
def test_all_of_a_long_clip_is_heard(family, settings, tmp_path):
    folder, wave = tiny_classifier(family, tmp_path, **settings()), speech(2.7)[0].numpy()[:43_200]
    expected = their_outputs(folder, np.split(wave, 3)).mean(0)
    np.testing.assert_allclose(outputs(Classifier(folder), [wave])[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("family", "saved", "packed"),
    [
        ("Wav2Vec2", {"transformers_version": "4.11.0.dev0"}, True),
        ("WavLM", {"transformers_version": "5.16.0", "tie_last_hidden_states": True}, True),
        ("UniSpeechSat", {"transformers_version": "5.15.1"}, False),
    ],
)
def test_a_weighted_sum_ends_as_in_the_release_that_trained_it(family, saved, packed, tmp_path):
    folder = tiny_classifier(family, tmp_path, do_stable_layer_norm=True, **WEIGHTED)
    theirs, expected = transformers.AutoModelForAudioClassification.from_pretrained(folder), []
    for wave in WAVES:
        heard = transformers.Wav2Vec2FeatureExtractor()(wave, sampling_rate=16_000, return_tensors="pt")
        output = theirs.base_model(heard.input_values, output_hidden_states=True)
        layers = torch.cat([*output.hidden_states[:-1], output.last_hidden_state])
        summed = (layers * theirs.layer_weights.softmax(0)[:, None, None]).sum(0)
        expected.append(theirs.classifier(theirs.projector(summed).mean(0)).detach())
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | saved))
    model = Classifier(folder)
    assert (model.packed is not None) == packed
    np.testing.assert_allclose(outputs(model), expected, atol=1e-5)


def test_audeerings_layout(tmp_path):
    folder, forward = tiny_dimensional(tmp_path)
    model, expected = Classifier(folder), [forward(wave) for wave in WAVES]
    assert Classifier.outputs(folder) == LabelSpace(("arousal", "dominance", "valence"), ())
    assert model.packed is not None
    np.testing.assert_allclose(outputs(model), expected, atol=1e-5)
    model.packed = None
    np.testing.assert_allclose(outputs(model), expected, atol=1e-5)


def with_weights(folder, dropped="", **added):
    """`dropped` starts the names of the weights to take out."""
    weights = load_file(file := folder / "model.safetensors")
    kept = {key: value.clone() for key, value in weights.items() if not (dropped and key.startswith(dropped))}
    save_file(kept | {key: torch.ones(shape) for key, shape in added.items()}, file)


def stock(dropped="", **added):
    def write(folder):
        tiny_classifier("Wav2Vec2", folder, labels=benchmark.ATTRIBUTES)
        with_weights(folder, dropped, **added)

    return write


def two_heads(folder):
    tiny_dimensional(folder)
    with_weights(folder, **{"gender.out_proj.weight": (2, 32)})


def described_by(name, **content):
    return lambda folder: (folder / name).write_text(json.dumps(content))


OWN_CODE = {"AutoConfig": "own.Config", "AutoModelForAudioClassification": "own.Model"}
TWO_LAYERS = {"classifier.dense.weight": (32, 32), "classifier.output.weight": (3, 32)}
# How to write each, and what its refusal must name.
FOREIGN = {
    "a further layer": (stock(**{"dense.weight": (32, 32)}), "dense.weight"),
    "a sum that is switched off": (stock(layer_weights=(3,)), "layer_weights"),
    "two heads": (two_heads, "gender.out_proj"),
    "half a head": (stock("projector"), "projector"),
    "no head": (lambda folder: tiny_checkpoint("hubert", folder), "HubertModel"),
    "another pooling": (lambda folder: tiny_dimensional(folder, pooling_mode="max"), "'max'"),
    "own head": (lambda folder: tiny_dimensional(folder, auto_map=OWN_CODE), "own code"),
    "ehcalabres": (stock(("projector", "classifier"), **TWO_LAYERS), "classifier.dense"),
    "3loi": (described_by("config.json", model_type="ser", auto_map=OWN_CODE), "'ser'"),
    "SpeechBrain": (described_by("config.json", speechbrain_interface="EncoderClassifier"), "model_type"),
    "emotion2vec": (described_by("configuration.json", framework="pytorch"), "config.json"),
}


@pytest.mark.parametrize("layout", FOREIGN)
def test_what_cannot_be_run_is_refused_with_the_way_to_enter_its_predictions(layout, recipe, tmp_path):
    write, cause = FOREIGN[layout]
    (folder := tmp_path / "model").mkdir()
    write(folder)
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    study = {"targets": recipe["targets"], "models": [{"name": "m", "checkpoint": "model"}]}
    with pytest.raises(UserError, match=f"{cause}.*`benchmark report"):
        benchmark.run(study)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("layout", ["3loi", "emotion2vec"])
def test_the_same_is_said_of_a_repository(layout, recipe, tmp_path, monkeypatch):
    write, cause = FOREIGN[layout]
    (folder := tmp_path / "model").mkdir()
    write(folder)
    study = {"targets": recipe["targets"], "models": [{"name": "m", "checkpoint": REPOSITORY}]}
    with serving(tmp_path / "hub", monkeypatch) as hub:
        hub.push(folder)
        for attempt in benchmark.dry_run, benchmark.download:
            with pytest.raises(UserError, match=f"{cause}.*`benchmark report"):
                attempt(study)


def test_a_mask_that_only_training_used_is_no_part_of_the_head(tmp_path):
    folder = tiny_classifier("Wav2Vec2", tmp_path, mask_time_prob=0)
    with_weights(tmp_path, **{"wav2vec2.masked_spec_embed": (32,)})
    np.testing.assert_allclose(outputs(Classifier(folder)), their_outputs(folder), atol=1e-5)
