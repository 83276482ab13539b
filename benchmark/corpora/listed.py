"""The clips that a manifest lists, for scoring: only what says which audio a row is gets checked."""

import re
from pathlib import Path

from pandas import DataFrame

from benchmark.audio.clip import Clip
from benchmark.contracts import EMOTION
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.attach import attach_audio
from benchmark.corpora.readers.manifest import Manifest
from benchmark.corpora.rows import Corpus
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.tables.columns import COLUMNS
from benchmark.corpora.tables.formats import is_table  # noqa: F401  # SHIM
from benchmark.corpora.tables.names import clear_of
from benchmark.corpora.tables.parse import rows_of
from benchmark.support.errors import UserError
from benchmark.support.problems import Problems
from benchmark.support.progress import note

_PLACING = ("path", "start", "end", "duration", "channel")
_UNREAD = [name for name in COLUMNS if name not in _PLACING]
_OTHER_ROOT = "first write them out whole: benchmark corpus manifest TABLE --root FOLDER --out clips.csv"


def listed_clips(path: Path, root: Path | None = None) -> tuple[list[Clip], DataFrame]:
    """A clip for each row, in order, and the cells as text. Paths start at `root`, or beside the table."""
    reader = Manifest(dict.fromkeys([*_UNREAD, EMOTION]), root)
    reader.space = LabelSpace(attributes=())
    table = reader.read(path)
    if table.empty:
        raise UserError(f"{path} lists no clips. Add a row for each.")
    corpus = Corpus("manifest", CorpusSpec(corpus="manifest"), path, reader, reader.space, Problems())
    # With an id of its own, a row may repeat another.
    ids = [f"row {number}, {file}" for number, file in enumerate(table["path"], 1)]
    corpus.rows = rows_of(table.filter([*_PLACING, "line"]).assign(id=ids), corpus)
    attach_audio(corpus, _OTHER_ROOT)
    corpus.problems.refuse()
    headers = {clear_of(name, [name]): name for name in _UNREAD}  # which the reader set aside
    for remark in [*table.attrs["notes"], *corpus.notes]:
        reworded = re.sub(r"\w+", lambda word: headers.get(word[0], word[0]), remark)
        note(f"{path.name}: {reworded}")
    cells = table.drop(columns="line").rename(columns=headers)
    return [row.clip for row in corpus.rows], cells.mask(cells == "")
