"""A user's own table of clips, or a folder of audio."""

from __future__ import annotations

import ntpath
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmark.audio.finder import Finder, recordings_under, without_suffix
from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import Reader
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.readers.common import children, clip_table, unfit_note
from benchmark.corpora.tables.columns import COLUMNS, known_columns, manifest_sheet, passed_on
from benchmark.corpora.tables.folders import from_subfolders, metadata_tables
from benchmark.corpora.tables.formats import TABLES
from benchmark.corpora.tables.others import clear_of
from benchmark.corpora.tables.pattern import Pattern
from benchmark.corpora.tables.raters import Clips, clip_key, one_row_per_clip
from benchmark.corpora.tables.sheet import Sheet
from benchmark.support.errors import UserError, suggest
from benchmark.support.wording import counted, listing, unique

if TYPE_CHECKING:
    from pandas import DataFrame

# How paths start on Windows or in a URL, on other systems, and at a variable such as {data_root}.
_ANCHORS = [re.compile(start) for start in (r"[A-Za-z]\w*:/|//", r"~?/(?!/)", r"\$?\{\w+\}/|\$\w+/")]
_PATHS_TRIED = 20


class Manifest(Reader):
    """`columns` gives the table's own name for a column, or one for each rater or class.

    The table's paths start at `root`.
    """

    space = LabelSpace()  # the study's, which is set before reading

    def __init__(
        self,
        columns: Mapping[str, str | list[str] | dict[str, str] | None] | None = None,
        root: Path | None = None,
        pattern: str | None = None,
        sheet: str | None = None,
    ) -> None:
        self.columns: dict[str, list[str]] = {}
        self.voted: list[str] = []  # the classes, if each has a column of votes
        for name, own in (columns or {}).items():
            if isinstance(own, dict):
                if name != EMOTION or len(own) < 2:
                    raise UserError(
                        f"columns.{name}: Only `emotion` takes a column for each of several classes."
                    )
                self.voted, own = list(own), list(own.values())
            self.columns[name] = [own] if isinstance(own, str) else own or []
        self.root = root
        self.pattern = Pattern(pattern) if pattern else None
        self.sheet = sheet

    def tables_in(self, path: Path) -> list[Path]:
        if not path.is_dir():
            return [path]
        return children(path, "manifest.csv")[:1] or metadata_tables(path)

    def read(self, path: Path) -> DataFrame:
        self._check_columns()
        if not (tables := self.tables_in(path)):
            return self._folder(path)
        home = path if path.is_dir() else path.parent
        sheets = [self._sheet(table, home) for table in tables]
        clips, notes = _joined(sheets), unique(note for sheet in sheets for note in sheet.notes)
        if path.is_dir() and tables[0].name.lower() != "manifest.csv":
            notes += self._add_subfolders(clips) + ([] if self.root else _unlisted(path, clips["path"]))
        clips, united = one_row_per_clip(clips, self.space.attributes, path)
        if "id" in clips and "id" not in self.columns:
            notes += _drop_false_id(clips, next(s.headers.get("id", "id") for s in sheets if "id" in s.cells))
        if others := [name for name in clips if name not in (*known_columns(self.space), "line")]:
            notes.append(f"Only passed on to the predictions: {listing(others, 20)}.")
        table = clip_table(clips, notes + united)
        table.attrs["root"] = self.root
        return table

    def _folder(self, folder: Path) -> DataFrame:
        if any(self.columns.values()) or self.root or self.sheet:
            raise UserError(
                f"`columns`, `root` and `sheet` describe a table, and {folder} is a folder. Name the table."
            )
        files, notes = recordings_under(str(folder))
        if not files:
            raise UserError(f"{folder} holds no audio and no manifest.csv. Name the manifest file itself.")
        paths = [file[len(str(folder)) + 1 :] for file in files]
        if not self.pattern:
            clips: Clips = {"path": paths}
            notes += self._add_subfolders(clips)
            for table in children(folder, *TABLES)[:1]:
                notes.append(f"Read as a folder of audio. To use {table.name}, name that file.")
            return clip_table(clips, notes)
        fields = {path: self.pattern.read(path) for path in paths}
        if not (rows := [{"path": path, **found} for path, found in fields.items() if found is not None]):
            raise UserError(f"No file in {folder} fits the pattern '{self.pattern.text}'. One is {paths[0]}.")
        return clip_table(
            rows, notes + unfit_note([p for p in paths if fields[p] is None], self.pattern.text)
        )

    def _add_subfolders(self, clips: Clips) -> list[str]:
        found = from_subfolders(clips["path"], self.space.classes)
        added = {name: cells for name, cells in found.items() if name not in (*clips, *self.columns)}
        clips |= added
        return [f"Taken from the subfolders' names: {listing(added)}."] if added else []

    def _sheet(self, table: Path, home: Path) -> Sheet:
        """With paths that start at `home`, unless there is a `root`."""
        named = self.pattern.fields if self.pattern else []
        sheet = manifest_sheet(table, self.columns | {field: [] for field in named}, self.space, self.sheet)
        sheet.cells |= passed_on(sheet.others, self.space)
        paths = [cell.replace("\\", "/") for cell in sheet.cells["path"]]
        for anchor in _ANCHORS:
            if prefix := _moved_from(sorted(filter(anchor.match, paths)), self.root or table.parent):
                paths = [cell[len(prefix) :] if anchor.match(cell) else cell for cell in paths]
                place = "in `root`" if self.root else "beside the manifest"
                sheet.notes.append(f"Paths under {prefix} were looked for {place}.")
        if self.voted:
            votes: list[Any] = [frozenset(zip(self.voted, row, strict=True)) for row in sheet.cells[EMOTION]]
            sheet.cells[EMOTION] = votes
        lines = list(map(str, sheet.lines))
        if table.parent != home:
            inner = table.relative_to(home)
            paths = [cell and (inner.parent / cell).as_posix() for cell in paths]
            lines = [f"{line} of {inner}" for line in lines]
        if self.pattern:
            sheet.cells |= _from_names(table, sheet, self.pattern)
        sheet.cells |= {"path": paths, "line": lines}
        return sheet

    def _check_columns(self) -> None:
        known = known_columns(self.space)
        if self.pattern:
            self.pattern.check_fields([name for name in known if name != "path"])
        for column, headers in self.columns.items():
            if column not in known:
                raise UserError(f"columns: unknown column '{column}'. {suggest(column, known)}")
            if (len(headers) > 1 and column in COLUMNS) or (column == "path" and not headers):
                raise UserError(f"columns.{column}: name one column. Only labels can have several raters.")
            if self.pattern and column in self.pattern.fields:
                raise UserError(f"Both `columns` and `pattern` give '{column}'. Remove one.")


