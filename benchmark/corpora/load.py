"""Runs a reader, and turns its table into a corpus of checked rows, each with its audio."""

import gc
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pandas import DataFrame

from benchmark.audio.clip import stamp_of
from benchmark.audio.facts import Facts, examine_all, gap_notes
from benchmark.audio.finder import Finder, without_suffix
from benchmark.contracts import EMOTION
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.coverage import labelled
from benchmark.corpora.listed import clip_hash, listed
from benchmark.corpora.locate import location, reader_failure, reader_of
from benchmark.corpora.readers.manifest import Manifest
from benchmark.corpora.rows import Corpus, Row, other_columns
from benchmark.corpora.spec import CorpusSpec, RatingScale
from benchmark.corpora.splits.leaks import unite_copies
from benchmark.corpora.tables.columns import COLUMNS
from benchmark.corpora.tables.names import clear_of
from benchmark.corpora.tables.parse import rows_of
from benchmark.support.errors import Problems, UserError
from benchmark.support.grouping import grouped
from benchmark.support.progress import note
from benchmark.support.wording import counted, listing, unique

_PLACING = ("path", "start", "end", "duration", "channel")
_UNREAD = [name for name in COLUMNS if name not in _PLACING]
_OTHER_ROOT = "first write them out whole: benchmark corpus manifest TABLE --root FOLDER --out clips.csv"
_NAME_SPEAKERS = "If one holds them, name it with `columns: {speaker: HEADER}`."
_NAME_LABELS = (
    "Name one as in `columns: {emotion: HEADER}` or --set columns.valence=HEADER, or a column of votes for "
    "each class as in `columns: {emotion: {anger: A, sadness: S}}`. `rename: {CELL: anger}` names a class."
)
_END_SLACK_SECONDS = 0.1  # an end time that was rounded up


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
        if spec.clip_list:
            _keep_listed(corpus, spec.clip_list)
        elif (whole := reader.clips_in_release) and len(corpus.rows) != whole:
            corpus.warn(f"It has {counted(len(corpus.rows), 'clip')}, where the release has {whole:,}.")
        _attach_audio(corpus)
        _find_repeats(corpus)
        _advise(corpus)
    if not corpus.layout_ok:  # checking its splits would only find the same faults again
        corpus.rows = []
    return corpus


def _keep_listed(corpus: Corpus, clips: Path) -> None:
    """Before any audio is looked at."""
    wanted = listed(clips).keys()
    corpus.rows = [row for row in corpus.rows if clip_hash(row.id) in wanted]
    if absent := wanted - {clip_hash(row.id) for row in corpus.rows}:
        corpus.complain(
            f"it lacks {len(absent):,} of the {counted(len(wanted), 'clip')} that {clips.name} lists. "
            "Get the corpus again, and keep its files' names."
        )
        corpus.layout_ok = False


def _advise(corpus: Corpus) -> None:
    """Shows where a user's corpus that gave no labels, or no speakers, may hold them."""
    rows, space = corpus.rows, corpus.space
    if not (isinstance(corpus.reader, Manifest) and rows and space.width and corpus.labels_ok):
        return
    has_labels = any(row.votes for row in rows) or labelled(rows)
    if has_labels and any(row.speaker for row in rows):
        return
    lacking, remedy = ("speakers", _NAME_SPEAKERS) if has_labels else ("labels", _NAME_LABELS)
    if unused := [name for name in other_columns(rows) if name not in (*COLUMNS, EMOTION)]:
        samples = (f"{name} ({_sample(rows, name)})" for name in unused)
        corpus.advice = [f"No column was taken for {lacking}. It has {listing(samples, 20)}.", remedy]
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


def listed_rows(
    path: Path, root: Path | None = None, space: LabelSpace | None = None, scale: RatingScale | None = None
) -> tuple[list[Row], DataFrame]:
    """For `predict` and `adapt`: the rows, and their cells as text.

    Only what places a row's audio is checked. With a `space`, so are the speakers and its labels.
    """
    read = [] if space is None else ["speaker", *space.scored, *(["rater"] if space.width else [])]
    unread = [name for name in _UNREAD if name not in read]
    reader = Manifest(dict.fromkeys(unread if EMOTION in read else [*unread, EMOTION]), root)
    reader.space = space or LabelSpace(attributes=())
    table = reader.read(path)
    if table.empty:
        raise UserError(f"{path} lists no clips. Add a row for each.")
    spec = CorpusSpec(corpus="manifest")
    corpus = Corpus("manifest", spec, path, reader, reader.space, Problems(), scale=scale)
    # With an id of its own, a row may repeat another.
    ids = [f"row {number}, {file}" for number, file in enumerate(table["path"], 1)]
    corpus.rows = rows_of(table.filter([*_PLACING, *read, "line"]).assign(id=ids), corpus)
    _attach_audio(corpus, _OTHER_ROOT)
    corpus.problems.refuse()
    headers = {clear_of(name, [name]): name for name in unread}  # which the reader set aside
    for remark in [*table.attrs["notes"], *corpus.notes]:
        reworded = re.sub(r"\w+", lambda word: headers.get(word[0], word[0]), remark)
        note(f"{path.name}: {reworded}")
    cells = table.drop(columns="line").rename(columns=headers)
    return corpus.rows, cells.mask(cells == "")


