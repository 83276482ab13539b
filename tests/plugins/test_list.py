import os
import re
import subprocess
import sys


def test_a_broken_plugin_is_listed_with_its_cause_and_harms_no_other(tmp_path):
    package = tmp_path / "extras-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: extras\nVersion: 1.0\n")
    names = {
        "fine": "fine:Mine",
        "faulty": "faulty:Mine",
        "lacking": "lacking:Mine",
        "manifest": "faulty:Mine",
    }
    lines = [f"{name} = {reference}" for name, reference in names.items()]
    (package / "entry_points.txt").write_text("\n".join(["[benchmark.corpora]", *lines]))
    reader = "from benchmark import Reader\nclass Mine(Reader):\n    requires = {}\n"
    (tmp_path / "fine.py").write_text('"""Reads my corpus."""\n' + reader.format("()"))
    (tmp_path / "lacking.py").write_text(reader.format("('absent_library',)"))
    (tmp_path / "faulty.py").write_text("1 / 0")

    def listing():
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "COLUMNS": "300"}
        text = subprocess.check_output(
            [sys.executable, "-m", "benchmark", "list"], env=environment, text=True
        )
        return dict(re.findall(r"^  (\S+) *(.*)", text, re.MULTILINE))

    rows = listing()
    assert rows["fine"] == "Reads my corpus."
    assert "UNAVAILABLE" in rows["faulty"] and "ZeroDivisionError" in rows["faulty"]
    assert rows["lacking"] == "UNAVAILABLE: needs absent_library"
    assert not any("UNAVAILABLE" in rows[name] for name in ("manifest", "wavlm", "regressor", "demo"))
    (tmp_path / "faulty.py").write_text('"""Mended."""\n' + reader.format("()"))
    assert listing()["faulty"] == "Mended."
