"""Plugins given as classes, such as a notebook's. With no file to hash, a class is known by what it holds."""

import dis
import io
import os
import sys
from functools import cache, cached_property
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import uuid4

import cloudpickle

from benchmark.support.errors import UserError
from benchmark.support.hashing import digest
from benchmark.support.source import is_library, is_ours

_PREFIX = "notebook_"
_WHAT_CODE_DOES = ("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_exceptiontable")
_BOOKKEEPING = {"__doc__", "__firstlineno__", "__dict__", "__weakref__", "__slotnames__", "_abc_impl"}
_BOOKKEEPING |= {"__builtins__", "__loader__", "__spec__"}
_LOADING_GLOBALS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_REACHING_ANY_NAME = {"globals", "eval", "exec"}
_Cached: Any = type(cache(len))
_defined_in: dict[str, int] = {}  # the process that holds each reference's original class


def is_plugin_class(value: Any) -> bool:
    """Imports no torch."""
    bases = value.__mro__ if isinstance(value, type) else ()
    return any(base.__module__.startswith("benchmark.contracts.") for base in bases)


def is_reference(name: str) -> bool:
    return name.startswith(_PREFIX) and ":" in name and ".py:" not in name


def reference_to(plugin: type) -> str:
    """'module:Class', in a module that is named by a hash of the class as it is now."""
    contents = io.BytesIO()
    try:
        _Describer(contents).dump(plugin)
    except Exception:  # it holds something opaque, such as a connection, so no earlier result is trusted
        contents.write(uuid4().bytes)
    reference = f"{_PREFIX}{digest(contents.getvalue())}:{plugin.__name__}"
    _defined_in[reference] = os.getpid()
    return _adopt(reference, plugin)


def require(reference: str) -> str:
    module, _, name = reference.partition(":")
    if module not in sys.modules:
        raise UserError(
            f"{name} was given as a class, in a Python that has ended. Save it in a file, and name it as "
            f"file.py:{name}."
        )
    return reference


class Travelling(str):
    """A reference that takes its class along to a worker."""

    def __reduce__(self) -> tuple[Any, ...]:
        module, _, name = self.partition(":")
        return _arrive, (str(self), cloudpickle.dumps(getattr(sys.modules[module], name)))


def _arrive(reference: str, sent: bytes) -> str:
    """A scheduler may live in the notebook's process, where unpickling would overwrite the original class."""
    if _defined_in.get(reference) != os.getpid():
        _adopt(reference, cloudpickle.loads(sent))
    return Travelling(reference)


def _adopt(reference: str, plugin: type) -> str:
    module, _, name = reference.partition(":")
    setattr(sys.modules.setdefault(module, module_from_spec(ModuleSpec(module, None))), name, plugin)
    return reference


class _Describer(cloudpickle.Pickler):
    """Writes the user's code and every value that it uses, without what changes when a cell is run again."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return _described([getattr(value, part) for part in _WHAT_CODE_DOES], _users_imports(value))
        if isinstance(value, FunctionType) and _is_users(value.__module__):
            defaults = value.__defaults__, value.__kwdefaults__
            return _described(value.__code__, defaults, value.__closure__, vars(value), _globals_used(value))
        if isinstance(value, _Cached):  # which pickle would write by its name alone
            return _described(value.__wrapped__)
        if isinstance(value, cached_property):  # which holds a lock
            return _described(value.func)
        if isinstance(value, type) and _is_users(value.__module__):
            # A built-in plugin's code is not followed, so its version stands for it.
            versions = [vars(base).get("version") for base in value.__mro__]
            return _described(type(value), value.__bases__, _members(value), versions)
        if isinstance(value, ModuleType) and _is_users(value.__name__):
            return _described(_members(value))
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            content = value.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().tobytes()
            return _described(value.dtype, value.shape, value.requires_grad, content)  # and not its address
        return super().reducer_override(value)


def _described(*parts: Any) -> tuple[Any, ...]:
    """The parts are given as an object's state, which may refer back to the object."""
    return object, (), parts


def _members(owner: Any) -> dict[str, Any]:
    return {name: member for name, member in vars(owner).items() if name not in _BOOKKEEPING}


def _globals_used(function: FunctionType) -> dict[str, Any]:
    names = _global_names(function.__code__)
    if _REACHING_ANY_NAME.intersection(names):
        raise LookupError("It may use any variable.")
    return {name: function.__globals__[name] for name in names if name in function.__globals__}


def _global_names(code: CodeType) -> list[str]:
    """Without attributes: `task.train` does not use a notebook's variable `train`."""
    own = [step.argval for step in dis.get_instructions(code) if step.opname in _LOADING_GLOBALS]
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return [*own, *(name for each in inner for name in _global_names(each))]


def _users_imports(code: CodeType) -> list[ModuleType]:
    """What it imports only once it runs."""
    names = (step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")
    return [import_module(name) for name in names if _is_users(name)]


def _is_users(module: str | None) -> bool:
    top = (module or "__main__").partition(".")[0]
    if top in sys.modules:
        file = getattr(sys.modules[top], "__file__", None)
    else:
        file = getattr(find_spec(top), "origin", None)
    if top == "__main__" or not file:
        return top not in sys.builtin_module_names
    return not (top in sys.stdlib_module_names or is_library(file) or is_ours(Path(file)))
