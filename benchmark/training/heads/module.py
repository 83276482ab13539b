"""The training loop for a plain `nn.Module` and a loss."""

from dataclasses import dataclass, replace
from functools import cached_property
from inspect import isfunction
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from benchmark.contracts.downstream import Features, Task, Weights, load_space
from benchmark.contracts.labels import LabelSpace
from benchmark.contracts.loss import loss_terms
from benchmark.support.errors import UserError
from benchmark.training.heads.epochs import train_network
from benchmark.training.heads.layers import OnLayer
from benchmark.training.heads.network import Batch, Network
from benchmark.training.heads.scaling import Alignment, Scale
from benchmark.training.heads.training_data import Schedule, TrainingData


@dataclass(kw_only=True)
class ModuleDownstream(OnLayer):
    """Subclass this and write `module`, and perhaps `loss`. With `adapts`, batches hold target clips too."""

    epochs: Annotated[int, Field(ge=1)] = 30
    batch_size: Annotated[int, Field(ge=2)] | None = None
    learning_rate: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    align: Alignment = "none"

    def __setattr__(self, name: str, value: Any) -> None:
        """The defaults of `layer` and `align` don't hide a subclass's own members of those names."""
        own = getattr(type(self), name, None)
        if name in ("layer", "align") and own is not self.__dataclass_fields__[name].default:
            if value == getattr(ModuleDownstream, name):
                return
            if isfunction(own):
                raise UserError(f"The option `{name}` would hide {own.__qualname__}. Rename that method.")
        super().__setattr__(name, value)

    @property
    def _aligns(self) -> bool:
        return self.align in ("measured", "full")

    @cached_property
    def adapts(self) -> bool:  # type: ignore[override]
        """Unless a subclass sets this, it wants the target only to align to it."""
        return self._aligns

    def validate(self, layers: int) -> None:
        super().validate(layers)
        if self._aligns and not self.adapts:
            raise UserError(
                f"align: {self.align} needs the target's clips, but {type(self).__name__} sets "
                "`adapts = False`. Remove one of the two."
            )

    def module(self, inputs: int, outputs: int) -> nn.Module:
        """A new module from (clips, inputs) to (clips, outputs): standardised attributes, then logits."""
        raise NotImplementedError(f"{type(self).__name__} must define module(inputs, outputs)")

    def loss(self, module: nn.Module, batch: Batch) -> Tensor | dict[str, Tensor]:
        """The number to minimise, or its terms by name, which are summed and recorded."""
        return batch.task_loss(module(batch.source(batch.features)))

    def read(self, features: Features) -> Tensor:
        """The module's input, before it is standardised. Unless given a layer, `features` reads `layer`."""
        return features.mean()

    @property
    def last_layer_only(self) -> bool:
        return type(self).read is ModuleDownstream.read and super().last_layer_only

    @property
    def deepest_layer(self) -> int | None:
        return super().deepest_layer if type(self).read is ModuleDownstream.read else None

    def fit(self, task: Task, seed: int) -> Weights:
        layers = self.fit_layers(task, [seed])
        train, dev = (self.read(self.on_layer(layers, part.features)) for part in (task.train, task.dev))
        data = TrainingData.of(task, train, dev)
        if self.adapts and task.target is not None:
            only_aligns = type(self).adapts is ModuleDownstream.adapts and self._aligns
            target = self.read(self.on_layer(layers, task.target))
            data = data.aligned(task, train, target, self.align, in_batches=not only_aligns)
        schedule = Schedule.of(len(data.train), self.epochs, self.batch_size, self.learning_rate)
        network = _OneModule(self, data.train.shape[1], task.space)
        # An author's loss may not survive bf16, and `benchmark check` would not show it.
        [state] = train_network(lambda generator: network, data, schedule, replace(task, bf16=False), [seed])
        return layers | data.saved(task) | {name: tensor[0] for name, tensor in state.items()}

    def predict(self, weights: Weights, features: Features) -> Tensor:
        x = Scale.load(weights, "features").apply(self.read(self.on_layer(weights, features)))
        space = load_space(weights)
        network = _OneModule(self, x.shape[1], space).to(x.device)
        network.load_state_dict({name: weights[name] for name in network.state_dict()})
        return Scale.load(weights, "labels").to_labels(network.predict(x)[0], space)


class _OneModule(Network):
    """A plain module as a network of one seed, with one model for all the labels."""

    graphable = False

    def __init__(self, method: ModuleDownstream, inputs: int, space: LabelSpace) -> None:
        super().__init__(space)
        self.method, self.module = method, method.module(inputs, space.width)

    def forward(self, x: Tensor) -> Tensor:
        outputs, expected = self.module(x[0, 0]), (x.shape[-2], self.space.width)
        if outputs.shape != expected:
            name = type(self.method).__name__
            raise UserError(f"The module of {name} gave shape {tuple(outputs.shape)}, not {expected}.")
        return outputs[None, None]

    def loss_weights(self) -> Tensor:
        return torch.ones(len(self.space.scored))

    def losses(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        flat = replace(
            batch, features=batch.features[0, 0], labels=batch.labels[0, 0], balance=batch.balance[0, 0]
        )
        terms = loss_terms(self.method.loss(self.module, flat), self.method)
        metrics = {name: term.reshape(1, 1) for name, term in terms.items()}
        return torch.stack(list(metrics.values())).sum(0), metrics

    def state_by_model(self) -> dict[str, Tensor]:
        return {name: tensor[None, None] for name, tensor in self.state_dict().items()}

    def merit(self, scores: Tensor) -> Tensor:
        return scores.sum(1, keepdim=True)

    def select(self, outputs: Tensor) -> Tensor:
        return outputs[:, 0]