def _attach_audio(corpus: Corpus, other_root: str = "name it as `root`") -> None:
    """`other_root` says what to do about a manifest whose paths start in another folder."""
    stamps = _find_audio(corpus, other_root)
    facts = _examine(corpus, stamps)
    if broken := unique(fault for fault in facts.values() if isinstance(fault, str)):
        corpus.complain(f"{counted(len(broken), 'audio file')} can't be used:", broken)
    outside, silent, cancelled = [], 0, 0
    for row in corpus.rows:
        if not isinstance(found := facts.get((row.path, row.channel)), Facts):
            continue
        if not _fits(row, found):
            outside.append(
                f"{row}: {row.start or 0:g} to {row.end or 0:g} s, in a file of {found.seconds:.2f} s"
            )
            continue
        row.clip = found.clip(row.path, row.start, row.end, stamps[row.path])
        row.facts = None if found.silent else found  # two silences are not one recording
        silent += found.silent
        cancelled += found.channel != row.channel
    if outside:
        remedy = "Give seconds, with start before end"
        if isinstance(corpus.reader, Manifest):
            remedy += ". If the files are cut already, set `columns: {start: null, end: null}`"
        corpus.complain(f"{counted(len(outside), 'segment')} empty or outside the file. {remedy}:", outside)
    corpus.notes += gap_notes({path: found for (path, _), found in facts.items()})
    if silent:
        corpus.notes.append(f"Digital silence: {counted(silent, 'clip')}.")
    if cancelled:
        corpus.notes.append(
            f"Read from one channel, since their channels cancel: {counted(cancelled, 'clip')}."
        )


def _examine(corpus: Corpus, stamps: dict[str, str]) -> dict[tuple[str, int | None], Facts | str]:
    """By path and channel."""
    facts: dict[tuple[str, int | None], Facts | str] = {}
    for channel, rows in grouped(corpus.rows, lambda row: row.channel).items():
        own = {row.path: stamps[row.path] for row in rows if row.path in stamps}
        found = examine_all(own, f"Checking {corpus.key}", channel)
        facts |= {(path, channel): outcome for path, outcome in found.items()}
    return facts


def _find_audio(corpus: Corpus, other_root: str) -> dict[str, str]:
    """Corrects each row's path to the file that is there, and returns the files' stamps."""
    finder, stamps, missing, renamed = Finder(), {}, [], 0
    for row in corpus.rows:
        if row.path in stamps:
            continue
        if found := finder.find(row.path):
            renamed += found[0] != row.path != without_suffix(row.path)  # a bare name states no format
            row.path = found[0]
            stamps[row.path] = stamp_of(found[1])
        else:
            missing.append(row)
    if renamed:
        corpus.notes.append(f"Found in another format or letter case: {counted(renamed, 'clip')}.")
    if len(missing) > corpus.reader.rows_without_audio:
        corpus.complain(
            f"the audio of {counted(len(missing), 'row')} is missing. Restore it, or correct the path:",
            [f"{row.path} (line {row.line})" if row.line else row.path for row in missing],
        )
        if not stamps and isinstance(corpus.reader, Manifest):
            corpus.problems[-1] += f"\n    If the paths start in another folder, {other_root}."
    elif missing:
        example = min(row.id for row in missing)
        corpus.notes.append(f"Left out {counted(len(missing), 'row')} without audio: {example}.")
        corpus.rows = [row for row in corpus.rows if row not in missing]
    return stamps


def _fits(row: Row, facts: Facts) -> bool:
    start, end = row.start or 0, facts.seconds if row.end is None else row.end
    inside = start >= 0 and end <= facts.seconds + _END_SLACK_SECONDS
    return inside and round(start * facts.rate) < min(round(end * facts.rate), facts.frames)
