"""What a reader must know of a run, and its record doesn't show. The report has a sentence for each kind."""

from collections.abc import Iterator, Sequence

from benchmark.corpora.seen import is_named
from benchmark.corpora.splits.experiments import Experiment
from benchmark.plan.build import Part
from benchmark.plan.systems import Systems
from benchmark.runs.record import UpstreamRecord
from benchmark.runs.remark import Remark, remark
from benchmark.store.entries import Store
from benchmark.support.grouping import grouped
from benchmark.support.wording import unique
from benchmark.training.upstream.loop import DIVERGED

_MOST_CLIPPED = 0.05  # of the clips


def on_systems(systems: Systems, experiments: list[Experiment]) -> Iterator[Remark]:
    run = [each for each in systems.strategies if any(map(each.suits, experiments))]
    for text, own in grouped(run, lambda each: each.downstream.remark).items():
        if text:
            yield remark("method", strategies=unique(each.name for each in own), text=text)
    if idle := unique(each.name for each in systems.strategies if each not in run):
        yield remark("not_run", strategies=idle)
    alone = unique(
        experiment.corpus for experiment in experiments if experiment.adapt and not experiment.adapt.clips
    )
    if alone and any(each.uses_target for each in systems.strategies):
        yield remark("no_adaptation_clips", corpora=alone)
    if systems.untrainable:
        yield remark("frozen", upstreams=sorted(systems.untrainable))


def on_training(parts: Sequence[Part], systems: Systems, store: Store) -> Iterator[Remark]:
    wanting = {each.name for each in systems.strategies if each.downstream.uses_mix}
    adapted = (part for part in parts if part.train and part.train.target and part.train.train.space.classes)
    if blind := [part for part in adapted if part.strategy in wanting and not all(part.mixes.values())]:
        corpora = unique(part.experiment.corpus for part in blind)
        yield remark("no_mix", corpora=corpora, strategies=unique(part.strategy for part in blind))
    for model in {part.extraction.model.key: part.extraction.model for part in parts}.values():
        for row in store.read(model.weights_entry) if store.has(model.weights_entry) else []:
            if row["metric"] == DIVERGED:
                yield remark("diverged", model=model.name + model.tuned_on, epoch=row["epoch"])


def on_ready_made(
    parts: Sequence[Part], systems: Systems, records: dict[str, UpstreamRecord], store: Store
) -> Iterator[Remark]:
    if unknown := [ready.spec.name for ready in systems.ready_made if not ready.training_is_known]:
        yield remark("unknown_training", models=unknown)
    for ready in systems.ready_made:
        name, recorded = ready.spec.name, ready.recorded_training().get("corpora", [])
        if left_out := [
            each for each in recorded if not is_named(records[name].trained_on or [], each, None)
        ]:
            yield remark("undeclared_training", model=name, corpora=left_out)
        if ready.readout.ignored:
            yield remark("ignored_classes", model=name, classes=ready.readout.ignored)
        clips = {part.predict.id: len(part.experiment.test.clips) for part in parts if part.upstream == name}
        for attribute, (low, high) in ready.readout.scales.items():
            share = sum(store.read(entry)[attribute] for entry in clips) / max(sum(clips.values()), 1)
            if share > _MOST_CLIPPED:
                yield remark("clipped", model=name, attribute=attribute, low=low, high=high, share=share)
