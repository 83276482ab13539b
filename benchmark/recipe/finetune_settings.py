"""The recipe's `finetune` section."""

from pydantic import BaseModel, ConfigDict, Field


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
    seed: int = Field(default=0, ge=0, lt=2**32)
