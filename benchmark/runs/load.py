"""One run folder or outside table, and what it records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import OTHERS
from benchmark.contracts.labels import LabelSpace, predicted
from benchmark.corpora.tables.names import class_name, is_emotion, plain_name
from benchmark.corpora.tables.read import ANY_SIZE
from benchmark.metrics import METRICS
from benchmark.recipe.strategies import OF_THE_PAPER, STRATEGIES
from benchmark.runs import outside, predictions
from benchmark.runs.finetunings import Finetuning, from_text, recorded
from benchmark.runs.keys import System, Transfer
from benchmark.runs.layout import DISTANCES, PREDICTIONS, RUN, TRAINING
from benchmark.runs.migration import read_record
from benchmark.runs.record import Pairing, Record, StrategyRecord, Trained
from benchmark.support.errors import UserError, suggest
from benchmark.support.grouping import grouped
from benchmark.support.hashing import content_digest
from benchmark.support.wording import unique

# What these names mean in a table that has no run.json.
PAPER_STRATEGIES = {
    name: StrategyRecord(
        **STRATEGIES[name], adapts=name in ("ADA", "DAL"), trains_on_dev=False, layer_choice="last"
    )
    for name in OF_THE_PAPER
}


@dataclass(frozen=True, eq=False)
class Input:
    path: Path
    record: Record | None  # None for a bare table
    space: LabelSpace
    seeds: dict[tuple[System, Transfer], set[int]]
    synthetic: frozenset[str]  # corpora
    seeded: frozenset[System]  # those whose rows give a seed
    finetunings: frozenset[Finetuning]
    stated: frozenset[str] = frozenset()  # the classes that may be predicted where no clip has them
    metric: str | None = None  # of its classes, if it states one

    @cached_property
    def systems(self) -> set[System]:
        return {system for system, _ in self.seeds}

    @cached_property
    def pairings(self) -> dict[Transfer, Pairing]:
        """As recorded, or else as their names imply."""
        transfers = dict.fromkeys(transfer for _, transfer in self.seeds)
        corpora = unique(transfer.corpus for transfer in transfers)
        found = {pairing.transfer: pairing for pairing in self.record.pairings} if self.record else {}
        for source, corpus in transfers:
            trained_on = [name for name in corpora if name != corpus] if source == OTHERS else [source]
            implied = Pairing(source=source, corpus=corpus, trained_on=trained_on)
            found.setdefault(implied.transfer, implied)
        return found

    @cached_property
    def trained(self) -> dict[System, list[Trained]]:
        """Each system's rows, for all its pairings and folds."""
        return grouped(self.record.trained if self.record else [], lambda row: row.entered)

    def strategy(self, name: str) -> StrategyRecord | None:
        return self.record.strategies.get(name) if self.record else PAPER_STRATEGIES.get(name)

    def models(self, system: System) -> dict[tuple, str]:
        """A hash of the frozen or fine-tuned upstream behind a system, by what it was trained on."""
        found: dict[tuple, str] = {}
        for row in self.trained.get(system, ()):
            key = (*row.transfer.training, row.fold) if row.source == row.corpus else row.transfer.training
            found[key] = row.replicate_of or row.identity or row.model
        return found

    def stated_mix(self, system: System, transfer: Transfer) -> dict[str, float]:
        """Empty if this system was told none there."""
        if not self.record or (system, transfer) not in self.seeds:
            return {}
        upstream = self.record.upstreams[system.upstream]
        own_head = upstream.ready_made and upstream.upstream != "exported"
        return {} if own_head else self.record.corpora[transfer.corpus].mix

    def is_fixed(self, system: System) -> bool:
        """Whether another seed would change nothing. A bare table says so by giving no seed."""
        if self.record is None:
            return system not in self.seeded
        strategy = self.strategy(system.strategy)
        return bool(strategy and strategy.deterministic)


class _File(NamedTuple):
    path: Path
    record: Record | None
    table: pd.DataFrame  # with its cells as they are
    about: predictions.About

    @property
    def classes(self) -> list[str]:
        return list(self.about.get("classes", self.record.classes if self.record else []))

    @property
    def synthetic(self) -> frozenset[str]:
        recorded = [key for key, each in self.record.corpora.items() if each.synthetic] if self.record else []
        return frozenset([*self.about.get("synthetic", []), *recorded])


def load_inputs(
    given: Sequence[Path | pd.DataFrame], rename: Mapping[str, str] = {}
) -> dict[Input, pd.DataFrame]:
    """Outside tables are put in the terms of the runs. What is given twice counts once."""
    distinct = {id(each) if isinstance(each, pd.DataFrame) else Path(each): each for each in given}
    files = dict(enumerate(_open(each, number) for number, each in enumerate(distinct.values(), 1)))
    runs = {
        at: _input(file, predictions.parse_cells(file.table, file.path / PREDICTIONS, file.classes, {}))
        for at, file in files.items()
        if file.record
    }
    bare = {at: file for at, file in files.items() if not file.record}
    run_tables = [table for _, table in runs.values()]
    pairings = [pairing for run, _ in runs.values() for pairing in run.pairings.values()]
    classes = [name for run, _ in runs.values() if run.record for name in run.record.classes]
    spellings = (name for at in (*runs, *bare) for name in predictions.labels_in(files[at].table))
    labels = [alike[0] for alike in grouped(spellings, plain_name).values()]
    tables = {at: _parsed(file, labels, classes, rename) for at, file in bare.items()}
    loaded = dict(runs)
    for at, file in bare.items():
        table = outside.with_filled_labels(tables[at], [*run_tables, *tables.values()])
        if len(predictions.labels_in(table)) > len(predictions.labels_in(file.table)):
            outside.require_labels(table, file.path, [*run_tables, *(tables[n] for n in tables if n != at)])
        if EMOTION in predictions.labels_in(table):
            if not file.classes:
                outside.require_shared_classes(table, file.path)
            if classes:
                table = outside.without_other_classes(table, classes, run_tables)
        loaded[at] = _input(file, table, classes, rename, outside.shared_source(table, pairings))
    return dict(loaded[at] for at in files)


