"""From predictions to a report."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from benchmark.report.analysis import analyse
from benchmark.report.answer import answer, caveats
from benchmark.report.classes import absent_classes
from benchmark.report.findings import Findings
from benchmark.report.formats.data import csv_text, json_text
from benchmark.report.formats.latex import latex
from benchmark.report.formats.markdown import markdown
from benchmark.report.formats.terminal import terminal
from benchmark.report.legend import corpus_warnings, synthetic_warning
from benchmark.report.lineup import load_lineup
from benchmark.report.membership import membership
from benchmark.report.mix import describe_mixes
from benchmark.report.shots import describe_shots
from benchmark.runs.finetunings import as_text
from benchmark.runs.layout import FORMATS, GROUPS
from benchmark.support.arguments import checking_types
from benchmark.support.errors import UserError, suggest


class Report:
    """Scores, tests and their printed forms. docs/reports.md describes the tables' columns."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.results: pd.DataFrame = findings.results
        self.comparisons: pd.DataFrame = findings.comparisons
        self.ranking: pd.DataFrame = findings.named_ranking
        self.groups: pd.DataFrame | None = findings.group_results
        self.predictions: pd.DataFrame = findings.lineup.predictions.copy(deep=False)
        # So that they are still called synthetic if they are given to `compare`.
        self.predictions.attrs["synthetic"] = sorted(
            {name for each in findings.lineup.inputs for name in each.synthetic}
        )
        if finetunings := {row for each in findings.lineup.inputs for row in each.finetunings}:
            self.predictions.attrs["finetunings"] = as_text(finetunings)  # and are tested as they are here
        if classes := findings.lineup.space.classes:  # and so that their classes need no vouching for again
            self.predictions.attrs["classes"] = list(classes)
        self.significance: str = findings.test
        self.synthetic: str = synthetic_warning(findings.lineup)  # a sentence, or empty if all data is real

    @property
    def answer(self) -> list[str]:
        """The paragraphs that end the printed report."""
        return answer(self._findings)

    @property
    def references(self) -> str:
        """BibTeX for the corpora, models and methods that were used."""
        return self._findings.lineup.references

    @property
    def caveats(self) -> list[str]:
        """Likely mistakes, other causes, untested cells and the corpora's warnings. No table holds them."""
        findings, lineup = self._findings, self._findings.lineup
        about_data = [*describe_shots(lineup), *describe_mixes(lineup), *corpus_warnings(lineup)]
        return [*caveats(findings), *about_data, *absent_classes(findings)]

    @checking_types
    def render(self, format: str = "terminal", width: int = 80) -> str:
        if format not in FORMATS:
            raise UserError(f"Unknown format '{format}'. {suggest(format, FORMATS)}")
        if format == "terminal":
            return terminal(self._findings, width)
        if format == "csv":
            return csv_text(self.results)
        return {"markdown": markdown, "json": json_text, "latex": latex}[format](self._findings)

    def __repr__(self) -> str:
        return self.render()


def build_report(
    inputs: Sequence[Path | pd.DataFrame],
    out: Path | None = None,
    significance: str | None = None,
    baseline: str | None = None,
    by: str | None = None,
    rename: Mapping[str, str] = {},
    metric: str | None = None,
) -> Report:
    """Scores run folders or prediction tables together. With `out`, writes `layout.OUTPUTS` there."""
    lineup = load_lineup(inputs, rename, metric)
    against = None if baseline is None else lineup.system_named(baseline)
    findings = analyse(lineup, significance, against, None if by is None else membership(lineup, by))
    report = Report(findings)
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
            **page(findings, out / "figures"),
        }
        if report.groups is not None:
            texts[GROUPS] = csv_text(report.groups)
        for name, text in texts.items():
            (out / name).write_text(text, encoding="utf-8", newline="\n")
    return report
