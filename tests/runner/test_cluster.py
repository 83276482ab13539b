import os
import re
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
import yaml

import benchmark
from benchmark import UserError
from benchmark.runner.cluster.settings import Cluster, SlurmSettings
from benchmark.store.entries import Store
from tests.support.fake_gpu import fake_gpu

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")

SLURM = {"cores": 4, "memory": "8GB", "walltime": "01:00:00"}
STALLING = """

class Stalling(Linear):
    def fit(self, task, seed):
        import os, pathlib, time

        if (trap := pathlib.Path(__file__).with_name("trap")).exists():
            trap.unlink()
            trap.with_name(f"pid-{os.getpid()}").touch()
            time.sleep(120)
        return super().fit(task, seed)
"""


def listening_addresses():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return {c.laddr.ip for p in processes for c in p.net_connections() if c.status == psutil.CONN_LISTEN}


@pytest.mark.usefixtures("no_figures")
def test_a_worker_killed_mid_step_changes_no_result(recipe, monkeypatch, tmp_path):
    plugins = tmp_path / "toy/plugins.py"
    plugins.write_text(plugins.read_text() + STALLING)
    recipe["strategies"].append(f"{plugins}:Stalling")
    alone = benchmark.run(recipe, out="alone", device="cpu")

    monkeypatch.setenv("BENCHMARK_CACHE", str(tmp_path / "shared"))
    plugins.with_name("trap").touch()
    with ThreadPoolExecutor() as background:

        def kill_the_stalled_worker():
            for _ in range(1200):
                if marks := list(plugins.parent.glob("pid-*")):
                    addresses, pid = listening_addresses(), int(marks[0].name.removeprefix("pid-"))
                    assert pid in {child.pid for child in psutil.Process().children(recursive=True)}
                    os.kill(pid, signal.SIGKILL)
                    return addresses
                time.sleep(0.1)
            return None

        killer = background.submit(kill_the_stalled_worker)
        spread = benchmark.run(recipe, out="spread", workers=2, device="cpu")
    assert killer.result() == {"127.0.0.1"}
    assert not spread.failures
    pd.testing.assert_frame_equal(spread.predictions, alone.predictions, atol=1e-5)


@pytest.mark.usefixtures("no_figures")
def test_an_existing_scheduler_runs_the_plan_and_reports_failures(recipe, monkeypatch, capsys):
    monkeypatch.setattr("benchmark.runner.estimate.LONG_HOURS", {"cpu": 0, "cuda": 0})
    recipe["strategies"].append("toy/plugins.py:Crashing")
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, processes=False, worker_dashboard_address="127.0.0.1:0", **options
    ) as cluster:
        run = benchmark.run(recipe, scheduler=cluster.scheduler_address)
    assert list(run.failures) == ["train toy Crashing"]
    assert re.search(r"Estimated time.*\(toy [\d.]+ s\)", capsys.readouterr().err)
    assert set(run.predictions["strategy"]) == {"plain", "tuned"}


def test_the_slurm_job_uses_tls_on_loopback():
    on_interrupt = signal.getsignal(signal.SIGINT)
    from benchmark.runner.cluster.slurm import slurm_cluster

    assert signal.getsignal(signal.SIGINT) is on_interrupt
    with slurm_cluster(SlurmSettings(**SLURM, gpus=1, queue="long"), Store.open()) as cluster:
        script = cluster.job_script()
        assert listening_addresses() == {"127.0.0.1"}
    for expected in (
        "--cpus-per-task=4",
        "--gres=gpu:1",
        "-p long",
        "-t 01:00:00",
        "tls://127.0.0.1:",
        "--tls-key",
        "--nthreads 1",
    ):
        assert expected in script


def test_the_job_script_keeps_paths_and_commands_whole(tmp_path, monkeypatch):
    from benchmark.runner.cluster.slurm import slurm_cluster

    (home := tmp_path / "Ann's $files").mkdir()
    monkeypatch.setenv("BENCHMARK_CACHE", str(home / "cache"))
    (python := home / "python").write_text('#!/bin/sh\nprintf "%s\\n" "$GREETING" "$@"')
    python.chmod(0o755)
    networks = {"interface": "ib7", "login_interface": "lo"}
    settings = SlurmSettings(**SLURM, **networks, python=python, job_script_prologue="export GREETING=hello")
    with slurm_cluster(settings, Store.open()) as cluster:
        script = cluster.job_script()
        words = subprocess.check_output(["bash", "-c", script], text=True).splitlines()
        keys = [Path(word.partition("=")[2]) for word in words if word.startswith("--tls-")]
        assert len(keys) == 3 and all(key.is_file() for key in keys)
        assert listening_addresses() == {"127.0.0.1"}
    assert words[0] == "hello" and words[words.index("--interface") + 1] == "ib7"
    directives = [shlex.split(line)[1:] for line in script.splitlines() if line.startswith("#SBATCH")]
    assert ["-o", f"{home}/cache/slurm-logs/ser-benchmark-%J.out"] in directives


