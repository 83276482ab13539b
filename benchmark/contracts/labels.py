"""What a study predicts."""

from dataclasses import dataclass

from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.support.errors import UserError

Mix = tuple[float, ...]  # the share of each class among some clips


@dataclass(frozen=True)
class LabelSpace:
    """Named attributes, a list of classes, or both.

    Labels and predictions are tables with a column for each attribute, on 0..1, and then one for each class.
    A clip's class is a 1 among zeros, and a prediction gives the classes' probabilities. What is not known of
    a clip is NaN, so a clip without a class has NaN in every class's column.
    """

    attributes: tuple[str, ...] = ATTRIBUTES
    classes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for key in "attributes", "classes":
            names = getattr(self, key)
            if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
                raise UserError(f"LabelSpace: `{key}` must be a tuple or list of names, not {names!r:.60}.")
            object.__setattr__(self, key, tuple(names))

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.attributes, *self.classes)

    @property
    def width(self) -> int:
        return len(self.attributes) + len(self.classes)

    @property
    def scored(self) -> tuple[str, ...]:
        """What gets a score of its own: each attribute, and the classes together as 'emotion'."""
        return (*self.attributes, EMOTION) if self.classes else self.attributes

    @property
    def metrics(self) -> tuple[str, ...]:
        """The name of the score of each of `scored`."""
        return ("ccc",) * len(self.attributes) + (("uar",) if self.classes else ())

    @property
    def attribute_columns(self) -> slice:
        return slice(len(self.attributes))

    @property
    def class_columns(self) -> slice:
        return slice(len(self.attributes), self.width)


def predicted(label: str) -> str:
    """The column that holds the predictions of an attribute, or of `emotion`."""
    return f"{label}_pred"


def probability(name: str) -> str:
    """The column that holds a class's probability."""
    return f"p_{name}"
