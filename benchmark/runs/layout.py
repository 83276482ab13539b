"""Names of the files that a report reads and writes."""

RUN_FORMAT = 3  # of run.json and predictions.parquet

PREDICTIONS = "predictions.parquet"
MODEL = "model"  # a folder
RUN = "run.json"
TRAINING = "training.csv"
DISTANCES = "distances.csv"
SWEEP = "sweep.csv"  # written only if a strategy has one
GROUPS = "groups.csv"  # written only if a column is named

OUTPUTS = (
    "results.csv",
    "comparisons.csv",
    "ranking.csv",
    "diagnostics.csv",
    "speakers.csv",
    "confusions.csv",
    "leaderboard.md",
    "leaderboard.tex",
    "references.bib",
    "report.html",
    "figures",
)
FORMATS = ("terminal", "markdown", "csv", "json", "latex")
