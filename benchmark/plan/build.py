"""From a recipe and its experiments to the graph of steps."""

from dataclasses import asdict, dataclass, field
from functools import cache, partial
from itertools import product
from typing import Any

from benchmark.audio.degradations import identity
from benchmark.contracts.downstream import Downstream
from benchmark.contracts.labels import Mix
from benchmark.contracts.upstream import Layers
from benchmark.corpora.splits.clip_sets import Clips, LabelledClips
from benchmark.corpora.splits.experiments import Experiment, Source, Study
from benchmark.corpora.tables.names import RECORDING
from benchmark.plan import versions
from benchmark.plan.ready_made import ReadyMade
from benchmark.plan.shots import Shots, believed_mix, draw_shots
from benchmark.plan.steps.finetuning import Finetune, plan_finetuning
from benchmark.plan.steps.heads import Distance, Predict, ReadOut, Summarise, Train
from benchmark.plan.steps.layer_scores import LayerScores, plan_layer_scores
from benchmark.plan.steps.step import Machine, Step
from benchmark.plan.steps.upstream import Extraction, ExtractionPlanner
from benchmark.plan.systems import Strategy, Systems
from benchmark.plan.weights import Model, Tuning
from benchmark.recipe.schema import READY_MADE, Recipe
from benchmark.store.entries import Store
from benchmark.support.errors import UserError
from benchmark.support.grouping import grouped
from benchmark.support.hashing import digest
from benchmark.support.wording import counted

# Up to here every layer is kept, for strategies added later. Past it they take 25 times the disk for nothing.
KEEP_ALL_LAYERS_UP_TO_CLIPS = 10_000
_DISTANCE_CLIPS = 2_000

Seeds = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Part:
    """One system in one experiment, with the seeds that share a model: a cell, or a share of one."""

    strategy: str
    experiment: Experiment
    extraction: Extraction
    train: Train | None  # a ready-made model fits nothing
    predict: Step  # with an entry for each seed
    mixes: dict[int, Mix | None]  # for each seed, the one that its probabilities follow
    setting: dict[str, Any] = field(default_factory=dict)  # in a sweep, each is a part until one is chosen
    setting_number: int = 0
    on_dev: Step | None = None  # by which that is done
    per_speaker: bool = False

    def done(self, store: Store) -> bool:
        return all(step.done(store) for step in (self.predict, self.on_dev) if step)

    @property
    def upstream(self) -> str:
        return self.extraction.model.name

    @property
    def cell(self) -> dict[str, str]:
        source, corpus = self.experiment.pairing
        return {"upstream": self.upstream, "strategy": self.strategy, "source": source, "corpus": corpus}


@dataclass
class Plan:
    experiments: list[Experiment]
    steps: dict[str, Step] = field(default_factory=dict)  # by id, each after those that it needs
    parts: list[Part] = field(default_factory=list)
    extractions: list[Extraction] = field(default_factory=list)
    distances: list[tuple[Experiment, Distance]] = field(default_factory=list)
    layer_scores: list[tuple[Experiment, LayerScores]] = field(default_factory=list)


def build_plan(recipe: Recipe, study: Study, systems: Systems, machine: Machine) -> Plan:
    planner = _Planner(Plan(study.experiments), machine)
    experiments, seeds = planner.plan.experiments, tuple(recipe.seeds)
    for model in systems.models:
        for tuning, strategies in systems.by_tuning(recipe, model.name):
            own = [one for one in experiments if any(each.suits(one) for each in strategies)]
            if tuning is None:
                planner.add(model, None, strategies, own, seeds)
                continue
            replicates = [(seed,) for seed in seeds] if tuning.settings.seed is None else [seeds]
            for sharing, served in product(grouped(own, partial(_tuned_on, tuning)).values(), replicates):
                step = plan_finetuning(model, sharing[0], tuning, served[0], machine)
                planner.add(step.result, step, strategies, sharing, served)
    for ready in systems.ready_made:
        planner.add_ready_made(ready)
    if not planner.plan.parts:
        raise UserError(
            "Every strategy here adapts or has shots, and no cell has a target to adapt on. "
            "Add a protocol, or L."
        )
    return planner.plan


