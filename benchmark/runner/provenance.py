"""Fills in a run's record."""

import platform
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import product
from typing import Any

import numpy as np

from benchmark.corpora.exposure import with_aliases
from benchmark.corpora.splits.experiments import Study
from benchmark.features.arithmetic import Precision
from benchmark.features.predict import HEAD_WEIGHTS
from benchmark.plan import variants
from benchmark.plan.build import Part, Plan
from benchmark.plan.ready_parts import ReadyPart
from benchmark.plan.sources import label_columns
from benchmark.plan.steps.step import Machine
from benchmark.plan.systems import Strategy, Systems
from benchmark.plan.trials import Trial
from benchmark.plugins.plugin import Plugin
from benchmark.recipe.ready_made import READY_MADE
from benchmark.recipe.schema import Recipe
from benchmark.recipe.sweep import Sweep
from benchmark.runner import ready_made, remarks
from benchmark.runner.execute import Outcome
from benchmark.runner.replay import replayable
from benchmark.runs import record
from benchmark.scoring.scales import rating_ranges
from benchmark.store.entries import Store
from benchmark.support.grouping import grouped
from benchmark.support.hashing import digest

_PACKAGES = ("ser-benchmark", "torch", "transformers", "numpy", "scipy", "pandas", "av", "soxr")


def describe_results(
    recipe: Recipe,
    study: Study,
    systems: Systems,
    plan: Plan,
    parts: Sequence[Part],
    ready: Sequence[ReadyPart],
    store: Store,
) -> record.Results:
    folds = grouped(plan.trials, lambda trial: trial.pairing)
    fingerprints = ready_made.store_fingerprints(parts, recipe, study, store)
    return record.Results(
        name=recipe.name,
        recipe=replayable(recipe, systems),
        attributes=study.space.attributes,
        classes=study.space.classes,
        metric=study.space.metric,
        upstreams=_upstreams(recipe, study, systems, plan, store) | _models(recipe, study, systems),
        strategies=_strategies(recipe, systems, plan, store),
        corpora=_corpora(recipe, study),
        pairings=[_pairing(trials) for trials in folds.values()],
        missing=[
            *_missing(recipe, systems, [trials[0] for trials in folds.values()], parts),
            *_missing_models(recipe, folds, ready),
        ],
        remarks=[
            *remarks.on_systems(systems, plan.trials),
            *remarks.on_training(parts, systems, store),
            *ready_made.remarks_on(ready, study),
        ],
        trained=[_trained(part, own, store) for part, own in zip(parts, fingerprints, strict=True)],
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


def _plugin(plugin: Plugin, store: Store) -> dict[str, Any]:
    contents = {**plugin.contents, **dict.fromkeys(variants.output_options(store, plugin), "an output")}
    return {
        "options": plugin.options,
        "contents": contents,
        "code": plugin.code,
        "variant": plugin.variant,
        "citation": plugin.citation,
    }


def _upstreams(
    recipe: Recipe, study: Study, systems: Systems, plan: Plan, store: Store
) -> dict[str, record.UpstreamRecord]:
    upstreams = {spec.name: record.UpstreamRecord(upstream=spec.upstream) for spec in recipe.upstreams}
    probed = defaultdict(lambda: defaultdict(list))  # type: ignore[var-annotated]
    for trial, step in plan.layer_scores:
        if step.done(store):
            probed[step.model.name][trial.experiment.source].append(store.read(step.id))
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
            **_plugin(model.plugin, store),
        )
    for spec in recipe.upstreams:
        upstreams[spec.name].trained_on = spec.trained_on and with_aliases(spec.trained_on, study.summaries)
    return upstreams


def _models(recipe: Recipe, study: Study, systems: Systems) -> dict[str, record.UpstreamRecord]:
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
            trained_on=ready_made.trained_on(ready, study),
            ready_made=True,
        )
    return models


def _strategies(
    recipe: Recipe, systems: Systems, plan: Plan, store: Store
) -> dict[str, record.StrategyRecord]:
    augmenting = {part.strategy for part in plan.parts if part.train.augmented}
    strategies = {
        spec.name: record.StrategyRecord(
            downstream=spec.downstream, finetune=bool(spec.tuner), shots=spec.shots
        )
        for spec in recipe.strategies
    }
    for spec in recipe.strategies:
        own = [each for each in systems.strategies if each.name == spec.name]
        if records := [_strategy(each, spec.name in augmenting, store) for each in own]:
            strategies[spec.name] = _swept(records, spec.sweep) if spec.sweep else records[0]
    return strategies | ({READY_MADE: ready_made.AS_IT_IS} if recipe.models else {})


