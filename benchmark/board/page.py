"""The board as one page that needs no network. Its only script sorts the table."""

import base64
import hashlib
from importlib.resources import files

from benchmark.board import plot, text
from benchmark.board.scores import Scores
from benchmark.board.standings import Standings
from benchmark.board.tracks import RULE, TRACKS
from benchmark.report.formats.html import template
from benchmark.support.escape import plain_text
from benchmark.version import __version__


def page(standings: Standings) -> str:
    script = (files("benchmark.board") / "templates" / "sort.js").read_text("utf-8")
    ranked = [row.scores for row in standings.rows if row.place]
    costs: dict[str, list[tuple[Scores, float | None]]] = {
        "Time, as a multiple of the reference": [(each, each.entry.cost.time) for each in ranked],
        "Parameters": [(each, each.entry.cost.parameters) for each in ranked],
    }
    known = {title: [(each, c) for each, c in own if c is not None] for title, own in costs.items()}
    return template("benchmark.board", "board.html.jinja", short=plot.short, plain=plain_text).render(
        standings=standings,
        suite=standings.suite,
        tracks=TRACKS,
        rule=RULE,
        text=text,
        plots=[plot.plot(title, own) for title, own in known.items() if own],
        axes=plot,
        best={key: max((each.track(key) or 0 for each in ranked), default=None) for key in TRACKS},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        release=__version__,
    )
