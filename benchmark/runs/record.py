"""run.json: all that is needed to trace a number back, or to export the model behind it.

None stands for what a run doesn't record: its plugin was broken, or an earlier release wrote it.
"""

from typing import Any, Literal

from pydantic import BaseModel, Field

from benchmark.contracts import ATTRIBUTES, Audio
from benchmark.contracts.corpus import SOURCE, CorpusSummary
from benchmark.contracts.labels import LabelSpace, Mix
from benchmark.runs.keys import System, Transfer
from benchmark.runs.layout import RUN_FORMAT
from benchmark.runs.remark import Remark


class PluginRecord(BaseModel):
    options: dict[str, Any] | None = None
    contents: dict[str, Any] | None = None  # the options, with a hash in place of each path
    code: str | None = None  # 'version N' of a built-in plugin, and a hash of any other's source
    citation: str = ""  # the plugin's own. Those of built-in plugins are the report's to know
    # Never written. Where release 0.2.0 kept, in the store, what a user's plugin had read.
    variant: str = Field(default="", exclude=True)


class UpstreamRecord(PluginRecord):
    upstream: str
    checkpoint: str | None = None
    revision: str | None = None
    finetune: dict[str, Any] | None = None  # the recipe's settings, with its own laid over them
    # A ridge probe's score on dev for each frozen layer, as the mean over what is scored, by `source`.
    dev_scores_by_layer: dict[str, list[float]] = {}
    trained_on: list[str] | None = None  # corpora that it had seen before the study, by key or reader
    audio: Audio = "raw"
    ready_made: bool = False  # one of `models`, scored with its own head


class TunerRecord(PluginRecord):
    tuner: str
    settings: dict[str, Any] = {}  # laid over the upstream's `finetune`
    adapts: bool = False
    pools: bool = False


class StrategyRecord(PluginRecord):
    downstream: str
    finetune: bool = False
    tuner: TunerRecord | None = None  # None if it is frozen, or fine-tuned as by `finetune: true`
    shots: int | Literal["all"] = 0  # labelled clips of the target, as asked for
    per_speaker: bool = False  # each test clip is scored against its speaker's other test clips
    adapts: bool | None = None  # in its downstream or its tuner
    last_layer_only: bool | None = None
    augments: bool | None = None
    deterministic: bool | None = None
    trains_on_dev: bool | None = None
    developed_on: tuple[str, ...] = ()  # readers of the corpora on which its defaults were chosen
    # It under each setting of its sweep. Its own options then have the lists of values.
    settings: list["StrategyRecord"] = []
    # Never written. Where `Trained.layers_read` is unknown, the `layer` that the strategy asks for.
    layer_choice: str | int | None = Field(default=None, exclude=True)


class CorpusRecord(CorpusSummary):
    mix: dict[str, float] = Field(default={})  # of its classes, if stated
    rating_ranges: dict[str, tuple[float, float]] = Field(default={})  # of the clips that are learnt from
    # Never written. Release 0.2.0's hashes of a few clips that were learnt from or adapted on.
    sample: list[str] = Field(default=[], exclude=True)


class Pairing(BaseModel):
    """A source and a tested corpus: one column of the leaderboard, or one square of a matrix."""

    source: str = SOURCE
    corpus: str
    trained_on: list[str] = [SOURCE]  # keys of `corpora`
    training_data: str | None = None  # a hash of the audio and labels of train and dev, over all folds
    test_audio: str | None = None  # a hash of the test clips as they were heard
    adaptation_audio: str | None = None
    unlearnt: list[str] = []  # the study's attributes and classes that some fold had no training clip of

    @property
    def transfer(self) -> Transfer:
        return Transfer(self.source, self.corpus)

    @property
    def unseen(self) -> bool:
        return self.corpus not in self.trained_on


