"""A recording's faults. Its declared sizes are checked here, since FFmpeg reads whatever is there."""

import os
import re
import struct
from typing import BinaryIO, NamedTuple

RATES = range(1000, 768_001)
MOST_CHANNELS = 64
EMPTY = "is empty: it holds no samples. Replace it, or leave it out."
TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LIST")
_SLACK_BYTES = 64  # some programs count a header too many or too few
_PADDING_BYTES = 1 << 16
_UNFILLED_BYTES = 4096
_OGG_PAGE_BYTES = 65_307  # at most
_MP3_FRAME_BYTES = 1441  # at most
# The count of frames follows a Xing header's flags if they are odd.
_MP3_COUNT = re.compile(
    rb"(?s)(?:(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\x09\x0b\x0d\x0f]|VBRI\0\x01.{8})(.{4})"
)
# A size, an id and the file's size follow it.
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_PCM, _EXTENSIBLE = 1, 0xFFFE


class BadAudio(Exception):
    """Its text follows the file's name."""


class CutShort(BadAudio):
    def __init__(self) -> None:
        super().__init__("ends sooner than its header says. Copy or export it again.")


def check_limits(rate: int, channels: int) -> None:
    if rate not in RATES or not 1 <= channels <= MOST_CHANNELS:
        raise BadAudio(
            f"has a rate of {rate:,} Hz and a channel count of {channels:,}. The limits are {RATES[0]:,} to "
            f"{RATES[-1]:,} Hz, and 1 to {MOST_CHANNELS} channels. Export it again."
        )


class Wav(NamedTuple):
    rate: int
    channels: int
    is_pcm16: bool
    start: int  # of the samples, in bytes
    end: int


def wav_header(file: BinaryIO) -> Wav | None:
    """None if this is no WAV. One that holds less or more than it declares is refused."""
    magic = file.read(12)
    if magic[:4] not in (b"RIFF", b"RF64") or magic[8:] != b"WAVE":
        return None
    chunks = {}
    while len(head := file.read(8)) == 8 and head[:4] != b"data":
        start, size = file.tell(), int.from_bytes(head[4:], "little")
        if not any(head):
            return None
        chunks[head[:4]] = file.read(min(size, 26))
        file.seek(start + size + size % 2)
    if len(head) < 8 or len(form := chunks.get(b"fmt ", b"")) < 16:
        return None
    codec, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", form)
    check_limits(rate, channels)
    if codec == _EXTENSIBLE:
        codec = int.from_bytes(form[24:], "little")
    start, size = file.tell(), int.from_bytes(chunks.get(b"ds64", b"")[8:16] or head[4:], "little")
    return Wav(rate, channels, (codec, bits) == (_PCM, 16), start, _end_of_samples(file, start, size))


def _end_of_samples(file: BinaryIO, start: int, size: int) -> int:
    end, length = start + size, _length(file)
    if end >= length:
        if end > length + _SLACK_BYTES and not _is_placeholder(size):
            raise CutShort
        return length
    if _holds_no_samples(file, end, length) or _holds_no_samples(file, end + size % 2, length):
        return end
    if size == 0:  # the recorder never came back to write it
        return length
    raise BadAudio(
        f"has {length - end:,} bytes after the end that its header gives, which would go unread. "
        "If they are sound, save it whole with `ffmpeg -ignore_length 1 -i OLD NEW`."
    )


def _holds_no_samples(file: BinaryIO, start: int, length: int) -> bool:
    """Whether another chunk, a tag or padding begins here."""
    file.seek(start)
    rest = file.read(_PADDING_BYTES)
    named = all(32 <= byte < 127 for byte in rest[:4])
    is_chunk = named and start + int.from_bytes(rest[4:8], "little") <= length
    is_padding = len(rest) <= _SLACK_BYTES or (len(rest) < _PADDING_BYTES and not any(rest))
    return is_chunk or is_padding or rest.startswith(TAGS)


def _is_placeholder(size: int) -> bool:
    """A program that writes to a pipe declares about 2 or 4 GB."""
    return 0x7FFF_0000 <= size <= 0x8001_0000 or 0xFFFF_0000 <= size <= 0xFFFF_FFFF


def declared_mp3_packets(file: BinaryIO, first_byte: int) -> int:
    """From the frame before the first of sound, or 0. FFmpeg's own length may be a guess."""
    start = file.seek(max(0, first_byte - _MP3_FRAME_BYTES))
    found = _MP3_COUNT.search(file.read(first_byte - start))
    return int.from_bytes(found[1]) if found else 0


def lacks_bytes(file: BinaryIO, container: str) -> bool:
    """`container` is FFmpeg's name for it. False if the file doesn't tell."""
    file.seek(0)
    if container in ("avi", "w64"):
        head = file.read(24)
        size = int.from_bytes(head[4:8] if container == "avi" else head[16:], "little")
        return size > _length(file) + _SLACK_BYTES and not _is_placeholder(size)
    if container == "asf":
        _, _, properties = file.read(_PADDING_BYTES).partition(_ASF_PROPERTIES)
        return int.from_bytes(properties[24:32], "little") > _length(file) + _SLACK_BYTES
    if container == "caf":
        return _end_of_caf_samples(file) > _length(file)
    if container == "matroska,webm":
        file.seek(_end_of_element(file))  # the header, which the one segment follows
        return _end_of_element(file) > _length(file)
    return container == "ogg" and _end_of_last_page(file) > _length(file)


def ends_in_zeros(file: BinaryIO) -> bool:
    """As a download does that reserved its whole size, and then stopped."""
    file.seek(max(0, _length(file) - _UNFILLED_BYTES))
    return not any(file.read())


def _end_of_caf_samples(file: BinaryIO) -> int:
    """A size of -1 means that they were streamed, which gives a place within the file."""
    end, length = 8, _length(file)
    while end + 12 <= length:
        file.seek(end)
        name, size = file.read(4), int.from_bytes(file.read(8), signed=True)
        end += 12 + max(size, 0)
        if name == b"data":
            return end
    return 0


def _end_of_element(file: BinaryIO) -> int:
    """In Matroska (RFC 8794), or 0 if it was streamed. A size's leading zeros count its further bytes."""
    start, head = file.tell(), file.read(12).ljust(12, b"\0")
    width = 9 - head[4].bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(head[4 : 4 + width]) & unknown
    return 0 if size == unknown else start + 4 + width + size


def _end_of_last_page(file: BinaryIO) -> int:
    """In Ogg (RFC 3533). Recorders often leave out the flag that ends a stream, so that tells nothing."""
    start = file.seek(max(0, _length(file) - _OGG_PAGE_BYTES))
    before, magic, page = file.read().rpartition(b"OggS\0")
    if not magic:
        return 0
    page = (magic + page).ljust(27, b"\0")
    return start + len(before) + 27 + page[26] + sum(page[27 : 27 + page[26]])


def _length(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size
