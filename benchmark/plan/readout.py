"""From a ready-made model's outputs to a study's columns, by their names."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logsumexp, softmax

from benchmark.contracts import ATTRIBUTES
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.spec import RatingScale
from benchmark.corpora.tables.classes import class_name
from benchmark.corpora.tables.sheet import plain_name
from benchmark.recipe.ready_made import ModelSpec
from benchmark.support.errors import UserError, suggest
from benchmark.support.wording import listing

_MOST_NAMED = 20


@dataclass(frozen=True)
class Readout:
    space: LabelSpace
    attributes: dict[str, int]  # the place among the outputs of each that the model gives
    scales: dict[str, RatingScale]
    classes: dict[str, list[int]]  # all the study's, or none
    ignored: list[str]  # the model's other classes

    @classmethod
    def of(cls, outputs: LabelSpace, spec: ModelSpec, space: LabelSpace) -> Self:
        names, rated = _renamed(outputs.columns, spec.rename), len(outputs.attributes)
        # Many regressors' configs don't say that they are.
        if {*map(plain_name, names)} <= {*map(plain_name, (*ATTRIBUTES, *space.attributes))} and not (
            {*map(class_name, names)} & {*space.classes}
        ):
            rated = len(names)
        attributes = _attribute_places(names[:rated], space)
        given = {at: class_name(names[at]) for at in range(rated, len(names))}
        classes = {name: [at for at in given if given[at] == name] for name in space.classes}
        lacking = [name for name, places in classes.items() if not places]
        has = f"Its outputs are {listing(names, _MOST_NAMED)}."
        how = f"Give them the study's names with `rename`, as in `rename: {{{outputs.columns[0]}: NAME}}`"
        if lacking and given:
            raise UserError(
                f"It lacks the study's {listing(lacking, _MOST_NAMED)}. {has} {how}, or shorten `classes`."
            )
        if not (attributes or (space.classes and given)):
            raise UserError(
                f"It predicts none of {listing(space.columns, _MOST_NAMED)}. {has} {how}, or list them under "
                f"`{'classes' if given else 'attributes'}`."
            )
        ignored = [name for name in given.values() if space.classes and name not in space.classes]
        return cls(space, attributes, _scales(spec, attributes, names), classes if given else {}, ignored)

    def unclipped(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        """Each attribute that it gives, with the ends of its scale at 0 and 1."""
        return {
            name: (outputs[:, self.attributes[name]] - low) / (high - low)
            for name, (low, high) in self.scales.items()
        }

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        """(clips, space.width), with NaN for what the model doesn't give."""
        values = np.full((len(outputs), self.space.width), np.nan, np.float32)
        for name, column in self.unclipped(outputs).items():
            values[:, self.space.attributes.index(name)] = column.clip(0, 1)
        if self.classes:
            logits = [logsumexp(outputs[:, places], axis=1) for places in self.classes.values()]
            values[:, self.space.class_columns] = softmax(np.transpose(logits), axis=1)
        return values


def _renamed(names: tuple[str, ...], rename: dict[str, str]) -> list[str]:
    """As for a corpus, a key may be any spelling of the name."""
    new = {class_name(old) or old: name for old, name in rename.items()}
    own = [class_name(name) or name for name in names]
    for old in rename:
        if (class_name(old) or old) not in own:
            raise UserError(f"`rename` has '{old}', which is none of its outputs. {suggest(old, names)}")
    return [new.get(key, name) for key, name in zip(own, names, strict=True)]


def _attribute_places(names: list[str], space: LabelSpace) -> dict[str, int]:
    places = {}
    for attribute in space.attributes:
        found = [at for at, name in enumerate(names) if plain_name(name) == plain_name(attribute)]
        if len(found) > 1:
            raise UserError(f"Several of its outputs are named '{attribute}'. Change that with `rename`.")
        if found:
            places[attribute] = found[0]
    return places


def _scales(spec: ModelSpec, attributes: dict[str, int], names: list[str]) -> dict[str, RatingScale]:
    if not isinstance(spec.scale, dict):
        return dict.fromkeys(attributes, spec.scale or (0, 1))
    for name in spec.scale:
        if plain_name(name) not in map(plain_name, names):
            raise UserError(f"`scale` has '{name}', which is none of its outputs. {suggest(name, names)}")
    given = {plain_name(name): scale for name, scale in spec.scale.items()}
    return {name: given.get(plain_name(name), (0, 1)) for name in attributes}
