"""Plans a fine-tuning: what decides it, and how it differs from those in the store."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from benchmark.plan import variants, versions
from benchmark.plan.models import Model
from benchmark.plan.rows import Rows
from benchmark.plan.sources import SourceRows
from benchmark.plan.steps.step import Machine, Step
from benchmark.plan.steps.upstream import Finetune
from benchmark.plan.trials import Trial
from benchmark.plan.tuning import Tuning
from benchmark.plugins.plugin import VARIANT
from benchmark.store.entries import Store
from benchmark.store.models import StoredModel, differing, shown, stored_models
from benchmark.support.hashing import digest


def plan_finetuning(model: Model, trial: Trial, tuning: Tuning, seed: int, machine: Machine) -> Finetune:
    """The one that this seed's heads stand on."""
    source, target = trial.source, trial.adapt if tuning.adapts else None
    inputs = {
        **model.inputs,
        **_data_inputs("train", source.train),
        **_data_inputs("dev", source.dev),
        **({"the target's clips": _summary(target)} if target else {}),
        **tuning.inputs,
        **model.hearing,
        "precision": "bf16" if machine.bf16 else "fp32",
        "fine-tuning's version": versions.FINETUNING,
    }
    inputs = json.loads(json.dumps(inputs, default=str))  # as the store gives them back
    tuned_on = tuning.suffix + source.suffix
    if target:
        tuned_on += f", adapted for {trial.adaptation_name}"
    replicate_of = digest(inputs) if tuning.settings.seed is None else ""
    if replicate_of:
        tuning, inputs = tuning.with_seed(seed), inputs | {"finetune.seed": seed}
        tuned_on += f", seed {seed}" if seed else ""
    result = replace(
        model, key=digest(inputs), tuning=tuning, inputs=inputs, tuned_on=tuned_on, replicate_of=replicate_of
    )
    return Finetune(
        label=f"fine-tune {model.name}{tuned_on}",
        entries=(result.weights_entry,),
        needs=(),
        model=model,
        result=result,
        tuning=tuning,
        train=source.train,
        dev=source.dev,
        target=target,
    )


def why_again(pending: Iterable[Step], store: Store) -> list[str]:
    """For each fine-tuning among these steps, how the likest one in the store differs, if there is one."""
    reasons = (_why_again(step.result, store) for step in pending if isinstance(step, Finetune))
    return [reason for reason in reasons if reason]


def _why_again(model: Model, store: Store) -> str | None:
    again = f"{model.name} must be fine-tuned{model.tuned_on} again"
    if (store.root / model.weights_entry).exists():
        return f"{again}: its stored weights are damaged."
    if (store.root / model.key / "partial").exists():  # it only goes on
        return None
    others = [stored for stored in stored_models(store) if stored.finetuned and _is_kin(stored, model)]
    if not others:
        return None
    likest = min(others, key=lambda stored: len(differing(stored.inputs, model.inputs)))
    again += f". The stored one ({likest.id} in `benchmark cache`)"
    if not likest.inputs:
        return f"{again} is from release 0.1.0, which had no warm-up or clipping."
    names = differing(likest.inputs, model.inputs)
    changes = [
        f"{name} (was {shown(likest.inputs.get(name))}, is {shown(model.inputs.get(name))})"
        for name in names
        if name != VARIANT  # which follows from any other change in the plugin
    ]
    if VARIANT in names and not changes:
        earlier = f"{model.plugin.variant.rpartition('/')[0]}/{likest.inputs[VARIANT]}"
        changes = [f"{VARIANT}: {variants.change_since(store, model.plugin, earlier) or 'it lay elsewhere'}"]
    return f"{again} differs in {', '.join(changes) or 'an option that is unset'}."


def _is_kin(stored: StoredModel, model: Model) -> bool:
    renamed = stored.inputs.get("weights") == model.revision and stored.name.endswith(
        model.label[len(model.name) :]
    )
    return stored.key != model.key and (stored.name == model.label or renamed)


def _data_inputs(split: str, rows: SourceRows) -> dict[str, Any]:
    return {
        f"the {split} clips": _summary(rows),
        f"the {split} labels": digest(rows.labels.tobytes(), *rows.context),
    }


def _summary(rows: Rows) -> str:
    return f"{len(rows.clips):,} with hash {digest(rows.keys.tobytes())}"
