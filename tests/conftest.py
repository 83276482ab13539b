import gc
import os
from pathlib import Path

import pytest

from tests.toy import toy_recipe

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_xdist_setupnodes(specs):
    """Workers share the cores. Each taking all of them would be slower than one worker."""
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, os.cpu_count() // len(specs))))


@pytest.fixture(autouse=True)
def store_folder(tmp_path_factory, monkeypatch):
    """No test touches the user's store."""
    folder = tmp_path_factory.mktemp("store")
    monkeypatch.setenv("BENCHMARK_CACHE", str(folder))
    return folder


@pytest.fixture
def two_threads():
    """Each xdist worker has one, with which nothing would run side by side."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture(autouse=True, scope="session")
def quick_housekeeping():
    """Toy studies spend most of their time waiting for the disk, and collecting garbage among the imports."""
    gc.freeze()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)
        yield


@pytest.fixture(scope="session")
def real_corpus():
    """Gives a corpus's folder by its reader's name, or skips the test."""
    data = Path(os.environ.get("BENCHMARK_DATA", "data")).resolve()

    def find(name):
        if not (data / name).is_dir():
            pytest.skip(f"{name} is not under BENCHMARK_DATA")
        return data / name

    return find


@pytest.fixture(scope="session")
def emotale(real_corpus):
    return real_corpus("emotale")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def recipe(tmp_path):
    toy = toy_recipe(tmp_path / "toy")
    toy["finetune"]["seed"] = 0  # one fine-tuning is quicker
    return toy


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a toy study's time, and has tests of its own."""
    monkeypatch.setattr("benchmark.report.formats.page.page", lambda *arguments: {})


@pytest.fixture
def extracted(monkeypatch):
    """The paths of the clips that go through an upstream for their features."""
    from benchmark.plan.steps import upstream as upstream_steps

    seen, pool_clips = [], upstream_steps.pool_clips

    def counting(model, clips, *arguments):
        seen.extend(clip.path for clip in clips)
        return pool_clips(model, clips, *arguments)

    monkeypatch.setattr(upstream_steps, "pool_clips", counting)
    return seen


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command in this process, and gives (status, stdout, stderr)."""
    from benchmark.cli import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["benchmark", *map(str, arguments)])
        monkeypatch.setattr("signal.signal", lambda *arguments: None)
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
