"""Sets of clips as the steps know them: by content, wherever the files lie."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from benchmark.audio.clip import Clip
from benchmark.contracts.channel import Channel
from benchmark.corpora.splits.experiments import Split
from benchmark.features.probes import probe_clip
from benchmark.plan import versions
from benchmark.support.hashing import digest
from benchmark.support.importing import import_reference
from benchmark.support.source import code_digest, is_ours, source_file

_CONTENT = " content"  # no attribute's name starts with a space


@dataclass(frozen=True, eq=False)
class Rows:
    """Clips with no labels."""

    clips: Sequence[Clip]

    @classmethod
    def in_content_order(cls, clips: Iterable[Clip]) -> "Rows":
        return Rows(sorted(clips, key=lambda clip: clip.digest))

    @cached_property
    def keys(self) -> np.ndarray:
        chains = {chain: [*map(_identity, chain)] for chain in {clip.channels for clip in self.clips}}
        return np.array(
            [digest(c.digest, chains[c.channels]) if c.channels else c.digest for c in self.clips], "S"
        )

    @cached_property
    def key(self) -> str:
        return digest(self.keys.tobytes())

    def sample(self, count: int) -> np.ndarray:
        """The positions of a random sample, which stays the same from run to run."""
        return np.sort(np.argsort(self.keys, kind="stable")[:count])


@dataclass(frozen=True, eq=False)
class TargetRows(Rows):
    """Clips to adapt on."""

    speakers: np.ndarray

    @classmethod
    def of(cls, split: Split) -> "TargetRows":
        return cls(split.clips, speaker_numbers(split))


def speaker_numbers(split: Split) -> np.ndarray:
    """A clip of an unknown speaker gets a number of its own."""
    speakers, known = split.table["speaker"].factorize()
    speakers[speakers < 0] = len(known) + np.arange((speakers < 0).sum())
    return np.asarray(speakers)


def in_content_order(split: Split) -> Split:
    """Batches, and so results, follow the order of the clips. Neither rows nor names may decide it."""
    table = split.table.reset_index(drop=True).assign(**{_CONTENT: [clip.digest for clip in split.clips]})
    labels = [column for column in split.table if column not in ("id", "speaker")]
    order = table.sort_values([_CONTENT, *labels, "speaker", "id"]).index
    return Split([split.clips[row] for row in order], split.table.iloc[order].reset_index(drop=True))


def _identity(channel: Channel) -> tuple[object, ...]:
    file = source_file(channel.name) if ":" in channel.name else None
    if ":" not in channel.name or (file and is_ours(file)):
        return channel.name.rpartition(":")[2], versions.CHANNELS, channel.seed
    # Half precision hides the rounding of other hardware.
    heard = np.asarray(import_reference(channel.name)(probe_clip(), np.random.default_rng(0)), np.float16)
    return code_digest(channel.name), digest(heard.tobytes()), channel.seed
