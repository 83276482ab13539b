"""The one way in which the harness seeds a plugin."""

import random

import numpy as np
import torch


def seed_all(seed: int) -> None:
    """Dropout draws on torch's global generator, transformers' masking on NumPy's, and a plugin on any."""
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
