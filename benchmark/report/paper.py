"""The paper's figures (paper-table1.csv is its Table 1), its set-up, and where a run departs from that."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from benchmark.contracts import ATTRIBUTES
from benchmark.contracts.corpus import SOURCE
from benchmark.recipe.finetune_settings import FinetuneSettings
from benchmark.report.differences import Differences, Settings, differences, recorded, tuner_of
from benchmark.report.inputs import Inputs
from benchmark.runs.keys import Cell
from benchmark.runs.load import PAPER_STRATEGIES
from benchmark.runs.record import Record

CHECKPOINTS = {
    "wavlm": "microsoft/wavlm-large",
    "wav2vec2": "facebook/wav2vec2-large-robust",
    "hubert": "facebook/hubert-large-ll60k",
    "data2vec": "facebook/data2vec-audio-large",
}
_REGRESSOR = {
    "layer": "last",
    "epochs": 100,
    "batch_size": 128,
    "learning_rate": 5e-5,
    "anneal": False,
    "best_from": 0,
    "units": 1024,
    "dropout": 0.5,
}
_ADAPTING = _REGRESSOR | {"align": "none", "strength": 1}
# Every option of each downstream, as the shipped recipes resolve it. A test keeps the two alike.
OPTIONS: dict[str, dict[str, Any]] = {
    "regressor": _REGRESSOR,
    "ada": _ADAPTING | {"best_from": 0.75},
    "dal": _ADAPTING | {"units": 256, "dropout": 0.1, "noise_variance": 0.3},
}
_PAPER_NAMES = {"whiser": "nixon"}
_CLIPS = {
    "msp_podcast": {"train": 84_030},  # release 1.11
    "msp_improv": {"all": 8438},
    "vam": {"test": 947},
    "nixon": {"test": 1427, "adapt": 80_000},
}
_LEFT_OUT = 0.01  # the share of a release that may be missing, as repeated or unreadable audio


def published_table() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("paper-table1.csv"), keep_default_na=False)


def published_scores(inputs: Inputs, cells: Iterable[Cell]) -> dict[Cell, float]:
    """For the cells of runs of the paper's recipes. They go by family and reader, whatever their names."""
    paper = published_table().set_index(["upstream", "strategy", "corpus", "attribute"])["ccc"].to_dict()
    found = {}
    for cell in cells:
        for run, record in inputs.runs.items():
            if (
                record.recipe.get("published")
                and cell.source == SOURCE
                and (cell.system, cell.transfer) in run.seeds
            ):
                family = record.upstreams[cell.upstream].upstream
                if (
                    key := (family, cell.strategy, _paper_name(record, cell.corpus), cell.attribute)
                ) in paper:
                    found[cell] = paper[key]
    return found


def _paper_name(record: Record, corpus: str) -> str:
    reader = record.corpora[corpus].corpus
    return _PAPER_NAMES.get(reader, reader)


def departures(record: Record, scored_clips: dict[str, int]) -> dict[str, Differences]:
    """By the name of each upstream, strategy and corpus that is not as in the paper."""
    found: dict[str, Differences] = {}
    for name, ours, theirs in [*_systems(record), *_corpora(record, scored_clips)]:
        if changed := differences(ours, theirs):
            found.setdefault(name, {}).update(changed)
    return found


def _systems(record: Record) -> Iterator[tuple[str, Settings, Settings]]:
    yield record.name, {"labels": sorted(record.space.scored)}, {"labels": sorted(ATTRIBUTES)}
    tuned = {row.upstream for row in record.trained if row.finetuned}
    for name, each in record.upstreams.items():
        if each.upstream not in CHECKPOINTS:
            continue
        layers = (each.options or {}).get("keep_layers")
        ours = recorded(checkpoint=each.checkpoint, audio=each.audio, keep_layers=layers)
        yield name, ours, {"checkpoint": CHECKPOINTS[each.upstream], "audio": "raw", "keep_layers": "all"}
        if name in tuned:
            theirs = FinetuneSettings(keep_layers=12 if each.upstream == "wav2vec2" else 24)
            yield (
                f"the fine-tuning of {name}",
                recorded(**each.finetune or {}),
                theirs.model_dump(exclude={"seed"}),
            )
    for name in filter(PAPER_STRATEGIES.__contains__, record.strategies):
        pair = record.strategies[name], PAPER_STRATEGIES[name]
        ours, paper = ({"downstream": each.downstream, "tuner": tuner_of(each) or "none"} for each in pair)
        yield name, ours | (pair[0].options or {}), paper | OPTIONS[pair[1].downstream]


def _corpora(record: Record, scored_clips: dict[str, int]) -> Iterator[tuple[str, Settings, Settings]]:
    sources = {name for pairing in record.pairings for name in pairing.trained_on}
    for name, about in record.corpora.items():
        corpus = _paper_name(record, name)
        ours = recorded(
            corpus=corpus if name in sources else None,
            synthetic=about.synthetic,
            channel=about.channel or None,
            test=record.in_recipe("corpora", name).get("test") if corpus == "msp_podcast" else None,
        )
        yield name, ours, {"corpus": "msp_podcast", "synthetic": False, "channel": "none", "test": "Test1"}
        counts = {**about.clips, "all": sum(about.clips.values()), "test": scored_clips.get(name)}
        for split, stated in _CLIPS.get(corpus, {}).items():
            if (clips := counts.get(split)) and not (1 - _LEFT_OUT) * stated <= clips <= stated:
                yield name, {f"clips.{split}": clips}, {f"clips.{split}": stated}
