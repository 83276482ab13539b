"""Tiny random checkpoints with the architectures of the paper's four."""

from pathlib import Path

import torch

from tests.random_models import FAMILIES, random_checkpoint

__all__ = ["BF16_SAFE", "FAMILIES", "tiny_checkpoint"]

TINY = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 64,
    "conv_dim": (16,) * 7,
    "num_conv_pos_embedding_groups": 4,
    "initializer_range": 0.1,
}
# On Intel's AMX, torch 2.11's own bf16 convolution is wrong with TINY's 8 channels a group and many taps.
BF16_SAFE = {"num_conv_pos_embedding_groups": 2}


def tiny_checkpoint(family: str, folder: Path, **config) -> Path:
    """`family` is wavlm, wav2vec2, hubert or data2vec. `config` overrides transformers' settings."""
    return random_checkpoint(family, folder, adjust=_move_off_defaults, **{**TINY, **config})


def _move_off_defaults(model):
    """Biases start at 0 and gains at 1, which would hide a forward pass that forgot them."""
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point() and (tensor.ndim == 1 or "gru_rel_pos_const" in name):
            tensor += 0.1 * torch.randn_like(tensor)
