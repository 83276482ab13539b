"""Any transformers speech encoder, through its own forward pass, one clip at a time."""

import json
from pathlib import Path

from torch import Tensor

from benchmark import SAMPLE_RATE, UserError

from ._shared import hub
from ._shared.foreign import freeze_convolutions, shaped_like_last
from ._shared.hooks import refuse_bypassed
from ._shared.pretrained import Pretrained, unloadable


class TransformersEncoder(Pretrained):
    """Any transformers speech encoder, such as UniSpeech-SAT, SEW or w2v-BERT."""

    version = 1
    min_samples = 1600  # some front ends stack or pool several 25 ms windows

    def __init__(self, checkpoint: str, keep_layers: int | None = None, revision: str | None = None) -> None:
        super().__init__(checkpoint, keep_layers, revision)
        self.masks = getattr(self.model.config, "apply_spec_augment", False)
        if self.model.config.is_encoder_decoder:
            raise UserError(
                f"The checkpoint '{checkpoint}' is a {self.model.config.model_type} model, which has a "
                "decoder. 'hf' takes encoders. For Whisper, use the upstream 'whisper'."
            )
        if getattr(self.preprocessor, "sampling_rate", None) != SAMPLE_RATE:
            raise UserError(
                f"The checkpoint '{checkpoint}' does not take 16 kHz audio. Choose one that does."
            )

    @staticmethod
    def model_type_of(checkpoint: str, revision: str | None) -> str:
        """By which `benchmark enter` finds a checkpoint's family. It fetches no weights."""
        folder = Path(checkpoint) if Path(checkpoint).is_dir() else hub.config_folder(checkpoint, revision)
        try:
            return str(json.loads((folder / "config.json").read_bytes())["model_type"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise unloadable(checkpoint, error) from error

    def forward(self, wave: Tensor) -> list[Tensor]:
        refuse_bypassed(self.model)
        inputs = self.preprocessor(
            wave.cpu().numpy(), sampling_rate=SAMPLE_RATE, pad_to_multiple_of=None, return_tensors="pt"
        )
        config = self.model.config
        if self.masks:  # transformers raises on a clip shorter than one mask, whose frames last 20 ms
            config.apply_spec_augment = len(wave) > (config.mask_time_length + 2) * SAMPLE_RATE / 50
        output = self.model(**inputs.to(wave.device), output_hidden_states=not self.training)
        if self.masks:
            config.apply_spec_augment = True
        # LayerDrop leaves gaps in `hidden_states`, and the last of them lacks a pre-norm model's final norm.
        lower = [] if self.training else output.hidden_states[:-1]
        return shaped_like_last([*lower, output.last_hidden_state])

    def prepare_finetuning(self, keep_layers: int | None) -> None:
        freeze_convolutions(self.model)
        if keep_layers is None:
            return
        blocks = getattr(getattr(self.model, "encoder", self.model), "layers", None)
        if blocks is None:
            raise UserError(
                f"'{self.checkpoint}' can only be pruned as it loads: move keep_layers from finetune to the "
                "upstream."
            )
        self.prune_blocks(blocks, keep_layers)
