"""Finds and checks the audio of a corpus's rows, and gives each its clip."""

from benchmark.audio.clip import stamp_of
from benchmark.audio.facts import Facts, examine_all, gap_notes
from benchmark.audio.finder import Finder
from benchmark.corpora.readers.manifest import Manifest
from benchmark.corpora.rows import Corpus, Row
from benchmark.support.grouping import grouped
from benchmark.support.wording import counted, unique

_END_SLACK_SECONDS = 0.1  # an end time that was rounded up


def attach_audio(corpus: Corpus, other_root: str = "name it as `root`") -> None:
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
            renamed += found[0] != row.path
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
