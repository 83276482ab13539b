"""Maximum mean discrepancy with several Gaussian kernels (Long et al., 2015)."""

import torch
from torch import Tensor

from ._shared.matching import Matching, contrast

BANDWIDTHS = (0.5, 1.0, 2.0)  # times the batch's mean squared distance


class Mmd(Matching):
    """The regressor, with a penalty on the kernel distance between the domains' hidden features."""

    version = 2

    def distance(self, hidden: Tensor) -> Tensor:
        products = hidden @ hidden.mT
        norms = products.diagonal(dim1=-2, dim2=-1)
        squared = (norms[..., None] + norms[..., None, :] - 2 * products).clamp(min=0)
        relative = squared / (squared.mean((-2, -1), keepdim=True) + 1e-6)
        return contrast(torch.stack([torch.exp(-relative / width) for width in BANDWIDTHS]).mean(0))
