"""The encoder of Whisper (Radford et al. 2023), pooled over real frames only."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint as recomputed

from benchmark import SAMPLE_RATE, Packed

from ._packed.attention import Batched, ClipByClip, HeadByHead
from ._packed.kernels import dropout
from ._packed.model import PackedModel, autocast_dtype, overridden, probing
from ._packed.products import Products, joined, trains
from ._shared.hooks import refuse_hooks

_GPU_WINDOWS = 16  # at a time, which fills it
_SURGE = 6  # a layer's peak over that of the layer below: 13 to 44 in one block, and under 4 in the others
_INT8_BEFORE_SURGE = 4  # blocks; with six, whisper-small's last layer is 10% off on TESS
_DEEPEST_TRIED = 12  # blocks of the largest model for which that was checked on real speech


class _Part(NamedTuple):
    """Frames that a block computes in one precision."""

    rows: slice
    products: Products
    attend: ClipByClip


class Whisper(PackedModel):
    """Whisper's encoder. It was trained on 30 s windows; `pad: false` trades a little accuracy for speed."""

    version = 1
    model_types = ("whisper",)
    depth_key = "encoder_layers"
    centred = False  # its frames have no large part in common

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
        self._most_padding = self.preprocessor.n_samples
        self.max_seconds = self.preprocessor.chunk_length
        self.filters = nn.Buffer(torch.tensor(self.preprocessor.mel_filters).float(), persistent=False)
        self.window = nn.Buffer(torch.hann_window(self.preprocessor.n_fft), persistent=False)
        self.gelu = self.transformers_class("activations").GELUActivation()
        self._fragile_stages = 1
        self._require_agreement()
        self._fragile_stages = self._stages_up_to_surge()

    def model_class(self, config: Any) -> Any:
        config.decoder_layers = 0  # never run, so not worth building
        return super().model_class(config)

    def uses(self, weight: str) -> bool:
        return weight.startswith("encoder.")

    def prepare_finetuning(self, keep_layers: int | None) -> None:
        encoder = self.model.encoder
        for part in encoder.conv1, encoder.conv2, encoder.embed_positions:
            part.requires_grad_(False)
        self.prune_blocks(encoder.layers, keep_layers)

    def abridged(self) -> AbstractContextManager[Any]:
        """Whole windows would make the probes of precision take as long as a small corpus."""
        return overridden(self, "_most_padding", SAMPLE_RATE)

    def int8_plans(self, formats: list[str]) -> list[list[str]]:
        """The surge amplifies the rounding of the blocks up to it, and the final norm that of the last.

        Both do so by more on some real speech than on the probes, which therefore can't decide alone.
        """
        fragile, low = self._fragile_stages, formats[-1]
        early = _INT8_BEFORE_SURGE if len(formats) - 1 <= _DEEPEST_TRIED else 0
        return [
            ["fp32"] * first + ["int8"] * (len(formats) - first - 1) + [low]
            for first in (max(2, fragile - early), fragile)
            if first < len(formats) - 1
        ]

    def _dtypes(self, device: torch.device) -> list[torch.dtype]:
        """A plan's fp32 is only for the real frames."""
        planned = [autocast_dtype(device) if each == torch.float32 else each for each in self._plan(device)]
        return planned or super()._dtypes(device)

    def _packed(self, waves: Sequence[Tensor], products: list[Products]) -> Packed:
        if not self.pad:
            return self._encode(waves, products)

        def layers(group: Sequence[Tensor]) -> Iterable[Tensor]:
            if not self.training:
                return self._padded(group, products)
            # Batches are budgeted by real audio, so training keeps the activations of one group at a time.
            # The group must be an argument, or torch would not repeat a GPU's dropout when it recomputes.
            return recomputed(lambda clips: list(self._padded(clips, products)), group, use_reentrant=False)

        return Packed(map(torch.cat, zip(*map(layers, _groups(waves)), strict=True)), self._frames(waves))

    def forward_onnx(self, wave: Tensor) -> list[Tensor]:
        """transformers' modules, called in turn because its encoder takes only whole windows."""
        encoder, (frames,) = self.model.encoder, self._frames([wave])
        if self.pad:
            wave = F.pad(wave, (0, self.preprocessor.n_samples))[: self.preprocessor.n_samples]
        mel = self._log_mel([wave])
        states = self.gelu(encoder.conv2(self.gelu(encoder.conv1(_scaled(mel, mel.max()).mT)))).mT
        layers = [states + encoder.embed_positions(torch.arange(states.shape[1]))]
        for block in encoder.layers:  # which gives a tuple in older releases of transformers
            layers.append(block(layers[-1], None)[0].reshape_as(states))
        layers[-1] = encoder.layer_norm(layers[-1])
        return [layer[0, torch.arange(frames)] for layer in layers]

    def _encode(self, waves: Sequence[Tensor], products: list[Products]) -> Packed:
        return Packed(self._layers(waves, products), self._frames(waves))

    def _stock_layers(self, wave: Tensor) -> list[Tensor]:
        refuse_hooks(self.model, "Whisper's `model`")
        if not self.pad:
            return super()._stock_layers(wave)
        (frames,), whole = self._frames([wave]), super()._stock_layers

        def real(window: Tensor) -> list[Tensor]:
            return [layer[:frames].clone() for layer in whole(window)]  # a view would hold the padding

        (window,) = self._windows([wave])
        return recomputed(real, window, use_reentrant=False) if self.training else real(window)

    def _stock_output(self, wave: Tensor) -> Any:
        """transformers takes only whole windows, so its window is shortened to the clip."""
        encoder, (frames,) = self.model.encoder, self._frames([wave])
        with torch.autocast("cpu", enabled=False):
            inputs = self.preprocessor(
                wave.cpu().numpy(), sampling_rate=SAMPLE_RATE, padding=True, return_tensors="pt"
            )
        mel = inputs.input_features.to(wave.device)
        with (
            overridden(encoder.config, "max_source_positions", mel.shape[-1] / 2),  # the count may be odd
            overridden(encoder.embed_positions, "num_embeddings", frames),
        ):
            return encoder(mel, output_hidden_states=True)

    def _stages_up_to_surge(self) -> int:
        """In one block a few silent frames grow many times over, and so does all rounding up to there."""
        with probing():
            silence = torch.zeros(min(2 * SAMPLE_RATE, self.preprocessor.n_samples))
            *layers, _ = self._layers([silence], self._products(silence.device))
        peaks = [float(layer.abs().max()) for layer in layers]
        return 1 + max((n for n in range(1, len(peaks)) if peaks[n] > _SURGE * peaks[n - 1]), default=0)

    def _for_real_frames(self, products: list[Products], device: torch.device) -> list[Products]:
        """Extraction keeps bf16 from them in the fragile stages. The padding can bear it."""
        planned = len([*takewhile(lambda dtype: dtype == torch.float32, self._plan(device))])
        fragile = 0 if self.training else planned or self._fragile_stages
        return [each.exact or each for each in products[:fragile]] + products[fragile:]

    def _frames(self, waves: Sequence[Tensor]) -> list[int]:
        return [(wave.shape[0] // self.preprocessor.hop_length + 1) // 2 for wave in waves]

    def _windows(self, waves: Sequence[Tensor]) -> list[Tensor]:
        size = min(self.preprocessor.n_samples, max(map(len, waves)) + self._most_padding)
        return [F.pad(wave, (0, size - len(wave))) for wave in waves]

    def _padded(self, waves: Sequence[Tensor], products: list[Products]) -> Iterator[Tensor]:
        windows = self._windows(waves)
        rows = _real_rows(self._frames(waves), self._frames(windows)[0], waves[0].device)
        alone = len(waves) == 1 and waves[0].is_cpu and len(rows) < self._frames(windows)[0]
        layers = self._layers(windows, products, len(rows) if alone else None)
        return (states.index_select(0, rows) for states in layers)

    def _layers(
        self, waves: Sequence[Tensor], products: list[Products], real: int | None = None
    ) -> Iterator[Tensor]:
        """If only the `real` first frames of one window are wanted, the last layer has just those."""
        encoder, frames, device = self.model.encoder, self._frames(waves), waves[0].device
        precise = self._for_real_frames(products, device)
        # Entered afresh for each layer, so that it never reaches the caller's code between two.
        no_autocast = torch.autocast(device.type, enabled=False)
        front_trains = trains(encoder.conv1, encoder.conv2, encoder.embed_positions)
        with no_autocast, torch.set_grad_enabled(front_trains and torch.is_grad_enabled()):
            states = torch.cat([self._embed(group, precise[0]) for group in _groups(waves)])
        states = dropout(states, encoder.dropout * self.training)
        whole = HeadByHead(frames, device) if device.type == "cpu" else Batched(frames, None, device)
        for stage, block in enumerate(encoder.layers, 1):
            yield states
            # A window's padding is so unlike its real frames that it counts as another clip.
            sizes = [real, frames[0] - real] if real else frames
            parts, last = (
                [_Part(slice(None), precise[stage].over(sizes), whole)],
                stage == len(encoder.layers),
            )
            if real and (last or precise[stage] is not products[stage]):
                split = zip(
                    (slice(real), slice(real, None)), (precise[stage], products[stage]), sizes, strict=True
                )
                parts = [
                    _Part(rows, its.over([n]), HeadByHead(frames, device, rows)) for rows, its, n in split
                ]
            with no_autocast:
                states = self._block(block, states, parts, parts[:1] if last else parts)
        yield encoder.layer_norm(states.float())

    def _log_mel(self, waves: Sequence[Tensor]) -> Tensor:
        """The preprocessor's spectrum, computed on the device, as (clips, steps, bands)."""
        hop, size = self.preprocessor.hop_length, len(self.window)
        mirrored = [F.pad(wave[None], (size // 2, size // 2), "reflect")[0] for wave in waves]
        audio = pad_sequence(mirrored, batch_first=True) if len(waves) > 1 else mirrored[0][None]
        spectra = torch.stft(audio, size, hop, window=self.window, center=False, return_complex=True)
        power = spectra.real.square() + spectra.imag.square()
        return (power.mT[:, :-1] @ self.filters).clamp(min=1e-10).log10()

    def _embed(self, waves: Sequence[Tensor], products: Products) -> Tensor:
        """The log-mel spectrum, then the convolutions."""
        encoder, hop, mel = self.model.encoder, self.preprocessor.hop_length, self._log_mel(waves)
        # Past its end, a clip must hold the zeros that the convolutions would pad it with alone.
        steps = torch.tensor([len(wave) // hop for wave in waves]).to(mel.device, non_blocking=True)
        spare = torch.arange(mel.shape[1], device=mel.device)[:, None] >= steps[:, None, None]
        states = _scaled(mel, mel.masked_fill(spare, -torch.inf).amax((1, 2), keepdim=True))
        for conv in encoder.conv1, encoder.conv2:
            patches = F.pad(states.masked_fill(spare, 0), (0, 0, 1, 1)).unfold(1, 3, conv.stride[0]).mT
            states = products.linear(patches.flatten(2).flatten(0, 1), conv, activation=self.gelu)
            states = states.unflatten(0, (len(waves), -1))
        states = states + encoder.embed_positions.weight[: states.shape[1]]
        return states.flatten(0, 1)[_real_rows(self._frames(waves), states.shape[1], mel.device)]

    def _block(self, block: Any, states: Tensor, parts: list[_Part], wanted: list[_Part]) -> Tensor:
        """The `wanted` parts' output. They attend to all `parts`."""
        attention, states = block.self_attn, states.to(parts[0].products.wide)
        qkv = [
            products.attention_inputs(products.norm(states[rows], block.self_attn_layer_norm), attention)[0]
            for rows, products, _ in parts
        ]

        def output(part: _Part) -> Tensor:
            products, training = part.products, self.training
            x = part.attend(joined([x.to(products.dtype) for x in qkv]), None, attention.dropout * training)
            x = products.linear(x.flatten(1), attention.out_proj)
            attended = states[part.rows] + dropout(x, block.dropout * training)
            x = products.norm(attended, block.final_layer_norm)
            x = dropout(
                products.linear(x, block.fc1, block.activation_fn), block.activation_dropout * training
            )
            return attended + dropout(products.linear(x, block.fc2), block.dropout * training)

        return joined(list(map(output, wanted)))


def _scaled(mel: Tensor, loudest: Tensor) -> Tensor:
    return (mel.maximum(loudest - 8) + 4) / 4


def _groups(waves: Sequence[Tensor]) -> list[Sequence[Tensor]]:
    """A CPU takes each clip alone, so that its rounding does not depend on the others."""
    size = 1 if waves[0].is_cpu else _GPU_WINDOWS
    return [waves[first : first + size] for first in range(0, len(waves), size)]


def _real_rows(frames: list[int], padded: int, device: torch.device) -> Tensor:
    """Where the clips' own frames lie, when each has been padded to the same length."""
    real = np.arange(padded) < np.array(frames)[:, None]
    return torch.from_numpy(np.flatnonzero(real)).to(device, non_blocking=True)
