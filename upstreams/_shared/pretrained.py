"""Loads, identifies and saves a transformers checkpoint, from the hub or a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from inspect import signature
from pathlib import Path
from typing import Any, Self

import torch

from benchmark import Upstream, UserError

from . import hub
from .pruning import check_depth, prune


class Pretrained(Upstream):
    """Holds transformers' `model`, in float32 and eval mode, and its `preprocessor`."""

    model_types: tuple[str, ...] = ()  # the `model_type`s that it takes; empty for any
    depth_key = "num_hidden_layers"  # the config's count of blocks, which `keep_layers` lowers

    def __init__(self, checkpoint: str, keep_layers: int | None = None, revision: str | None = None) -> None:
        super().__init__()
        self.checkpoint = checkpoint
        self.folder = _folder(checkpoint, revision)
        with quiet(), torch.random.fork_rng(devices=[]):
            try:
                config = self._read(self.transformers_class("AutoConfig"))
                self._configure(config, keep_layers)
                self.preprocessor = self._load_preprocessor()
                self.model, report = self._read(
                    self.model_class(config),
                    config=config,
                    dtype=torch.float32,
                    use_kernels=False,  # or a GPU would fetch code from the hub to train with
                    output_loading_info=True,
                    ignore_mismatched_sizes=True,  # so that they are reported, and refused below
                )
            except (UserError, MemoryError):
                raise
            except Exception as error:  # each file format has its own error types
                raise unloadable(checkpoint, error) from error
        absent = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
        for key in filter(_is_mask, absent):
            torch.nn.init.zeros_(self.model.get_parameter(key))
        self.check_weights(
            lacking=sorted(key for key in absent if self.uses(key) and not _is_mask(key)),
            unused=sorted(key for key in report["unexpected_keys"] if not _is_mask(key)),
        )
        self.eval()

    @staticmethod
    def transformers_class(name: str) -> Any:
        import transformers

        return getattr(transformers, name)

    def model_class(self, config: Any) -> Any:
        """The class whose `from_pretrained` builds `model`."""
        return self.transformers_class("AutoModel")

    def default_preprocessor(self) -> Any:
        """For a folder that has none. None makes that an error."""
        return None

    def uses(self, weight: str) -> bool:
        """Whether the checkpoint must hold this weight."""
        return True

    def check_weights(self, lacking: list[str], unused: list[str]) -> None:
        """An encoder leaves any head unused."""
        if lacking:
            raise UserError(
                f"The checkpoint '{self.checkpoint}' lacks {len(lacking)} of the weights that its "
                f"config.json describes, or has them in another shape, such as {lacking[0]}. Download or "
                "save it again."
            )

    def prune_blocks(self, blocks: torch.nn.ModuleList, keep_layers: int | None) -> None:
        """The config follows, so that the model loads as it was saved."""
        if keep_layers is not None:
            setattr(self.model.config, self.depth_key, prune(blocks, keep_layers, self.checkpoint))

    @classmethod
    def revision(cls, checkpoint: str | None, revision: str | None = None) -> str | None:
        """The hub's commit. None for a folder."""
        if checkpoint is None or Path(checkpoint).is_dir():
            return None
        return hub.commit_of(checkpoint, revision)

    @classmethod
    def download(cls, **options: Any) -> None:
        _folder(cls._checkpoint_in(options), options.get("revision"))

    @classmethod
    def is_downloaded(cls, **options: Any) -> bool:
        try:
            _folder(cls._checkpoint_in(options), options.get("revision"), fetch=False)
        except UserError:
            return False
        return True

    @classmethod
    def _checkpoint_in(cls, options: dict[str, Any]) -> str:
        return str(options.get("checkpoint") or signature(cls).parameters["checkpoint"].default)

    def save(self, folder: Path) -> None:
        with quiet():
            self.model.save_pretrained(folder)
            self.preprocessor.save_pretrained(folder)

    @classmethod
    def load(cls, folder: Path, /, **options: Any) -> Self:
        options.pop("keep_layers", None)  # the saved config is already pruned, perhaps further
        if not any(folder.glob("*.safetensors")):  # or transformers would turn to a pickle
            raise UserError(f"{folder} has no safetensors weights, so it is not as it was saved.")
        return cls(**{**options, "checkpoint": str(folder)})

    def _configure(self, config: Any, keep_layers: int | None) -> None:
        if self.model_types and config.model_type not in self.model_types:
            raise UserError(
                f"The checkpoint '{self.checkpoint}' is a {config.model_type} model, not "
                f"{' or '.join(self.model_types)}. Use the upstream of its family, or 'hf'."
            )
        if keep_layers is not None:
            check_depth(keep_layers, getattr(config, self.depth_key), self.checkpoint)
            setattr(config, self.depth_key, keep_layers)

    def _load_preprocessor(self) -> Any:
        default = None if any(self.folder.glob("*processor_config.json")) else self.default_preprocessor()
        return default or self._read(self.transformers_class("AutoFeatureExtractor"))

    def _read(self, source: Any, **options: Any) -> Any:
        """Never runs a checkpoint's own code."""
        return source.from_pretrained(str(self.folder), trust_remote_code=False, **options)


def _is_mask(weight: str) -> bool:
    """The vector that SpecAugment puts in masked frames, which a checkpoint may have or omit."""
    return weight.endswith("masked_spec_embed")


def _folder(checkpoint: str, revision: str | None, fetch: bool = True) -> Path:
    return Path(checkpoint) if Path(checkpoint).is_dir() else hub.snapshot(checkpoint, revision, fetch)


def unloadable(checkpoint: str, error: Exception) -> UserError:
    return UserError(
        f"The checkpoint '{checkpoint}' can't be loaded ({hub.in_one_line(error)}). Give a speech "
        "model's Hugging Face id, or a folder that transformers' save_pretrained wrote."
    )


@contextmanager
def quiet() -> Iterator[None]:
    """No load reports or bars."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(logging.CRITICAL)
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if had_bars:
            logging.enable_progress_bar()
        logging.set_verbosity(verbosity)
