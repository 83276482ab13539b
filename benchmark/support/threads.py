"""Shares the cores among jobs that are each too small to use them all."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch


@contextmanager
def side_by_side(jobs: int) -> Iterator[Callable[..., Iterator]]:
    """Gives a `map` that runs so many calls at once."""
    cores = torch.get_num_threads()
    if min(jobs, cores) == 1:
        yield map
        return

    def take_share() -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo the limit
        torch.set_num_threads(max(cores // jobs, 1))

    try:
        with ThreadPoolExecutor(jobs, initializer=take_share) as threads:
            yield threads.map
    finally:
        torch.set_num_threads(cores)  # also the default for later threads
