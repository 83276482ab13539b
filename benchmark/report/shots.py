"""What a report says of the strategies that were given labelled clips of the target."""

from collections.abc import Iterator
from statistics import fmean

from benchmark.report.findings import Findings
from benchmark.report.formats.board import decimal
from benchmark.report.lineup import Lineup
from benchmark.runs.keys import System
from benchmark.support.grouping import grouped
from benchmark.support.wording import listing


def describe_shots(lineup: Lineup) -> Iterator[str]:
    if lineup.shots:
        by_count = sorted(grouped(lineup.shots, lineup.shots.__getitem__).items())
        counts = "; ".join(f"{count:,} for {listing(names, len(names))}" for count, names in by_count)
        yield (
            f"Shots are clips of the target that come with their labels: {counts}. Each seed draws them from "
            "the adaptation clips, not by class and never from the fold that is tested."
        )


def shots_in_ranking(findings: Findings) -> Iterator[str]:
    """So that no reader takes the leader for the best without target labels."""
    means, shots = _means(findings), findings.lineup.shots
    helped = [system.strategy for system in means if system.strategy in shots]
    if not helped:
        return
    rest = {system: mean for system, mean in means.items() if system.strategy not in shots}
    best = "No system without them is ranked."
    if rest:
        leader = max(rest, key=rest.__getitem__)
        best = f"Without them, {leader} has the highest mean {findings.ranked_by} ({decimal(rest[leader])})."
    yield f"Shots: the ranking is not unsupervised, as {listing(helped)} had labels of the target. {best}"


def _means(findings: Findings) -> dict[System, float]:
    if findings.lineup.is_matrix:
        return {System(row.upstream, row.strategy): row.mean_score for row in findings.ranking.itertuples()}
    # An upstream's best strategy need not be one that all upstreams have, so every whole one counts.
    asked = {cell.question for cells in findings.ranked.values() for cell in cells}
    entered = (cell for cells in findings.entered.values() for cell in cells if cell.question in asked)
    return {
        system: fmean(findings.estimates[cell].value for cell in cells)
        for system, cells in grouped(entered, lambda cell: cell.system).items()
        if len(cells) == len(asked)
    }
