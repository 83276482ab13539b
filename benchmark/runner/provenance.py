"""Fills in a run's record."""

import platform
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from itertools import product
from typing import Any

import numpy as np

from benchmark.corpora.seen import FINGERPRINTS, fingerprint_table, splits_of, with_aliases
from benchmark.corpora.splits.clip_sets import Clips
from benchmark.corpora.splits.experiments import Experiment, Study
from benchmark.features.arithmetic import Precision
from benchmark.features.predict import HEAD_WEIGHTS
from benchmark.plan.build import Part, Plan
from benchmark.plan.steps.heads import Train
from benchmark.plan.steps.step import Machine
from benchmark.plan.systems import Strategy, Systems
from benchmark.plugins.plugin import Plugin
from benchmark.recipe.finetune_settings import FULL
from benchmark.recipe.schema import READY_MADE, Recipe
from benchmark.recipe.strategies import Sweep
from benchmark.runner import remarks
from benchmark.runner.execute import Outcome
from benchmark.runner.replay import replayable
from benchmark.runs import record
from benchmark.scoring.scales import rating_ranges
from benchmark.store.entries import Store
from benchmark.support.grouping import grouped
from benchmark.support.hashing import digest
from benchmark.support.wording import unique

_PACKAGES = ("ser-benchmark", "torch", "transformers", "numpy", "scipy", "pandas", "av", "soxr")
_AS_IT_IS = record.StrategyRecord(
    downstream="none",
    options={},
    adapts=False,
    last_layer_only=True,
    augments=False,
    deterministic=True,
    trains_on_dev=False,
)


def describe_results(
    recipe: Recipe, study: Study, systems: Systems, plan: Plan, parts: Sequence[Part], store: Store
) -> record.Results:
    folds = grouped(plan.experiments, lambda experiment: experiment.pairing).values()
    upstreams = _upstreams(recipe, study, systems, plan, store) | _ready_made(recipe, study, systems)
    heard = _Fingerprints(study, upstreams, store)
    return record.Results(
        name=recipe.name,
        recipe=replayable(recipe, systems),
        attributes=study.space.attributes,
        classes=study.space.classes,
        metric=study.space.metric,
        upstreams=upstreams,
        strategies=_strategies(recipe, systems, plan),
        corpora=_corpora(recipe, study),
        pairings=[_pairing(experiments) for experiments in folds],
        missing=_missing(recipe, systems, [experiments[0] for experiments in folds], parts),
        remarks=[
            *remarks.on_systems(systems, plan.experiments),
            *remarks.on_training(parts, systems, store),
            *remarks.on_ready_made(parts, systems, upstreams, store),
        ],
        trained=[
            _trained(part, part.train, heard.of(part, part.train), store) for part in parts if part.train
        ],
    )


