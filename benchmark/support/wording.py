"""Counts and lists, as a sentence gives them."""

from collections.abc import Iterable


def unique(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))


def listing(names: Iterable[str], most: int = 6) -> str:
    items = unique(names)
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
