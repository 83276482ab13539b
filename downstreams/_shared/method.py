"""What every downstream here shares."""

from collections.abc import Iterator, Sequence

from torch import Tensor

from benchmark import ATTRIBUTES, Downstream, Task, Weights


class Method(Downstream):
    """Subclasses write `fit_seeds`, so that work which no seed changes is done once."""

    def fit(self, task: Task, seed: int) -> Weights:
        return next(self.fit_seeds(task, [seed]))

    def fit_seeds(self, task: Task, seeds: Sequence[int]) -> Iterator[Weights]:
        raise NotImplementedError


def record(
    task: Task, seeds: Sequence[int], *, epoch: int | None = None, layer: int | None = None, **metrics: Tensor
) -> None:
    """Each metric is (seeds, attributes), or (attributes,) if the seeds share it."""
    tables = {name: values.expand(len(seeds), 3).tolist() for name, values in metrics.items()}
    for row, seed in enumerate(seeds):
        for column, attribute in enumerate(ATTRIBUTES):
            figures = {name: table[row][column] for name, table in tables.items()}
            task.record(seed, attribute, epoch=epoch, layer=layer, **figures)
