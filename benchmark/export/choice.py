"""Picks one trained system out of a run."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from benchmark.corpora.seen import FINGERPRINTS, reader_name, write_fingerprints
from benchmark.runs.migration import read_record
from benchmark.runs.record import Pairing, Record, StrategyRecord, Trained, UpstreamRecord
from benchmark.store.entries import Store
from benchmark.support.errors import UserError, suggest
from benchmark.support.wording import unique

Format = Literal["native", "onnx"]


@dataclass(frozen=True)
class Choice:
    folder: Path
    run: Record
    trained: Trained
    seed: int

    @property
    def upstream(self) -> UpstreamRecord:
        return self.run.upstreams[self.trained.upstream]

    @property
    def strategy(self) -> StrategyRecord:
        recorded = self.run.strategies[self.trained.strategy]
        return recorded.settings[self.trained.setting_number] if recorded.settings else recorded

    @property
    def pairing(self) -> Pairing:
        names = self.trained.source, self.trained.corpus
        return next(pairing for pairing in self.run.pairings if (pairing.source, pairing.corpus) == names)

    @property
    def trained_on(self) -> dict[str, list[str]]:
        """The corpora whose audio it has heard, by their readers, and by any hashes of a run of 0.2.0."""
        earlier = self.upstream.trained_on or []
        keys = [*self.pairing.trained_on, *([self.trained.corpus] if self.trained.adapted else [])]
        keys += [key for key in self.run.corpora if key in earlier]
        corpora = [self.run.corpora[key] for key in keys]
        names = [name for corpus in corpora for name in reader_name(corpus)]
        names += [name for name in earlier if name not in keys]  # a key means nothing in another study
        return {"corpora": unique(names), "clips": [clip for corpus in corpora for clip in corpus.sample]}

    def write_fingerprints(self, folder: Path, store: Store) -> None:
        if entries := self.trained.fingerprints:
            write_fingerprints([pd.read_parquet(store.file(each, FINGERPRINTS)) for each in entries], folder)


def choose(
    folder: Path,
    upstream: str,
    strategy: str,
    *,
    source: str | None,
    target: str | None,
    seed: int | None,
    fold: int,
) -> Choice:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a run's folder.")
    run = read_record(folder)
    _require("upstream", upstream, run.upstreams)
    if run.is_ready_made(upstream):
        raise UserError(f"{upstream} is a ready-made model. The run trained nothing of it to export.")
    _require("strategy", strategy, run.strategies)
    sources = list(dict.fromkeys(pairing.source for pairing in run.pairings))
    if source is None and len(sources) > 1:
        raise UserError(f"The run has a model for each source. Give --source. {suggest('', sources)}")
    _require("source", source := source or sources[0], sources)
    pairings = [pairing for pairing in run.pairings if pairing.source == source]
    if target is None:
        corpora = [pairing.corpus for pairing in pairings if pairing.unseen] or [pairings[0].corpus]
    else:
        _require("target", target, [pairing.corpus for pairing in pairings])
        corpora = [target]
    wanted = upstream, strategy, source
    found = [row for row in run.trained if (row.upstream, row.strategy, row.source) == wanted]
    found = [row for row in found if row.corpus in corpora]
    if not found:
        raise UserError(
            f"{upstream} with {strategy} failed or has no cell there, so there is no model to export."
        )
    seed = next(iter(found[0].heads)) if seed is None else seed
    _require("seed", str(seed), unique(str(each) for row in found for each in row.heads))
    found = [row for row in found if seed in row.heads]
    models = {(row.system, *row.mixes.values()) for row in found}
    if len(corpora) > 1 and (found[0].adapted or len(models) > 1):
        raise UserError(f"{strategy} has a model per target. Give --target. {suggest('', corpora)}")
    if found[0].adapted or len({row.system for row in found}) > 1:
        _require("fold", str(fold), [str(row.fold) for row in found])
        found = [row for row in found if row.fold == fold]
    return Choice(folder, run, found[0], seed)


def _require(what: str, name: str, known: Iterable[str]) -> None:
    if name not in known:
        raise UserError(f"The run has no {what} '{name}'. {suggest(name, known)}")
