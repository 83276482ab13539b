"""A ready-made model is an upstream whose one frame holds its head's outputs. It needs only extraction."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.exposure import FINGERPRINTS
from benchmark.plan.models import Model
from benchmark.plan.readout import Readout
from benchmark.plugins.paths import checkpoint_text
from benchmark.plugins.plugin import Plugin
from benchmark.recipe.ready_made import ModelSpec
from benchmark.store.entries import Store
from benchmark.support.errors import UserError


@dataclass(frozen=True)
class ReadyMade:
    spec: ModelSpec
    model: Model
    readout: Readout

    @classmethod
    def resolve(cls, spec: ModelSpec, space: LabelSpace, store: Store) -> Self:
        """It reads only the checkpoint's description."""
        plugin = plugin_of(spec)
        outputs = plugin.load().outputs(plugin.options["checkpoint"], **plugin.pinning)
        return cls(spec, Model.pretrained(spec.name, plugin, store), Readout.of(outputs, spec, space))

    @property
    def is_export(self) -> bool:
        return self.model.plugin.name == "exported"

    def recorded_training(self) -> dict[str, list[str]]:
        """What an export says of the corpora that it has seen."""
        plugin = self.model.plugin
        return dict(plugin.load().trained_on(plugin.options["checkpoint"])) if self.is_export else {}

    @property
    def fingerprints(self) -> Path | None:
        """Of all the clips that an export has heard. Runs up to release 0.2.0 recorded none."""
        file = Path(self.model.plugin.options["checkpoint"], FINGERPRINTS)
        return file if self.is_export and file.is_file() else None

    @property
    def training_is_known(self) -> bool:
        return self.spec.trained_on is not None or self.fingerprints is not None


def plugin_of(spec: ModelSpec) -> Plugin:
    key, checkpoint = f"models.{spec.name}", checkpoint_text(spec.checkpoint)
    if Path(checkpoint).is_absolute() and Path(checkpoint, "model.json").is_file():
        if spec.revision:
            raise UserError(f"{key}: an export has no `revision`. Remove that.")
        options = {"checkpoint": checkpoint, "trust_code": spec.trust_code}
        return Plugin.resolve("upstream", "exported", options, key)
    if Path(checkpoint, "model.onnx").is_file() and not Path(checkpoint, "config.json").is_file():
        raise UserError(
            f"{key}: {checkpoint} holds an ONNX graph. Give an export made without --format onnx."
        )
    if spec.trust_code:
        raise UserError(f"{key}: `trust_code` is for an export's folder. A checkpoint's code is never run.")
    return Plugin.resolve(
        "upstream", "classifier", {"checkpoint": checkpoint, "revision": spec.revision}, key
    )
