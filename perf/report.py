"""Times the report of a paper-sized run. Its predictions are random numbers, and are marked synthetic.

python -m perf.report FOLDER
"""

import sys
import time
from pathlib import Path

from benchmark.report.build import build_report
from benchmark.report.published import CHECKPOINTS
from benchmark.runs.inputs import PAPER_STRATEGIES
from tests.report.made_up import made_up_predictions, write_made_up_run

# Clips and speakers.
PAPER_SIZES = {
    "source": (30_000, 240),
    "msp_improv": (4_198, 6),
    "iemocap": (10_039, 10),
    "vam": (947, 47),
    "whiser": (5_427, 80),
}


def main(folder: Path) -> None:
    write_made_up_run(folder, made_up_predictions(PAPER_SIZES, list(CHECKPOINTS), list(PAPER_STRATEGIES)))
    for label, out in (("leaderboard alone", None), ("every file", folder)):
        start = time.perf_counter()
        report = build_report([folder], out)
        report.render()
        seconds = time.perf_counter() - start
        print(f"{len(report.results)} cells, {len(report.predictions):,} rows, {label}: {seconds:.1f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
