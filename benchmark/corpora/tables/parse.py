"""A reader's table as rows, with every cell checked."""

# ruff: noqa: PTH111, PTH117, PTH118
import os
from collections import Counter
from functools import cache

import numpy as np
from pandas import DataFrame

from benchmark.contracts import EMOTION
from benchmark.corpora.rows import Corpus, Row
from benchmark.corpora.tables.cells import Cells
from benchmark.corpora.tables.labels import classes_of, labels_of
from benchmark.corpora.tables.names import by_value, gender_name, lookalikes, speakers_of, splits_of
from benchmark.corpora.tables.raters import shares
from benchmark.corpora.tables.times import times_of
from benchmark.support.grouping import grouped
from benchmark.support.wording import listing

_PLACING = ("path", "id", "speaker", "start", "end", "split", "line")
_SIDES = {"left": 0, "l": 0, "a": 0, "right": 1, "r": 1, "b": 1}  # Kaldi writes A and B


def rows_of(table: DataFrame, corpus: Corpus) -> list[Row]:
    cells = Cells(table, corpus)
    pathless = cells.complain("no path", "Fill it in, or delete the row", _blanks(cells.paths))
    starts, ends, timeless = times_of(cells)
    channels, splits = _channels(cells), _splits(cells)
    folds = cells.texts("fold") if any(splits) else _folds(cells)
    labels, (emotions, votes) = labels_of(cells, np.array(splits) == "adapt"), classes_of(cells)
    speakers = _speakers(cells)
    recordings = _unambiguous(cells, "recording", cells.texts("recording"))
    ids, names, others = cells.texts("id"), _names(cells.paths), _others(cells, emotions)
    root = str(table.attrs.get("root") or (corpus.path if corpus.path.is_dir() else corpus.path.parent))
    rows = {}
    for at, path in enumerate(cells.paths):
        span = _span(channels[at], starts[at], ends[at])
        rows[at] = Row(
            id=ids[at] or names[at] + span,
            path=os.path.join(root, os.path.expanduser(path) if path.startswith("~/") else path),
            line=cells.lines[at],
            speaker=speakers[at],
            recording=recordings[at] or (names[at] if span else ""),
            split=splits[at],
            fold=folds[at],
            start=starts[at],
            end=ends[at],
            labels=labels[at],
            emotion=emotions[at],
            votes=votes[at],
            shares=shares(votes[at], corpus.space.classes),
            channel=channels[at],
            others={column: texts[at] for column, texts in others.items() if texts[at]},
        )
    corpus.layout_ok &= not (pathless or timeless)
    _require_distinct([row for at, row in rows.items() if at not in pathless and at not in timeless], corpus)
    return [row for at, row in rows.items() if at not in pathless]


def _span(channel: int | None, start: float | None, end: float | None) -> str:
    """What tells a part of a file from the whole."""
    side = "" if channel is None else f"#{channel}"
    if start is None and end is None:
        return side
    return f"{side}@{start or 0:.10g}-{'' if end is None else format(end, '.10g')}"


def _require_distinct(rows: list[Row], corpus: Corpus) -> None:
    uses = Counter(row.id for row in rows)
    by_id = grouped((row for row in rows if uses[row.id] > 1), lambda row: row.id)
    if not (repeated := [row for name in sorted(by_id) for row in by_id[name]]):
        return
    if len({(row.id, row.path, row.channel, row.start, row.end) for row in repeated}) == len(by_id):
        corpus.layout_ok &= len({(row.id, row.split, row.fold) for row in repeated}) == len(by_id)
        remedy = "They list the same audio. Keep one of each, or if they are raters', add a column `rater`"
    else:
        remedy = "Give each clip one row and an id of its own"
    corpus.complain(f"{len(repeated):,} rows have duplicate ids. {remedy}:", list(map(str, repeated)))


def _blanks(texts: list[str]) -> list[tuple[int, str]]:
    return [(row, "") for row, text in enumerate(texts) if not text]


def _channels(cells: Cells) -> list[int | None]:
    """A column in which no cell picks a channel means something else, such as 'studio' or 'phone'."""
    texts = cells.texts("channel")
    names = {text: by_value(text).lower() for text in set(texts) - {""}}
    known = {text: int(name) if name.isdecimal() else _SIDES.get(name) for text, name in names.items()}
    if set(known.values()) == {None}:
        cells.corpus.notes.append("`channel` picks no channel of the audio, and is only passed on.")
    elif cells.complain(
        "channel is not a number from 0, left, right, A or B",
        "If the column doesn't pick a channel of the audio, set `columns: {channel: null}`",
        ((row, text) for row, text in enumerate(texts) if text and known[text] is None),
    ):
        cells.corpus.layout_ok = False
    return list(map(known.get, texts))


def _speakers(cells: Cells) -> list[str]:
    texts = cells.texts("speaker")
    speakers = speakers_of(texts)
    blanked = {text for text, name in zip(texts, speakers, strict=True) if not name}
    if unknown := [text for text in blanked if text.lower() not in ("", "unknown")]:  # these may be names
        cells.corpus.notes.append(f"Taken for an unknown speaker: {listing(map(repr, sorted(unknown)))}.")
    return _unambiguous(cells, "speaker", speakers)


def _splits(cells: Cells) -> list[str]:
    texts = cells.texts("split")
    splits = splits_of(texts)
    wrong = [(row, texts[row]) for row, _ in _blanks(splits)] if any(texts) else []
    remedy = "Give every clip one of these, or set `columns: {split: null}` to have them chosen"
    if cells.complain("split is not train, dev, test or adapt", remedy, wrong):
        cells.corpus.layout_ok = False
    return splits


def _folds(cells: Cells) -> list[str]:
    folds = _unambiguous(cells, "fold", cells.texts("fold"))
    if any(folds) and cells.complain("no fold", "Give every row one", _blanks(folds)):
        cells.corpus.layout_ok = False
    return folds


def _others(cells: Cells, emotions: list[str]) -> dict[str, list[str]]:
    if cells.corpus.reader.synthetic:  # its labels outside the study say nothing of real speech
        return {}
    used = (*_PLACING, *cells.corpus.space.scored)
    others = {str(column): cells.texts(column) for column in cells.table if column not in used}
    if "gender" in others:
        others["gender"] = list(map(cache(gender_name), others["gender"]))
    if EMOTION in others:
        others[EMOTION] = emotions
    return others


def _unambiguous(cells: Cells, column: str, names: list[str]) -> list[str]:
    """Either guess could be wrong: one person on both sides of a split, or two counted as one."""
    if not (unsure := lookalikes(names, any_case=column != "recording")):  # video ids differ by case alone
        return names
    cells.corpus.complain(
        f"{column} is ambiguous. Write these alike if they are one {column}, and rename one if not:",
        [" and ".join(f"{name!r} ({cells.place(names.index(name))})" for name in alike) for alike in unsure],
    )
    united = {name: alike[0] for alike in unsure for name in alike}  # which spares the user follow-on errors
    return [united.get(name, name) for name in names]


def _names(paths: list[str]) -> list[str]:
    """The paths, without the folder that the absolute ones share: that changes when the corpus moves."""
    absolute = [path for path in paths if os.path.isabs(path)]
    shared = os.path.commonprefix(absolute).rpartition("/")[0] + "/"  # noqa: RUF071
    return [path.removeprefix(shared).removeprefix("./") for path in paths]
