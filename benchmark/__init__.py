"""Cross-corpus speech emotion recognition. Names are imported on first use, so the CLI starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from benchmark.contracts import ATTRIBUTES, SAMPLE_RATE
from benchmark.contracts.channel import Channel
from benchmark.contracts.labels import LabelSpace
from benchmark.support.errors import UserError, suggest
from benchmark.support.extras import needs_extra

if TYPE_CHECKING:
    from benchmark.api import compare, download, dry_run, export_model, extract, load_model, run
    from benchmark.contracts.corpus import Reader
    from benchmark.contracts.downstream import (
        Downstream,
        Features,
        Labelled,
        Task,
        Weights,
        load_space,
        save_space,
    )
    from benchmark.contracts.loss import (
        ccc_loss,
        class_balance,
        class_loss,
        concordance,
        has_labels,
        task_loss,
        task_scores,
        to_predictions,
    )
    from benchmark.contracts.tuner import Tuner, TuningBatch
    from benchmark.contracts.upstream import Packed, Upstream
    from benchmark.training.heads.epochs import train_network
    from benchmark.training.heads.module import ModuleDownstream
    from benchmark.training.heads.network import Batch, Network
    from benchmark.training.heads.noise import Noise
    from benchmark.training.heads.scaling import Scale
    from benchmark.training.heads.training_data import Schedule, TrainingData

_MODULES = {
    "api": ("compare", "download", "dry_run", "export_model", "extract", "load_model", "run"),
    "contracts.corpus": ("Reader",),
    "contracts.tuner": ("Tuner", "TuningBatch"),
    "contracts.upstream": ("Packed", "Upstream"),
    "contracts.downstream": (
        "Downstream",
        "Features",
        "Labelled",
        "Task",
        "Weights",
        "load_space",
        "save_space",
    ),
    "contracts.loss": (
        "ccc_loss",
        "class_balance",
        "class_loss",
        "concordance",
        "has_labels",
        "task_loss",
        "task_scores",
        "to_predictions",
    ),
    "training.heads.training_data": ("Schedule", "TrainingData"),
    "training.heads.epochs": ("train_network",),
    "training.heads.module": ("ModuleDownstream",),
    "training.heads.network": ("Batch", "Network"),
    "training.heads.noise": ("Noise",),
    "training.heads.scaling": ("Scale",),
}

__all__ = [
    "ATTRIBUTES",
    "SAMPLE_RATE",
    "Batch",
    "Channel",
    "Downstream",
    "Features",
    "LabelSpace",
    "Labelled",
    "ModuleDownstream",
    "Network",
    "Noise",
    "Packed",
    "Reader",
    "Scale",
    "Schedule",
    "Task",
    "TrainingData",
    "Tuner",
    "TuningBatch",
    "Upstream",
    "UserError",
    "Weights",
    "ccc_loss",
    "class_balance",
    "class_loss",
    "compare",
    "concordance",
    "download",
    "dry_run",
    "export_model",
    "extract",
    "has_labels",
    "load_model",
    "load_space",
    "needs_extra",
    "run",
    "save_space",
    "suggest",
    "task_loss",
    "task_scores",
    "to_predictions",
    "train_network",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("ser-benchmark")
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"benchmark.{module}"), name)
    raise AttributeError(f"module 'benchmark' has no attribute '{name}'")
