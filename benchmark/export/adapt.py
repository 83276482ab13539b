"""Adapts an export to new audio, from what it keeps of its source. It needs no corpus and no store."""

import shutil
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file

from benchmark.contracts.downstream import Task, Weights
from benchmark.contracts.labels import Mix
from benchmark.corpora.mix import Statement, describe_mix, stated_mix
from benchmark.corpora.seen import FINGERPRINTS, fingerprint_table, write_fingerprints
from benchmark.corpora.spec import RatingScale
from benchmark.export.card import model_card
from benchmark.export.folder import CARD, LOCAL_CODE, staging
from benchmark.export.model import DESCRIPTION, FORMAT, EmotionModel
from benchmark.export.target import Target
from benchmark.export.to_label import worth_labelling, write_to_label
from benchmark.export.trust import Trust, halves, measure, tables, verdicts
from benchmark.export.turns import turns_of
from benchmark.features.predict import HEAD_WEIGHTS, SUMMARY, predict, save_weights, under_mix
from benchmark.plan.shots import believed_mix
from benchmark.support.errors import UserError
from benchmark.support.escape import markdown_text, plain_text
from benchmark.support.files import files_under, read_json, write_json
from benchmark.support.hashing import content_digest
from benchmark.support.progress import duration
from benchmark.support.wording import counted


@dataclass(frozen=True, repr=False)
class Adapted:
    folder: Path
    to_label: Path | None  # a manifest to fill in. None if every clip has a label
    audio: str  # what it was adapted on, in words
    mix: Mix | None  # as stated, or else as the shots measure it
    trust: Trust

    def __repr__(self) -> str:
        remarks = verdicts(self.trust)
        if self.mix is None and len(self.trust.classes):
            remarks.append(
                "With no mix it adapted cautiously, and takes the classes to be equally common. If they are "
                "not, as in most calls, state one, such as neutral=0.8."
            )
        elif self.mix and self.trust.classes["stated"].isna().all():
            measured = describe_mix(dict(zip(self.trust.classes.index, self.mix, strict=True)))
            remarks.append(
                f"It took the mix from the labels: {measured}. State one instead if those clips are no "
                "random sample. The ones that `adapt` lists under a stated mix are not."
            )
        parts = [f"Adapted on {self.audio}.", *tables(self.trust, plain_text, "simple")]
        return "\n\n".join([*parts, "\n".join(map(plain_text, remarks))])


def adapt_model(
    model: EmotionModel,
    audio: Any,
    out: Path,
    mix: Statement | None,
    per_channel: bool,
    scale: RatingScale | None,
) -> Adapted:
    _require_summary(model)
    _require_replaceable(out, model.folder)
    try:
        stated = None if mix is None else stated_mix(mix, model.space.classes) or None
    except UserError as error:
        raise UserError(f"mix: {error}") from None
    turns = turns_of(audio, per_channel=per_channel, space=model.space, scale=scale)
    summary = load_file(model.folder / SUMMARY, str(model.device))
    place = out.resolve()
    with staging(place) as folder:
        target = Target.heard_by(model, turns, folder.parent)
        believed = believed_mix(stated, target.shots)

        def fit(task: Task) -> tuple[Weights, np.ndarray]:
            weights = model.downstream.fit(task, 0)
            scores = predict(model.downstream, weights, target.features, model.rated, model.space)
            return weights, under_mix(torch.from_numpy(scores), believed).numpy()

        task = target.task(summary, believed, model.device)
        (weights, after), (_, before) = fit(task), fit(replace(task, target=None, shots=None))
        parts = (target.take(half).task(summary, believed, model.device) for half in halves(target.speakers))
        trust = measure(model.space, stated, before, after, [fit(part)[1] for part in parts])
        adapted = Adapted(out, None, _in_words(target), believed, trust)
        _fill(folder, model, weights, target, adapted)
        # With no stated mix, the labels will measure it, so they must be a fair sample.
        guesses = after[:, model.space.class_columns].argmax(1) if stated else None
        to_label = _offer_labelling(target, worth_labelling(target, guesses), place)
        _require_replaceable(out, model.folder)  # again, as listening may have taken hours
        for earlier in sorted(place.glob("*"), key=lambda part: part.name != DESCRIPTION):
            shutil.move(earlier, folder.parent)
    return replace(adapted, to_label=to_label)


