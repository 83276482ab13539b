"""Run folders and outside tables, gathered for one leaderboard."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import OTHERS, SOURCE
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.mix import describe_mix
from benchmark.corpora.seen import is_named
from benchmark.corpora.tables.names import is_emotion
from benchmark.metrics import class_metric
from benchmark.report.joining import check_joinable
from benchmark.report.references import bibtex
from benchmark.runs.keys import Question, System, Transfer
from benchmark.runs.load import PAPER_STRATEGIES, Input, load_inputs
from benchmark.runs.record import Pairing, Record, StrategyRecord
from benchmark.scoring.estimate import Finetunings
from benchmark.scoring.scales import off_scale
from benchmark.scoring.testset import ScoredSet, align
from benchmark.support.errors import UserError, suggest
from benchmark.support.grouping import grouped
from benchmark.support.wording import listing, unique


@dataclass(frozen=True)
class Inputs:
    given: list[Input]
    space: LabelSpace
    predictions: pd.DataFrame
    sets: dict[str, ScoredSet]
    upstreams: list[str]
    strategies: list[str]
    sources: list[str]
    corpora: list[str]
    failed: set[tuple[System, Transfer]]
    origins: dict[System, Input]  # the input that knows most of each

    @cached_property
    def runs(self) -> dict[Input, Record]:
        return {each: each.record for each in self.given if each.record}

    @cached_property
    def is_matrix(self) -> bool:
        return any(source != SOURCE for source in self.sources)

    @cached_property
    def pairings(self) -> dict[Transfer, Pairing]:
        """What a run records comes before what a table implies, and first of all a run that trained."""
        inputs = sorted(self.given, key=lambda each: (each.record is not None, bool(each.trained)))
        return {transfer: pairing for each in inputs for transfer, pairing in each.pairings.items()}

    @cached_property
    def seen(self) -> set[Transfer]:
        """Those that test on a corpus that they were trained on."""
        return {transfer for transfer, pairing in self.pairings.items() if not pairing.unseen}

    @cached_property
    def unlearnt(self) -> set[Question]:
        """The attributes that a source doesn't rate, and `emotion` where it has none of the classes."""
        found = set()
        for record in self.runs.values():
            for pairing in record.pairings:
                names = [name for name in record.attributes if name in pairing.unlearnt]
                if record.classes and set(record.classes) <= set(pairing.unlearnt):
                    names.append(EMOTION)
                found |= {Question(pairing.transfer, name, self.space.metric_of(name)) for name in names}
        return found

    def corpora_among(self, names: Sequence[str]) -> list[str]:
        """The tested corpora that these keys or readers name."""
        about = {key: corpus for record in self.runs.values() for key, corpus in record.corpora.items()}
        return [corpus for corpus in self.corpora if is_named(names, corpus, about.get(corpus))]

    @cached_property
    def trained_on(self) -> set[tuple[str, str]]:
        """Each upstream with each corpus that it saw before the study. What one run declares holds in all."""
        upstreams = (item for record in self.runs.values() for item in record.upstreams.items())
        return {
            (name, corpus) for name, each in upstreams for corpus in self.corpora_among(each.trained_on or ())
        }

    @cached_property
    def known_strategies(self) -> dict[str, StrategyRecord]:
        """Those that a run records, and those of the paper."""
        known = dict(PAPER_STRATEGIES)
        for record in self.runs.values():
            known |= record.strategies
        return {name: known[name] for name in self.strategies if name in known}

    @cached_property
    def shots(self) -> dict[str, int]:
        """By strategy, for those that have any."""
        counts = [(name, run.most_shots(name)) for run in self.runs.values() for name in run.strategies]
        return {
            name: count
            for name, count in sorted(counts, key=itemgetter(1))
            if count and name in self.strategies
        }

    @cached_property
    def fixed(self) -> set[System]:
        """No seed would change these."""
        return {system for system, origin in self.origins.items() if origin.is_fixed(system)}

    @cached_property
    def finetunings(self) -> dict[tuple[System, Transfer], Finetunings]:
        """Over all inputs, as each may bring further seeds."""
        rows = sorted(row for each in self.given for row in each.finetunings)
        return {
            key: Finetunings(
                frozenset(row.model for row in own),
                once=len({row.model for row in own if row.fold == own[0].fold}) == 1,
            )
            for key, own in grouped(rows, lambda row: (row.system, row.transfer)).items()
        }

    @cached_property
    def ready_made(self) -> set[System]:
        runs = {system: origin.record for system, origin in self.origins.items() if origin.record}
        return {system for system, run in runs.items() if run.is_ready_made(system.upstream)}

    @cached_property
    def one_row(self) -> set[System]:
        """Those that learnt from one source, and from none of the study's own."""
        sources: dict[System, set[str]] = {}
        for scored in self.sets.values():
            for system, source in scored.predictions:
                sources.setdefault(system, set()).add(source)
        ours = {SOURCE, OTHERS, *self.corpora, *(name for run in self.runs.values() for name in run.corpora)}
        apart = {system for system, own in sources.items() if len(own) == 1 and own.isdisjoint(ours)}
        return apart | {
            system for system in self.ready_made if self.is_matrix and sources[system] == {SOURCE}
        }

    def system_named(self, name: str) -> System:
        """From UPSTREAM/STRATEGY. Either part may hold a slash of its own."""
        known = {f"{system.upstream}/{system.strategy}": system for system in self.origins}
        for spelt, system in known.items():
            if name.strip() in (spelt, str(system)):
                return system
        alike = [spelt for spelt, system in known.items() if name in system]
        advice = f"Choose from: {', '.join(alike)}." if alike else suggest(name, known)
        raise UserError(f"There is no system '{name}'. Name one as UPSTREAM/STRATEGY. {advice}")

    @cached_property
    def references(self) -> str:
        """In BibTeX."""
        return bibtex(
            self.runs.values(), [system for system, each in self.origins.items() if not each.record]
        )

    def mix_given(self, system: System, transfer: Transfer) -> str:
        """The stated one, or else the mean of those that its shots measured. Empty if it had none."""
        for run, record in self.runs.items():
            if stated := run.stated_mix(system, transfer):
                return describe_mix(stated)
            rows = (row for row in run.trained.get(system, ()) if row.transfer == transfer)
            if measured := [mix for row in rows for mix in row.mixes.values()]:
                mean = dict(zip(record.classes, np.mean(measured, 0), strict=True))
                return f"by shots: {describe_mix(mean)}"
        return ""


