"""NIST's RTTM, as diarisers write it: SPEAKER file channel onset duration <NA> <NA> name <NA> <NA>."""

import re
from pathlib import Path

from benchmark.corpora.tables.formats.page import Page, check_size, page_of
from benchmark.corpora.tables.formats.text import decoded
from benchmark.corpora.tables.names import NO_SPEAKER, number
from benchmark.support.errors import UserError
from benchmark.support.grouping import grouped
from benchmark.support.wording import counted

SUFFIX = ".rttm"
_NO_TURN = re.compile(r"[;#].*|(?!SPEAKER$)[A-Z/_-]+")  # a remark, or another type such as SPKR-INFO


def pages(path: Path, most_rows: int) -> list[Page]:
    text, note = decoded(path)
    lines = enumerate(map(str.split, text.splitlines()), 1)
    turns = [(line, fields) for line, fields in lines if fields and not _NO_TURN.fullmatch(fields[0])]
    check_size(path, len(turns), most_rows=most_rows)
    if not turns:
        raise UserError(f"{path} has no SPEAKER line, and so no turns. Leave it out.")
    for line, fields in turns:
        if not _is_turn(fields):
            raise UserError(
                f"{path}, line {line}: write a turn as `SPEAKER file 1 onset duration <NA> <NA> name <NA> "
                "<NA>`, in seconds, and with no space in a name."
            )
    lasting = [(line, fields) for line, fields in turns if number(fields[4])]
    if len(lasting) < len(turns):
        note = f"{note} Left out {counted(len(turns) - len(lasting), 'turn')} of no length.".strip()
    by_file = grouped((fields for _, fields in lasting), lambda fields: fields[1])
    channels = {file: {fields[2] for fields in own} for file, own in by_file.items()}
    records = [(line, _record(fields, channels[fields[1]], len(by_file) > 1)) for line, fields in lasting]
    return [page_of(records, note)]


def scoped(recording: str, name: str) -> str:
    """A name holds only within its recording: every one has a SPEAKER_00."""
    return f"{recording}: {name}"


def _is_turn(fields: list[str]) -> bool:
    times, extras = (list(map(number, cells)) for cells in (fields[3:5], fields[8:]))
    is_timed = all(seconds is not None and seconds >= 0 for seconds in times)
    return fields[0].upper() == "SPEAKER" and 8 <= len(fields) <= 10 and is_timed and None not in extras


def _record(fields: list[str], channels: set[str], among_others: bool) -> dict[str, str]:
    _, file, channel, onset, duration, _, _, name, *_ = fields
    record = {"path": file, "start": onset, "duration": duration}
    # A diariser that heard the mix writes one channel throughout, which is 1, or else 0 or nothing.
    if len(channels) > 1 or channel not in ("0", "1", "<NA>"):
        record["channel"] = str(int(channel) - ("0" not in channels)) if channel.isdecimal() else channel
    known = name.lower() not in NO_SPEAKER
    return record | {"speaker": scoped(file, name) if among_others and known else name}
