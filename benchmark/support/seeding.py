"""The one way in which the harness seeds a plugin."""

import random

import numpy as np
import torch


def seed_all(seed: int) -> None:
    """Dropout draws on torch's global generator, transformers' masking on NumPy's, and a plugin on any."""
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def seed_at(*position: int) -> None:
    """Seeds by a place in a run, such as (seed, step), so that the draws there need none of those before."""
    seed_all(int(np.random.SeedSequence(position).generate_state(1)[0]))
