"""All that a fine-tuning needs in order to go on after a kill, in one file that is replaced atomically."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, ConfigDict
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from benchmark.features.probes import tensor_digest
from benchmark.support.errors import UserError
from benchmark.support.files import inherit_permissions, sync
from benchmark.support.hashing import digest
from benchmark.support.progress import note

FILE = "checkpoint.safetensors"


class Position(BaseModel):
    """Data order and random state are functions of the seed and `step`, so they need no saving."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    micro_seconds: float
    step: int = 0
    loss_sum: dict[str, float] = {}  # over this epoch's steps
    best_score: float = float("-inf")
    history: list[dict[str, Any]] = []


@dataclass
class TrainingState:
    network: nn.Module  # the head, the tuner, and the upstream unless it is frozen
    optimiser: torch.optim.Optimizer
    position: Position
    best: dict[str, Tensor]

    def keep_as_best(self) -> None:
        self.best = {
            name: tensor.detach().to("cpu", copy=True)
            for name, tensor in trained_weights(self.network).items()
        }

    def save(self, folder: Path) -> None:
        groups = {
            "weights": trained_weights(self.network),
            "best": self.best,
            **self.optimiser.state_dict()["state"],
        }
        tensors = {
            f"{group}/{name}": tensor.detach().cpu().contiguous()
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        partial = folder / "partial" / FILE  # apart, as safetensors makes temporary files of its own
        try:
            partial.parent.mkdir(parents=True, exist_ok=True)
            for leftover in partial.parent.iterdir():
                leftover.unlink()
            position = self.position.model_dump_json()
            save_file(tensors, partial, {"position": position, "checksum": _checksum(tensors, position)})
            inherit_permissions(partial.parent)
            sync(partial)
            partial.replace(folder / FILE)
        except (OSError, SafetensorError) as error:
            raise UserError(
                f"The fine-tuning checkpoint can't be written in {folder} ({error}). Free some space there, "
                "then run the same command to go on."
            ) from error

    def resume(self, folder: Path) -> bool:
        """False, with nothing changed, if there is no readable checkpoint."""
        try:
            with safe_open(folder / FILE, "pt") as file:
                # Copied, or the file would stay mapped, and on disk, after it is replaced.
                tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
                about = file.metadata() or {}
            intact = about["checksum"] == _checksum(tensors, about["position"])
        except FileNotFoundError:
            return False
        except (SafetensorError, KeyError):
            intact = False
        if not intact:
            note(f"The checkpoint in {folder} is damaged, so this fine-tuning starts again.")
            return False
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor
        set_weights(self.network, groups.pop("weights"))
        self.position, self.best = Position.model_validate_json(about["position"]), groups.pop("best", {})
        moments = {int(index): members for index, members in groups.items()}
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})
        return True


def trained_weights(network: nn.Module) -> dict[str, Tensor]:
    """What training can change: unfrozen parameters, and buffers such as running statistics."""
    persistent = network.state_dict()
    trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
    return {**trained, **{name: b for name, b in network.named_buffers() if name in persistent}}


@torch.no_grad()
def set_weights(network: nn.Module, values: dict[str, Tensor]) -> None:
    for name, tensor in trained_weights(network).items():
        tensor.copy_(values[name])


def _checksum(tensors: dict[str, Tensor], position: str) -> str:
    return digest({name: tensor_digest(tensor) for name, tensor in tensors.items()}, position)
