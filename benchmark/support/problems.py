"""Gathers what is wrong, to be reported at once."""

from collections.abc import Sequence

from benchmark.support.errors import UserError
from benchmark.support.escape import plain_text

_SHOWN = 5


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
