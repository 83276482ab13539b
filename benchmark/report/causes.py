"""What sets two systems apart besides the thing that is tested. None stands for what a run doesn't record."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from benchmark.runs.inputs import Input
from benchmark.scoring.testset import System

# What is known of the built-ins, for a run.json that doesn't say it.
_LEARN_FROM_TRAIN_ALONE = ("regressor", "ridge", "ada", "dal", "standardise", "coral", "mmd")
_WAV2VEC2_TUNED_BLOCKS = 12


class Pruning(NamedTuple):
    """In transformer blocks."""

    kept: int
    of: int | None  # if unknown, there may have been none to drop


def _is_finetuned(run: Input, system: System) -> bool:
    return any(row["finetuned"] for row in run.rows_of(system))


def _frozen_blocks(run: Input, upstream: str) -> int | None:
    for row in run.trained:
        if row["upstream"] == upstream and not row["finetuned"] and row.get("layers"):
            return row["layers"] - 1
    about = run.about("upstreams", upstream)
    return 0 if about.get("upstream") == "fbank" else about.get("options", {}).get("keep_layers")


def _tuned_limit(run: Input, upstream: str) -> int | None:
    """The most blocks that the recipe lets fine-tuning keep."""
    own = run.in_recipe("upstreams", upstream).get("finetune") or {}
    shared = run.section("recipe").get("finetune") or {}
    default = (
        _WAV2VEC2_TUNED_BLOCKS if run.about("upstreams", upstream).get("upstream") == "wav2vec2" else None
    )
    return own.get("keep_layers") or shared.get("keep_layers") or default


def _blocks(run: Input, system: System) -> int | None:
    """Of the model behind a system, which is also the number of its last layer."""
    for row in run.rows_of(system):
        if row.get("layers"):
            return row["layers"] - 1
    frozen, limit = _frozen_blocks(run, system.upstream), _tuned_limit(run, system.upstream)
    if frozen and limit and _is_finetuned(run, system):
        return min(frozen, limit)
    return frozen


def pruning_of(system: System, origins: Mapping[System, Input]) -> Pruning | None:
    """None unless the system's model lost blocks before it was fine-tuned, or may have."""
    run = origins[system]
    if not _is_finetuned(run, system):
        return None
    kept = _blocks(run, system) or _tuned_limit(run, system.upstream)
    depths = (
        _frozen_blocks(each, other.upstream)
        for other, each in origins.items()
        if other.upstream == system.upstream
    )
    frozen = next((depth for depth in depths if depth is not None), None)
    if kept is None or (frozen is not None and kept >= frozen):
        return None
    return Pruning(kept, frozen)


def _layer_option(run: Input, strategy: str) -> str | int | None:
    about = run.about("strategies", strategy)
    if "options" not in about or about.get("last_layer_only"):
        return "last"
    # Like `layer: weighted`, the method `auto` mixes all layers.
    return "weighted" if about.get("downstream") == "auto" else about["options"].get("layer")


def layers_read(run: Input, system: System) -> set[int] | None:
    recorded = [row.get("layers_read") for row in run.rows_of(system)]
    if recorded and None not in recorded:
        return {layer for layers in recorded for layer in layers or ()}
    option, last = _layer_option(run, system.strategy), _blocks(run, system)
    if isinstance(option, int):
        return {option}
    if last == 0 or (last is not None and option == "weighted"):
        return set(range(last + 1))
    return {last} if last is not None and option == "last" else None


def reads_last_layer(run: Input, system: System) -> bool:
    """Whether it is known to read that one alone."""
    read, last = layers_read(run, system), _blocks(run, system)
    return _layer_option(run, system.strategy) == "last" if read is None else read == {last}


def _layers_differ(a: System, b: System, origins: Mapping[System, Input]) -> bool | None:
    ours, theirs = (layers_read(origins[system], system) for system in (a, b))
    if ours is not None and theirs is not None:
        return ours != theirs
    options = {_layer_option(origins[system], system.strategy) for system in (a, b)}
    if None in options:
        return None
    if len(options) == 1:
        return False
    return True if "weighted" in options else None


def _trains_on_dev(about: dict[str, Any]) -> bool | None:
    downstream = about.get("downstream", "regressor")
    known = {"auto": True} | dict.fromkeys(_LEARN_FROM_TRAIN_ALONE, False)
    return about.get("trains_on_dev", known.get(downstream))


def _differences(a: System, b: System, origins: Mapping[System, Input]) -> dict[str, bool | None]:
    ours, theirs = (origins[system].about("strategies", system.strategy) for system in (a, b))
    on_dev = {_trains_on_dev(ours), _trains_on_dev(theirs)}
    found = {
        "the choice of layers": _layers_differ(a, b, origins),
        "training on the source's dev split": None if None in on_dev else len(on_dev) > 1,
        "augmented audio": ours.get("augments", ours.get("downstream") == "auto"),
    }
    # A method's defaults are part of it, so only what a recipe set for one of the two counts.
    chosen = {key for system in (a, b) for key in origins[system].in_recipe("strategies", system.strategy)}
    options, others = ours.get("options", {}), theirs.get("options", {})
    for key in sorted((chosen & options.keys() & others.keys()) - {"layer"}):
        found[f"another setting of `{key}`"] = options[key] != others[key]
    return found


def other_causes(
    pairs: Sequence[tuple[System, System]], origins: Mapping[System, Input]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What differs between an adapting system and its regressor in some pair, and what else may."""
    verdicts: dict[str, set[bool | None]] = {}
    for pair in pairs:
        for cause, differs in _differences(*pair, origins).items():
            verdicts.setdefault(cause, set()).add(differs)
    certain = tuple(cause for cause, seen in verdicts.items() if True in seen)
    return certain, tuple(cause for cause, seen in verdicts.items() if None in seen and True not in seen)
