"""The encoder that WavLM, wav2vec 2.0, HuBERT and data2vec share.

It runs the modules that transformers loaded over all clips' frames at once, with no padding.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmark import SAMPLE_RATE, Packed, UserError

from . import attention as packed_attention
from .cnn import embed_positions, encode_waves, hop_and_window, standardise
from .kernels import dropout
from .model import PackedModel, overridden
from .products import Products, trains
from .spec_augment import spec_augment


class PackedEncoder(PackedModel):
    def __init__(self, checkpoint: str, keep_layers: int | None = None, revision: str | None = None) -> None:
        super().__init__(checkpoint, keep_layers, revision)
        config = self.model.config
        if getattr(config, "add_adapter", False):
            raise UserError(
                f"The checkpoint '{checkpoint}' ends in an adapter. Use the upstream 'hf' for it."
            )
        if self.preprocessor.sampling_rate != SAMPLE_RATE:
            raise UserError(f"The checkpoint '{checkpoint}' is not for 16 kHz audio. Choose one that is.")
        self.hop, self.min_samples = hop_and_window(config)
        self.model.feature_extractor._requires_grad = False  # or transformers backpropagates to the wave
        self.pre_norm = type(self.model.encoder).__name__.endswith("StableLayerNorm")
        self._require_agreement()

    def default_preprocessor(self) -> Any:
        return self.transformers_class("Wav2Vec2FeatureExtractor")(do_normalize=True)

    def prepare_finetuning(self, keep_layers: int | None) -> None:
        self.model.feature_extractor.requires_grad_(False)
        self.prune_blocks(self.model.encoder.layers, keep_layers)

    def int8_plans(self, formats: list[str]) -> list[list[str]]:
        """The lowest blocks, since the higher ones amplify rounding more."""
        blocks = len(formats) - 1
        counts = [blocks - 1, blocks // 2]
        if formats[-1] != "fp32" or "bf16" not in formats:  # or the last block can't even bear bf16
            counts.insert(0, blocks)
        return [[formats[0], *["int8"] * count, *formats[count + 1 :]] for count in counts if count]

    def forward_onnx(self, wave: Tensor) -> list[Tensor]:
        (wave,) = standardise([wave]) if self.preprocessor.do_normalize else [wave]
        output = self.model(wave[None], output_hidden_states=True)
        return [states[0] for states in (*output.hidden_states[:-1], output.last_hidden_state)]

    def _stock_output(self, wave: Tensor) -> Any:
        config, samples = self.model.config, self._long_enough(wave).cpu().numpy()
        inputs = self.preprocessor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        # transformers raises on a clip shorter than one mask.
        masked_share = config.mask_time_prob if self._frames(wave) >= config.mask_time_length else 0.0
        with overridden(config, "mask_time_prob", masked_share):
            return self.model(inputs.input_values.to(wave.device), output_hidden_states=True)

    def _long_enough(self, wave: Tensor) -> Tensor:
        return wave if len(wave) >= self.min_samples else F.pad(wave, (0, self.min_samples - len(wave)))

    def _frames(self, wave: Tensor) -> int:
        return max(len(wave) - self.min_samples, 0) // self.hop + 1

    def _encode(self, waves: Sequence[Tensor], products: list[Products]) -> Packed:
        waves = [self._long_enough(wave) for wave in waves]
        if self.preprocessor.do_normalize:
            waves = standardise(waves)
        frames = [self._frames(wave) for wave in waves]
        return Packed(self._layers(waves, frames, products), frames)

    def _layers(
        self, waves: Sequence[Tensor], frames: list[int], products: list[Products]
    ) -> Iterator[Tensor]:
        encoder, device = self.model.encoder, waves[0].device
        # Entered afresh for each layer, so that it never reaches the caller's code between two.
        no_autocast = torch.autocast(device.type, enabled=False)
        with no_autocast:
            first = encoder.layers[0].attention
            relative = hasattr(first, "rel_attn_embed")
            bias = packed_attention.position_bias(first, max(frames)) if relative else None
            hidden = self._embed(waves, frames, products[0])
        attend = packed_attention.for_device(device)(frames, bias, device)
        for index, block in enumerate(encoder.layers):
            yield hidden
            droppable = self.training and not (relative and index == 0)
            if not (droppable and torch.rand(()) < self.model.config.layerdrop):
                with no_autocast:
                    hidden = self._block(block, hidden, attend, products[index + 1].over(frames))
        yield encoder.layer_norm(hidden.float()) if self.pre_norm else hidden

    def _embed(self, waves: Sequence[Tensor], frames: list[int], products: Products) -> Tensor:
        model, projection = self.model, self.model.feature_projection
        with torch.set_grad_enabled(trains(model.feature_extractor) and torch.is_grad_enabled()):
            hidden = encode_waves(model, waves, frames, products)
        if hasattr(projection, "layer_norm"):
            hidden = products.norm(hidden, projection.layer_norm)
        hidden = self._drop(projection.dropout, products.linear(hidden, projection.projection, widen=True))
        if self.training:
            hidden = spec_augment(model, hidden, frames)
        hidden = hidden + embed_positions(model.encoder.pos_conv_embed, hidden, frames, products)
        return self._drop(
            model.encoder.dropout,
            hidden if self.pre_norm else products.norm(hidden, model.encoder.layer_norm),
        )

    def _block(
        self, block: Any, hidden: Tensor, attend: packed_attention.ClipByClip, products: Products
    ) -> Tensor:
        def attention(x: Tensor) -> Tensor:
            module = block.attention
            qkv, offset = products.attention_inputs(x, module)
            gate = None if attend.bias is None else packed_attention.position_gate(module, x, attend.frames)
            x = attend(qkv, gate, module.dropout * self.training).flatten(1)
            x = x if offset is None else x.float().add_(offset)
            return self._drop(block.dropout, products.linear(x, module.out_proj, widen=not self.training))

        def feed_forward(x: Tensor) -> Tensor:
            module = block.feed_forward
            x = products.linear(x, module.intermediate_dense, activation=module.intermediate_act_fn)
            x = products.linear(
                self._drop(module.intermediate_dropout, x), module.output_dense, widen=not self.training
            )
            return self._drop(module.output_dropout, x)

        hidden = hidden.to(products.wide)
        if not self.pre_norm:
            hidden = products.norm(hidden + attention(hidden), block.layer_norm)
            return products.norm(hidden + feed_forward(hidden), block.final_layer_norm)
        hidden = hidden + attention(products.norm(hidden, block.layer_norm))
        hidden = hidden + feed_forward(products.norm(hidden, block.final_layer_norm))
        adapter = getattr(block, "adapter_layer", None)
        return hidden if adapter is None else hidden + adapter(hidden.float())

    def _drop(self, module: Any, x: Tensor) -> Tensor:
        return dropout(x, module.p * self.training)
