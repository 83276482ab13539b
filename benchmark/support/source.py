"""A plugin's source: its files and their hash, found without importing them, and the line that failed."""

import ast
import sys
import sysconfig
import traceback
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path

from benchmark.support.errors import UserError, describe
from benchmark.support.hashing import content_digest, digest

_BUILT_IN = ("benchmark_upstreams.", "benchmark_downstreams.")  # which a user's plugin may build on
_STANDARD = sysconfig.get_path("stdlib")
_first_seen: dict[Path, str] = {}


def is_file(reference: str) -> bool:
    return reference.rpartition(":")[0].endswith(".py")


def is_ours(path: Path) -> bool:
    return any(map(path.is_relative_to, _our_folders()))


def is_users(file: str) -> bool:
    """Neither ours, nor Python's, nor installed."""
    is_library = file.startswith((_STANDARD, "<frozen")) or "site-packages" in file or "dist-packages" in file
    return not (is_library or is_ours(Path(file)))


def is_users_module(module: object) -> bool:
    """Without waking a lazy one. A package with no `__init__.py` has only folders."""
    spec = getattr(module, "__dict__", {}).get("__spec__")
    return isinstance(spec, ModuleSpec) and is_users_spec(spec)


def is_users_spec(spec: ModuleSpec) -> bool:
    places = [str(spec.origin)] if spec.has_location else spec.submodule_search_locations or []
    return any(map(is_users, places))


def located(error: BaseException) -> str:
    """`describe`, with the file and line: the innermost of the user's own, or else where a plugin began."""
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, UserError | SyntaxError) or not frames:  # those say where themselves
        return describe(error)
    own = [frame for frame in reversed(frames) if is_users(frame.filename) and frame.filename != "<string>"]
    frame = [*own, *(frame for frame in frames if not _is_on_the_way(frame.filename)), frames[-1]][0]
    return f"{describe(error)} ({Path(frame.filename).name}, line {frame.lineno})"


def _is_on_the_way(file: str) -> bool:
    """From the harness to an installed plugin."""
    return is_ours(Path(file)) or file.startswith("<") or bool({"torch", "importlib"} & {*Path(file).parts})


@cache
def _our_folders() -> list[Path]:
    files = [
        source_file(f"{package}:")
        for package in ("benchmark", "benchmark_upstreams", "benchmark_downstreams")
    ]
    return [file.parent for file in files if file]


def source_file(reference: str) -> Path | None:
    """The file behind 'file.py:Class' or 'module:Class'."""
    where = reference.rpartition(":")[0]
    if is_file(reference):
        return Path(where)
    top, *rest = where.split(".")
    spec = find_spec(top)
    if spec and spec.submodule_search_locations:
        return _module_in(Path(next(iter(spec.submodule_search_locations))), rest)
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") and not rest else None


def source_files(reference: str) -> list[Path]:
    """That file, then all that it imports from its own package or, if it is a local file, from beside it."""
    first = source_file(reference)
    package = reference.partition(":")[0].partition(".")[0]
    followed = (*_BUILT_IN, f"{package}.")
    found = [first] if first else []
    for path in found:
        for level, module in _imports(parsed(path)):
            if level:
                imported = _module_in(path.parents[level - 1], module.split("."))
            elif f"{module}.".startswith(followed):
                imported = source_file(f"{module}:")
            elif is_file(reference) and module.partition(".")[0] != "benchmark":
                imported = _module_in(found[0].parent, module.split("."))
            else:
                continue
            if imported and imported not in found:
                found.append(imported)
    return found


def code_digest(reference: str) -> str:
    """Changes with the code, but not with its comments, docstrings, error messages, layout or location."""
    digests = {path: file_digest(path) for path in source_files(reference)}
    if not digests:
        return digest(reference, _compiled_digest(reference.rpartition(":")[0]))
    for path, current in digests.items():
        if is_file(reference) and is_users(str(path)):  # it is imported anew
            continue
        if _first_seen.get(path, current) != current and _is_imported(path):
            raise UserError(f"{path} was edited after Python imported it. Restart Python to use the edit.")
        _first_seen[path] = current
    return digest(reference.rpartition(":")[2], list(digests.values()))


def file_digest(source: Path) -> str:
    return _hash(source.read_bytes())


def helpers_of(file: Path) -> dict[str, Path]:
    """What a local plugin imports from beside it, by the modules' names."""
    return {
        ".".join(path.relative_to(file.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in source_files(f"{file}:")[1:]
        if path.is_relative_to(file.parent) and not is_ours(path)
    }


def _compiled_digest(module: str) -> str:
    spec = find_spec(module)
    if not (spec and spec.origin and Path(spec.origin).is_file()):
        raise UserError(
            f"The module '{module}' has no file, so its results could not be told from stale ones."
        )
    return content_digest(Path(spec.origin))


def _is_imported(path: Path) -> bool:
    modules = list(sys.modules.values())
    return any(getattr(module, "__dict__", {}).get("__file__") == str(path) for module in modules)


def _module_in(folder: Path, parts: list[str]) -> Path | None:
    path = folder.joinpath(*parts)
    return next((file for file in (path / "__init__.py", Path(f"{path}.py")) if file.is_file()), None)


def parsed(path: Path) -> ast.Module:
    return _parse(path.read_bytes())


@cache
def _parse(source: bytes) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # importing it gives the better message
        return ast.parse(repr(source))


@cache
def _hash(source: bytes) -> str:
    tree = _parse.__wrapped__(source)  # a tree of its own, to cut
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [line for line in body if not (isinstance(line, ast.Expr) and _is_text(line.value))]
        if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
            node.exc.args = [argument for argument in node.exc.args if not _is_text(argument)]
    return digest(_outline(tree))


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def _outline(node: object) -> object:
    """Unlike `ast.dump` and `ast.unparse`, the same in every version of Python."""
    if isinstance(node, ast.AST):
        fields = {name: _outline(value) for name, value in ast.iter_fields(node) if value not in (None, [])}
        return type(node).__name__, fields
    return [*map(_outline, node)] if isinstance(node, list) else repr(node)


@cache
def _imports(tree: ast.Module) -> list[tuple[int, str]]:
    """The (relative level, module) of all that it may import."""
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = node.module or ""
            names = [module, *(f"{module}.{alias.name}".lstrip(".") for alias in node.names)]
            imports += [(node.level, name) for name in names]
    return imports
