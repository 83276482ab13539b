"""An upstream's weights, pretrained or fine-tuned: what identifies them, and how to load them."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch

from benchmark.contracts import Audio
from benchmark.contracts.upstream import Upstream
from benchmark.features.probes import alike, behaviour, layers_and_width, repeatable, tensor_digest
from benchmark.plan import versions
from benchmark.plugins.plugin import Plugin
from benchmark.recipe.finetune_settings import FULL, FinetuneSettings
from benchmark.store.entries import Store
from benchmark.support.errors import UserError
from benchmark.support.files import write_json
from benchmark.support.hashing import content_digest, digest
from benchmark.support.seeding import seed_all
from benchmark.training.upstream.gradients import is_trainable
from benchmark.training.upstream.prepared import TUNED_WEIGHTS, Prepared

_loaded: dict[str, Upstream] = {}  # at most one: a large model takes gigabytes


class Shape(NamedTuple):
    layers: int
    width: int


@dataclass(frozen=True)
class Tuning:
    """A tuner with its settings: one way to fine-tune."""

    tuner: Plugin
    settings: FinetuneSettings
    strategy: str = ""  # the first that asks for it; empty if `finetune: true` does

    @property
    def adapts(self) -> bool:
        return bool(self.tuner.load().adapts)

    @property
    def inputs(self) -> dict[str, Any]:
        """All that decides it. What `full` computes has the version of fine-tuning itself."""
        tuner = {} if self.tuner.name == FULL else self.tuner.identity() | self.tuner.afresh
        return {
            **{f"finetune.{name}": value for name, value in self.settings.model_dump().items()},
            **{name if name == "tuner" else f"tuner: {name}": value for name, value in tuner.items()},
        }

    @property
    def key(self) -> str:
        return digest(self.inputs)

    @property
    def suffix(self) -> str:
        return f" for {self.strategy}" if self.strategy else ""

    def with_seed(self, seed: int | None) -> Self:
        return replace(self, settings=self.settings.model_copy(update={"seed": seed}))

    def prepare(self, upstream: Upstream, device: torch.device | None = None) -> Prepared:
        return Prepared(upstream, self.tuner.build(), self.settings, device or torch.device("cpu"))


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
    def pretrained(cls, name: str, plugin: Plugin) -> Self:
        revision = revision_of(plugin)
        plugin = plugin.pinned_to(revision)
        inputs = {**plugin.identity(), "weights": revision, **plugin.afresh}
        if local_checkpoint(plugin):
            del inputs["option checkpoint"]
        return cls(name, plugin, revision, digest(inputs), inputs=inputs)

    @property
    def identity(self) -> str:
        """As `key`, but the same in each run."""
        return but_for_run(self.inputs)

    @property
    def afresh(self) -> bool:
        """Whether no other run can use it."""
        return bool(self.plugin.afresh or (self.tuning and self.tuning.tuner.afresh))

    @property
    def finetuned(self) -> bool:
        return self.tuning is not None

    @property
    def adapted(self) -> bool:
        """Whether it was tuned on a target's audio."""
        return bool(self.tuning and self.tuning.adapts)

    @property
    def built_in(self) -> bool:
        return self.plugin.built_in and (not self.tuning or self.tuning.tuner.built_in)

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
        """A fresh copy, on the CPU. A user's must behave as it first did, on any worker and in an export."""
        model = self._with_weights(store)
        if self.built_in:
            return model
        entry, probe = f"{self.key}/derived/probe", behaviour(model)
        if not store.has(entry):
            store.write(entry, repeatable(probe, behaviour(model)))
        elif (first := store.read(entry)) and not alike(probe, first):
            raise UserError(
                f"{self.label} no longer behaves as it did when its results were stored. Undo the change to "
                "its data or libraries, or raise any `version` that it declares and run the recipe again."
            )
        return model

    def _with_weights(self, store: Store) -> Upstream:
        if self.tuning is None:
            return self.untuned()
        if (store.root / self.weights_entry / "model").exists():  # up to 0.2.0, `full` stored a whole model
            release_model()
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
            shape = Shape(*layers_and_width(self.shared(store, torch.device("cpu"))))
            store.write(self.shape_entry, shape._asdict())
        stored = store.read(self.shape_entry)
        return Shape(stored["layers"], stored["width"])

    def can_be_tuned(self, store: Store) -> bool:
        def trainable(model: Upstream) -> bool:
            model.prepare_finetuning(None)  # which may freeze or unfreeze it
            return is_trainable(model)

        return bool(self._tried(store, "trainable", trainable))

    def layers_after(self, store: Store, tuning: Tuning) -> int:
        """As a tuner will leave it, which proves that the two go together."""
        name = f"layers-{digest(tuning.tuner.key(), tuning.settings.keep_layers)}"
        return int(self._tried(store, name, lambda up: layers_and_width(tuning.prepare(up).finished())[0]))

    def _tried(self, store: Store, name: str, attempt: Callable[[Upstream], int]) -> int:
        """Tries something on a fresh copy. The store remembers the answer."""
        if not store.has(entry := f"{self.key}/derived/{name}"):
            store.write(entry, attempt(self.untuned()))
        return int(store.read(entry))

    def mark_used(self, store: Store) -> None:
        about = {"name": self.label, "used": time.time(), "inputs": self.inputs}
        with store.reporting_errors():
            write_json(store.root / self.key / "about.json", about)


def but_for_run(inputs: dict[str, Any]) -> str:
    """A hash of a model's inputs that is the same in each run, by which runs are joined."""
    return digest({name: value for name, value in inputs.items() if not name.endswith("the run")})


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
    return digest([tensor_digest(tensor) for tensor in (built or plugin.build()).state_dict().values()])
