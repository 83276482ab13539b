"""The ranking as it is printed, and who won, in words."""

from collections.abc import Iterator

from benchmark.report.findings import Findings, Gap
from benchmark.report.numbers import decimal, span
from benchmark.report.text_table import TextTable
from benchmark.runs.inputs import Input
from benchmark.runs.keys import Question, System, Transfer
from benchmark.support.grouping import grouped
from benchmark.support.wording import counted, listing

MOST_NAMED = 12  # systems in one clause; a table has them all
_SIGNS = {"not significant": "=", "untested": "?"}


def ranking_table(findings: Findings) -> TextTable | None:
    ranking, name = findings.ranking, findings.ranked_by
    if ranking.empty:
        return None
    has_shots = bool(ranking["shots"].any())
    places = ranking.groupby("shots")["mean_score"].rank(method="min", ascending=False)
    rows = [
        (
            f"{place:.0f}{_SIGNS.get(row.against_best, '')}",
            row.upstream,
            row.strategy,
            *([f"{row.shots:,}"] if has_shots else []),
            decimal(row.mean_score),
            span(row.ci_low, row.ci_high),
        )
        for place, row in zip(places, ranking.itertuples(), strict=True)
    ]
    key = "The interval is over speakers and seeds"
    if "not significant" in set(ranking["against_best"]):
        key += ", and = marks a system that can't be told from the first"
    remarks = ["Each corpus weighs the same."]
    if "untested" in set(ranking["against_best"]):
        remarks.append("With ?, its gap to the first is untested.")
    if has_shots:
        remarks.append("Each number of shots is ranked apart.")
    if name == "score":
        remarks.append("A mean score mixes CCC and UAR.")
    if len(ranking) > 1:
        remarks.append("The best is picked on these test scores, so its mean is optimistic.")
    shots = ["shots"] if has_shots else []
    header = ("#", "upstream", "strategy", *shots, f"mean {name}", "95% interval")
    return TextTable("ranking", _title(findings), header, 3, rows, f"{key}.", " ".join(remarks))


def _title(findings: Findings) -> str:
    questions = findings.ranked_questions
    count = len({question.transfer.corpus for question in questions})
    kind = "" if any(question.transfer in findings.lineup.seen for question in questions) else "unseen "
    corpora = f"{count} {kind}{'corpus' if count == 1 else 'corpora'}"
    return f"Ranking by mean {findings.ranked_by} over {corpora} ({counted(len(questions), 'cell')} a system)"


def verdict(findings: Findings) -> str:
    if not findings.entered:
        return f"No ranking: {'no score counts' if findings.uncounted else 'nothing was scored'}."
    if not findings.ranked:
        if findings.lineup.is_matrix:
            return (
                "No ranking: the systems share no source, corpus and attribute. Those that learnt from the "
                "same corpus need the same name for it in `source`."
            )
        return "No ranking: the systems share no corpus and attribute."
    return " ".join([*_best(findings), *_left_out(findings), *_beside_the_best(findings)])


def _best(findings: Findings) -> Iterator[str]:
    """Among those with the fewest shots, which is usually none."""
    ranking = findings.ranking
    league = ranking[ranking["shots"] == ranking["shots"].iloc[0]]
    leader, *others = map(System, league["upstream"], league["strategy"])
    shots, means = league["shots"].iloc[0], list(league["mean_score"])
    if shots:
        among = f" with {counted(shots, 'shot')}"
    else:
        among = " without shots" if len(league) < len(ranking) else ""
    mean = f"mean {findings.ranked_by}"
    if not others:
        yield f"Best system{among}: {leader} is the only one ranked ({mean} {decimal(means[0])})."
        return
    verb = "shares" if means[0] == means[1] else "has"
    yield f"Best system{among}: {leader} {verb} the highest {mean} ({decimal(means[0])})."
    by_outcome = grouped(others, lambda other: findings.standing[other, leader].outcome)
    named = {outcome: listing(map(str, own), MOST_NAMED) for outcome, own in by_outcome.items()}
    if "not significant" in named:
        yield f"It can't be told from {named['not significant']}."
        if _rests_on_two_seeds(findings, [leader, *by_outcome["not significant"]]):
            yield "Two seeds can miss even a large gap, so run a third before you call that a tie."
    if behind := by_outcome.get("worse"):
        whom = "all the others" if behind == others else f"{len(behind)} others"
        yield f"It is significantly ahead of {named['worse'] if len(behind) <= 2 else whom}."
    if "better" in named:
        yield f"Where a test can be made, it is significantly behind {named['better']}."
    if "untested" in named:
        yield f"Its lead over {named['untested']} is untested."
    if len(ranking) > 2 and set(named) != {"untested"}:
        yield f"The tests allow for having picked the best of {len(ranking)}."