def _open(given: Path | pd.DataFrame, number: int) -> _File:
    if isinstance(given, pd.DataFrame):
        return _File(Path(f"DataFrame {number}"), None, *predictions.read_predictions(given, ANY_SIZE))
    path = Path(given)
    if path.name == PREDICTIONS and path.with_name(RUN).is_file():
        path = path.parent
    file = path / PREDICTIONS if path.is_dir() else path
    if not file.is_file():
        raise UserError(f"{file} does not exist. Name a run folder, or a table of predictions.")
    if not (path / RUN).is_file():
        return _File(file, None, *predictions.read_predictions(file, predictions.MOST_PREDICTIONS))
    record = read_record(path)
    _verify_checksums(path, record)
    return _File(path, record, *predictions.read_predictions(file, ANY_SIZE))


def _parsed(file: _File, labels: list[str], classes: list[str], rename: Mapping[str, str]) -> pd.DataFrame:
    if file.table.empty:
        raise UserError(f"{file.path} has no rows. Write one for each system, seed and clip.")
    table = outside.with_label_columns(file.table, file.path, labels)
    table = predictions.parse_cells(table, file.path, [*file.classes, *classes], rename)
    return table.assign(speaker=predictions.united_speakers(table, file.path))


def _input(
    file: _File,
    table: pd.DataFrame,
    studied: Sequence[str] = (),
    rename: Mapping[str, str] = {},
    source: str | None = None,
) -> tuple[Input, pd.DataFrame]:
    """`studied` are the classes of the runs beside it, and `source` their name for its only source."""
    path, record, _, about = file
    labels, classes = predictions.labels_in(table), []
    if EMOTION in labels:
        found = {name for column in (EMOTION, predicted(EMOTION)) for name in table[column].dropna().unique()}
        declared = [name for name in file.classes if not studied or name in (*studied, *found)]
        classes = unique([*declared, *sorted(found)])
    if rename or "attributes" not in about:
        table = predictions.parse_others(table, [*classes, *studied], rename)
    seeds, seeded = _seeds(table)
    tuned = recorded(record) if record else from_text(about.get("finetunings", "[]"))
    tuned = frozenset(each for each in tuned if record or (each.system, each.transfer) in seeds)
    if source:
        table = table.assign(source=pd.Series(source, table.index, "string"))
        seeds = {(system, each._replace(source=source)): own for (system, each), own in seeds.items()}
        tuned = frozenset(each._replace(transfer=each.transfer._replace(source=source)) for each in tuned)
    metric = record.metric if record else about.get("metric")
    if metric and metric not in METRICS:
        raise UserError(
            f"{path} was scored by '{metric}', which is no metric here. {suggest(metric, METRICS)}"
        )
    metric = metric if classes else None
    space = LabelSpace(tuple(n for n in labels if n != EMOTION), tuple(classes), metric or LabelSpace.metric)
    stated = frozenset([*file.classes, *_vouched_for(rename)])
    table = table.assign(seed=table["seed"].fillna(0).astype("int64"))
    return Input(path, record, space, seeds, file.synthetic, seeded, tuned, stated, metric), table


def _vouched_for(rename: Mapping[str, str]) -> list[str]:
    """A new name that is no emotion may be misspelt, but one that is renamed to itself is meant."""
    pairs = [(class_name(old), class_name(new)) for old, new in rename.items()]
    return [new for old, new in pairs if new == old or is_emotion(new)]


def _seeds(table: pd.DataFrame) -> tuple[dict[tuple[System, Transfer], set[int]], frozenset[System]]:
    found: dict[tuple[System, Transfer], set[int]] = {}
    seeded = set()
    keys = table[[*System._fields, *Transfer._fields, "seed"]].drop_duplicates()
    for upstream, strategy, source, corpus, seed in keys.values:
        system = System(upstream, strategy)
        found.setdefault((system, Transfer(source, corpus)), set()).add(0 if pd.isna(seed) else int(seed))
        if not pd.isna(seed):
            seeded.add(system)
    return found, frozenset(seeded)


def _verify_checksums(folder: Path, record: Record) -> None:
    for name in (PREDICTIONS, TRAINING, DISTANCES):
        file = folder / name
        if name in record.checksums and file.is_file() and content_digest(file) != record.checksums[name]:
            raise UserError(
                f"{file} is damaged, or was changed after the run: its checksum differs from the recorded "
                "one. Restore it, or run the recipe again. To score a table that you edited, move it out of "
                "the run's folder."
            )
