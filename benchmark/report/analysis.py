"""Scores a lineup's cells, and makes every test that a report shows."""

from collections.abc import Iterable
from itertools import combinations, product

import pandas as pd

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import SOURCE
from benchmark.report.findings import Findings, Groups, unlearnt
from benchmark.report.lineup import Lineup
from benchmark.report.membership import Membership
from benchmark.runs.keys import Cell, System
from benchmark.scoring import scores, summary
from benchmark.scoring.collapse import has_collapsed
from benchmark.scoring.groups import compare_groups
from benchmark.scoring.significance import TESTS
from benchmark.support.errors import UserError, suggest
from benchmark.support.grouping import grouped


def choose_test(lineup: Lineup, significance: str | None) -> str:
    if significance is None:
        own = {record.recipe.get("significance", "speakers") for record in lineup.runs.values()}
        significance = own.pop() if len(own) == 1 else "speakers"
    if significance not in TESTS:
        raise UserError(f"Unknown significance test '{significance}'. {suggest(significance, TESTS)}")
    return significance


def _includes(lineup: Lineup, test: dict) -> str:
    """What a difference comes from besides adaptation or fine-tuning."""
    if test["kind"] == "adaptation":
        baseline = lineup.unadapted[test["strategy"]]
        return "; ".join([*baseline.includes, *(f"perhaps {cause}" for cause in baseline.may_include)])
    causes = []
    if lineup.shots.get(test["strategy"]) != lineup.shots.get(test["against_strategy"]):
        causes.append("labelled clips of the target")
    if test["upstream"] == test["against_upstream"]:
        ours, theirs = (
            lineup.pruned.get(System(test["upstream"], test[side]))
            for side in ("strategy", "against_strategy")
        )
        if ours != theirs:
            causes.append("pruning" if all(each.of for each in (ours, theirs) if each) else "perhaps pruning")
    return "; ".join(causes)


def _cells(lineup: Lineup) -> list[Cell]:
    """In the leaderboard's order."""
    orders = (lineup.upstreams, lineup.strategies, lineup.sources, lineup.corpora, lineup.space.scored)
    places = [{name: place for place, name in enumerate(order)} for order in orders]
    untaught = unlearnt(lineup)
    cells = [
        cell
        for cell in scores.scored_cells(lineup.sets, lineup.space)
        if (
            _is_predicted(lineup, cell) if cell.system in lineup.ready_made else cell.question not in untaught
        )
    ]
    return sorted(cells, key=lambda cell: [place[name] for place, name in zip(places, cell, strict=False)])


def _is_predicted(lineup: Lineup, cell: Cell) -> bool:
    """A ready-made model gives the labels that it was made for, whatever the study's source has."""
    return not pd.isna(lineup.sets[cell.corpus].of(cell)[1]).all()


def _deciding(lineup: Lineup, uncounted: Iterable[Cell]) -> set[System]:
    """Those whose cells the ranking is over. A model that lacks some must not move the others' means."""
    own = {system for run in lineup.runs for system in run.systems}
    whole = own - {cell.system for cell in uncounted if cell.transfer not in lineup.seen}
    return whole - lineup.ready_made or whole or own


def _baseline_cells(lineup: Lineup, cells: list[Cell]) -> dict[Cell, Cell]:
    """For each cell that was adapted. Within a corpus, an adapting method has nothing to adapt to."""
    rows = (row for record in lineup.runs.values() for row in record.trained)
    plain = {(row.entered, row.transfer) for row in rows if row.adapted is False}
    return {
        cell: cell._replace(strategy=lineup.unadapted[cell.strategy].name)
        for cell in cells
        if cell.strategy in lineup.unadapted
        and (cell.system, cell.transfer) not in plain
        and (cell.transfer not in lineup.seen or cell.corpus == SOURCE)
    }


def _has_collapsed(lineup: Lineup, cell: Cell) -> bool:
    scored = lineup.sets[cell.corpus]
    return has_collapsed(*scored.of(cell), scored.speakers, classes=cell.attribute == EMOTION)


def _contending(lineup: Lineup, cells: list[Cell]) -> list[Cell]:
    """The cross-corpus cells, unless the study trained for none."""
    unseen = [cell for cell in cells if cell.transfer not in lineup.seen]
    return unseen if any(cell.system not in lineup.one_row for cell in unseen) else cells


def _groups(lineup: Lineup, found: Membership, cells: list[Cell]) -> Groups:
    cells = [cell for cell in cells if cell.corpus in found.members]
    given = lineup.sets, found.members, lineup.fixed, lineup.finetunings
    table, tests = compare_groups("groups", [[cell] for cell in cells], *given)
    if not lineup.is_matrix:
        return Groups(found, table, table, tests)
    units = grouped(_contending(lineup, cells), lambda cell: cell._replace(source=summary.ALL))
    means, of_means = compare_groups("groups mean", list(units.values()), *given)
    return Groups(found, table, means, tests + of_means)


def analyse(
    lineup: Lineup, significance: str | None, baseline: System | None = None, by: Membership | None = None
) -> Findings:
    test, cells = choose_test(lineup, significance), _cells(lineup)
    estimates = scores.estimate_cells(lineup.sets, cells, lineup.fixed, lineup.finetunings)
    counted = {c: score for c, score in estimates.items() if (c.upstream, c.corpus) not in lineup.trained_on}
    symbols, comparisons = scores.compare_upstreams(counted, test)
    comparisons += scores.compare_strategies(counted, list(lineup.baselines.values()), test)

    scored, means = scores.defined(counted), summary.Means(estimates, lineup.sets, test)
    contending = _contending(lineup, scores.defined(estimates))
    entered = summary.entries([cell for cell in contending if cell in counted], lineup.one_row)
    ranked = summary.ranked_entries(entered, _deciding(lineup, estimates.keys() - counted.keys()))
    # Every pair is in the family, so picking out the leader afterwards is safe.
    comparisons += means.compare("ranking", combinations(ranked, 2), ranked)
    unranked = [system for system in entered if system not in ranked]
    comparisons += means.compare("unranked", product(unranked, ranked), entered)
    comparisons += summary.compare_adaptation(counted, _baseline_cells(lineup, cells), test)
    if baseline:
        answers = summary.entries(scored, lineup.one_row)
        if baseline not in answers:
            raise UserError(
                f"{baseline} has no score that counts, so it can't be the baseline. Choose another."
            )
        comparisons += summary.compare_cells(estimates, answers, baseline, test)
        over = entered if baseline in entered else answers
        comparisons += means.compare("baseline mean", ((s, baseline) for s in over if s != baseline), over)
    columns = list(scores.COMPARISON_COLUMNS)
    if groups := _groups(lineup, by, scored) if by else None:
        comparisons += groups.comparisons
        columns += ["group", "against_group"]

    tests = pd.DataFrame(comparisons, columns=columns)
    tests["includes"] = [_includes(lineup, row) for row in comparisons]
    table = scores.scores_table(estimates, symbols)
    table["collapsed"] = pd.Series([_has_collapsed(lineup, cell) for cell in estimates], dtype=bool)
    table["trained_on"] = pd.Series([cell not in counted for cell in estimates], dtype=bool)
    return Findings(lineup, test, estimates, table, tests, means, entered, ranked, baseline, groups)
