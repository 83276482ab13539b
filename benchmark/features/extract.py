"""Audio to pooled features, in batches, for any upstream."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from benchmark.audio.clip import Clip
from benchmark.audio.decode import windows, windows_of
from benchmark.audio.speech import Decoder
from benchmark.contracts import SAMPLE_RATE
from benchmark.contracts.upstream import Layers, Upstream
from benchmark.features.arithmetic import Precision
from benchmark.features.pooling import Moments, merge, pool_layers
from benchmark.support.device import upload
from benchmark.support.errors import UserError

T = TypeVar("T")
Window = tuple[int, np.ndarray]  # its clip's index, and its samples
GPU_DECODERS = 4


def batch_seconds(device: torch.device) -> float:
    """Enough to fill the device; on a CPU, little enough to stay in the cache."""
    return 32.0 if device.type == "cpu" else 512.0


def pool_clips(
    model: Upstream,
    clips: Sequence[Clip],
    precision: Precision,
    device: torch.device,
    progress: Callable[[float], None] = lambda fraction_done: None,
    layers: Layers = "all",
    decode: Decoder = windows,
) -> np.ndarray:
    """float32 (clips, 2, layers, width): the mean and standard deviation over time, in the order given."""
    total = max(1.0, sum(clip.seconds for clip in clips) * SAMPLE_RATE)
    with ThreadPoolExecutor(1 if device.type == "cpu" else GPU_DECODERS) as threads:
        if device.type == "cpu" and decode is not windows:
            _keep_to_one_core(threads)
        stream = _decode_ahead(clips, decode, model.max_seconds, 2 * batch_seconds(device), threads)
        names = [clip.path if clip.start is None else f"{clip.path} from {clip.start:g} s" for clip in clips]
        return _pool(model, stream, names, precision, device, lambda n: progress(min(n / total, 1)), layers)


def pool_waves(
    model: Upstream,
    waves: Sequence[np.ndarray],
    precision: Precision,
    device: torch.device,
    rescue: bool = True,
    layers: Layers = "all",
) -> np.ndarray:
    """As `pool_clips`, for 16 kHz mono arrays. With `rescue`, a clip that overflows runs again in fp32."""

    def stream() -> Iterator[Window]:
        for index in sorted(range(len(waves)), key=lambda index: -len(waves[index])):
            yield from ((index, window) for window in windows_of(waves[index], model.max_seconds))

    names = [f"waveform {index}" for index in range(len(waves))]
    return _pool(model, stream(), names, precision, device, layers=layers, rescue=rescue)


def pool_windows(
    model: Upstream, waves: Iterable[np.ndarray], precision: Precision, device: torch.device, layers: Layers
) -> np.ndarray:
    """As `pool_clips`, for the windows of one clip."""
    return _pool(model, ((0, wave) for wave in waves), ["the waveform"], precision, device, layers=layers)


def mean_of_last_layer(model: Upstream, waves: Sequence[Tensor]) -> Tensor:
    """float32 (clips, width), differentiable, in the model's present mode."""
    layers, frames = model.forward_batch([_long_enough(model, wave) for wave in waves])
    last = deque(layers, maxlen=1)[0].float()
    return torch.stack([clip.mean(0) for clip in last.split(frames)])


def _long_enough(model: Upstream, wave: Tensor) -> Tensor:
    return wave if len(wave) >= model.min_samples else F.pad(wave, (0, model.min_samples - len(wave)))


def _keep_to_one_core(thread: ThreadPoolExecutor) -> None:
    """Left alone, torch gives a decoding thread a team of its own, which slows the model's by a third."""
    cores = torch.get_num_threads()
    thread.submit(torch.get_num_threads)  # torch sets a thread up on first use, which would undo the limit
    thread.submit(torch.set_num_threads, 1).result()
    torch.set_num_threads(cores)  # the default for later threads


