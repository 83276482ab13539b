"""An upstream's weights, pretrained or fine-tuned: what identifies them, and how to load them."""

import gc
import time
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

import torch

from benchmark.contracts import Audio
from benchmark.contracts.upstream import Upstream
from benchmark.features.probes import layers_and_width, tensor_digest
from benchmark.plan import variants, versions
from benchmark.plan.tuning import Tuning
from benchmark.plugins.plugin import Plugin
from benchmark.store.entries import Store
from benchmark.support.errors import UserError, describe
from benchmark.support.files import write_json
from benchmark.support.hashing import content_digest, digest
from benchmark.support.seeding import seed_all
from benchmark.training.upstream.gradients import is_trainable
from benchmark.training.upstream.prepared import TUNED_WEIGHTS

_loaded: dict[str, Upstream] = {}  # at most one: a large model takes gigabytes


class Shape(NamedTuple):
    layers: int
    width: int
    trainable: bool


@dataclass(frozen=True)
class Model:
    name: str
    plugin: Plugin
    revision: str
    key: str
    tuning: Tuning | None = None
    inputs: dict[str, Any] = field(default_factory=dict)  # all that decides it
    tuned_on: str = ""  # as ' for LoRA on emodb', in a study with several tuners and sources
    audio: Audio = "raw"  # what it hears of a clip
    replicate_of: str = ""  # if each seed fine-tunes anew, a hash of all else that decides it

    @classmethod
    def pretrained(cls, name: str, plugin: Plugin, store: Store, download: bool = True) -> Self:
        revision = revision_of(plugin)
        plugin = plugin.pinned_to(revision)
        if download or not plugin.options.get("checkpoint") or variants.known(store, plugin, revision):
            plugin = variants.identified(store, plugin, revision)
        inputs = {**plugin.identity(), "weights": revision}
        if local_checkpoint(plugin):
            del inputs["option checkpoint"]
        return cls(name, plugin, revision, digest(inputs), inputs=inputs)

    @property
    def finetuned(self) -> bool:
        return self.tuning is not None

    @property
    def adapted(self) -> bool:
        """Whether it was tuned on a target's audio."""
        return bool(self.tuning and self.tuning.adapts)

    @property
    def stands_alone(self) -> bool:
        """Whether it is built from the store, with no need of the pretrained weights."""
        return bool(self.tuning and self.tuning.is_full)

    @property
    def hearing(self) -> dict[str, Any]:
        """What `audio` adds to the keys of its features and fine-tunings."""
        return {} if self.audio == "raw" else {"audio": self.audio, "audio's version": versions.SPEECH}

    @property
    def label(self) -> str:
        return f"{self.name} (fine-tuned{self.tuned_on})" if self.finetuned else self.name

    @property
    def weights_entry(self) -> str:
        return f"{self.key}/weights"

    @property
    def shape_entry(self) -> str:
        return f"{self.key}/derived/shape"

    def is_at_hand(self, store: Store) -> bool:
        """Whether it has been loaded before, or could be with no download."""
        if store.has(self.shape_entry) or local_checkpoint(self.plugin):
            return True
        return bool(self.plugin.load().is_downloaded(**self.plugin.options, **self.plugin.pinning))

    def build(self, store: Store) -> Upstream:
        """A fresh copy, on the CPU."""
        if self.tuning is None:
            return self.untuned()
        release_model()
        if self.stands_alone:
            return restore(self.plugin, store.file(self.weights_entry, "model"))
        return self.tuning.prepare(self.untuned()).restored(store.file(self.weights_entry, TUNED_WEIGHTS))

    def untuned(self) -> Upstream:
        """A fresh copy with the pretrained weights, on the CPU."""
        release_model()
        model = self.plugin.build()
        if revision_of(self.plugin, model) != self.revision:
            raise UserError(
                f"The weights of '{self.name}' have changed since the run began. Run it again. If they are "
                "random, draw them from the global generator of torch, NumPy or Python, which is seeded."
            )
        return model.eval()

    def shared(self, store: Store, device: torch.device) -> Upstream:
        """A copy that consecutive steps share. They must not change it."""
        if self.key not in _loaded:
            _loaded[self.key] = self.build(store)
        return _loaded[self.key].to(device)

    def shape(self, store: Store) -> Shape:
        """The first call proves that it loads."""
        if not store.has(self.shape_entry):
            store.write(self.shape_entry, _shape_of(self.shared(store, torch.device("cpu")))._asdict())
        return Shape(**store.read(self.shape_entry))

    def tuned_shape(self, store: Store, keep_layers: int | None) -> Shape:
        """As fine-tuning will leave it. What would fail only then, or after it, fails now."""
        entry = f"{self.key}/derived/tuned-shape-{keep_layers}"
        if not store.has(entry):
            frozen, model = self.shape(store), self.build(store)
            if not frozen.trainable:  # a depth for the whole recipe needn't suit a model that has no weights
                model.prepare_finetuning(None)
            if is_trainable(model):
                model = model if frozen.trainable else self.build(store)
                model.prepare_finetuning(keep_layers)
                if not self.plugin.built_in:
                    self._check_restoring(model)
            store.write(entry, _shape_of(model.eval())._asdict())
        return Shape(**store.read(entry))

    def shape_after(self, store: Store, tuning: Tuning) -> Shape:
        """As a tuner will leave it, which proves that the two go together."""
        if tuning.is_full:
            return self.tuned_shape(store, tuning.settings.keep_layers)
        entry = f"{self.key}/derived/tuned-shape-{digest(tuning.tuner.key(), tuning.settings.keep_layers)}"
        if not store.has(entry):
            store.write(entry, _shape_of(tuning.prepare(self.untuned()).finished())._asdict())
        return Shape(**store.read(entry))

    def mark_used(self, store: Store) -> None:
        about = {"name": self.label, "used": time.time(), "inputs": self.inputs}
        with store.reporting_errors():
            write_json(store.root / self.key / "about.json", about)

    def _check_restoring(self, model: Upstream) -> None:
        with TemporaryDirectory() as folder:
            try:
                model.save(Path(folder))
                restore(self.plugin, Path(folder))
            except Exception as error:
                raise UserError(
                    "Once prepared for fine-tuning, it can't be saved and loaded again. If "
                    f"prepare_finetuning adds or removes weights, `load` must do so too. {describe(error)}"
                ) from error


def restore(plugin: Plugin, folder: Path) -> Upstream:
    """What its `save` wrote."""
    upstream = plugin.load()
    seed_all(0)
    return upstream.load(folder, **plugin.options).eval()


def release_model() -> None:
    if _loaded:
        _loaded.clear()
        gc.collect()
        torch.cuda.empty_cache()


def local_checkpoint(plugin: Plugin) -> Path | None:
    path = Path(str(plugin.options.get("checkpoint")))
    return path if path.is_absolute() else None


def revision_of(plugin: Plugin, built: Upstream | None = None) -> str:
    """What identifies its pretrained weights."""
    if path := local_checkpoint(plugin):
        if not path.exists():
            raise UserError(f"The checkpoint {path} does not exist.")
        if plugin.pin:
            raise UserError(
                f"The checkpoint {path} is on this machine, so it has no `revision`. Remove that."
            )
        return content_digest(path)
    if revision := plugin.load().revision(plugin.options.get("checkpoint"), **plugin.pinning):
        return str(revision)
    with plugin.watching():
        tensors = (built or plugin.build()).state_dict().values()
    return digest([tensor_digest(tensor) for tensor in tensors])


def _shape_of(model: Upstream) -> Shape:
    return Shape(*layers_and_width(model), is_trainable(model))
