"""The recipe's `finetune` section, and a strategy's."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, TypeAdapter

FULL = "full"  # the tuner of `finetune: true`


class FinetuneSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    epochs: int = Field(default=10, ge=1, le=1000)
    batch_size: int = Field(default=32, ge=2, le=4096)  # clips that one CCC is taken over
    learning_rate: float = Field(default=1e-4, gt=0, le=1)
    decay: float = Field(default=0.8, gt=0, le=1)  # multiplies the rate after each epoch
    warm_up: float = Field(default=0.1, ge=0, le=1)  # the share of all steps over which the rate rises
    max_gradient_norm: float = Field(default=1.0, ge=0)  # 0: gradients are not clipped
    crop_seconds: float = Field(default=12.0, ge=0.5, le=60)
    keep_layers: int | None = Field(default=None, ge=1)  # None: the upstream decides
    seed: int | None = Field(default=None, ge=0, lt=2**32)  # None: each of the recipe's seeds fine-tunes anew

    @property
    def random_seed(self) -> int:
        """A check or a timing has no seed of a recipe to follow."""
        return self.seed or 0


class TunerSpec(FinetuneSettings):
    """A tuner, with any settings of its own. Keys beyond the declared ones are its options."""

    model_config = ConfigDict(extra="allow")

    tuner: str = FULL

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def settings(self) -> dict[str, Any]:
        """Those that it gives."""
        return self.model_dump(include=set(FinetuneSettings.model_fields), exclude_unset=True)


def _switch_or_tuner(value: Any) -> bool | TunerSpec:
    """A union would report a mistake once for each of its members."""
    if isinstance(value, dict | TunerSpec):
        return TunerSpec.model_validate(value)
    if isinstance(value, str) and value.lower() not in ("true", "false", "yes", "no", "on", "off"):
        raise ValueError(f"write true, false or a tuner, as in {{tuner: lora}}, not {value!r}.")
    return TypeAdapter(bool).validate_python(value)


def _as_given(value: bool | TunerSpec) -> bool | dict[str, Any]:
    return value if isinstance(value, bool) else value.model_dump(exclude_unset=True)


FinetuneChoice = Annotated[bool | TunerSpec, PlainValidator(_switch_or_tuner), PlainSerializer(_as_given)]