def _require_summary(model: EmotionModel) -> None:
    if SUMMARY in model.description.get("checksums", {}):
        return
    if model.description["format"] < FORMAT and model.downstream.summarises:
        raise UserError(
            f"{model.folder} is from an earlier release, which kept nothing of the source to adapt from. Run "
            "its recipe again, and then export AUTO again."
        )
    raise UserError(
        f"{model.folder} keeps nothing of its source to adapt from. That takes an export of the built-in "
        "AUTO, from a run in which it has a target or `adapt: later`. `benchmark run starter` makes one."
    )


def _require_replaceable(out: Path, model: Path) -> None:
    """Only what `adapt` wrote, and nobody has added to, can be made again."""
    if out.resolve().is_relative_to(model.resolve()):
        raise UserError(f"Writing {out} would change the model that is adapted. Choose another --out.")
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    try:
        description = read_json(out / DESCRIPTION)
        written = description["checksums"] | {CARD: description["card_checksum"]}
    except (OSError, ValueError, KeyError, TypeError):
        raise UserError(f"{out} exists, and `adapt` did not write it. Choose another --out.") from None
    for file in files_under(out):
        name = file.relative_to(out).as_posix()
        is_ours = name == DESCRIPTION or name.partition("/")[0] in LOCAL_CODE
        if not is_ours and written.get(name) != content_digest(file):
            raise UserError(
                f"{file} was added or changed, and would be lost. Move it, or choose another --out."
            )


def _in_words(target: Target) -> str:
    clips, shots = target.rows.clips, len(target.shots.positions)
    seconds, files = sum(clip.seconds for clip in clips), len({Path(c.path).resolve() for c in clips})
    labels = f"with the labels of {shots:,} (shots)" if shots else "without labels"
    return f"{counted(len(clips), 'clip')} ({duration(seconds)}) from {counted(files, 'file')}, {labels}"


def _fill(folder: Path, model: EmotionModel, weights: Weights, target: Target, adapted: Adapted) -> None:
    checksums = dict(model.description["checksums"])
    for file in files_under(model.folder):
        name = file.relative_to(model.folder)
        if name.as_posix() in checksums or name.parts[0] in LOCAL_CODE:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / name)
    save_weights(weights, folder / HEAD_WEIGHTS)
    heard = [pd.read_parquet(folder / FINGERPRINTS), fingerprint_table(target.rows.clips)]
    write_fingerprints(heard, folder)
    checksums |= {name: content_digest(folder / name) for name in (HEAD_WEIGHTS, FINGERPRINTS)}
    mix, trust = adapted.mix, adapted.trust
    facts = model.description["card"] | {
        "mix": describe_mix(dict(zip(model.space.classes, mix, strict=True))) if mix else "",
        "adapted_to": f"{adapted.audio}, by `benchmark adapt`",
        "trust": [*tables(trust, markdown_text, "github"), *map(markdown_text, verdicts(trust))],
    }
    (folder / CARD).write_text(model_card(facts, "native"), "utf-8")
    changes = {"mix": mix, "card": facts, "card_checksum": content_digest(folder / CARD)}
    layers_read = weights["layer_weights"].nonzero().flatten().tolist()
    write_json(
        folder / DESCRIPTION,
        model.description | changes | {"layers_read": layers_read, "checksums": checksums},
    )


def _offer_labelling(target: Target, chosen: np.ndarray, out: Path) -> Path | None:
    """Beside the model, which may be shared, since it names the audio. An earlier one may hold labels."""
    if not len(chosen):
        return None
    write_to_label(target, chosen, draft := out.with_name(f".{uuid4().hex}.csv"))
    names = (out.with_name(f"{out.name}-to-label{f'-{number}' * (number > 1)}.csv") for number in count(1))
    return draft.replace(next(n for n in names if not n.exists() or n.read_bytes() == draft.read_bytes()))
