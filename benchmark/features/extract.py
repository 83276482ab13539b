"""Audio to pooled features, in batches, for any upstream."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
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
from benchmark.features.arithmetic import Engine, Precision
from benchmark.features.pooling import Moments, merge, pool_layers
from benchmark.support.device import upload
from benchmark.support.errors import UserError
from benchmark.support.kernels import chosen_kernels
from benchmark.support.threads import limited_threads

T = TypeVar("T")
Window = tuple[int, np.ndarray]  # its clip's index, and its samples
Results = Callable[[], list[Moments]]
GPU_DECODERS = 4
_MOST_STREAMS = 4  # more would queue for Python's lock


def batch_seconds(device: torch.device) -> float:
    """Enough to fill the device; on a CPU, little enough to stay in the cache."""
    return 16.0 if device.type == "cpu" else 512.0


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
    with limited_threads(1, cores=1) if device.type == "cpu" else ThreadPoolExecutor(GPU_DECODERS) as threads:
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


def _behind(items: Iterable[T], count: int) -> Iterator[T]:
    """Each only once so many more have been made, so that the device has work while results are read."""
    held: deque[T] = deque()
    for item in items:
        held.append(item)
        if len(held) > count:
            yield held.popleft()
    yield from held


def _started(
    start: Callable[[list[Window]], Results], batches: Iterator[list[Window]], streams: int
) -> Generator[tuple[list[Window], Results], None, None]:
    """Each batch, with what waits for its results. Several streams each take a share of a CPU's cores.

    Cores with a batch of their own never wait for each other, or for Python. A lone batch gets them all.
    """
    first = list(islice(batches, streams))
    streams, batches = len(first), chain(first, batches)
    if streams < 2:
        yield from _behind(((batch, start(batch)) for batch in batches), 1)
        return
    # The choice of kernels is the whole process's, so one stream must not restore it under another.
    with chosen_kernels(), limited_threads(streams, torch.get_num_threads() // streams) as threads:
        futures = ((batch, threads.submit(start, batch)) for batch in batches)
        yield from ((batch, future.result()) for batch, future in _behind(futures, 2 * streams))


def _streams(model: Upstream, device: torch.device) -> int:
    if device.type != "cpu" or not (isinstance(model, Engine) and model.is_thread_safe()):
        return 1
    return max(count for count in range(1, _MOST_STREAMS + 1) if torch.get_num_threads() % count == 0)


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
    def start(batch: list[Window], precision: Precision = precision) -> Results:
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
    # Once glibc has freed a block this large, it reuses smaller ones, which spares most page faults.
    torch.empty(31 << 20, dtype=torch.uint8)
    started = _started(start, _batches(stream, batch_seconds(device)), _streams(model, device))
    try:
        for batch, results in started:
            for window, moments in zip(batch, results(), strict=True):
                index, moments = window[0], finite(window, moments)
                latest = {index: merge(latest[index], moments) if index in latest else moments}
                if not features.size:
                    features = np.empty((len(names), *moments.pooled.shape), np.float32)
                features[index] = latest[index].pooled
                samples += len(window[1])
            samples_done(samples)
    finally:
        started.close()
        if was_training:
            model.train()
    return features
