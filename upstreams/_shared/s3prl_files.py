"""Keeps s3prl's checkpoint files, which are pickles, as safetensors and YAML."""

import pickle
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
import yaml
from safetensors.torch import load_file, save_file
from torch import Tensor

TENSOR, LAYOUT = "<tensor>", ".layout"


def pack(files: Iterable[Path], folder: Path) -> None:
    for file in files:
        folder.mkdir(exist_ok=True)
        try:
            content = torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            shutil.copy(file, folder)  # not a torch checkpoint: a configuration, say
        else:
            _write(content, folder / file.name)


def unpack(folder: Path, destination: Path) -> None:
    for file in folder.glob("*"):
        if file.suffix == LAYOUT:
            torch.save(_read(file), destination / file.stem)
        elif file.suffix != ".safetensors":
            shutil.copy(file, destination)


def _write(content: Any, stem: Path) -> None:
    tensors: dict[str, Tensor] = {}

    def set_aside(leaf: Any) -> Any:
        if not isinstance(leaf, Tensor):
            return leaf
        name = f"{TENSOR}{len(tensors)}"
        tensors[name] = leaf.detach().clone(memory_format=torch.contiguous_format)
        return name

    Path(f"{stem}{LAYOUT}").write_text(yaml.safe_dump(_map_leaves(content, set_aside), sort_keys=False))
    save_file(tensors, f"{stem}.safetensors")


def _read(layout: Path) -> Any:
    tensors = load_file(layout.with_suffix(".safetensors"))
    return _map_leaves(yaml.safe_load(layout.read_text()), lambda leaf: tensors.get(leaf, leaf))


def _map_leaves(tree: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(tree, dict):
        return {key: _map_leaves(value, change) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [_map_leaves(value, change) for value in tree]
    return change(tree)
