"""Loads, identifies and saves a transformers checkpoint, from the hub or a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch

import torch

from benchmark import Upstream, UserError

from .pruning import check_depth, prune


class Pretrained(Upstream):
    """Holds transformers' `model`, in float32 and eval mode, and its `preprocessor`."""

    model_types: tuple[str, ...] = ()  # the `model_type`s that it takes; empty for any
    depth_key = "num_hidden_layers"  # the config's count of blocks, which `keep_layers` lowers

    def __init__(self, checkpoint: str, keep_layers: int | None = None) -> None:
        super().__init__()
        self.checkpoint = checkpoint
        commit = self.revision(checkpoint)
        with quiet(), torch.random.fork_rng(devices=[]):
            try:
                config = self._fetch(self.transformers_class("AutoConfig"), commit)
                self._configure(config, keep_layers)
                self.preprocessor = self._load_preprocessor(commit)
                self.model, report = self._fetch(
                    self.model_class(config),
                    commit,
                    config=config,
                    dtype=torch.float32,
                    use_kernels=False,  # or a GPU would fetch code from the hub to train with
                    output_loading_info=True,
                    ignore_mismatched_sizes=True,  # so that they are reported, and refused below
                )
            except (UserError, MemoryError):
                raise
            except Exception as error:  # each file format has its own error types
                raise _unloadable(checkpoint, error) from error
        self._require_weights({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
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

    def prune_blocks(self, blocks: torch.nn.ModuleList, keep_layers: int | None) -> None:
        """The config follows, so that the model loads as it was saved."""
        if keep_layers is not None:
            setattr(self.model.config, self.depth_key, prune(blocks, keep_layers, self.checkpoint))

    @classmethod
    def revision(cls, checkpoint: str | None) -> str | None:
        """The hub's commit: the one in the local cache if there is one. None for a folder."""
        return None if checkpoint is None or Path(checkpoint).is_dir() else _snapshot(checkpoint).name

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

    def _load_preprocessor(self, commit: str | None) -> Any:
        absent = commit is None and not any(Path(self.checkpoint).glob("*processor_config.json"))
        default = self.default_preprocessor() if absent else None
        return default or self._fetch(self.transformers_class("AutoFeatureExtractor"), commit)

    def _fetch(self, source: Any, commit: str | None, **options: Any) -> Any:
        """Asks the network only for what the cache lacks, and never runs a checkpoint's own code."""
        options["trust_remote_code"] = False
        if commit is None:
            return source.from_pretrained(self.checkpoint, **options)
        try:
            return source.from_pretrained(str(_snapshot(self.checkpoint, commit)), **options)
        except OSError:
            return source.from_pretrained(self.checkpoint, revision=commit, **options)

    def _require_weights(self, absent: set[str]) -> None:
        # Speech-recognition checkpoints often omit the vector that SpecAugment puts in masked frames.
        masks = {key for key in absent if key.endswith("masked_spec_embed")}
        for key in masks:
            torch.nn.init.zeros_(self.model.get_parameter(key))
        if needed := sorted(filter(self.uses, absent - masks)):
            raise UserError(
                f"The checkpoint '{self.checkpoint}' lacks {len(needed)} of the weights that its config.json "
                f"describes, or has them in another shape, such as {needed[0]}. Download or save it again."
            )


def _snapshot(checkpoint: str, commit: str | None = None) -> Path:
    """The folder of the hub's cache that is named after the commit. It holds config.json at least."""
    if Path(checkpoint).is_absolute() or checkpoint.startswith((".", "~")):
        raise UserError(f"The checkpoint '{checkpoint}' is not a folder. Give the one with config.json.")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(checkpoint, "config.json", revision=commit)
        if not isinstance(config, str):
            config = hf_hub_download(checkpoint, "config.json", revision=commit)
    except Exception as error:
        raise _unloadable(checkpoint, error) from error
    return Path(config).parent


def _unloadable(checkpoint: str, error: Exception) -> UserError:
    reason = next(iter(str(error).strip().splitlines()), "")
    return UserError(
        f"The checkpoint '{checkpoint}' can't be loaded ({type(error).__name__}: {reason}). Give a Hugging "
        "Face id that this machine can reach, or a folder that transformers' save_pretrained wrote."
    )


@contextmanager
def quiet() -> Iterator[None]:
    """No load reports or bars, and no request that the hub convert a .bin checkpoint."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.CRITICAL)
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **{**options, "disable": True}))
    try:
        with patch.dict(os.environ, DISABLE_SAFETENSORS_CONVERSION="1"):
            yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)
