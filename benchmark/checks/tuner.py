"""The checks of a tuner, on a few seconds of synthetic speech and through the code that a run uses."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor

from benchmark.audio.voice import utterance
from benchmark.checks.verdict import Verdict, require, require_close, run_checks
from benchmark.contracts import SAMPLE_RATE
from benchmark.contracts.labels import LabelSpace
from benchmark.contracts.tuner import Tuner
from benchmark.contracts.upstream import Upstream
from benchmark.features.arithmetic import Precision
from benchmark.features.extract import mean_of_last_layer
from benchmark.plugins import registry
from benchmark.recipe.finetune_settings import FinetuneSettings
from benchmark.support.device import choose_device
from benchmark.support.kernels import chosen_kernels
from benchmark.support.seeding import seed_all
from benchmark.support.wording import counted
from benchmark.training.upstream.gradients import backward_batch, is_trainable
from benchmark.training.upstream.prepared import TUNED_WEIGHTS, Prepared
from benchmark.training.upstream.temporary_head import BatchLoss, TemporaryHead

_SPACE = LabelSpace(("arousal",), ("calm", "excited"))
_LABELS = [[0.1, 1, 0], [0.9, 0, 1], [np.nan, 1, 0], [0.6, np.nan, np.nan]]
_STEPS = 2  # as a weight that starts at zero keeps the first step's gradient from those behind it
_MICRO_SECONDS = 1.0


@chosen_kernels()
def check_tuner(tuner: Callable[[], Tuner], upstream: Callable[[], Upstream] | None = None) -> list[Verdict]:
    """Each is called for a fresh instance. The default upstream is a tiny wav2vec 2.0 with random weights."""
    with _or_stand_in(upstream) as new_upstream:
        trial = _TunerTrial(tuner, new_upstream)
        return run_checks(
            {"builds": trial.builds, "shapes": trial.shapes, "gradients": trial.gradients},
            {
                "silence and short clips": trial.awkward_clips,
                "repeatability": trial.repeatability,
                "merging": trial.merging,
                "saving and loading": trial.saving,
            },
        )


@contextmanager
def _or_stand_in(upstream: Callable[[], Upstream] | None) -> Iterator[Callable[[], Upstream]]:
    if upstream:
        yield upstream
        return
    from safetensors.torch import save_file
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    sizes = {
        "hidden_size": 32,
        "intermediate_size": 64,
        "conv_dim": (16,) * 7,
        "num_conv_pos_embedding_groups": 2,
    }
    config = Wav2Vec2Config(num_hidden_layers=2, num_attention_heads=4, layerdrop=0.0, **sizes)
    with TemporaryDirectory() as folder:
        seed_all(0)
        config.save_pretrained(folder)
        save_file(Wav2Vec2Model(config).state_dict(), Path(folder, "model.safetensors"))
        yield partial(registry.load("upstream", "wav2vec2"), folder)


class _TunerTrial:
    def __init__(self, tuner: Callable[[], Tuner], upstream: Callable[[], Upstream]) -> None:
        self.new_tuner, self.new_upstream, self.device = tuner, upstream, choose_device(or_cpu=True)

    def builds(self) -> str:
        self.prepared = self._prepare()
        self.model = self.prepared.for_training(Precision())
        rng, shortest = np.random.default_rng(0), self.model.min_samples / SAMPLE_RATE
        self.waves = [
            torch.from_numpy(utterance(rng, shortest + 0.3 + level / 2, level, 1 - level, level, speaker)).to(
                self.device
            )
            for speaker, level in enumerate(np.linspace(0.1, 0.9, 2 * len(_LABELS)))
        ]
        self.weights = {name: p for name, p in self.prepared.trained.named_parameters() if p.requires_grad}
        return f"it trains {counted(sum(p.numel() for p in self.weights.values()), 'weight')}"

    def shapes(self) -> str:
        pooled = _pooled(self.model, self.waves)
        require(pooled.isfinite().all(), "`pool` gives NaN or infinity for speech.")
        require(pooled.std(0).max() > 1e-6 * pooled.abs().max(), "`pool` gives the same for every clip.")
        self.head = TemporaryHead(pooled.shape[1], _SPACE).to(self.device)
        return f"a clip gives {pooled.shape[1]} features"

    def gradients(self) -> str | None:
        if not is_trainable(self.prepared.trained):
            return "nothing trains: it only pools"
        optimiser, before = torch.optim.Adam(self.weights.values(), lr=1e-2), _pooled(self.model, self.waves)
        for _ in range(_STEPS):
            gradients = self._gradients(self.waves)
            optimiser.step()
        moved = {name for name, gradient in gradients.items() if gradient.any()}
        require(moved, "Every gradient is zero, so tuning would do nothing. Remove detach() or no_grad().")
        idle = [name for name in self.weights if name.startswith("tuner.") and name not in gradients]
        require(not idle, f"No gradient reaches {', '.join(idle)}. Use it in `pool` or `loss`, or remove it.")
        require(
            not torch.equal(_pooled(self.model, self.waves), before),
            "Training leaves the features as they were. Train something before `pool`, or in it.",
        )
        return None

    def awkward_clips(self) -> None:
        awkward = [torch.zeros_like(self.waves[0]), self.waves[1][-self.model.min_samples :]]
        remedy = (
            "A clip may have one frame, or frames that are all alike. Add an epsilon to roots and divisors."
        )
        require(_pooled(self.model, awkward).isfinite().all(), f"`pool` gives NaN or infinity. {remedy}")
        if self.weights:
            self._gradients([*awkward, *self.waves[2:]], remedy)

    def repeatability(self) -> None:
        message = "The same clip gives other features the next time. Is there dropout or noise in eval mode?"
        first, again = _pooled(self.model, self.waves), _pooled(self.model, self.waves[::-1]).flip(0)
        require_close(again, first, 1e-3, message)

    def merging(self) -> None:
        self.trained = _pooled(self.model, self.waves)
        with TemporaryDirectory() as folder:
            self.prepared.save(Path(folder))
            self.saved = Path(folder, TUNED_WEIGHTS).read_bytes()
        merged = _pooled(self.prepared.finished(), self.waves)
        require_close(
            merged, self.trained, 1e-3, "`merge` changes the features. It may change only the speed."
        )

    def saving(self) -> None:
        with TemporaryDirectory() as folder:
            (file := Path(folder, TUNED_WEIGHTS)).write_bytes(self.saved)
            restored = _pooled(self._prepare().restored(file), self.waves)
        message = "Restored, it gives other features. Keep all that it learns in parameters or buffers."
        require_close(restored, self.trained, 1e-3, message)

    def _prepare(self) -> Prepared:
        seed_all(0)
        upstream = self.new_upstream().eval()
        seed_all(0)
        return Prepared(upstream, self.new_tuner(), FinetuneSettings(), self.device)

    def _gradients(self, waves: Sequence[Tensor], remedy: str = "") -> dict[str, Tensor]:
        tuner, labels = self.prepared.tuner, torch.tensor(_LABELS, device=self.device)
        self.prepared.trained.train().zero_grad()
        loss_of = BatchLoss(tuner, self.head, labels, torch.ones_like(labels[:, 0]), done=0.5)
        heard = waves if tuner.adapts else waves[: len(labels)]
        backward_batch(self.model, heard, loss_of, _MICRO_SECONDS, False, not self.prepared.frozen)
        self.prepared.trained.eval()
        gradients = {name: weight.grad for name, weight in self.weights.items() if weight.grad is not None}
        require(
            all(each.isfinite().all() for each in (*loss_of.terms.values(), *gradients.values())),
            f"The loss or a gradient is NaN or infinite. {remedy or 'A label that is not known is NaN.'}",
        )
        return gradients


@torch.no_grad()
def _pooled(model: Upstream, waves: Sequence[Tensor]) -> Tensor:
    return mean_of_last_layer(model.eval(), waves)
