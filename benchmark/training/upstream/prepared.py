"""An upstream with a tuner applied to it: what trains, what is stored, and the model that results."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from benchmark.contracts.tuner import Tuner
from benchmark.contracts.upstream import Upstream
from benchmark.features.arithmetic import Precision
from benchmark.features.probes import layers_and_width
from benchmark.plugins.options import parameters
from benchmark.recipe.finetune_settings import FinetuneSettings, TunerSpec
from benchmark.support.errors import UserError
from benchmark.support.seeding import seed_at
from benchmark.training.upstream.checkpoint import set_weights, trained_weights
from benchmark.training.upstream.gradients import first_micro_seconds, is_trainable, trainable_size
from benchmark.training.upstream.wrappers import Frozen, Pooled, WithTuner

TUNED_WEIGHTS = "tuned.safetensors"


class Prepared:
    """Changes the upstream, which must be on the CPU: there its random additions repeat on any machine."""

    def __init__(
        self,
        upstream: Upstream,
        tuner: Tuner,
        settings: FinetuneSettings,
        device: torch.device = torch.device("cpu"),  # noqa: B008
    ) -> None:
        self.upstream, self.tuner, self.settings, self.device = upstream, tuner, settings, device
        _require_valid(tuner)
        seed_at(settings.random_seed, 0)
        # A depth for the whole recipe needn't suit a model that has no weights.
        keep_layers = settings.keep_layers if list(upstream.parameters()) else None
        if tuner.trains_upstream or keep_layers:
            upstream.prepare_finetuning(keep_layers)
        offered = trainable_size(upstream)
        self.frozen = not (tuner.trains_upstream and is_trainable(upstream))
        tuner.build(*layers_and_width(upstream.eval()))
        if self.frozen:
            upstream.requires_grad_(False)
        else:
            tuner.prepare(upstream)
        self.micro_seconds = first_micro_seconds(offered, trainable_size(upstream), device)
        self.trained = nn.ModuleDict({**({} if self.frozen else {"upstream": upstream}), "tuner": tuner})
        if not tuner.pools() and (self.frozen or not is_trainable(self.trained)):
            raise UserError(
                f"With {type(tuner).__name__}, {type(upstream).__name__} has no parameters to fine-tune and "
                "is pooled as usual, so its features would not change. Leave some unfrozen, or write `pool`."
            )
        upstream.to(device).eval()
        tuner.to(device).eval()

    def for_training(self, frozen_precision: Precision) -> Upstream:
        """The mean of its last layer is what the tuner pools."""
        return self._with_tuner(Frozen(self.upstream, frozen_precision) if self.frozen else self.upstream)

    def save(self, folder: Path) -> None:
        """Only what trains."""
        weights = trained_weights(self.trained).items()
        save_file(
            {name: w.detach().cpu().contiguous().clone() for name, w in weights}, folder / TUNED_WEIGHTS
        )

    def restored(self, file: Path) -> Upstream:
        """`finished`, with the weights that `save` wrote."""
        stored, wanted = load_file(file), trained_weights(self.trained)
        if {name: w.shape for name, w in stored.items()} != {name: w.shape for name, w in wanted.items()}:
            raise UserError(
                f"The weights in {file} are not those that {type(self.tuner).__name__} trains now. Its "
                "`build` and `prepare` must create all of them, in the same way each time."
            )
        set_weights(self.trained, stored)
        return self.finished()

    def finished(self) -> Upstream:
        """The model to extract with. It can't be trained further."""
        if not self.frozen:
            with torch.no_grad():
                self.tuner.eval().merge(self.upstream.eval())
        return self._with_tuner(self.upstream).eval()

    def _with_tuner(self, upstream: Upstream) -> Upstream:
        if self.tuner.pools():
            return Pooled(upstream, self.tuner)
        has_weights = [*self.tuner.parameters(), *self.tuner.buffers()]
        return WithTuner(upstream, self.tuner) if has_weights else upstream


def _require_valid(tuner: Tuner) -> None:
    """Refuses what a run would otherwise ignore in silence."""
    kind, name = type(tuner), type(tuner).__name__
    if not hasattr(tuner, "training"):
        raise UserError(f"{name}.__init__ must begin with super().__init__().")
    if taken := [option for option in parameters(kind) if option in TunerSpec.model_fields]:
        raise UserError(
            f"{name} could never be given its option '{taken[0]}', which is a setting of `finetune` itself. "
            "Rename the option."
        )
    if not tuner.trains_upstream and kind.prepare is not Tuner.prepare:
        raise UserError(
            f"{name}.prepare would never be called, since trains_upstream is False. Leave that True, and "
            "freeze the upstream in `prepare` with upstream.requires_grad_(False)."
        )
    if not (tuner.learning_rate is None or 0 < tuner.learning_rate <= 1):
        raise UserError(f"{name}.learning_rate must be above 0 and at most 1, or None.")
    if not 0 <= tuner.keep_from <= 1:
        raise UserError(f"{name}.keep_from is a share of the training, so must be from 0 to 1.")
