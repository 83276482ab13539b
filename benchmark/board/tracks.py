"""The tracks, and the suite's cells in each, with the speakers and labels that every entry must have."""

from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from benchmark.board.sums import Strict, Sums
from benchmark.metrics import METRICS

CELLS_FILE = Path(__file__).with_name("cells.json")

TrackKey = Literal["new_corpus", "everyday", "attributes", "stability", "urdu"]


class Track(NamedTuple):
    title: str
    heading: str  # of a narrow column
    metric: str
    meaning: str
    counts: bool = True  # towards the overall score

    @property
    def metric_name(self) -> str:
        return METRICS[self.metric].name


TRACKS: dict[TrackKey, Track] = {
    "new_corpus": Track(
        "A new corpus", "New", "uar", "UAR on a corpus that is left out of training, unadapted and adapted"
    ),
    "everyday": Track("Everyday speech", "Everyday", "macro_f1", "macro-F1 on mostly neutral targets"),
    "attributes": Track("Attributes", "Attr", "ccc", "CCC from English to Danish, clean and through tape"),
    # A share of unchanged answers would be 1 for a system that always gives the same.
    "stability": Track(
        "Stability", "Stab", "uar", "UAR when an answer must survive pauses, noise or a telephone to count"
    ),
    "urdu": Track("URDU", "URDU", "uar", "UAR on talk shows, the only speech that is not acted", False),
}
RULE = "The score is the mean of the first four tracks, each the mean of its cells."


class Cell(Strict):
    track: TrackKey
    corpus: str  # the reader of its test clips. One speaker's id means one person in all its cells
    mix: str = ""  # the mix of classes that the suite states for it, such as "even"
    speakers: list[str]
    labels: list[list[float]]  # the sums that no prediction moves

    @classmethod
    def of(cls, track: TrackKey, corpus: str, sums: Sums, mix: str = "") -> "Cell":
        """From any system's sums."""
        labels = sums.labels[0].tolist()
        return cls(track=track, corpus=corpus, mix=mix, speakers=sums.speakers, labels=labels)

    @property
    def metric(self) -> str:
        return TRACKS[self.track].metric


class Suite(Strict):
    version: int
    corpora: list[str]  # the readers of all that it trains or tests on
    tolerance: float  # how far a track's score may move when an entry is repeated
    reference: str  # what an entry's time is a multiple of
    cells: dict[str, Cell]

    @property
    def score_tolerance(self) -> float:
        """By chance, a mean of four tracks moves half as far as one."""
        return self.tolerance / 2

    @property
    def counted(self) -> list[str]:
        """The cells behind the overall score."""
        return [name for name, cell in self.cells.items() if TRACKS[cell.track].counts]


@cache
def shipped_suite() -> Suite:
    return Suite.model_validate_json(CELLS_FILE.read_bytes())