def describe_execution(
    plan: Plan, systems: Systems, outcomes: dict[str, Outcome], machine: Machine
) -> record.Execution:
    store, steps, failures = machine.store, dict[str, record.TimedStep](), dict(systems.broken)
    for step in plan.steps.values():
        outcome = outcomes.get(step.id, Outcome())
        timed = steps.setdefault(step.label, record.TimedStep(step=step.label))
        timed.seconds = round(timed.seconds + sum(map(store.seconds, step.entries)), 2)
        timed.cached &= outcome.ok and not outcome.computed
        if outcome.error:
            failures.setdefault(step.label, outcome.error)
    return record.Execution(
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
        packages={"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}},
        device=machine.description,
        precision={
            extraction.model.label: str(Precision(**store.read(extraction.precision_entry)))
            for extraction in plan.extractions
            if store.has(extraction.precision_entry)
        },
        training_precision="bf16 where it is faster" if machine.bf16 else "fp32",
        steps=list(steps.values()),
        failures=[record.Failure(step=step, error=error) for step, error in failures.items()],
    )


def _plugin(plugin: Plugin) -> dict[str, Any]:
    citation = str(plugin.load().citation)
    return {"options": plugin.options, "contents": plugin.contents, "code": plugin.code, "citation": citation}


def _upstreams(
    recipe: Recipe, study: Study, systems: Systems, plan: Plan, store: Store
) -> dict[str, record.UpstreamRecord]:
    upstreams = {spec.name: record.UpstreamRecord(upstream=spec.upstream) for spec in recipe.upstreams}
    probed = defaultdict(lambda: defaultdict(list))  # type: ignore[var-annotated]
    for experiment, step in plan.layer_scores:
        if step.done(store):
            probed[step.model.name][experiment.source.name].append(store.read(step.id))
    for model in systems.models:
        checkpoint = model.plugin.options.get("checkpoint")
        upstreams[model.name] = record.UpstreamRecord(
            upstream=upstreams[model.name].upstream,
            checkpoint=None if checkpoint is None else str(checkpoint),
            revision=model.revision,
            audio=model.audio,
            finetune=recipe.finetuning_of(model.name).model_dump(),
            dev_scores_by_layer={
                source: np.mean(scores, axis=0).round(4).tolist()
                for source, scores in probed[model.name].items()
            },
            **_plugin(model.plugin),
        )
    for spec in recipe.upstreams:
        upstreams[spec.name].trained_on = spec.trained_on and with_aliases(spec.trained_on, study.summaries)
    return upstreams


def _ready_made(recipe: Recipe, study: Study, systems: Systems) -> dict[str, record.UpstreamRecord]:
    models = {
        spec.name: record.UpstreamRecord(upstream=READY_MADE, ready_made=True) for spec in recipe.models
    }
    for ready in systems.ready_made:
        plugin, reading = ready.model.plugin, ready.spec.model_dump(mode="json", include={"rename", "scale"})
        models[ready.spec.name] = record.UpstreamRecord(
            upstream=plugin.name,
            checkpoint=plugin.options["checkpoint"],
            revision=ready.model.revision,
            options=plugin.options | reading,
            code=plugin.code,
            trained_on=ready.trained_on(study),
            ready_made=True,
        )
    return models


def _strategies(recipe: Recipe, systems: Systems, plan: Plan) -> dict[str, record.StrategyRecord]:
    augmenting = {part.strategy for part in plan.parts if part.train and part.train.augmented}
    strategies = {}
    for spec in recipe.strategies:
        own = [
            _strategy(each, spec.name in augmenting) for each in systems.strategies if each.name == spec.name
        ]
        if own:
            strategies[spec.name] = _swept(own, spec.sweep) if spec.sweep else own[0]
        else:  # its plugin is broken
            asked = {"downstream": spec.downstream, "finetune": bool(spec.tuner), "shots": spec.shots}
            strategies[spec.name] = record.StrategyRecord.model_validate(asked)
    return strategies | ({READY_MADE: _AS_IT_IS} if recipe.models else {})


def _strategy(strategy: Strategy, augments: bool) -> record.StrategyRecord:
    return record.StrategyRecord(
        downstream=strategy.spec.downstream,
        finetune=strategy.tuner is not None,
        tuner=_tuner(strategy),
        shots=strategy.spec.shots,
        per_speaker=strategy.spec.per_speaker,
        adapts=strategy.downstream.adapts or strategy.tunes_on_target,
        last_layer_only=strategy.downstream.last_layer_only,
        augments=augments,
        deterministic=strategy.downstream.deterministic and strategy.spec.shots in (0, "all"),
        trains_on_dev=strategy.downstream.trains_on_dev,
        developed_on=strategy.downstream.developed_on,
        **_plugin(strategy.plugin),
    )


def _swept(settings: list[record.StrategyRecord], sweep: Sweep) -> record.StrategyRecord:
    first = settings[0]
    contents = {key: [(each.contents or {}).get(key, sweep[key]) for each in settings] for key in sweep}
    return first.model_copy(
        update={
            "options": {**(first.options or {}), **sweep},
            "contents": {**(first.contents or {}), **contents},
            "last_layer_only": all(each.last_layer_only for each in settings),
            "deterministic": all(each.deterministic for each in settings),
            "settings": settings,
        }
    )


def _tuner(strategy: Strategy) -> record.TunerRecord | None:
    if strategy.tuner is None or (strategy.tuner.name == FULL and not strategy.tuner_settings):
        return None
    return record.TunerRecord(
        tuner=strategy.tuner.name,
        settings=strategy.tuner_settings,
        adapts=strategy.tunes_on_target,
        pools=strategy.tuner.load().pools(),
        **_plugin(strategy.tuner),
    )


def _corpora(recipe: Recipe, study: Study) -> dict[str, record.CorpusRecord]:
    corpora = {key: record.CorpusRecord(**summary.model_dump()) for key, summary in study.summaries.items()}
    for key, mix in recipe.mixes().items():
        corpora[key].mix = dict(zip(study.space.classes, mix, strict=True))
    domains = {domain.corpus: domain for each in study.experiments for domain in each.source.domains}
    for key, domain in domains.items():
        labels = np.concatenate([domain.train.labels, domain.dev.labels])
        corpora[key].rating_ranges = rating_ranges(
            labels[:, study.space.attribute_columns], study.space.attributes
        )
    return corpora


def _pairing(folds: list[Experiment]) -> record.Pairing:
    """With hashes by which a report knows whether two runs had the same data."""
    first, space = folds[0], folds[0].source.space
    learnt = np.all([experiment.source.train.rated for experiment in folds], axis=0)
    return record.Pairing(
        source=first.source.name,
        corpus=first.corpus,
        trained_on=[domain.corpus for domain in first.source.domains],
        training_data=_hash(
            rows.content for experiment in folds for rows in (experiment.source.train, experiment.source.dev)
        ),
        test_audio=digest(np.sort(np.concatenate([experiment.test.keys for experiment in folds])).tobytes()),
        adaptation_audio=_hash(experiment.adapt.key for experiment in folds if experiment.adapt)
        if folds[0].adapt
        else None,
        unlearnt=np.array(space.columns)[~learnt].tolist() if first.source.domains else [],
    )


def _hash(hashes: Iterable[str]) -> str:
    return digest(sorted(set(hashes)))


def _missing(
    recipe: Recipe, systems: Systems, experiments: list[Experiment], parts: Sequence[Part]
) -> list[record.Entrant]:
    working = {strategy.name: strategy for strategy in systems.strategies}
    wanted = [
        (upstream.name, spec.name, *experiment.pairing)
        for upstream, spec, experiment in product(recipe.upstreams, recipe.strategies, experiments)
        if spec.runs_on(upstream.name)
        and (working[spec.name].suits(experiment) if spec.name in working else experiment.adapt is not None)
    ]
    wanted += [
        (model.name, READY_MADE, *experiment.pairing)
        for model, experiment in product(recipe.models, experiments)
    ]
    finished = {tuple(part.cell.values()) for part in parts}
    return [
        record.Entrant(upstream=upstream, strategy=strategy, source=source, corpus=corpus)
        for upstream, strategy, source, corpus in wanted
        if (upstream, strategy, source, corpus) not in finished
    ]


def _trained(part: Part, train: Train, fingerprints: list[str], store: Store) -> record.Trained:
    extraction = part.extraction
    return record.Trained(
        **record.Entrant(**part.cell).model_dump(),
        fold=part.experiment.fold,
        system=train.system,
        adapted=train.uses_target,
        shots=max((len(each.positions) for each in train.shots.values()), default=0),
        setting_number=part.setting_number,
        rated=train.train.rated,
        model=extraction.model.key,
        identity=extraction.model.identity,
        finetuned=extraction.model.finetuned,
        replicate_of=extraction.model.replicate_of,
        layers=extraction.model.shape(store).layers,
        layers_read=sorted({layer for entry in part.predict.entries for layer in store.read(entry)}),
        precision=extraction.precision_entry,
        heads=dict(zip(train.seeds, train.entries, strict=True)),
        mixes={seed: mix for seed, mix in part.mixes.items() if mix},
        checksums={entry: store.checksum(entry, HEAD_WEIGHTS) for entry in train.entries},
        summary=train.summary.id if train.summary else None,
        fingerprints=fingerprints,
    )


class _Fingerprints:
    """Stores what identifies all the clips that a part has heard, for its export."""

    def __init__(self, study: Study, upstreams: dict[str, record.UpstreamRecord], store: Store) -> None:
        self._study, self._upstreams, self._store = study, upstreams, store
        self._entry = cache(self._stored)

    def of(self, part: Part, train: Train) -> list[str]:
        experiment, earlier = part.experiment, self._upstreams[part.upstream].trained_on or []
        splits: list[Clips] = [
            split for domain in experiment.source.domains for split in (domain.train, domain.dev)
        ]
        splits += [experiment.adapt] if experiment.adapt and train.uses_target else []
        splits += [split for key in earlier for split in splits_of(self._study, key)]
        return unique(self._entry(part.extraction.model.key, split) for split in splits)

    def _stored(self, model: str, split: Clips) -> str:
        entry = f"{model}/derived/fingerprints/{digest(sorted(clip.digest for clip in split.clips))}"
        if not self._store.has(entry):
            with self._store.writing(entry) as folder:
                fingerprint_table(split.clips).to_parquet(folder / FINGERPRINTS, compression="zstd")
        return entry
