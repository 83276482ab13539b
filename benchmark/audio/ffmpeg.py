"""Decodes the sound of one local media file with FFmpeg, and opens nothing that the file points to."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, groupby
from typing import BinaryIO, cast

import av
import numpy as np
from av.container import InputContainer

from benchmark.audio.faults import (
    EMPTY,
    TAGS,
    BadAudio,
    CutShort,
    check_limits,
    declared_mp3_packets,
    ends_in_zeros,
    lacks_bytes,
)
from benchmark.audio.landmarks import GAP_BYTES, GAP_SECONDS, Landmark, first_seconds, last_two, packed

# These have no timestamps, so FFmpeg would find a time by a guess, or by reading all that comes before it.
_BARE = ("wav", "w64", "mp3", "aac", "ac3", "eac3", "amr", "gsm", "g722")
_TIMED = "flac,aiff,au,caf,nistsphere,ape,wv,tta,ogg,mov,matroska,asf,avi,flv,mpeg,mpegts,mxf"
_OPTIONS = {
    # FFmpeg gets an open file and no protocol, so a playlist or an address leads nowhere.
    "format_whitelist": ",".join([_TIMED, *_BARE]),
    "protocol_whitelist": "none",
    # What it may try out while opening: the codecs that containers describe poorly. A picture takes 60 ms.
    "codec_whitelist": "aac,aac_latm,mp2,mp3float,ac3,eac3",
}
STRICT = {"err_detect": "crccheck+explode"}  # for FLAC
_BROADCAST = ("mp3", "aac", "mpegts")  # a recording may start within a frame, and have tags between frames
_COUNTED = ("flac", "aiff", "au", "nistsphere", "ape", "wv", "tta")  # the header gives the number of frames
_LARGEST_PACKET_BYTES = 4096  # of MP3 or bare AAC
_SLACK_SECONDS = 0.1  # a codec's delay, and the rounding of timestamps

Decoded = tuple[av.Packet | None, av.AudioFrame]  # with its packet, if decoding can resume from there


class BoundedFile:
    """A file up to `end`. FFmpeg would refuse a WAV for a faulty tag that follows its samples."""

    def __init__(self, file: BinaryIO, end: int) -> None:
        self.file, self.end, self._place = file, end, 0
        self.name = file.name  # its suffix identifies a codec that has no header

    def read(self, size: int) -> bytes:
        self.file.seek(self._place)
        content = self.file.read(max(0, min(size, self.end - self._place)))
        self._place += len(content)
        return content

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self.end)[whence]
        return self._place

    def tell(self) -> int:
        return self._place


def open_container(bounded: BoundedFile) -> InputContainer:
    bounded.seek(0)
    known = "flac" if bounded.read(4) == b"fLaC" else None  # spares a tenth of the time that a clip takes
    bounded.seek(0)
    try:
        return av.open(bounded, "r", known, container_options=_OPTIONS)
    except (av.FFmpegError, OSError):
        raise BadAudio(
            "can't be decoded: it is damaged, cut short, or no recording. Playlists are never followed."
        ) from None


class Decoder:
    """Frames count from the first that is decoded, whatever time the container gives it."""

    def __init__(self, file: BinaryIO, end: int) -> None:
        self.bounded = BoundedFile(file, end)
        self._start()

    def _start(self) -> None:
        self._container = open_container(self.bounded)
        self._format = self._container.format.name
        if not (tracks := self._container.streams.audio):
            raise BadAudio("has no sound track. Leave it out.")
        self._track = next((t for t in tracks if t.disposition & t.disposition.default), tracks[0])
        self._codec = codec = self._track.codec_context
        if codec is None:
            raise BadAudio("can't be decoded (unknown codec). Save it as WAV or FLAC.")
        if codec.sample_rate and codec.channels:  # else only a decoded frame tells
            check_limits(codec.sample_rate, codec.channels)
        if self._format == "flac":
            codec.options = {**STRICT}
        self._landmarks: list[Landmark] = []
        self._packets = self._first_byte = 0
        self._end_time = 0.0
        self._skipped = self.can_be_kept = False
        decoded = self._decode(self._demux())
        if (first := next(decoded, None)) is None:
            raise BadAudio(EMPTY)
        self._first = first[1]
        self._start_time = self._first.time
        self.rate, self.channels = self._first.sample_rate, self._first.layout.nb_channels
        check_limits(self.rate, self.channels)
        self._frames = self._noting_landmarks(self._alike(chain([first], decoded)))
        self._waiting = av.AudioFifo()

    def stop(self) -> None:
        self._frames = iter(())  # which refers back to this, and would keep its buffers until a collection

    def close(self) -> None:
        self.stop()
        self._container.close()

    @property
    def landmarks(self) -> str:
        """Of all that was decoded from the start."""
        return packed(self._landmarks)

    def take(self, frames: int) -> np.ndarray:
        """Up to `frames` further frames, as (frames, channels), in the codec's own type."""
        if (block := self._next_block(frames)) is None:
            return np.empty((0, self.channels), np.float32)
        samples = block.to_ndarray()
        return samples.T if block.format.is_planar else samples.reshape(-1, self.channels)

    def go_to(self, frame: int, landmarks: str) -> None:
        """Before anything is taken, or at any time if this `can_be_kept`."""
        near = last_two(landmarks, frame)
        if near and self._jump(*near):
            frame -= near[1].frame
        elif near or self.can_be_kept:  # it has moved, and only a new start is sure to find the first frame
            self.close()
            self._start()
        while frame and (block := self._next_block(min(frame, self.rate))):
            frame -= block.samples

    def lost_sound(self, frames: int) -> bool:
        """Whether a stretch is missing within all that it decoded to. One that lacks its end is refused."""
        if self._is_cut_short(frames):
            raise CutShort
        span = 0 if self._format in _BARE else self._end_time - (self._start_time or 0)
        return self._skipped or span > frames / self.rate + _SLACK_SECONDS

    def _is_cut_short(self, frames: int) -> bool:
        track, file = self._track, self.bounded.file
        if self._format in _COUNTED:
            return frames + 1 < (track.duration or 0) * (track.time_base or 0) * self.rate
        if self._format == "mp3":  # some encoders count the header as one
            return self._packets + 1 < declared_mp3_packets(file, self._first_byte)
        if self._format.startswith("mov"):
            return any(entry.pos + entry.size > self.bounded.end for entry in track.index_entries[-1:])
        # Ogg declares no length: FFmpeg takes that of the last page that it finds.
        early = (
            self._format == "ogg" or frames / self.rate + 1 < (self._container.duration or 0) / av.time_base
        )
        return lacks_bytes(file, self._format) or (
            early and self._format not in _BARE and ends_in_zeros(file)
        )

    def _next_block(self, frames: int) -> av.AudioFrame | None:
        while self._waiting.samples < frames and (frame := next(self._frames, None)):
            frame.pts = None
            self._waiting.write(frame)
        return self._waiting.read(frames, partial=True)

    def _jump(self, earlier: Landmark, landmark: Landmark) -> bool:
        """Moves to `landmark`, with a decoder that has settled on the packets since `earlier`."""
        # MP4 is slow to open, and WebM to seek in for the first time, in proportion to their length.
        if self._format.startswith(("mov", "matroska")) and self._codec.name in ("aac", "opus", "vorbis"):
            self._codec, self.can_be_kept = _unused(self._track.codec_context), True
        with suppress(av.FFmpegError):
            if self._format in _BARE:
                self._container.seek(earlier.byte, unsupported_byte_offset=True)
            else:
                self._container.seek(earlier.microsecond)
            packets = self._demux()
            for packet in packets:
                if (byte := packet.pos or 0) == landmark.byte:
                    self._frames = (frame for _, frame in self._alike(self._decode(chain([packet], packets))))
                    self._waiting = av.AudioFifo()
                    return True
                if byte > landmark.byte:
                    break
                if byte >= earlier.byte or packet.pos is None:
                    with suppress(av.FFmpegError):  # the first may lean on packets before it
                        self._codec.decode(packet)
        return False

    def _demux(self) -> Iterator[av.Packet]:
        with suppress(IndexError):  # PyAV raises it after the last packet, if a stream appeared midway
            yield from self._container.demux(self._track)

    def _decode(self, packets: Iterator[av.Packet]) -> Iterator[Decoded]:
        """A bad packet would shift all that follows. The last may be bad: it is often padding or a tag."""
        failure, previous, is_broadcast = None, None, self._format in _BROADCAST
        try:
            for packet in packets:
                if packet.size:
                    if failure and not is_broadcast:
                        raise failure
                    if is_broadcast and previous and self._end_time:
                        self._skipped |= self._skips(previous, packet, failed=bool(failure))
                    self._first_byte = self._first_byte if self._packets else packet.pos or 0
                    self._packets += 1
                try:
                    frames, failure = self._codec.decode(packet), None
                except av.FFmpegError as error:
                    frames, failure = [], error
                # Of the frames that share a place, as on a page of Ogg, only the first can be found again.
                is_first = previous is None or packet.pos != previous.pos
                for frame in frames:
                    self._end_time = (frame.time or self._end_time) + frame.samples / frame.sample_rate
                    yield packet if is_first else None, frame
                    is_first = False
                previous = packet
        except av.error.PatchWelcomeError:
            raise BadAudio(
                "joins streams that FFmpeg can't read as one. Give them as separate files."
            ) from None
        except av.FFmpegError as error:
            raise BadAudio(f"is damaged ({error.strerror}). Copy or export it again.") from None

    def _skips(self, packet: av.Packet, following: av.Packet, *, failed: bool) -> bool:
        """FFmpeg joins the bytes in which it finds no frame to a packet, or leaves them out."""
        is_long = self._format in _BARE and (following.pos or 0) - (packet.pos or 0) > _LARGEST_PACKET_BYTES
        return (failed or is_long) and not bytes(packet).startswith(TAGS)

    def _alike(self, decoded: Iterator[Decoded]) -> Iterator[Decoded]:
        """All in the rate and channels of the file's first frame. Joined files and streams change them."""
        first = self._first
        for form, stretch in groupby(decoded, lambda one: _form(one[1])):
            if form == _form(first):
                yield from stretch
                continue
            rate, layout, _ = form
            check_limits(rate, layout.nb_channels)
            # FFmpeg keeps the power when it mixes, where the mean of the channels should stay.
            gain = {"rematrix_volume": str((self.channels / layout.nb_channels) ** 0.5)}
            converter = av.AudioResampler(first.format, first.layout, self.rate, options=gain, threads=1)
            for packet, frame in chain(stretch, [(None, None)]):
                for converted in converter.resample(frame):  # a change of rate can't be taken up midway
                    converted.time_base = first.time_base
                    yield packet if rate == self.rate else None, converted

    def _noting_landmarks(self, decoded: Iterator[Decoded]) -> Iterator[av.AudioFrame]:
        count, due_frame, due_byte = 0, first_seconds(self._codec.name) * self.rate, 1
        for packet, frame in decoded:
            if (
                count >= due_frame
                and packet
                and (byte := packet.pos or 0) >= due_byte
                and packet.pts is not None
            ):
                self._landmarks.append(
                    Landmark(count, byte, int(packet.pts * packet.time_base * av.time_base))
                )
                due_frame, due_byte = count + GAP_SECONDS * self.rate, byte + GAP_BYTES
            count += frame.samples
            yield frame


def _form(frame: av.AudioFrame) -> tuple[int, av.AudioLayout, str]:
    return frame.sample_rate, frame.layout, frame.format.name


def _unused(codec: av.AudioCodecContext) -> av.AudioCodecContext:
    """One like it. A flush would not do: AAC's noise would depend on what was decoded before."""
    fresh = cast("av.AudioCodecContext", av.CodecContext.create(codec.name, "r"))
    fresh.extradata, fresh.sample_rate, fresh.layout = codec.extradata, codec.sample_rate, codec.layout
    return fresh