def gather(
    paths: Sequence[Path | pd.DataFrame], rename: Mapping[str, str] = {}, metric: str | None = None
) -> Inputs:
    if not paths:
        raise UserError("Name at least one run folder or predictions table.")
    tables = load_inputs(paths, rename)
    inputs = list(tables)
    for a, b in combinations(inputs, 2):
        check_joinable(a, b)
    runs = {str(each.path): each.record for each in inputs if each.record}
    space = _joint_space(inputs, metric)
    predictions, sets = align({str(each.path): table for each, table in tables.items()}, runs, space)
    origins = _origins(inputs)
    _check_scales(sets, origins)
    _check_class_names(sets, origins, space, {name for run in runs.values() for name in run.classes})
    scored = [(system, Transfer(source, name)) for name in sets for system, source in sets[name].predictions]
    missing = [(row.entered, row.transfer) for record in runs.values() for row in record.missing]
    systems = [system for system, _ in scored + missing]
    transfers = [transfer for _, transfer in scored + missing]

    def in_order(section: str, names: list[str]) -> list[str]:
        present = dict.fromkeys(names)
        declared = [name for record in runs.values() for name in getattr(record, section) if name in present]
        return unique([*declared, *present])

    corpora = sorted(
        in_order("corpora", [each.corpus for each in transfers]), key=lambda name: name != SOURCE
    )
    sources = dict.fromkeys(each.source for each in transfers)
    return Inputs(
        inputs,
        space,
        predictions,
        sets,
        upstreams=in_order("upstreams", [system.upstream for system in systems]),
        strategies=in_order("strategies", [system.strategy for system in systems]),
        sources=sorted(unique([*filter(sources.__contains__, corpora), *sources]), key=OTHERS.__eq__),
        corpora=corpora,
        failed=set(missing) - set(scored),
        origins=origins,
    )


