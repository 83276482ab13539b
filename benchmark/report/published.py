"""A run of the paper's recipe, beside the paper's own figures.

paper-table1.csv is Table 1 of Naini, Kohler, Richerson, Robinson and Busso, ICASSP 2024.
"""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmark.contracts.corpus import SOURCE
from benchmark.report.findings import Findings
from benchmark.report.roles import PAPER_ROLES
from benchmark.runs.inputs import Input
from benchmark.scoring.scores import Cell

CREDIT = "Naini, Kohler, Richerson, Robinson and Busso, ICASSP 2024, Table 1"
CHECKPOINTS = {
    "wavlm": "microsoft/wavlm-large",
    "wav2vec2": "facebook/wav2vec2-large-robust",
    "hubert": "facebook/hubert-large-ll60k",
    "data2vec": "facebook/data2vec-audio-large",
}
_PAPER_NAMES = {"whiser": "nixon"}
_PAPER_CLIPS = {"vam": 947, "nixon": 1427}  # the test sets whose size it states


def published_table() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("paper-table1.csv"), keep_default_na=False)


def beside_published(findings: Findings) -> tuple[pd.DataFrame, list[str]]:
    """Our results with a `published` column, and the ways in which the runs are known to depart."""
    paper = published_table().set_index(list(Cell._fields))["ccc"].to_dict()
    figures = {}
    departures: list[str] = []
    for run in findings.study.runs:
        if not run.section("recipe").get("published"):
            continue
        departures += _departures(run, findings)
        for cell in findings.estimates:
            if cell[:3] in run.seeds:
                family = run.section("upstreams").get(cell.upstream, {}).get("upstream")
                figures[cell] = paper.get(
                    (family, cell.strategy, _paper_corpus(run, cell.corpus), cell.attribute)
                )
    table = findings.results.assign(
        published=pd.Series([figures.get(cell) for cell in findings.estimates], dtype=float)
    )
    return table.dropna(subset="published"), list(dict.fromkeys(departures))


def _paper_corpus(run: Input, corpus: str) -> str:
    reader = run.section("corpora").get(corpus, {}).get("corpus", "")
    return _PAPER_NAMES.get(reader, reader)


def _departures(run: Input, findings: Findings) -> Iterator[str]:
    for name, about in run.section("upstreams").items():
        expected = CHECKPOINTS.get(about.get("upstream"))
        if expected and about.get("checkpoint", expected) != expected:
            yield f"{name} ran with the checkpoint {about.get('checkpoint')}, not the paper's {expected}."
        if expected and (layers := about.get("options", {}).get("keep_layers")):
            yield f"{name} kept only {layers} layers, frozen or not."
    for name, about in run.section("strategies").items():
        role = PAPER_ROLES.get(name)
        if role and (about.get("downstream"), about.get("finetune")) != role[:2]:
            yield f"{name} here is not the paper's pairing of features and downstream."
    for name, about in run.section("corpora").items():
        corpus = _paper_corpus(run, name)
        if name == SOURCE and corpus != "msp_podcast":
            yield f"The source here is {corpus}, not MSP-Podcast."
        if about.get("synthetic"):
            yield f"{name} is synthetic here."
        if about.get("channel"):
            yield f"{name} was passed through a simulated channel."
        if name in findings.study.sets:
            clips = len(findings.study.sets[name].labels)
            if clips != _PAPER_CLIPS.get(corpus, clips):
                yield f"{name} was scored on {clips:,} clips, and in the paper on {_PAPER_CLIPS[corpus]:,}."
