"""Names a corpus's other columns, which go on to the predictions, so that none passes for one of ours."""

import re
from collections.abc import Collection, Iterable

from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.contracts.labels import LabelSpace

OUTPUT_KEYS = ("upstream", "strategy", "source", "corpus", "seed", "id", "speaker")
_SUFFIX = "_in_corpus"
_LIKE_A_PREDICTION = re.compile(r"(p|pred|predicted)[\s_-].+|.+[\s_-](pred|predicted)")


def clear_of(name: str, taken: Collection[str]) -> str:
    """`source` becomes `source_in_corpus` where `source` is taken."""
    while name in taken:
        name += _SUFFIX
    return name


def output_names(headers: Iterable[str], space: LabelSpace) -> dict[str, str]:
    """The usual labels' names are avoided in any study, whose run may be joined with one that has them."""
    ours = {name.lower() for name in (*OUTPUT_KEYS, *ATTRIBUTES, EMOTION, *space.attributes)}
    names = {header: header for header in headers}
    for header in names:
        if header.lower() in ours or _LIKE_A_PREDICTION.fullmatch(header.lower()):
            names[header] = clear_of(header + _SUFFIX, names.values())
    return names
