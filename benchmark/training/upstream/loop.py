"""The paper's step 2, for any tuner: train it and a head on the source, and keep the best epoch on dev."""

import math
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmark.audio.clip import Clip
from benchmark.audio.speech import DECODERS
from benchmark.contracts import Audio
from benchmark.contracts.labels import LabelSpace
from benchmark.contracts.loss import balanced_votes, has_labels, task_scores
from benchmark.contracts.upstream import Upstream
from benchmark.features.arithmetic import Precision
from benchmark.features.extract import mean_of_last_layer, pool_clips
from benchmark.features.precision import calibrate, policy
from benchmark.recipe.finetune_settings import FinetuneSettings
from benchmark.support.errors import UserError
from benchmark.support.progress import note
from benchmark.support.seeding import seed_at
from benchmark.training.upstream.batches import Batches
from benchmark.training.upstream.checkpoint import Position, TrainingState, set_weights
from benchmark.training.upstream.gradients import backward_within_memory, is_trainable
from benchmark.training.upstream.prepared import Prepared
from benchmark.training.upstream.temporary_head import BatchLoss, TemporaryHead

WARM_CLIPS = 2_000
WORTH_CALIBRATING_SECONDS = 600  # less audio takes no longer in fp32 than the search for a precision
COLLAPSED_SPREAD = 1e-3  # of predictions on 0..1; ratings spread about a hundred times more
DIVERGED = "diverged"  # the metric that marks the epoch in which training had to stop


def finetune(
    prepared: Prepared,
    train: Sequence[Clip],
    train_labels: np.ndarray,
    dev: Sequence[Clip],
    dev_labels: np.ndarray,
    *,
    bf16: bool,
    workdir: Path,
    progress: Callable[[float], None],
    space: LabelSpace = LabelSpace(),
    domains: np.ndarray | None = None,
    target: Sequence[Clip] = (),
    audio: Audio = "raw",
) -> list[dict[str, Any]]:
    """Leaves the best epoch's weights in `prepared`, and returns the history. Resumes from `workdir`.

    Divergence is an error only until an epoch has been kept. Later, it ends the training.
    `domains` numbers the pooled corpus of each training clip.
    """
    if not is_trainable(prepared.trained):  # a pooling with nothing to learn
        return []
    settings, device, interval = prepared.settings, prepared.device, _checkpoint_seconds()
    labels, balance = balanced_votes(
        space, torch.tensor(train_labels).float(), None if domains is None else torch.tensor(domains)
    )
    kept, dev_kept = _labelled_rows(train_labels, "train"), _labelled_rows(dev_labels, "dev")
    train, labels = [train[row] for row in kept], labels[kept]
    dev, dev_labels = [dev[row] for row in dev_kept], dev_labels[dev_kept].astype(np.float32)
    judged = (has_labels(space, labels) & has_labels(space, torch.tensor(dev_labels))).numpy()
    if not judged.any():
        raise UserError(
            "The source's train and dev splits have no rated attribute in common, nor do both have classes. "
            "Add labels."
        )
    labels, balance = labels.to(device), balance[kept].to(device)
    precision = _precision(prepared.upstream, train, device, bf16 and prepared.frozen, audio)
    model = prepared.for_training(precision)
    bf16 = bf16 and not prepared.frozen  # a frozen upstream keeps to the precision just chosen
    batches = Batches(train, settings, model.max_seconds, device, target, audio)
    features_of = partial(_features, model, device=device, bf16=bf16, audio=audio)
    head, state = _start(prepared, model, train[0], space)
    if not state.resume(workdir):
        rows = np.random.default_rng(settings.random_seed).permutation(len(train))[:WARM_CLIPS]
        head.warm_up(features_of([train[row] for row in rows]), labels[rows], balance[rows])
    position, saved = state.position, time.monotonic()

    def record(epoch: int, attribute: str, metric: str, value: float) -> None:
        where = {"seed": settings.random_seed, "epoch": epoch + 1, "layer": None}
        position.history.append({**where, "attribute": attribute, "metric": metric, "value": value})

    try:
        for step, waves, rows in batches.starting_at(position.step):
            epoch, within = divmod(step, batches.per_epoch)
            state.network.train()
            seed_at(settings.random_seed, step + 1)
            loss_of = BatchLoss(prepared.tuner, head, labels[rows], balance[rows], step / batches.steps)
            loss, position.micro_seconds = backward_within_memory(
                model, state.network, waves, loss_of, position.micro_seconds, bf16, not prepared.frozen
            )
            _update(state, loss, _rate(settings, step, batches.per_epoch), settings.max_gradient_norm)
            position.step = step + 1
            for name, term in loss_of.terms.items():
                position.loss_sum[name] = position.loss_sum.get(name, 0.0) + term.item()

            if within + 1 == batches.per_epoch:
                scores = _dev_scores(model, head, waves[0], partial(features_of, dev), dev_labels)
                for name, summed in position.loss_sum.items():
                    record(epoch, "all", name, summed / batches.per_epoch)
                for index in np.flatnonzero(judged):
                    record(epoch, space.scored[index], f"dev_{space.metrics[index]}", float(scores[index]))
                position.loss_sum = {}
                may_keep = position.step / batches.steps >= prepared.tuner.keep_from
                if may_keep and (total := float(scores[judged].sum())) > position.best_score:
                    position.best_score = total
                    state.keep_as_best()
            if time.monotonic() - saved >= interval:
                state.save(workdir)
                saved = time.monotonic()
            progress(position.step / batches.steps)
    except FloatingPointError as symptom:
        # Nothing is saved from here on, so a resumed run meets the same end.
        diverged = f"Fine-tuning diverged in epoch {epoch + 1}: {symptom}."
        remedy = (
            f"Lower its `learning_rate`, say to {settings.learning_rate / 10:.1e}: under the strategy's "
            "`finetune` if that names a tuner, and otherwise under the recipe's."
        )
        if not state.best:
            raise UserError(f"{diverged} {remedy}") from None
        note(f"{diverged} It stops there, and keeps the best earlier epoch. {remedy}")
        record(epoch, "all", DIVERGED, 1.0)

    set_weights(state.network, state.best)
    state.network.eval()
    return position.history


