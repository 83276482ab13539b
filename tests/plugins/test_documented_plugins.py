"""The examples of docs/plugins.md, as they stand on the page."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import benchmark
from benchmark.audio.voice import utterance
from benchmark.checks.downstream import check_downstream
from benchmark.checks.tuner import check_tuner
from benchmark.checks.upstream import check_upstream
from benchmark.plugins import registry

PAGE = Path(__file__).parents[2] / "docs" / "plugins.md"
FILES = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL))
AS_RECORDED = {"audio": "raw"}  # these small studies learn synthetic arousal from its loudness
ENTRY_POINTS = {
    "my_model.py:MyModel": "my_model",
    "my_method.py:Neighbours": "neighbours",
    "my_tuner.py:MaxPooling": "max_pooling",
    "my_corpus.py:Sidecars": "sidecars",
}


@pytest.fixture
def examples(tmp_path):
    folder = tmp_path / "examples"
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


def write_lab_corpus(folder):
    rng = np.random.default_rng(0)
    for index in range(40):
        labels, file = rng.random(3), folder / f"speaker{index % 4}" / f"{index}.wav"
        file.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(file, utterance(rng, 1, *labels, speaker=index % 4), 16_000)
        file.with_suffix(".json").write_text(
            json.dumps(dict(zip(benchmark.ATTRIBUTES, 1 + 6 * labels, strict=True)))
        )


def assert_on_leaderboard(out):
    results = pd.read_csv(out / "results.csv").query("corpus == 'lab' and attribute == 'arousal'")
    assert set(results.strategy) == {"3-NN", "tuned 5-NN", "max"}
    assert (results.ccc > 0.5).all()
    board = (out / "leaderboard.md").read_text("utf-8")
    assert "mine" in board and "tuned 5" in board and "lab" in board


@pytest.mark.parametrize("file", ["my_model.py", "my_tuner.py"])
def test_an_example_is_at_most_20_lines(file):
    assert len(FILES[file].splitlines()) <= 20


def test_the_examples_conform(examples):
    upstream = registry.load("upstream", f"{examples}/my_model.py:MyModel")
    downstream = registry.load("downstream", f"{examples}/my_method.py:Neighbours")
    network = registry.load("downstream", f"{examples}/my_network.py:MeanMatching")
    outcomes = check_upstream(upstream, {}) + check_downstream(downstream, {}) + check_downstream(network, {})
    outcomes += check_tuner(registry.load("tuner", f"{examples}/my_tuner.py:MaxPooling"), upstream)
    assert not any("not supported" in outcome.detail for outcome in outcomes)
    assert [outcome for outcome in outcomes if not outcome.passed] == []


def test_as_local_files(examples, tmp_path):
    write_lab_corpus(examples / "lab")
    benchmark.run(examples / "study.yaml", overrides=AS_RECORDED, out=tmp_path / "out")
    assert_on_leaderboard(tmp_path / "out")


@pytest.mark.usefixtures("no_figures")
def test_the_downstreams_learn_attributes_and_classes_and_export(examples):
    classes = ["anger", "happiness", "neutral", "sadness"]
    methods = {"near": "my_method.py:Neighbours", "net": "my_network.py:MeanMatching"}
    run = benchmark.run(
        {
            "attributes": ["arousal"],
            "classes": classes,
            "source": {"corpus": "synthetic", "domain": "source", "clips": 120},
            "targets": {
                "new": {
                    "corpus": "synthetic",
                    "domain": "source",
                    "clips": 100,
                    "seed": 1,
                    "path": str(examples),
                }
            },
            "upstreams": ["fbank"],
            "strategies": [
                {"name": name, "downstream": f"{examples}/{code}"} for name, code in methods.items()
            ],
            "seeds": [0],
            "precision": "fp32",
            **AS_RECORDED,
        }
    )
    scores = run.results.query("corpus == 'new'")
    assert (scores["ccc"] > 0.7).sum() == (scores["uar"] > 0.4).sum() == len(methods)

    benchmark.export_model(run.folder, "model", upstream="fbank", strategy="net")
    rows = run.predictions.query("strategy == 'net' and corpus == 'new'")
    files = [next(examples.rglob(f"source-1-*/{id[-6:]}.wav")) for id in rows["id"]]
    table = benchmark.load_model("model", trust_code=True).predict_files(files)
    shares = [f"p_{name}" for name in classes]
    np.testing.assert_allclose(table[["arousal", *shares]], rows[["arousal_pred", *shares]], atol=1e-4)


def test_as_an_installed_package(examples, tmp_path):
    site = tmp_path / "site"
    flags = ["--no-deps", "--no-build-isolation", "--no-index", "--quiet"]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, "--target", site, examples], check=True)
    recipe = FILES["study.yaml"]
    for file, name in ENTRY_POINTS.items():
        recipe = recipe.replace(file, name)
    (tmp_path / "study.yaml").write_text(recipe)
    write_lab_corpus(tmp_path / "lab")
    script = f"import benchmark; benchmark.run('study.yaml', overrides={AS_RECORDED}, out='out')"
    subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *sys.path])},
        check=True,
    )
    assert_on_leaderboard(tmp_path / "out")
