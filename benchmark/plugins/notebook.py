"""Plugins given as classes, such as a notebook's. With no file to hash, a class is known by what it holds."""

import dis
import io
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import uuid4

import cloudpickle

from benchmark.support.errors import UserError
from benchmark.support.hashing import digest
from benchmark.support.source import is_users, is_users_module, is_users_spec

_PREFIX = "notebook_"
_WHAT_CODE_DOES = ("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_exceptiontable")
_BOOKKEEPING = {"__doc__", "__firstlineno__", "__dict__", "__weakref__", "__slotnames__", "_abc_impl"}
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
    """Writes a class's code and the values that it names, without what changes when a cell is run again."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return _described([getattr(value, part) for part in _WHAT_CODE_DOES])
        if isinstance(value, FunctionType) and _is_users(value):
            names = [name for code in _with_inner(value.__code__) for name in code.co_names]
            used = {name: value.__globals__[name] for name in names if name in value.__globals__}
            defaults = value.__defaults__, value.__kwdefaults__
            return _described(value.__code__, *defaults, value.__closure__, used, [*_imported_by(value)])
        if isinstance(value, ModuleType) and is_users_module(value):
            return _described({name: held for name, held in vars(value).items() if not name.startswith("__")})
        if hasattr(type(value), "cache_info"):  # a cached function would be written as its name
            return _described(value.__wrapped__)
        if isinstance(value, type) and _is_users(value):
            members = {name: member for name, member in vars(value).items() if name not in _BOOKKEEPING}
            # A built-in plugin's code is not followed, so its version stands for it.
            return _described(value.__bases__, members, [vars(base).get("version") for base in value.__mro__])
        return super().reducer_override(value)


def _described(*parts: Any) -> tuple[Any, ...]:
    """The parts are given as an object's state, which may refer back to the object."""
    return object, (), parts


def _with_inner(code: CodeType) -> list[CodeType]:
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return [code, *(found for each in inner for found in _with_inner(each))]


def _imported_by(function: FunctionType) -> Iterator[ModuleType]:
    """The user's modules that it imports only when it is called."""
    for code in _with_inner(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME" and (level.argval or _is_users_package(step.argval)):
                yield __import__(step.argval, function.__globals__, None, names.argval, level.argval)


def _is_users_package(module: str) -> bool:
    spec = find_spec(module.partition(".")[0])
    return bool(spec and is_users_spec(spec))


def _is_users(value: FunctionType | type) -> bool:
    if value.__module__ in sys.builtin_module_names:
        return False
    file = getattr(sys.modules.get(value.__module__), "__file__", None)
    return not file or is_users(file)
