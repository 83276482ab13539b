"""Runs a reader, and turns its table into a corpus of checked rows."""

import gc
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pandas import DataFrame

from benchmark.contracts import EMOTION
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.attach import attach_audio
from benchmark.corpora.coverage import labelled
from benchmark.corpora.locate import location, reader_failure, reader_of
from benchmark.corpora.readers.manifest import Manifest
from benchmark.corpora.rows import Corpus, Row, other_columns
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.splits.leaks import unite_copies
from benchmark.corpora.tables.columns import COLUMNS
from benchmark.corpora.tables.parse import rows_of
from benchmark.support.problems import Problems
from benchmark.support.wording import counted, listing


@contextmanager
def without_collection() -> Iterator[None]:
    """Rows hold no cycles, so searching them again and again as they pile up only costs time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@without_collection()
def load_corpus(
    spec: CorpusSpec,
    key: str,
    data: Path,
    problems: Problems,
    space: LabelSpace,
    unused_columns: tuple[str, ...] = (),
) -> Corpus:
    """What is wrong goes to `problems`. A corpus that can't be read at all has no rows."""
    reader = reader_of(spec, key)
    if isinstance(reader, Manifest):
        reader.space = space
    path = location(spec, reader, data)
    corpus = Corpus(key, spec, path, reader, space, problems, scale=spec.scale or reader.scale)
    try:
        if reader.synthetic:
            corpus.path.mkdir(parents=True, exist_ok=True)
        table = reader.read(corpus.path)
    except Exception as error:
        problems.add(str(reader_failure(spec, key, error)))
        return corpus
    if reader.official and reader.scale and spec.scale and tuple(reader.scale) != spec.scale:
        corpus.complain(f"{spec.corpus} is rated on {reader.scale[0]}..{reader.scale[1]}. Remove `scale`.")
        corpus.scale = reader.scale
    if not isinstance(table, DataFrame) or (len(table) and "path" not in table):
        corpus.complain(f"the reader '{spec.corpus}' must return a pandas DataFrame with a 'path' column.")
    elif not len(table):
        corpus.complain("it lists no clips. Add a row for each.")
    else:
        corpus.notes += table.attrs.get("notes", [])
        unused = [column for column in unused_columns if column in table]
        corpus.notes += [f"Its `{column}` column plays no part in this study." for column in unused]
        corpus.rows = rows_of(table.drop(columns=unused), corpus)
        del table
        if (whole := reader.clips_in_release) and len(corpus.rows) != whole:
            corpus.warn(f"It has {counted(len(corpus.rows), 'clip')}, where the release has {whole:,}.")
        attach_audio(corpus)
        _find_repeats(corpus)
        _advise(corpus)
    if not corpus.layout_ok:  # checking its splits would only find the same faults again
        corpus.rows = []
    return corpus


def _advise(corpus: Corpus) -> None:
    """Shows where a user's corpus that gave no labels, or no speakers, may hold them."""
    rows, space = corpus.rows, corpus.space
    if not (isinstance(corpus.reader, Manifest) and rows and space.width and corpus.labels_ok):
        return
    has_labels = any(row.votes for row in rows) or labelled(rows)
    if has_labels and any(row.speaker for row in rows):
        return
    lacking, column = ("speakers", "speaker") if has_labels else ("labels", space.scored[0])
    if unused := [name for name in other_columns(rows) if name not in (*COLUMNS, EMOTION)]:
        samples = (f"{name} ({_sample(rows, name)})" for name in unused)
        corpus.advice = [
            f"No column was taken for {lacking}. It has {listing(samples, 20)}.",
            f"Name one as in `columns: {{{column}: HEADER}}` or --set columns.{column}=HEADER.",
        ]
        if not has_labels:
            corpus.advice.append(
                "Classes are `columns: {emotion: HEADER}`, with `rename: {CELL: anger}` for other names, or "
                "`columns: {emotion: {anger: A, sadness: S}}` if each has a column of votes."
            )
    elif not has_labels:
        corpus.advice = [f"If paths such as {rows[0].id} hold labels, give a `pattern` like '{{emotion}}/*'."]
    corpus.notes += corpus.advice


def _sample(rows: list[Row], column: str) -> str:
    return listing((repr(cell[:30]) for row in rows[:100] if (cell := row.others.get(column))), 3)


def _find_repeats(corpus: Corpus) -> None:
    unite_copies(corpus.rows)
    uses = Counter((row.sound, row.clip.start, row.clip.end) for row in corpus.rows if row.sound)
    if repeats := uses.total() - len(uses):
        corpus.notes.append(f"Repeats of another clip's audio: {counted(repeats, 'clip')}.")