def _rate(settings: FinetuneSettings, step: int, per_epoch: int) -> float:
    """Adam's first updates move every weight by the full rate, which a deep stack may not survive."""
    rising = max(settings.warm_up * settings.epochs * per_epoch, 1)
    return settings.learning_rate * min((step + 1) / rising, 1) * settings.decay ** (step // per_epoch)


def _update(state: TrainingState, loss: float, rate: float, max_norm: float) -> None:
    if not math.isfinite(loss):
        raise FloatingPointError("its loss is not finite")
    if not nn.utils.clip_grad_norm_(state.network.parameters(), max_norm or math.inf).isfinite():
        raise FloatingPointError("its gradients are not finite")
    state.optimiser.param_groups[0]["lr"] = rate
    state.optimiser.step()
    state.optimiser.zero_grad()


def _start(
    prepared: Prepared, model: Upstream, example: Clip, space: LabelSpace
) -> tuple[TemporaryHead, TrainingState]:
    settings, device = prepared.settings, prepared.device
    head = TemporaryHead(_features(model.eval(), [example], device, bf16=False).shape[1], space).to(device)
    network = nn.ModuleDict({**prepared.trained, "head": head})
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    # The fused kernel reads a parameter and its gradient in memory order.
    fused = all(parameter.is_contiguous() for parameter in trained) and device.type in ("cpu", "cuda")
    optimiser = torch.optim.Adam(trained, settings.learning_rate, fused=fused)
    return head, TrainingState(network, optimiser, Position(micro_seconds=prepared.micro_seconds), {})


def _precision(
    model: Upstream, clips: Sequence[Clip], device: torch.device, bf16: bool, audio: Audio
) -> Precision:
    reduced = bf16 and sum(clip.seconds for clip in clips) > WORTH_CALIBRATING_SECONDS
    return calibrate(model.eval(), policy("auto" if reduced else "fp32", device), device, audio)


def _features(
    model: Upstream, clips: Sequence[Clip], device: torch.device, bf16: bool, audio: Audio = "raw"
) -> Tensor:
    """The precision is chosen afresh, since the weights change."""
    precision = _precision(model, clips, device, bf16, audio)
    pooled = pool_clips(model, clips, precision, device, layers="last", decode=DECODERS[audio])
    return torch.tensor(pooled[:, 0, -1], dtype=torch.float32, device=device)


@torch.no_grad()
def _dev_scores(
    model: Upstream, head: TemporaryHead, probe: Tensor, features: Callable[[], Tensor], labels: np.ndarray
) -> np.ndarray:
    # Tried first, as extraction would blame the clip for what the last update did.
    if not head.eval()(mean_of_last_layer(model.eval(), [probe])).isfinite().all():
        raise FloatingPointError("its output is not finite")
    predicted = head(features()).cpu()
    if predicted.std(0).max() < COLLAPSED_SPREAD:
        raise FloatingPointError("it predicts the same for every dev clip")
    return task_scores(head.space, predicted, torch.tensor(labels)).numpy()


def _labelled_rows(labels: np.ndarray, split: str) -> np.ndarray:
    rows = np.flatnonzero(~np.isnan(labels).all(1))
    if len(rows) < 2:
        raise UserError(
            f"Fine-tuning needs at least 2 labelled clips in the source's {split} split. Add some."
        )
    return rows


def _checkpoint_seconds() -> float:
    text = os.environ.get("BENCHMARK_CHECKPOINT_SECONDS") or "600"
    try:
        return float(text)
    except ValueError:
        raise UserError(f"BENCHMARK_CHECKPOINT_SECONDS is '{text}'. Set it to a number of seconds.") from None
