"""What a run would do."""

from collections import defaultdict
from collections.abc import Sequence

from tabulate import tabulate

from benchmark.corpora.splits.clip_sets import Clips
from benchmark.plan.build import Plan
from benchmark.plan.steps.finetuning import Finetune, why_again
from benchmark.plan.steps.heads import Train
from benchmark.plan.steps.step import Machine, Step
from benchmark.plan.steps.upstream import Extract
from benchmark.plan.systems import Systems
from benchmark.runner.estimate import estimate, long_work
from benchmark.store.entries import Store
from benchmark.support.escape import plain_text
from benchmark.support.grouping import grouped
from benchmark.support.wording import listing


def describe_plan(systems: Systems, plan: Plan, pending: Sequence[Step], machine: Machine) -> str:
    parts: dict[str, set[Clips]] = defaultdict(set)
    for experiment in plan.experiments:
        for domain in experiment.source.domains:
            parts[f"{domain.corpus} train"].add(domain.train)
            parts[f"{domain.corpus} dev"].add(domain.dev)
        if experiment.adapt:
            parts[f"{experiment.corpus} adapt"].add(experiment.adapt)
        parts[f"{experiment.corpus} test"].add(experiment.test)
    splits = {name: {clip for split in own for clip in split.clips} for name, own in parts.items()}
    corpora = [
        (name, f"{len(clips):,}", _hours(sum(c.seconds for c in clips))) for name, clips in splits.items()
    ]

    todo = {step.id for step in pending}
    rows = []
    for label, steps in grouped(plan.steps.values(), lambda step: step.label).items():
        left = [step for step in steps if step.id in todo]
        state = "cached" if not left else "to do" if len(left) == len(steps) else "partly cached"
        rows.append((label, _hours(sum(step.audio_seconds for step in left)), state))

    layout = {"disable_numparse": True, "colalign": ("left", "right", "right")}
    left_count = sum(state != "cached" for _, _, state in rows)
    hours = _hours(sum(step.audio_seconds for step in pending)) or "0"
    return "\n\n".join(
        [
            tabulate(corpora, ["split", "clips", "hours"], **layout),  # type: ignore[arg-type]
            tabulate(rows, ["step", "hours of audio", "state"], **layout),  # type: ignore[arg-type]
            *map(plain_text, why_computed(pending, machine.store)),
            *(f"Left out, {key}: {cause}" for key, cause in systems.broken.items()),
            *_time_needed(systems, pending, machine),
            f"{left_count} of {len(rows)} steps to do, on {hours} hours of audio.\n"
            f"Device: {machine.description}. Precision: {machine.policy}. Nothing was computed.",
        ]
    )


def why_computed(pending: Sequence[Step], store: Store) -> list[str]:
    """What a user might have expected to find in the store."""
    plugins = [step.downstream for step in pending if isinstance(step, Train)]
    tunings = [step for step in pending if isinstance(step, Finetune)]
    shards = [step for step in pending if isinstance(step, Extract)]
    plugins += [*(step.model.plugin for step in shards), *(step.tuning.tuner for step in tunings)]
    reasons = [why_again(step.result, store) for step in tunings]
    afresh = [plugin.name for plugin in plugins if plugin.afresh]
    afresh += [name for step in shards for name in step.rows.afresh]
    if names := listing(name.rpartition(":")[2] for name in afresh):
        reasons.append(
            f"Computed afresh in each run: {names}. To reuse and resume that work, give each a "
            "`version = 1`, and raise it whenever the data or libraries that it uses change."
        )
    return [reason for reason in reasons if reason]


def _time_needed(systems: Systems, pending: Sequence[Step], machine: Machine) -> list[str]:
    """A dry run downloads no weights, and can't time a model without them."""
    if not (work := long_work(pending, machine)):
        return []
    absent = [m.name for m in systems.pretrained if m.name in work and not m.is_at_hand(machine.store)]
    if absent:
        when = f"when the run starts, or once `benchmark download RECIPE` has got {listing(absent)}"
        return [plain_text(f"The time can be estimated {when}.")]
    return [plain_text(estimate(work, machine))]


def _hours(seconds: float) -> str:
    return f"{seconds / 3600:,.{3 if seconds < 360 else 2}f}" if seconds else ""
