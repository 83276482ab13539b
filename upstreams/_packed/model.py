"""What every model shares that runs transformers' modules by a forward pass of our own.

Products are in the precision of the surrounding autocast; `Products` says what lies between them.

Our pass runs only a model that it knows (see `changes`). Any other goes through transformers' own pass,
one clip at a time, so that a hook or wrapper sees just what it would see there.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from benchmark import SAMPLE_RATE, Packed, UserError

from .._shared.hooks import refuse_bypassed, refuse_hooks
from .._shared.pretrained import Pretrained
from . import int8
from .changes import is_known, mark_as_built
from .products import KeptProducts, Products

_PROBE_SAMPLES = 8_000
_TOLERANCE = 1e-3  # of a layer's norm; rounding gives up to 1e-5
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "int8": torch.int8}

# Like autocast, these belong to a thread.
_FLOAT32_STAGES: ContextVar[Sequence[int]] = ContextVar("float32_stages", default=())
_PLAN: ContextVar[Sequence[str]] = ContextVar("plan", default=())


class PackedModel(Pretrained):
    centred = True  # whether its bf16 products gain by that option of `Products`

    def __init__(self, checkpoint: str, keep_layers: int | None = None, revision: str | None = None) -> None:
        super().__init__(checkpoint, keep_layers, revision)
        self._kept = KeptProducts()

    def stages(self) -> int:
        """The convolutions, then each block."""
        return len(self.model.encoder.layers) + 1

    def in_float32(self, stages: Sequence[int]) -> AbstractContextManager[None]:
        return _holding(_FLOAT32_STAGES, stages)

    def int8_plans(self, formats: list[str]) -> list[list[str]]:
        """Ways to put blocks in int8, given a format for each stage that is known to do. Cheapest first."""
        raise NotImplementedError

    def following(self, plan: Sequence[str]) -> AbstractContextManager[None]:
        """Within this, each stage is in that format, for inference on a CPU that has int8 products."""
        return _holding(_PLAN, plan)

    def is_thread_safe(self) -> bool:
        """A subclass or a hook may count on hearing one batch at a time."""
        ours = type(self).__module__.partition(".")[0] == __name__.partition(".")[0]
        return ours and is_known(self.model)

    def forward(self, wave: Tensor) -> list[Tensor]:
        return list(self.forward_batch([wave]).layers)

    def forward_batch(self, waves: Sequence[Tensor]) -> Packed:
        refuse_hooks(self, "The upstream itself")
        if is_known(self.model):
            return self._packed(waves, self._products(waves[0].device))
        refuse_bypassed(self.model)
        self._kept.expect_changes()
        # Its stages can't be told apart, so all are in float32 if any must be.
        with torch.autocast(waves[0].device.type, enabled=False) if _FLOAT32_STAGES.get() else nullcontext():
            clips = [self._stock_layers(wave) for wave in waves]
        return Packed(map(torch.cat, zip(*clips, strict=True)), [len(layers[0]) for layers in clips])

    def _packed(self, waves: Sequence[Tensor], products: list[Products]) -> Packed:
        """`_encode`, with any padding that the model expects."""
        return self._encode(waves, products)

    def _stock_layers(self, wave: Tensor) -> list[Tensor]:
        """Each block's input, then the output. transformers' `hidden_states` miss a block's own hooks."""
        blocks, inputs = self.model.encoder.layers, {}

        def record(block: torch.nn.Module, arguments: tuple[Tensor, ...]) -> None:
            inputs[block] = arguments[0]

        with ExitStack() as hooks:
            for block in blocks:
                hooks.enter_context(block.register_forward_pre_hook(record, prepend=True))
            layers = [self._stock_output(wave).last_hidden_state]
        for block in reversed(blocks):
            layers.insert(0, inputs.get(block, layers[0]))  # LayerDrop skips some
        return [layer[0] for layer in layers]

    def _encode(self, waves: Sequence[Tensor], products: list[Products]) -> Packed:
        """Our forward pass, with one `Products` for each stage."""
        raise NotImplementedError

    def _stock_output(self, wave: Tensor) -> Any:
        """What transformers' own forward pass makes of one clip, with its hidden states."""
        raise NotImplementedError

    def _require_agreement(self) -> None:
        """Our pass relies on transformers' internals, which any release or unusual config may change."""
        wave = _buzz()[:_PROBE_SAMPLES]
        with probing():
            try:
                output = self._stock_output(wave)
                theirs = torch.cat([*output.hidden_states[:-1], output.last_hidden_state]).nan_to_num()
                ours = torch.stack(list(self._encode([wave], self._products(wave.device)).layers))
                gaps = (ours.nan_to_num() - theirs).norm(dim=(1, 2)) / theirs.norm(dim=(1, 2))
            except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
                raise self._disagreement(f"comparing them raised {type(error).__name__}: {error}") from error
        for layer, gap in enumerate(gaps.tolist()):
            if gap > _TOLERANCE:
                raise self._disagreement(f"layer {layer} is {gap:.1%} off on a probe clip")
        mark_as_built(self.model)

    def _disagreement(self, how: str) -> UserError:
        return UserError(
            f"Our forward pass for '{self.checkpoint}' does not match that of transformers "
            f"{self.transformers_class('__version__')}: {how}. Its features could be wrong, so none are "
            "computed. Install transformers 5.27, or use the upstream 'hf' for any model but Whisper."
        )

    def _plan(self, device: torch.device) -> list[torch.dtype]:
        """Empty where none is followed."""
        plan, infers = _PLAN.get(), not (self.training or torch.is_grad_enabled())
        followed = plan and infers and device.type == "cpu" and int8.is_available()
        return [_DTYPES[name] for name in plan] if followed else []

    def _dtypes(self, device: torch.device) -> list[torch.dtype]:
        exact, low = _FLOAT32_STAGES.get(), autocast_dtype(device)
        return self._plan(device) or [torch.float32 if n in exact else low for n in range(self.stages())]

    def _products(self, device: torch.device) -> list[Products]:
        dtypes = self._dtypes(device)
        if self.training or torch.is_grad_enabled():
            return self._kept.for_training(self.model, dtypes)

        def prime(new: list[Products]) -> object:
            return list(self._encode([_buzz().to(device)], new).layers)

        return self._kept.for_inference(
            self.model, dtypes, autocast_dtype(device), prime if self.centred else None
        )


def autocast_dtype(device: torch.device) -> torch.dtype:
    return torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else torch.float32


@contextmanager
def probing() -> Iterator[None]:
    """In float32, and with no effect on the caller's random numbers."""
    with torch.no_grad(), torch.random.fork_rng(devices=[]), torch.autocast("cpu", enabled=False):
        yield


@contextmanager
def _holding(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def overridden(owner: object, name: str, value: object) -> Iterator[None]:
    """Sets an instance's attribute for a while, without the validation that transformers' configs have."""
    attributes = vars(owner)
    before, attributes[name] = attributes[name], value
    try:
        yield
    finally:
        attributes[name] = before


def _buzz() -> Tensor:
    """A gliding tone with a voice's pitch, slope and rhythm, over faint noise."""
    seconds = torch.arange(20_000) / SAMPLE_RATE
    harmonics = torch.arange(1, 31)[:, None]
    voice = (torch.sin(2 * torch.pi * harmonics * (110 * seconds + 50 * seconds**2)) / harmonics).sum(0)
    noise = torch.randn(len(seconds), generator=torch.Generator().manual_seed(0))
    return 0.1 * voice * torch.sin(4 * torch.pi * seconds) ** 2 + 0.002 * noise
