"""Whether each installed plugin works, found quickly enough for `benchmark list`."""

import json
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from benchmark.plugins import outline, registry
from benchmark.support.errors import UserError, describe
from benchmark.support.files import read_json, write_json
from benchmark.support.hashing import digest
from benchmark.support.home import cache_folder
from benchmark.support.source import code_digest

_IMPORT_SECONDS = 120


class Status(NamedTuple):
    name: str
    summary: str
    problem: str | None


def status(kind: registry.Kind, name: str) -> Status:
    try:
        reference = registry.locate(kind, name)
    except UserError as error:
        return Status(name, "", str(error))
    summary, requires = outline.summary(reference), outline.requirements(reference)
    if absent := [module for module in requires if not find_spec(module.partition(".")[0])]:
        return Status(name, summary, f"needs {' and '.join(absent)}")
    built_in = registry.is_built_in(kind, name)
    return Status(name, summary, None if built_in and not requires else _import_problem(kind, name, requires))


def _import_problem(kind: registry.Kind, name: str, requires: tuple[str, ...]) -> str | None:
    """Importing takes seconds, so the answer is kept until the code or the installed packages change."""
    packages = [(path, Path(path).stat().st_mtime_ns) for path in sys.path[1:] if Path(path).is_dir()]
    memo = (
        cache_folder()
        / "plugins"
        / f"{digest(kind, name, code_digest(registry.locate(kind, name)), packages)}.json"
    )
    with suppress(OSError, ValueError):
        return read_json(memo)
    command = [sys.executable, "-P", "-m", __name__, kind, name, *requires]  # apart, in case it crashes
    try:
        child = subprocess.run(command, capture_output=True, text=True, timeout=_IMPORT_SECONDS)
        problem = json.loads(child.stdout.splitlines()[-1])
    except (subprocess.TimeoutExpired, IndexError, ValueError):
        return "importing it crashes or hangs Python"
    with suppress(OSError):
        write_json(memo, problem)
    return problem


def _try_importing(kind: registry.Kind, name: str, *requires: str) -> str | None:
    for module in requires:
        try:
            import_module(module)
        except Exception as error:
            return f"{module} can't be imported: {describe(error)}"
    try:
        registry.load(kind, name)
    except UserError as error:
        return str(error)
    return None


if __name__ == "__main__":
    print("\n" + json.dumps(_try_importing(*sys.argv[1:])))  # type: ignore[arg-type]
