"""A corpus reader: from a folder or file to a table of clips."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from pydantic import BaseModel

if TYPE_CHECKING:
    from pandas import DataFrame

ClipTable: TypeAlias = "DataFrame"  # only reading imports pandas, so a missing corpus is named at once

SOURCE = "source"  # the source's name beside the targets, and that of its own test split
OTHERS = "others"  # the source of a corpus that is left out


class CorpusSummary(BaseModel):
    """What a study found in one corpus."""

    corpus: str  # its reader
    citation: str = ""  # the reader's own
    terms: str = ""  # likewise
    path: str = ""
    synthetic: bool = False
    channel: str | None = None
    channel_seed: int | None = None
    clips: dict[str, int] = {}  # by split
    hours: dict[str, float] = {}
    folds: int | None = None  # of its test clips
    classes: dict[str, int] = {}  # the clips of each class, those outside the study too
    notes: list[str] = []
    warnings: list[str] = []  # the notes that must stand beside its scores


@dataclass(frozen=True)
class Archive:
    """A zip file that a corpus's makers publish, and what it must hold."""

    url: str | tuple[str, ...]  # several are tried in turn
    page: str  # where a person can get it
    audio_files: int
    digest: str = ""  # of the audio and the tables, by readers.archive.release_digest. Empty if not known
    tables: tuple[str, ...] = ()
    megabytes: int = 0  # roughly, to say before the download. 0 if not known


class HostedFile(NamedTuple):
    sha256: str
    size: int


@dataclass(frozen=True)
class Repository:
    """Where the makers serve each file by its path, so that a list's clips can come without the rest."""

    table_urls: tuple[str, ...]  # several are tried in turn
    audio_urls: tuple[str, ...]
    tables: Mapping[str, HostedFile]  # by path
    ids: tuple[str, str]  # the table, and its column, that has every clip's id
    audio: str  # a clip's path, with {} for its id


class Reader(ABC):
    """The arguments of `__init__` are the reader's options in a recipe.

    The harness finds and checks the audio, maps the labels to 0..1, and makes the splits that are left open.
    """

    scale: tuple[float, float] | None = None  # the nominal range of the ratings; else the recipe gives it
    obtain: str = ""  # where to get the corpus, shown when it is missing
    archive: Archive | None = None  # what `benchmark download` gets
    repository: Repository | None = None  # or from where it gets the clips of a `clip_list`
    terms: str = ""  # shown by `benchmark download`
    citation: str = ""  # BibTeX or plain text, for `benchmark download` and the report's references
    folders: tuple[str, ...] = ()  # the names that it unpacks to, with wildcards, to look for under <data>
    synthetic: bool = False  # generates its audio into `path`, which the harness supplies
    # A published release: audio that it repeats across splits is left out, not refused.
    official: bool = False
    clips_in_release: int | None = None  # a copy with another number gets a warning
    rows_without_audio: int = 0  # how many the release is known to have

    @abstractmethod
    def read(self, path: Path) -> ClipTable:
        """One row per clip, in a manifest's columns, of which only `path` is required.

        path                         absolute, or relative to the corpus
        arousal, valence, dominance  on `scale`, high meaning active, positive and strong; NaN if unrated
        any other attribute          likewise, under the name that the recipe gives it
        emotion                      the class's name; empty if it has none. Any label's cells may be tuples,
                                     with an item for each rater: ratings are averaged, and classes are votes
        id, speaker                  text
        recording                    what the clip was cut from; keeps clips together if there is no speaker
        start, end                   seconds or clock times; `duration` may stand for `end`
        channel                      the one of the file to read: a number from 0, left, right, A or B
        split                        train, dev or test in a source; adapt or test in a target
        fold                         in a target without `split`: each fold is tested, adapted on the others;
                                     in a matrix, the folds of `within`
        line                         in the label file, for messages
        any other, such as gender    is passed on to the predictions, as text

        Sentences in `table.attrs["notes"]` appear in the corpus's summary.
        """
