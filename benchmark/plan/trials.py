"""A study's experiments as the steps know them: by content, and with all that they share made once."""

from dataclasses import dataclass
from functools import cache

from benchmark.contracts.corpus import OTHERS, SOURCE
from benchmark.contracts.downstream import Downstream
from benchmark.corpora.experiments import Domain, Experiment, Split, Study
from benchmark.plan.rows import Rows, in_content_order
from benchmark.plan.sources import Source, SourceRows


@dataclass(frozen=True, eq=False)
class Trial:
    experiment: Experiment
    source: Source
    adapt: Rows | None
    test: Rows
    scored_on: Split  # in the order of `test`. It is for the scorer, and no step refers to it

    @property
    def pairing(self) -> tuple[str, str]:
        return self.experiment.source, self.experiment.corpus

    def suits(self, downstream: Downstream) -> bool:
        """In a matrix, a method that adapts skips a corpus with no clips for that, and most skip `within`."""
        if not downstream.adapts:
            return True
        if self.experiment.source == SOURCE:
            return self.adapt is not None
        return bool(self.adapt.clips) if self.adapt else not downstream.needs_target


def trials_of(study: Study) -> list[Trial]:
    ordered = cache(in_content_order)
    rows = cache(lambda split: Rows(ordered(split).clips))
    labelled = cache(lambda split: SourceRows.of(split, study.space))

    @cache
    def source(name: str, domains: tuple[Domain, ...]) -> Source:
        by_content = sorted(domains, key=lambda domain: labelled(domain.train).key)
        train = SourceRows.pooled([labelled(domain.train) for domain in by_content])
        return Source(name, train, SourceRows.pooled([labelled(domain.dev) for domain in by_content]))

    return [
        Trial(
            experiment,
            source(_source_name(experiment), experiment.domains),
            rows(experiment.adapt) if experiment.adapt else None,
            rows(experiment.test),
            ordered(experiment.test),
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
