"""What a study predicts."""

from dataclasses import dataclass, field

from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.support.errors import UserError

Mix = tuple[float, ...]  # the share of each class among some clips


@dataclass(frozen=True)
class LabelSpace:
    """Named attributes, a list of classes, or both.

    Labels and predictions are tables with a column for each attribute, on 0..1, and then one for each class.
    A clip's labels are each class's share of its votes, which for one label is a 1 among zeros. A prediction
    gives the classes' probabilities. What is not known of a clip is NaN, in every class's column if need be.
    """

    attributes: tuple[str, ...] = ATTRIBUTES
    classes: tuple[str, ...] = ()
    # What scores the classes: a key of `metrics.METRICS`. It has no bearing on the columns.
    metric: str = field(default="uar", compare=False)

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
        """That of each of `scored`."""
        return tuple(map(self.metric_of, self.scored))

    def metric_of(self, label: str) -> str:
        return self.metric if label == EMOTION else "ccc"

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
