"""A fine-tuning: its step, what decides it, and how it differs from those in the store."""

import json
from dataclasses import dataclass, replace
from typing import Any

from benchmark.contracts.corpus import SOURCE
from benchmark.corpora.splits.clip_sets import Clips, LabelledClips
from benchmark.corpora.splits.experiments import Experiment
from benchmark.plan import versions
from benchmark.plan.steps.step import Machine, ModelStep, Progress
from benchmark.plan.weights import Model, Tuning, but_for_run
from benchmark.store.entries import Store
from benchmark.store.usage import StoredModel, differing, shown, stored_models
from benchmark.support.files import write_json
from benchmark.support.hashing import digest
from benchmark.training.upstream.loop import finetune


@dataclass(frozen=True, eq=False)
class Finetune(ModelStep):
    result: Model
    tuning: Tuning
    train: LabelledClips
    dev: LabelledClips
    target: Clips | None  # the clips to adapt on, if the tuner wants them

    @property
    def passes(self) -> int:
        """How often training hears as much audio as the source's. The target's clips count as those."""
        return self.tuning.settings.epochs * (2 if self.target else 1)

    @property
    def audio_seconds(self) -> float:
        settings = self.tuning.settings
        train = sum(min(clip.seconds, settings.crop_seconds) for clip in self.train.clips)
        return self.passes * train + settings.epochs * sum(clip.seconds for clip in self.dev.clips)

    def run(self, machine: Machine, progress: Progress) -> None:
        store, partial = machine.store, f"{self.result.key}/partial"
        # New weights may differ slightly from lost ones, whose features must not be mixed in.
        store.remove(f"{self.result.key}/derived")
        with store.reporting_errors():
            (store.root / partial).mkdir(parents=True, exist_ok=True)
        prepared = self.tuning.prepare(self.model.build(store), machine.device)
        history = finetune(
            prepared,
            self.train.clips,
            self.train.labels,
            self.dev.clips,
            self.dev.labels,
            bf16=machine.bf16,
            workdir=store.root / partial,
            progress=progress,
            space=self.train.space,
            domains=self.train.domains,
            target=self.target.clips if self.target else (),
            audio=self.model.audio,
        )
        with store.writing(self.result.weights_entry) as folder:
            prepared.save(folder)
            write_json(folder / "value.json", history)
        store.remove(partial)


def plan_finetuning(
    model: Model, experiment: Experiment, tuning: Tuning, seed: int, machine: Machine
) -> Finetune:
    """The one that this seed's heads stand on."""
    source, target = experiment.source, experiment.adapt if tuning.adapts else None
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
        fold = "" if source.name == SOURCE else f" fold {experiment.fold}"  # a matrix adapts once for each
        tuned_on += f", adapted for {experiment.corpus}{fold}"
    replicate_of = but_for_run(inputs) if tuning.settings.seed is None else ""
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


def why_again(model: Model, store: Store) -> str | None:
    """How the likest fine-tuning in the store differs from this one, if there is one."""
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
    changes = [
        f"{name} (was {shown(likest.inputs.get(name))}, is {shown(model.inputs.get(name))})"
        for name in differing(likest.inputs, model.inputs)
    ]
    return f"{again} differs in {', '.join(changes) or 'an option that is unset'}."


def _is_kin(stored: StoredModel, model: Model) -> bool:
    renamed = stored.inputs.get("weights") == model.revision and stored.name.endswith(
        model.label[len(model.name) :]
    )
    return stored.key != model.key and (stored.name == model.label or renamed)


def _data_inputs(split: str, rows: LabelledClips) -> dict[str, Any]:
    return {
        f"the {split} clips": _summary(rows),
        f"the {split} labels": digest(rows.labels.tobytes(), *rows.context),
    }


def _summary(rows: Clips) -> str:
    return f"{len(rows.clips):,} with hash {digest(rows.keys.tobytes())}"