def _joined(sheets: list[Sheet]) -> Clips:
    columns = unique(column for sheet in sheets for column in sheet.cells)
    return {
        column: [cell for sheet in sheets for cell in sheet.cells.get(column, [""] * len(sheet.lines))]
        for column in columns
    }


def _unlisted(folder: Path, paths: list[str]) -> list[str]:
    def stem(path: str) -> str:
        return without_suffix(os.path.normpath(os.path.join(folder, path))).lower()  # noqa: PTH118

    listed = set(map(stem, paths))
    if not (files := [file for file in recordings_under(str(folder))[0] if stem(file) not in listed]):
        return []
    return [f"Left out {counted(len(files), 'file')} that the metadata does not list, such as {files[0]}."]


def _drop_false_id(clips: Clips, header: str) -> list[str]:
    """Numbers that start again in each dialogue are no ids."""
    ids = clips["id"]
    if len(set(ids)) == len(ids):
        return []
    named = {(name, clip_key(clips, row)) for row, name in enumerate(ids) if name}
    if len({name for name, _ in named}) == len(named):
        return []
    clips[clear_of(header, clips)] = ids
    del clips["id"]
    return [f"'{header}' is the same for different clips, so it is not their id. Their paths are."]


def _from_names(path: Path, sheet: Sheet, pattern: Pattern) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {field: [] for field in pattern.fields}
    for line, cell in zip(sheet.lines, sheet.cells["path"], strict=True):
        if (fields := pattern.read(cell)) is None:
            raise UserError(f"{path}, line {line}: {cell!r} does not fit the pattern '{pattern.text}'.")
        for field, value in fields.items():
            columns[field].append(value)
    return columns


def _moved_from(paths: list[str], folder: Path) -> str:
    """The folder of another machine that `folder` is a copy of, if these paths lead nowhere on this one."""
    tried, finder = paths[:: len(paths) // _PATHS_TRIED + 1], Finder()
    if any(finder.find(os.path.expanduser(path)) for path in tried):  # noqa: PTH111
        return ""
    for slash in re.finditer("/+", ntpath.commonprefix([path.lower() for path in paths])):
        if any(finder.find(f"{folder}/{path[slash.end() :]}") for path in tried):
            return paths[0][: slash.end()]
    return ""
