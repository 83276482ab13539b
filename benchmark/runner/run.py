"""A recipe's way from its corpora to the run folder."""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmark.corpora.splits.experiments import Study
from benchmark.corpora.study import load_study
from benchmark.features.predict import SUMMARY
from benchmark.plan.build import build_plan
from benchmark.plan.steps.step import Machine, ModelStep, Step
from benchmark.plan.systems import resolve_systems
from benchmark.plan.weights import release_model
from benchmark.plugins.plugin import ONLY_READ
from benchmark.recipe.schema import Recipe
from benchmark.report.build import Report, build_report
from benchmark.runner import provenance, sweeps, tables
from benchmark.runner.cluster.settings import Cluster
from benchmark.runner.dry_run import describe_plan, why_computed
from benchmark.runner.estimate import long_work
from benchmark.runner.execute import InProcess, pending, session
from benchmark.runs.finetunings import as_text, recorded
from benchmark.runs.folder import OutFolder
from benchmark.runs.layout import DISTANCES, MODEL, PREDICTIONS, RUN, SWEEP, TRAINING
from benchmark.runs.record import Execution, Record, Results
from benchmark.store.entries import Store, again_if_damaged
from benchmark.support.device import choose_device
from benchmark.support.errors import UserError, needs_extra
from benchmark.support.escape import spreadsheet_text
from benchmark.support.files import write_json
from benchmark.support.hashing import content_digest, digest
from benchmark.support.progress import note
from benchmark.support.wording import unique

if TYPE_CHECKING:
    from benchmark.runner.cluster.executor import OnDask


@dataclass(frozen=True, repr=False)
class Run:
    folder: Path
    report: Report
    training: pd.DataFrame
    failures: dict[str, str]  # step to cause
    computed: list[str]  # the steps that were not in the store
    model: Path | None = None  # the export, if the recipe asks for one

    @property
    def results(self) -> pd.DataFrame:
        return self.report.results

    @property
    def predictions(self) -> pd.DataFrame:
        return self.report.predictions

    @property
    def can_adapt(self) -> bool:
        """Whether `benchmark adapt` can start from its export."""
        return self.model is not None and (self.model / SUMMARY).exists()

    def __repr__(self) -> str:
        return self.report.render()


@dataclass(frozen=True)
class Computed:
    predictions: pd.DataFrame
    extras: dict[str, pd.DataFrame]  # by file name
    results: Results
    execution: Execution
    steps: list[str]


def plan_study(recipe: Recipe, data: Path, device: str) -> str:
    def attempt() -> str:
        systems = resolve_systems(recipe, store, load_weights=False)
        plan = build_plan(recipe, study, systems, machine)
        return describe_plan(systems, plan, pending(list(plan.steps.values()), store), machine)

    with session() as store:
        machine = Machine.here(store, device, recipe.precision)
        study = _load_corpora(recipe, data)
        return again_if_damaged(attempt)


def run_study(
    recipe: Recipe,
    data: Path,
    out: OutFolder,
    device: str,
    cluster: Cluster,
    export: Callable[[Path, Path], None] | None = None,
) -> Run:
    """`export` writes the model of a run's folder to another."""
    if cluster.is_local:
        choose_device(device)  # before the corpora, which may take minutes to check
    elif device == "auto" and cluster.slurm is not None and cluster.slurm_settings().gpus:
        device = "cuda"
    with session() as store:
        study = _load_corpora(recipe, data)
        computed = again_if_damaged(lambda: compute(recipe, study, store, out, device, cluster))
    failures = {failure.step: failure.error for failure in computed.execution.failures}
    content = pd.util.hash_pandas_object(computed.predictions, index=False).to_numpy().tobytes()
    # Heads that were trained afresh lie elsewhere in the store, and may yet give the same results.
    with out.writing(digest(content, computed.results.model_dump(exclude={"trained"}), failures)) as staged:
        _write_data(staged, computed)
        report = build_report([staged], staged)
        if export and not failures:
            export(staged, staged / MODEL)
    model = out.path / MODEL if export and not failures else None
    return Run(out.path, report, computed.extras[TRAINING], failures, computed.steps, model)


