import subprocess
import sys
from pathlib import Path

import pytest
from torch.utils import backend_registration


@pytest.mark.skipif(
    not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"),
    reason="this torch can't register a backend from Python",
)
def test_every_built_in_plugin_runs_on_a_second_device(tmp_path):
    studies = Path(__file__).with_name("studies.py")
    command = [
        sys.executable,
        "-m",
        "pytest",
        studies,
        "-q",
        "--tb=short",
        "--basetemp",
        tmp_path / "studies",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
