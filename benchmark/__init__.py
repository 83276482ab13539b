"""Cross-corpus speech emotion recognition. Names are imported on first use, so the CLI starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from benchmark.contracts import ATTRIBUTES, SAMPLE_RATE
from benchmark.contracts.channel import Channel
from benchmark.support.errors import UserError, suggest

if TYPE_CHECKING:
    from benchmark.api import compare, dry_run, export_model, extract, load_model, run
    from benchmark.contracts.corpus import Reader
    from benchmark.contracts.downstream import Downstream, Features, Labelled, Task, Weights
    from benchmark.contracts.loss import ccc_loss, concordance
    from benchmark.contracts.upstream import Packed, Upstream

_MODULES = {
    "api": ("compare", "dry_run", "export_model", "extract", "load_model", "run"),
    "contracts.corpus": ("Reader",),
    "contracts.downstream": ("Downstream", "Features", "Labelled", "Task", "Weights"),
    "contracts.loss": ("ccc_loss", "concordance"),
    "contracts.upstream": ("Packed", "Upstream"),
}

__all__ = [
    "ATTRIBUTES",
    "SAMPLE_RATE",
    "Channel",
    "Downstream",
    "Features",
    "Labelled",
    "Packed",
    "Reader",
    "Task",
    "Upstream",
    "UserError",
    "Weights",
    "ccc_loss",
    "compare",
    "concordance",
    "dry_run",
    "export_model",
    "extract",
    "load_model",
    "run",
    "suggest",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"benchmark.{module}"), name)
    raise AttributeError(f"module 'benchmark' has no attribute '{name}'")
