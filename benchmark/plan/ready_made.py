"""A ready-made model is an upstream whose one frame holds its head's outputs, so nothing is trained on it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from benchmark.contracts import ATTRIBUTES
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.seen import FINGERPRINTS, fingerprint_table, sharing_audio, splits_of, with_aliases
from benchmark.corpora.spec import RatingScale
from benchmark.corpora.splits.experiments import Study
from benchmark.corpora.tables.names import class_name, plain_name
from benchmark.plan.weights import Model
from benchmark.plugins.paths import checkpoint_text
from benchmark.plugins.plugin import Plugin
from benchmark.recipe.schema import ModelSpec
from benchmark.support.errors import UserError, suggest
from benchmark.support.wording import listing, unique

_MOST_NAMED = 20
_OVERSHOOT = 0.1  # of the scale


@dataclass(frozen=True)
class Readout:
    """From a model's outputs to a study's columns, by their names."""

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

    def far_outside(self, outputs: np.ndarray) -> dict[str, int]:
        """For each attribute, how many clips lie well outside its scale."""
        values = self.unclipped(outputs).items()
        return {name: int(np.sum(abs(each - each.clip(0, 1)) > _OVERSHOOT)) for name, each in values}

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        """(clips, space.width), with NaN for what the model doesn't give."""
        values = np.full((len(outputs), self.space.width), np.nan, np.float32)
        for name, column in self.unclipped(outputs).items():
            values[:, self.space.attributes.index(name)] = column.clip(0, 1)
        if self.classes:
            logits = [logsumexp(outputs[:, places], axis=1) for places in self.classes.values()]
            values[:, self.space.class_columns] = softmax(np.transpose(logits), axis=1)
        return values


@dataclass(frozen=True)
class ReadyMade:
    spec: ModelSpec
    model: Model
    readout: Readout

    @classmethod
    def resolve(cls, spec: ModelSpec, space: LabelSpace) -> Self:
        """It reads only the checkpoint's description."""
        plugin = plugin_of(spec)
        outputs = plugin.load().outputs(plugin.options["checkpoint"], **plugin.pinning)
        return cls(spec, Model.pretrained(spec.name, plugin), Readout.of(outputs, spec, space))

    @property
    def is_export(self) -> bool:
        return self.model.plugin.name == "exported"

    def recorded_training(self) -> dict[str, list[str]]:
        """What an export says of the corpora that it has seen."""
        plugin = self.model.plugin
        return dict(plugin.load().trained_on(plugin.options["checkpoint"])) if self.is_export else {}

    @property
    def fingerprints(self) -> Path | None:
        """Of all the clips that an export has heard. Runs up to release 0.2.0 recorded none."""
        file = Path(self.model.plugin.options["checkpoint"], FINGERPRINTS)
        return file if self.is_export and file.is_file() else None

    @property
    def training_is_known(self) -> bool:
        return self.spec.trained_on is not None or self.fingerprints is not None

    def trained_on(self, study: Study) -> list[str] | None:
        """As the recipe says, or else an export. None if neither does. The same audio always counts."""
        recorded, declared = self.recorded_training(), self.spec.trained_on
        same_audio = self._with_same_audio(study) if recorded else []
        if declared is not None:
            return unique([*with_aliases(declared, study.summaries), *same_audio])
        return (
            with_aliases([*recorded.get("corpora", []), *same_audio], study.summaries) if recorded else None
        )

    def _with_same_audio(self, study: Study) -> list[str]:
        clips = {
            key: {clip for each in splits_of(study, key) for clip in each.clips} for key in study.summaries
        }
        if file := self.fingerprints:
            tables = {key: fingerprint_table(own) for key, own in clips.items()}
            return sharing_audio(pd.read_parquet(file), tables)
        hashes = set(self.recorded_training().get("clips", []))  # the few that release 0.2.0 kept
        return [key for key, own in clips.items() if any(clip.digest in hashes for clip in own)]


def plugin_of(spec: ModelSpec) -> Plugin:
    key, checkpoint = f"models.{spec.name}", checkpoint_text(spec.checkpoint)
    if Path(checkpoint).is_absolute() and Path(checkpoint, "model.json").is_file():
        if spec.revision:
            raise UserError(f"{key}: an export has no `revision`. Remove that.")
        options = {"checkpoint": checkpoint, "trust_code": spec.trust_code}
        return Plugin.resolve("upstream", "exported", options, key)
    if Path(checkpoint, "model.onnx").is_file() and not Path(checkpoint, "config.json").is_file():
        raise UserError(
            f"{key}: {checkpoint} holds an ONNX graph. Give an export made without --format onnx."
        )
    if spec.trust_code:
        raise UserError(f"{key}: `trust_code` is for an export's folder. A checkpoint's code is never run.")
    return Plugin.resolve(
        "upstream", "classifier", {"checkpoint": checkpoint, "revision": spec.revision}, key
    )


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
