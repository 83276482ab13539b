"""What a report says of the mixes of classes that its systems were told."""

from collections.abc import Iterator

from benchmark.corpora.mix import describe_mix
from benchmark.report.lineup import Lineup
from benchmark.runs.keys import System
from benchmark.support.grouping import grouped
from benchmark.support.wording import listing


def mix_told(lineup: Lineup, system: System, corpus: str) -> str:
    """Empty if none was stated."""
    record = lineup.origins[system].record
    if not record or system in lineup.ready_made or corpus not in record.corpora:
        return ""
    return describe_mix(mix) if (mix := record.corpora[corpus].mix) else ""


def describe_mixes(lineup: Lineup) -> Iterator[str]:
    """A sentence for each group of systems that were told the same."""

    def told(system: System) -> str:
        by_mix = grouped(lineup.corpora, lambda corpus: mix_told(lineup, system, corpus))
        return "; ".join(f"{mix} for {listing(own, len(own))}" for mix, own in by_mix.items() if mix)

    groups = grouped(lineup.origins, told)
    for mixes, systems in groups.items():
        if mixes:
            who = f", to {listing(map(str, systems), len(systems))} alone" if len(groups) > 1 else ""
            yield f"The mix of classes was stated{who}: {mixes}."
