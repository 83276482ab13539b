"""From a recipe and its corpora to the graph of steps."""

from dataclasses import dataclass, field
from functools import cache
from typing import Self

from benchmark.contracts.corpus import SOURCE
from benchmark.contracts.downstream import Downstream
from benchmark.corpora.study import Split, Study
from benchmark.plan import versions
from benchmark.plan.extraction import Extraction, ExtractionPlanner
from benchmark.plan.finetuning import plan_finetuning
from benchmark.plan.models import Model
from benchmark.plan.rows import Rows, SourceRows, in_content_order
from benchmark.plan.steps.heads import Distance, Predict, Train
from benchmark.plan.steps.layer_scores import LayerScores, plan_layer_scores
from benchmark.plan.steps.step import Machine, Step
from benchmark.plan.steps.upstream import Finetune
from benchmark.plan.systems import Strategy, Systems
from benchmark.recipe.schema import Recipe
from benchmark.support.errors import UserError
from benchmark.support.hashing import digest

# Up to here every layer is kept, for strategies added later. Past it they take 25 times the disk for nothing.
KEEP_ALL_LAYERS_UP_TO_CLIPS = 10_000
_DISTANCE_CLIPS = 2_000


@dataclass(frozen=True)
class Part:
    """One system on one fold of one corpus: a cell of the leaderboard, or half of one."""

    upstream: str
    strategy: str
    corpus: str
    fold: int
    train: Train
    predict: Predict
    scored_on: Split  # for the scorer; no step refers to it

    @property
    def cell(self) -> tuple[str, str, str]:
        return self.upstream, self.strategy, self.corpus


@dataclass
class Plan:
    steps: dict[str, Step] = field(default_factory=dict)  # by id, each after those that it needs
    parts: list[Part] = field(default_factory=list)
    extractions: list[Extraction] = field(default_factory=list)
    distances: list[tuple[Model, str, Distance]] = field(default_factory=list)
    layer_scores: list[LayerScores] = field(default_factory=list)


@dataclass(frozen=True)
class _Test:
    corpus: str
    fold: int
    adapt: Rows | None
    rows: Rows
    split: Split

    @classmethod
    def of(cls, corpus: str, fold: int, adapt: Rows | None, split: Split) -> Self:
        split = in_content_order(split)
        return cls(corpus, fold, adapt, Rows(split.clips), split)


def build_plan(recipe: Recipe, study: Study, systems: Systems, machine: Machine) -> Plan:
    planner = _Planner(recipe, study, machine)
    for model in systems.models:
        tuned = [s for s in systems.strategies if s.finetune and model.name not in systems.untrainable]
        if frozen := [strategy for strategy in systems.strategies if strategy not in tuned]:
            planner.add(model, None, frozen)
        if tuned:
            settings = recipe.finetuning_of(model.name)
            step = plan_finetuning(model, study, planner.train, planner.dev, settings, machine)
            planner.add(step.result, step, tuned)
    return planner.plan


class _Planner:
    def __init__(self, recipe: Recipe, study: Study, machine: Machine) -> None:
        self.recipe, self.machine, self.plan = recipe, machine, Plan()
        self.train, self.dev = SourceRows.of(study.train), SourceRows.of(study.dev)
        self.augmented = cache(self.train.augmented)
        self.tests = [_Test.of(SOURCE, 0, None, study.test)] if study.test else []
        self.tests += [
            _Test.of(corpus, number, Rows.in_content_order(fold.adapt), fold.test)
            for corpus, folds in study.targets.items()
            for number, fold in enumerate(folds)
        ]
        self.samples = {
            corpus: _sample(Rows.in_content_order(clip for fold in folds for clip in fold.test.clips))
            for corpus, folds in study.targets.items()
        }

    def add(self, model: Model, finetune: Finetune | None, strategies: list[Strategy]) -> None:
        downstreams = [strategy.downstream for strategy in strategies]
        last_only = all(downstream.last_layer_only for downstream in downstreams) and self._is_large(
            downstreams
        )
        features = ExtractionPlanner(model, finetune, self.machine, last_only)
        heads: list[Step] = []
        for strategy in strategies:
            for test in self.tests:
                if test.adapt or not strategy.downstream.adapts:
                    train = self._train(features, strategy, test)
                    predict = self._predict(features, train, test)
                    self.plan.parts.append(
                        Part(model.name, strategy.name, test.corpus, test.fold, train, predict, test.split)
                    )
                    heads += train, predict
        source = _sample(self.dev)
        for corpus, target in self.samples.items():
            pair = digest(source.key, target.key, versions.DISTANCE)
            entry = f"{features.extraction.folder}/distances/{pair}"
            needs = features.require(source, target)
            heads.append(
                step := Distance(
                    f"distances of {model.label}", (entry,), needs, features.extraction, source, target
                )
            )
            self.plan.distances.append((model, corpus, step))
        if not finetune and (scores := plan_layer_scores(features, self.train, self.dev, self.machine)):
            heads.append(scores)
            self.plan.layer_scores.append(scores)
        self.plan.extractions.append(features.extraction)
        for each in [*features.steps, *heads]:
            self.plan.steps.setdefault(each.id, each)

    def _is_large(self, downstreams: list[Downstream]) -> bool:
        """By all the clips that these need features of."""
        needed: list[Rows] = [self.train, self.dev, *(test.rows for test in self.tests)]
        for downstream in downstreams:
            needed += [test.adapt for test in self.tests if test.adapt and downstream.adapts]
            needed += self._augmented_for(downstream)
        return len({key for rows in needed for key in rows.keys.tolist()}) > KEEP_ALL_LAYERS_UP_TO_CLIPS

    def _augmented_for(self, downstream: Downstream) -> tuple[SourceRows, ...]:
        return tuple(
            self.augmented(channel, downstream.augmented_clips) for channel in downstream.augmentations
        )

    def _train(self, features: ExtractionPlanner, strategy: Strategy, test: _Test) -> Train:
        downstream, extraction = strategy.downstream, features.extraction
        target = test.adapt if downstream.adapts else None
        if target and not target.clips:
            raise UserError(
                f"targets.{test.corpus} has no clips to adapt on, which {strategy.name} needs. "
                "Mark some rows `adapt` in its `split` column, or name a folder of audio under `adapt`."
            )
        augmented = self._augmented_for(downstream)
        data: list[Rows] = [self.train, self.dev, *augmented, *([target] if target else [])]
        speakers = self.train.speakers.tobytes(), self.dev.speakers.tobytes()
        method = strategy.plugin.key(), versions.TRAINING
        key = digest(extraction.folder, method, [rows.key for rows in data], *speakers)
        seeds = tuple(self.recipe.seeds)
        entries = tuple(f"{extraction.folder}/heads/{digest(key, seed)}" for seed in seeds)
        label = f"train {extraction.model.name} {strategy.name}" + (f" for {test.corpus}" if target else "")
        needs = features.require(*data)
        return Train(
            label,
            entries,
            needs,
            extraction,
            strategy.plugin,
            seeds,
            self.train,
            self.dev,
            target,
            augmented,
            key,
        )

    def _predict(self, features: ExtractionPlanner, train: Train, test: _Test) -> Predict:
        entries = tuple(f"{head}/{digest(test.rows.key, versions.PREDICTION)}" for head in train.entries)
        needs = train.id, *features.require(test.rows)
        return Predict(
            train.label,
            entries,
            needs,
            train.extraction,
            train.downstream,
            train.entries,
            self.train.rated,
            test.rows,
        )


def _sample(rows: Rows) -> Rows:
    return Rows([rows.clips[row] for row in rows.sample(_DISTANCE_CLIPS)])
