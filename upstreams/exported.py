"""A folder that `benchmark export` wrote, as `models:` scores it."""

import json
import math
from functools import lru_cache, partial
from itertools import compress
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from benchmark import ATTRIBUTES, LabelSpace, Upstream, UserError, load_model


class Exported(Upstream):
    """The attributes and log-probabilities that an export of ours predicts, as one frame."""

    version = 1
    min_samples = 1  # it pads short clips and splits long ones itself
    max_seconds = math.inf

    def __init__(self, checkpoint: str, trust_code: bool = False) -> None:
        super().__init__()
        self._rated = torch.tensor(_description(checkpoint)["rated"]).bool()
        self._model_on = lru_cache(1)(partial(_load, checkpoint, trust_code))

    @classmethod
    def outputs(cls, checkpoint: str) -> LabelSpace:
        """Those that it had labels to learn from."""
        about = _description(checkpoint)
        attributes, rated = about.get("attributes", ATTRIBUTES), about["rated"]
        classes = compress(about.get("classes", ()), rated[len(attributes) :])
        return LabelSpace(tuple(compress(attributes, rated)), tuple(classes))

    @classmethod
    def trained_on(cls, checkpoint: str) -> dict[str, list[str]]:
        """Under 'corpora' their names, and under 'clips' the few hashes that a run of 0.2.0 kept."""
        return dict(_description(checkpoint).get("trained_on", {}))

    def forward(self, wave: Tensor) -> Tensor:
        """Unlike `predict`, it scores silence too, as every system of a study does."""
        with torch.autocast(wave.device.type, enabled=False):
            model = self._model_on(str(wave.device))
            scores = model.head(model.features_of(wave.cpu().numpy()))
        classes = model.space.class_columns
        outputs = torch.cat([scores[:, : classes.start], scores[:, classes].clamp(min=1e-30).log()], dim=1)
        return outputs[:, self._rated].to(wave.device)

    def save(self, folder: Path) -> None:
        raise UserError("An export can't be part of another export.")

    @classmethod
    def load(cls, folder: Path, /, **options: Any) -> Self:
        """Its options would let a folder consent to its own code."""
        raise UserError("An export can't be part of another export.")


def _load(checkpoint: str, trust_code: bool, device: str) -> Any:
    try:
        return load_model(checkpoint, device=device, precision="fp32", trust_code=trust_code)
    except UserError as error:
        raise UserError(str(error).replace("pass --trust-code", "add `trust_code: true`")) from error


def _description(checkpoint: str) -> dict[str, Any]:
    file = Path(checkpoint, "model.json")
    try:
        about = dict(json.loads(file.read_text("utf-8")))
        return {**about, "rated": list(about["rated"])}
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise UserError(f"{file} is not as `benchmark export` writes it. Export it again.") from error
