"""A model is refused when transformers computes something other than our forward pass does."""

import pytest
import torch
from transformers.models.hubert import modeling_hubert
from transformers.models.whisper import feature_extraction_whisper, modeling_whisper

from benchmark import UserError
from tests.tiny import tiny_checkpoint
from tests.upstreams.checkpoints import tiny_whisper
from tests.upstreams.reference import upstream


def checkpoint(family, folder):
    return tiny_whisper(folder) if family == "whisper" else tiny_checkpoint(family, folder)


def scaled(output):
    """In transformers 5.0, Whisper's blocks return a tuple."""
    return (1.5 * output[0], *output[1:]) if isinstance(output, tuple) else 1.5 * output


@pytest.mark.parametrize(
    ("family", "owner", "method", "layer"),
    [
        ("hubert", modeling_hubert.HubertFeedForward, "forward", 1),
        ("hubert", modeling_hubert.HubertFeatureProjection, "forward", 0),
        ("whisper", modeling_whisper.WhisperEncoderLayer, "forward", 1),
        ("whisper", feature_extraction_whisper.WhisperFeatureExtractor, "_torch_extract_fbank_features", 0),
    ],
)
def test_a_change_in_transformers_is_refused(family, owner, method, layer, tmp_path, monkeypatch):
    folder, original = checkpoint(family, tmp_path), getattr(owner, method)
    upstream(family, folder)
    monkeypatch.setattr(owner, method, lambda *args, **options: scaled(original(*args, **options)))
    with pytest.raises(UserError, match=f"does not match that of transformers 5.*layer {layer} is"):
        upstream(family, folder)


def test_a_renamed_module_is_explained(tmp_path, monkeypatch):
    folder, block = tiny_whisper(tmp_path), modeling_whisper.WhisperEncoderLayer
    original = block.__init__

    def renamed(self, *args, **options):
        original(self, *args, **options)
        del self.activation_fn

    monkeypatch.setattr(block, "__init__", renamed)
    with pytest.raises(UserError, match=r"does not match.*AttributeError.*activation_fn"):
        upstream("whisper", folder)


def test_the_check_draws_no_random_numbers(tmp_path):
    folder = tiny_checkpoint("hubert", tmp_path)
    before = torch.get_rng_state()
    upstream("hubert", folder)
    assert torch.equal(torch.get_rng_state(), before)
