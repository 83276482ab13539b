"""Applies a model's weights in a chosen precision, converting each only once."""

from collections.abc import Callable
from copy import copy
from threading import Lock
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from . import half, int8, kernels, lora


class _Linear(NamedTuple):
    weight: Tensor
    bias: Tensor | None
    before: Tensor | None = None  # taken from the input before it is rounded
    after: Tensor | None = None  # added to the output once that is float32 again


class Products:
    """Converted weights are kept, but in `training` only the frozen ones.

    In training, LoRA adapters add to a layer's output. Otherwise they are merged into the converted weight.

    A rounded weight shifts every frame alike, so that error survives the mean over time. With `centred`,
    only each frame's distance from a typical input is rounded and multiplied; the product with the typical
    input itself is exact, and goes in the bias. Typical means the mean of the first input that a layer sees.

    What lies between products is in the type `wide`: float32, except that float16 is precise enough for
    that too. On a GPU, converting to float32 and back would take as long as the products.
    """

    def __init__(self, dtype: torch.dtype, centred: bool = False, training: bool = False) -> None:
        self.dtype, self.centred, self.training = dtype, centred, training
        self.wide = dtype if dtype == torch.float16 else torch.float32
        self._kept: dict[tuple[nn.Module, bool], Any] = {}
        # For frames that need it.
        self.exact = Products(torch.float32, training=training) if dtype == torch.bfloat16 else None

    def over(self, frames: list[int]) -> "Products":
        """For inputs that hold clips of so many frames."""
        return self

    def norm(self, x: Tensor, layer: Any) -> Tensor:
        if x.dtype == torch.float32:
            return layer(x)
        weight, bias = self._once(
            [layer], lambda: [p.to(x.dtype) for p in layer.parameters()] or [None, None]
        )
        return F.layer_norm(x, layer.normalized_shape, weight, bias, layer.eps)

    def linear(
        self, x: Tensor, layer: Any, activation: Any = None, widen: bool = False, centre: bool = True
    ) -> Tensor:
        """The layer's output, of the type `wide` if `widen`. A convolution takes its patches."""
        linear = self._once([layer], lambda: self._convert([layer], x, widen, centre and self.centred))
        x = self._adapted(x, linear, [layer], activation)
        if linear.after is not None:
            return x.float().add_(linear.after)
        return x.to(self.wide) if widen else x

    def attention_inputs(self, x: Tensor, attention: Any) -> tuple[Tensor, Tensor | None]:
        """(frames, 3, heads, size), and what to add to the attention's output.

        Attention passes on a constant in the values, so the typical value need not be rounded.
        """
        layers = [attention.q_proj, attention.k_proj, attention.v_proj]

        def convert() -> _Linear:
            linear = self._convert(layers, x, widen=True, centre=self.centred)
            if linear.after is None:
                return linear
            query, key, value = linear.after.chunk(3)
            assert linear.bias is not None
            return linear._replace(bias=linear.bias + torch.cat([query, key, 0 * value]), after=value)

        linear = self._once(layers, convert)
        return self._adapted(x, linear, layers).view(len(x), 3, attention.num_heads, -1), linear.after

    def _adapted(self, x: Tensor, linear: _Linear, layers: list[Any], activation: Any = None) -> Tensor:
        if not (self.training and any(map(lora.adapters, layers))):
            return self._multiply(x, linear, activation)
        x = x.to(self.dtype)
        x = lora.add_adapters(self._multiply(x, linear), x, layers)
        return x if activation is None else activation(x)

    def _multiply(self, x: Tensor, linear: _Linear, activation: Any = None) -> Tensor:
        x = x if linear.before is None else x - linear.before
        if (
            x.dtype == self.dtype == torch.float16
            and x.stride(0) < x.shape[1]
            and not linear.weight.is_mkldnn
        ):
            x = half.overlapping_linear(x, linear.weight, linear.bias)
            return x if activation is None else activation(x)
        return kernels.linear(x.to(self.dtype).contiguous(), linear.weight, linear.bias, activation)

    def _convert(self, layers: list[Any], x: Tensor, widen: bool, centre: bool) -> _Linear:
        weights = [layer.weight if self.training else lora.merged_weight(layer) for layer in layers]
        exact = [weight.movedim(1, -1).flatten(1) for weight in weights]
        weight = joined([part.to(self.dtype) for part in exact])
        bias = (
            None
            if all(layer.bias is None for layer in layers)
            else joined([_bias(layer) for layer in layers])
        )
        if not centre:
            return _Linear(kernels.pack(weight), None if bias is None else bias.to(self.wide))
        mean = x.float().mean(0)
        typical = joined([part @ mean for part in exact]) + (0 if bias is None else bias)
        before = mean if x.dtype == torch.float32 else None  # otherwise it has been rounded already
        inner = -(weight.float() @ mean) if before is None else torch.zeros_like(typical)
        if widen:
            return _Linear(kernels.pack(weight), inner, before, typical)
        return _Linear(kernels.pack(weight), inner + typical, before)

    def filter(self, patches: Tensor, layer: Any, weight: Tensor, bias: Tensor | None) -> Tensor:
        """The first convolution, with any layer norm. Its input is never rounded: that would add noise."""
        normed = isinstance(layer.layer_norm, nn.LayerNorm)
        if normed and self.dtype == torch.float16 and not torch.is_grad_enabled():
            return self._once([layer], lambda: half.NormedFilter(layer))(patches)
        x = F.linear(patches.contiguous(), weight, bias)
        return (layer.layer_norm(x) if normed else x).to(self.wide)

    def convolve(self, x: Tensor, conv: Any) -> Tensor:
        """A grouped convolution of (frames, channels) that keeps its length, in the type `wide`."""
        if self.dtype == torch.float16:
            weights = self._once([conv], lambda: half.block_weights(conv.weight.half(), conv.groups))
            padded = F.pad(x.half(), (0, 0, conv.padding[0], conv.padding[0]))
            return half.convolve_blocks(padded, weights)[: len(x)] + conv.bias.half()

        def convert() -> tuple[Tensor, Tensor]:
            exact, bias = conv.weight, conv.bias
            weight = exact.to(self.dtype)
            if self.centred:
                lost = (exact - weight).sum(-1, keepdim=True)
                bias = F.conv1d(x.mean(0)[:, None], lost, bias, groups=conv.groups)[:, 0]
            return kernels.pack_convolution(weight, conv.groups), bias

        weight, bias = self._once([conv], convert)
        # Rounding the length up leaves few shapes, and oneDNN and cuDNN compile a kernel for each.
        spare = -len(x) % (64 if x.is_cpu else 2048)
        padded = F.pad(x.to(self.dtype), (0, 0, conv.padding[0], conv.padding[0] + spare))
        return kernels.convolve(padded, weight, conv.groups)[: len(x)] + bias

    def _once(self, layers: list[Any], convert: Callable[[], Any]) -> Any:
        key = layers[0], torch.is_grad_enabled()  # without autograd, weights take another layout
        if key in self._kept:
            return self._kept[key]
        converted = convert()
        if not (trains(*map(lora.base, layers)) if self.training else torch.is_grad_enabled()):
            self._kept[key] = converted
        return converted


