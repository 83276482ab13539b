"""Whether fine-tuning survives 24 layers, with its warm-up and clipping and without, on a little real speech.

python -m perf.deep_finetuning whisper|wav2vec2

The model is whisper-small or wav2vec2-base-960h, with each of its 12 trained blocks twice in a row.
"""

import copy
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from transformers import AutoFeatureExtractor, AutoModel

from benchmark import ATTRIBUTES, UserError
from benchmark.audio.clip import Clip
from benchmark.audio.facts import examine
from benchmark.recipe.finetune_settings import FinetuneSettings
from benchmark.support.device import choose_device, fast_bf16
from benchmark.training.upstream.loop import finetune
from benchmark.training.upstream.prepared import Prepared
from benchmark_downstreams.tuners.full import Full
from benchmark_upstreams.wav2vec2 import Wav2Vec2
from benchmark_upstreams.whisper import Whisper
from perf.real_speech import corpus_table

CHECKPOINTS = {"whisper": "openai/whisper-small", "wav2vec2": "facebook/wav2vec2-base-960h"}
SETTINGS = FinetuneSettings(epochs=4, batch_size=8, keep_layers=24)
VARIANTS = {"default": {}, "no warm-up or clipping": {"warm_up": 0.0, "max_gradient_norm": 0.0}}


def save_doubled(family: str, folder: Path) -> None:
    model = AutoModel.from_pretrained(CHECKPOINTS[family])
    blocks = [copy.deepcopy(block) for block in model.encoder.layers for _ in range(2)]
    model.encoder.layers, model.config.num_hidden_layers = torch.nn.ModuleList(blocks), len(blocks)
    model.save_pretrained(folder)
    AutoFeatureExtractor.from_pretrained(CHECKPOINTS[family]).save_pretrained(folder)


def english(split: str, count: int) -> tuple[list[Clip], np.ndarray]:
    """A second of each of so many clips, and their ratings on 0..1."""
    table = corpus_table("emotale", language="en")
    table = table[table["split"] == split].sample(count, random_state=0)
    clips = [examine(file).clip(file, 0.4, 1.4) for file in table["path"]]
    return clips, (table[list(ATTRIBUTES)].to_numpy() - 1) / 4


def main(family: str) -> None:
    device, train, dev = choose_device("auto"), english("train", 80), english("dev", 40)
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        save_doubled(family, checkpoint := folder / "model")
        for name, changes in VARIANTS.items():
            print(name, flush=True)
            try:
                model = (
                    Whisper(str(checkpoint), pad=False) if family == "whisper" else Wav2Vec2(str(checkpoint))
                )
                history = finetune(
                    Prepared(model, Full(), SETTINGS.model_copy(update=changes), device),
                    *train,
                    *dev,
                    bf16=fast_bf16(device),
                    workdir=folder / name,
                    progress=lambda done: None,
                )
            except UserError as error:
                print(error, flush=True)
            else:
                print(pd.DataFrame(history).pivot_table("value", "metric", "epoch").round(3), flush=True)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "whisper")
