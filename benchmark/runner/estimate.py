"""How long the upstreams' steps will take, from timing each model on a few of the study's own clips."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from time import perf_counter

from benchmark.audio.clip import Clip
from benchmark.audio.speech import DECODERS, training_crop
from benchmark.contracts import Audio
from benchmark.contracts.upstream import Layers, Upstream
from benchmark.features.arithmetic import Precision
from benchmark.features.extract import pool_clips
from benchmark.features.precision import calibrate
from benchmark.plan.steps.finetuning import Finetune
from benchmark.plan.steps.step import Machine, Step
from benchmark.plan.steps.upstream import Extract
from benchmark.plan.weights import release_model
from benchmark.support.device import upload
from benchmark.support.errors import StoreError
from benchmark.support.grouping import grouped
from benchmark.support.progress import duration, note
from benchmark.support.wording import listing
from benchmark.training.upstream.gradients import backward_within_memory, is_trainable
from benchmark.training.upstream.prepared import Prepared

AudioStep = Extract | Finetune
LONG_HOURS = {"cpu": 1.0, "cuda": 50.0}  # of audio through one model. With less, timing it would be felt
FIRST_CLIPS = {"cpu": 4, "cuda": 128}  # enough to fill the device
ENOUGH_SECONDS = 1.0  # for one timing


def long_work(steps: Sequence[Step], machine: Machine) -> dict[str, list[AudioStep]]:
    """The steps that hear audio, by upstream. Empty if no upstream has enough to be worth timing."""
    work = grouped([step for step in steps if isinstance(step, AudioStep)], lambda step: step.model.name)
    most = max((sum(step.audio_seconds for step in own) for own in work.values()), default=0)
    return work if most > 3600 * LONG_HOURS[machine.device.type] else {}


def estimate(work: dict[str, list[AudioStep]], machine: Machine) -> str:
    """A sentence. It stores nothing."""
    note(f"Timing {listing(work)} on a few clips, for an estimate.")
    seconds: dict[str, float] = {}
    for name, steps in reversed(work.items()):  # so that the model left in memory is the first to be used
        try:
            seconds[name] = _seconds(steps, machine)
        except StoreError:
            raise
        except Exception:  # its step will fail alone, and say why
            release_model()
    parts = [f"{name} {duration(seconds[name]) if name in seconds else 'unknown'}" for name in work]
    total = duration(sum(seconds.values())) if seconds else "unknown"
    return (
        f"Estimated time on one such device: {total} for fine-tuning and extraction ({', '.join(parts)}). "
        "Training the downstreams comes on top."
    )


def _seconds(steps: list[AudioStep], machine: Machine) -> float:
    """For one upstream. A tuner's fine-tunings differ only in data and seed, so one is timed for all."""
    shards = grouped([step for step in steps if isinstance(step, Extract)], lambda step: step.model.key)
    alike = grouped(
        [step for step in steps if isinstance(step, Finetune)], lambda step: step.tuning.with_seed(None).key
    )
    seconds = 0.0
    for tunings in alike.values():
        later = [shard for step in tunings for shard in shards.pop(step.result.key, [])]
        seconds += _finetuning_seconds(tunings, later, machine)
    for own in shards.values():
        model, store = own[0].model.shared(machine.store, machine.device), machine.store
        known = store.has(entry := own[0].precision_entry)
        precision = Precision(**store.read(entry)) if known else None
        clips = [clip for step in own for clip in step.rows.clips]
        seconds += _extraction_seconds(model, clips, own[0].layers, own[0].model.audio, machine, precision)
    return seconds


def _finetuning_seconds(tunings: list[Finetune], later: list[Extract], machine: Machine) -> float:
    """With the dev scoring, and the extraction that follows."""
    settings, audio, device = tunings[0].tuning.settings, tunings[0].model.audio, machine.device
    prepared = tunings[0].tuning.prepare(tunings[0].model.untuned(), device)
    crop = min(settings.crop_seconds, prepared.upstream.max_seconds)
    clips = [clip for step in tunings for clip in step.train.clips]
    epochs, passes = (settings.epochs, tunings[0].passes) if is_trainable(prepared.trained) else (0, 0)
    heard = [clip for step in tunings for clip in step.dev.clips] * epochs
    heard += [clip for step in later for clip in step.rows.clips]
    training = 0.0
    if prepared.frozen:  # its training costs little more than extraction
        heard += clips * passes
    else:
        pace = _pace(partial(_train, prepared, crop, audio, machine.bf16), clips, crop, machine)
        training = pace * tunings[0].passes * sum(min(clip.seconds, crop) for clip in clips)
    prepared.trained.zero_grad()
    layers = later[0].layers if later else "last"
    return training + _extraction_seconds(prepared.finished(), heard, layers, audio, machine, None)


def _train(prepared: Prepared, crop: float, audio: Audio, bf16: bool, clips: list[Clip]) -> None:
    model, batch_size = prepared.for_training(Precision()).train(), prepared.settings.batch_size
    # Fewer clips than a batch are cut into as many micro-batches, which sets the share that runs twice.
    micro_seconds = prepared.micro_seconds * min(1, len(clips) / batch_size)
    for first in range(0, len(clips), batch_size):
        batch = clips[first : first + batch_size]
        waves = upload(
            [training_crop(clip, crop, model.max_seconds, audio) for clip in batch], prepared.device
        )
        _, micro_seconds = backward_within_memory(
            model, prepared.trained, waves, lambda pooled: pooled.square().mean(), micro_seconds, bf16
        )


def _extraction_seconds(
    model: Upstream,
    clips: list[Clip],
    layers: Layers,
    audio: Audio,
    machine: Machine,
    precision: Precision | None,
) -> float:
    precision = precision or calibrate(model, machine.policy, machine.device, audio)
    pool = partial(
        pool_clips, model, precision=precision, device=machine.device, layers=layers, decode=DECODERS[audio]
    )
    return _pace(pool, clips, model.max_seconds, machine) * sum(clip.seconds for clip in clips)


def _pace(work: Callable[[list[Clip]], object], clips: list[Clip], crop: float, machine: Machine) -> float:
    """Seconds of work for each second of audio, on ever more clips until the timing is long enough."""
    clips, count = sorted(clips, key=lambda clip: clip.seconds), FIRST_CLIPS[machine.device.type]
    # The first call also prepares weights and kernels.
    work([_cropped(clip, crop) for clip in clips[: count // 4]])
    while True:
        count = min(count, len(clips))
        sample = [_cropped(clips[int((n + 0.5) / count * len(clips))], crop) for n in range(count)]
        started = perf_counter()
        work(sample)
        elapsed = perf_counter() - started
        if elapsed >= ENOUGH_SECONDS or count == len(clips):
            return elapsed / sum(clip.seconds for clip in sample)
        count *= 4


def _cropped(clip: Clip, seconds: float) -> Clip:
    return replace(clip, seconds=seconds, end=(clip.start or 0) + seconds) if clip.seconds > seconds else clip
