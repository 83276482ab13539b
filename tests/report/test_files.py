import base64
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from benchmark.report.analysis import analyse
from benchmark.report.build import build_report
from benchmark.report.figures.comparisons import gain_by_distance
from benchmark.report.inputs import gather
from benchmark.report.paper import published_scores
from benchmark.runs.layout import OUTPUTS
from benchmark.support.escape import latex_text
from tests.report.made_up import write_made_up_run
from tests.report.tables import (
    HOSTILE,
    hostile_predictions,
    kinds,
    predictions,
    run_folder,
)
from tests.scoring.test_ccc import lin

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    run, out = tmp_path_factory.mktemp("run"), tmp_path_factory.mktemp("out")
    write_made_up_run(run, hostile_predictions(), epochs=3)
    build_report([run], out)
    return out


def test_every_file_is_written_and_the_page_is_self_contained(out):
    assert {path.name for path in out.iterdir()} == set(OUTPUTS)
    page = (out / "report.html").read_text("utf-8")
    named = re.findall(r"<code>(figures/.*?)</code>", page)
    assert sorted(named) == sorted(f"figures/{path.name}" for path in (out / "figures").iterdir())
    drawn = {re.split(r"[-./]", name)[1] for name in named}
    assert drawn == {"ranking", "gain", "layers", "training"}
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', page))
    assert not re.search("<(b|i|script)>", page)


def test_figures_show_names_as_they_are_and_say_synthetic(out):
    pictures = re.findall(r"base64,(.*?)\"", (out / "report.html").read_text("utf-8"))
    texts = [set(ElementTree.fromstring(base64.b64decode(data)).itertext()) for data in pictures]
    assert all("Synthetic data" in each for each in texts)
    assert set(HOSTILE[:2]) <= set().union(*texts)


def test_scores_by_speaker(out):
    row = pd.read_csv(out / "speakers.csv").iloc[1]
    table = hostile_predictions()
    keys = ["upstream", "strategy", "corpus", "speaker"]
    own = table[(table[keys] == row[keys]).all(axis=1)].groupby("seed")
    assert row["ccc"] == pytest.approx(
        np.mean([lin(*part[["arousal", "arousal_pred"]].values.T) for _, part in own])
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("main", ["leaderboard", "paper"])
def test_the_latex_compiles_alone_and_in_a_paper(out, tmp_path, main):
    shutil.copy(out / "leaderboard.tex", tmp_path)
    every_letter = latex_text(" ".join(map(chr, [*range(0x250), 0x1E9E, 0x212A, 0x212B])))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        rf"\input{{leaderboard}} {every_letter} \typeout{{The paper goes on}}\end{{document}}",
        encoding="utf-8",
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", main]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stdout[-1500:]
    assert (b"The paper goes on" in done.stdout) == (main == "paper")


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_a_browser_shows_names_as_text(out, tmp_path):
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = [CHROMIUM, *flags, f"--user-data-dir={tmp_path}", (out / "report.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    assert '<th scope="row">_a&amp;b|&lt;b&gt;x&lt;/b&gt;</th>' in dom and "<b>" not in dom


@pytest.mark.parametrize("labelled", [True, False], ids=["all failed", "no labels"])
def test_a_run_with_nothing_to_score_still_gets_a_page(tmp_path, labelled):
    table = (
        predictions()[:0] if labelled else predictions().assign(arousal=None, valence=None, dominance=None)
    )
    missing = [{"upstream": "big", "strategy": "DAL", "corpus": "danish"}]
    run = run_folder(
        tmp_path / "run", table, missing=missing, failures=[{"step": "train", "error": "No room"}]
    )
    assert "nothing_scored" in kinds(build_report([run], run))
    page = (run / "report.html").read_text("utf-8")
    assert "No room" in page and 'id="ranking"' not in page


def test_published_figures_go_by_family_and_reader_and_departures_are_named(tmp_path):
    record = {
        "recipe": {"published": True},
        "upstreams": {
            "big": {"upstream": "hubert", "checkpoint": "some/other"},
            "small": {"upstream": "fbank"},
        },
        "corpora": {"tapes": {"corpus": "whiser"}},
    }
    run = run_folder(tmp_path / "run", predictions(strategies=["ADA"], tapes=(40, 1)), **record)
    analysis = analyse(gather([run]))
    assert list(published_scores(analysis.inputs, analysis.estimates).values()) == [0.401, 0.497, 0.377]
    build_report([run], run)
    page = (run / "report.html").read_text("utf-8")
    assert (
        "<td>some/other</td><td>facebook/hubert-large-ll60k</td>" in page
        and "<td>40</td><td>1427</td>" in page
    )
    (run / "run.json").write_text(json.dumps(json.loads((run / "run.json").read_text()) | {"recipe": {}}))
    assert not published_scores(gather([run]), analysis.estimates)


def test_gain_is_set_against_the_distance_in_the_same_features(tmp_path):
    strategies = {
        "L+ADA": {"downstream": "ada", "finetune": False, "adapts": True},
        "L0": {"downstream": "regressor", "options": {"layer": 0}},
        "A0": {"downstream": "ada", "adapts": True, "options": {"layer": 0}},
        "AUTO": {"downstream": "auto", "adapts": True, "options": {}},
    }
    table = predictions(["=u"], ["L", "LR", "ADA", *strategies], danish=(40, 4), far=(40, 4))
    run = run_folder(tmp_path / "run", table, strategies=strategies)
    (run / "distances.csv").write_text(
        "upstream,finetuned,corpus,distance\n'=u,False,danish,.1\n'=u,True,danish,.2\n'=u,False,far,.5"
    )
    analysis = analyse(gather([run]))
    mean = analysis.results.query("corpus == 'danish'").groupby("strategy")["ccc"].mean()
    points = {
        ax.get_title(): list(ax.collections[0].get_offsets()[0]) for ax in gain_by_distance(analysis).axes
    }
    assert points == {
        "L+ADA against L": pytest.approx([0.1, mean["L+ADA"] - mean["L"]]),
        "ADA against LR": pytest.approx([0.2, mean["ADA"] - mean["LR"]]),
        "A0 against L0": pytest.approx([0.1, mean["A0"] - mean["L0"]]),
        "AUTO against L\n(not adaptation alone)": pytest.approx([0.1, mean["AUTO"] - mean["L"]]),
    }


def test_the_page_opens_with_the_ranking_as_a_plot_and_folds_all_but_its_tables(tmp_path):
    report = build_report([predictions()], tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert re.findall(r'<h2 id="(\w+)"', page) == ["ranking", "leaderboard", "caveats"]
    assert not re.search(r"<tbody>\s*</tbody>", page) and "<img" not in page.partition("<details")[0]
    bars = np.array(re.findall(r'class="bar" style="left: (.*?)%; width: (.*?)%', page), float)
    drawn = bars.cumsum(axis=1).reshape(-1, 2, 2) / 100
    ends = np.array(re.findall(r'class="ends"><span>(.*?)</span><span>(.*?)<', page), float)
    expected = report.ranking[["ci_low", "ci_high", "gap_low", "gap_high"]].to_numpy().reshape(-1, 2, 2)
    assert ends[:, :1] + drawn * np.diff(ends) == pytest.approx(expected, abs=1e-3)
