"""Scores the inputs' cells, and makes every test that a report shows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import SOURCE
from benchmark.metrics import score_name
from benchmark.report.baselines import Baseline, baselines, includes, plain_regressors
from benchmark.report.groups import Membership
from benchmark.report.inputs import Inputs
from benchmark.report.ranking import Ranking, contending, rank
from benchmark.runs.keys import Cell, System
from benchmark.scoring import scores, summary
from benchmark.scoring.collapse import has_collapsed
from benchmark.scoring.estimate import Estimate
from benchmark.scoring.groups import compare_groups
from benchmark.scoring.significance import TESTS
from benchmark.support.errors import UserError, suggest
from benchmark.support.grouping import grouped
from benchmark.support.wording import unique


class Groups(NamedTuple):
    membership: Membership
    scores: pd.DataFrame  # as in groups.csv
    shown: pd.DataFrame  # the same, or for a matrix the means over its sources
    comparisons: list[dict]


@dataclass(frozen=True)
class Analysis:
    inputs: Inputs
    test: str
    estimates: dict[Cell, Estimate]  # in the leaderboard's order
    markers: dict[Cell, str]
    collapsed: set[Cell]
    uncounted: set[Cell]  # their model had been trained on the corpus before the study
    comparisons: pd.DataFrame
    ranking: Ranking
    baselines: dict[str, Baseline]  # by adapting strategy
    baseline: System | None  # as the user named it
    groups: Groups | None

    @cached_property
    def scored(self) -> list[Cell]:
        return scores.defined(self.estimates)

    @cached_property
    def attributes(self) -> list[str]:
        """Those that were scored, with `emotion` for the classes."""
        scored, known = {cell.attribute for cell in self.estimates}, self.inputs.space.scored
        return [name for name in known if name in scored] or list(known)

    @property
    def metrics(self) -> list[str]:
        return unique(map(self.inputs.space.metric_of, self.attributes))

    @property
    def score_name(self) -> str:
        return score_name(self.metrics)

    def compared(self, kind: str) -> pd.DataFrame:
        return self.comparisons[self.comparisons["kind"] == kind]

    @cached_property
    def against_baseline(self) -> dict[Cell, str]:
        """Each cell's outcome. One that stands against several of the baseline's needs them all to agree."""
        answers = summary.entries(self.scored, self.inputs.one_row)
        outcomes: dict[Cell, set[str]] = {}
        for *name, outcome in self.compared("baseline")[[*Cell._fields, "outcome"]].values:
            asked = Cell(*name)
            outcomes.setdefault(answers[asked.system][asked.question], set()).add(outcome)
        return {cell: own.pop() if len(own) == 1 else "mixed" for cell, own in outcomes.items()}

    @cached_property
    def results(self) -> pd.DataFrame:
        """As in results.csv, with a row for each of `estimates`."""
        cells, inputs = self.estimates, self.inputs
        table = scores.by_metric(scores.scores_table(cells, self.markers))
        table["collapsed"] = pd.Series([cell in self.collapsed for cell in cells], dtype=bool)
        if self.uncounted:
            table["trained_on"] = [cell in self.uncounted for cell in cells]
        if inputs.shots:
            table["shots"] = [inputs.shots.get(cell.strategy, 0) for cell in cells]
        if any(mixes := [inputs.mix_given(cell.system, cell.transfer) for cell in cells]):
            table["mix"] = mixes
        if self.baseline:
            table["against_baseline"] = [self.against_baseline.get(cell, "") for cell in cells]
        return table

    @cached_property
    def counted_results(self) -> pd.DataFrame:
        return self.results.loc[[cell not in self.uncounted for cell in self.estimates]]


def analyse(
    inputs: Inputs,
    significance: str | None = None,
    baseline: System | None = None,
    by: Membership | None = None,
) -> Analysis:
    test, cells, sets = _choose_test(inputs, significance), _cells(inputs), inputs.sets
    estimates = scores.estimate_cells(sets, cells, inputs.fixed, inputs.finetunings)
    uncounted = {cell for cell in cells if (cell.upstream, cell.corpus) in inputs.trained_on}
    counted = {cell: score for cell, score in estimates.items() if cell not in uncounted}
    means, unadapted = summary.Means(estimates, sets, test), baselines(inputs)
    ranking = rank(inputs, estimates, uncounted, means)

    markers, tests = scores.compare_upstreams(counted, test)
    tests += scores.compare_strategies(counted, list(plain_regressors(inputs).values()), test)
    tests += ranking.comparisons
    tests += summary.compare_adaptation(counted, _adapted_cells(inputs, cells, unadapted), test)
    if baseline:
        answers = summary.entries(scores.defined(counted), inputs.one_row)
        if baseline not in answers:
            raise UserError(
                f"{baseline} has no score that counts, so it can't be the baseline. Choose another."
            )
        tests += summary.compare_cells(estimates, answers, baseline, test)
        over = ranking.entered if baseline in ranking.entered else answers
        tests += means.compare("baseline mean", ((s, baseline) for s in over if s != baseline), over)
    columns = list(scores.COMPARISON_COLUMNS)
    if groups := _groups(inputs, by, scores.defined(counted)) if by else None:
        tests += groups.comparisons
        columns += ["group", "against_group"]
    comparisons = pd.DataFrame(tests, columns=columns).assign(includes=includes(inputs, tests, unadapted))

    collapsed = {
        cell
        for cell in cells
        if has_collapsed(
            *sets[cell.corpus].of(cell), sets[cell.corpus].speakers, classes=cell.attribute == EMOTION
        )
    }
    return Analysis(
        inputs,
        test,
        estimates,
        markers,
        collapsed,
        uncounted,
        comparisons,
        ranking,
        unadapted,
        baseline,
        groups,
    )


def _choose_test(inputs: Inputs, significance: str | None) -> str:
    if significance is None:
        own = {record.recipe.get("significance", "speakers") for record in inputs.runs.values()}
        significance = own.pop() if len(own) == 1 else "speakers"
    if significance not in TESTS:
        raise UserError(f"Unknown significance test '{significance}'. {suggest(significance, TESTS)}")
    return significance


def _cells(inputs: Inputs) -> list[Cell]:
    """In the leaderboard's order."""

    def is_asked(cell: Cell) -> bool:
        if cell.system in inputs.ready_made:  # it gives what it was made for, whatever the source has
            return not pd.isna(inputs.sets[cell.corpus].of(cell)[1]).all()
        return cell.question not in inputs.unlearnt

    orders = (inputs.upstreams, inputs.strategies, inputs.sources, inputs.corpora, inputs.space.scored)
    cells = filter(is_asked, scores.scored_cells(inputs.sets, inputs.space))
    return sorted(
        cells, key=lambda cell: [order.index(name) for order, name in zip(orders, cell, strict=False)]
    )


def _adapted_cells(inputs: Inputs, cells: list[Cell], unadapted: dict[str, Baseline]) -> dict[Cell, Cell]:
    """Each with its baseline's. Within a corpus, an adapting method has nothing to adapt to."""
    rows = (row for record in inputs.runs.values() for row in record.trained)
    plain = {(row.entered, row.transfer) for row in rows if row.adapted is False}
    return {
        cell: cell._replace(strategy=unadapted[cell.strategy].strategy)
        for cell in cells
        if cell.strategy in unadapted
        and (cell.system, cell.transfer) not in plain
        and (cell.transfer not in inputs.seen or cell.corpus == SOURCE)
    }


def _groups(inputs: Inputs, found: Membership, cells: list[Cell]) -> Groups:
    cells = [cell for cell in cells if cell.corpus in found.members]
    given = inputs.sets, found.members, inputs.fixed, inputs.finetunings
    table, tests = compare_groups("groups", [[cell] for cell in cells], *given)
    if not inputs.is_matrix:
        return Groups(found, table, table, tests)
    units = grouped(contending(inputs, cells), lambda cell: cell._replace(source=summary.ALL))
    means, of_means = compare_groups("groups mean", list(units.values()), *given)
    return Groups(found, table, means, tests + of_means)
