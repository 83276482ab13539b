"""Runs a plugin's checks, and words what went wrong."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from torch import Tensor

from benchmark.support.errors import UserError
from benchmark.support.source import located

Checks = Mapping[str, Callable[[], str | None]]  # a check raises if it fails, and may return a remark


class Verdict(NamedTuple):
    name: str
    passed: bool
    detail: str

    @property
    def summary(self) -> str:
        word = "ok" if self.passed else "FAILED"
        return f"{word}: {self.detail}" if self.detail else word


class Fault(UserError):
    """A broken promise, and how to keep it."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Fault(message)


def require_close(actual: Tensor, expected: Tensor, tolerance: float, message: str) -> None:
    require(actual.shape == expected.shape, f"{message} (Shapes: {[*actual.shape]}, {[*expected.shape]}.)")
    error = (actual - expected).norm() / expected.norm().clamp(min=1e-12)
    require(error <= tolerance, f"{message} (Relative difference: {error:.1e}.)")


def run_checks(essential: Checks, further: Checks) -> list[Verdict]:
    """Stops at an essential check that fails, since all later ones would fail for the same reason."""
    verdicts = []
    for name, check in {**essential, **further}.items():
        verdicts.append(_verdict(name, check))
        if name in essential and not verdicts[-1].passed:
            break
    return verdicts


def _verdict(name: str, check: Callable[[], str | None]) -> Verdict:
    try:
        return Verdict(name, True, check() or "")
    except (Exception, SystemExit) as error:
        return Verdict(name, False, located(error))
