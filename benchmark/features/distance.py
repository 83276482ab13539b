"""A label-free measure of how far a target lies from the source."""

import torch
from torch import Tensor


def domain_distance(source: Tensor, target: Tensor) -> float:
    """The normalised energy distance of standardised features: about 0 if alike, and at most 1."""
    both = torch.cat([source, target]).double()
    source, target = ((both - both.mean(0)) / both.std(0).clamp(min=1e-8)).split([len(source), len(target)])
    across = torch.cdist(source, target).mean()
    within = sum(torch.cdist(x, x).sum() / max(len(x) * (len(x) - 1), 1) for x in (source, target)) / 2
    return float(((across - within) / across.clamp(min=1e-12)).clamp(min=0))
