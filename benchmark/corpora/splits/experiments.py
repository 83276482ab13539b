"""A study as the plan sees it. Whichever way a recipe lists them, there are only experiments."""

from dataclasses import dataclass

from pandas import DataFrame

from benchmark.audio.clip import Clip
from benchmark.contracts.corpus import CorpusSummary
from benchmark.contracts.labels import LabelSpace


@dataclass(frozen=True, eq=False)
class Split:
    """Experiments share these objects, so that the work on each is done once."""

    clips: list[Clip]
    # A row per clip: id, speaker, the study's attributes on 0..1, and `emotion` if it has classes. A label
    # that is not given, or is of a class outside the study, is missing.
    table: DataFrame
    # Of test clips, by id: the corpus's other columns, which no step is given.
    others: DataFrame | None = None


@dataclass(frozen=True, eq=False)
class Domain:
    """The labelled clips that one corpus gives to learn from."""

    corpus: str
    train: Split
    dev: Split


@dataclass(frozen=True, eq=False)
class Experiment:
    source: str  # as the output names it: 'source', a corpus's key, or 'others'
    corpus: str  # the one that is tested
    fold: int
    domains: tuple[Domain, ...]
    adapt: Split | None  # its table has no labels. None if `corpus` is among the domains; it may be empty
    test: Split
    # The clips of `adapt` with their labels, to draw shots from. None for a corpus's separate `adapt` set.
    shot_pool: Split | None = None


@dataclass(frozen=True)
class Study:
    space: LabelSpace
    experiments: list[Experiment]
    summaries: dict[str, CorpusSummary]  # by each corpus's key; a lone `source` has the key 'source'
