"""Checks one corpus on its own, and describes it."""

import textwrap
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from tabulate import tabulate

from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.coverage import check_labels_exist, class_counts, labels_in
from benchmark.corpora.load import load_corpus
from benchmark.corpora.locate import download_command, location, reader_of
from benchmark.corpora.rows import Corpus, Row, other_columns
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.splits.roles import as_source, as_target
from benchmark.corpora.tables.columns import output_names
from benchmark.corpora.tables.names import is_emotion
from benchmark.corpora.tables.raters import shares
from benchmark.corpora.tables.save import write_manifest
from benchmark.support.errors import Problems, UserError
from benchmark.support.escape import plain_text
from benchmark.support.files import as_path, output_file
from benchmark.support.wording import counted, listing

_TEXT_COLUMNS = ("path", "id", "speaker", "recording", "split", "fold")
_MOST_CLASSES_SHOWN = 30


def describe_corpus(
    spec: CorpusSpec, data: Path, out: Path | None, attributes: tuple[str, ...] = ATTRIBUTES
) -> str:
    """The summary to print. `out` receives the corpus as a manifest, with labels on 0..1."""
    reader = reader_of(spec, spec.corpus)
    path = location(spec, reader, data)
    if not (reader.synthetic or path.exists()):
        remedy = reader.obtain or "Check the path."
        if reader.archive and not spec.path:
            remedy = f"Get it with: {download_command([spec.corpus], data)}"
        raise UserError(f"{path} does not exist. {remedy}")
    if out and any(_holds(read, as_path(out)) for read in (path, spec.adapt) if read):
        raise UserError(f"{out} belongs to the corpus, and was left as it is. Choose another --out.")
    with output_file(out, ".csv") if out else nullcontext() as draft:
        problems = Problems()
        corpus = load_corpus(spec, spec.corpus, data, problems, LabelSpace(attributes))
        corpus.space = LabelSpace(attributes, tuple(class_counts(corpus.rows)))
        for row in corpus.rows:
            row.shares = shares(row.votes, corpus.space.classes)
        check_labels_exist([corpus], corpus.space, problems)
        parts = _parts(corpus, data) if corpus.rows else {}
        problems.refuse()
        if draft:
            _write(draft, corpus, parts)
    clips = counted(len(corpus.rows), "synthetic clip" if reader.synthetic else "clip")
    rated = labels_in(corpus.rows, corpus.space).attributes
    lines = [
        f"{spec.corpus}: {clips}{_rated_on(corpus)}",
        "",
        *_split_table(parts, attributes if rated else ()).splitlines(),
        *(["Labels are the mean ± the deviation, on 0..1."] if rated else []),
        *(["", *_class_table(parts, corpus.space.classes).splitlines()] if corpus.space.classes else []),
        "",
    ]
    notes = [*dict.fromkeys([*corpus.notes, *_label_notes(corpus)]), *_verdict(corpus, parts)]
    if out:
        notes.append(f"Wrote {out}." + (" Use it with `scale: [0, 1]`." if rated else ""))
        if any(len(row.votes) > 1 for row in corpus.rows):
            notes.append("It has each clip's majority, and not its votes.")
    wrapper = textwrap.TextWrapper(80, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return "\n".join([*map(plain_text, lines), *(wrapper.fill(plain_text(note)) for note in notes)])


def _rated_on(corpus: Corpus) -> str:
    if isinstance(corpus.scale, dict):
        return "".join(f", {name} on {low:g}..{high:g}" for name, (low, high) in corpus.scale.items())
    return f", rated on {corpus.scale[0]:g}..{corpus.scale[1]:g}" if corpus.scale else ""


def _holds(corpus: Path, file: Path) -> bool:
    """Any file in a corpus's folder may be one of its tables."""
    places = (file, *file.resolve().parents) if file.is_file() and corpus.exists() else ()
    return any(corpus.samefile(place) for place in places)


def _parts(corpus: Corpus, data: Path) -> dict[str, list[Row]]:
    """Checked in each role that its splits allow."""
    splits = {row.split for row in corpus.rows}
    parts = {}
    if splits & {"train", "dev"}:
        source = corpus.on_trial()
        parts = as_source(source)._asdict()
        learnt = [row for row in corpus.rows if row.split in ("train", "dev")]
        meant_as_source = "test" not in splits or ("dev" in splits and labels_in(learnt, corpus.space).width)
        if source.problems and not meant_as_source:
            why = source.problems[0].removeprefix(corpus.prefix)
            parts, source.notes = {}, [f"Checked as a target. It can't be a source: {' '.join(why.split())}"]
        else:
            corpus.problems += source.problems
        corpus.notes += source.notes
    if splits == {"adapt"}:
        return {"adapt": corpus.rows}
    if not parts or "adapt" in splits:
        folds = as_target(corpus, data)
        if len(folds) > 1:
            return {f"fold {number}": test for number, (_, test) in enumerate(folds, 1)}
        parts |= {"adapt": folds[0][0], "test": folds[0][1]}
    return parts


def _split_table(parts: dict[str, list[Row]], attributes: tuple[str, ...]) -> str:
    body = []
    for name, rows in parts.items():
        if rows:
            speakers = len({row.speaker for row in rows} - {""})
            hours = sum(row.clip.seconds for row in rows) / 3600
            columns = np.array([row.labels for row in rows]).T[: len(attributes)]
            rated = (column[~np.isnan(column)] for column in columns)
            labels = (f"{column.mean():.2f} ± {column.std():.2f}" if len(column) else "-" for column in rated)
            body.append(
                [name, f"{len(rows):,}", f"{hours:.2f}", f"{speakers:,}" if speakers else "-", *labels]
            )
    return _table(["split", "clips", "hours", "speakers", *attributes], body)


def _class_table(parts: dict[str, list[Row]], classes: tuple[str, ...]) -> str:
    counts = {name: class_counts(rows) for name, rows in parts.items() if rows}
    body = [
        [plain_text(name), *(f"{clips.get(name, 0):,}" for clips in counts.values())]
        for name in classes[:_MOST_CLASSES_SHOWN]
    ]
    more = len(classes) - len(body)
    return _table([EMOTION, *counts], body) + (f"\nand {more:,} more" if more else "")


def _table(header: list[str], body: list[list[str]]) -> str:
    return tabulate(body, header, disable_numparse=True, colalign=["left"] + ["right"] * (len(header) - 1))


def _label_notes(corpus: Corpus) -> Iterator[str]:
    rows, attributes = corpus.rows, corpus.space.attributes
    if corpus.space.classes and (classless := sum(not row.emotion for row in rows)):
        yield f"No class: {counted(classless, 'clip')}."
    labels = np.array([row.labels for row in rows])
    for name, gaps in zip(attributes, np.isnan(labels).sum(axis=0).tolist(), strict=True):
        if 0 < gaps < len(rows):
            yield f"No rating of {name}: {counted(gaps, 'clip')}."
    both = labels[:, [place for place, name in enumerate(attributes) if name in ("arousal", "dominance")]]
    both = both[~np.isnan(both).any(axis=1)]
    if both.shape[1] < 2:
        return
    if len(both) >= 30 and both.std(axis=0).all() and (correlation := np.corrcoef(both.T)[0, 1]) < -0.3:
        yield f"Arousal and dominance correlate at {correlation:.2f}, not positively. Is one reversed?"


def _verdict(corpus: Corpus, parts: dict[str, list[Row]]) -> list[str]:
    found = labels_in(corpus.rows, corpus.space)
    checked, unchecked = ["every clip decodes", "no id repeats"], []
    if found.attributes:
        checked.append("ratings lie on the scale")
    if found.width:
        unchecked.append("whether the labels suit the clips")
    if odd := sorted(name for name in found.classes if not is_emotion(name)):
        unchecked.append(
            f"what is meant by {listing(map(repr, odd))}, which `rename` can make known emotions"
        )
    if sum(map(bool, parts.values())) > 1:
        named = all(row.speaker for row in corpus.rows)
        checked.append(f"the splits were searched for shared audio{' and speakers' if named else ''}")
        unchecked += [] if named else ["whether unknown speakers are in several splits"]
    unchecked.append("what it shares with other corpora, which a run checks")
    return [f"Checked: {'; '.join(checked)}.", f"Not checked: {'; '.join(unchecked)}."]


def _write(out: Path, corpus: Corpus, parts: dict[str, list[Row]]) -> None:
    kept = {row for rows in parts.values() for row in rows}
    rows = [row for row in corpus.rows if row in kept]
    columns, attributes = (*_TEXT_COLUMNS, "start", "end", EMOTION), corpus.space.attributes
    given = [name for name in columns if any(getattr(row, name) for row in rows)]
    others = output_names((name for name in other_columns(rows) if name not in columns), corpus.space)
    cells = (
        {name: getattr(row, name) for name in given}
        | dict(zip(attributes, row.labels, strict=True))
        | {name: row.others.get(column) for column, name in others.items()}
        for row in rows
    )
    write_manifest(out, [*given, *attributes, *others.values()], cells)
