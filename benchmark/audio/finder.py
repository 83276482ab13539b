"""Finds audio on disk. Paths are text here, since pathlib is too slow for 250,000 of them."""

# ruff: noqa: PTH112, PTH116, PTH118, PTH119, PTH208
import os
import stat
import unicodedata

from benchmark.support.errors import UserError

# Lossless formats first, for a clip that is there in several.
SUFFIXES = (".wav", ".flac", ".aiff", ".aif", ".sph", ".au", ".caf", ".w64", ".ogg", ".oga", ".opus", ".mp3")
_UNREADABLE = (".m4a", ".aac", ".wma", ".amr")  # listed all the same, to be refused and not skipped


def audio_under(folder: str) -> list[str]:
    return found_under(folder, SUFFIXES + _UNREADABLE)


def found_under(folder: str, suffixes: tuple[str, ...]) -> list[str]:
    """Sorted and recursive, without hidden names such as macOS's '._clip.wav'."""
    files, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        wanted = (name for name in names if name[0] != "." and name.lower().endswith(suffixes))
        files += [os.path.join(parent, name) for name in wanted]
    return sorted(files)


def _refuse(error: OSError) -> None:
    raise UserError(f"The folder {error.filename} can't be listed: {error.strerror}.")


def file_status(path: str) -> os.stat_result | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def without_suffix(name: str) -> str:
    """Cuts only an audio suffix: 'tape.1-2_7' has none."""
    return name.rpartition(".")[0] if name.lower().endswith(SUFFIXES + _UNREADABLE) else name


class Finder:
    """Finds a file that a table names, also in another letter case or audio format."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, list[str]]] = {}

    def find(self, path: str) -> tuple[str, os.stat_result] | None:
        if status := file_status(path):
            return path, status
        folder, name = os.path.split(path)
        stem = os.path.join(folder, without_suffix(name))
        for other in [path, *(stem + suffix for suffix in SUFFIXES)]:
            if (match := self._match(other)) and (status := file_status(match)):
                return match, status
        return None

    def _match(self, path: str) -> str | None:
        folder, name = os.path.split(path)
        matches = self._listing(folder).get(_loose(name), [])
        exact = [match for match in matches if os.path.basename(match) == name]
        return (exact or matches)[0] if exact or len(matches) == 1 else None

    def _listing(self, folder: str) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            real = folder if os.path.isdir(folder) else self._match(folder)
            if real and os.path.isdir(real) and os.access(real, os.R_OK):
                for name in os.listdir(real):
                    listing.setdefault(_loose(name), []).append(os.path.join(real, name))
        return self._listings[folder]


def _loose(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
