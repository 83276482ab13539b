"""Errors that a user can fix: their kinds, their wording, and gathering several."""

import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

from benchmark.support.escape import plain_text

_SHOWN = 5


class UserError(Exception):
    """Names the file or key at fault and the remedy. The CLI prints it and exits with status 2."""


class BrokenPlugin(UserError):
    """A run goes on without the plugin."""


class StoreError(UserError):
    """A run stops: every later step would fail in the same way."""


class Damaged(StoreError):
    """Stored files were not as written. They now count as absent, so a new plan recomputes them."""


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"


def suggest(word: object, known: Iterable[str]) -> str:
    """The sentence that follows an unknown name: the nearest known one, or all of them."""
    by_lower = {name.lower(): name for name in known}
    if close := get_close_matches(str(word).lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[close[0]]}'?"
    return f"Choose from: {', '.join(by_lower.values())}." if by_lower else "It takes none."


class Problems(list[str]):
    def add(self, summary: str, examples: Sequence[str] = ()) -> None:
        """One kind of problem, with its first few cases."""
        lines = [summary, *examples[:_SHOWN]]
        if len(examples) > _SHOWN:
            lines.append(f"and {len(examples) - _SHOWN:,} more")
        self.append("\n    ".join(map(plain_text, lines)))

    def refuse(self) -> None:
        found = list(dict.fromkeys(self))
        if len(found) > 1:
            raise UserError("\n- ".join([f"Found {len(found)} problems:", *found]))
        if found:
            raise UserError(found[0])


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of one of our extras. If they fail, a UserError says what to install."""
    try:
        yield
    except Exception as error:  # a torchaudio built for another torch raises OSError or RuntimeError
        # The packages are named, since `.[extra]` would work only in a clone.
        packages = _requirements_of(extra)
        command = shlex.join([sys.executable, "-m", "pip", "install", *packages])
        has_torchaudio = any(package.startswith("torchaudio") for package in packages)
        caution = " Its torchaudio must be built for your torch." if has_torchaudio else ""
        raise UserError(
            f"The extra '{extra}' is missing or broken ({describe(error)}).{caution} Install it: {command}"
        ) from error


def _requirements_of(extra: str) -> list[str]:
    from importlib.metadata import requires

    lines = (line.partition(";") for line in requires("ser-benchmark") or [])
    return [package.strip() for package, _, marker in lines if marker.strip() == f'extra == "{extra}"']
