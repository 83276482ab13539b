"""The ranking, and the answer in words. A claim of significance here always has a row in comparisons.csv."""

from collections.abc import Iterator
from itertools import combinations

from benchmark.contracts.corpus import SOURCE
from benchmark.report.credit import credit_for_adaptation, credit_for_pruning
from benchmark.report.findings import Findings
from benchmark.report.formats.board import decimal, leaderboard
from benchmark.report.mistakes import likely_mistakes
from benchmark.report.untested import untested
from benchmark.runs.joining import differing_options
from benchmark.scoring.summary import TestColumn, rankable_cells
from benchmark.support.wording import counted, listing, unique

RANKING_HEADER = ("#", "upstream", "mean CCC", "best strategy", "its CCC")
BEST_IS_OPTIMISTIC = "The best strategy is picked on these test scores, so its CCC is optimistic."


def ranking_title(findings: Findings) -> str:
    cells = [cell for own in findings.ranked.values() for cell in own]
    where = "source" if cells[0].corpus == SOURCE else "target"
    columns = {cell[1:] for cell in cells}
    attributes, strategies = unique(c.attribute for c in cells), unique(c.strategy for c in cells)
    corpora = unique(cell.corpus for cell in cells)
    used_and_known = (
        (strategies, findings.study.strategies),
        (corpora, unique(cell.corpus for cell in rankable_cells(findings.estimates))),
        (attributes, findings.attributes),
    )
    limits = [listing(used) for used, known in used_and_known if len(used) < len(known)]
    only = f" ({'; '.join(limits)} only)" if limits else ""
    if all(len(own) == len(columns) for own in findings.ranked.values()):
        noun = "score" if leaderboard(findings).turned else "column"
        shared = " that all have" if len(findings.ranked) > 1 else ""
        return f"Ranking by mean CCC over the {counted(len(columns), f'{where} {noun}')}{shared}{only}"
    return f"Ranking by mean {where} CCC{only}, each over its own strategies"


def ranking_rows(findings: Findings) -> list[tuple[str, ...]]:
    places = findings.ranking["mean_ccc"].rank(method="min", ascending=False)
    return [
        (f"{place:.0f}", row.upstream, decimal(row.mean_ccc), row.best_strategy, decimal(row.best_ccc))
        for place, row in zip(places, findings.ranking.itertuples(), strict=True)
    ]


def answer(findings: Findings) -> list[str]:
    """Likely mistakes come first: they put all the rest in doubt."""
    if findings.ranking.empty:
        scored = findings.results["ccc"].notna().any()
        why = "the upstreams share no corpus and attribute." if scored else "nothing was scored."
        verdicts = [f"No ranking: {why}"]
    else:
        verdicts = [
            " ".join([_which_upstream(findings), *_left_out(findings)]),
            *credit_for_adaptation(findings),
        ]
    return [*likely_mistakes(findings), *verdicts, *_limits(findings)]


def caveats(findings: Findings) -> list[str]:
    """The parts of the answer that the table can't be read without, for a form that has no answer."""
    return [*likely_mistakes(findings), *_limits(findings)]


def _limits(findings: Findings) -> Iterator[str]:
    for pair in combinations(findings.study.runs, 2):
        yield from differing_options(*pair)
    yield from credit_for_pruning(findings)
    yield from untested(findings)


def _left_out(findings: Findings) -> Iterator[str]:
    """The upstreams and the scores that the ranking does without, and why."""
    cells = rankable_cells(findings.estimates)
    scored = {cell[2:] for cell in cells}
    ranked = {cell[2:] for own in findings.ranked.values() for cell in own}
    covered = {name: {c[2:] for c in cells if c.upstream == name} for name in findings.study.upstreams}

    def named(tests: set[TestColumn]) -> str:
        names = []
        for corpus in findings.study.corpora:
            attributes = [name for name in findings.attributes if (corpus, name) in tests]
            whole = all(test in tests for test in scored if test[0] == corpus)
            if attributes:
                names.append(corpus if whole else f"{corpus} ({listing(attributes)})")
        return listing(names)

    if unranked := [name for name in covered if name not in findings.ranked]:
        gaps = "; ".join(f"{name} has none on {named(ranked - covered[name])}" for name in unranked)
        yield f"Not ranked, for want of scores: {gaps}."
    if omitted := scored - ranked:
        lacking = listing(name for name in findings.ranked if omitted - covered[name])
        yield f"The ranking leaves out {named(omitted)}, for want of scores from {lacking}."
    if len({frozenset(cell.strategy for cell in own) for own in findings.ranked.values()}) > 1:
        yield "The upstreams are ranked on different strategies, which may be the cause of a lead."


def _which_upstream(findings: Findings) -> str:
    leader, *others = findings.ranking["upstream"]
    score = decimal(findings.ranking["mean_ccc"].iloc[0])
    if not others:
        return f"Upstream: {leader} is the only one ranked (mean CCC {score})."
    # For each corpus, how the leader stands to each of the others.
    standing: dict[str, dict[str, str]] = {}
    for row in findings.compared("ranking").itertuples():
        if row.upstream == leader:
            standing.setdefault(row.corpus, {})[row.against_upstream] = row.outcome
        elif row.against_upstream == leader:
            mirrored = {"better": "worse", "worse": "better"}.get(row.outcome, row.outcome)
            standing.setdefault(row.corpus, {})[row.upstream] = mirrored
    tested = [corpus for corpus, against in standing.items() if against[others[0]] != "untested"]
    clear = [corpus for corpus, against in standing.items() if set(against.values()) == {"better"}]
    beaten = [corpus for corpus, against in standing.items() if against[others[0]] == "better"]
    if clear:
        verdict = (
            f"significantly ahead of {others[0] if len(others) == 1 else 'all others'} on {listing(clear)}"
        )
    elif beaten:
        verdict = f"significantly ahead of {others[0]} on {listing(beaten)}"
    elif not tested:
        verdict = f"but its lead over {others[0]} is untested"
    elif len(tested) < len(standing):
        verdict = f"but is not significantly ahead of {others[0]} on {listing(tested)}"
    else:
        verdict = (
            f"but is not significantly ahead of {others[0]}{' on any target' if len(standing) > 1 else ''}"
        )
    if tested and len(tested) < len(standing):
        verdict += f"; its lead is untested on {listing(name for name in standing if name not in tested)}"
    if losses := [
        f"{other} on {corpus}"
        for corpus, against in standing.items()
        for other, outcome in against.items()
        if outcome == "worse"
    ]:
        verdict += f"; it is significantly behind {listing(losses)}"
    tied = findings.ranking["mean_ccc"].iloc[0] == findings.ranking["mean_ccc"].iloc[1]
    return f"Upstream: {leader} {'shares' if tied else 'has'} the highest mean CCC ({score}), {verdict}."
