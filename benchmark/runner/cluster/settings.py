"""Where a run's steps are computed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark.recipe.limits import Tally
from benchmark.recipe.yaml_files import plain, read_mapping
from benchmark.support.errors import UserError, suggest

_REQUIRED = ("cores", "memory", "walltime")
_LINES = ("job_extra_directives", "job_directives_skip", "job_script_prologue")
_OPTIONAL = ("jobs", "gpus", "queue", "account", "interface", "python", "log_directory", *_LINES)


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

    def slurm_settings(self) -> dict[str, Any]:
        if isinstance(self.slurm, Mapping):
            origin, settings = "slurm", plain(self.slurm, Tally("slurm"))
        elif (path := Path(self.slurm or "")).is_file():
            origin, settings = str(path), read_mapping(path)
        else:
            raise UserError(f"--slurm: there is no file {path}.")
        for key in settings:
            if key not in (*_REQUIRED, *_OPTIONAL):
                raise UserError(f"{origin}: unknown key '{key}'. {suggest(key, (*_REQUIRED, *_OPTIONAL))}")
        settings = {key: value for key, value in settings.items() if value is not None}
        for key in _LINES:
            if isinstance(settings.get(key), str):
                settings[key] = [settings[key]]
            lines = settings.get(key, [])
            if not (isinstance(lines, list) and all(isinstance(line, str) for line in lines)):
                raise UserError(
                    f"{origin}: {key} must be a list of lines. Put a line with a colon in quotes."
                )
        for key in _REQUIRED:
            if key not in settings:
                raise UserError(f"{origin}: the key '{key}' is required.")
        for key, least in ("jobs", 1), ("cores", 1), ("gpus", 0):
            if type(settings.get(key, least)) is not int or settings.get(key, least) < least:
                raise UserError(f"{origin}: {key} must be a whole number, at least {least}.")
        if settings.get("gpus", 0) > 1:
            raise UserError(f"{origin}: a job uses one GPU. Set gpus: 1, and raise jobs.")
        # Other YAML readers make 12:00:00 a number of seconds, which Slurm would take for minutes.
        if not isinstance(settings["walltime"], str):
            raise UserError(f'{origin}: put walltime in quotes, such as "12:00:00".')
        return settings