def compute(
    recipe: Recipe, study: Study, store: Store, out: OutFolder | None, device: str, cluster: Cluster
) -> Computed:
    """All of a run but its folder and its report."""
    systems = resolve_systems(recipe, store, load_weights=True)
    if out:
        out.check_writable()
    for key, cause in systems.broken.items():
        note(f"{key}: LEFT OUT. {cause}")
    with _executor(cluster, store, device) as executor:
        machine = executor.machine(store, device, recipe.precision)
        plan = build_plan(recipe, study, systems, machine)
        for model in [*systems.pretrained, *(e.model for e in plan.extractions if e.model.finetuned)]:
            model.mark_used(store)
        steps = pending(list(plan.steps.values()), store)
        _download_for(steps)
        for reason in why_computed(steps, store):
            note(reason)
        note(f"Computing on {machine.description}." if steps else "Nothing to compute: all is cached.")
        if work := long_work(steps, machine):
            note(executor.estimate(work, machine))
        outcomes = executor.execute(steps, machine)
    for plugin in systems.plugins:
        for option in plugin.changed_options():
            note(
                f"What the option '{option}' of {plugin.name} names changed during the run, so its results "
                f"can't be reused or exported. {ONLY_READ}"
            )
    parts = tables.finished_parts(plan, store)
    tried = sweeps.score_settings(parts, store)
    parts = sweeps.without_losers(parts, tried)
    extras = {TRAINING: tables.training_table(parts, store), DISTANCES: tables.distances_table(plan, store)}
    results = provenance.describe_results(recipe, study, systems, plan, parts, store)
    if tried:
        extras[SWEEP] = sweeps.sweep_table(tried)
        results.remarks += sweeps.remarks_on(tried)
    return Computed(
        tables.predictions_table(parts, study.space, store),
        extras,
        results,
        provenance.describe_execution(plan, systems, outcomes, machine),
        unique(step.label for step in steps if outcomes[step.id].computed),
    )


def _download_for(steps: Sequence[Step]) -> None:
    """A model that the store knows has not been loaded yet, and its checkpoint may have gone since."""
    models = {step.model.key: step.model for step in steps if isinstance(step, ModelStep)}
    for model in models.values():
        try:
            model.plugin.download()
        except UserError:
            raise
        except Exception:  # a broken plugin fails in its own steps, and harms no other
            continue


def _load_corpora(recipe: Recipe, data: Path) -> Study:
    study = load_study(recipe.design, data)
    for key, summary in study.summaries.items():
        for text in summary.notes:
            note(f"{key}: {text}")
    return study


def _write_data(folder: Path, computed: Computed) -> None:
    results = computed.results
    synthetic = [key for key, corpus in results.corpora.items() if corpus.synthetic]
    attrs = {"synthetic": synthetic, "finetunings": as_text(recorded(results))}
    about = results.model_dump(include={"format", "attributes", "classes", "metric"}) | attrs
    table = pa.Table.from_pandas(computed.predictions, preserve_index=False)
    marks = {
        b"benchmark": json.dumps(about),
        b"PANDAS_ATTRS": json.dumps(attrs),
    }  # pd.read_parquet keeps these
    table = table.replace_schema_metadata({**table.schema.metadata, **marks})
    pq.write_table(table, folder / PREDICTIONS, write_page_checksum=True)
    for name, extra in computed.extras.items():
        text = {
            c: extra[c].map(spreadsheet_text)
            for c in ("upstream", "strategy", "source", "corpus", "attribute", "metric", "setting")
            if c in extra
        }
        extra.assign(**text).to_csv(folder / name, index=False, float_format="%.6g")
    checksums = {name: content_digest(folder / name) for name in (PREDICTIONS, *computed.extras)}
    record = Record(**dict(results), **dict(computed.execution), checksums=checksums)
    write_json(folder / RUN, record.model_dump())


def _executor(cluster: Cluster, store: Store, device: str) -> AbstractContextManager["InProcess | OnDask"]:
    if not cluster.wanted:
        return nullcontext(InProcess())
    with needs_extra("cluster"):
        from benchmark.runner.cluster.executor import connect
    release_model()
    return connect(cluster, store, device)
