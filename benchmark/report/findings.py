"""A lineup, scored and tested: all that the printed forms and the page draw on."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import pandas as pd

from benchmark.contracts import EMOTION
from benchmark.report.lineup import Lineup
from benchmark.report.membership import Membership
from benchmark.report.mix import mix_given
from benchmark.runs.keys import Cell, Question, System
from benchmark.scoring import scores, summary
from benchmark.scoring.estimate import Estimate
from benchmark.scoring.metrics import score_name
from benchmark.scoring.significance import interval

_MIRRORED = {"better": "worse", "worse": "better"}


class Gap(NamedTuple):
    """How one system's mean stands to another's."""

    difference: float
    outcome: str
    cells: int


class Groups(NamedTuple):
    membership: Membership
    scores: pd.DataFrame  # groups.csv, with one column for any metric's score
    shown: pd.DataFrame  # the same, or for a matrix the means over its sources
    comparisons: list[dict]


@dataclass(frozen=True)
class Findings:
    lineup: Lineup
    test: str
    estimates: dict[Cell, Estimate]
    scores: pd.DataFrame  # results.csv, with one column for any metric's score
    comparisons: pd.DataFrame
    means: summary.Means
    entered: summary.Entries  # each system's cells that could be ranked
    ranked: summary.Entries  # those behind its mean
    baseline: System | None  # as the user named it
    groups: Groups | None

    @cached_property
    def attributes(self) -> list[str]:
        """Those that were scored, with `emotion` for the classes."""
        scored, known = {cell.attribute for cell in self.estimates}, self.lineup.space.scored
        return [name for name in known if name in scored] or list(known)

    @property
    def score_name(self) -> str:
        return score_name(self.attributes)

    @property
    def ranked_questions(self) -> list[Question]:
        return list(next(iter(self.ranked.values()), ()))

    @cached_property
    def untested_questions(self) -> set[Question]:
        """Those that the ranking's means include, and its tests can't."""
        if len(self.ranked) < 2:
            return set()
        answers = self.ranked[self.leader]
        return set(answers) - set(self.means.testable(answers))

    @property
    def ranked_by(self) -> str:
        """The name of the scores that the ranking averages."""
        return score_name([question.attribute for question in self.ranked_questions] or self.attributes)

    @cached_property
    def standing(self) -> dict[tuple[System, System], Gap]:
        """Of the first to the second, for the pairs whose means were tested for the ranking."""
        gaps = {}
        for row in self.compared("ranking", "unranked").itertuples():
            a, b = System(row.upstream, row.strategy), System(row.against_upstream, row.against_strategy)
            gaps[a, b] = Gap(row.difference, row.outcome, row.cells)
            gaps[b, a] = Gap(-row.difference, _MIRRORED.get(row.outcome, row.outcome), row.cells)
        return gaps

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The best first. Systems compete only with those that had as many shots."""
        means = {system: self.means.of(own.values()) for system, own in self.ranked.items()}
        shots = {system: self.lineup.shots.get(system.strategy, 0) for system in means}
        rows, leaders = [], dict[int, System]()
        for system in sorted(means, key=lambda system: (shots[system], -means[system].value)):
            leader, mean = leaders.setdefault(shots[system], system), means[system]
            outcome = "best" if system == leader else self.standing[system, leader].outcome
            rows.append(
                (*system, mean.value, *interval(mean), len(self.ranked[system]), shots[system], outcome)
            )
        columns = [*System._fields, "mean_score", "ci_low", "ci_high", "cells", "shots", "against_best"]
        return pd.DataFrame(rows, columns=columns)

    @property
    def leader(self) -> System:
        return System(*self.ranking.loc[0, list(System._fields)])

    @cached_property
    def against_baseline(self) -> dict[Cell, str]:
        """Each cell's outcome. One that stands against several of the baseline's needs them all to agree."""
        answers = summary.entries(scores.defined(self.estimates), self.lineup.one_row)
        outcomes: dict[Cell, set[str]] = {}
        for *name, outcome in self.compared("baseline")[[*Cell._fields, "outcome"]].values:
            asked = Cell(*name)
            outcomes.setdefault(answers[asked.system][asked.question], set()).add(outcome)
        return {cell: own.pop() if len(own) == 1 else "mixed" for cell, own in outcomes.items()}

    @property
    def results(self) -> pd.DataFrame:
        table = scores.by_metric(self.scores)
        if not self.uncounted:
            del table["trained_on"]
        if shots := self.lineup.shots:
            table["shots"] = [shots.get(name, 0) for name in table["strategy"]]
        if any(mixes := [mix_given(self.lineup, cell.system, cell.transfer) for cell in self.estimates]):
            table["mix"] = mixes
        if self.baseline:
            table["against_baseline"] = [self.against_baseline.get(cell, "") for cell in self.estimates]
        return table

    @property
    def group_results(self) -> pd.DataFrame | None:
        return scores.by_metric(self.groups.scores) if self.groups else None

    @property
    def named_ranking(self) -> pd.DataFrame:
        """With its metric in its columns' names."""
        return self.ranking.rename(columns=lambda name: name.replace("_score", f"_{self.ranked_by.lower()}"))

    @cached_property
    def collapsed(self) -> list[Cell]:
        return list(compress(self.estimates, self.scores["collapsed"]))

    @cached_property
    def uncounted(self) -> list[Cell]:
        """Those whose model had been trained on the corpus before the study."""
        return list(compress(self.estimates, self.scores["trained_on"]))

    @property
    def counted_scores(self) -> pd.DataFrame:
        return self.scores[~self.scores["trained_on"]]

    def compared(self, *kinds: str) -> pd.DataFrame:
        return self.comparisons[self.comparisons["kind"].isin(kinds)]


def unlearnt(lineup: Lineup) -> set[Question]:
    """The attributes that a source doesn't rate, and `emotion` where it has none of the classes."""
    found = set()
    for record in lineup.runs.values():
        for pairing in record.pairings:
            names = [name for name in record.attributes if name in pairing.unlearnt]
            if record.classes and set(record.classes) <= set(pairing.unlearnt):
                names.append(EMOTION)
            found |= {Question(pairing.transfer, name, lineup.space.metric_of(name)) for name in names}
    return found
