"""A run of the paper's recipe, beside the paper's own figures.

paper-table1.csv is Table 1 of Naini, Kohler, Richerson, Robinson and Busso, ICASSP 2024.
"""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmark.contracts.corpus import SOURCE
from benchmark.report.findings import Findings
from benchmark.runs.inputs import PAPER_STRATEGIES
from benchmark.runs.record import Record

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
    paper = published_table().set_index(["upstream", "strategy", "corpus", "attribute"])["ccc"].to_dict()
    figures = {}
    departures: list[str] = []
    for run, record in findings.lineup.runs.items():
        if not record.recipe.get("published"):
            continue
        departures += _departures(record, findings)
        for cell in findings.estimates:
            if cell.source == SOURCE and (cell.system, cell.transfer) in run.seeds:
                family, corpus = record.upstreams[cell.upstream].upstream, _paper_corpus(record, cell.corpus)
                figures[cell] = paper.get((family, cell.strategy, corpus, cell.attribute))
    table = findings.scores.assign(
        published=pd.Series([figures.get(cell) for cell in findings.estimates], dtype=float)
    )
    return table.dropna(subset="published"), list(dict.fromkeys(departures))


def _paper_corpus(record: Record, corpus: str) -> str:
    reader = record.corpora[corpus].corpus
    return _PAPER_NAMES.get(reader, reader)


def _departures(record: Record, findings: Findings) -> Iterator[str]:
    for name, upstream in record.upstreams.items():
        expected = CHECKPOINTS.get(upstream.upstream)
        if expected and upstream.checkpoint not in (None, expected):
            yield f"{name} ran with the checkpoint {upstream.checkpoint}, not the paper's {expected}."
        if expected and (layers := (upstream.options or {}).get("keep_layers")):
            yield f"{name} kept only {layers} layers, frozen or not."
    for name, ours in record.strategies.items():
        theirs = PAPER_STRATEGIES.get(name)
        if theirs and (ours.downstream, ours.finetune) != (theirs.downstream, theirs.finetune):
            yield f"{name} here is not the paper's pairing of features and downstream."
    sources = {name for pairing in record.pairings for name in pairing.trained_on}
    for name, about in record.corpora.items():
        corpus = _paper_corpus(record, name)
        if name in sources and corpus != "msp_podcast":
            yield f"The source here is {corpus}, not MSP-Podcast."
        if about.synthetic:
            yield f"{name} is synthetic here."
        if about.channel:
            yield f"{name} was passed through a simulated channel."
        if name in findings.lineup.sets:
            clips = findings.lineup.sets[name].clips
            if clips != _PAPER_CLIPS.get(corpus, clips):
                yield f"{name} was scored on {clips:,} clips, and in the paper on {_PAPER_CLIPS[corpus]:,}."
