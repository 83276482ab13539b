"""The store: folders that are written once, atomically, at paths made of hashes.

    <model>/about.json                            its name, and all that decides it
    <model>/weights, <model>/partial              a finished fine-tuning, and one under way
    <model>/derived/shape, probe, ...             what loading it showed
    <model>/derived/fingerprints/<clips>          of those that it or a head has heard, for an export
    <model>/derived/<extraction>/precision
    <model>/derived/<extraction>/features/<shard>
    <model>/derived/<extraction>/summaries/<source>
    <model>/derived/<extraction>/heads/<head>/<predictions>
    <model>/derived/<extraction>/distances/<pair>
    <model>/derived/<extraction>/layers/<sample>
    <model>/derived/<extraction>/read/<clips>     a ready-made model's predictions
    plugins/<plugin>/<variant>                    from release 0.2.0: the files that a user's plugin read

What is derived lies inside what it came from, so it can't outlive weights that had to be trained again.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar
from uuid import uuid4

from filelock import FileLock
from safetensors import SafetensorError

from benchmark.support.errors import Damaged, StoreError
from benchmark.support.files import (
    files_under,
    inherit_permissions,
    read_json,
    read_versioned,
    sync,
    write_json,
)
from benchmark.support.hashing import content_digest, digest
from benchmark.support.home import cache_folder
from benchmark.support.progress import note

FORMAT = 1
_SIZES = "entry.json"
_CHECKSUMS = "checksums.json"
_SECONDS = "seconds.json"
T = TypeVar("T")


def again_if_damaged(attempt: Callable[[], T]) -> T:
    """Repeats an attempt that met damage, unless the same place is damaged once more."""
    met = set()
    while True:
        try:
            return attempt()
        except Damaged as error:
            if str(error) in met:
                raise StoreError(f"{error} So were their replacements. Check that disk.") from None
            met.add(str(error))
            note(f"{error} What is needed of them is computed again.")


@dataclass(frozen=True)
class Store:
    root: Path
    _passing: set[str] = field(default_factory=set, compare=False)

    @classmethod
    def open(cls) -> Self:
        store = cls(cache_folder() / "store")
        marker = store.root / "format.json"
        with suppress(OSError, ValueError):
            read_json(marker)
            read_versioned(marker, FORMAT)
            return store
        with store.reporting_errors():
            write_json(marker, {"format": FORMAT})
        return store

    def has(self, entry: str) -> bool:
        """False too if one of its files was lost or cut short. Only reading it shows other damage."""
        folder = self.root / entry
        try:
            return all((folder / name).stat().st_size == n for name, n in read_json(folder / _SIZES).items())
        except (OSError, ValueError):
            return False

    def entries_in(self, folder: str) -> list[str]:
        found = (f"{folder}/{path.name}" for path in sorted((self.root / folder).glob("*")))
        return [entry for entry in found if self.has(entry)]

    def read(self, entry: str) -> Any:
        return read_json(self.file(entry, "value.json"))

    def file(self, entry: str, name: str) -> Path:
        """The path by which to read one of an entry's files or folders, once its checksum has been met."""
        if self._intact(entry, name):
            return self.root / entry / name
        # Damage seldom comes alone, and each discovery costs a new plan.
        model = self.root / entry.partition("/")[0]
        for sizes in list(model.rglob(_SIZES)):
            if not self._intact(sizes.parent.relative_to(self.root).as_posix()):
                with self.reporting_errors():
                    sizes.unlink(missing_ok=True)
        raise Damaged(f"Files in {model} are damaged.")

    def checksum(self, entry: str, name: str) -> str:
        """As it was written. The file itself is not read."""
        with suppress(OSError, ValueError, KeyError):
            return str(read_json(self.root / entry / _CHECKSUMS)[name])
        return content_digest(self.file(entry, name))

    def _intact(self, entry: str, within: str = "") -> bool:
        folder = self.root / entry
        try:
            if _CHECKSUMS not in (sizes := read_json(folder / _SIZES)):  # release 0.1.0 kept only the sizes
                if whole := self.has(entry):
                    with suppress(OSError):
                        _seal(folder, [folder / name for name in sizes])
                return whole
            checksums = read_json(folder / _CHECKSUMS)
            names = [name for name in sizes if name != _CHECKSUMS and Path(name).is_relative_to(within)]
            return all(content_digest(folder / name) == checksums[name] for name in names)
        except (FileNotFoundError, ValueError, KeyError):
            return False

    def seconds(self, entry: str) -> float:
        """How long it took to compute."""
        try:
            return float(read_json(self.root / entry / _SECONDS))
        except (OSError, ValueError):
            return 0.0

    def record_seconds(self, entry: str, seconds: float) -> None:
        with self.reporting_errors():
            write_json(self.root / entry / _SECONDS, seconds)

    def write(self, entry: str, value: Any) -> None:
        with self.writing(entry) as folder:
            write_json(folder / "value.json", value)

    @contextmanager
    def writing(self, entry: str) -> Iterator[Path]:
        """Yields an empty folder, which becomes the entry if the block completes."""
        staged = self._staging_path()
        try:
            with self.reporting_errors():
                staged.mkdir()
                yield staged
                inherit_permissions(staged)
                files = files_under(staged)
                for file in files:
                    sync(file)
                _seal(staged, files)
                with self.lock(f"commit {entry}"):
                    if not self.has(entry):
                        self.remove(entry)
                        (self.root / entry).parent.mkdir(parents=True, exist_ok=True)
                        staged.rename(self.root / entry)
        finally:
            shutil.rmtree(staged, ignore_errors=True)

    def remove(self, entry: str) -> None:
        """All at once, so that a kill leaves no half of it."""
        if (self.root / entry).exists():
            shutil.rmtree((self.root / entry).rename(self._staging_path()))

    def remove_after_use(self, entry: str) -> None:
        """For what no other run can use. It goes when `in_use` ends."""
        self._passing.add(entry)

    def lock(self, name: str) -> FileLock:
        """The system releases it when its holder dies."""
        return FileLock(self.root / "locks" / digest(name))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keeps `benchmark cache prune` away."""
        mark = FileLock(self.root / "running" / uuid4().hex)
        with self.reporting_errors(), self.lock("prune"):
            mark.acquire()
        try:
            yield
        finally:
            while self._passing:
                with suppress(OSError):  # `cache prune` gets what is left
                    self.remove(self._passing.pop())
            mark.release()
            Path(mark.lock_file).unlink(missing_ok=True)

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, SafetensorError) as error:
            raise StoreError(
                f"Can't write to the store at {self.root}: {error}. If the disk is full, free some space "
                "(see `benchmark cache`) or move the store with BENCHMARK_CACHE. Finished steps are kept."
            ) from error

    def _staging_path(self) -> Path:
        (self.root / "staging").mkdir(exist_ok=True)
        return self.root / "staging" / uuid4().hex


def _seal(folder: Path, files: list[Path]) -> None:
    """Lists the files' checksums, and then their sizes, which makes the folder an entry."""
    named = {file.relative_to(folder).as_posix(): file for file in files}
    write_json(folder / _CHECKSUMS, {name: content_digest(file) for name, file in named.items()})
    named[_CHECKSUMS] = folder / _CHECKSUMS
    write_json(folder / _SIZES, {name: file.stat().st_size for name, file in named.items()})
