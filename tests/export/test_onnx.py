"""Each export takes seconds, so each test covers one upstream together with some downstreams."""

import json
import re
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch

import benchmark
from benchmark import ATTRIBUTES, Features, UserError
from benchmark.audio.voice import utterance
from benchmark.export.onnx import join
from benchmark.export.onnx.trace import trace_scores
from benchmark_upstreams.fbank import Fbank
from tests.tiny import tiny_checkpoint
from tests.toy import edit_table
from tests.upstreams.checkpoints import tiny_whisper

onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.usefixtures("no_figures")
CLASSES = ["soft", "loud"]


def run_one(recipe, upstream, strategy, **changes):
    system = {"upstreams": [{"name": "up", **upstream}], "strategies": [{"name": "down", **strategy}]}
    return benchmark.run({**recipe, **system, "seeds": [0], "heads": {"epochs": 1}, **changes})


def export(run, out="model", format="onnx"):
    return benchmark.export_model(run.folder, out, upstream="up", strategy="down", format=format)


def with_classes(recipe):
    for corpus in recipe["source"], recipe["targets"]["away"]:
        edit_table(
            corpus, lambda table: table.assign(emotion=np.where(table["arousal"] > 0.5, "loud", "soft"))
        )
    return {**recipe, "classes": CLASSES}


def graph_scores(folder, waves):
    session = onnxruntime.InferenceSession(Path(folder, "model.onnx"))
    return np.array([np.concatenate(session.run(None, {"wave": np.float32(wave)})) for wave in waves])


def assert_scores_as_in_the_run(folder, rows, audio, columns):
    waves = [soundfile.read(Path(audio, name))[0] for name in rows["id"]]
    assert rows[columns].std().min() > 1e-3
    np.testing.assert_allclose(graph_scores(folder, waves), rows[columns], atol=2e-4)


@pytest.mark.parametrize(
    ("upstream", "strategy"),
    [
        ({"upstream": "whisper", "pad": True}, {"downstream": "dal", "layer": 1}),
        ({"upstream": "whisper", "pad": False}, {"downstream": "ada", "layer": "weighted", "finetune": True}),
        ({"upstream": "data2vec"}, {"downstream": "coral", "finetune": {"tuner": "pooling"}}),
    ],
    ids=["padded", "unpadded and tuned", "pooled"],
)
def test_the_graph_gives_the_runs_predictions(upstream, strategy, recipe, tmp_path):
    whisper = upstream["upstream"] == "whisper"
    checkpoint = tiny_whisper(tmp_path / "it") if whisper else tiny_checkpoint("data2vec", tmp_path / "it")
    changes = {"attributes": ["valence", "arousal"], "finetune": {"epochs": 1, "keep_layers": 1}}
    run = run_one(with_classes(recipe), {**upstream, "checkpoint": str(checkpoint)}, strategy, **changes)
    export(run)
    columns = ["valence_pred", "arousal_pred", "p_soft", "p_loud"]
    assert_scores_as_in_the_run("model", run.predictions.query("corpus == 'away'"), "toy/away", columns)

    assert sorted(path.name for path in Path("model").iterdir()) == ["README.md", "model.onnx"]
    session = onnxruntime.InferenceSession("model/model.onnx")
    assert [output.name for output in session.get_outputs()] == ["attributes", "classes"]
    metadata = session.get_modelmeta().custom_metadata_map
    assert [json.loads(metadata[name]) for name in ("attributes", "classes")] == [
        changes["attributes"],
        CLASSES,
    ]
    assert "In this order: valence, arousal" in Path("model/README.md").read_text()
    for private in str(tmp_path), sys.prefix, "site-packages", '.py", line':
        assert private.encode() not in Path("model/model.onnx").read_bytes()


