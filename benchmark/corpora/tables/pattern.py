"""Reads labels out of paths: by a pattern such as '{emotion}/{speaker}_*', or from the folders' names."""

import re
from collections.abc import Collection
from difflib import get_close_matches

from benchmark.audio.finder import without_suffix
from benchmark.contracts import EMOTION
from benchmark.corpora.tables.names import are_classes, split_word
from benchmark.support.errors import UserError, suggest

_TOKEN = re.compile(r"\{(?P<field>[^{}:]*)(?::(?P<width>[1-9]\d?))?\}|\*\*/|\*+|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:[^/]*/)*", "?": "[^/]"}


class Pattern:
    """It fits the end of a path, from the start of a name, in any letter case and audio format."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.fields: list[str] = []
        tokens = _TOKEN.finditer(without_suffix(text.replace("\\", "/").removeprefix("./")))
        self._regex = re.compile(f"(?:^|/){''.join(map(self._translated, tokens))}$", re.IGNORECASE)

    def _translated(self, token: re.Match[str]) -> str:
        if token[0] in "{}":
            raise UserError(
                f"pattern '{self.text}': write a field as {{speaker}}, or with its width as {{speaker:2}}."
            )
        if token["field"] is None:
            return "[^/]*" if set(token[0]) == {"*"} else _WILDCARDS.get(token[0], re.escape(token[0]))
        field = token["field"].strip()
        if field in self.fields:  # as when the speaker names both the folder and the file
            return f"(?P=f{self.fields.index(field)})"
        beside_star = f"*{token[0]}" in self.text or f"{token[0]}*" in self.text
        if beside_star and not token["width"] and self.text.count(token[0]) == 1:
            raise UserError(
                f"pattern '{self.text}': beside a *, {token[0]} would hold only one character. "
                f"Put the text that separates them in between, or give its width, as in {{{field}:2}}."
            )
        self.fields.append(field)
        length = f"{{{token['width']}}}" if token["width"] else "+?"
        return f"(?P<f{len(self.fields) - 1}>[^/]{length})"

    def check_fields(self, known: Collection[str]) -> None:
        """Any other field is a column of the corpus's own, unless it looks like a slip."""
        for field in self.fields:
            slip = get_close_matches(field.lower(), known, cutoff=0.75) or field in ("", "path", "line")
            if field not in known and slip:
                raise UserError(f"pattern '{self.text}': unknown field '{field}'. {suggest(field, known)}")

    def read(self, path: str) -> dict[str, str] | None:
        """None if the path does not fit."""
        match = self._regex.search(without_suffix(path.replace("\\", "/")))
        return dict(zip(self.fields, match.groups(), strict=True)) if match else None


def from_subfolders(paths: list[str], classes: Collection[str]) -> dict[str, list[str]]:
    """The columns that the folders in these relative paths give. Folders of speakers are no classes."""
    folders = [path.split("/")[:-1] for path in paths]
    columns = {}
    splits = [next(filter(split_word, names), "") for names in folders]
    words = {split_word(name) for name in set(splits) if name}
    if len(words) > 1 and (all(splits) or "train" in words):  # Dev and Val may be two of many speakers
        columns["split"] = splits
    emotions = [next((name for name in names[::-1] if not split_word(name)), "") for names in folders]
    if len(set(emotions) - {""}) > 1 and are_classes(emotions, classes):
        columns[EMOTION] = emotions
    return columns