def _strategy(strategy: Strategy, augments: bool, store: Store) -> record.StrategyRecord:
    return record.StrategyRecord(
        downstream=strategy.spec.downstream,
        finetune=strategy.tuner is not None,
        tuner=_tuner(strategy, store),
        shots=strategy.spec.shots,
        adapts=strategy.downstream.adapts or strategy.tunes_on_target,
        last_layer_only=strategy.downstream.last_layer_only,
        augments=augments,
        deterministic=strategy.downstream.deterministic and strategy.spec.shots in (0, "all"),
        trains_on_dev=strategy.downstream.trains_on_dev,
        developed_on=strategy.downstream.developed_on,
        **_plugin(strategy.plugin, store),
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


def _tuner(strategy: Strategy, store: Store) -> record.TunerRecord | None:
    if strategy.tuner is None or strategy.tunes_as_the_recipe:
        return None
    return record.TunerRecord(
        tuner=strategy.tuner.name,
        settings=strategy.tuner_settings,
        adapts=strategy.tunes_on_target,
        pools=strategy.tuner.load().pools(),
        **_plugin(strategy.tuner, store),
    )


def _corpora(recipe: Recipe, study: Study) -> dict[str, record.CorpusRecord]:
    corpora = {key: record.CorpusRecord(**summary.model_dump()) for key, summary in study.summaries.items()}
    for key, mix in recipe.mixes().items():
        corpora[key].mix = dict(zip(study.space.classes, mix, strict=True))
    domains = {domain.corpus: domain for each in study.experiments for domain in each.domains}
    for key, domain in domains.items():
        labels = np.concatenate([label_columns(split, study.space) for split in (domain.train, domain.dev)])
        corpora[key].rating_ranges = rating_ranges(
            labels[:, study.space.attribute_columns], study.space.attributes
        )
    return corpora


def _pairing(folds: list[Trial]) -> record.Pairing:
    """With hashes by which a report knows whether two runs had the same data."""
    experiment, space = folds[0].experiment, folds[0].source.train.space
    learnt = np.all([trial.source.train.rated for trial in folds], axis=0)
    return record.Pairing(
        source=experiment.source,
        corpus=experiment.corpus,
        trained_on=[domain.corpus for domain in experiment.domains],
        training_data=_hash(
            rows.content for trial in folds for rows in (trial.source.train, trial.source.dev)
        ),
        test_audio=digest(np.sort(np.concatenate([trial.test.keys for trial in folds])).tobytes()),
        adaptation_audio=_hash(trial.adapt.key for trial in folds if trial.adapt) if folds[0].adapt else None,
        unlearnt=np.array(space.columns)[~learnt].tolist() if experiment.domains else [],
    )


def _hash(hashes: Iterable[str]) -> str:
    return digest(sorted(set(hashes)))


def _missing(
    recipe: Recipe, systems: Systems, trials: list[Trial], parts: Sequence[Part]
) -> list[record.Entrant]:
    finished = {tuple(part.cell.values()) for part in parts}
    working = {strategy.name: strategy for strategy in systems.strategies}
    missing = []
    for upstream, strategy, trial in product(recipe.upstreams, recipe.strategies, trials):
        built, (source, corpus) = working.get(strategy.name), trial.pairing
        wanted = trial.suits(built) if built else trial.adapt is not None
        wanted = wanted and strategy.runs_on(upstream.name)
        if wanted and (upstream.name, strategy.name, source, corpus) not in finished:
            missing.append(
                record.Entrant(upstream=upstream.name, strategy=strategy.name, source=source, corpus=corpus)
            )
    return missing


def _missing_models(
    recipe: Recipe, pairings: Iterable[tuple[str, str]], ready: Sequence[ReadyPart]
) -> list[record.Entrant]:
    finished = {(part.ready.spec.name, part.trial.pairing) for part in ready}
    return [
        record.Entrant(upstream=model.name, strategy=READY_MADE, source=source, corpus=corpus)
        for model, (source, corpus) in product(recipe.models, pairings)
        if (model.name, (source, corpus)) not in finished
    ]


def _trained(part: Part, fingerprints: list[str], store: Store) -> record.Trained:
    extraction = part.train.extraction
    return record.Trained(
        **record.Entrant(**part.cell).model_dump(),
        fold=part.trial.experiment.fold,
        system=part.train.system,
        adapted=part.train.uses_target,
        shots=max((len(each.positions) for each in part.train.shots.values()), default=0),
        setting_number=part.setting_number,
        rated=part.predict.rated,
        model=extraction.model.key,
        finetuned=extraction.model.finetuned,
        replicate_of=extraction.model.replicate_of,
        layers=extraction.model.shape(store).layers,
        layers_read=sorted({layer for entry in part.predict.entries for layer in store.read(entry)}),
        precision=extraction.precision_entry,
        heads=dict(zip(part.train.seeds, part.train.entries, strict=True)),
        mixes={seed: mix for seed in part.train.seeds if (mix := part.mix(seed))},
        checksums={entry: store.checksum(entry, HEAD_WEIGHTS) for entry in part.train.entries},
        fingerprints=fingerprints,
    )
