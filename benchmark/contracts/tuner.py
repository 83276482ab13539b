"""A tuner decides what trains on audio, how frames are pooled, and the loss."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from benchmark.contracts.labels import LabelSpace
from benchmark.contracts.loss import task_loss
from benchmark.contracts.upstream import Upstream


@dataclass(frozen=True)
class TuningBatch:
    """One step's clips, pooled. They are the whole batch, however it was cut up to fit in memory."""

    source: Tensor  # (clips, width)
    target: Tensor | None  # as many of the target's adaptation clips, if the tuner `adapts`
    outputs: Tensor  # (clips, columns): what the harness's head makes of `source`; the classes' are logits
    labels: Tensor  # (clips, columns) of `source`, as `balanced_votes` gives them
    balance: Tensor  # (clips,) their weights, under which the classes count alike
    space: LabelSpace
    done: float  # the share of all steps that came before this one

    def task_loss(self) -> Tensor:
        return task_loss(self.space, self.outputs, labels=self.labels, balance=self.balance)


class Tuner(nn.Module):
    """Subclass this and override what differs from the paper's fine-tuning.

    The arguments of `__init__` are the recipe's options. Every parameter that requires a gradient is trained
    and stored, be it the tuner's or the upstream's. To restore them, `build` and `prepare` are called again.
    """

    citation = ""  # BibTeX or plain text, for the report's references
    trains_upstream = True  # False: the upstream is frozen, and runs in eval mode without gradients
    adapts = False  # wants `batch.target`, so is tuned once per target
    learning_rate: float | None = None  # replaces the rate of the recipe's `finetune`, but not a strategy's
    keep_from = 0.0  # the share of all steps that must be done before an epoch can be kept as the best

    def build(self, layers: int, width: int) -> None:
        """Create the tuner's own modules, for an upstream that gives so many layers of this width."""

    def prepare(self, upstream: Upstream) -> None:
        """Freeze, wrap or hook layers of the upstream, in place, after its `prepare_finetuning`."""

    def pool(self, layers: Sequence[Tensor]) -> Tensor:
        """One clip's layers, lowest first and each float32 (frames, width), to a vector.

        If this is overridden, downstreams get that vector as the mean of the only layer.
        """
        return layers[-1].mean(0)

    def loss(self, batch: TuningBatch) -> Tensor | dict[str, Tensor]:
        """The number to minimise, or its terms by name, which are summed and recorded."""
        return batch.task_loss()

    def merge(self, upstream: Upstream) -> None:
        """After training, fold what `prepare` added into the upstream's own weights, so that it runs fast."""

    @classmethod
    def pools(cls) -> bool:
        """Whether it has a pooling of its own."""
        return cls.pool is not Tuner.pool
