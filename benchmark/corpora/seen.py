"""Whether a corpus is among those that a model was trained on before the study."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from pandas import DataFrame, concat

from benchmark.audio.clip import Clip
from benchmark.audio.facts import Facts
from benchmark.contracts.corpus import CorpusSummary
from benchmark.corpora.rows import Row
from benchmark.corpora.spec import GENERIC_READERS
from benchmark.corpora.splits.clip_sets import Clips
from benchmark.corpora.splits.experiments import Study
from benchmark.corpora.splits.leaks import same_audio, unite_copies
from benchmark.corpora.tables.names import plain_name
from benchmark.support.wording import unique

FINGERPRINTS = "fingerprints.parquet"
# Four of the file, and two of the clip.
_COLUMNS = ["digest", "frames", "rate", "fingerprint", "start", "seconds"]


def is_named(trained_on: Iterable[str], key: str, corpus: CorpusSummary | None) -> bool:
    """By its key or its reader, whatever the case and punctuation."""
    own = [key, *reader_name(corpus)] if corpus else [key]
    return not set(map(plain_name, trained_on)).isdisjoint(map(plain_name, own))


def reader_name(corpus: CorpusSummary) -> list[str]:
    """Empty if it doesn't tell which corpus this is."""
    return [] if corpus.corpus in GENERIC_READERS else [corpus.corpus.rpartition(":")[2]]


def with_aliases(trained_on: list[str], corpora: Mapping[str, CorpusSummary]) -> list[str]:
    """A corpus may stand in a study under several keys, as when one is heard through a channel."""
    named = [corpus for key, corpus in corpora.items() if is_named(trained_on, key, corpus)]
    paths = {corpus.path for corpus in named}
    readers = [name for corpus in named for name in reader_name(corpus)]
    keys = [key for key, corpus in corpora.items() if corpus.path in paths]
    return unique([*trained_on, *readers, *keys])


def splits_of(study: Study, key: str) -> list[Clips]:
    own = [each for each in study.experiments if each.corpus == key]
    domains = [domain for each in study.experiments for domain in each.source.domains if domain.corpus == key]
    splits: list[Clips] = [split for domain in domains for split in (domain.train, domain.dev)]
    splits += [split for each in own for split in (each.adapt, each.test) if split]
    return list(dict.fromkeys(splits))


def fingerprint_table(clips: Iterable[Clip]) -> DataFrame:
    """What identifies each clip, without its audio or its name. Two silences are not one recording."""
    rows = [
        (file.digest, file.frames, file.rate, file.fingerprint, clip.start or 0.0, clip.seconds)
        for clip in clips
        if (file := clip.file) and not file.silent
    ]
    return DataFrame(rows, columns=_COLUMNS)


def write_fingerprints(tables: list[DataFrame], folder: Path) -> None:
    """Sorted, so that they don't tell which clips belong together."""
    table = concat(tables).drop_duplicates().sort_values(["digest", "start"])
    table.to_parquet(folder / FINGERPRINTS, index=False, compression="zstd")


def sharing_audio(seen: DataFrame, corpora: Mapping[str, DataFrame]) -> list[str]:
    """The corpora that hold one of the clips seen, by the checks for leaks. All are fingerprint tables."""
    seen_rows, rows = _rows(seen), {key: _rows(table) for key, table in corpora.items()}
    unite_copies([*seen_rows, *(row for own in rows.values() for row in own)])
    return [key for key, own in rows.items() if same_audio(own, seen_rows)]


def _rows(table: DataFrame) -> list[Row]:
    blank = Row(
        id="", path="", line="", speaker="", recording="", split="", fold="", start=None, end=None, labels=[]
    )
    return [
        replace(
            blank, clip=Clip("", seconds, "", start), facts=Facts(digest, frames, rate, False, fingerprint)
        )
        for digest, frames, rate, fingerprint, start, seconds in table[_COLUMNS].itertuples(index=False)
    ]
