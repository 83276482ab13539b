"""The keys of a recipe that say what is predicted."""

from collections.abc import Callable, Iterable
from typing import Annotated, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.contracts.labels import LabelSpace, predicted, probability
from benchmark.corpora.tables.columns import COLUMNS, OUTPUT_KEYS
from benchmark.corpora.tables.names import class_name, plain_name
from benchmark.metrics import class_metric
from benchmark.support.errors import UserError
from benchmark.support.grouping import grouped

_TAKEN = (*COLUMNS, EMOTION, "line", *OUTPUT_KEYS)


def as_list(value: object) -> object:
    """`--set classes=anger,sadness` needs no brackets."""
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Names = Annotated[list[str], BeforeValidator(as_list)]


class LabelKeys(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    attributes: Names | None = None
    classes: Names = []
    metric: str | None = None  # of the classes

    @property
    def space(self) -> LabelSpace:
        default = () if self.classes else ATTRIBUTES
        attributes = default if self.attributes is None else tuple(self.attributes)
        return LabelSpace(attributes, tuple(self.classes), self.metric or LabelSpace.metric)

    @field_validator("metric")
    @classmethod
    def _metric_is_of_classes(cls, spelt: str | None, info: ValidationInfo) -> str | None:
        if spelt is None:
            return None
        if info.data.get("classes") == []:
            raise ValueError("it scores `classes`, and there are none. Attributes are scored by CCC.")
        try:
            return class_metric(spelt)
        except UserError as error:
            raise ValueError(str(error)) from None

    @field_validator("attributes")
    @classmethod
    def _attributes_are_columns(cls, given: list[str] | None) -> list[str] | None:
        if given is None:
            return None
        names = [name.lower() if name.lower() in ATTRIBUTES else name for name in map(str.strip, given)]
        for name in names:
            if not (plain_name(name) and name.isprintable()):
                raise ValueError(f"{name!r} can't name a column. Use letters or digits.")
            if plain_name(name) == EMOTION:
                raise ValueError(f"'{name}' is the column of classes. List its values under `classes`.")
            if plain_name(name) in _TAKEN:
                raise ValueError(
                    f"'{name}' names a column of manifests or of the output. Choose another name."
                )
        _refuse_twins(names, plain_name, "column")
        return names

    @field_validator("classes")
    @classmethod
    def _classes_are_canonical(cls, names: list[str]) -> list[str]:
        for name in names:
            if not (class_name(name) and name.isprintable()):
                raise ValueError(f"{name!r} stands for a clip with no class. Remove it.")
        _refuse_twins(names, class_name, "class")
        if len(names) == 1:
            raise ValueError("name at least two, such as [anger, neutral].")
        return [class_name(name) for name in names]

    @model_validator(mode="after")
    def _output_columns_differ(self) -> Self:
        space = self.space
        if not space.width:
            raise ValueError("attributes: there is nothing to predict. Name an attribute, or give `classes`.")
        predictions = map(predicted, (*space.attributes, EMOTION))
        columns = [*space.attributes, *predictions, *map(probability, space.classes)]
        if repeated := [name for name in columns if columns.count(name) > 1]:
            raise ValueError(f"attributes: the output would have two columns '{repeated[0]}'. Rename one.")
        return self


def _refuse_twins(names: Iterable[str], meaning: Callable[[str], str], noun: str) -> None:
    for first, *rest in grouped(names, meaning).values():
        if rest:
            raise ValueError(f"'{first}' and '{rest[0]}' are one {noun}. Remove one.")
