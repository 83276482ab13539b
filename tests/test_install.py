import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = ("benchmark", "upstreams", "downstreams", "recipes")


def test_the_wheel_holds_every_file_and_finds_its_recipes(tmp_path):
    for name in SOURCES:
        shutil.copytree(ROOT / name, tmp_path / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "setup.cfg", "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, tmp_path / "source")
    expected = {
        p.relative_to(tmp_path / "source") for n in SOURCES for p in (tmp_path / "source" / n).rglob("*.*")
    }
    install = [
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-compile",
        "--target",
        "site",
        "./source",
    ]
    subprocess.run([sys.executable, "-m", *install], check=True)

    site = tmp_path / "site"
    assert [
        p for p in expected if not (site / (p if p.parts[0] == "benchmark" else f"benchmark_{p}")).exists()
    ] == []
    code = "from benchmark.recipe.yaml_files import shipped; print(shipped()['demo'])"
    found = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": str(site)}, text=True
    )
    assert Path(found.strip()) == site / "benchmark_recipes/demo.yaml"
