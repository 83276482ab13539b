"""The work that is timed, the arithmetic that it needs, and how much of that the machine can do."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmark import SAMPLE_RATE
from benchmark.audio.voice import utterance
from benchmark_upstreams._packed import kernels as packed_kernels
from benchmark_upstreams._shared.pretrained import quiet
from perf.measure import timed

LENGTHS = {"podcast": (2.75, 11.0), "emotale": (1.0, 7.0)}  # seconds
VOICES = 32


def speech(seconds: Iterable[float]) -> list[np.ndarray]:
    """Synthesis is slow, so clips past the first `VOICES` are earlier ones, rotated and cut or repeated."""
    rng = np.random.default_rng(1)
    waves: list[np.ndarray] = []
    for index, length in enumerate(seconds):
        if index < VOICES:
            waves.append(utterance(rng, length, rng.random(), rng.random(), rng.random(), 100 + index))
        else:
            wave = np.roll(waves[index % VOICES], rng.integers(SAMPLE_RATE))
            waves.append(np.resize(wave, round(length * SAMPLE_RATE)))
    return waves


def random_whisper(folder: Path, layers: int, width: int = 768) -> Path:
    """Seeded, and by default as wide as whisper-small."""
    from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperModel

    heads = dict.fromkeys(["encoder_attention_heads", "decoder_attention_heads"], max(1, width // 64))
    depth = {"encoder_layers": layers, "decoder_layers": 0}
    with quiet(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = WhisperModel(WhisperConfig(d_model=width, encoder_ffn_dim=4 * width, **heads, **depth))
        model.save_pretrained(folder)
        WhisperFeatureExtractor().save_pretrained(folder)
    return folder


def flops(config: Any, samples: Iterable[int], pad: bool = True) -> tuple[float, float]:
    """Of one forward pass: the feature encoder's, and the rest's. Only Whisper's may include padding."""
    if config.model_type == "whisper":
        width, cnn, rest = config.d_model, 0.0, 0.0
        for count in samples:
            spectra = 2 * config.max_source_positions if pad else count // 160
            steps = (spectra + 1) // 2
            cnn += 2 * 3 * width * (spectra * config.num_mel_bins + steps * width)
            block = 4 * width + 2 * config.encoder_ffn_dim + 2 * steps
            rest += 2 * steps * width * config.encoder_layers * block
        return cnn, rest
    width, cnn, rest = config.hidden_size, 0.0, 0.0
    taps = config.num_conv_pos_embeddings * getattr(config, "conv_pos_kernel_size", 1)
    for steps in samples:
        channels = 1
        for size, kernel, stride in zip(config.conv_dim, config.conv_kernel, config.conv_stride, strict=True):
            steps = (steps - kernel) // stride + 1
            cnn, channels = cnn + 2 * steps * size * kernel * channels, size
        block = 4 * width + 2 * config.intermediate_size + 2 * steps
        front = channels + taps * width / config.num_conv_pos_embedding_groups
        rest += 2 * steps * width * (front + config.num_hidden_layers * block)
    return cnn, rest


@cache
@torch.no_grad()
def peak_flops(device: torch.device, dtype: torch.dtype) -> float:
    """The best rate of a large product, by torch's default route or ours."""
    rows = 1_024 if device.type == "cpu" else 32_768
    x, weight = (torch.randn(count, 1024, device=device).to(dtype) for count in (rows, 4096))
    repeats = 1 if device.type == "cpu" else 8  # or the wait for a GPU would count
    if dtype == torch.int8:
        products = [_int8_product(x, weight)]
    else:
        forms = weight, packed_kernels.pack(weight)
        products = [partial(packed_kernels.linear, x, form, None) for form in forms]

    def multiply(product: Callable[[], object]) -> None:
        for _ in range(repeats):
            product()

    best = min(timed(partial(multiply, product), device).seconds for product in products * 15)
    return 2 * repeats * rows * weight.numel() / best


def _int8_product(x: torch.Tensor, weight: torch.Tensor) -> Callable[[], object]:
    """oneDNN's, on a CPU, with a scale for each output."""
    onednn, ones = torch.ops.onednn, torch.ones(len(weight))
    inputs = x.to(torch.uint8), 1.0, 0
    weights = onednn.qlinear_prepack(weight, x.shape), ones, torch.zeros_like(ones, dtype=torch.long)
    return partial(onednn.qlinear_pointwise, *inputs, *weights, None, 1.0, 0, torch.float32, "none", [], "")
