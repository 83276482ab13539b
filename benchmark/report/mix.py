"""What a report says of the mixes of classes that its systems were given."""

from collections.abc import Iterator

import numpy as np

from benchmark.corpora.mix import describe_mix
from benchmark.report.lineup import Lineup
from benchmark.runs.keys import System, Transfer
from benchmark.support.wording import listing


def mix_given(lineup: Lineup, system: System, transfer: Transfer) -> str:
    """The stated one, or else the mean of those that its shots measured. Empty if it had none."""
    for run, record in lineup.runs.items():
        if stated := run.stated_mix(system, transfer):
            return describe_mix(stated)
        rows = (row for row in run.trained.get(system, ()) if row.transfer == transfer)
        if measured := [mix for row in rows for mix in row.mixes.values()]:
            return f"by shots: {describe_mix(dict(zip(record.classes, np.mean(measured, 0), strict=True)))}"
    return ""


def describe_mixes(lineup: Lineup) -> Iterator[str]:
    """A sentence for each mix that was stated, with the systems that had it unless all did."""
    told: dict[str, list[tuple[System, Transfer]]] = {}
    for run in lineup.runs:
        for cell in run.seeds:
            if stated := run.stated_mix(*cell):
                told.setdefault(describe_mix(stated), []).append(cell)
    for mix, own in told.items():
        systems, corpora = {system for system, _ in own}, {transfer.corpus for _, transfer in own}
        where = listing(filter(corpora.__contains__, lineup.corpora), len(corpora))
        tested = {system for corpus in corpora for system, _ in lineup.sets[corpus].predictions}
        who = "" if systems >= tested else f", to {listing(map(str, sorted(systems)), len(systems))} alone"
        yield f"The mix of classes was stated for {where}{who}: {mix}."
