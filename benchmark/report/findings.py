"""A lineup, scored and tested: all that the printed forms and the page draw on."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import pandas as pd

from benchmark.contracts import EMOTION
from benchmark.contracts.corpus import SOURCE
from benchmark.report.lineup import Lineup
from benchmark.runs.keys import Cell, Question, System
from benchmark.scoring import scores, summary
from benchmark.scoring.collapse import has_collapsed
from benchmark.scoring.estimate import Estimate
from benchmark.scoring.metrics import score_name
from benchmark.scoring.significance import TESTS
from benchmark.support.errors import UserError, suggest


@dataclass(frozen=True)
class Findings:
    lineup: Lineup
    test: str
    estimates: dict[Cell, Estimate]
    scores: pd.DataFrame  # results.csv, with one column for any metric's score
    comparisons: pd.DataFrame
    ranking: pd.DataFrame
    entered: summary.Ranked  # each contestant's cells that could be ranked
    ranked: summary.Ranked  # those behind its mean

    @cached_property
    def attributes(self) -> list[str]:
        """Those that were scored, with `emotion` for the classes."""
        scored, known = {cell.attribute for cell in self.estimates}, self.lineup.space.scored
        return [name for name in known if name in scored] or list(known)

    @property
    def score_name(self) -> str:
        return score_name(self.attributes)

    @cached_property
    def ranked_by(self) -> str:
        """The name of the scores that the ranking averages."""
        attributes = {cell.attribute for cells in self.ranked.values() for cell in cells}
        return score_name(attributes or self.attributes)

    @property
    def results(self) -> pd.DataFrame:
        table, shots = scores.by_metric(self.scores), self.lineup.shots
        return table.assign(shots=[shots.get(name, 0) for name in table["strategy"]]) if shots else table

    @property
    def named_ranking(self) -> pd.DataFrame:
        """With its metric in its columns' names."""
        return self.ranking.rename(columns=lambda name: name.replace("_score", f"_{self.ranked_by.lower()}"))

    @cached_property
    def collapsed(self) -> list[Cell]:
        return list(compress(self.estimates, self.scores["collapsed"]))

    def compared(self, kind: str) -> pd.DataFrame:
        return self.comparisons[self.comparisons["kind"] == kind]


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
    if test["kind"] == "strategies":
        ours, theirs = (
            lineup.pruned.get(System(test["upstream"], test[side]))
            for side in ("strategy", "against_strategy")
        )
        if ours != theirs:
            return "pruning" if all(each.of for each in (ours, theirs) if each) else "perhaps pruning"
    return ""


def unlearnt(lineup: Lineup) -> set[Question]:
    """The attributes that a source doesn't rate, and `emotion` where it has none of the classes."""
    found = set()
    for record in lineup.runs.values():
        for pairing in record.pairings:
            names = [name for name in record.attributes if name in pairing.unlearnt]
            if record.classes and set(record.classes) <= set(pairing.unlearnt):
                names.append(EMOTION)
            found |= {Question(pairing.transfer, name) for name in names}
    return found


def _cells(lineup: Lineup) -> list[Cell]:
    """In the leaderboard's order."""
    orders = (lineup.upstreams, lineup.strategies, lineup.sources, lineup.corpora, lineup.space.scored)
    places = [{name: place for place, name in enumerate(order)} for order in orders]
    cells = scores.scored_cells(lineup.sets, unlearnt(lineup))
    return sorted(cells, key=lambda cell: [place[name] for place, name in zip(places, cell, strict=True)])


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
    _, predictions = scored.of(cell)
    # Where speakers are unknown, folds keep recordings whole.
    groupings = scored.known_speakers, scored.speakers
    return any(has_collapsed(predictions, groups, classes=cell.attribute == EMOTION) for groups in groupings)


def analyse(lineup: Lineup, significance: str | None) -> Findings:
    test, cells = choose_test(lineup, significance), _cells(lineup)
    estimates = scores.estimate_cells(lineup.sets, cells, lineup.fixed)
    symbols, comparisons = scores.compare_upstreams(estimates, test)
    comparisons += scores.compare_strategies(estimates, list(lineup.baselines.values()), test)

    def contestant(system: System) -> summary.Contestant:
        return system if lineup.is_matrix else system._replace(strategy=summary.ALL)

    scored = scores.defined(estimates)
    unseen = [cell for cell in scored if cell.transfer not in lineup.seen]
    entered = scores.grouped(unseen or scored, lambda cell: contestant(cell.system))
    ranked = summary.ranked_cells(entered, {contestant(each) for run in lineup.runs for each in run.systems})
    if lineup.is_matrix:
        means = {system: summary.overall(estimates, own, lineup.sets) for system, own in ranked.items()}
        ranking = summary.rank_systems(means, ranked)
        comparisons += summary.compare_systems(means, ranked, test)
    else:
        ranking = summary.rank_upstreams(estimates, ranked)
        comparisons += summary.compare_ranked(estimates, ranked, test)
    comparisons += summary.compare_adaptation(estimates, _baseline_cells(lineup, cells), test)
    tests = pd.DataFrame(comparisons, columns=list(scores.COMPARISON_COLUMNS))
    tests["includes"] = [_includes(lineup, row) for row in comparisons]
    table = scores.scores_table(estimates, symbols)
    table["collapsed"] = pd.Series([_has_collapsed(lineup, cell) for cell in estimates], dtype=bool)
    return Findings(lineup, test, estimates, table, tests, ranking, entered, ranked)