class _Planner:
    def __init__(self, plan: Plan, machine: Machine) -> None:
        self.plan, self.machine = plan, machine
        self._sample = cache(_sample)

    def add(
        self,
        model: Model,
        finetune: Finetune | None,
        strategies: list[Strategy],
        experiments: list[Experiment],
        seeds: Seeds,
    ) -> None:
        features = ExtractionPlanner(model, finetune, self.machine, _layers_read(strategies, experiments))
        # First, so that the batches in which a corpus is extracted don't depend on its labels.
        features.require(*(experiment.test for experiment in experiments))
        by_source, heads = _by_source(experiments), list[Step]()
        for strategy, own in product(strategies, by_source.values()):
            for experiment in filter(strategy.suits, own):
                self.plan.parts.append(part := self._part(features, strategy, experiment, seeds))
                heads += filter(
                    None, (part.train and part.train.summary, part.train, part.predict, part.on_dev)
                )
        unseen = [experiment for experiment in experiments if experiment.adapt]
        if not (finetune and finetune.tuning.strategy):  # distances.csv knows frozen and `finetune: true`
            heads += self._distances(features, unseen)
        if not finetune:
            heads += self._layer_scores(features, unseen or experiments)
        self._add_steps(features, heads)

    def add_ready_made(self, ready: ReadyMade) -> None:
        """It stands under every source, so as to meet each system on its clips, and under seed 0."""
        features, steps = ExtractionPlanner(ready.model, None, self.machine, "all"), list[Step]()
        extraction, reading = features.extraction, digest(asdict(ready.readout), versions.PREDICTION)
        label = f"read out {ready.model.name}"
        for experiment in self.plan.experiments:
            entry = f"{extraction.folder}/read/{digest(reading, experiment.test.key)}"
            needs = features.require(experiment.test)
            steps.append(ReadOut(label, (entry,), needs, extraction, ready.readout, experiment.test))
            # Only of our own exports is it known that they take classes to be equally common.
            mixes = {0: experiment.mix if ready.is_export else None}
            self.plan.parts.append(Part(READY_MADE, experiment, extraction, None, steps[-1], mixes))
        self._add_steps(features, steps)

    def _add_steps(self, features: ExtractionPlanner, steps: list[Step]) -> None:
        self.plan.extractions.append(features.extraction)
        for step in [*features.steps, *steps]:
            self.plan.steps.setdefault(step.id, step)

    def _part(
        self, features: ExtractionPlanner, strategy: Strategy, experiment: Experiment, seeds: Seeds
    ) -> Part:
        if strategy.spec.per_speaker:
            _require_speakers(strategy, experiment)
        train = self._train(features, strategy, experiment, seeds)
        return Part(
            strategy=strategy.name,
            experiment=experiment,
            extraction=features.extraction,
            train=train,
            predict=_predict(features, train, experiment.test),
            mixes={seed: believed_mix(experiment.mix, train.shots.get(seed)) for seed in seeds},
            setting=strategy.setting,
            setting_number=strategy.setting_number,
            on_dev=_predict(features, train, experiment.source.dev) if strategy.setting else None,
            per_speaker=strategy.spec.per_speaker,
        )

    def _train(
        self, features: ExtractionPlanner, strategy: Strategy, experiment: Experiment, seeds: Seeds
    ) -> Train:
        downstream, extraction, source = strategy.downstream, features.extraction, experiment.source
        target, corpus = experiment.adapt if downstream.adapts else None, experiment.corpus
        if (target or strategy.tunes_on_target) and experiment.adapt and not experiment.adapt.clips:
            raise UserError(
                f"targets.{corpus} has no clips to adapt on, which {strategy.name} needs. "
                "Mark some rows `adapt` in its `split` column, or name a folder of audio under `adapt`."
            )
        augmented = _augmented(experiment, downstream)
        data: list[Clips] = [source.train, source.dev, *augmented, *([target] if target else [])]
        speakers = [rows.speakers.tobytes() for rows in (source.train, source.dev, target) if rows]
        mix = experiment.mix if target or strategy.spec.shots else None  # other heads serve every target
        given = *speakers, *(mix or ())
        method = strategy.plugin.key(), versions.TRAINING
        key = digest(extraction.folder, method, [rows.key for rows in data], *given)
        # The same, without what keeps one run's results apart from another's.
        channels = [identity(each) for each in downstream.augmentations if augmented]
        lasting = strategy.plugin.identity(), versions.TRAINING, channels
        recorded = [rows.key for rows in data if rows not in augmented]
        system = digest(extraction.but_for_seed, lasting, recorded, *given)
        heads, shots = [digest(key, seed) for seed in seeds], dict[int, Shots]()
        if strategy.spec.shots:
            shots = draw_shots(experiment.shot_pool, strategy.spec, corpus, seeds)
        if shots and experiment.adapt:
            drawn = experiment.adapt.key, strategy.spec.shots, versions.SHOTS
            key, system = digest(key, *drawn), digest(system, *drawn)
            heads = [digest(key, seed, shots[seed].key) for seed in seeds]
            data += (each.rows for each in shots.values())
        purpose = f" for {corpus}" if target or shots or extraction.model.adapted else ""
        label, summary = f"train {extraction.model.name} {strategy.name}{source.suffix}{purpose}", None
        # Only a fit with copies can serve other targets. A user's subclass may change the task first.
        if downstream.summarises and strategy.plugin.built_in and augmented:
            learnt = source.train, source.dev, *augmented
            of_source = digest(method, [rows.key for rows in learnt], *speakers[:2])
            entry = f"{extraction.folder}/summaries/{of_source}"
            summary = Summarise(
                label,
                (entry,),
                features.require(*learnt),
                extraction,
                strategy.plugin,
                source.train,
                source.dev,
                augmented,
            )
        return Train(
            label=label,
            entries=tuple(f"{extraction.folder}/heads/{head}" for head in heads),
            needs=(*features.require(*data), *(summary.entries if summary else ())),
            extraction=extraction,
            downstream=strategy.plugin,
            seeds=seeds,
            train=source.train,
            dev=source.dev,
            target=target,
            augmented=augmented,
            shots=shots,
            mix=mix,
            system=system,
            summary=summary,
        )

    def _layer_scores(self, features: ExtractionPlanner, experiments: list[Experiment]) -> list[LayerScores]:
        steps = []
        for first, *_ in _by_source(experiments).values():
            if step := plan_layer_scores(features, first.source, self.machine):
                self.plan.layer_scores.append((first, step))
                steps.append(step)
        return steps

    def _distances(self, features: ExtractionPlanner, experiments: list[Experiment]) -> list[Distance]:
        steps = []
        for own in grouped(experiments, lambda experiment: experiment.pairing).values():
            source, target = (
                self._sample(own[0].source.dev),
                self._sample(*(experiment.test for experiment in own)),
            )
            extraction = features.extraction
            pair = digest(source.key, target.key, extraction.top, versions.DISTANCE)
            label, entry = f"distances of {extraction.model.label}", f"{extraction.folder}/distances/{pair}"
            steps.append(
                Distance(label, (entry,), features.require(source, target), extraction, source, target)
            )
            self.plan.distances.append((own[0], steps[-1]))
        return steps