def _joint_space(inputs: Sequence[Input], metric: str | None) -> LabelSpace:
    """In the runs' order."""
    spaces = [each.space for each in sorted(inputs, key=lambda each: each.record is None)]
    return LabelSpace(
        tuple(unique(name for space in spaces for name in space.attributes)),
        tuple(unique(name for space in spaces for name in space.classes)),
        _joint_metric(inputs, metric),
    )


def _joint_metric(inputs: Sequence[Input], asked: str | None) -> str:
    """A run's choices on dev and its decisions suit its own metric, so another would be unfair to it."""
    own = {each.path: each.metric for each in inputs if each.metric}
    metric = class_metric(asked) if asked else next(iter(own.values()), LabelSpace.metric)
    for path, other in own.items():
        if other != metric:
            raise UserError(
                f"{path} was run with `metric: {other}`, and this report ranks by {metric}. Run its recipe "
                f"again with --set metric={metric}, which reuses the stored features."
            )
    return metric


def _origins(inputs: Sequence[Input]) -> dict[System, Input]:
    """A run knows more of a system than a table that repeats it, and a table with seeds than one without."""
    origins = {}
    for system in sorted({system for each in inputs for system in each.systems}):
        holders = [each for each in inputs if system in each.systems]
        origins[system] = max(holders, key=lambda each: (bool(each.record), system in each.seeded))
    return origins


def _check_scales(sets: Mapping[str, ScoredSet], origins: Mapping[System, Input]) -> None:
    """A run's own system is let through, so that it can't cost the run its report. The answer names it."""
    for corpus, scored in sets.items():
        for (system, _), predicted in scored.predictions.items():
            if not origins[system].record and (mismatch := off_scale(scored, predicted)):
                raise UserError(
                    f"{origins[system].path}: {system} is on another scale than the labels of "
                    f"'{corpus}': {mismatch}. Map both to 0..1, as (rating - lowest) / (highest - lowest), "
                    "and clip any prediction that then overshoots."
                )


def _check_class_names(
    sets: Mapping[str, ScoredSet], origins: Mapping[System, Input], space: LabelSpace, studied: set[str]
) -> None:
    """An outside system may predict an emotion that a corpus lacks, unless that is its word for a label."""

    def names(numbers: np.ndarray) -> set[str]:
        return {space.classes[int(number)] for number in np.unique(numbers[~np.isnan(numbers)])}

    labels = {corpus: scored.labels[EMOTION] for corpus, scored in sets.items() if EMOTION in scored.labels}
    labelled = {corpus: names(own) for corpus, own in labels.items()}
    for corpus in labels:
        for (system, _), predicted in sets[corpus].predictions.items():
            if (origin := origins[system]).record:
                continue
            guessed = names(predicted[EMOTION])
            for name in sorted(guessed - labelled[corpus] - studied - origin.stated):
                clips = np.nonzero(predicted[EMOTION] == space.classes.index(name))[1]
                if not len(own := pd.Series(labels[corpus][clips]).mode()):
                    continue  # none of them is scored
                meant = space.classes[int(own[0])]
                if meant not in guessed or not (is_emotion(name) or name in set().union(*labelled.values())):
                    as_meant, as_it_is = (shlex.quote(f"{name}={new}") for new in (meant, name))
                    raise UserError(
                        f"{origin.path}: {system} predicts {name!r}, which is no label of '{corpus}' "
                        f"({listing(sorted(labelled[corpus]), 12)}). Say which it means, as with --rename "
                        f"{as_meant}, or count it as an error with --rename {as_it_is}. In Python, give "
                        "`rename` a dict."
                    )
