"""transformers as it comes: the baseline of extraction and fine-tuning, and what the engines convert."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmark import SAMPLE_RATE
from benchmark_upstreams._shared.pretrained import quiet
from perf.measure import release_memory


class Stock(nn.Module):
    def __init__(self, checkpoint: Path, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        from transformers import AutoFeatureExtractor, AutoModel

        super().__init__()
        release_memory()
        with quiet():
            self.model = AutoModel.from_pretrained(checkpoint, dtype=dtype, use_kernels=False).to(device)
            self.preprocessor = AutoFeatureExtractor.from_pretrained(checkpoint)

    def prepare(self, waves: list[np.ndarray]) -> Any:
        """What a DataLoader's workers would do."""
        inputs = self.preprocessor(waves, sampling_rate=SAMPLE_RATE, padding=True, return_tensors="np")
        values, mask = torch.from_numpy(inputs.input_values), torch.from_numpy(inputs.attention_mask)
        if len(waves) == 1:
            return values, None
        return (values, mask) if self.model.device.type == "cpu" else (values.pin_memory(), mask.pin_memory())

    def forward(self, inputs: Any) -> Tensor:
        """The last layer's mean over real frames. Several clips are padded and masked."""
        values, mask = inputs
        values = values.to(self.model.device, non_blocking=True)
        mask = None if mask is None else mask.to(self.model.device, non_blocking=True)
        hidden = self.model(values.to(self.model.dtype), mask).last_hidden_state.float()
        if mask is None:
            return hidden.mean(1)
        real = self.model._get_feature_vector_attention_mask(hidden.shape[1], mask)[..., None]
        return (hidden * real).sum(1) / real.sum(1)


class StockWhisper(Stock):
    def prepare(self, waves: list[np.ndarray]) -> Any:
        """Spectra of 30 s windows. A batch's are computed on the model's device, which is an option."""
        device = "cpu" if len(waves) == 1 else str(self.model.device)
        inputs = self.preprocessor(waves, sampling_rate=SAMPLE_RATE, return_tensors="np", device=device)
        frames = (np.array([len(wave) for wave in waves]) // self.preprocessor.hop_length + 1) // 2
        return torch.from_numpy(inputs.input_features), torch.from_numpy(frames)

    def forward(self, inputs: Any) -> Tensor:
        spectra, frames = (tensor.to(self.model.device, non_blocking=True) for tensor in inputs)
        hidden = self.model.encoder(spectra.to(self.model.dtype)).last_hidden_state.float()
        real = torch.arange(hidden.shape[1], device=hidden.device) < frames[:, None]
        return (hidden * real[..., None]).sum(1) / frames[:, None]


class EveryLayer(nn.Module):
    """From one clip's inputs, unpadded, to each layer's (1, frames, width)."""

    def __init__(self, checkpoint: str) -> None:
        super().__init__()
        model = Stock(Path(checkpoint), torch.device("cpu")).model
        self.model = model.encoder if model.config.model_type == "whisper" else model
        self.eval()

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        model = self.model
        if model.config.model_type != "whisper":
            output = model(inputs, output_hidden_states=True)
            return *output.hidden_states[:-1], output.last_hidden_state
        # Whisper's own `forward` takes only whole windows.
        states = F.gelu(model.conv2(F.gelu(model.conv1(inputs)))).transpose(1, 2)
        layers = [states + model.embed_positions(torch.arange(states.shape[1]))]
        for block in model.layers:
            layers.append(block(layers[-1], None))
        return *layers[:-1], model.layer_norm(layers[-1])
