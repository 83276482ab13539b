"""A corpus as a recipe names it."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, FiniteFloat, field_validator

from benchmark.support.errors import suggest

CHANNEL_NAMES = ("tape", "telephone", "noise", "reverb")  # of audio.channels, which would import NumPy


class CorpusSpec(BaseModel):
    """Any other key is an option of the reader."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    corpus: str
    path: Path | None = None
    scale: tuple[FiniteFloat, FiniteFloat] | None = None
    rename: dict[str, str] = {}  # class names
    channel: str | None = None
    channel_seed: int = 0
    adapt: Path | None = None  # a target's separate unlabelled set: a folder of audio, or a manifest

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @field_validator("scale")
    @classmethod
    def _rises(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("Give the lowest rating, then the highest, as in [1, 5].")
        return scale

    @field_validator("channel")
    @classmethod
    def _is_known(cls, channel: str | None) -> str | None:
        if channel is not None and channel not in CHANNEL_NAMES:
            raise ValueError(f"Unknown channel '{channel}'. {suggest(channel, CHANNEL_NAMES)}")
        return channel
