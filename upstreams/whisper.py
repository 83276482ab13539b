"""The encoder of Whisper (Radford et al. 2023), pooled over real frames only."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint as recomputed

from benchmark import Packed

from ._shared.pretrained import Pretrained


class Whisper(Pretrained):
    """Whisper's encoder. It was trained on 30 s windows; `pad: false` trades a little accuracy for speed."""

    version = 1
    model_types = ("whisper",)
    depth_key = "encoder_layers"

    def __init__(
        self, checkpoint: str = "openai/whisper-small", keep_layers: int | None = None, pad: bool = True
    ) -> None:
        super().__init__(checkpoint, keep_layers)
        del self.model.decoder
        self.pad = pad
        self.max_seconds = self.preprocessor.chunk_length
        self.filters = nn.Buffer(torch.tensor(self.preprocessor.mel_filters.T).float(), persistent=False)
        self.window = nn.Buffer(torch.hann_window(self.preprocessor.n_fft), persistent=False)

    def model_class(self, config: Any) -> Any:
        config.decoder_layers = 0  # never run, so not worth building
        return super().model_class(config)

    def uses(self, weight: str) -> bool:
        return weight.startswith("encoder.")

    def forward(self, wave: Tensor) -> list[Tensor]:
        return list(self.forward_batch([wave]).layers)

    def forward_batch(self, waves: Sequence[Tensor]) -> Packed:
        frames = [(len(wave) // self.preprocessor.hop_length + 1) // 2 for wave in waves]
        if not self.pad:
            return Packed(self._layers(waves), frames)
        # Batches are budgeted by real audio, so training keeps the activations of one window at a time.
        run = partial(recomputed, self._padded, use_reentrant=False) if self.training else self._padded
        clips = [run(wave, count) for wave, count in zip(waves, frames, strict=True)]
        return Packed(map(torch.cat, zip(*clips, strict=True)), frames)

    def prepare_finetuning(self, keep_layers: int | None) -> None:
        encoder = self.model.encoder
        for part in encoder.conv1, encoder.conv2, encoder.embed_positions:
            part.requires_grad_(False)
        self.prune_blocks(encoder.layers, keep_layers)

    def _padded(self, wave: Tensor, frames: int) -> list[Tensor]:
        window = F.pad(wave, (0, self.preprocessor.n_samples - len(wave)))
        return [states[:frames].clone() for states in self._layers([window])]

    def _layers(self, waves: Sequence[Tensor]) -> Iterator[Tensor]:
        encoder = self.model.encoder
        clips = [self._embed(wave) for wave in waves]
        states = F.dropout(torch.cat(clips), encoder.dropout, self.training)
        for block in encoder.layers:
            yield states
            states = self._block(block, states, [len(clip) for clip in clips])
        yield encoder.layer_norm(states)

    def _embed(self, wave: Tensor) -> Tensor:
        """The preprocessor's log-mel spectrum, computed on the device, then the convolutions."""
        encoder, hop = self.model.encoder, self.preprocessor.hop_length
        spectra = torch.stft(wave, len(self.window), hop, window=self.window, return_complex=True)[:, :-1]
        with torch.autocast(wave.device.type, enabled=False):
            mel = (self.filters @ spectra.abs().square()).clamp(min=1e-10).log10()
        mel = (mel.maximum(mel.max() - 8) + 4) / 4
        states = F.gelu(encoder.conv2(F.gelu(encoder.conv1(mel)))).T
        return states + encoder.embed_positions.weight[: len(states)]

    def _block(self, block: Any, states: Tensor, frames: list[int]) -> Tensor:
        """Linear layers see all clips' frames at once, and attention one clip at a time."""
        attention, normed = block.self_attn, block.self_attn_layer_norm(states)
        heads = (
            project(normed).unflatten(1, (attention.num_heads, -1)).transpose(0, 1)[None].split(frames, dim=2)
            for project in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        dropout = attention.dropout * self.training
        mixed = [
            F.scaled_dot_product_attention(q, k, v, None, dropout) for q, k, v in zip(*heads, strict=True)
        ]
        attended = attention.out_proj(torch.cat([clip[0].transpose(0, 1).flatten(1) for clip in mixed]))
        states = states + F.dropout(attended, block.dropout, self.training)
        inner = block.activation_fn(block.fc1(block.final_layer_norm(states)))
        inner = F.dropout(inner, block.activation_dropout, self.training)
        return states + F.dropout(block.fc2(inner), block.dropout, self.training)
