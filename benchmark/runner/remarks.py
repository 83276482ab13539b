"""What a reader must know of a run, and its record doesn't show. The report has a sentence for each kind."""

from collections.abc import Iterator, Sequence
from typing import Any

from benchmark.plan.build import Part
from benchmark.plan.systems import Systems
from benchmark.plan.trials import Trial
from benchmark.runs.remark import Remark
from benchmark.store.entries import Store
from benchmark.support.grouping import grouped
from benchmark.support.wording import unique
from benchmark.training.upstream.loop import DIVERGED


def remark(kind: str, **values: Any) -> Remark:
    return Remark(kind=kind, values=values)


def on_systems(systems: Systems, trials: list[Trial]) -> Iterator[Remark]:
    run = [each for each in systems.strategies if any(trial.suits(each) for trial in trials)]
    for text, own in grouped(run, lambda each: each.downstream.remark).items():
        if text:
            yield remark("method", strategies=unique(each.name for each in own), text=text)
    if idle := unique(each.name for each in systems.strategies if each not in run):
        yield remark("not_run", strategies=idle)
    alone = unique(trial.experiment.corpus for trial in trials if trial.adapt and not trial.adapt.clips)
    if alone and any(each.uses_target for each in systems.strategies):
        yield remark("no_adaptation_clips", corpora=alone)
    if systems.untrainable:
        yield remark("frozen", upstreams=sorted(systems.untrainable))


def on_training(parts: Sequence[Part], systems: Systems, store: Store) -> Iterator[Remark]:
    wanting = {each.name for each in systems.strategies if each.downstream.uses_mix}
    adapted = (part for part in parts if part.train.target and part.train.train.space.classes)
    if blind := [part for part in adapted if part.strategy in wanting and not part.mix(part.train.seeds[0])]:
        corpora = unique(part.trial.experiment.corpus for part in blind)
        yield remark("no_mix", corpora=corpora, strategies=unique(part.strategy for part in blind))
    for model in {part.train.extraction.model.key: part.train.extraction.model for part in parts}.values():
        for row in store.read(model.weights_entry) if store.has(model.weights_entry) else []:
            if row["metric"] == DIVERGED:
                yield remark("diverged", model=model.name + model.tuned_on, epoch=row["epoch"])
