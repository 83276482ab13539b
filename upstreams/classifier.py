"""A transformers audio classifier or regressor with its own head, as `models:` scores it."""

import json
import re
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

import soxr
import torch
from torch import Tensor, nn

from benchmark import SAMPLE_RATE, LabelSpace, Packed, UserError

from ._packed.encoder import PackedEncoder
from ._shared import hub
from ._shared.pretrained import Pretrained, quiet, unloadable

_PACKED_TYPES = ("wav2vec2", "hubert", "wavlm", "data2vec-audio")
# What audEERING's checkpoint calls its class, and what its model card does.
_TANH_HEADS = ("ForSpeechClassification", "EmotionModel")
_AST_FRAME_SECONDS = 0.01
_SUMS_BEFORE_NORM = 5, 16  # since this release of transformers, the last hidden state lacks the final norm


class Classifier(Pretrained):
    """The outputs of a transformers audio classifier's own head, as one frame."""

    version = 3
    min_samples = 1600  # some front ends stack or pool several 25 ms windows

    def __init__(self, checkpoint: str, revision: str | None = None) -> None:
        super().__init__(checkpoint, None, revision)
        self.max_seconds = min(self.max_seconds, self._seconds_heard())
        self.packed = self._packed_encoder()
        if self.packed is not None:
            setattr(self.model, self.model.base_model_prefix, self.packed.model)  # one copy of the weights
            self.min_samples = self.packed.min_samples
        elif _has_sum_and_final_norm(self.model.config) and _trained_after_norm(self.model.config):
            self.model.base_model.register_forward_hook(_end_on_output)

    @classmethod
    def outputs(cls, checkpoint: str, revision: str | None = None) -> LabelSpace:
        """Their names, in order. It needs no weights."""
        config = _config(checkpoint, revision)
        _model_class(config, checkpoint)
        names = tuple(str(name) for _, name in sorted(config.id2label.items()))
        return LabelSpace(names, ()) if config.problem_type == "regression" else LabelSpace((), names)

    @classmethod
    def download(cls, **options: Any) -> None:
        cls.outputs(**options)  # which refuses most of what can't be run
        super().download(**options)

    def model_class(self, config: Any) -> Any:
        return _model_class(config, self.checkpoint)

    def check_weights(self, lacking: list[str], unused: list[str]) -> None:
        if unused:
            raise _cannot_run(self.checkpoint, f"it has weights that would go unused, such as {unused[0]}")
        if lacking:
            raise _cannot_run(self.checkpoint, f"it lacks {lacking[0]}, or has that weight in another shape")

    def forward(self, wave: Tensor) -> Tensor:
        """By transformers' own forward pass."""
        samples, rate = wave.cpu().numpy(), self.preprocessor.sampling_rate
        if rate != SAMPLE_RATE:
            samples = soxr.resample(samples, SAMPLE_RATE, rate)
        with torch.autocast("cpu", enabled=False):
            inputs = self.preprocessor(samples, sampling_rate=rate, return_tensors="pt")
        return torch.as_tensor(self.model(**inputs.to(wave.device), return_dict=True).logits)

    def forward_batch(self, waves: Sequence[Tensor]) -> Packed:
        if self.packed is None:
            return super().forward_batch(waves)
        layers, frames = self.packed.forward_batch(waves)
        # All that these heads do before their mean over time is linear, so the mean can come first.
        means = torch.stack(
            [torch.stack([c.mean(0) for c in layer.float().split(frames)]) for layer in layers]
        )
        with torch.autocast(means.device.type, enabled=False):
            pooled = means[-1]
            if self.model.config.use_weighted_layer_sum:
                pooled = torch.tensordot(self.model.layer_weights.softmax(0), means, dims=1)
            return Packed([self.model.classifier(self.model.projector(pooled))], [1] * len(waves))

    def stages(self) -> int:
        return 0 if self.packed is None else self.packed.stages()

    def in_float32(self, stages: Sequence[int]) -> AbstractContextManager[None]:
        return nullcontext() if self.packed is None else self.packed.in_float32(stages)

    def _seconds_heard(self) -> float:
        """Whisper's and AST's feature extractors drop the rest of a longer clip."""
        if self.model.config.model_type == "audio-spectrogram-transformer":
            return float(self.preprocessor.max_length * _AST_FRAME_SECONDS)
        return float(getattr(self.preprocessor, "chunk_length", self.max_seconds))

    def _packed_encoder(self) -> PackedEncoder | None:
        config = self.model.config
        if config.model_type not in _PACKED_TYPES:
            return None
        if _has_sum_and_final_norm(config) and not _trained_after_norm(config):
            return None  # our last layer has had that norm
        with suppress(UserError):  # it refuses what it can't compute as transformers does
            return PackedEncoder(str(self.folder))
        return None