def test_auto_of_the_first_release_on_wavlm(monkeypatch):
    with tarfile.open(Path(__file__).parents[1] / "fixtures" / "release-0.1.0.tar.xz") as archive:
        archive.extractall(filter="data")
    origin, record = json.loads(Path("origin.json").read_text())["folder"], Path("runs/auto/run.json")
    record.write_text(record.read_text().replace(origin, str(Path.cwd())))
    monkeypatch.setenv("BENCHMARK_CACHE", str(Path("cache").absolute()))
    benchmark.export_model("runs/auto", "model", upstream="wavlm", strategy="AUTO", format="onnx")
    rows = pd.read_parquet("runs/auto/predictions.parquet").query("seed == 0")
    assert_scores_as_in_the_run("model", rows, "away", [f"{name}_pred" for name in ATTRIBUTES])


@pytest.mark.parametrize("audio", ["raw", "speech"])
def test_any_length_external_weights_and_the_cards_example(audio, recipe, cli, monkeypatch, capsys):
    monkeypatch.setattr(join, "_MOST_BYTES_INSIDE", 0)
    monkeypatch.setattr(Fbank, "max_seconds", 1.0)
    run = run_one(recipe, {"upstream": "fbank"}, {"downstream": "auto"}, audio=audio)
    options = "--upstream", "up", "--strategy", "down", "--format", "onnx"
    assert cli("export", run.folder, *options, "--out", "first")[0] == 0
    Path("first").rename("model")
    assert Path("model/model.onnx.data").stat().st_size > Path("model/model.onnx").stat().st_size

    native = benchmark.load_model(export(run, "native", "native"))
    tones = np.concatenate([soundfile.read(f"toy/away/test{number}.wav")[0] for number in range(16)])
    waves = [tones[:length] for length in (1, 50, 3_000, 16_000, 16_001, 32_001, 50_003)]
    waves += [np.zeros(40_000), np.r_[tones[:16_000] / 30, np.zeros(16_000), tones[:8_000]]]
    expected = pd.DataFrame(native.predict(wave, 16_000) for wave in waves)
    assert list(expected["arousal"].isna()) == [True, True, *[False] * 5, True, False]
    np.testing.assert_allclose(graph_scores("model", waves), expected, atol=2e-4)
    assert np.isnan(graph_scores("model", [[]])).all()
    with pytest.raises(UserError, match="is an ONNX export"):
        benchmark.load_model("model")

    monkeypatch.chdir("model")
    soundfile.write("speech.wav", utterance(np.random.default_rng(0), 1, 0.5, 0.5, 0.5, 0), 16_000)
    example = re.search(r"```python\n(.*?)```", Path("README.md").read_text(), re.DOTALL)[1]
    assert len(example.splitlines()) == 5 and example.count("import") == 1
    printed = []
    exec(example, {"print": printed.extend})
    np.testing.assert_allclose(printed, native.predict_files("speech.wav")[list(ATTRIBUTES)], atol=2e-4)


def test_a_graph_that_differs_only_past_one_window_is_not_written(recipe, monkeypatch):
    run = run_one(recipe, {"upstream": "fbank"}, {"downstream": "ridge"})
    monkeypatch.setattr(
        join,
        "_FRAME",
        join._FRAME.replace("Loop(turns,", "Loop(first,").replace(
            "turns = Squeeze(count)", "first = Squeeze(one)"
        ),
    )
    Path("out").mkdir()
    with pytest.raises(UserError, match=r"differ from the model's by .* on 30\.52 s of speech"):
        export(run, "out/model")
    assert list(Path("out").iterdir()) == []


def test_what_no_graph_can_hold_is_refused(recipe):
    run = benchmark.run({**recipe, "strategies": recipe["strategies"][:1], "seeds": [0]})
    with pytest.raises(UserError, match="defines no `forward_onnx`"):
        benchmark.export_model(run.folder, "model", upstream="toy", strategy="plain", format="onnx")

    def branching(features):
        return features.mean() if features.mean().sum() > 0 else torch.zeros(1, 3)

    with pytest.raises(UserError, match="into a Python value"):
        trace_scores(branching, Features.of(np.ones((1, 2, 1, 3))), [0], [slice(3)], "raw")
