"""How release 0.1.0 named its results: by hashes of source code, and of clips in the order of their table."""

import ast

import numpy as np

from benchmark.contracts import ATTRIBUTES
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.experiments import Split
from benchmark.plan import variants, versions
from benchmark.plan.models import Model, local_checkpoint
from benchmark.plan.steps.step import Machine
from benchmark.plan.trials import Trial
from benchmark.plugins import registry
from benchmark.plugins.plugin import Plugin
from benchmark.recipe.finetune_settings import FinetuneSettings
from benchmark.support.hashing import digest
from benchmark.support.source import parsed, source_files

# Where there are two, the second is that of Python 3.12 and 3.13, which print f-strings in another way.
_FINETUNING_CODE = ("659ca0467a94622e21a2529711d29902", "4f11b4caad3bf8d4a84f9ada7242c0d0")
_UPSTREAM_CODE = {
    "wavlm": ["9f88b8ccf5e72e291d393fa9df6ca36b"],
    "wav2vec2": ["d0c0b285950a1911d349febb465a34b5"],
    "hubert": ["857c246468bd5b03bed711e3a3cad0a2"],
    "data2vec": ["26b22a7e62be39850fa7d8f4b353a54f"],
    "whisper": ["df269c61a64a9c50fdfa460566a788f8"],
    "hf": ["55fc7e395938fa818d9f0d19c54455fe"],
    "s3prl": ["7ee00a7fac97817eb4a1527bbed34979", "58c1601dc26dbf71857139abc3110030"],
    "torchaudio": ["853a0ae9780a622fab18a1f47ffda496", "26a9d1e2785e588bd81df214977485d7"],
}


def code_digest(plugin: Plugin) -> str:
    """Of a user's plugin."""
    reference = registry.locate(plugin.kind, plugin.name)
    hashes = [digest(ast.unparse(parsed(file))) for file in source_files(reference)]
    return digest(reference.rpartition(":")[2], hashes)


def finetuning_keys(model: Model, trial: Trial, settings: FinetuneSettings, machine: Machine) -> list[str]:
    """Where it would have put this fine-tuning. None, if weights found there might be of another model."""
    plugin, (domain, *pooled) = model.plugin, trial.experiment.domains
    if (
        pooled
        or trial.source.train.space != LabelSpace()
        or (versions.FINETUNING, versions.CHANNELS) != (1, 1)
    ):
        return []
    if plugin.built_in:
        codes = _UPSTREAM_CODE.get(plugin.name, []) if plugin.code == "version 1" else []
    else:  # its keys knew nothing of a plugin's data
        codes = [] if variants.data_files(machine.store, plugin) else [code_digest(plugin)]
    options = {**plugin.contents, **({"checkpoint": None} if local_checkpoint(plugin) else {})}
    data = _split_key(domain.train), _split_key(domain.dev)
    return [
        digest(
            digest(digest(code, options), model.revision), data, settings.model_dump(), machine.bf16, harness
        )
        for code in codes
        for harness in _FINETUNING_CODE
    ]


def _split_key(split: Split) -> str:
    keys = [digest(clip.digest, clip.channels) if clip.channels else clip.digest for clip in split.clips]
    labels = np.ascontiguousarray(split.table[list(ATTRIBUTES)], np.float32)
    return digest(np.array(keys, "S").tobytes(), labels.tobytes())
