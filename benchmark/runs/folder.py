"""Puts results into `--out` without destroying anything that is there."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from benchmark.support.errors import UserError
from benchmark.support.files import files_under, read_json, sync, timestamp, write_json
from benchmark.support.hashing import content_digest
from benchmark.support.progress import note


class OutFolder:
    """Keeps a list of the files that it wrote. It replaces only those, and only with equal results."""

    def __init__(self, path: Path, owner: str, names: Iterable[str]) -> None:
        """Refuses at once a folder that another recipe wrote, or with someone's files under our names."""
        self.path, self.owner, self._own = path, owner, path / ".benchmark"
        nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
        if not nearest.is_dir():
            raise UserError(f"{nearest} is a file. Give --out a folder.")
        state = self._state()
        if state and state["owner"] != self.owner:
            raise UserError(f"{path} holds the results of '{state['owner']}'. Choose another --out.")
        if not state and (taken := [name for name in names if (path / name).is_file()]):
            raise UserError(
                f"{path} already has a {taken[0]}, which would be overwritten. Choose another --out."
            )

    def check_writable(self) -> None:
        with self._reporting_errors():
            self._own.mkdir(parents=True, exist_ok=True)
            (self._own / "lock").touch()

    @contextmanager
    def writing(self, results: str | None = None) -> Iterator[Path]:
        """Yields a folder to fill. `results` identifies its content; by default, results.csv does."""
        self.check_writable()
        staged = self._own / "staging"
        with self._reporting_errors(), FileLock(self._own / "lock"):
            shutil.rmtree(staged, ignore_errors=True)
            staged.mkdir()
            try:
                yield staged
                files = {
                    file.relative_to(staged).as_posix(): content_digest(file) for file in files_under(staged)
                }
                results = results or files["results.csv"]
                self._set_aside(results, files)
                write_json(
                    self._own / "files.json",
                    {"owner": self.owner, "results": results, "written": timestamp(), "files": files},
                )
                for name in files:
                    sync(staged / name)
                    _move(staged / name, self.path / name)
            finally:
                shutil.rmtree(staged, ignore_errors=True)

    def _set_aside(self, results: str, new: dict[str, str]) -> None:
        state = self._state() or {"results": None, "written": "before", "files": {}}
        present = [name for name in {**state["files"], **new} if (self.path / name).exists()]
        same = state["results"] == results and state["files"].get("results.csv") == new["results.csv"]
        keep = [name for name in present if not (same and name in new and self._intact(state, name))]
        earlier = self.path / "earlier" / state["written"]
        for name in keep:
            _move(self.path / name, earlier / name)
        if keep:
            note(f"What {self.path} held before is now in {earlier}.")

    def _state(self) -> dict[str, Any]:
        try:
            return dict(read_json(self._own / "files.json"))
        except (OSError, ValueError):
            return {}

    def _intact(self, state: dict[str, Any], name: str) -> bool:
        return (self.path / name).is_file() and content_digest(self.path / name) == state["files"].get(name)

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(f"Can't write to {self.path}: {error}. Choose another --out.") from error


def _move(file: Path, to: Path) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    file.replace(to)
