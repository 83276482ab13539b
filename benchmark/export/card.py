"""An exported model's README."""

from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from tabulate import tabulate

from benchmark.contracts import ATTRIBUTES
from benchmark.contracts.corpus import SOURCE
from benchmark.export.choice import Choice
from benchmark.report.build import build_report
from benchmark.support.escape import markdown_text


def model_card(choice: Choice) -> str:
    trained, corpora = choice.trained, choice.run["corpora"]
    rated = [attribute for attribute, is_rated in zip(ATTRIBUTES, trained["rated"], strict=True) if is_rated]
    results = build_report([choice.folder]).results
    results = results[
        (results["upstream"] == trained["upstream"]) & (results["strategy"] == trained["strategy"])
    ]
    if choice.strategy["adapts"]:
        results = results[results["corpus"] == trained["corpus"]]
    rows = []
    for key, scores in results.groupby("corpus", sort=False, observed=True):
        ccc = scores.set_index("attribute")["ccc"].reindex(rated)
        synthetic = " (synthetic)" if corpora[key]["synthetic"] or corpora[SOURCE]["synthetic"] else ""
        cells = [
            "undefined" if missing else f"{value:.3f}" for value, missing in zip(ccc, ccc.isna(), strict=True)
        ]
        rows.append([markdown_text(f"{key}{synthetic}"), *cells])

    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["text"] = lambda value: markdown_text(_without_folder(str(value)))
    return environment.from_string(files(__package__).joinpath("card.md.jinja").read_text("utf-8")).render(
        choice=choice,
        trained=trained,
        source=corpora[SOURCE],
        rated=rated,
        folds=len({row["fold"] for row in choice.run["trained"] if row["corpus"] == trained["corpus"]}),
        scores=tabulate(rows, ["test set", *rated], tablefmt="github", disable_numparse=True),
    )


def _without_folder(name: str) -> str:
    """A card is made to be published, and a local path isn't."""
    return Path(name).name if Path(name).is_absolute() else name
