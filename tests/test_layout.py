"""Each folder imports only from those below it."""

import ast
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TOP_TO_BOTTOM = [
    *(
        "cli",
        "api",
        "board",
        "checks",
        "export",
        "runner",
        "report",
        "plan",
        "scoring",
        "training",
        "features",
    ),
    *("runs", "recipe", "corpora", "plugins", "store", "audio", "contracts", "metrics", "version", "support"),
]


def imports(folder):
    """(file, module) for every absolute import, with `from a import b` as a.b."""
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((file.relative_to(ROOT), alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from ((file.relative_to(ROOT), f"{node.module}.{alias.name}") for alias in node.names)


def test_the_harness_imports_downwards():
    upwards = []
    for file, module in imports("benchmark"):
        top, layer, *_ = f"{module}.".split(".")
        own = Path(file.parts[1]).stem
        if top == "benchmark" and layer and not own.startswith("__"):
            upwards += [(file, module)] * (TOP_TO_BOTTOM.index(layer) < TOP_TO_BOTTOM.index(own))
    assert upwards == []


@pytest.mark.parametrize("folder", ["upstreams", "downstreams"])
def test_built_in_plugins_use_only_what_benchmark_exports(folder):
    import benchmark

    used = {module.partition(".")[2] for _, module in imports(folder) if module.startswith("benchmark.")}
    assert used and used <= set(benchmark.__all__)


@pytest.mark.parametrize("folder", ["upstreams", "downstreams", "downstreams/tuners"])
def test_a_public_module_is_a_plugin(folder):
    package = "benchmark_" + folder.replace("/", ".")
    public = {f"{package}.{path.stem}" for path in (ROOT / folder).glob("[!_]*") if path.name != "tuners"}
    assert public == {point.module for point in entry_points(group=f"benchmark.{Path(folder).name}")}


def test_tests_do_not_import_perf():
    assert [each for each in imports("tests") if each[1].startswith("perf")] == []


def test_a_users_folders_named_like_ours_harm_no_built_in():
    for folder in "upstreams", "downstreams":
        Path(folder).mkdir()
        Path(folder, "__init__.py").write_text("1 / 0")
    code = (
        "from benchmark.plugins.registry import load; load('upstream', 'wavlm'); load('downstream', 'auto')"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
