"""What a report says of the strategies that were given labelled clips of the target."""

from collections.abc import Iterator

from benchmark.report.findings import Findings
from benchmark.report.lineup import Lineup
from benchmark.report.ranking import described
from benchmark.runs.keys import System
from benchmark.support.grouping import grouped
from benchmark.support.wording import listing


def describe_shots(lineup: Lineup) -> Iterator[str]:
    if lineup.shots:
        how_many = {
            name: f"all, which is up to {count:,}," if lineup.roles[name].all_shots else f"{count:,}"
            for name, count in sorted(lineup.shots.items(), key=lambda item: item[1])
        }
        by_count = grouped(how_many, how_many.__getitem__).items()
        counts = "; ".join(f"{count} for {listing(names, len(names))}" for count, names in by_count)
        yield (
            f"Shots are clips of the target that come with their labels: {counts}. Each seed draws them from "
            "the labelled adaptation clips, not by class and never from the fold that is tested."
            + " Ten or more measure a mix that is not stated, as results.csv shows."
            * bool(lineup.space.classes)
        )


def shots_in_ranking(findings: Findings) -> Iterator[str]:
    """So that no reader takes a system that had target labels for the best without them."""
    ranking = findings.ranking
    if not ranking["shots"].any():
        return
    sentences = ["Shots: a system that had labels of the target is ranked only among those with as many."]
    if ranking["shots"].all():
        sentences.append("No system without them is ranked.")
    later = ranking.drop_duplicates("shots").iloc[1:]
    if gaps := [
        f"with {shots:,}, {system} {described(findings.standing[system, findings.leader])}"
        for shots, system in zip(
            later["shots"], map(System, later["upstream"], later["strategy"]), strict=True
        )
    ]:
        sentences.append(f"The best of each, against {findings.leader}: {'; '.join(gaps)}.")
    yield " ".join(sentences)
