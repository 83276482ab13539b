"""Patterns in the data that more often come from a mistake in the set-up than from the systems."""

from collections.abc import Iterator

import numpy as np

from benchmark.contracts.corpus import SOURCE
from benchmark.report.causes import reads_last_layer
from benchmark.report.comparison import Study
from benchmark.report.findings import Findings
from benchmark.report.formats.board import decimal
from benchmark.runs.inputs import Input
from benchmark.runs.recorded import read_training, scores_by_layer
from benchmark.scoring.diagnostics import diagnostics
from benchmark.scoring.scales import narrow_ratings, off_scale, rating_ranges
from benchmark.scoring.scores import defined, grouped
from benchmark.scoring.testset import System
from benchmark.support.wording import listing

_WEAKEST_REVERSAL = 0.1  # Pearson's r; a system that learnt nothing is as often below 0 as above
_FAR_WORSE = 0.15  # in CCC on the source's dev split


def likely_mistakes(findings: Findings) -> list[str]:
    study = findings.study
    found = [*_reversed_labels(findings), *_unused_scale(study), *_off_scale(study), *_poor_last_layer(study)]
    return [f"Likely mistake: {sentence}" for sentence in dict.fromkeys(found)]


def _reversed_labels(findings: Findings) -> Iterator[str]:
    for (corpus, attribute), cells in grouped(defined(findings.estimates), lambda cell: cell[2:]).items():
        # CCC has the sign of the correlation, and is 0 for a constant prediction.
        if any(findings.estimates[cell].value > 0 for cell in cells):
            continue
        correlation = diagnostics(findings.study.sets, cells)[0]["pearson"].mean()
        chance = 2 / np.sqrt(findings.estimates[cells[0]].sizes.sum())
        if correlation < -max(_WEAKEST_REVERSAL, chance):
            suspects = "its test clips" if corpus == SOURCE else f"{corpus} or in the source"
            yield (
                f"{attribute} on {corpus} correlates negatively with every system's predictions (mean r "
                f"{decimal(correlation)}). Check whether its scale is reversed in {suspects}."
            )


def _unused_scale(study: Study) -> Iterator[str]:
    used = {corpus: rating_ranges(scored.labels) for corpus, scored in study.sets.items()}
    for run in study.runs:  # the source may have no test split, and has more ratings outside it
        used[SOURCE] = run.about("corpora", SOURCE).get("rating_ranges") or used.get(SOURCE, {})
    for corpus in sorted(used):
        if ranges := narrow_ratings(used[corpus]):
            spans = listing(
                f"{name} {decimal(low)} to {decimal(high)}" for name, (low, high) in ranges.items()
            )
            yield (
                f"the ratings of {corpus} leave much of the declared scale unused (on 0..1, {spans}). "
                "Check that `scale` gives the lowest and highest rating that a rater could choose."
            )


def _off_scale(study: Study) -> Iterator[str]:
    for system in study.origins:
        for corpus, scored in study.sets.items():
            if system in scored.predictions and (mismatch := off_scale(scored, system)):
                yield f"{' / '.join(system)} is on another scale than the labels of {corpus}: {mismatch}."
                break


def _poor_last_layer(study: Study) -> Iterator[str]:
    profiles = {name: own for run in study.runs for name, own in _layer_profiles(run).items()}
    for upstream, (scores, where) in profiles.items():
        best, last = int(np.argmax(scores)), len(scores) - 1
        readers = [
            system.strategy
            for system, run in study.origins.items()
            if system.upstream == upstream and _is_frozen(system, study) and reads_last_layer(run, system)
        ]
        if readers and scores[best] - scores[last] > _FAR_WORSE:
            yield (
                f"the last layer of {upstream}, read by {listing(readers)}, is far worse than layer {best} "
                f"on {where} (CCC {decimal(scores[last])} against {decimal(scores[best])}). Give the "
                "strategy `layer: auto`, or keep fewer layers."
            )


def _is_frozen(system: System, study: Study) -> bool:
    return system.strategy in study.roles and not study.roles[system.strategy].finetune


def _layer_profiles(run: Input) -> dict[str, tuple[list[float], str]]:
    """Each frozen upstream's CCC by layer, from run.json or else training.csv, and what it was scored on."""
    upstreams = run.section("upstreams")
    probed = {
        name: (scores, "source dev")
        for name, about in upstreams.items()
        if (scores := about.get("dev_ccc_by_layer"))
    }
    # Reading training.csv takes time, and these are the methods known to score every layer.
    scorers = [
        name
        for name, about in run.section("strategies").items()
        if "auto" in (about.get("downstream"), about.get("options", {}).get("layer"))
        and not about.get("finetune")
    ]
    if probed or not scorers:
        return probed
    rows = scores_by_layer(read_training([run]))
    return {
        upstream: (own.groupby("layer")["value"].mean().tolist(), "held-out source speakers")
        for upstream, own in rows[rows["strategy"].isin(scorers)].groupby("upstream", sort=False)
    }
