"""A stretch of audio, described without loading it."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from benchmark.audio.finder import file_status
from benchmark.contracts.channel import Channel

if TYPE_CHECKING:
    from benchmark.audio.facts import Facts


@dataclass(frozen=True, slots=True)
class Clip:
    path: str
    seconds: float
    digest: str  # of the samples, `start` and `end`: the same wherever the file lies, as WAV or as FLAC
    start: float | None = None
    end: float | None = None
    degradations: tuple[Channel, ...] = ()  # applied in turn, each seeded by its seed and `digest`
    stamp: str | None = field(default=None, compare=False, repr=False)  # of the file, when `digest` was taken

    file_channel: int | None = None  # the one that is read, from 0; else their mean
    landmarks: str = field(default="", compare=False, repr=False)  # without them, decoding starts at 0 s
    file: "Facts | None" = field(default=None, compare=False, repr=False)

    def file_has_changed(self) -> bool:
        """By size and time of writing. The stamp's last part also moves with a new link or permission."""
        if self.stamp is None:
            return False
        status = file_status(self.path)
        return status is None or stamp_of(status).split()[:2] != self.stamp.split()[:2]


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
