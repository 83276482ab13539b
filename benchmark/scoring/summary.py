"""Means over many cells, and their tests: which system is best, and did adaptation help."""

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np

from benchmark.runs.keys import Cell, Question, System
from benchmark.scoring.best import gaps_to_best
from benchmark.scoring.estimate import Estimate, across_corpora, average
from benchmark.scoring.scores import comparison, defined
from benchmark.scoring.significance import compare
from benchmark.scoring.testset import ScoredSet
from benchmark.support.grouping import grouped

ALL = "(all)"

Entries = dict[System, dict[Question, Cell]]  # the cell with which each system answers each question


def entries(cells: Sequence[Cell], one_row: Container[System]) -> Entries:
    """A system in `one_row` learnt from no source of the study, so its cell stands against every source's."""
    by_test = grouped(cells, lambda cell: (cell.corpus, cell.attribute))
    asked = {
        test: dict.fromkeys(cell.question for cell in own if cell.system not in one_row) or [own[0].question]
        for test, own in by_test.items()
    }
    found: Entries = {}
    for cell in cells:
        questions = asked[cell.corpus, cell.attribute] if cell.system in one_row else [cell.question]
        found.setdefault(cell.system, {}).update(dict.fromkeys(questions, cell))
    return found


def _ranked_questions(covered: Sequence[set[Question]]) -> set[Question]:
    """The most that two share, so that one with a gap or an extra target moves no other's mean."""
    candidates = {frozenset(a & b) for a, b in combinations(covered, 2)} or set(map(frozenset, covered))

    def preference(questions: frozenset[Question]) -> tuple:
        return len(questions), sum(questions <= own for own in covered), sorted(questions)

    return set(max(candidates, key=preference, default=()))


def ranked_entries(entered: Entries, of_runs: Container[System]) -> Entries:
    """Each system's cells for the same questions, so that a gap flatters no one.

    Those in `of_runs`, if there are any, decide the questions, and a system that lacks one is left out.
    """
    deciding = [own for system, own in entered.items() if system in of_runs] or list(entered.values())
    questions = _ranked_questions([set(own) for own in deciding])
    return {
        system: {question: cell for question, cell in own.items() if question in questions}
        for system, own in entered.items()
        if questions and questions <= own.keys()
    }


def pooled_name(cells: Iterable[Cell]) -> Cell:
    """With ALL wherever the cells differ."""
    return Cell(*(values[0] if len(set(values)) == 1 else ALL for values in zip(*cells, strict=True)))


class Means:
    """Means over cells, and tests between them. Each tested corpus weighs the same."""

    def __init__(self, estimates: Mapping[Cell, Estimate], sets: Mapping[str, ScoredSet], test: str) -> None:
        self._estimates, self._sets, self._test = estimates, sets, test
        self._known: dict[tuple[Cell, ...], Estimate] = {}

    def of(self, cells: Iterable[Cell]) -> Estimate:
        key = tuple(cells)
        if key not in self._known:
            by_corpus = grouped(key, lambda cell: cell.corpus)
            # One corpus's cells share their speakers, so they are averaged first.
            means = [average([self._estimates[cell] for cell in own]) for own in by_corpus.values()]
            self._known[key] = across_corpora(means, [self._sets[name].known_names for name in by_corpus])
        return self._known[key]

    def testable(self, answers: Mapping[Question, Cell]) -> list[Question]:
        """Without those that have too few known speakers for the test, unless that leaves none."""
        if self._test != "speakers":
            return list(answers)
        scores = {question: self._estimates[cell] for question, cell in answers.items()}
        return [
            question
            for question, score in scores.items()
            if not score.lacks_speakers and np.count_nonzero(score.sizes) > 1
        ] or list(answers)

    def compare(self, kind: str, pairs: Iterable[tuple[System, System]], entered: Entries) -> list[dict]:
        """One family of tests, each on the questions that its pair shares. A pair with none has no row."""
        testable = {system: self.testable(own) for system, own in entered.items()}
        shared = {}
        for a, b in pairs:
            questions = [question for question in testable[a] if question in entered[b]]
            if questions := questions or [question for question in entered[a] if question in entered[b]]:
                shared[a, b] = questions
        means = [
            (self.of(map(entered[a].__getitem__, own)), self.of(map(entered[b].__getitem__, own)))
            for (a, b), own in shared.items()
        ]
        return [
            comparison(kind, pooled_name(Cell.of(a, question) for question in own), b, tested, len(own))
            for ((a, b), own), tested in zip(
                shared.items(), compare(means, self._test, corrected=True), strict=True
            )
        ]

    def against_best(self, ranked: Entries) -> list[dict]:
        """A row for each system: a comparison with its clearest rival, and its gap to the best.

        All answer the same questions. Those that can't be tested are left out, unless they decide who leads.
        """
        systems = list(ranked)

        def means_over(questions: Iterable[Question]) -> list[Estimate]:
            return [self.of(map(ranked[system].__getitem__, questions)) for system in systems]

        def leader(questions: Iterable[Question]) -> int:
            return int(np.argmax([mean.value for mean in means_over(questions)]))

        every, testable = list(ranked[systems[0]]), self.testable(ranked[systems[0]])
        questions = testable if leader(testable) == leader(every) else every
        means = means_over(questions)
        rows = []
        for system, mean, gap in zip(systems, means, gaps_to_best(means, self._test), strict=True):
            name = pooled_name(Cell.of(system, question) for question in questions)
            tested: dict = {
                "difference": mean.value - means[gap.rival].value,
                "p": gap.p,
                "p_adjusted": gap.p_adjusted,
            }
            tested |= {"outcome": gap.outcome, "gap": gap.gap, "gap_low": gap.low, "gap_high": gap.high}
            rows.append(comparison("best", name, systems[gap.rival], tested, len(questions)))
        return rows


def compare_adaptation(
    estimates: Mapping[Cell, Estimate], baselines: Mapping[Cell, Cell], test: str
) -> list[dict]:
    """`baselines` maps each adapted cell to the one that it is set against. Each source is tested apart."""
    scored = set(defined(estimates))
    paired = [cell for cell, baseline in baselines.items() if cell in scored and baseline in scored]
    contrasts = [
        (cells, [baselines[cell] for cell in cells])
        for cells in grouped(paired, lambda cell: (cell.transfer, cell.strategy)).values()
    ]

    def mean(cells: list[Cell]) -> Estimate:
        return average([estimates[cell] for cell in cells])

    tested = compare([(mean(a), mean(b)) for a, b in contrasts], test, corrected=True)
    return [
        comparison("adaptation", pooled_name(a), pooled_name(b).system, row, len(a))
        for (a, b), row in zip(contrasts, tested, strict=True)
    ]


def compare_cells(
    estimates: Mapping[Cell, Estimate], entered: Entries, baseline: System, test: str
) -> list[dict]:
    """Every system against the baseline. The systems that answer one question are one family."""
    rows = []
    for question, base in entered[baseline].items():
        cells = [own[question] for system, own in entered.items() if system != baseline and question in own]
        tested = compare([(estimates[cell], estimates[base]) for cell in cells], test, corrected=True)
        rows += [
            comparison("baseline", Cell.of(cell.system, question), baseline, row)
            for cell, row in zip(cells, tested, strict=True)
        ]
    return rows
