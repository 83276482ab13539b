"""A study's experiments as the steps know them: by content, and with all that they share made once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial

from benchmark.contracts.corpus import OTHERS, SOURCE
from benchmark.contracts.labels import Mix
from benchmark.corpora.splits.experiments import Domain, Experiment, Split, Study
from benchmark.plan.rows import Rows, TargetRows, in_content_order
from benchmark.plan.shots import ShotPool
from benchmark.plan.sources import Source, SourceRows
from benchmark.plan.systems import Strategy


@dataclass(frozen=True, eq=False)
class Trial:
    experiment: Experiment
    source: Source
    adapt: TargetRows | None
    test: Rows
    scored_on: Split  # in the order of `test`. It is for the scorer, and no step refers to it
    shot_pool: Callable[[], ShotPool | None]  # in the order of `adapt`, and made only if a strategy has shots
    mix: Mix | None  # as stated

    @property
    def pairing(self) -> tuple[str, str]:
        return self.experiment.source, self.experiment.corpus

    @property
    def adaptation_name(self) -> str:
        """A matrix adapts to each corpus twice, once for each fold."""
        fold = "" if self.experiment.source == SOURCE else f" fold {self.experiment.fold}"
        return f"{self.experiment.corpus}{fold}"

    def suits(self, strategy: Strategy) -> bool:
        """In a matrix, one that uses the target skips a corpus with no such clips, and most skip `within`."""
        if not strategy.uses_target:
            return True
        if self.experiment.source == SOURCE:
            return self.adapt is not None
        if self.adapt:
            return bool(self.adapt.clips)
        return not strategy.needs_target


def trials_of(study: Study, mixes: Mapping[str, Mix]) -> list[Trial]:
    ordered = cache(in_content_order)
    rows = cache(lambda split: Rows(ordered(split).clips))
    target = cache(lambda split: TargetRows.of(ordered(split)))
    labelled = cache(lambda split: SourceRows.of(split, study.space))

    @cache
    def source(name: str, domains: tuple[Domain, ...]) -> Source:
        if not domains:
            return Source(name, SourceRows.empty(study.space), SourceRows.empty(study.space))
        by_content = sorted(domains, key=lambda domain: labelled(domain.train).key)
        train = SourceRows.pooled([labelled(domain.train) for domain in by_content])
        return Source(name, train, SourceRows.pooled([labelled(domain.dev) for domain in by_content]))

    @cache
    def shot_pool(adapt: Split | None, with_labels: Split | None) -> ShotPool | None:
        if not (adapt and with_labels):
            return None
        table = with_labels.table.set_index("id").loc[ordered(adapt).table["id"]].reset_index()
        return ShotPool(Split(ordered(adapt).clips, table), study.space)

    return [
        Trial(
            experiment,
            source(_source_name(experiment), experiment.domains),
            target(experiment.adapt) if experiment.adapt else None,
            rows(experiment.test),
            ordered(experiment.test),
            partial(shot_pool, experiment.adapt, experiment.shot_pool),
            mixes.get(experiment.corpus),
        )
        for experiment in study.experiments
    ]


def _source_name(experiment: Experiment) -> str:
    if experiment.source == SOURCE:
        return ""
    if experiment.source == OTHERS:
        return f"all but {experiment.corpus}"
    if experiment.source == experiment.corpus:
        return f"{experiment.corpus} without fold {experiment.fold}"
    return experiment.source
