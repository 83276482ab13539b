"""The paper's four architectures with random weights, which need no network."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from benchmark_upstreams._shared.pretrained import quiet

_LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096}
_PRE_NORM = {"feat_extract_norm": "layer", "do_stable_layer_norm": True}
_ARCHITECTURES: dict[str, tuple[str, dict[str, Any]]] = {
    "wavlm": ("wavlm", _PRE_NORM),
    "wav2vec2": ("wav2vec2", {**_PRE_NORM, "conv_bias": True}),
    "hubert": ("hubert", {**_PRE_NORM, "conv_bias": True}),
    "data2vec": ("data2vec-audio", {}),
}
FAMILIES = tuple(_ARCHITECTURES)


def random_checkpoint(
    family: str,
    folder: Path,
    adjust: Callable[[Any], None] = lambda model: None,
    device: str = "cpu",
    **config: Any,
) -> Path:
    """Seeded, and at full size unless `config` says otherwise. A GPU draws other weights, and sooner."""
    from transformers import AutoConfig, AutoModel, Wav2Vec2FeatureExtractor

    model_type, settings = _ARCHITECTURES[family]
    with quiet(), torch.random.fork_rng(devices=[] if device == "cpu" else [device]), torch.device(device):
        (torch.default_generator if device == "cpu" else torch).manual_seed(FAMILIES.index(family))
        model = AutoModel.from_config(AutoConfig.for_model(model_type, **{**_LARGE, **settings, **config}))
        adjust(model)
        model.save_pretrained(folder)
        Wav2Vec2FeatureExtractor(return_attention_mask=True).save_pretrained(folder)
    return Path(folder)