def test_logs_may_go_under_the_home_folder(tmp_path, monkeypatch):
    from benchmark.runner.cluster.slurm import slurm_cluster

    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    with slurm_cluster(SlurmSettings(**SLURM, log_directory="~/logs"), Store.open()) as cluster:
        assert f"#SBATCH -o {tmp_path}/home/logs/" in cluster.job_script()


@pytest.fixture
def slurm_jobs(monkeypatch):
    """A worker in this process stands in for the jobs. Gives the list of submissions."""
    from benchmark.runner.cluster import slurm

    options = {"host": "127.0.0.1", "protocol": "tcp://", "processes": False, "n_workers": 1}
    options |= {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    submitted = []
    monkeypatch.setattr(slurm, "check_slurm", lambda settings: None)
    monkeypatch.setattr(slurm, "slurm_cluster", lambda *_: distributed.LocalCluster(**options))
    monkeypatch.setattr(slurm, "submit_jobs", lambda *job: submitted.append(job))
    return submitted


@pytest.mark.parametrize(("cuda", "cause", "jobs"), [("13.0", "finds no GPU", 1), (None, "whl/cu126", 0)])
def test_jobs_that_ask_for_a_gpu_never_take_the_cpu(cuda, cause, jobs, recipe, slurm_jobs, monkeypatch):
    fake_gpu(monkeypatch, Path.cwd(), cuda)
    with pytest.raises(UserError, match=cause):
        benchmark.run(recipe, slurm={**SLURM, "gpus": 1})
    assert len(slurm_jobs) == jobs


def test_a_later_worker_with_an_unusable_gpu_stops_the_run(recipe, slurm_jobs, monkeypatch):
    fake_gpu(monkeypatch, Path.cwd(), "13.0", "550.54.15", "8.0")
    first = classmethod(lambda cls, store, *_: cls(store, "cuda:0", "the first worker's GPU", "fp32"))
    monkeypatch.setattr("benchmark.plan.steps.step.Machine.here", first)
    with pytest.raises(UserError, match="whl/cu126"):
        benchmark.run(recipe, slurm={**SLURM, "gpus": 1})
    assert slurm_jobs


@pytest.mark.parametrize(("key", "value"), [("memory", "8 heaps"), ("interface", "absent0")])
def test_what_dask_refuses_is_explained(key, value):
    from benchmark.runner.cluster.slurm import slurm_cluster

    with pytest.raises(UserError, match=f"--slurm: .*{value.split()[-1]}"):
        slurm_cluster(SlurmSettings(**{**SLURM, key: value}), Store.open())


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"workers": 0}, "at least 1"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "only one"),
        ({"slurm": {**SLURM, "quue": "long"}}, "Did you mean 'queue'"),
        ({"slurm": {**SLURM, "walltime": yaml.safe_load("12:00:00")}}, "in quotes"),
        ({"slurm": {**SLURM, "memory": None}}, "'memory' is required"),
        ({"slurm": {**SLURM, "cores": 0}}, "cores: 0 is not allowed"),
        ({"slurm": {**SLURM, "gpus": 2}}, "raise jobs"),
        ({"slurm": {**SLURM, "job_script_prologue": [{"echo a": "b"}]}}, "colon in quotes"),
    ],
)
def test_cluster_mistakes_are_explained(choice, message):
    with pytest.raises(UserError, match=message):
        Cluster(**choice)


def test_two_runs_share_a_store_and_split_the_work(recipe):
    Path("toy.yaml").write_text(yaml.safe_dump(recipe))
    command = [sys.executable, "-m", "benchmark", "run", "toy.yaml", "--out"]
    runs = [
        subprocess.Popen([*command, out], stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        for out in "ab"
    ]
    log = "".join(run.communicate()[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0], log
    assert len(re.findall(r"\] fine-tune toy: [\d.]+ s\n", log)) == 1
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(f"{out}/predictions.parquet") for out in "ab"), check_exact=True
    )
