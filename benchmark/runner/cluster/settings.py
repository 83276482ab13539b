"""Where a run's steps are computed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from benchmark.recipe.validation import validate
from benchmark.recipe.yaml_files import Tally, plain, read_mapping
from benchmark.support.errors import UserError, suggest


def _as_lines(value: Any) -> list[str]:
    lines = value if isinstance(value, list) else [value]
    if not all(isinstance(line, str) for line in lines):
        raise ValueError("write a list of lines. Put a line with a colon in quotes.")
    return lines


Lines = Annotated[list[str], BeforeValidator(_as_lines)]


class SlurmSettings(BaseModel):
    """All but `jobs`, `gpus` and `login_interface` have dask-jobqueue's names."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    cores: int = Field(ge=1, strict=True)
    memory: str
    walltime: str
    jobs: int = Field(default=1, ge=1, strict=True)
    gpus: int = Field(default=0, ge=0, strict=True)
    queue: str | None = None
    account: str | None = None
    interface: str | None = None
    login_interface: str | None = None  # of this node, where it is not `interface`
    python: Annotated[str, BeforeValidator(str)] | None = None  # a path, or a command
    log_directory: Path | None = None
    job_extra_directives: Lines = []
    job_directives_skip: Lines | None = None
    job_script_prologue: Lines = []

    @model_validator(mode="before")
    @classmethod
    def _known_keys_without_nulls(cls, given: dict[str, Any]) -> dict[str, Any]:
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(key, cls.model_fields)}")
        return {key: value for key, value in given.items() if value is not None}

    @field_validator("walltime", mode="before")
    @classmethod
    def _is_text(cls, walltime: Any) -> str:
        # Other YAML readers make 12:00:00 a number of seconds, which Slurm would take for minutes.
        if not isinstance(walltime, str):
            raise ValueError('put it in quotes, such as "12:00:00".')
        return walltime

    @field_validator("gpus")
    @classmethod
    def _at_most_one(cls, gpus: int) -> int:
        if gpus > 1:
            raise ValueError("a job uses one GPU. Set gpus: 1, and raise jobs.")
        return gpus


@dataclass(frozen=True)
class Cluster:
    """At most one of these. With none, the run stays in this process."""

    workers: int | None = None
    scheduler: str | None = None
    slurm: str | Path | Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if sum(choice is not None for choice in (self.workers, self.scheduler, self.slurm)) > 1:
            raise UserError("Give only one of --workers, --scheduler and --slurm.")
        if self.workers is not None and self.workers < 1:
            raise UserError("--workers must be at least 1.")
        if self.slurm is not None:
            self.slurm_settings()

    @property
    def wanted(self) -> bool:
        return self != Cluster()

    @property
    def is_local(self) -> bool:
        return self.scheduler is None and self.slurm is None

    def slurm_settings(self) -> SlurmSettings:
        if isinstance(self.slurm, Mapping):
            return validate(SlurmSettings, plain(self.slurm, Tally("slurm")), "slurm")
        if not (path := Path(self.slurm or "")).is_file():
            raise UserError(f"--slurm: there is no file {path}.")
        return validate(SlurmSettings, read_mapping(path), str(path))
