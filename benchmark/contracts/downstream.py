"""A downstream learns to predict the labels from pooled features."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmark.contracts.channel import Channel
from benchmark.contracts.labels import LabelSpace
from benchmark.contracts.loss import balanced_votes, class_balance
from benchmark.support.seeding import seed_all

Weights = dict[str, Tensor]


def save_space(space: LabelSpace) -> Weights:
    """The space as an entry of a method's weights, since `predict` is given no task."""
    text = json.dumps([space.attributes, space.classes])
    return {"label_space": torch.tensor(list(text.encode()), dtype=torch.uint8)}


def load_space(weights: Weights) -> LabelSpace:
    """Weights that name none, such as those of 0.1.0, are for the paper's attributes."""
    if "label_space" not in weights:
        return LabelSpace()
    attributes, classes = json.loads(bytes(weights["label_space"].tolist()))
    return LabelSpace(tuple(attributes), tuple(classes))


@dataclass(frozen=True)
class Features:
    """Statistics over time of some clips' hidden states. Each call reads one layer, as (clips, width)."""

    clips: int
    layers: int  # of a transformer, layer 0 is its input and layer n the output of block n
    width: int
    read: Callable[[int, int], Tensor]  # (0 for the mean or 1 for the deviation, layer) to fresh float32

    def mean(self, layer: int = -1) -> Tensor:
        return self.read(0, range(self.layers)[layer])

    def std(self, layer: int = -1) -> Tensor:
        return self.read(1, range(self.layers)[layer])

    def __len__(self) -> int:
        return self.clips

    @classmethod
    def of(cls, pooled: np.ndarray, device: torch.device | str = "cpu") -> "Features":
        """From an array of (clips, 2, layers, width)."""
        clips, _, layers, width = pooled.shape
        return cls(
            clips, layers, width, lambda stat, layer: torch.tensor(pooled[:, stat, layer]).float().to(device)
        )


@dataclass(frozen=True)
class Labelled:
    """Clips to learn from."""

    features: Features
    labels: Tensor  # (clips, columns), as `LabelSpace` describes
    speakers: Tensor  # (clips,) integers; a clip of an unknown speaker has its own
    # (clips,) integers from 0, one for each pooled corpus. Left out, all clips are of one.
    domains: Tensor = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.domains is None:
            object.__setattr__(self, "domains", torch.zeros_like(self.speakers))


@dataclass(frozen=True)
class Task:
    """All that a downstream may learn from. It holds no test clips, and no target labels but the shots'."""

    train: Labelled
    dev: Labelled
    target: Features | None = None  # given if the downstream `adapts`
    augmented: tuple[Labelled, ...] = ()  # a sample of train, per augmentation
    bf16: bool = False  # the user allows it, and the device is fast at it
    progress: Callable[[float], None] = lambda fraction_done: None
    history: list[dict[str, Any]] = field(default_factory=list)
    space: LabelSpace = field(default_factory=LabelSpace)
    # Given if the downstream `takes_shots`: the drawn clips that have a label of the study, if there are any.
    shots: Labelled | None = None
    shot_rows: Tensor | None = None  # (shots,) their positions in `target`, if that is given
    shots_in_train: int = 0  # for any other downstream, they are the last so many clips of `train`
    target_speakers: Tensor | None = None  # (target clips,), numbered as in `Labelled`
    # (classes,) the target's shares, as stated or else by its shots. Given with `target` or shots, if known.
    mix: Tensor | None = None
    augmented_rows: Tensor | None = None  # the positions in `train` of the clips that `augmented` copies
    summary: Weights | None = None  # what `summarise` gave. Under `benchmark adapt`, train and dev are empty

    @property
    def source_clips(self) -> int:
        """How many clips of `train` come before any shots."""
        return len(self.train.labels) - self.shots_in_train

    def weighed_train(self) -> tuple[Tensor, Tensor]:
        """The rows of `train` to learn from, and the `class_balance` of each.

        Shots are repeated, more often beside a larger source, which would drown them. They don't get the
        weight of a whole domain: on real speech, a network then learns them by heart.
        """
        train, parts = self.train, self._source_and_shots()
        balance = [class_balance(self.space, train.labels[part], train.domains[part]) for part in parts]
        return torch.cat(parts), torch.cat(balance)

    def weighed_votes(self) -> tuple[Tensor, Tensor, Tensor]:
        """The same rows, with the labels and weights of `balanced_votes`."""
        train, parts = self.train, self._source_and_shots()
        source, shots = (balanced_votes(self.space, train.labels[own], train.domains[own]) for own in parts)
        return torch.cat(parts), torch.cat([source[0], shots[0]]), torch.cat([source[1], shots[1]])

    def _source_and_shots(self) -> tuple[Tensor, Tensor]:
        repeats = max(1, round((self.source_clips / max(self.shots_in_train, 1)) ** 0.5 / 2))
        rows = torch.arange(len(self.train.labels), device=self.train.labels.device)
        return rows[: self.source_clips], rows[self.source_clips :].repeat(repeats)

    def record(
        self,
        seed: int,
        attribute: str,
        *,
        epoch: int | None = None,
        layer: int | None = None,
        **metrics: float,
    ) -> None:
        """Keep figures of one epoch, or of one layer, for training.csv and the report."""
        where = {"seed": seed, "attribute": attribute, "epoch": epoch, "layer": layer}
        self.history.extend({**where, "metric": k, "value": float(v)} for k, v in metrics.items())

    def record_scored(
        self, seeds: Sequence[int], *, epoch: int | None = None, layer: int | None = None, **metrics: Tensor
    ) -> None:
        """`record` for tensors that broadcast to (seeds, space.scored). `dev` becomes dev_<its metric>."""
        shape = len(seeds), len(self.space.scored)
        tables = {name: values.expand(shape).tolist() for name, values in metrics.items()}
        for row, seed in enumerate(seeds):
            for column, (scored, metric) in enumerate(
                zip(self.space.scored, self.space.metrics, strict=True)
            ):
                names = {"dev": f"dev_{metric}"}
                figures = {names.get(name, name): table[row][column] for name, table in tables.items()}
                self.record(seed, scored, epoch=epoch, layer=layer, **figures)


