"""Refuses a run's files if they are no longer what the run wrote."""

from pathlib import Path
from typing import Any

from benchmark.runs.names import DISTANCES, PREDICTIONS, TRAINING
from benchmark.support.errors import UserError
from benchmark.support.files import read_json
from benchmark.support.hashing import content_digest


def verify_checksums(folder: Path, record: dict[str, Any]) -> None:
    expected = record.get("checksums") or _listed_by_folder(folder)
    for name in (PREDICTIONS, TRAINING, DISTANCES):
        file = folder / name
        if name in expected and file.is_file() and content_digest(file) != expected[name]:
            raise UserError(
                f"{file} is damaged, or was changed after the run: its checksum differs from the recorded "
                "one. Restore it, or run the recipe again. To score a table that you edited, move it out of "
                "the run's folder."
            )


def _listed_by_folder(folder: Path) -> dict[str, str]:
    """A run.json with no checksums may lie in a folder that lists the files written into it."""
    try:
        return dict(read_json(folder / ".benchmark" / "files.json")["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}
