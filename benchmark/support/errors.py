"""Errors that a user can fix, and their wording."""

from collections.abc import Iterable
from difflib import get_close_matches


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
