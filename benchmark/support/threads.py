"""Shares the cores among jobs that are each too small to use them all."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch


@contextmanager
def limited_threads(count: int, cores: int) -> Iterator[ThreadPoolExecutor]:
    """Each keeps to so many cores. Left alone, torch would give each a team as large as the machine."""

    def limit() -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo the limit
        torch.set_num_threads(cores)

    before, threads = torch.get_num_threads(), ThreadPoolExecutor(count, initializer=limit)
    try:
        yield threads
    finally:
        threads.shutdown(cancel_futures=True)
        torch.set_num_threads(before)  # the default for later threads


@contextmanager
def side_by_side(jobs: int) -> Iterator[Callable[..., Iterator]]:
    """Gives a `map` that runs so many calls at once."""
    cores = torch.get_num_threads()
    if min(jobs, cores) == 1:
        yield map
        return
    with limited_threads(jobs, max(cores // jobs, 1)) as threads:
        yield threads.map
