"""A second device that computes on the CPU, and refuses what a GPU refuses.

torch can't forget a backend, so `install` belongs in a process of its own.
"""

import torch
from torch.utils import backend_registration

NAME = "npu"  # one that safetensors loads onto
aten = torch.ops.aten
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_libraries = []  # a registration lasts as long as its library


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, host):
        tensor = cls._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=f"{NAME}:0"
        )
        tensor.host = host
        return tensor

    @property
    def data(self):
        return self.detach()

    @data.setter
    def data(self, other):
        torch.Tensor.data.__set__(self, other)
        self.host = other.host

    def __repr__(self):
        return f"OnDevice({self.host})"

    def tolist(self):
        return self.host.tolist()

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return _compute(op, *args, **kwargs or {})


def _compute(op, *args, **kwargs):
    wrappers, on_cpu = {}, []

    def unwrapped(value):
        if isinstance(value, OnDevice):
            wrappers[id(value.host)] = value
            return value.host
        if isinstance(value, torch.Tensor) and value.ndim:  # a scalar may come from the CPU
            on_cpu.append(value)
        if isinstance(value, torch.Generator):
            raise RuntimeError(f"{op} on {NAME} was given a generator of the CPU.")
        return [*map(unwrapped, value)] if isinstance(value, list | tuple) else value

    def wrapped(value):
        if isinstance(value, torch.Tensor):
            return wrappers[id(value)] if id(value) in wrappers else OnDevice(value)
        return type(value)(map(wrapped, value)) if isinstance(value, list | tuple) else value

    host_args, host_kwargs = unwrapped(args), {key: unwrapped(value) for key, value in kwargs.items()}
    if op.overloadpacket in _INDEXING and isinstance(args[0], OnDevice):  # and so may indices
        on_cpu = [value for value in on_cpu if not any(value is index for index in args[1])]
    if op is aten.copy_.default:
        op(*host_args)
        return args[0]
    if on_cpu:
        raise RuntimeError(f"{op} was given tensors on two devices, {NAME} and cpu.")
    if device := kwargs.get("device"):
        host_kwargs["device"] = "cpu"
    result = op(*host_args, **host_kwargs)
    if torch.Tag.inplace_view in op.tags:  # such as `squeeze_`
        args[0].data = OnDevice(result)
    return result if device and device.type == "cpu" else wrapped(result)


class _Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]


def install():
    backend_registration._setup_privateuseone_for_python_backend(NAME, _Backend())
    # What creates a tensor has none to dispatch on.
    _libraries.append(everything := torch.library.Library("_", "IMPL"))
    everything.fallback(_compute, "PrivateUse1")
    _libraries.append(copying := torch.library.Library("aten", "IMPL"))
    copying.impl("_copy_from", lambda source, to, *_: _compute(aten.copy_.default, to, source), "PrivateUse1")
    return torch.device(NAME, 0)
