"""A study, scored and tested: all that the printed forms and the page draw on."""

from dataclasses import dataclass

import pandas as pd

from benchmark.contracts import ATTRIBUTES
from benchmark.report.causes import pruning_of
from benchmark.report.comparison import Study
from benchmark.scoring import scores, summary
from benchmark.scoring.estimate import Estimate
from benchmark.scoring.scores import Cell
from benchmark.scoring.significance import TESTS
from benchmark.scoring.testset import System
from benchmark.support.errors import UserError, suggest
from benchmark.support.wording import unique


@dataclass(frozen=True)
class Findings:
    study: Study
    test: str
    estimates: dict[Cell, Estimate]
    results: pd.DataFrame
    comparisons: pd.DataFrame
    ranking: pd.DataFrame
    ranked: dict[str, list[Cell]]  # the cells behind each upstream's mean

    @property
    def attributes(self) -> list[str]:
        return unique(cell.attribute for cell in self.estimates) or list(ATTRIBUTES)

    def compared(self, kind: str) -> pd.DataFrame:
        return self.comparisons[self.comparisons["kind"] == kind]


def choose_test(study: Study, significance: str | None) -> str:
    if significance is None:
        own = {run.section("recipe").get("significance", "speakers") for run in study.runs}
        significance = own.pop() if len(own) == 1 else "speakers"
    if significance not in TESTS:
        raise UserError(f"Unknown significance test '{significance}'. {suggest(significance, TESTS)}")
    return significance


def _includes(study: Study, test: dict) -> str:
    """What a difference comes from besides adaptation or fine-tuning."""
    if test["kind"] == "adaptation":
        baseline = study.unadapted[test["strategy"]]
        return "; ".join([*baseline.includes, *(f"perhaps {cause}" for cause in baseline.may_include)])
    if test["kind"] == "strategies":
        ours, theirs = (
            pruning_of(System(test["upstream"], test[side]), study.origins)
            for side in ("strategy", "against_strategy")
        )
        if ours != theirs:
            return "pruning" if all(each.of for each in (ours, theirs) if each) else "perhaps pruning"
    return ""


def analyse(study: Study, significance: str | None) -> Findings:
    test = choose_test(study, significance)

    def place(cell: Cell) -> tuple[int, ...]:
        orders = (study.upstreams, study.strategies, study.corpora, ATTRIBUTES)
        return tuple(order.index(name) for order, name in zip(orders, cell, strict=True))

    unordered = scores.estimate_cells(study.sets, study.fixed)
    estimates = {cell: unordered[cell] for cell in sorted(unordered, key=place)}
    symbols, comparisons = scores.compare_upstreams(estimates, test)
    ranked = summary.ranked_cells(estimates, {upstream for run in study.runs for upstream, _ in run.systems})
    comparisons += scores.compare_strategies(estimates, list(study.baselines.values()), test)
    comparisons += summary.compare_ranked(estimates, ranked, test)
    unadapted = {name: baseline.name for name, baseline in study.unadapted.items()}
    comparisons += summary.compare_adaptation(estimates, unadapted, test)
    tests = pd.DataFrame(comparisons, columns=list(scores.COMPARISON_COLUMNS))
    tests["includes"] = [_includes(study, row) for row in comparisons]
    return Findings(
        study,
        test,
        estimates,
        scores.results_table(estimates, symbols),
        tests,
        summary.ranking(estimates, ranked),
        ranked,
    )
