"""The standings as tables and sentences, for any format to print."""

from benchmark.board.scores import Scores
from benchmark.board.standings import Placing, Repeat, Standing, Standings
from benchmark.board.tracks import RULE, TRACKS, Suite
from benchmark.report.formats.plain import TextTable
from benchmark.report.numbers import decimal, p_value, span
from benchmark.scoring.significance import interval
from benchmark.support.escape import plain_text
from benchmark.support.grouping import grouped
from benchmark.support.wording import counted, listing

_SPEAKERS_TEST = "The tests pair speakers, and p has Holm's correction."


def figure(score: float | None) -> str:
    return "-" if score is None else decimal(score)


def place(row: Standing) -> str:
    return "-" if row.place is None else f"{row.place}{'?' * (row.against_best == 'not significant')}"


def overall(scores: Scores) -> tuple[str, str]:
    """The score and its interval."""
    if (mean := scores.overall) is None:
        return "partial", "-"
    return (f"({decimal(mean.value)})" if scores.seen else decimal(mean.value)), span(*interval(mean))


def board_table(standings: Standings) -> TextTable:
    header = ["#", "name", "score", "95% CI", *(track.heading for track in TRACKS.values())]
    rows = [
        [
            place(row),
            row.scores.name,
            *overall(row.scores),
            *(figure(row.scores.track(key)) for key in TRACKS),
        ]
        for row in standings.rows
    ]
    tracks = (f"{track.heading}: {track.meaning}." for track in TRACKS.values())
    key = [RULE, *tracks, *markers(standings)]
    return TextTable("board", f"The board of suite {standings.suite.version}", header, 2, rows, key)


def markers(standings: Standings) -> list[str]:
    marked = any(row.against_best == "not significant" for row in standings.rows)
    return ["? marks an entry that can't be ruled out as the best. That is no tie."] * marked


def caveats(standings: Standings) -> list[str]:
    """What the table must not be read without."""
    flags = [flag for row in standings.rows for flag in _flags(row.scores, standings)]
    return [
        *flags,
        "AUTO was developed on these corpora, which flatters the scores.",
        *_stated_mixes(standings.suite),
    ]


def _flags(scores: Scores, standings: Standings) -> list[str]:
    flags, suite = [], standings.suite
    if scores.entry.strategy != "AUTO":
        flags.append(f"{scores.name} adapts with {plain_text(scores.entry.strategy)}, not with AUTO.")
    if scores.partial:
        without = f", without {listing(scores.entry.lacks, 8)}" if scores.entry.lacks else ""
        has = f"{len(scores.cells)} of the {counted(len(suite.cells), 'cell')}{without}"
        flags.append(f"{scores.name} is partial, and is not ranked: it has {has}.")
    if scores.seen:
        flags.append(f"{scores.name} was trained on {listing(scores.seen, 8)}, and is not ranked.")
    if scores.entry.trained_on is None:
        flags.append(f"{scores.name} states no trained_on, so it may have seen these corpora.")
    if other := standings.other_code(scores.entry):
        flags.append(f"{scores.name} differs from the shipped entries in {listing(other)}. Enter it again.")
    return flags


def _stated_mixes(suite: Suite) -> list[str]:
    stated = grouped((cell for cell in suite.cells.values() if cell.mix), lambda cell: cell.mix)
    mixes = [f"{mix} for {listing(TRACKS[c.track].title for c in cells)}" for mix, cells in stated.items()]
    return [f"Adapted systems are told the mix of classes: {'; '.join(mixes)}."] * bool(mixes)


def verdict(placing: Placing, suite: Suite) -> str:
    """Its place, as a sentence without its full stop."""
    own, where = placing.scores, f"number {placing.place} of {placing.among}"
    if placing.place is None:
        return f"{own.name} has no cell on which it can be compared"
    score = decimal(own.mean(own.fair).value)
    if own.ranked:
        return f"{own.name} is {where}, with {score}"
    cells = f"{len(own.fair)} of the score's {counted(len(suite.counted), 'cell')}"
    return f"{own.name} is not ranked. On {cells}, it would be {where}, with {score}"


def placing_table(placing: Placing, suite: Suite) -> TextTable:
    header = ["against", "cells", "its score", "theirs", "gap", "p", "it is"]
    rows = [
        [
            match.rival,
            str(match.cells),
            decimal(match.score),
            decimal(match.rival_score),
            decimal(match.score - match.rival_score, signed=True),
            p_value(match.p_adjusted),
            "not told apart" if match.outcome == "not significant" else match.outcome,
        ]
        for match in placing.matches
    ]
    return TextTable(
        "place", verdict(placing, suite), header, 1, rows, [_SPEAKERS_TEST, *repeats(placing, suite)]
    )


def repeats(placing: Placing, suite: Suite) -> list[str]:
    return [_repeat(placing.scores, placing.repeat, suite)] if placing.repeat else []


def _repeat(own: Scores, repeat: Repeat, suite: Suite) -> str:
    moved = (
        f"its tracks differ by at most {decimal(repeat.gap)} (the tolerance is {decimal(suite.tolerance)})"
    )
    if repeat.score_gap is not None:
        moved += f", and its score by {decimal(repeat.score_gap)} ({decimal(suite.score_tolerance)})"
    ours, theirs = (
        {**entry.versions, "revision": entry.revision, "precision": entry.precision}
        for entry in (own.entry, repeat.of.entry)
    )
    changed = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    cause = f" They differ in {listing(changed)}." if changed else ""
    verb = "repeats" if repeat.within_tolerance else "does NOT repeat"
    return f"{own.name} {verb} {repeat.of.name}: {moved}.{cause}"