def _require_speakers(strategy: Strategy, experiment: Experiment) -> None:
    """A recording may hold several people, so it can't stand in for a speaker here."""
    if unknown := experiment.truth["speaker"].fillna(RECORDING).str.startswith(RECORDING).sum():
        raise UserError(
            f"strategies.{strategy.name}: `per_speaker` needs speakers, and {experiment.corpus} names none "
            f"for {counted(int(unknown), 'test clip')}. Give it a `speaker` column, or remove `per_speaker`."
        )


def _predict(features: ExtractionPlanner, train: Train, rows: Clips) -> Predict:
    return Predict(
        label=train.label,
        entries=tuple(f"{head}/{digest(rows.key, versions.PREDICTION)}" for head in train.entries),
        needs=(train.id, *features.require(rows)),
        extraction=train.extraction,
        downstream=train.downstream,
        heads=train.entries,
        space=train.train.space,
        rated=train.train.rated,
        test=rows,
    )


def _tuned_on(tuning: Tuning, experiment: Experiment) -> tuple[Source, Clips | None]:
    return experiment.source, experiment.adapt if tuning.adapts else None


def _by_source(experiments: list[Experiment]) -> dict[Source, list[Experiment]]:
    return grouped(experiments, lambda experiment: experiment.source)


def _augmented(experiment: Experiment, downstream: Downstream) -> tuple[LabelledClips, ...]:
    train = experiment.source.train
    count = downstream.clips_to_augment(len(train.clips), train.space, experiment.adapt is not None)
    return tuple(experiment.source.augmented(each, count) for each in downstream.augmentations if count)


def _layers_read(strategies: list[Strategy], experiments: list[Experiment]) -> Layers:
    depths = [each.downstream.deepest_layer for each in strategies]
    if None not in depths:
        return max(depth for depth in depths if depth is not None)
    last_only = all(each.downstream.last_layer_only for each in strategies)
    return "last" if last_only and _is_large(strategies, experiments) else "all"


def _is_large(strategies: list[Strategy], experiments: list[Experiment]) -> bool:
    """By all the clips that these need features of."""
    needed: set[Clips] = set()
    for experiment in experiments:
        needed |= {experiment.source.train, experiment.source.dev, experiment.test}
        for strategy in strategies:
            needed.update(_augmented(experiment, strategy.downstream))
            if experiment.adapt and (strategy.downstream.adapts or strategy.spec.shots):
                needed.add(experiment.adapt)
    return len({key for rows in needed for key in rows.keys.tolist()}) > KEEP_ALL_LAYERS_UP_TO_CLIPS


def _sample(*parts: Clips) -> Clips:
    rows = Clips.in_content_order(clip for part in parts for clip in part.clips)
    return Clips([rows.clips[row] for row in rows.sample(_DISTANCE_CLIPS)])
