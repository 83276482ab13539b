"""The mix of classes that a user states for some audio."""

import math
from collections.abc import Mapping, Sequence

from benchmark.contracts.labels import Mix
from benchmark.corpora.tables.names import class_name, number
from benchmark.support.errors import UserError, suggest

Statement = str | Mapping[str, float]  # 'even', 'neutral=0.8,anger=0.1', or the same as a mapping
_ROUNDING = 0.02  # three classes of 0.33 add up to 1


def stated_mix(statement: Statement, classes: Sequence[str]) -> Mix:
    """The classes that aren't named share the rest."""
    shares: dict[str, float] = {}
    for given, value in _pairs(statement):
        name, share = class_name(str(given)), number(str(value).strip())
        if name not in classes:
            advice = suggest(name, classes) if classes else "There are no classes, so remove the mix."
            raise UserError(f"'{given}' is none of the classes. {advice}")
        if name in shares:
            raise UserError(f"{name} is named twice. Give it one share.")
        if share is None or not 0 <= share <= 1:
            raise UserError(f"the share of {name} is {value!r}. Give a number from 0 to 1, such as 0.8.")
        shares[name] = share
    total, unnamed = math.fsum(shares.values()), len(classes) - len(shares)
    if total > 1 + _ROUNDING or (shares and not unnamed and total < 1 - _ROUNDING):
        raise UserError(f"the shares add up to {total:g}, not to 1.")
    mix = [shares.get(name, max(round(1 - total, 9), 0) / max(unnamed, 1)) for name in classes]
    return tuple(share / math.fsum(mix) for share in mix)


def _pairs(statement: Statement) -> list[tuple[object, object]]:
    if isinstance(statement, Mapping) and statement:
        return list(statement.items())
    if isinstance(statement, str) and statement.strip().lower() == "even":
        return []
    if isinstance(statement, str) and all("=" in part for part in statement.split(",")):
        return [part.rpartition("=")[::2] for part in statement.split(",")]
    raise UserError(f"write `even`, or classes with their shares, as in neutral=0.8, not {statement!r}.")


def describe_mix(shares: Mapping[str, float]) -> str:
    if math.isclose(min(shares.values()), max(shares.values())):
        return "even"
    by_share = sorted(shares.items(), key=lambda item: -item[1])
    return ", ".join(f"{name} {100 * share:.3g}%" for name, share in by_share)
