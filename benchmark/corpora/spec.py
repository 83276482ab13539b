"""A corpus as a recipe names it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    FiniteFloat,
    ValidationError,
    WrapValidator,
    field_validator,
    model_validator,
)

from benchmark.plugins.paths import absolute
from benchmark.support.errors import suggest

GENERIC_READERS = ("manifest", "synthetic")  # whose names say nothing of the audio

# Those of audio.degradations, which would import NumPy.
DEGRADATION_NAMES = ("tape", "telephone", "noise", "reverb", "hiss", "pauses")
RatingScale = tuple[FiniteFloat, FiniteFloat]


def _rising(given: Any, validate: Callable[[Any], Any]) -> Any:
    with suppress(ValidationError):
        scale = validate(given)
        if all(low < high for low, high in (scale.values() if isinstance(scale, dict) else [scale])):
            return scale
    raise ValueError("Give the lowest rating, then the highest, as in [1, 5] or {valence: [-1, 1]}.")


# Of all the attributes, or of each.
RatingScales = Annotated[RatingScale | dict[str, RatingScale], WrapValidator(_rising)]


class CorpusSpec(BaseModel):
    """Any other key is an option of the reader."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    corpus: str
    path: Path | None = None
    clip_list: Path | None = None  # of the only clips to use, as `listed` reads it
    scale: RatingScales | None = None
    rename: dict[str, str] = {}  # class names
    votes: Literal["shares", "majority"] = "shares"  # what is trained on, where raters differ on a class
    mix: Any = None  # of its classes, as `stated_mix` reads it
    channel: str | None = None
    channel_seed: int = 0
    channel_on: Literal["all", "test"] = "all"  # of its clips
    adapt: Path | None = None  # a target's separate unlabelled set: a folder of audio, or a manifest

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @model_validator(mode="after")
    def _root_is_absolute(self) -> Self:
        """So that a run's record can be rerun from any folder. Another reader's `root` may be no path."""
        options = self.model_extra or {}
        if self.corpus in ("manifest", "vam") and isinstance(options.get("root"), str):
            options["root"] = str(absolute(options["root"]))
        return self

    @field_validator("channel")
    @classmethod
    def _is_known(cls, channel: str | None) -> str | None:
        if channel is not None and channel not in DEGRADATION_NAMES:
            raise ValueError(f"Unknown channel '{channel}'. {suggest(channel, DEGRADATION_NAMES)}")
        return channel
