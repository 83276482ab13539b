"""How long each command takes to answer, once the demo is cached: python -m perf.commands"""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

_COMMANDS = {
    "--help": 0,
    "list": 0,
    "run demo --set upstreams=wavml": 2,
    "run demo --set upstreams.0.keep_layer=2": 2,
    "run paper --data nowhere": 2,
    "cache": 0,
    "run demo": 0,
    "run demo --dry-run": 0,
    "report runs/demo": 0,
}


def seconds(arguments: str, status: int, folder: str) -> float:
    command = [str(Path(sys.executable).with_name("benchmark")), *arguments.split()]
    started = time.perf_counter()
    answer = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if answer.returncode != status:
        raise SystemExit(answer.stderr)
    return time.perf_counter() - started


def main() -> None:
    with TemporaryDirectory() as folder:
        for arguments, status in _COMMANDS.items():
            first, *later = (seconds(arguments, status, folder) for _ in range(4))
            print(f"{median(later):5.2f} s (first: {first:5.2f})  benchmark {arguments}", flush=True)


if __name__ == "__main__":
    main()
