"""A user's own table of clips, or a folder of audio."""

import ntpath
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from benchmark.audio.finder import Finder, recordings_under, without_suffix
from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import ClipTable, Reader
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.readers.common import children, clip_table, unfit_note
from benchmark.corpora.tables.columns import COLUMNS, Clips, known_columns, read_manifest
from benchmark.corpora.tables.formats import TABLES
from benchmark.corpora.tables.names import clear_of
from benchmark.corpora.tables.pattern import Pattern, from_subfolders
from benchmark.corpora.tables.read import Table, has_column
from benchmark.support.errors import UserError, suggest
from benchmark.support.grouping import grouped
from benchmark.support.wording import counted, listing, unique

# How paths start on Windows or in a URL, on other systems, and at a variable such as {data_root}.
_ANCHORS = [re.compile(start) for start in (r"[A-Za-z]\w*:/|//", r"~?/(?!/)", r"\$?\{\w+\}/|\$\w+/")]
_PATHS_TRIED = 20
_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")  # of a Hugging Face audio folder
_OF_THE_CLIP = ("speaker", "recording", "split", "fold")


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

    def read(self, path: Path) -> ClipTable:
        self._check_columns()
        files = (children(path, "manifest.csv")[:1] or _metadata_tables(path)) if path.is_dir() else [path]
        if not files:
            return self._folder(path)
        home = path if path.is_dir() else path.parent
        tables, parts = zip(*(self._table(file, home) for file in files), strict=True)
        clips, notes = _joined(parts), unique(note for table in tables for note in table.notes)
        if path.is_dir() and files[0].name.lower() != "manifest.csv":
            notes += self._add_subfolders(clips) + ([] if self.root else _unlisted(path, clips["path"]))
        clips, united = _one_row_per_clip(clips, self.space.attributes, path)
        if "id" in clips and "id" not in self.columns:
            headers = (table.header[place] for table in tables for place in table.places.get("id", ()))
            notes += _drop_false_id(clips, next(headers, "id"))
        if others := [name for name in clips if name not in (*known_columns(self.space), "line")]:
            notes.append(f"Only passed on to the predictions: {listing(others, 20)}.")
        table = clip_table(clips, notes + united)
        table.attrs["root"] = self.root
        return table

    def _folder(self, folder: Path) -> ClipTable:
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

    def _table(self, file: Path, home: Path) -> tuple[Table, Clips]:
        """With paths that start at `home`, unless there is a `root`."""
        named = self.pattern.fields if self.pattern else []
        table, clips = read_manifest(file, self.columns | {key: [] for key in named}, self.space, self.sheet)
        paths = [cell.replace("\\", "/") for cell in clips["path"]]
        for anchor in _ANCHORS:
            if prefix := _moved_from(sorted(filter(anchor.match, paths)), self.root or file.parent):
                paths = [cell[len(prefix) :] if anchor.match(cell) else cell for cell in paths]
                place = "in `root`" if self.root else "beside the manifest"
                table.notes.append(f"Paths under {prefix} were looked for {place}.")
        if self.voted:
            clips[EMOTION] = [frozenset(zip(self.voted, row, strict=True)) for row in clips[EMOTION]]
        lines = list(map(str, table.lines))
        if file.parent != home:
            inner = file.relative_to(home)
            paths = [cell and (inner.parent / cell).as_posix() for cell in paths]
            lines = [f"{line} of {inner}" for line in lines]
        if self.pattern:
            clips |= _from_names(table, clips["path"], self.pattern)
        return table, clips | {"path": paths, "line": lines}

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


def _metadata_tables(folder: Path) -> list[Path]:
    """The folder's own, or else those of its subfolders, such as train/ or data/train/."""
    level = [folder]
    for _ in range(3):
        if tables := [table for each in level if (table := _metadata_in(each))]:
            return tables
        level = [child for each in level for child in sorted(each.glob("[!.]*/"))]
    return []


