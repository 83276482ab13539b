"""What every downstream here shares."""

from collections.abc import Iterator, Sequence

from benchmark import Downstream, Task, Weights


class Method(Downstream):
    """Subclasses write `fit_seeds`, so that work which no seed changes is done once."""

    def fit(self, task: Task, seed: int) -> Weights:
        return next(self.fit_seeds(task, [seed]))

    def fit_seeds(self, task: Task, seeds: Sequence[int]) -> Iterator[Weights]:
        raise NotImplementedError
