"""The encoder of Whisper (Radford et al. 2023), pooled over real frames only."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint as recomputed

from benchmark import Packed

from ._packed.attention import Batched
from ._shared.pretrained import Pretrained

_GPU_WINDOWS = 16  # at a time, which fills it


class Whisper(Pretrained):
    """Whisper's encoder. It was trained on 30 s windows; `pad: false` trades a little accuracy for speed."""

    version = 1
    model_types = ("whisper",)
    depth_key = "encoder_layers"

    def __init__(
        self,
        checkpoint: str = "openai/whisper-small",
        keep_layers: int | None = None,
        pad: bool = True,
        revision: str | None = None,
    ) -> None:
        super().__init__(checkpoint, keep_layers, revision)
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
        if not self.pad:
            return Packed(self._layers(waves), self._frames(waves))
        # Batches are budgeted by real audio, so training keeps the activations of one group at a time.
        run = partial(recomputed, self._padded, use_reentrant=False) if self.training else self._padded
        return Packed(map(torch.cat, zip(*map(run, _groups(waves)), strict=True)), self._frames(waves))

    def prepare_finetuning(self, keep_layers: int | None) -> None:
        encoder = self.model.encoder
        for part in encoder.conv1, encoder.conv2, encoder.embed_positions:
            part.requires_grad_(False)
        self.prune_blocks(encoder.layers, keep_layers)

    def _frames(self, waves: Sequence[Tensor]) -> list[int]:
        return [(len(wave) // self.preprocessor.hop_length + 1) // 2 for wave in waves]

    def _padded(self, waves: Sequence[Tensor]) -> list[Tensor]:
        windows = [F.pad(wave, (0, self.preprocessor.n_samples - len(wave))) for wave in waves]
        rows = _real_rows(self._frames(waves), self._frames(windows)[0], waves[0].device)
        return [states.index_select(0, rows) for states in self._layers(windows)]

    def _layers(self, waves: Sequence[Tensor]) -> Iterator[Tensor]:
        encoder = self.model.encoder
        states = F.dropout(torch.cat(list(map(self._embed, _groups(waves)))), encoder.dropout, self.training)
        clips = Batched(self._frames(waves), None, states.device)
        for block in encoder.layers:
            yield states
            states = self._block(block, states, clips)
        yield encoder.layer_norm(states)

    def _embed(self, waves: Sequence[Tensor]) -> Tensor:
        """The preprocessor's log-mel spectrum, computed on the device, then the convolutions."""
        encoder, hop, size = self.model.encoder, self.preprocessor.hop_length, len(self.window)
        mirrored = [F.pad(wave[None], (size // 2, size // 2), "reflect")[0] for wave in waves]
        audio = pad_sequence(mirrored, batch_first=True)
        spectra = torch.stft(audio, size, hop, window=self.window, center=False, return_complex=True)[
            ..., :-1
        ]
        with torch.autocast(audio.device.type, enabled=False):
            mel = (self.filters @ spectra.abs().square()).clamp(min=1e-10).log10()
        # Past its end, a clip must hold the zeros that the convolutions would pad it with alone.
        steps = torch.tensor([len(wave) // hop for wave in waves]).to(audio.device, non_blocking=True)
        spare = torch.arange(mel.shape[-1], device=audio.device) >= steps[:, None, None]
        loudest = mel.masked_fill(spare, -torch.inf).amax((1, 2), keepdim=True)
        mel = ((mel.maximum(loudest - 8) + 4) / 4).masked_fill(spare, 0)
        states = F.gelu(encoder.conv2(F.gelu(encoder.conv1(mel)).masked_fill(spare, 0))).mT.contiguous()
        states = states + encoder.embed_positions.weight[: states.shape[1]]
        return states.flatten(0, 1)[_real_rows(self._frames(waves), states.shape[1], audio.device)]

    def _block(self, block: Any, states: Tensor, clips: Batched) -> Tensor:
        attended = self._attend(block.self_attn, block.self_attn_layer_norm(states), clips)
        states = states + F.dropout(block.self_attn.out_proj(attended), block.dropout, self.training)
        inner = block.activation_fn(block.fc1(block.final_layer_norm(states)))
        inner = F.dropout(inner, block.activation_dropout, self.training)
        return states + F.dropout(block.fc2(inner), block.dropout, self.training)

    def _attend(self, attention: Any, x: Tensor, clips: Batched) -> Tensor:
        """A GPU takes one product and one kernel for all clips. A CPU attends one clip at a time."""
        q, k, v = attention.q_proj, attention.k_proj, attention.v_proj
        dropout, count = attention.dropout * self.training, attention.num_heads
        if not x.is_cpu:
            bias = torch.cat([q.bias, torch.zeros_like(q.bias), v.bias])
            qkv = F.linear(x, torch.cat([q.weight, k.weight, v.weight]), bias)
            return clips(qkv.unflatten(1, (3, count, -1)), None, dropout).flatten(1)
        heads = (
            p(x).unflatten(1, (count, -1)).transpose(0, 1)[None].split(clips.frames, 2) for p in (q, k, v)
        )
        mixed = map(partial(F.scaled_dot_product_attention, dropout_p=dropout), *heads)
        return torch.cat([clip[0].transpose(0, 1).flatten(1) for clip in mixed])


def _groups(waves: Sequence[Tensor]) -> list[Sequence[Tensor]]:
    """A CPU takes each clip alone, so that its rounding does not depend on the others."""
    size = 1 if waves[0].is_cpu else _GPU_WINDOWS
    return [waves[first : first + size] for first in range(0, len(waves), size)]


def _real_rows(frames: list[int], padded: int, device: torch.device) -> Tensor:
    """Where the clips' own frames lie, when each has been padded to the same length."""
    real = np.arange(padded) < np.array(frames)[:, None]
    return torch.from_numpy(np.flatnonzero(real)).to(device, non_blocking=True)
