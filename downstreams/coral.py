"""Deep CORAL (Sun and Saenko, 2016)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ._shared.head import Strength
from ._shared.matching import Matching, contrast


@dataclass
class Coral(Matching):
    """The regressor, with a penalty on the gap between the domains' hidden covariances."""

    version = 2

    strength: Strength = 30.0

    def distance(self, hidden: Tensor) -> Tensor:
        centred = torch.cat([x - x.mean(-2, keepdim=True) for x in hidden.chunk(2, -2)], -2)
        # Equal to the squared Frobenius distance over 4 * units ** 2, without a units x units matrix.
        return contrast((centred @ centred.mT / hidden.shape[-1]).square()) / 4
