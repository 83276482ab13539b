"""Progress bars and notes, on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from benchmark.support.escape import plain_text

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_LOG_EVERY_SECONDS = 30


def note(text: str) -> None:
    console.print("\n".join(map(plain_text, text.split("\n"))))


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 360_000 else f"{seconds / 86_400:.0f} days"


@contextmanager
def bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the fraction done. A log file gets a line now and then instead."""
    if console.is_terminal:
        text = TextColumn("{task.description}", markup=False)
        columns = text, BarColumn(20), TaskProgressColumn(), TimeRemainingColumn()
        with Progress(*columns, console=console, transient=True, speed_estimate_period=600) as progress:
            task = progress.add_task(plain_text(label), total=1)
            yield lambda done: progress.update(task, completed=done)
        return
    started = logged = time.monotonic()

    def log(done: float) -> None:
        nonlocal logged
        if 0 < done < 1 and time.monotonic() - logged > _LOG_EVERY_SECONDS:
            logged = time.monotonic()
            note(f"{label}: {done:.0%}, {duration((logged - started) * (1 / done - 1))} left")

    yield log
