"""Files that appear whole or not at all, and that say which format they have."""

import filecmp
import json
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

from benchmark.support.errors import UserError
from benchmark.support.escape import plain_text

Paths = str | Path | Sequence[str | Path]


def as_path(path: str | Path) -> Path:
    return Path(path).expanduser()


def sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def inherit_permissions(folder: Path) -> None:
    """Gives all under a new folder the permissions that the umask gave it.

    safetensors writes files that only their owner can read, and a copy keeps its original's mode.
    """
    allowed = stat.S_IMODE(folder.stat().st_mode)
    for path in folder.rglob("*"):
        mode = stat.S_IMODE(path.lstat().st_mode)
        wanted = allowed if path.is_dir() else allowed & (0o777 if mode & stat.S_IXUSR else 0o666)
        if mode != wanted and not path.is_symlink():
            path.chmod(wanted)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write, which then takes the place of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid4().hex}{path.suffix}")
    try:
        yield temporary
        sync(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def output_file(path: Path, suffix: str, option: str = "--out") -> Iterator[Path]:
    """`replacing`, for a file that the user named. A bad `path` fails at once, and what it held is kept."""
    path = as_path(path)
    if path.suffix.lower() != suffix or path.is_dir():
        raise UserError(f"{option} {path}: name a {suffix} file.")
    with ExitStack() as stack:
        try:
            temporary = stack.enter_context(replacing(path))
            temporary.touch()
        except OSError as error:
            raise UserError(f"Can't write {path}: {error}. Choose another {option}.") from None
        yield temporary
        if path.exists() and not filecmp.cmp(path, temporary, shallow=False):
            earlier = path.rename(path.with_stem(f"{path.stem}.before-{timestamp()}"))
            print(plain_text(f"What {path} held before is now in {earlier}."), file=sys.stderr)


def timestamp() -> str:
    return f"{datetime.now():%Y-%m-%d_%H-%M-%S.%f}"


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content, indent=1, ensure_ascii=False, default=str) + "\n", "utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_versioned(path: Path, newest_format: int) -> dict[str, Any]:
    try:
        content = read_json(path)
        newer = content["format"] > newest_format
    except FileNotFoundError:
        raise UserError(f"{path.parent} has no {path.name}. Is it the right folder?") from None
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is damaged, or was not written by ser-benchmark.") from None
    if newer:
        raise UserError(f"{path} has format {content['format']}. Upgrade ser-benchmark to open it.")
    return dict(content)


def is_taken(folder: Path) -> bool:
    return any(folder.iterdir()) if folder.is_dir() else folder.exists()


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())
