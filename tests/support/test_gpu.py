import shlex
import sys
from functools import partial

import pytest
import torch

import benchmark
from benchmark import UserError
from benchmark.support.device import choose_device
from tests.support.fake_gpu import SLURM_GPU_VARIABLES, fake_gpu

CPU = torch.device("cpu")


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    return partial(fake_gpu, monkeypatch, tmp_path)


@pytest.mark.parametrize(
    ("cuda", "driver", "capability", "starts", "cause", "build"),
    [
        ("13.0", "550.54.15", "8.0", False, "driver 550 on .* is too old", "cu126"),
        ("13.0", "575.57.08", "12.0", False, "driver 575 on .* is too old", "cu128"),
        ("13.0", "535.54.03", None, False, "driver 535 on .* is too old", "cu126"),
        ("13.0", "580.82.07", "7.0", True, "no kernels for the Tesla X", "cu126"),
        ("12.6", "580.82.07", "10.0", True, "no kernels for the Tesla X", "cu130"),
        (None, "580.82.07", "7.5", False, "built without CUDA", "cu130"),
        (None, "525.60.13", "9.0", False, "built without CUDA", "cu126"),
    ],
)
def test_an_unusable_gpu_gives_the_install_command(gpu, cuda, driver, capability, starts, cause, build):
    gpu(cuda, driver, capability, starts)
    with pytest.raises(UserError, match=cause) as refusal:
        choose_device()
    _, command, way_on = str(refusal.value).splitlines()
    assert shlex.split(command)[:6] == [sys.executable, "-m", "pip", "install", "--force-reinstall", "torch"]
    assert command.endswith(f"--index-url https://download.pytorch.org/whl/{build}")
    assert "--device cpu" in way_on
    assert choose_device("cpu") == choose_device(or_cpu=True) == CPU


@pytest.mark.parametrize(
    ("driver", "cause"), [("470.82.01", "need driver 525"), ("580.82.07", "CUDA does not start")]
)
def test_no_install_is_advised_where_none_would_help(gpu, driver, cause):
    gpu("13.0", driver, "7.5")
    with pytest.raises(UserError, match=cause) as refusal:
        choose_device()
    assert "pip" not in str(refusal.value)


@pytest.mark.parametrize(("cuda", "capability"), [("12.6", "7.0"), ("13.0", "8.9"), ("13.0", "13.0")])
def test_a_usable_gpu_is_taken(gpu, cuda, capability):
    gpu(cuda, "580.82.07", capability, starts=True)
    assert choose_device() == torch.device("cuda", 0)


def test_a_login_node_and_a_hidden_gpu_go_ahead(gpu, monkeypatch):
    gpu("13.0")
    assert choose_device() == CPU
    gpu("13.0", "550.54.15", "8.0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_device() == CPU


@pytest.mark.parametrize("variable", SLURM_GPU_VARIABLES)
def test_a_job_that_was_given_a_gpu_needs_it(gpu, monkeypatch, variable):
    gpu("13.0")
    monkeypatch.setenv(variable, "1" if variable.endswith("NODE") else "0")  # a count, or an index
    with pytest.raises(UserError, match="nvidia-smi finds no GPU"):
        choose_device()


@pytest.mark.parametrize("start", [benchmark.dry_run, benchmark.run, partial(benchmark.run, workers=1)])
def test_a_run_stops_before_it_reads_the_corpora(gpu, recipe, monkeypatch, start):
    gpu("13.0", "550.54.15", "8.0")
    monkeypatch.setattr("benchmark.runner.run.load_study", lambda *_: pytest.fail("read the corpora"))
    with pytest.raises(UserError, match="whl/cu126"):
        start(recipe)
