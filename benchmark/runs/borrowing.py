"""Gives an outside table the labels that it leaves to another input."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.contracts.labels import LabelSpace, predicted
from benchmark.corpora.tables.sheet import plain_name
from benchmark.runs.inputs import Input
from benchmark.runs.predictions import name_classes, name_column, numbers
from benchmark.support.errors import UserError, suggest
from benchmark.support.wording import listing, unique

Tables = Mapping[Input, pd.DataFrame]

_CLIP = ["corpus", "id"]


def with_labels(outside: Input, table: pd.DataFrame, lenders: Tables) -> tuple[Input, pd.DataFrame]:
    """Where two `lenders` disagree the first is used, and the disagreement is refused later."""
    known = unique(name for each in lenders for name in each.space.scored)
    lone = _lone_predictions(outside, table, known)
    table = table.rename(columns={column: predicted(name) for name, column in lone.items()})
    space = outside.space
    for name in (*space.scored, *lone):
        if name in lone:
            table[name] = pd.Series(index=table.index, dtype="string" if name == EMOTION else float)
        wanting = _wanting(table, name)
        if wanting.any():
            table = table.assign(**{name: table[name].mask(wanting, _lent(table, name, lenders))})
        if name == EMOTION and (name in lone or wanting.any()):
            spelt = [*space.classes, *table[EMOTION].dropna().unique()]
            if name in lone:  # so its predictions are still as they were written
                name_column(table, predicted(name), outside.path, spelt, outside.rename)
            space = replace(space, classes=name_classes(table, outside.path, spelt, {}))
        elif name in lone:
            table[predicted(name)] = numbers(table[predicted(name)], outside.path)
            space = replace(space, attributes=(*space.attributes, name))
    if lone:
        _check_found(outside, table, space, lenders)
    # A label that this table doesn't predict is just another column, and must not pass for the others'.
    unused = [name for name in known if name not in space.scored]
    return replace(outside, space=space), table.drop(columns=unused, errors="ignore")


def _lone_predictions(outside: Input, table: pd.DataFrame, known: list[str]) -> dict[str, str]:
    """The columns of predictions that lack their labels, by the label that another input has."""
    headers = {plain_name(column): column for column in table}
    columns = {name: headers.get(plain_name(predicted(name))) for name in unique([*known, *ATTRIBUTES])}
    lone = {name: column for name, column in columns.items() if column and name not in outside.space.scored}
    orphans = [name for name in lone if name not in known]
    if not (lone or outside.space.scored):
        orphans = [column.removesuffix(predicted("")) for column in table if column.endswith(predicted(""))]
    if orphans:
        raise UserError(
            f"{outside.path} has no column named {' or '.join(orphans)}, and no other input has those "
            "labels. Add the column, or name a run that has it."
        )
    return lone


def _wanting(table: pd.DataFrame, name: str) -> pd.Series:
    """The rows of each system that predicts this label for a corpus, and gives it for no clip there."""
    if table[name].notna().all():
        return pd.Series(False, table.index)
    given = table.groupby(["upstream", "strategy", "corpus"])[[name, predicted(name)]].transform("count")
    return (given[name] == 0) & (given[predicted(name)] > 0)


def _lent(table: pd.DataFrame, name: str, lenders: Tables) -> pd.Series:
    rows = pd.concat(own[[*_CLIP, name]] for each, own in lenders.items() if name in each.space.scored)
    labels = rows.dropna().drop_duplicates(_CLIP)
    return table[_CLIP].merge(labels, how="left")[name].set_axis(table.index)


def _check_found(outside: Input, table: pd.DataFrame, space: LabelSpace, lenders: Tables) -> None:
    labelled = table[list(space.scored)].notna().any(axis=1).groupby(table["corpus"]).any()
    for corpus in labelled.index[~labelled]:
        others = pd.concat(own[_CLIP] for each, own in lenders.items() if each is not outside)
        ours, theirs = (each.loc[each["corpus"] == corpus, "id"] for each in (table, others))
        if theirs.empty:
            advice = suggest(corpus, others["corpus"].unique())
            raise UserError(f"{outside.path} has no labels for '{corpus}', nor has another input. {advice}")
        if not ours.isin(theirs).any():
            raise UserError(
                f"{outside.path} has no labels for '{corpus}', and none of its ids is in another input: it "
                f"has {listing(map(repr, ours[:2]))}, and they have {listing(map(repr, theirs[:2]))}. Use "
                "their ids."
            )
