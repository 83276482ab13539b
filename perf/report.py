"""Times the reports of a paper-sized run and of matrices. Their predictions are random numbers.

python -m perf.report FOLDER
"""

import sys
import time
from pathlib import Path

from benchmark.report.build import build_report
from benchmark.report.paper import CHECKPOINTS
from benchmark.runs.load import PAPER_STRATEGIES
from tests.report.made_up import made_up_matrix, made_up_predictions, write_made_up_run

# Clips and speakers.
PAPER_SIZES = {
    "source": (30_000, 240),
    "msp_improv": (4_198, 6),
    "iemocap": (10_039, 10),
    "vam": (947, 47),
    "whiser": (5_427, 80),
}


def main(folder: Path) -> None:
    paper = folder / "paper"
    write_made_up_run(paper, made_up_predictions(PAPER_SIZES, list(CHECKPOINTS), list(PAPER_STRATEGIES)))
    _time(paper)
    for count in (3, 10, 30):
        matrix = folder / f"matrix-{count}"
        matrix.mkdir(exist_ok=True)
        table = made_up_matrix([f"corpus{n}" for n in range(count)], [("a", "L"), ("b", "L")])
        table.to_parquet(matrix / "predictions.parquet")
        _time(matrix)


def _time(folder: Path) -> None:
    for label, out in (("leaderboard alone", None), ("every file", folder)):
        start = time.process_time()
        report = build_report([folder], out)
        report.render()
        seconds = time.process_time() - start
        size = f"{len(report.results):,} cells, {len(report.predictions):,} rows"
        print(f"{folder.name}: {size}, {label}: {seconds:.1f} s of CPU")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
