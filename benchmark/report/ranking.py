"""The ranking as it is printed, and who won, in words."""

from collections.abc import Iterator
from math import isnan
from typing import NamedTuple

from benchmark.report.findings import Findings
from benchmark.report.formats.board import decimal, leaderboard
from benchmark.runs.inputs import Input
from benchmark.runs.keys import Question, System, Transfer
from benchmark.scoring.summary import ALL, Contestant
from benchmark.support.wording import counted, listing, unique

_MIRRORED = {"better": "worse", "worse": "better"}


class RankingTable(NamedTuple):
    title: str
    header: tuple[str, ...]
    sides: tuple[str, ...]  # 'left' for a column of names, and 'right' for one of figures
    rows: list[tuple[str, ...]]
    remark: str


def ranking_table(findings: Findings) -> RankingTable | None:
    if findings.ranking.empty:
        return None
    name, places = findings.ranked_by, findings.ranking["mean_score"].rank(method="min", ascending=False)
    placed = list(zip((f"{place:.0f}" for place in places), findings.ranking.itertuples(), strict=True))
    mixed = "A mean score mixes CCC and UAR. " if name == "score" else ""
    if findings.lineup.is_matrix:
        return RankingTable(
            _systems_title(findings),
            ("#", "upstream", "strategy", f"mean {name}", "95% interval"),
            ("right", "left", "left", "right", "right"),
            [
                (n, r.upstream, r.strategy, decimal(r.mean_score), _span(r.ci_low, r.ci_high))
                for n, r in placed
            ],
            f"{mixed}Each corpus weighs the same. The interval is over speakers and seeds, on these corpora.",
        )
    return RankingTable(
        _upstreams_title(findings),
        ("#", "upstream", f"mean {name}", "best strategy", f"its {name}"),
        ("right", "left", "right", "left", "right"),
        [(n, r.upstream, decimal(r.mean_score), r.best_strategy, decimal(r.best_score)) for n, r in placed],
        f"{mixed}The best strategy is picked on these test scores, so its {name} is optimistic.",
    )


def _span(low: float, high: float) -> str:
    return "none" if isnan(low) else f"{decimal(low)} to {decimal(high)}"


def _systems_title(findings: Findings) -> str:
    cells = next(iter(findings.ranked.values()))
    count = len({cell.corpus for cell in cells})
    kind = "" if cells[0].transfer in findings.lineup.seen else "unseen "
    corpora = f"{count} {kind}{'corpus' if count == 1 else 'corpora'}"
    return f"Ranking by mean {findings.ranked_by} over {corpora} ({counted(len(cells), 'cell')} a system)"


def _upstreams_title(findings: Findings) -> str:
    cells = [cell for own in findings.ranked.values() for cell in own]
    where = "source" if cells[0].transfer in findings.lineup.seen else "target"
    columns = {(cell.strategy, cell.question) for cell in cells}
    used_and_known = (
        (unique(cell.strategy for cell in cells), findings.lineup.strategies),
        (unique(cell.corpus for cell in cells), {c.corpus for own in findings.entered.values() for c in own}),
        (unique(cell.attribute for cell in cells), findings.attributes),
    )
    limits = [listing(used) for used, known in used_and_known if len(used) < len(known)]
    only = f" ({'; '.join(limits)} only)" if limits else ""
    if all(len(own) == len(columns) for own in findings.ranked.values()):
        noun = "score" if leaderboard(findings).turned else "column"
        shared = " that all have" if len(findings.ranked) > 1 else ""
        over = counted(len(columns), f"{where} {noun}")
        return f"Ranking by mean {findings.ranked_by} over the {over}{shared}{only}"
    return f"Ranking by mean {where} {findings.ranked_by}{only}, each over its own strategies"


def verdict(findings: Findings) -> str:
    if findings.ranking.empty:
        if not findings.entered:
            return "No ranking: nothing was scored."
        if findings.lineup.is_matrix:
            return (
                "No ranking: the systems share no source, corpus and attribute. Those that learnt from the "
                "same corpus need the same name for it in `source`."
            )
        return "No ranking: the upstreams share no corpus and attribute."
    return " ".join([_leader(findings), *_left_out(findings)])


def _called(contestant: Contestant) -> str:
    return contestant.upstream if contestant.strategy == ALL else str(contestant)