class Int8Products(Products):
    """For a block in inference on a CPU. Its `dtype` is that of attention."""

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__(dtype)
        self.frames: list[int] = []

    def over(self, frames: list[int]) -> Products:
        bound = copy(self)  # which shares the converted weights
        bound.frames = frames
        return bound

    def linear(
        self, x: Tensor, layer: Any, activation: Any = None, widen: bool = False, centre: bool = True
    ) -> Tensor:
        x = self._side_by_side(x, [layer])
        return x if activation is None else activation(x)

    def attention_inputs(self, x: Tensor, attention: Any) -> tuple[Tensor, Tensor | None]:
        qkv = self._side_by_side(x, [attention.q_proj, attention.k_proj, attention.v_proj])
        return qkv.to(self.dtype).view(len(x), 3, attention.num_heads, -1), None

    def _side_by_side(self, x: Tensor, layers: list[Any]) -> Tensor:
        def convert() -> int8.Linear:
            return int8.Linear(joined([*map(lora.merged_weight, layers)]), joined([*map(_bias, layers)]))

        return self._once(layers, convert)(x.float(), self.frames)


class KeptProducts:
    """A model's converted weights, for as long as its own weights stay the same."""

    def __init__(self) -> None:
        self._lock = Lock()  # several batches may run at once
        self._changes = False
        self._clear()

    def expect_changes(self) -> None:
        self._changes = True
        self._clear()

    def _clear(self) -> None:
        self._products: list[Products] = []
        self._state: object = None

    def for_training(self, model: nn.Module, dtypes: list[torch.dtype]) -> list[Products]:
        """One for each of `dtypes`."""
        frozen = [weight for weight in model.parameters() if not weight.requires_grad]
        state = "training", dtypes, _state(model, frozen, with_values=all(w.is_cpu for w in frozen))
        if state != self._state:
            self.expect_changes()
            self._products, self._state = [Products(dtype, training=True) for dtype in dtypes], state
        return self._products

    def for_inference(
        self,
        model: nn.Module,
        dtypes: list[torch.dtype],
        low: torch.dtype,
        prime: Callable[[list[Products]], object] | None,
    ) -> list[Products]:
        """One for each of `dtypes`. Those in int8 attend in `low`. With `prime`, those in bf16 are centred.

        It shows new ones a fixed input, so that no clip sets what is typical.
        """
        weights = list(model.parameters())
        # Reading values waits for a GPU's queue to empty, which a model that is not in training is spared.
        in_training = self._changes and trains(model)
        state = dtypes, low, _state(model, weights, with_values=in_training or weights[0].is_cpu)
        with self._lock:
            if state != self._state:
                self._clear()
                products = [
                    Int8Products(low)
                    if dtype == torch.int8
                    else Products(dtype, centred=bool(prime) and dtype == torch.bfloat16)
                    for dtype in dtypes
                ]
                if prime and torch.bfloat16 in dtypes:
                    prime(products)
                self._products, self._state = products, state
            return self._products

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return KeptProducts, ()  # a copy of the model starts with none: oneDNN's can't be copied


def trains(*modules: nn.Module) -> bool:
    return any(weight.requires_grad for module in modules for weight in module.parameters())


def _state(model: nn.Module, weights: list[nn.Parameter], with_values: bool) -> object:
    """Fused optimisers and peft's merge write to a weight without counting a new version."""
    versions = [(w.data_ptr(), w.is_inference() or w._version, w.requires_grad) for w in weights]
    adapters = [lora.settings(layer) for layer in model.modules() if lora.is_wrapper(layer)]
    values = with_values and weights and torch.cat([w.flatten()[:16] for w in weights]).tolist()
    return versions, adapters, values


def _bias(layer: Any) -> Tensor:
    """Whisper's keys have none."""
    return layer.weight.new_zeros(len(layer.weight)) if layer.bias is None else layer.bias


def joined(parts: list[Tensor]) -> Tensor:
    return torch.cat(parts) if len(parts) > 1 else parts[0].contiguous()