class Downstream:
    """Subclass this and write `fit` and `predict`. The arguments of `__init__` are the recipe's options."""

    citation = ""  # BibTeX or plain text, for the report's references
    adapts = False  # wants `task.target`, so is trained once per target
    needs_target = True  # False: it also runs within a corpus, where `task.target` is None
    takes_shots = False  # wants a strategy's shots as `task.shots`, not as one more domain of `task.train`
    uses_mix = False  # adapts better with `task.mix`, which a run that has none points out
    summarises = False  # of built-in methods: `summarise` gives all that `fit` needs of the source
    deterministic = False  # the seed changes nothing, so one seed is enough for a significance test
    trains_on_dev = False  # fits its weights on `task.dev` too, and so has more labels than other methods
    developed_on: tuple[str, ...] = ()  # readers of the corpora on which its defaults were chosen
    augmentations: tuple[Channel, ...] = ()
    augmented_clips = 2_000

    @property
    def last_layer_only(self) -> bool:
        """True spares a large corpus the disk space of the other layers."""
        return False

    @property
    def deepest_layer(self) -> int | None:
        """A number promises to read no layer above it, so that the upstream can stop there."""
        return None

    @property
    def remark(self) -> str:
        """What a reader of the leaderboard must know about the method, as a sentence for its legend."""
        return ""

    def clips_to_augment(self, train: int, space: LabelSpace, has_target: bool) -> int:
        """How many of these training clips each augmentation is applied to."""
        return self.augmented_clips

    def validate(self, layers: int) -> None:
        """Raise a UserError if the options don't suit an upstream with this many layers."""

    def summarise(self, task: Task) -> Weights:
        """For `task.summary`, from a task with no target. Every target shares it, and an export keeps it."""
        raise NotImplementedError

    def fit(self, task: Task, seed: int) -> Weights:
        """Return all that `predict` needs. The global generators are already seeded."""
        raise NotImplementedError(f"{type(self).__name__} must define fit(task, seed)")

    def predict(self, weights: Weights, features: Features) -> Tensor:
        """(clips, columns), like the labels. A clip's row must not depend on the other clips.

        Probabilities are for equally common classes. The harness applies the target's mix to them.
        """
        raise NotImplementedError(f"{type(self).__name__} must define predict(weights, features)")

    def fit_seeds(self, task: Task, seeds: Sequence[int]) -> Iterator[Weights]:
        """Override this to train seeds together. A seed's result must not depend on the others."""
        for seed in seeds:
            seed_all(seed)
            yield self.fit(task, seed)
