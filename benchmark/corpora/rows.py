"""A corpus as checked rows."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmark.audio.clip import Clip
from benchmark.audio.facts import Facts
from benchmark.contracts.corpus import Reader
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.spec import CorpusSpec, RatingScale
from benchmark.support.errors import Problems

_UNCHECKED = Clip("", 0, "")


@dataclass(slots=True, eq=False)
class Row:
    """Text that the table does not give is empty."""

    id: str
    path: str
    line: str
    speaker: str
    recording: str
    split: str
    fold: str
    start: float | None
    end: float | None
    labels: list[float]  # the study's attributes, on 0..1
    clip: Clip = _UNCHECKED
    sound: str = ""  # names the whole file and its copies, unless that is silent or can't be used
    facts: Facts | None = None  # of the whole file, on the same condition
    emotion: str = ""  # the class of most votes, which may lie outside the study. Empty for a tie
    votes: Counter[str] = field(default_factory=Counter)  # by class. Rows with equal cells share one
    shares: tuple[float, ...] = ()  # of its votes, for each of the study's classes, if only they lead
    channel: int | None = None  # of its file, from 0
    others: dict[str, str] = field(default_factory=dict)  # its cells that go on to the predictions

    def __str__(self) -> str:
        return f"{self.id} (line {self.line})" if self.line else self.id


@dataclass(eq=False)
class Corpus:
    key: str  # as messages name it
    spec: CorpusSpec
    path: Path
    reader: Reader
    space: LabelSpace
    problems: Problems
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # the notes that must stand beside its scores
    scale: RatingScale | dict[str, RatingScale] | None = None
    labels_ok: bool = True  # False once they are known to be wrong, which spares the user follow-on errors
    layout_ok: bool = True  # likewise for which audio each row is, and for its split
    advice: list[str] = field(default_factory=list)  # how else its table or folder could be read

    @property
    def prefix(self) -> str:
        return f"{self.key} ({self.path}): "

    def scale_of(self, attribute: str) -> RatingScale | None:
        return self.scale.get(attribute) if isinstance(self.scale, dict) else self.scale

    def complain(self, summary: str, examples: list[str] | None = None) -> None:
        self.problems.add(self.prefix + summary, examples or [])

    def warn(self, text: str) -> None:
        self.notes.append(text)
        self.warnings.append(text)

    def on_trial(self) -> "Corpus":
        """A copy whose problems and notes are its own."""
        return replace(self, problems=Problems(), notes=[], warnings=[])


def other_columns(rows: list[Row]) -> list[str]:
    """Those that hold anything, in an order that does not depend on the rows'."""
    return sorted({column for row in rows for column in row.others})
