"""transformers' SpecAugment, for packed clips and drawn from torch's generator."""

from typing import Any

import torch
from torch import Tensor


def spec_augment(model: Any, hidden: Tensor, frames: list[int]) -> Tensor:
    config = model.config
    if not getattr(config, "apply_spec_augment", True):
        return hidden
    if config.mask_time_prob > 0:
        settings = config.mask_time_prob, config.mask_time_length, config.mask_time_min_masks
        masked = torch.cat([spans(count, *settings) for count in frames]).to(hidden.device, non_blocking=True)
        hidden = torch.where(masked[:, None], model.masked_spec_embed, hidden)
    if getattr(config, "mask_feature_prob", 0) > 0:
        least = getattr(config, "mask_feature_min_masks", 0)
        settings = config.mask_feature_prob, config.mask_feature_length, least
        masked = torch.cat([spans(hidden.shape[1], *settings).expand(count, -1) for count in frames])
        hidden = hidden.masked_fill(masked.to(hidden.device), 0)
    return hidden


def spans(size: int, share: float, length: int, least: int) -> Tensor:
    """A mask of spans with distinct starts. Nothing is masked where one span would not fit."""
    count = min(max(int(share * size / length + torch.rand(())), least), size // length)
    starts = torch.randperm(max(size - length + 1, 0))[:count]
    return torch.zeros(size, dtype=torch.bool).index_fill(
        0, (starts[:, None] + torch.arange(length)).flatten(), True
    )
