"""run.json: all that is needed to trace a number back, or to export the model behind it."""

import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np

from benchmark.contracts.corpus import SOURCE
from benchmark.corpora.study import Study
from benchmark.features.precision import Precision
from benchmark.features.predict import HEAD_WEIGHTS
from benchmark.plan import variants
from benchmark.plan.build import Part, Plan
from benchmark.plan.rows import Rows, SourceRows
from benchmark.plan.steps.step import Machine
from benchmark.plan.systems import Systems
from benchmark.plugins.plugin import Plugin
from benchmark.recipe.schema import Recipe
from benchmark.runner.execute import Outcome
from benchmark.runs.names import RUN_FORMAT
from benchmark.scoring.scales import rating_ranges
from benchmark.store.entries import Store
from benchmark.support.hashing import digest

_PACKAGES = ("ser-benchmark", "torch", "transformers", "numpy", "scipy", "pandas", "soundfile", "soxr")


def describe_results(
    recipe: Recipe, study: Study, systems: Systems, plan: Plan, parts: Sequence[Part], store: Store
) -> dict[str, Any]:
    """What was compared, and on what."""
    upstreams: dict[str, dict[str, Any]] = {
        spec.name: {"upstream": spec.upstream} for spec in recipe.upstreams
    }
    strategies = {s.name: s.model_dump(include={"downstream", "finetune"}) for s in recipe.strategies}
    for model in systems.models:
        plugin = model.plugin
        identity = {
            "checkpoint": plugin.options.get("checkpoint"),
            "revision": model.revision,
            "code": plugin.code,
            "variant": plugin.variant,
        }
        upstreams[model.name].update(identity, options=plugin.options, contents=_contents(plugin, store))
    for step in plan.layer_scores:
        if step.done(store):
            upstreams[step.model.name]["dev_ccc_by_layer"] = store.read(step.entries[0])
    for strategy in systems.strategies:
        plugin = strategy.plugin
        strategies[strategy.name].update(
            adapts=strategy.downstream.adapts,
            last_layer_only=strategy.downstream.last_layer_only,
            augments=bool(strategy.downstream.augmentations),
            deterministic=strategy.downstream.deterministic,
            trains_on_dev=strategy.downstream.trains_on_dev,
            options=plugin.options,
            contents=_contents(plugin, store),
            code=plugin.code,
            variant=plugin.variant,
        )
    finished = {part.cell for part in parts}
    has_source = [name for name, s in strategies.items() if study.test and not s.get("adapts", True)]
    cells = [
        (upstream, strategy, corpus)
        for upstream in upstreams
        for strategy in strategies
        for corpus in [*([SOURCE] if strategy in has_source else []), *study.targets]
    ]
    return {
        "format": RUN_FORMAT,
        "name": recipe.name,
        "recipe": recipe.model_dump(mode="json"),
        "upstreams": upstreams,
        "strategies": strategies,
        "corpora": _corpora(study),
        "missing": [
            dict(zip(("upstream", "strategy", "corpus"), c, strict=True)) for c in cells if c not in finished
        ],
        "notes": _notes(systems),
        "trained": [_trained(part, store) for part in parts],
    }


def describe_execution(
    plan: Plan, systems: Systems, outcomes: dict[str, Outcome], machine: Machine
) -> dict[str, Any]:
    """How it was computed. A cached step's seconds are those that it took at the time."""
    steps: dict[str, dict[str, Any]] = {}
    failures = dict(systems.broken)
    for step in plan.steps.values():
        outcome = outcomes.get(step.id, Outcome())
        row = steps.setdefault(step.label, {"step": step.label, "seconds": 0.0, "cached": True})
        row["seconds"] = round(row["seconds"] + sum(map(machine.store.seconds, step.entries)), 2)
        row["cached"] &= outcome.ok and not outcome.computed
        if outcome.error:
            failures.setdefault(step.label, outcome.error)
    store = machine.store
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "packages": {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}},
        "device": machine.description,
        "precision": {
            extraction.model.label: str(Precision(**store.read(extraction.precision_entry)))
            for extraction in plan.extractions
            if store.has(extraction.precision_entry)
        },
        "training_precision": "bf16 where it is faster" if machine.bf16 else "fp32",
        "steps": list(steps.values()),
        "failures": [{"step": step, "error": error} for step, error in failures.items()],
    }


def _notes(systems: Systems) -> list[str]:
    names_by_remark: dict[str, list[str]] = {}
    for strategy in systems.strategies:
        names_by_remark.setdefault(strategy.downstream.remark, []).append(strategy.name)
    notes = [f"{', '.join(names)}: {remark}" for remark, names in names_by_remark.items() if remark]
    if any(strategy.finetune for strategy in systems.strategies):
        frozen = sorted(systems.untrainable)
        notes += [f"{name} has no parameters to fine-tune, so it is frozen throughout." for name in frozen]
    return notes


def _contents(plugin: Plugin, store: Store) -> dict[str, Any]:
    return {**plugin.contents, **dict.fromkeys(variants.output_options(store, plugin), "an output")}


def _corpora(study: Study) -> dict[str, dict[str, Any]]:
    """With hashes by which a report knows whether two runs had the same data."""
    corpora = {key: dict(summary) for key, summary in study.summaries.items()}
    learnt = [SourceRows.of(split) for split in (study.train, study.dev)]
    corpora[SOURCE]["content"] = digest([rows.key for rows in learnt])
    corpora[SOURCE]["rating_ranges"] = rating_ranges(np.concatenate([rows.labels for rows in learnt]))
    tests = {key: [fold.test for fold in folds] for key, folds in study.targets.items()}
    for key, splits in {**tests, **({SOURCE: [study.test]} if study.test else {})}.items():
        corpora[key]["test_audio"] = Rows.in_content_order(c for split in splits for c in split.clips).key
    return corpora


def _trained(part: Part, store: Store) -> dict[str, Any]:
    extraction = part.train.extraction
    return {
        "upstream": part.upstream,
        "strategy": part.strategy,
        "corpus": part.corpus,
        "fold": part.fold,
        "system": part.train.system,
        "rated": part.predict.rated,
        "model": extraction.model.key,
        "finetuned": extraction.model.finetuned,
        "layers": extraction.model.shape(store).layers,
        "layers_read": sorted({layer for entry in part.predict.entries for layer in store.read(entry)}),
        "precision": extraction.precision_entry,
        "heads": dict(zip(map(str, part.train.seeds), part.train.entries, strict=True)),
        # A head that is lost and trained again has the same entry, but on a GPU not the same weights.
        "checksums": {entry: store.checksum(entry, HEAD_WEIGHTS) for entry in part.train.entries},
    }
