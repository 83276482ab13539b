"""Checks one corpus on its own, and describes it."""

import textwrap
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
from tabulate import tabulate

from benchmark.contracts import ATTRIBUTES
from benchmark.corpora.load import load_corpus
from benchmark.corpora.locate import location, reader_of
from benchmark.corpora.rows import Corpus, Row
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.splits import as_source, attributes_of
from benchmark.corpora.study import target_folds
from benchmark.corpora.write import write_manifest
from benchmark.support.errors import UserError
from benchmark.support.escape import plain_text
from benchmark.support.files import as_path, output_file
from benchmark.support.problems import Problems
from benchmark.support.wording import counted

_TEXT_COLUMNS = ("path", "id", "speaker", "recording", "split", "fold")


def describe_corpus(spec: CorpusSpec, data: Path, out: Path | None) -> str:
    """The summary to print. `out` receives the corpus as a manifest, with labels on 0..1."""
    reader = reader_of(spec, spec.corpus)
    path = location(spec, reader, data)
    if not (reader.synthetic or path.exists()):
        raise UserError(f"{path} does not exist. {reader.obtain or 'Check the path.'}")
    if out and any(_holds(read, as_path(out)) for read in (path, spec.adapt) if read):
        raise UserError(f"{out} belongs to the corpus, and was left as it is. Choose another --out.")
    with output_file(out, ".csv") if out else nullcontext() as draft:
        problems = Problems()
        corpus = load_corpus(spec, spec.corpus, data, problems)
        parts = _parts(spec, corpus, data) if corpus.rows else {}
        problems.refuse()
        if draft:
            _write(draft, corpus, parts)
    scale = f", rated on {corpus.scale[0]:g}..{corpus.scale[1]:g}" if corpus.scale else ""
    clips = counted(len(corpus.rows), "synthetic clip" if reader.synthetic else "clip")
    lines = [
        f"{spec.corpus}: {clips}{scale}",
        "",
        *_table(parts).splitlines(),
        "Labels are the mean ± the deviation, on 0..1.",
        "",
        *dict.fromkeys([*corpus.notes, *_label_notes(corpus.rows)]),
        "No problems found.",
    ]
    if out:
        lines.append(f"Wrote {out}. Use it with `scale: [0, 1]`.")
    wrapper = textwrap.TextWrapper(80, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(plain_text(line)) for line in lines)


def _holds(corpus: Path, file: Path) -> bool:
    """Any file in a corpus's folder may be one of its tables."""
    places = (file, *file.resolve().parents) if file.is_file() and corpus.exists() else ()
    return any(corpus.samefile(place) for place in places)


def _parts(spec: CorpusSpec, corpus: Corpus, data: Path) -> dict[str, list[Row]]:
    """Checked in each role that its splits allow."""
    splits = {row.split for row in corpus.rows}
    parts = {}
    if splits & {"train", "dev"}:
        source = replace(corpus, problems=Problems(), notes=[])
        parts = as_source(source)
        learnt = [row for row in corpus.rows if row.split in ("train", "dev")]
        meant_as_source = "test" not in splits or ("dev" in splits and attributes_of(learnt))
        if source.problems and not meant_as_source:
            why = source.problems[0].removeprefix(corpus.prefix)
            parts, source.notes = {}, [f"Checked as a target. It can't be a source: {' '.join(why.split())}"]
        else:
            corpus.problems += source.problems
        corpus.notes += source.notes
    if splits == {"adapt"}:
        return {"adapt": corpus.rows}
    if not parts or "adapt" in splits:
        folds = target_folds(spec, corpus, data)
        if len(folds) > 1:
            return {f"fold {number}": test for number, (_, test) in enumerate(folds, 1)}
        parts |= {"adapt": folds[0][0], "test": folds[0][1]}
    return parts


def _table(parts: dict[str, list[Row]]) -> str:
    body = []
    for name, rows in parts.items():
        if rows:
            speakers = len({row.speaker for row in rows} - {""})
            hours = sum(row.clip.seconds for row in rows) / 3600
            rated = (column[~np.isnan(column)] for column in np.array([row.labels for row in rows]).T)
            labels = (f"{column.mean():.2f} ± {column.std():.2f}" if len(column) else "-" for column in rated)
            body.append(
                [name, f"{len(rows):,}", f"{hours:.2f}", f"{speakers:,}" if speakers else "-", *labels]
            )
    header = ["split", "clips", "hours", "speakers", *ATTRIBUTES]
    return tabulate(body, header, disable_numparse=True, colalign=["left"] + ["right"] * 6)


def _label_notes(rows: list[Row]) -> Iterator[str]:
    labels = np.array([row.labels for row in rows])
    for name, gaps in zip(ATTRIBUTES, np.isnan(labels).sum(axis=0).tolist(), strict=True):
        if 0 < gaps < len(rows):
            yield f"No rating of {name}: {counted(gaps, 'clip')}."
    both = labels[~np.isnan(labels[:, [0, 2]]).any(axis=1)][:, [0, 2]]
    if len(both) >= 30 and both.std(axis=0).all() and (correlation := np.corrcoef(both.T)[0, 1]) < -0.3:
        yield f"Arousal and dominance correlate at {correlation:.2f}, not positively. Is one reversed?"


def _write(out: Path, corpus: Corpus, parts: dict[str, list[Row]]) -> None:
    kept = {row for rows in parts.values() for row in rows}
    rows = [row for row in corpus.rows if row in kept]
    given = [name for name in (*_TEXT_COLUMNS, "start", "end") if any(getattr(row, name) for row in rows)]
    cells = (
        {name: getattr(row, name) for name in given} | dict(zip(ATTRIBUTES, row.labels, strict=True))
        for row in rows
    )
    write_manifest(out, [*given, *ATTRIBUTES], cells)
