"""Numbers as every form of the report prints them."""

import re
from math import isnan


def decimal(value: float, signed: bool = False, places: int = 3) -> str:
    """With no leading zero, as in the paper."""
    if isnan(value):
        return "undef"
    return re.sub(r"\b0\.", ".", format(value, f"{'+' if signed else ''}z.{places}f"))


def span(low: float, high: float) -> str:
    if isnan(low):
        return "none"
    return f"{decimal(low)} or more" if isnan(high) else f"{decimal(low)} to {decimal(high)}"


def p_value(p: float) -> str:
    return "none" if isnan(p) else "<.001" if p < 0.001 else decimal(p)
