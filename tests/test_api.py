"""What a notebook hands to the API: classes, arrays, runs and DataFrames."""

from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch

import benchmark
from benchmark import UserError

pytestmark = pytest.mark.usefixtures("no_figures")


def test_arrays_give_the_features_of_their_files():
    stereo = np.random.default_rng(0).integers(-9000, 9000, (22_050, 2), dtype=np.int16)
    soundfile.write("a.wav", stereo, 44_100)
    audio = ["a.wav", stereo, torch.tensor(stereo.T / 32768), (stereo, 22_050), soundfile.read("a.wav")]
    ids, features = benchmark.extract("fbank", audio, sample_rate=44_100)
    assert ids[1:] == ["audio[1]", "audio[2]", "audio[3]", "audio[4]"]
    assert [np.array_equal(row, features[0]) for row in features] == [True, True, True, False, True]
    assert np.array_equal(benchmark.extract("fbank", stereo, sample_rate=44_100).features, features[:1])


def test_runs_and_dataframes_compare_as_their_files_do(recipe):
    run = benchmark.run({**recipe, "strategies": recipe["strategies"][:1]})
    theirs = run.predictions.assign(strategy="theirs", arousal_pred=lambda table: table["arousal_pred"] / 2)
    theirs.to_parquet("theirs.parquet")
    expected = benchmark.compare([run.folder, "theirs.parquet"]).results
    indexed = theirs.rename(columns={"valence_pred": "Predicted Valence"}).set_index("id")
    pd.testing.assert_frame_equal(benchmark.compare([run, indexed]).results, expected)
    pd.testing.assert_frame_equal(benchmark.compare(run).results, run.results)
    assert "Predicted Valence" in indexed
    with pytest.raises(UserError, match="DataFrame 2, row 1 has no corpus"):
        benchmark.compare([run, theirs.assign(corpus=None)])


@pytest.mark.parametrize(("metric", "score"), [("uar", 0.5), ("accuracy", 0.75), ("macro_f1", 3 / 7)])
def test_an_outside_table_is_scored_by_the_metric_asked_for(cli, metric, score):
    truth = ["anger", "neutral", "neutral", "neutral"] * 2
    table = pd.DataFrame(
        {"id": range(8), "speaker": [*"aaaabbbb"], "emotion": truth, "emotion_pred": "neutral"}
    )
    table.assign(upstream="u", strategy="s", corpus="c").to_csv("theirs.csv", index=False)
    assert benchmark.compare("theirs.csv", metric=metric).results["score"].tolist() == pytest.approx([score])
    cli("report", "theirs.csv", "--metric", metric, "--out", "made")
    assert pd.read_csv("made/results.csv")["score"].tolist() == pytest.approx([score], abs=1e-3)


def test_synthetic_predictions_stay_synthetic_in_a_dataframe(recipe):
    table = benchmark.run({**recipe, "strategies": recipe["strategies"][:1]}).predictions
    assert not benchmark.compare(table).synthetic
    table.attrs["synthetic"] = ["away"]
    assert "ynthetic" in benchmark.compare(benchmark.compare(table).predictions.query("seed == 0")).synthetic


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: benchmark.run(3), "recipe as a path"),
        (lambda: benchmark.run("demo", out=3), "`out` must be a string or a path, not 3"),
        (lambda: benchmark.run("demo", overrides=["seeds=[0]"]), "`overrides` must be"),
        (lambda: benchmark.run("demo", workers="two"), "`workers` must be"),
        (lambda: benchmark.dry_run("demo", device=0), "`device` must be"),
        (
            lambda: benchmark.dry_run("demo", overrides={"strategies": [benchmark.Downstream()]}),
            "give the class",
        ),
        (lambda: benchmark.download(3), "recipe as a path"),
        (lambda: benchmark.compare(None), "not NoneType"),
        (lambda: benchmark.compare([{"id": 1}]), "not dict"),
        (lambda: benchmark.compare(pd.DataFrame({0: [1]})), "no column named upstream"),
        (lambda: benchmark.extract(3, "a.wav"), "upstream as a name"),
        (lambda: benchmark.extract(dict, "a.wav"), "subclass of benchmark.Upstream"),
        (lambda: benchmark.extract("fbank", None), "not NoneType"),
        (lambda: benchmark.extract("fbank", np.ones(800)), "needs its `sample_rate`"),
        (
            lambda: benchmark.extract("fbank", np.ones((5, 800)), sample_rate=8000),
            "several clips or several channels",
        ),
        (lambda: benchmark.extract("fbank", [np.full(800, np.nan)], sample_rate=8000), r"audio\[0\].*NaN"),
        (lambda: benchmark.extract("fbank", np.ones(800), sample_rate=2**30), "from 1,000 to 768,000"),
        (lambda: benchmark.extract("fbank", np.full(800, 9e3), sample_rate=8000), "these reach 9000"),
        (lambda: benchmark.export_model(None, "model", upstream="a", strategy="b"), "a Run or its folder"),
        (lambda: benchmark.load_model(None), "`folder` must be"),
    ],
)
def test_wrong_types_are_user_errors(call, cause):
    with pytest.raises(UserError, match=cause):
        call()


def test_version(cli):
    assert benchmark.__version__ == version("ser-benchmark")
    assert cli("--version")[:2] == (0, f"ser-benchmark {benchmark.__version__}\n")