class Entrant(BaseModel):
    """One system in one pairing."""

    upstream: str
    strategy: str
    source: str = SOURCE
    corpus: str

    @property
    def entered(self) -> System:
        return System(self.upstream, self.strategy)

    @property
    def transfer(self) -> Transfer:
        return Transfer(self.source, self.corpus)


class Trained(Entrant):
    """The heads that stand on one model. Where each seed fine-tunes anew, each has a row."""

    fold: int
    system: str  # a hash of all that decides the heads but their seeds and the run
    adapted: bool | None = None  # whether it was given the target's clips, as shots or unlabelled
    shots: int = 0  # how many it was given. Format 2 has only its strategy's
    setting_number: int = 0  # among its strategy's `settings`, if that has a sweep
    rated: list[bool]  # for each column of the label space, whether it was learnt
    model: str
    identity: str = ""  # as `model`, but the same in each run where that is computed afresh
    finetuned: bool
    replicate_of: str = ""  # if each seed fine-tunes anew, a hash of all else that decides the model
    layers: int | None = None  # of the model: its blocks and their input
    layers_read: list[int] | None = None
    precision: str  # this and the heads are entries of the store
    heads: dict[int, str]  # by seed
    mixes: dict[int, Mix] = {}  # by seed, the one that its probabilities follow
    # A head that is lost and trained again has the same entry, but on a GPU not the same weights.
    checksums: dict[str, str] = {}
    summary: str | None = None  # the entry with what its downstream keeps of the source, to adapt from
    fingerprints: list[str] = []  # entries of the store, which identify all the clips that it has heard


class Results(BaseModel):
    """What was compared, and on what."""

    format: int = RUN_FORMAT
    name: str
    recipe: dict[str, Any]  # as resolved, for the reader's eyes and to run it again
    attributes: tuple[str, ...] = ATTRIBUTES
    classes: tuple[str, ...] = ()
    metric: str = LabelSpace.metric
    upstreams: dict[str, UpstreamRecord]
    strategies: dict[str, StrategyRecord]
    corpora: dict[str, CorpusRecord]
    pairings: list[Pairing]
    missing: list[Entrant] = []  # those that failed
    remarks: list[Remark] = []
    notes: list[str] = []  # up to format 2, the remarks as sentences
    trained: list[Trained] = []

    @property
    def space(self) -> LabelSpace:
        return LabelSpace(self.attributes, self.classes, self.metric)

    def in_recipe(self, section: str, name: str) -> dict[str, Any]:
        """An upstream, a strategy, the lone source or a target, as the recipe gave it."""
        if section == "corpora":
            return {SOURCE: self.recipe.get("source"), **(self.recipe.get("targets") or {})}.get(name) or {}
        return next((entry for entry in self.recipe.get(section, []) if entry["name"] == name), {})

    def is_ready_made(self, name: str) -> bool:
        return name in self.upstreams and self.upstreams[name].ready_made

    def most_shots(self, strategy: str) -> int:
        """The most that one of its cells had."""
        if (asked := self.strategies[strategy].shots) != "all":
            return asked
        return max((row.shots for row in self.trained if row.strategy == strategy), default=0)

    def frozen_layers(self, upstream: str) -> int | None:
        for row in self.trained:
            if row.upstream == upstream and not row.finetuned and row.layers:
                return row.layers
        blocks = (self.upstreams[upstream].options or {}).get("keep_layers")
        return blocks + 1 if blocks else None


class TimedStep(BaseModel):
    step: str
    seconds: float = 0.0  # a cached step's are those that it took at the time
    cached: bool = True


class Failure(BaseModel):
    step: str
    error: str


class Execution(BaseModel):
    """How it was computed."""

    finished: str = ""
    packages: dict[str, str] = {}
    device: str = ""
    precision: dict[str, str] = {}  # by model
    training_precision: str = ""
    steps: list[TimedStep] = []
    failures: list[Failure] = []


class Record(Execution, Results):
    checksums: dict[str, str] = {}  # of the run's tables, by file name