def _rests_on_two_seeds(findings: Findings, systems: list[System]) -> bool:
    errors = (findings.means.of(findings.ranked[system].values()).seed_errors for system in systems)
    return findings.test == "speakers" and any(len(each) == 2 and each.any() for each in errors)


def _named(findings: Findings, questions: set[Question]) -> str:
    lineup, scored = findings.lineup, set().union(*findings.entered.values())
    names, metric = [], lineup.space.metric_of
    for transfer in (Transfer(source, corpus) for corpus in lineup.corpora for source in lineup.sources):
        asked = [name for name in findings.attributes if Question(transfer, name, metric(name)) in scored]
        if own := [name for name in asked if Question(transfer, name, metric(name)) in questions]:
            names.append(str(transfer) if own == asked else f"{transfer} ({listing(own)})")
    return listing(names)


def _left_out(findings: Findings) -> Iterator[str]:
    """The systems and the scores that the ranking does without, and why."""
    lineup, ranked = findings.lineup, set(findings.ranked_questions)
    covered = {system: set(own) for system, own in findings.entered.items()}
    if untested := findings.untested_questions:
        yield f"For want of known speakers, the tests leave out {_named(findings, untested)}."
    sources = {question.transfer.source for question in ranked}
    gaps, foreign, scores = [], set[str](), "scores that count" if findings.uncounted else "scores"
    for system, origin in lineup.origins.items():
        trained_on = {question.transfer.source for question in covered.get(system, ())}
        if trained_on and trained_on.isdisjoint(sources):
            yield _from_other_sources(system, origin, trained_on, sources)
            foreign |= trained_on
        elif system not in findings.ranked:
            gaps.append(f"{system} has none on {_named(findings, ranked - covered.get(system, set()))}")
    if gaps:
        yield f"Not ranked, for want of {scores}: {'; '.join(gaps)}."
    unused = set().union(*covered.values()) - ranked
    if omitted := {question for question in unused if question.transfer.source not in foreign}:
        lacking = listing(str(system) for system in findings.ranked if omitted - covered[system])
        yield f"The ranking leaves out {_named(findings, omitted)}, for want of {scores} from {lacking}."


def _from_other_sources(system: System, origin: Input, own: set[str], ranked: set[str]) -> str:
    ours, theirs = (listing(map(repr, sorted(names))) for names in (own, ranked))
    remedy = (
        "Report its run apart."
        if origin.record
        else f"Name what it learnt from in a `source` column of {origin.path.name}."
    )
    return f"{system} is not ranked: its `source` is {ours}, and the ranking's is {theirs}. {remedy}"


def _beside_the_best(findings: Findings) -> Iterator[str]:
    """A system with a gap may still be the better one where it has scores."""
    leader = findings.leader
    unranked = [system for system in findings.entered if system not in findings.ranked]
    if gaps := [
        f"{with_shots(findings, system)} {described(gap)} on {counted(gap.cells, 'cell')}"
        for system in unranked
        if (gap := findings.standing.get((system, leader)))
    ]:
        yield f"Against {leader}, on the cells that they share: {'; '.join(gaps)}."


def described(gap: Gap) -> str:
    outcome = f"significantly {gap.outcome}" if gap.outcome in ("better", "worse") else gap.outcome
    return f"{decimal(gap.difference, signed=True)} ({outcome})"


def with_shots(findings: Findings, system: System) -> str:
    shots = findings.lineup.shots.get(system.strategy)
    return f"{system} (with {counted(shots, 'shot')})" if shots else str(system)
