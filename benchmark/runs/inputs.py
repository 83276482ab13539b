"""One run folder or outside table, and what it records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from benchmark.contracts.corpus import OTHERS
from benchmark.contracts.labels import LabelSpace
from benchmark.recipe.strategies import OF_THE_PAPER, STRATEGIES
from benchmark.runs.finetunings import Finetuning, recorded
from benchmark.runs.keys import System, Transfer
from benchmark.runs.layout import DISTANCES, PREDICTIONS, RUN, TRAINING
from benchmark.runs.migration import read_record
from benchmark.runs.predictions import ANY_SIZE, read_predictions, united_speakers
from benchmark.runs.record import Pairing, Record, StrategyRecord, Trained
from benchmark.support.errors import UserError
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
    rename: Mapping[str, str] = field(default_factory=dict)  # of a bare table's classes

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
            found[key] = row.replicate_of or row.model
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


def load_inputs(
    given: Sequence[Path | pd.DataFrame], rename: Mapping[str, str] = {}
) -> dict[Input, pd.DataFrame]:
    """What is given twice counts once."""
    distinct = {id(each) if isinstance(each, pd.DataFrame) else Path(each): each for each in given}
    return dict(
        _from_table(Path(f"DataFrame {number}"), rename, each)
        if isinstance(each, pd.DataFrame)
        else load_input(Path(each), rename)
        for number, each in enumerate(distinct.values(), 1)
    )


def load_input(path: Path, rename: Mapping[str, str] = {}) -> tuple[Input, pd.DataFrame]:
    if path.name == PREDICTIONS and path.with_name(RUN).is_file():
        path = path.parent
    file = path / PREDICTIONS if path.is_dir() else path
    if not file.is_file():
        raise UserError(
            f"{file} does not exist. Name a run folder, or a Parquet or CSV table of predictions."
        )
    if not (path / RUN).is_file():
        return _from_table(file, rename)
    record = read_record(path)
    _verify_checksums(path, record)
    table, space, synthetic, seeds, seeded, *_ = read_predictions(file, most_rows=ANY_SIZE)
    synthetic += [name for name, corpus in record.corpora.items() if corpus.synthetic]
    return Input(path, record, space, seeds, frozenset(synthetic), seeded, recorded(record)), table


def _from_table(
    path: Path, rename: Mapping[str, str], frame: pd.DataFrame | None = None
) -> tuple[Input, pd.DataFrame]:
    table, space, synthetic, seeds, seeded, stated, finetunings = read_predictions(path, frame, rename)
    if table.empty:
        raise UserError(f"{path} has no rows. Write one for each system, seed and clip.")
    table["speaker"] = united_speakers(table, path)
    own = frozenset(each for each in finetunings if (each.system, each.transfer) in seeds)
    return Input(path, None, space, seeds, frozenset(synthetic), seeded, own, stated, rename), table


def _verify_checksums(folder: Path, record: Record) -> None:
    for name in (PREDICTIONS, TRAINING, DISTANCES):
        file = folder / name
        if name in record.checksums and file.is_file() and content_digest(file) != record.checksums[name]:
            raise UserError(
                f"{file} is damaged, or was changed after the run: its checksum differs from the recorded "
                "one. Restore it, or run the recipe again. To score a table that you edited, move it out of "
                "the run's folder."
            )
