"""Reads run.json in every format that was released."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from benchmark.contracts.corpus import SOURCE
from benchmark.runs.layout import RUN, RUN_FORMAT
from benchmark.runs.record import Pairing, Record, StrategyRecord, Trained
from benchmark.support.errors import UserError
from benchmark.support.files import read_json, read_versioned

# By format, the corpora behind the defaults that the built-in downstreams then had.
_DEVELOPED_ON: dict[int, dict[str, tuple[str, ...]]] = {
    1: {"auto": ("emotale",)},
    2: dict.fromkeys(("auto", "ada", "dal"), ("emodb", "ravdess", "nemo", "tess", "emotale")),
}
# What format 1 may leave unsaid of the built-in plugins.
_LEARN_FROM_TRAIN_ALONE = ("regressor", "ridge", "ada", "dal", "standardise", "coral", "mmd")
_WAV2VEC2_TUNED_BLOCKS = 12
_FINETUNE_DEFAULTS = {
    "epochs": 10,
    "batch_size": 32,
    "learning_rate": 1e-4,
    "decay": 0.8,
    "crop_seconds": 12,
    "keep_layers": None,
    "seed": 0,
}


def read_record(folder: Path) -> Record:
    content = read_versioned(folder / RUN, RUN_FORMAT)
    try:
        record = _from_format_1(content, folder) if content["format"] == 1 else Record.model_validate(content)
    except (ValidationError, KeyError, TypeError, AttributeError):
        raise UserError(f"{folder / RUN} is damaged, or was not written by ser-benchmark.") from None
    if developed_on := _DEVELOPED_ON.get(record.format):
        for strategy in record.strategies.values():
            strategy.developed_on = developed_on.get(strategy.downstream, ())
    return record


def _from_format_1(run: dict[str, Any], folder: Path) -> Record:
    """It had one source and the paper's attributes, which are the defaults of the fields that it lacks."""
    record = Record.model_validate({**run, "pairings": [], "checksums": _checksums_listed_by(folder)})
    tested = record.corpora[SOURCE].clips.get("test")
    record.pairings = [Pairing(corpus=key) for key in record.corpora if key != SOURCE or tested]
    for key, corpus in record.corpora.items():
        corpus.channel_seed = record.in_recipe("corpora", key).get("channel_seed")
    for name, upstream in record.upstreams.items():
        upstream.finetune = _finetuning(record, name)
    for strategy in record.strategies.values():
        _complete_strategy(strategy)
    for row in record.trained:
        row.adapted = record.strategies[row.strategy].adapts
        _complete_layers(row, record)
    return record


def _checksums_listed_by(folder: Path) -> dict[str, str]:
    try:
        return dict(read_json(folder / ".benchmark" / "files.json")["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _complete_strategy(strategy: StrategyRecord) -> None:
    is_auto = strategy.downstream == "auto"
    strategy.augments, strategy.deterministic = is_auto, strategy.downstream == "ridge"
    if is_auto or strategy.downstream in _LEARN_FROM_TRAIN_ALONE:
        strategy.trains_on_dev = is_auto
    if strategy.options is None or strategy.last_layer_only:
        strategy.layer_choice = "last"
    elif is_auto:  # like `layer: weighted`, it mixes all layers
        strategy.layer_choice = "weighted"
    else:
        strategy.layer_choice = strategy.options.get("layer")


def _complete_layers(row: Trained, record: Record) -> None:
    is_fbank = record.upstreams[row.upstream].upstream == "fbank"
    frozen = 1 if is_fbank else record.frozen_layers(row.upstream)
    most = _most_tuned_layers(record, row.upstream) if row.finetuned else None
    row.layers = min(frozen, most or frozen) if frozen else None
    choice = record.strategies[row.strategy].layer_choice
    if isinstance(choice, int):
        row.layers_read = [choice]
    elif row.layers and (row.layers == 1 or choice == "weighted"):
        row.layers_read = list(range(row.layers))
    elif row.layers and choice == "last":
        row.layers_read = [row.layers - 1]


def _finetuning(record: Record, upstream: str) -> dict[str, Any]:
    """An upstream's own settings were written with the defaults of those that it left to the recipe."""
    own = record.in_recipe("upstreams", upstream).get("finetune") or {}
    chosen = {key: value for key, value in own.items() if value != _FINETUNE_DEFAULTS.get(key)}
    return {"warm_up": 0.0, "max_gradient_norm": 0.0} | (record.recipe.get("finetune") or {}) | chosen


def _most_tuned_layers(record: Record, upstream: str) -> int | None:
    default = _WAV2VEC2_TUNED_BLOCKS if record.upstreams[upstream].upstream == "wav2vec2" else None
    blocks = _finetuning(record, upstream).get("keep_layers") or default
    return blocks + 1 if blocks else None


def current_options(plugin: str, stored: dict[str, Any]) -> dict[str, Any]:
    """Without those that the plugin has lost. They decided only how its stored weights were trained."""
    return {name: value for name, value in stored.items() if (plugin, name) != ("auto", "epochs")}