def _left_out(findings: Findings) -> Iterator[str]:
    """The contestants and the scores that the ranking does without, and why."""
    lineup = findings.lineup
    covered = {name: {cell.question for cell in cells} for name, cells in findings.entered.items()}
    ranked = {cell.question for own in findings.ranked.values() for cell in own}
    scored = set().union(*covered.values())

    def named(questions: set[Question]) -> str:
        names = []
        for transfer in (Transfer(source, corpus) for corpus in lineup.corpora for source in lineup.sources):
            asked = [name for name in findings.attributes if Question(transfer, name) in scored]
            if own := [name for name in asked if Question(transfer, name) in questions]:
                names.append(str(transfer) if own == asked else f"{transfer} ({listing(own)})")
        return listing(names)

    everyone = list(lineup.origins) if lineup.is_matrix else [System(name, ALL) for name in lineup.upstreams]
    sources = {question.transfer.source for question in ranked}
    unranked, foreign = [], set[str]()
    for name in everyone:
        trained_on = {question.transfer.source for question in covered.get(name, ())}
        if trained_on and trained_on.isdisjoint(sources):
            yield _from_other_sources(name, lineup.origins[name], trained_on, sources)
            foreign |= trained_on
        elif name not in findings.ranked:
            unranked.append(name)
    if unranked:
        gaps = (
            f"{_called(name)} has none on {named(ranked - covered.get(name, set()))}" for name in unranked
        )
        yield f"Not ranked, for want of scores: {'; '.join(gaps)}."
    if omitted := {question for question in scored - ranked if question.transfer.source not in foreign}:
        lacking = listing(_called(name) for name in findings.ranked if omitted - covered[name])
        yield f"The ranking leaves out {named(omitted)}, for want of scores from {lacking}."
    strategies = {frozenset(cell.strategy for cell in own) for own in findings.ranked.values()}
    if len(strategies) > 1 and not lineup.is_matrix:
        yield "The upstreams are ranked on different strategies, which may be the cause of a lead."


def _from_other_sources(system: System, origin: Input, own: set[str], ranked: set[str]) -> str:
    ours, theirs = (listing(map(repr, sorted(names))) for names in (own, ranked))
    remedy = (
        "Report its run apart."
        if origin.record
        else f"If it learnt from the same corpora, name them so in a `source` column of {origin.path.name}."
    )
    return f"{system} is not ranked: its `source` is {ours}, and the ranking's is {theirs}. {remedy}"


def _leader(findings: Findings) -> str:
    ranking, of_systems = findings.ranking, findings.lineup.is_matrix

    def called(upstream: str, strategy: str) -> str:
        return _called(System(upstream, strategy if of_systems else ALL))

    leader, *others = (called(row.upstream, getattr(row, "strategy", ALL)) for row in ranking.itertuples())
    lead, mean = "System" if of_systems else "Upstream", f"mean {findings.ranked_by}"
    score = decimal(ranking["mean_score"].iloc[0])
    if not others:
        return f"{lead}: {leader} is the only one ranked ({mean} {score})."
    # For each corpus, or for all together, how the leader stands to each of the others.
    standing: dict[str, dict[str, str]] = {}
    for row in findings.compared("ranking").itertuples():
        first, second = called(row.upstream, row.strategy), called(row.against_upstream, row.against_strategy)
        if first == leader:
            standing.setdefault(row.corpus, {})[second] = row.outcome
        elif second == leader:
            standing.setdefault(row.corpus, {})[first] = _MIRRORED.get(row.outcome, row.outcome)
    how = _overall(next(iter(standing.values())), others) if of_systems else _by_target(standing, others)
    tied = ranking["mean_score"].iloc[0] == ranking["mean_score"].iloc[1]
    return f"{lead}: {leader} {'shares' if tied else 'has'} the highest {mean} ({score}), {how}."


def _overall(against: dict[str, str], others: list[str]) -> str:
    if set(against.values()) == {"better"}:
        return f"significantly ahead of {others[0] if len(others) == 1 else 'all others'}"
    clauses = []
    if close := [name for name in others if against[name] not in ("better", "untested")]:
        clauses.append(f"is not significantly ahead of {listing(close)}")
    if untested := [name for name in others if against[name] == "untested"]:
        clauses.append(f"its lead over {listing(untested)} is untested")
    return f"but {', and '.join(clauses)}"


def _by_target(standing: dict[str, dict[str, str]], others: list[str]) -> str:
    tested = [corpus for corpus, against in standing.items() if against[others[0]] != "untested"]
    clear = [corpus for corpus, against in standing.items() if set(against.values()) == {"better"}]
    beaten = [corpus for corpus, against in standing.items() if against[others[0]] == "better"]
    if clear:
        how = f"significantly ahead of {others[0] if len(others) == 1 else 'all others'} on {listing(clear)}"
    elif beaten:
        how = f"significantly ahead of {others[0]} on {listing(beaten)}"
    elif not tested:
        how = f"but its lead over {others[0]} is untested"
    elif len(tested) < len(standing):
        how = f"but is not significantly ahead of {others[0]} on {listing(tested)}"
    else:
        how = f"but is not significantly ahead of {others[0]}{' on any target' if len(standing) > 1 else ''}"
    if tested and len(tested) < len(standing):
        how += f"; its lead is untested on {listing(name for name in standing if name not in tested)}"
    if losses := [
        f"{other} on {corpus}"
        for corpus, against in standing.items()
        for other, outcome in against.items()
        if outcome == "worse"
    ]:
        how += f"; it is significantly behind {listing(losses)}"
    return how
