"""Models under test, and transformers' own answers for them."""

from functools import cache

import numpy as np
import pytest
import torch
from transformers import AutoFeatureExtractor, AutoModel

from benchmark.plugins import registry

CPU = torch.device("cpu")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
BASE = {"feat_extract_norm": "group", "do_stable_layer_norm": False}
NO_NOISE = dict.fromkeys(
    ["hidden_dropout", "activation_dropout", "attention_dropout", "feat_proj_dropout", "layerdrop"], 0.0
) | {"apply_spec_augment": False}


def upstream(family, folder, **options):
    return registry.load("upstream", family)(str(folder), **options)


@cache
def noise(*samples):
    """Each clip has its own level and offset, which shows whose statistics normalised it."""
    rng = np.random.default_rng(0)
    return [(rng.normal(0.02 * n, 0.1 / (n + 1), size)).astype(np.float32) for n, size in enumerate(samples)]


def tensors(waves, device=CPU):
    return [torch.from_numpy(wave).to(device) for wave in waves]


class Stock:
    """transformers, one clip at a time."""

    def __init__(self, checkpoint, **config):
        self.model = AutoModel.from_pretrained(checkpoint, **config)
        self.preprocessor = AutoFeatureExtractor.from_pretrained(checkpoint)

    def __call__(self, wave):
        values = self.preprocessor(wave, sampling_rate=16_000, return_tensors="pt").input_values
        out = self.model(values, output_hidden_states=True)
        return torch.cat([*out.hidden_states[:-1], out.last_hidden_state])


def error(ours, theirs):
    return ((ours.cpu() - theirs).norm() / theirs.norm()).item()
