"""What each figure of the page draws, read back from its artists, against the table that it stands for."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from benchmark.report.analysis import analyse
from benchmark.report.build import build_report
from benchmark.report.figures.canvas import Gallery, Picture
from benchmark.report.figures.scores import learning_curves
from benchmark.report.inputs import gather
from benchmark.report.paper import published_table
from tests.report.tables import predictions, run_folder, trained

UPSTREAMS, STRATEGIES, CORPORA = ["wavlm", "hubert"], ["L", "LR", "ADA"], ["iemocap", "vam"]
ATTRIBUTES = ["arousal", "valence", "dominance"]
CELL = ["upstream", "strategy", "corpus", "attribute"]
DISTANCES = {
    ("wavlm", "iemocap"): 0.4,
    ("wavlm", "vam"): 0.1,
    ("hubert", "iemocap"): 0.2,
    ("hubert", "vam"): 0.3,
}


def made_up_training():
    """Three metrics by layer and two by epoch. Dominance is unrated, so its figures are placeholders."""
    by_layer = product([None], [2, 0, 1], ["dev_ccc", "layer_weight", "shift_share"])
    by_epoch = product([1, 2, 3], [None], ["dev_ccc", "task_loss"])
    rows = [
        (upstream, "ADA", corpus, 0, seed, attribute, *step)
        for step in [*by_layer, *by_epoch]
        for upstream, corpus, seed, attribute in product(UPSTREAMS, CORPORA, [0, 1], ATTRIBUTES)
    ]
    table = pd.DataFrame(rows, columns=[*CELL[:3], "fold", "seed", "attribute", "epoch", "layer", "metric"])
    return table.assign(
        value=np.random.default_rng(0).random(len(table)) * (table["attribute"] != "dominance")
    )


@pytest.fixture(scope="module")
def table():
    return predictions(UPSTREAMS, STRATEGIES, **dict.fromkeys(CORPORA, (40, 4)))


@pytest.fixture(scope="module")
def run(table, tmp_path_factory):
    rows = [
        row | {"rated": [True, True, False], "finetuned": row["strategy"] != "L", "layers": 25}
        for seed in (0, 1, 2)
        for row in trained(table, model=f"of seed {seed}")
    ]
    for row in rows:
        if row["finetuned"] and row["upstream"] == "hubert":
            row["layers"] = 13
    run = run_folder(
        tmp_path_factory.mktemp("figures") / "run",
        table,
        format=2,
        pairings=[],
        trained=rows,
        recipe={"published": True},
        upstreams={name: {"upstream": name} for name in UPSTREAMS},
        corpora={name: {"corpus": name} for name in CORPORA},
    )
    made_up_training().to_csv(run / "training.csv", index=False)
    lines = [f"{upstream},True,{corpus},{value}" for (upstream, corpus), value in DISTANCES.items()]
    (run / "distances.csv").write_text("\n".join(["upstream,finetuned,corpus,distance", *lines]))
    return run


def draw(inputs, out):
    """The figures that the page asks for, by name."""
    kept = {}

    def keep(gallery, name, figure):
        kept[name] = figure
        return Picture(name, "", 1) if figure else None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Gallery, "add", keep)
        build_report(inputs, out)
    return kept


@pytest.fixture(scope="module")
def figures(run):
    return draw([run], run)


@pytest.fixture
def results(run, figures):
    return pd.read_csv(run / "results.csv").set_index(CELL).sort_index()


def key_of(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_no_figure_goes_untested(figures):
    kinds = {name.partition("-")[0] for name, figure in figures.items() if figure}
    assert kinds == {name.split("_")[2] for name in globals() if name.startswith("test_the_")}


def test_the_ranking_figure(figures, run):
    table, axes = pd.read_csv(run / "ranking.csv"), figures["ranking"].axes
    assert [tick.get_text() for tick in axes[0].get_yticklabels()] == list(
        table["upstream"] + " / " + table["strategy"]
    )
    for ax, columns in zip(
        axes, (["mean_ccc", "ci_low", "ci_high"], ["gap", "gap_low", "gap_high"]), strict=True
    ):
        bars, dots = ax.collections
        drawn = np.column_stack([dots.get_offsets()[:, 0], np.array(bars.get_segments())[..., 0]])
        assert np.array(drawn) == pytest.approx(table[columns].to_numpy())


def test_the_gain_figure(figures, results):
    assert key_of(figures["gain"]) == ["LR", "ADA", "includes pruning"]
    ccc = results["ccc"]
    for ax, corpus in zip(figures["gain"].axes, CORPORA, strict=True):
        for bar, (strategy, upstream) in zip(ax.patches, product(["LR", "ADA"], UPSTREAMS), strict=True):
            ratios = ccc[upstream, strategy, corpus] / ccc[upstream, "L", corpus]
            assert bar.get_height() == pytest.approx(100 * (ratios.mean() - 1))
            assert bool(bar.get_hatch()) == (upstream == "hubert")


def test_the_distance_figure(figures, results):
    [ax], ccc = figures["distance"].axes, results["ccc"]
    for upstream, points in zip(UPSTREAMS, ax.collections, strict=True):
        expected = [
            (DISTANCES[upstream, c], (ccc[upstream, "ADA", c] - ccc[upstream, "LR", c]).mean())
            for c in CORPORA
        ]
        assert np.array(points.get_offsets()) == pytest.approx(np.array(sorted(expected)))


def test_the_published_figure(figures, results):
    paper = published_table().set_index(CELL)["ccc"]
    for ax, attribute in zip(figures["published"].axes, ATTRIBUTES, strict=True):
        cells = product(UPSTREAMS, STRATEGIES, CORPORA, [attribute])
        expected = [(paper[cell], results["ccc"][cell]) for cell in cells]
        assert np.array(ax.collections[0].get_offsets()) == pytest.approx(np.array(expected))


def test_the_layers_figure(figures):
    scores = (
        made_up_training()
        .query("metric == 'dev_ccc'")
        .groupby(["attribute", "upstream", "layer"])["value"]
        .mean()
    )
    assert key_of(figures["layers"]) == UPSTREAMS
    for ax, attribute in zip(figures["layers"].axes, ["arousal", "valence"], strict=True):
        assert ax.get_title() == attribute.capitalize()
        for line, upstream in zip(ax.lines, UPSTREAMS, strict=True):
            assert line.get_xydata() == pytest.approx(scores[attribute, upstream].reset_index().to_numpy())


def test_the_training_figure(figures):
    rated = made_up_training().query("attribute != 'dominance'")
    means = rated.groupby(["metric", "upstream", "corpus", "epoch"])["value"].mean()
    for ax, metric in zip(figures["training-ADA"].axes, ["dev_ccc", "task_loss"], strict=True):
        for line, series in zip(ax.lines, product([metric], UPSTREAMS, CORPORA), strict=True):
            assert line.get_xydata() == pytest.approx(means[series].reset_index().to_numpy())


def test_a_layer_scored_in_every_epoch_is_drawn_at_its_last_score(tmp_path):
    run = run_folder(tmp_path / "run", predictions(["u"], ["L"]))
    rows = [
        f"u,L,danish,0,0,all,{epoch},{layer},dev_ccc,0.{epoch}{layer}" for epoch in (2, 1) for layer in (0, 1)
    ]
    (run / "training.csv").write_text("\n".join([",".join(made_up_training()), *rows]))
    figures = draw([run], run)
    assert list(figures["layers"].axes[0].lines[0].get_ydata()) == [0.2, 0.21] and "training-L" not in figures


def test_each_strategy_is_drawn_at_the_distance_in_its_own_run_s_model(tmp_path):
    runs = []
    for name, distance in ("a", 0.1), ("b", 0.2):
        roles = {f"LR{name}": {"downstream": "regressor"}, name: {"downstream": "ada", "adapts": True}}
        table = predictions(["u"], list(roles), danish=(40, 4), far=(40, 4))
        strategies = {key: role | {"finetune": True} for key, role in roles.items()}
        runs.append(
            run_folder(tmp_path / name, table, strategies=strategies, trained=trained(table, model=name))
        )
        (runs[-1] / "distances.csv").write_text(
            f"upstream,finetuned,corpus,distance\nu,True,danish,{distance}\nu,True,far,0.9"
        )
    axes = draw(runs, tmp_path / "out")["distance"].axes
    assert [ax.collections[0].get_offsets()[0, 0] for ax in axes] == [0.1, 0.2]


def test_a_learning_curve_keeps_to_one_tuner(tmp_path):
    lora = {"downstream": "regressor", "finetune": True, "tuner": {"tuner": "lora"}}
    strategies = {"LoRA": lora, "LoRA-8shot": lora | {"shots": 8}}
    run = run_folder(tmp_path / "run", predictions(["u"], ["LR", *strategies]), strategies=strategies)
    analysis = analyse(gather([run]))
    figure = learning_curves(analysis)
    scores = analysis.results.query("attribute == 'arousal'").set_index("strategy")["score"]
    assert key_of(figure) == ["LoRA"] and list(figure.axes[0].lines[0].get_ydata()) == list(
        scores[list(strategies)]
    )
