"""One cell of an entry: each speaker's sums, and what clips could have given."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from benchmark.metrics import METRICS
from benchmark.support.hashing import digest

FEWEST_CLIPS = 2  # the sums of a speaker with one clip would be that clip's label
MOST_SEEDS = 10
_DECIMALS = 8
_ROUNDING = 1e-6

Number = Annotated[float, Field(ge=-1e9, le=1e9)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Sums(Strict):
    speakers: list[str]  # hashes of their ids
    # As in metrics.py: (3, classes, seeds, speakers) for classes, and (6, seeds, speakers) for an attribute.
    sums: list[list[list[list[Annotated[int, Field(ge=0, le=10**6)]]]]] | list[list[list[Number]]]

    @classmethod
    def of(
        cls, metric: str, labels: np.ndarray, predictions: np.ndarray, speakers: Sequence[str], classes: int
    ) -> "Sums":
        """`predictions` is (seeds, clips). A class is its number among `classes`, and NaN is no label."""
        rated = ~np.isnan(labels)
        hashes = np.array([digest(str(speaker))[:6] for speaker in speakers])[rated]
        names, groups, clips = np.unique(hashes, return_inverse=True, return_counts=True)
        if clips.min() < FEWEST_CLIPS:
            raise ValueError("A speaker has one labelled clip, and an entry would give its label away.")
        if not np.isfinite(predictions[:, rated]).all():
            raise ValueError("A labelled clip has no prediction.")
        sums = METRICS[metric].sums(labels[rated], predictions[:, rated], groups, len(names))
        if METRICS[metric].of_classes:
            sums = np.pad(sums, [(0, 0), (0, classes - sums.shape[1]), (0, 0), (0, 0)]).astype(int)
        return cls(speakers=names.tolist(), sums=sums.round(_DECIMALS).tolist())

    @property
    def array(self) -> np.ndarray:
        return np.array(self.sums, float)

    @property
    def labels(self) -> np.ndarray:
        """The sums that no prediction moves, as (seeds, sums, speakers)."""
        sums = self.array
        return (sums[0] if sums.ndim == 4 else sums[[0, 1, 3]]).swapaxes(0, 1)

    def fault(self, metric: str, speakers: list[str], labels: np.ndarray) -> str | None:
        """Why these can't be sums of predictions for such speakers and labels."""
        if self.speakers != speakers:
            return "its speakers are not the suite's"
        try:
            sums = self.array
        except ValueError:
            return "its sums are of uneven length"
        of_classes = METRICS[metric].of_classes
        if sums.shape[:-2] != ((3, len(labels)) if of_classes else (6,)) or sums.shape[-1] != len(speakers):
            return f"its sums are not those of {METRICS[metric].name}"
        if sums.shape[-2] > MOST_SEEDS:
            return f"it has over {MOST_SEEDS} seeds"
        if np.abs(self.labels - labels).max() > _ROUNDING:
            return "its labels are not the suite's"
        possible = _possible_counts(sums) if of_classes else _possible_moments(sums)
        return None if possible else "no predictions give such sums"


def surviving(clean: np.ndarray, changed: np.ndarray) -> np.ndarray:
    """The predicted classes, with -1, which is wrong, wherever a change to the audio moved the answer."""
    return np.where(np.isnan(clean + changed), np.nan, np.where(clean == changed, clean, -1))


def _possible_counts(sums: np.ndarray) -> bool:
    labelled, predicted, hits = sums
    missed, mistaken = labelled - hits, predicted - hits
    # A clip that is mistaken for a class is a missed clip of another.
    others = missed.sum(axis=0) - missed
    in_all = mistaken.sum(axis=0) <= missed.sum(axis=0)
    return bool(((missed >= 0) & (mistaken >= 0) & (mistaken <= others) & in_all).all())


def _possible_moments(sums: np.ndarray) -> bool:
    """The sums of the products of 1, x and y make a matrix with no negative eigenvalue."""
    products = np.moveaxis(sums[[[0, 1, 2], [1, 3, 5], [2, 5, 4]]], (0, 1), (-2, -1))
    return bool(np.linalg.eigvalsh(products).min() >= -_ROUNDING)