def _metadata_in(folder: Path) -> Path | None:
    """A file of that name which lists no audio is some other record. An empty one is a failed export."""
    named = children(folder, *_METADATA)
    tables = [file for file in named if not file.stat().st_size or has_column(file, "path", COLUMNS["path"])]
    if len(tables) > 1:
        raise UserError(
            f"{folder} holds both {tables[0].name} and {tables[1].name}. Name one, or remove one."
        )
    return tables[0] if tables else None


def _joined(parts: tuple[Clips, ...]) -> Clips:
    return {
        column: [cell for part in parts for cell in part.get(column, [""] * len(part["path"]))]
        for column in unique(column for part in parts for column in part)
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
    named = {(name, _clip_key(clips, row)) for row, name in enumerate(ids) if name}
    if len({name for name, _ in named}) == len(named):
        return []
    clips[clear_of(header, clips)] = ids
    del clips["id"]
    return [f"'{header}' is the same for different clips, so it is not their id. Their paths are."]


def _from_names(table: Table, paths: list[str], pattern: Pattern) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {field: [] for field in pattern.fields}
    for line, cell in zip(table.lines, paths, strict=True):
        if (fields := pattern.read(cell)) is None:
            raise UserError(f"{table.path}, line {line}: {cell!r} does not fit `pattern: {pattern.text}`.")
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


def _one_row_per_clip(clips: Clips, attributes: tuple[str, ...], path: Path) -> tuple[Clips, list[str]]:
    """Unites the rows that differ in `rater`, whose labels become tuples. Also returns notes."""
    if "rater" not in clips:
        return clips, []
    rows = sorted(range(len(clips["path"])), key=lambda row: clips["rater"][row])
    groups = sorted(grouped(rows, lambda row: _clip_key(clips, row)).values(), key=min)
    if len(groups) == len(rows):
        return clips, []
    for group in groups:
        _require_one_clip(clips, group, path)
    united: Clips = {"line": [listing(str(clips["line"][row]) for row in sorted(group)) for group in groups]}
    for column in (column for column in clips if column not in ("line", "rater")):
        cells = [tuple(clips[column][row] for row in group) for group in groups]
        values = list(map(_distinct, cells))
        # A class that never differs within a clip is the one that was acted, and is no vote.
        if column not in attributes and all(len(own) == 1 for own in values):
            united[column] = [own[0] for own in values]
        elif column in (*attributes, EMOTION):
            united[column] = cells
    notes = [f"United {counted(len(rows), 'row')} of raters into {counted(len(groups), 'clip')}."]
    if dropped := [column for column in clips if column not in (*united, "rater")]:
        notes.append(f"Not used, since they differ between a clip's raters: {', '.join(dropped)}.")
    return united, notes


def _clip_key(clips: Clips, row: int) -> tuple[Any, ...]:
    """The same for the rows that name one stretch of audio."""
    times = ("start", "end", "duration") if "start" in clips else ("end",)
    where = (clips[column][row] for column in ("channel", *times) if column in clips)
    return clips["path"][row] or row, *where


def _distinct(cells: Iterable[str]) -> list[str]:
    """A clip's details may stand in only one of its rows."""
    return unique(filter(None, cells)) or [""]


def _require_one_clip(clips: Clips, group: list[int], path: Path) -> None:
    where = f"{path}, lines {listing(str(clips['line'][row]) for row in sorted(group))}"
    raters = [clips["rater"][row] for row in group]
    if twice := [rater for rater in raters if raters.count(rater) > 1]:
        fault = f"{twice[0]!r} rates this clip twice" if twice[0] else "this clip's rows name no rater"
        raise UserError(f"{where}: {fault}. Keep one row for each rater of a clip.")
    for column in filter(clips.__contains__, _OF_THE_CLIP):
        if len(values := _distinct(clips[column][row] for row in group)) > 1:
            raise UserError(f"{where}: one clip has the {column} {listing(map(repr, values))}. Give it one.")
