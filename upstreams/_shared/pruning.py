"""`keep_layers`: only a model's lowest blocks are kept."""

from torch import nn

from benchmark import UserError


def check_depth(keep_layers: int, depth: int, checkpoint: str) -> None:
    if not 1 <= keep_layers <= depth:
        remedy = f"Choose from 1 to {depth}." if depth else "Remove keep_layers."
        raise UserError(f"keep_layers is {keep_layers}, but '{checkpoint}' has {depth} layers here. {remedy}")


def prune(blocks: nn.ModuleList, keep_layers: int | None, checkpoint: str) -> int:
    """Returns how many are left. With None, all are."""
    if keep_layers is not None:
        check_depth(keep_layers, len(blocks), checkpoint)
        del blocks[keep_layers:]
    return len(blocks)
