"""From predictions to a report."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd

from benchmark.report.analysis import Analysis, analyse
from benchmark.report.formats.data import csv_text, json_text
from benchmark.report.formats.latex import latex
from benchmark.report.formats.markdown import markdown
from benchmark.report.formats.terminal import terminal
from benchmark.report.groups import membership
from benchmark.report.inputs import gather
from benchmark.report.remarks import find_remarks, sentences
from benchmark.runs.finetunings import as_text
from benchmark.runs.layout import FORMATS, GROUPS
from benchmark.runs.remark import Remark
from benchmark.scoring.scores import by_metric
from benchmark.support.arguments import checking_types
from benchmark.support.errors import UserError, suggest


class Report:
    """Scores, tests and their printed forms. docs/reports.md describes the tables' columns."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, inputs = analysis, analysis.inputs
        self.significance: str = analysis.test
        self.results: pd.DataFrame = analysis.results.copy()
        self.comparisons: pd.DataFrame = analysis.comparisons.copy()
        self.ranking: pd.DataFrame = analysis.ranking.named_table
        self.groups: pd.DataFrame | None = analysis.groups and by_metric(analysis.groups.scores)
        self.predictions: pd.DataFrame = inputs.predictions.copy(deep=False)
        # So that they are still called synthetic if they are given to `compare`.
        self.predictions.attrs["synthetic"] = sorted(
            {name for each in inputs.given for name in each.synthetic}
        )
        if finetunings := {row for each in inputs.given for row in each.finetunings}:
            self.predictions.attrs["finetunings"] = as_text(finetunings)  # and are tested as they are here
        if classes := inputs.space.classes:  # and so that their classes need no vouching for again
            self.predictions.attrs |= {"classes": list(classes), "metric": inputs.space.metric}

    @cached_property
    def remarks(self) -> list[Remark]:
        """All that the report says in words, as data."""
        return find_remarks(self._analysis)

    @property
    def synthetic(self) -> str:
        """A warning, or empty if all data is real."""
        return " ".join(sentences(self.remarks, "warning"))

    @property
    def answer(self) -> list[str]:
        """Likely mistakes, what the tests show, and what limits that."""
        return sentences(self.remarks, "mistake", "answer", "caveat")

    @property
    def caveats(self) -> list[str]:
        """The part of the answer that a table must not be read without."""
        return sentences(self.remarks, "mistake", "caveat")

    @property
    def references(self) -> str:
        """BibTeX for the corpora, models and methods that were used."""
        return self._analysis.inputs.references

    @checking_types
    def render(self, format: str = "terminal", width: int = 80) -> str:
        if format not in FORMATS:
            raise UserError(f"Unknown format '{format}'. {suggest(format, FORMATS)}")
        if format == "csv":
            return csv_text(self._analysis.results)
        if format == "terminal":
            return terminal(self._analysis, self.remarks, width)
        return {"markdown": markdown, "json": json_text, "latex": latex}[format](self._analysis, self.remarks)

    def __repr__(self) -> str:
        return self.render()


def build_report(
    given: Sequence[Path | pd.DataFrame],
    out: Path | None = None,
    significance: str | None = None,
    baseline: str | None = None,
    by: str | None = None,
    rename: Mapping[str, str] = {},
    metric: str | None = None,
) -> Report:
    """Scores run folders or prediction tables together. With `out`, writes `layout.OUTPUTS` there."""
    inputs = gather(given, rename, metric)
    against = None if baseline is None else inputs.system_named(baseline)
    analysis = analyse(inputs, significance, against, None if by is None else membership(inputs, by))
    report = Report(analysis)
    if out is not None:
        from benchmark.report.formats.page import page  # imports matplotlib

        (out / "figures").mkdir(parents=True, exist_ok=True)
        texts = {
            "results.csv": report.render("csv"),
            "comparisons.csv": csv_text(report.comparisons),
            "ranking.csv": csv_text(report.ranking),
            "leaderboard.md": report.render("markdown"),
            "leaderboard.tex": report.render("latex"),
            "references.bib": report.references,
            **page(analysis, report.remarks, out / "figures"),
        }
        if report.groups is not None:
            texts[GROUPS] = csv_text(report.groups)
        for name, text in texts.items():
            (out / name).write_text(text, encoding="utf-8", newline="\n")
    return report
