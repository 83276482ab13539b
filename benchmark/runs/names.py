"""Names of the files that a report reads and writes."""

from benchmark.contracts import ATTRIBUTES

RUN_FORMAT = 2  # of run.json and predictions.parquet

PREDICTIONS = "predictions.parquet"
RUN = "run.json"
TRAINING = "training.csv"
DISTANCES = "distances.csv"

OUTPUTS = (
    "results.csv",
    "comparisons.csv",
    "diagnostics.csv",
    "speakers.csv",
    "leaderboard.md",
    "leaderboard.tex",
    "report.html",
    "figures",
)
FORMATS = ("terminal", "markdown", "csv", "json", "latex")

PREDICTED = tuple(f"{attribute}_pred" for attribute in ATTRIBUTES)
COLUMNS = ("upstream", "strategy", "corpus", "seed", "id", "speaker", *ATTRIBUTES, *PREDICTED)
