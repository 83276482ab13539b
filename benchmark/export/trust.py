"""What can be measured of an adapted model without labels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from tabulate import tabulate

from benchmark.contracts.labels import LabelSpace, Mix
from benchmark.contracts.loss import concordance
from benchmark.support.hashing import digest
from benchmark.support.wording import listing

CAVEAT = (
    "Adapting pulls the shares towards the stated mix, so a match does not confirm that mix. The halves show "
    "whether an answer depends on the sample, and not whether it is right: only labels can show that."
)
_FAR_OFF = 0.1  # of all clips
_UNSTEADY = 0.6


class Trust(NamedTuple):
    """`halves` says how well two models agree, each adapted on half of the clips. It is NaN for one clip."""

    classes: pd.DataFrame  # shares: stated, before and after adapting; and `halves`, of the clips so called
    attributes: pd.DataFrame  # means: before and after adapting; and `halves`, as a CCC
    agreement: float  # the share of all clips to which both halves give one class


def halves(speakers: list[str]) -> list[np.ndarray]:
    """With whole speakers as far as that goes. The clips of one are in the order of their hashes."""
    order = np.argsort([digest(name or at) for at, name in enumerate(speakers)], kind="stable")
    return np.array_split(order, 2) if len(order) > 1 else []


def measure(
    space: LabelSpace, stated: Mix | None, before: np.ndarray, after: np.ndarray, by_half: list[np.ndarray]
) -> Trust:
    """From each model's scores of all the clips."""
    rated, count = space.attribute_columns, len(space.classes)
    means = {"before": before[:, rated].mean(0), "after": after[:, rated].mean(0), "halves": np.nan}
    shares = {"stated": stated or np.nan, "before": np.nan, "after": np.nan, "halves": np.nan}
    agreement = np.nan
    if by_half and space.attributes:
        means["halves"] = concordance(*(torch.from_numpy(each[:, rated]) for each in by_half)).numpy()
    if count:
        old, new, *two = (np.eye(count)[each[:, -count:].argmax(1)] for each in (before, after, *by_half))
        shares |= {"before": old.mean(0), "after": new.mean(0)}
        if two:
            both, either = (two[0] * two[1]).sum(0), (two[0] + two[1]).sum(0) / 2
            shares["halves"], agreement = both / np.where(either > 0, either, np.nan), both.sum() / len(new)
    attributes = pd.DataFrame(means, list(space.attributes)).dropna(subset="after")
    return Trust(pd.DataFrame(shares, list(space.classes)), attributes, float(agreement))


def tables(trust: Trust, escape: Callable[[str], str], style: str) -> list[str]:
    layouts = [
        (trust.classes, "{:.0%}", ["class", "stated", "before adapting", "after", "halves agree"]),
        (trust.attributes, "{:.2f}", ["attribute", "mean before adapting", "after", "halves agree (CCC)"]),
    ]
    return [
        tabulate(
            [
                [escape(name), *("-" if np.isnan(value) else number.format(value) for value in values)]
                for name, *values in table.itertuples()
            ],
            headers,
            tablefmt=style,
            disable_numparse=True,
        )
        for table, number, headers in layouts
        if len(table)
    ]


def verdicts(trust: Trust) -> list[str]:
    classes, said = trust.classes, []
    if not np.isnan(trust.agreement):
        said.append(
            f"Two models, each adapted on half of the clips, give {trust.agreement:.0%} of them one class."
        )
    if unsteady := [name for each in trust[:2] for name in each.index[each["halves"] < _UNSTEADY]]:
        said.append(f"The halves often differ on {listing(unsteady)}. More audio or labels may steady that.")
    if off := classes.index[(classes["after"] - classes["stated"]).abs() > _FAR_OFF].tolist():
        said.append(
            f"The share of {listing(off)} is far from the stated one. Either that mix is wrong, or the model "
            "can't tell the classes apart in this audio."
        )
    return [*said, CAVEAT]
