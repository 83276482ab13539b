"""Runs steps in this process. A failure stops only the steps that need the failed one."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby

from filelock import Timeout

from benchmark.plan.steps.step import Machine, Progress, Step
from benchmark.plan.weights import release_model
from benchmark.plugins.plugin import forget_plugins
from benchmark.recipe.schema import PrecisionChoice
from benchmark.runner.estimate import AudioStep, estimate
from benchmark.store.entries import Store
from benchmark.support.errors import StoreError
from benchmark.support.progress import bar, duration, note
from benchmark.support.source import located


@dataclass(frozen=True)
class Outcome:
    seconds: float = 0.0
    computed: bool = False
    error: str | None = None
    blocked: bool = False  # by the failure of a step that it needs

    @property
    def ok(self) -> bool:
        return self.error is None and not self.blocked


@contextmanager
def session() -> Iterator[Store]:
    """One command's use of the store. It takes over no model or plugin, and leaves none behind."""
    store = Store.open()
    forget_plugins()
    try:
        with store.in_use():
            yield store
    finally:
        release_model()
        forget_plugins()


def perform(
    step: Step, machine: Machine, *needed: Outcome, progress: Progress = lambda done: None
) -> Outcome:
    if not all(outcome.ok for outcome in needed):
        return Outcome(blocked=True)
    lock = machine.store.lock(step.id)
    with machine.store.reporting_errors():
        try:
            lock.acquire(timeout=0)
        except Timeout:
            note(f"{step.label}: waiting for another run that is computing it")
            lock.acquire()
    started = time.monotonic()
    try:
        if step.done(machine.store):
            return Outcome()
        new = [entry for entry in step.entries if not machine.store.has(entry)]
        step.run(machine, progress)
        seconds = time.monotonic() - started
        for entry in new:
            machine.store.record_seconds(entry, seconds / len(new))
        return Outcome(seconds, computed=True)
    except StoreError:
        raise
    except Exception as error:
        release_model()
        return Outcome(time.monotonic() - started, error=located(error))
    finally:
        lock.release()


def pending(steps: Sequence[Step], store: Store) -> list[Step]:
    """The steps that aren't in the store, and those that come after one."""
    found: dict[str, Step] = {}
    for step in steps:
        if any(need in found for need in step.needs) or not step.done(store):
            found[step.id] = step
    return list(found.values())


def announce(label: str, outcomes: Sequence[Outcome]) -> None:
    if errors := [outcome.error for outcome in outcomes if outcome.error]:
        note(f"{label}: FAILED. {errors[0]}")
    elif any(outcome.computed for outcome in outcomes):
        note(f"{label}: {duration(sum(outcome.seconds for outcome in outcomes))}")


class InProcess:
    def machine(self, store: Store, device: str, precision: PrecisionChoice) -> Machine:
        return Machine.here(store, device, precision)

    def estimate(self, work: dict[str, list[AudioStep]], machine: Machine) -> str:
        return estimate(work, machine)

    def execute(self, steps: Sequence[Step], machine: Machine) -> dict[str, Outcome]:
        outcomes: dict[str, Outcome] = {}
        groups = [(label, list(group)) for label, group in groupby(steps, lambda step: step.label)]
        for number, (label, group) in enumerate(groups, 1):
            label, before, total = f"[{number}/{len(groups)}] {label}", 0.0, sum(s.effort for s in group) or 1
            with bar(label) as show:
                for step in group:

                    def progress(done: float, before: float = before, effort: float = step.effort) -> None:
                        show((before + done * effort) / total)  # noqa: B023

                    needed = [outcomes[need] for need in step.needs if need in outcomes]
                    outcomes[step.id] = perform(step, machine, *needed, progress=progress)
                    before += step.effort
            announce(label, [outcomes[step.id] for step in group])
        return outcomes