def _has_sum_and_final_norm(config: Any) -> bool:
    ends_in_norm = getattr(config, "do_stable_layer_norm", False) or config.model_type == "wav2vec2-conformer"
    return bool(ends_in_norm and getattr(config, "use_weighted_layer_sum", False))


def _trained_after_norm(config: Any) -> bool:
    """Whether its weighted sum learnt on the final norm's output. That follows the release that saved it."""
    if (stated := getattr(config, "tie_last_hidden_states", None)) is not None:
        return bool(stated)
    release = tuple(map(int, re.findall(r"\d+", config.transformers_version or "")))
    return release < _SUMS_BEFORE_NORM


def _end_on_output(encoder: nn.Module, inputs: Any, output: Any) -> None:
    output.hidden_states = (*output.hidden_states[:-1], output.last_hidden_state)


def _config(checkpoint: str, revision: str | None) -> Any:
    from transformers.models.auto.modeling_auto import MODEL_FOR_AUDIO_CLASSIFICATION_MAPPING_NAMES

    try:
        folder = Path(checkpoint) if Path(checkpoint).is_dir() else hub.config_folder(checkpoint, revision)
        kind = json.loads((folder / "config.json").read_bytes()).get("model_type")
        if kind not in MODEL_FOR_AUDIO_CLASSIFICATION_MAPPING_NAMES:
            stated = f"the model_type '{kind}'" if kind else "no model_type"
            raise _cannot_run(checkpoint, f"its config.json has {stated}")
        with quiet():
            return Pretrained.transformers_class("AutoConfig").from_pretrained(
                folder, trust_remote_code=False
            )
    except (FileNotFoundError, hub.NoSuchFile):
        raise _cannot_run(checkpoint, "it has no config.json") from None
    except UserError:
        raise
    except Exception as error:
        raise unloadable(checkpoint, error) from error


def _model_class(config: Any, checkpoint: str) -> Any:
    """Refuses any other head: its weights would be random, or be used in another way than they learnt."""
    if "AutoModelForAudioClassification" in getattr(config, "auto_map", {}):
        raise _cannot_run(checkpoint, "it needs its own code")
    stock = Pretrained.transformers_class("MODEL_FOR_AUDIO_CLASSIFICATION_MAPPING")[type(config)]
    saved_as = (config.architectures or [stock.__name__])[0]
    if saved_as == stock.__name__:
        return stock
    if not (saved_as.endswith(_TANH_HEADS) and config.model_type in _PACKED_TYPES):
        raise _cannot_run(checkpoint, f"it was saved as a {saved_as}")
    if (pooling := getattr(config, "pooling_mode", "mean")) != "mean":
        raise _cannot_run(checkpoint, f"it pools its frames by '{pooling}'")
    return _with_tanh_head(stock)


def _cannot_run(checkpoint: str, reason: str) -> UserError:
    return UserError(
        f"The checkpoint '{checkpoint}' can't be run, since {reason}. Only transformers' own audio "
        "classifiers and audEERING's layout can. Predict with its makers' code, and save a table with the "
        "columns upstream, strategy, corpus and id, and emotion_pred or an attribute's, such as "
        "arousal_pred. Then enter it beside a run: `benchmark report RUN TABLE`."
    )


def _with_tanh_head(stock: Any) -> Any:
    """audEERING's layout: the last layer's mean over time goes through one hidden layer."""

    class EmotionModel(stock):
        def __init__(self, config: Any) -> None:
            config.use_weighted_layer_sum = False
            super().__init__(config)
            width = config.hidden_size
            self.projector = nn.Identity()
            self.classifier = nn.Sequential(
                OrderedDict(
                    dense=nn.Linear(width, width),
                    tanh=nn.Tanh(),
                    out_proj=nn.Linear(width, config.num_labels),
                )
            )

    return EmotionModel