def _decode_ahead(
    clips: Sequence[Clip],
    decode: Decoder,
    max_seconds: float,
    ahead_seconds: float,
    threads: ThreadPoolExecutor,
) -> Iterator[Window]:
    """Longest clip first. Threads decode the starts of the next clips; a long clip's rest is streamed."""

    def start(clip: Clip) -> Iterator[np.ndarray]:
        rest = decode(clip, max_seconds)
        return chain(list(islice(rest, 2)), rest)

    waiting = deque(sorted(range(len(clips)), key=lambda index: -clips[index].seconds))
    started: deque[tuple[int, Future[Iterator[np.ndarray]]]] = deque()
    while waiting or started:
        while waiting and ahead_seconds > 0:
            index = waiting.popleft()
            started.append((index, threads.submit(start, clips[index])))
            ahead_seconds -= clips[index].seconds
        index, decoding = started.popleft()
        ahead_seconds += clips[index].seconds
        yield from ((index, window) for window in decoding.result())


def _batches(stream: Iterable[Window], seconds: float) -> Iterator[list[Window]]:
    batch: list[Window] = []
    room = seconds * SAMPLE_RATE
    for window in stream:
        size = max(len(window[1]), SAMPLE_RATE // 2)  # a clip has a cost, however short
        if batch and size > room:
            yield batch
            batch, room = [], seconds * SAMPLE_RATE
        batch.append(window)
        room -= size
    if batch:
        yield batch


def _one_behind(items: Iterable[T]) -> Iterator[T]:
    """Each only once the next has been made, so that a GPU has work while its results are read."""
    held: list[T] = []
    for item in items:
        yield from held
        held = [item]
    yield from held


def _pool(
    model: Upstream,
    stream: Iterable[Window],
    names: list[str],
    precision: Precision,
    device: torch.device,
    samples_done: Callable[[int], None] = lambda samples: None,
    layers: Layers = "all",
    rescue: bool = True,
) -> np.ndarray:
    def start(batch: list[Window], precision: Precision) -> Callable[[], list[Moments]]:
        try:
            with torch.no_grad(), precision.applied(model, device):
                waves = [_long_enough(model, w) for w in upload([wave for _, wave in batch], device)]
                return pool_layers(model.forward_batch(waves), layers)
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise UserError(
                    f"{names[batch[0][0]]} does not fit the GPU's memory, even alone. "
                    "Free the GPU, lower keep_layers, or use --device cpu."
                ) from None
        # Only past the handler has the traceback let go of the failed attempt's tensors.
        torch.cuda.empty_cache()
        first, second = start(batch[: len(batch) // 2], precision), start(batch[len(batch) // 2 :], precision)
        return lambda: first() + second()

    def finite(window: Window, moments: Moments) -> Moments:
        if np.isfinite(moments.pooled).all():
            return moments
        if rescue and precision != Precision():
            moments = start([window], Precision())()[0]
        if not np.isfinite(moments.pooled).all():
            raise UserError(
                f"{type(model).__name__} gave features that are not finite for {names[window[0]]}. "
                "Look for NaN or huge values in that audio and in the model's weights."
            )
        return moments

    features = np.empty((len(names), 2, 0, 0), np.float32)
    latest: dict[int, Moments] = {}  # a clip's windows are consecutive
    samples, was_training = 0, model.training
    model.to(device).eval()
    try:
        started = ((batch, start(batch, precision)) for batch in _batches(stream, batch_seconds(device)))
        for batch, results in _one_behind(started):
            for window, moments in zip(batch, results(), strict=True):
                index, moments = window[0], finite(window, moments)
                latest = {index: merge(latest[index], moments) if index in latest else moments}
                if not features.size:
                    features = np.empty((len(names), *moments.pooled.shape), np.float32)
                features[index] = latest[index].pooled
                samples += len(window[1])
            samples_done(samples)
    finally:
        if was_training:
            model.train()
    return features
