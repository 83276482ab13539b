"""Puts an outside table in the terms of the runs beside it."""

from dataclasses import replace

import pandas as pd

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import OTHERS, SOURCE
from benchmark.contracts.labels import predicted
from benchmark.corpora.tables.sheet import plain_name
from benchmark.runs.borrowing import Tables, with_labels
from benchmark.runs.inputs import Input
from benchmark.support.errors import UserError


def in_the_runs_terms(tables: Tables) -> dict[Input, pd.DataFrame]:
    runs = {each: table for each, table in tables.items() if each.record}
    spelt = dict(
        (each, table) if each.record else _respell_attributes(each, table, runs)
        for each, table in tables.items()
    )
    adjusted = {}
    for each, table in spelt.items():
        if not each.record:
            each, table = with_labels(each, table, runs | spelt)
            if runs:
                each, table = _blank_other_classes(each, table, runs)
                each, table = _rename_lone_source(each, table, runs)
        adjusted[each] = table
    return adjusted


def _respell_attributes(outside: Input, table: pd.DataFrame, runs: Tables) -> tuple[Input, pd.DataFrame]:
    known = [name for run in runs for name in run.space.attributes]
    spellings = {plain_name(name): name for name in known}
    names: dict[str, str] = {}
    for own in outside.space.attributes:
        name = own if own in known else spellings.get(plain_name(own), own)
        if name in names.values():
            raise UserError(f"{outside.path} has two columns that mean '{name}'. Keep one.")
        names[own] = name
    columns = names | {predicted(own): predicted(name) for own, name in names.items()}
    space = replace(outside.space, attributes=tuple(names.values()))
    return replace(outside, space=space), table.rename(columns=columns)


def _blank_other_classes(outside: Input, table: pd.DataFrame, runs: Tables) -> tuple[Input, pd.DataFrame]:
    """A clip to which a run gives a class keeps its label, so that the disagreement is reported."""
    classes = [name for run in runs if run.record for name in run.record.classes]
    if not (classes and outside.space.classes):
        return outside, table
    clip = ["corpus", "id"]
    labelled = pd.concat(own.loc[own[EMOTION].notna(), clip] for own in runs.values() if EMOTION in own)
    in_a_run = pd.MultiIndex.from_frame(table[clip]).isin(pd.MultiIndex.from_frame(labelled))
    table = table.assign(**{EMOTION: table[EMOTION].where(table[EMOTION].isin(classes) | in_a_run)})
    used = {*classes, *table[EMOTION].dropna().unique(), *table[predicted(EMOTION)].dropna().unique()}
    space = replace(outside.space, classes=tuple(name for name in outside.space.classes if name in used))
    return replace(outside, space=space), table


def _rename_lone_source(outside: Input, table: pd.DataFrame, runs: Tables) -> tuple[Input, pd.DataFrame]:
    """One name, such as 'MSP-Podcast', describes the runs' source, unless it names a target."""
    pairings = [pairing for run in runs for pairing in run.pairings.values()]
    targets = {pairing.corpus for pairing in pairings if pairing.unseen}
    own = {transfer.source for _, transfer in outside.seeds}
    if len(own) > 1 or own & {OTHERS, *targets} or any(pairing.source != SOURCE for pairing in pairings):
        return outside, table
    seeds = {(system, each._replace(source=SOURCE)): given for (system, each), given in outside.seeds.items()}
    tuned = (each._replace(transfer=each.transfer._replace(source=SOURCE)) for each in outside.finetunings)
    outside = replace(outside, seeds=seeds, finetunings=frozenset(tuned))
    return outside, table.replace({"source": dict.fromkeys(own, SOURCE)})
