"""Bounds on a recipe's size, since a few lines of anchors or `extends` can expand without end."""

from dataclasses import dataclass

from benchmark.support.errors import UserError

MAX_FILES = 50
MAX_BYTES = 100_000
MAX_VALUES = 10_000
MAX_DEPTH = 20
_CHARACTERS_PER_VALUE = 100


@dataclass
class Tally:
    """What has been read so far of one recipe, with all that it extends."""

    origin: str
    files: int = 0
    bytes: int = 0
    values: int = 0

    def add_file(self, size: int) -> None:
        self.files += 1
        self.bytes += size
        if self.files > MAX_FILES:
            raise UserError(f"{self.origin}: `extends` reads over {MAX_FILES} files. Name each parent once.")
        if self.bytes > MAX_BYTES:
            raise UserError(f"{self.origin}: over {MAX_BYTES:,} bytes of YAML. Is this the right file?")

    def add_value(self, value: object, depth: int) -> None:
        self.values += 1 + (len(value) // _CHARACTERS_PER_VALUE if isinstance(value, str) else 0)
        if self.values > MAX_VALUES:
            raise UserError(
                f"{self.origin}: over {MAX_VALUES:,} keys and values, once it is written out. "
                "Look for a very long list, or for anchors that repeat one another."
            )
        if depth > MAX_DEPTH:
            raise UserError(
                f"{self.origin}: nested over {MAX_DEPTH} levels deep. Look for a value that contains itself."
            )
