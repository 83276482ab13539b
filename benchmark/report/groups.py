"""Sorts each corpus's scored clips into groups, by a column of the predictions."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmark.contracts import EMOTION
from benchmark.contracts.labels import predicted, probability
from benchmark.corpora.tables.names import NO_SPEAKER, clear_of, gender_name, number, plain_name
from benchmark.report.inputs import Inputs
from benchmark.runs.keys import System, Transfer
from benchmark.scoring.groups import Members
from benchmark.support.errors import UserError, suggest
from benchmark.support.wording import listing

MOST_GROUPS = 20  # in one corpus. Every pair is tested
_MOST_NUMBERS = 12  # a column with more is a measure, such as age, and is cut into ranges
_RANGES = 4
_MISSING = NO_SPEAKER - {"none"}  # which may well name a condition


class Membership(NamedTuple):
    column: str
    members: dict[str, Members]  # by corpus, for those that can be grouped


def membership(inputs: Inputs, column: str) -> Membership:
    headers = _headers(inputs, column)
    values = _by_clip(inputs, headers)
    numbers = values.map({value: number(value) for value in values.unique()}).astype(float)
    if numbers.notna().all() and numbers.nunique() > _MOST_NUMBERS:
        values = _ranges(numbers)
    order = values[
        numbers.sort_values().index if numbers.notna().all() else values.sort_values().index
    ].unique()
    members, crowded = {}, {}
    for corpus, own in values.groupby(level="corpus"):
        by_clip = own.droplevel("corpus").reindex(inputs.sets[corpus].ids)
        present = set(by_clip.dropna())
        if len(present) > MOST_GROUPS:
            crowded[corpus] = len(present)
        elif present:
            members[corpus] = {name: (by_clip == name).to_numpy(bool) for name in order if name in present}
    if crowded and not members:
        counts = listing(f"{count:,} in {corpus}" for corpus, count in crowded.items())
        raise UserError(
            f"The column '{headers[0]}' has too many values to compare: {counts}. Choose or add a column "
            f"with at most {MOST_GROUPS} in a corpus."
        )
    if not members:
        raise UserError(f"The column '{headers[0]}' is empty for every scored clip. Choose another.")
    return Membership(headers[0], members)


def _headers(inputs: Inputs, column: str) -> list[str]:
    """Two inputs may spell one column differently."""
    space = inputs.space
    ours = {*System._fields, *Transfer._fields, "seed", "id", *space.attributes}
    ours |= {*map(predicted, space.scored), *map(probability, space.classes)}
    offered = [name for name in inputs.predictions if name not in ours]
    for wanted in column, clear_of(column, [column]):  # a corpus's own `source` is `source_in_corpus`
        if headers := [name for name in offered if plain_name(name) == plain_name(wanted)]:
            return headers
    advice = suggest(column, offered)
    if set(offered) <= {"speaker", EMOTION}:
        advice += " Any other column of a manifest reaches the predictions when its recipe is run."
    raise UserError(f"The predictions have no column '{column}' to group clips by. {advice}")


def _by_clip(inputs: Inputs, headers: list[str]) -> pd.Series:
    """By corpus and id, from whichever inputs give it."""
    clip = ["corpus", "id"]
    given = pd.concat(
        inputs.predictions[[*clip, name]].dropna().drop_duplicates().set_axis([*clip, "value"], axis=1)
        for name in headers
    )
    spellings = _spellings(given["value"].unique(), plain_name(headers[0]))
    given = given.assign(value=given["value"].map(spellings).astype(object)).dropna().drop_duplicates()
    values = given.set_index(clip)["value"]
    if values.index.has_duplicates:
        corpus, name = first = values.index[values.index.duplicated()][0]
        raise UserError(
            f"The clip '{name}' of '{corpus}' has several values of {headers[0]}: "
            f"{listing(values[values.index.isin([first])])}. Give each clip one, or leave the column out of "
            "all inputs but one."
        )
    return values


def _spellings(cells: Iterable[object], column: str) -> dict[object, str | None]:
    """One for each value, whatever its letter case and spacing. None for a missing one."""
    tidy = {cell: " ".join(str(cell).split()) for cell in cells}
    if column == "gender":
        tidy = {cell: gender_name(text) for cell, text in tidy.items()}
    # Unknown speakers were emptied on reading, so one called Nan is a person.
    chosen: dict[str, str | None] = dict.fromkeys([""] if column == "speaker" else _MISSING)
    for text in sorted(tidy.values()):
        chosen.setdefault(text.casefold(), text)
    return {cell: chosen[text.casefold()] for cell, text in tidy.items()}


def _ranges(numbers: pd.Series) -> pd.Series:
    """Of about as many clips each. Equal numbers stay together."""
    edges = np.quantile(numbers, np.arange(1, _RANGES) / _RANGES)
    by_range = numbers.groupby(np.searchsorted(edges, numbers))
    return (
        by_range.transform("min").map("{:g}".format) + " to " + by_range.transform("max").map("{:g}".format)
    )
