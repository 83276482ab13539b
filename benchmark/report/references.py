"""The publications behind a study's corpora, models and methods."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchmark.runs.keys import System
from benchmark.runs.record import Record
from benchmark.support.escape import latex_text, plain_text
from benchmark.support.grouping import grouped
from benchmark.support.hashing import digest
from benchmark.support.wording import listing, unique

BENCHMARK = "benchmark"  # stands for the paper that it follows, which every report cites
# Built-in plugins that follow no publication of their own.
_UNPUBLISHED = {"synthetic", "fbank", "regressor", "ridge", "standardise", "auto", "full"}
_NOT_FIELDS = ("for", "checkpoints", "type")
_ENTRY = re.compile(r"^\s*(@\w+\s*\{\s*([^,\s]+).*?)(?=^\s*@|\Z)", re.MULTILINE | re.DOTALL)


class _Use(NamedTuple):
    name: str  # in the recipe
    plugin: str
    citation: str = ""  # the plugin's own
    checkpoint: str | None = None


@cache
def _works() -> dict[str, dict[str, Any]]:
    text = Path(__file__).with_name("works.yaml").read_text(encoding="utf-8")
    return yaml.load(text, yaml.BaseLoader)  # every value is text


def _works_for(plugin: str, checkpoint: str | None = None) -> dict[str, dict[str, Any]]:
    name = Path(checkpoint or "").name.lower()
    return {
        key: work
        for key, work in _works().items()
        if plugin in work.get("for", ()) or any(part in name for part in work.get("checkpoints", ()))
    }


def in_words(plugin: str) -> str:
    """A built-in plugin's publications, for a person to read. Empty if it has none."""
    citations = []
    for work in _works_for(plugin).values():
        names = [author.partition(",")[0] for author in work["author"].split(" and ")]
        who = listing(names) if len(names) <= 2 and "others" not in names else f"{names[0]} et al."
        where = work.get("journal") or work.get("booktitle") or work["howpublished"]
        citations.append(re.sub("[{}]", "", f"{who} ({work['year']}), {work['title']}. {where}"))
    return "; ".join(citations)


def _uses(record: Record) -> Iterator[_Use]:
    for name, corpus in record.corpora.items():
        yield _Use(name, corpus.corpus, corpus.citation)
    for name, upstream in record.upstreams.items():
        yield _Use(name, upstream.upstream, upstream.citation, upstream.checkpoint)
    for name, strategy in record.strategies.items():
        yield _Use(name, strategy.downstream, strategy.citation)
        if strategy.tuner:
            yield _Use(name, strategy.tuner.tuner, strategy.tuner.citation)


def _entries(use: _Use) -> dict[str, str]:
    """By key."""
    entries = {}
    for key, work in _works_for(use.plugin, use.checkpoint).items():
        fields = [f"  {name} = {{{value}}}," for name, value in work.items() if name not in _NOT_FIELDS]
        entries[key] = "\n".join([f"@{work['type']}{{{key},", *fields, "}"])
    if own := _ENTRY.findall(use.citation):
        entries |= {key: entry.strip() for entry, key in own}
    elif use.citation:
        # BibTeX counts even escaped braces.
        key, note = f"plugin{digest(use.citation)[:6]}", latex_text(re.sub("[{}]", "", use.citation))
        entries[key] = f"@misc{{{key},\n  key = {{{key}}},\n  note = {{{note}}},\n}}"
    return entries


def _comment(text: str) -> str:
    """BibTeX takes any @ for the start of an entry, even after a %."""
    return f"% {plain_text(text).replace('@', '(at)')}"


def bibtex(records: Iterable[Record], outside: Iterable[System]) -> str:
    """Each work once, under the names that it stands behind. `outside` are systems that have no record."""
    uses = [_Use(f"this {BENCHMARK}", BENCHMARK), *(use for record in records for use in _uses(record))]
    cited = [(key, entry, use.name) for use in uses for key, entry in _entries(use).items()]
    blocks = []
    for same in grouped(cited, lambda each: each[0].lower()).values():
        names = unique(name for _, _, name in same)
        blocks.append(f"{_comment(f'For {listing(names, len(names))}')}\n{same[0][1]}")
    uncited = [use.name for use in uses if use.plugin not in _UNPUBLISHED and not _entries(use)]
    if unknown := unique([*uncited, *map(str, outside)]):
        blocks.append(_comment(f"No publication is known for {listing(unknown, len(unknown))}."))
    return "\n\n".join(blocks) + "\n"
