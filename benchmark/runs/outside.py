"""Completes an outside table from the inputs beside it."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.contracts.corpus import OTHERS, SOURCE
from benchmark.contracts.labels import predicted
from benchmark.runs.predictions import labels_in, match_columns
from benchmark.runs.record import Pairing
from benchmark.support.errors import UserError, suggest
from benchmark.support.wording import listing

_CLIP = ["corpus", "id"]


def with_label_columns(table: pd.DataFrame, path: Path, known: Sequence[str]) -> pd.DataFrame:
    """An empty one for each label that it predicts, and leaves to another input. These labels are `known`."""
    table = match_columns(table, known)
    table = table.assign(**{name: None for name in known if predicted(name) in table and name not in table})
    labels = labels_in(table)
    predicts = [name.removesuffix(predicted("")) for name in table if name.endswith(predicted(""))]
    if orphans := [name for name in predicts if not labels or (name in ATTRIBUTES and name not in labels)]:
        raise UserError(
            f"{path} has no column named {' or '.join(orphans)}, and no other input has those labels. Add "
            "the column, or name a run that has it."
        )
    # A label that it doesn't predict must not pass for the other inputs'.
    return table.drop(columns=[name for name in known if name in table and name not in labels])


def with_filled_labels(table: pd.DataFrame, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """For each system that predicts a label for a corpus, and gives it for no clip there.

    Where two of `tables` disagree the first is used, and the disagreement is refused later.
    """
    for name in labels_in(table):
        if table[name].notna().all():
            continue
        given = table.groupby(["upstream", "strategy", "corpus"])[[name, predicted(name)]].transform("count")
        if (wanting := (given[name] == 0) & (given[predicted(name)] > 0)).any():
            rows = pd.concat(own[[*_CLIP, name]] for own in tables if name in labels_in(own))
            found = table[_CLIP].merge(rows.dropna().drop_duplicates(_CLIP), how="left")[name]
            table = table.assign(**{name: table[name].mask(wanting, found.set_axis(table.index))})
    return table


def require_labels(table: pd.DataFrame, path: Path, others: Sequence[pd.DataFrame]) -> None:
    """Of a table that relies on the `others` for them."""
    labelled = table[labels_in(table)].notna().any(axis=1).groupby(table["corpus"]).any()
    for corpus in labelled.index[~labelled]:
        clips = pd.concat(own[_CLIP] for own in others)
        ours, theirs = (each.loc[each["corpus"] == corpus, "id"] for each in (table, clips))
        if theirs.empty:
            advice = suggest(corpus, clips["corpus"].unique())
            raise UserError(f"{path} has no labels for '{corpus}', nor has another input. {advice}")
        if not ours.isin(theirs).any():
            raise UserError(
                f"{path} has no labels for '{corpus}', and none of its ids is in another input: it has "
                f"{listing(map(repr, ours[:2]))}, and they have {listing(map(repr, theirs[:2]))}. Use theirs."
            )


def require_shared_classes(table: pd.DataFrame, path: Path) -> None:
    labelled, guessed = (set(table[column].dropna().unique()) for column in (EMOTION, predicted(EMOTION)))
    if labelled and guessed and labelled.isdisjoint(guessed):
        raise UserError(
            f"{path}: no class in {predicted(EMOTION)} ({listing(sorted(guessed))}) is among those in "
            f"{EMOTION} ({listing(sorted(labelled))}). Give them the labels' names with --rename OLD=NEW."
        )


def without_other_classes(
    table: pd.DataFrame, classes: Collection[str], runs: Sequence[pd.DataFrame]
) -> pd.DataFrame:
    """A clip to which a run gives a class keeps its label, so that the disagreement is reported."""
    labelled = pd.concat(own.loc[own[EMOTION].notna(), _CLIP] for own in runs if EMOTION in own)
    in_a_run = pd.MultiIndex.from_frame(table[_CLIP]).isin(pd.MultiIndex.from_frame(labelled))
    return table.assign(**{EMOTION: table[EMOTION].where(table[EMOTION].isin(classes) | in_a_run)})


def shared_source(table: pd.DataFrame, pairings: Collection[Pairing]) -> str | None:
    """Beside runs of one source, a lone name such as 'MSP-Podcast' means that, unless it is a target's."""
    own = set(table["source"].unique())
    targets = {pairing.corpus for pairing in pairings if pairing.unseen}
    if len(own) > 1 or own & {OTHERS, *targets} or {pairing.source for pairing in pairings} != {SOURCE}:
        return None
    return SOURCE
