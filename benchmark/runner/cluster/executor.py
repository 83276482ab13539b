"""Runs the same steps on Dask workers, which share the store and pass back only an outcome."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from uuid import uuid4

import dask
import torch
from distributed import Client, Future, KilledWorker, as_completed

from benchmark.plan.steps.step import Machine, Step
from benchmark.plugins.plugin import forget_plugins
from benchmark.recipe.schema import PrecisionChoice
from benchmark.runner.cluster.local_workers import local_cluster
from benchmark.runner.cluster.settings import Cluster
from benchmark.runner.estimate import AudioStep, estimate
from benchmark.runner.execute import Outcome, announce, perform
from benchmark.store.entries import Store
from benchmark.support.device import choose_device
from benchmark.support.errors import StoreError, UserError
from benchmark.support.hashing import source_digest
from benchmark.support.progress import bar, note

_DASK_CONFIG = {
    "distributed.nanny.pre-spawn-environ": {},  # its default sets one thread, in this process too
    "distributed.scheduler.http.routes": [],
    "distributed.admin.large-graph-warning-threshold": "1 GB",
    "distributed.deploy.lost-worker-timeout": "5s",
}
_one_at_a_time = threading.Lock()  # steps share their process's model and random generators


@contextmanager
def connect(cluster: Cluster, store: Store, device: str) -> Iterator["OnDask"]:
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_DASK_CONFIG))
        if cluster.workers:
            address = stack.enter_context(local_cluster(cluster.workers, device))
        elif cluster.slurm is not None:
            from benchmark.runner.cluster.slurm import check_slurm, slurm_cluster, submit_jobs

            check_slurm(settings := cluster.slurm_settings())
            if device.startswith("cuda") and not settings.python and not torch.backends.cuda.is_built():
                choose_device(device)  # the jobs would get this torch, so refuse it before they queue
            address = stack.enter_context(slurm_cluster(settings, store))
            submit_jobs(address, settings, store)
        else:
            address = cluster.scheduler
        try:
            client = stack.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"Can't reach the scheduler at {cluster.scheduler}: {error}") from None
        yield OnDask(client)


class OnDask:
    def __init__(self, client: Client) -> None:
        self.client = client

    def machine(self, store: Store, device: str, precision: PrecisionChoice) -> Machine:
        if not self.client.nthreads():
            note("Waiting for the first worker.")
        self.client.run(forget_plugins, on_error="ignore")  # its workers may have served an earlier run
        found = self.client.submit(_worker_machine, store, device, precision, _harness(), pure=False).result()
        return replace(found, store=store, description=f"Dask workers, {found.description}")

    def estimate(self, work: dict[str, list[AudioStep]], machine: Machine) -> str:
        return str(
            self.client.submit(partial(_estimate, work, machine), key=f"estimate-{uuid4().hex}").result()
        )

    def execute(self, steps: Sequence[Step], machine: Machine) -> dict[str, Outcome]:
        futures: dict[str, Future] = {}
        run = uuid4().hex
        for number, step in enumerate(steps):
            needed = [futures[need] for need in step.needs if need in futures]
            # In the plan's order, which keeps a worker on one model.
            key = f"{type(step).__name__.lower()}-{run}{number}"
            futures[step.id] = self.client.submit(
                partial(_work, step, machine), *needed, key=key, priority=-number
            )
        step_of = {futures[step.id].key: step for step in steps}
        left, outcomes = Counter(step.label for step in steps), {}
        with bar(f"{len(steps)} steps") as show:
            for future in as_completed(futures.values(), loop=self.client.loop):
                step = step_of[future.key]
                try:
                    outcomes[step.id] = future.result()
                except KilledWorker:
                    outcomes[step.id] = Outcome(error="Its workers kept dying. They may need more memory.")
                left[step.label] -= 1
                if not left[step.label]:
                    announce(step.label, [outcomes[s.id] for s in steps if s.label == step.label])
                show(len(outcomes) / len(steps))
        return outcomes


def _work(step: Step, machine: Machine, *needed: Outcome) -> Outcome:
    choose_device(machine.device_name)  # this node's GPU or driver may not be the first worker's
    with _one_at_a_time:
        return perform(step, machine, *needed)


def _estimate(work: dict[str, list[AudioStep]], machine: Machine) -> str:
    choose_device(machine.device_name)
    with _one_at_a_time:
        return estimate(work, machine)


def _worker_machine(store: Store, device: str, precision: PrecisionChoice, harness: str) -> Machine:
    if not (store.root / "format.json").exists():
        raise StoreError(f"The workers can't see {store.root}. Point BENCHMARK_CACHE at a shared folder.")
    if _harness() != harness:
        raise UserError("The workers have another version of ser-benchmark. Install the same one everywhere.")
    return Machine.here(store, device, precision)


def _harness() -> str:
    return source_digest("benchmark")
