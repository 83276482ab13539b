"""The part of the answer that says what a gain came from: adaptation, pruning or fine-tuning."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from benchmark.report.causes import layers_read, pruning_of, reads_last_layer
from benchmark.report.comparison import Study
from benchmark.report.findings import Findings
from benchmark.report.formats.board import decimal
from benchmark.report.roles import regressors
from benchmark.scoring.summary import rankable_cells
from benchmark.scoring.testset import System
from benchmark.support.wording import counted, listing, unique

_MOST_CHANGES = 8  # spelt out in one clause of the answer


def credit_for_adaptation(findings: Findings) -> list[str]:
    """Only a strategy that differs from its baseline in nothing else shows that adaptation helped or hurt."""
    tests, study = findings.compared("adaptation"), findings.study
    if tests.empty:
        if any(role.adapts for role in study.roles.values()):
            return ["Adaptation: not tested, for want of scores with and without it on the same model."]
        return ["Adaptation: not tested; no strategy here is known to adapt."]
    isolated = tests["strategy"].map(lambda name: study.unadapted[name].isolates_adaptation)
    lines = []
    if isolated.any():
        lines.append(f"Adaptation {_changes(tests[isolated], 'helped', 'hurt')}")
    if not isolated.all():
        changes = _changes(tests[~isolated], "better", "worse")
        lines.append(
            " ".join([f"Adaptation mixed with other causes {changes}", *besides_adaptation(findings)])
        )
    return lines


def besides_adaptation(findings: Findings) -> list[str]:
    names_by_causes: dict[str, list[str]] = {}
    for name in unique(findings.compared("adaptation")["strategy"]):
        baseline, clauses = findings.study.unadapted[name], []
        if baseline.includes:
            clauses.append(f"includes {listing(baseline.includes)}")
        if baseline.may_include:
            clauses.append(f"may include {listing(baseline.may_include)} (the run doesn't record it)")
        if clauses:
            names_by_causes.setdefault(", and ".join(clauses), []).append(name)
    return [f"For {listing(names)} the change {causes}." for causes, names in names_by_causes.items()]


def _changes(tests: pd.DataFrame, better: str, worse: str) -> str:
    def where(outcome: str) -> str:
        rows = tests[tests["outcome"] == outcome]
        if len(rows) > _MOST_CHANGES:
            return f"{listing(rows['corpus'])} (for {len(rows)} of {len(tests)} pairs of strategy and target)"
        return listing(
            f"{corpus} ({', '.join(f'{r.strategy} {decimal(r.difference, True)}' for r in own.itertuples())})"
            for corpus, own in rows.groupby("corpus", sort=False)
        )

    parts = [f"{verb} on {where(how)}" for verb, how in ((better, "better"), (worse, "worse")) if where(how)]
    if undecided := where("not significant"):
        parts.append("no other change is significant" if parts else f"no significant effect on {undecided}")
    if untested := where("untested"):
        parts.append(f"untested on {untested}")
    against = tests.groupby("against_strategy", sort=False)["strategy"]
    pairs = "; ".join(f"{listing(own)} against {name}" for name, own in against)
    basis = f", {pairs}" if against.ngroups > 1 else f" against {listing(tests['against_strategy'])}"
    return f"(mean CCC{basis}): {'; '.join(parts)}."


def credit_for_pruning(findings: Findings) -> Iterator[str]:
    """For each upstream that has both frozen and fine-tuned scores, and lost blocks in between."""
    study = findings.study
    for upstream in study.upstreams:
        systems = [s for name in study.strategies if (s := System(upstream, name)) in study.origins]
        pruned = {system: pruning for system in systems if (pruning := pruning_of(system, study.origins))}
        frozen = [system for system in systems if system not in pruned]
        for pruning in dict.fromkeys(pruned.values()) if frozen else ():
            tuned = [system for system in pruned if pruned[system] == pruning]
            names, kept = listing(system.strategy for system in tuned), pruning.kept
            if pruning.of is None:
                yield (
                    f"Pruning: for {names}, {upstream} kept at most {counted(kept, 'block')}. The run "
                    "doesn't record how many it had, so a change from the frozen model may include pruning."
                )
            else:
                yield (
                    f"Pruning: for {names}, {upstream} kept {kept} of its {pruning.of} blocks, so a change "
                    f"from the frozen model is not fine-tuning's alone. {_split(findings, tuned, kept)}"
                )


def _split(findings: Findings, tuned: list[System], kept: int) -> str:
    """The change from L to LR, in two steps by way of a frozen regressor at LR's depth."""
    study, upstream = findings.study, tuned[0].upstream
    start, end = (System(upstream, study.baselines.get(finetune, "")) for finetune in (False, True))
    middle = _frozen_at(study, upstream, kept)
    if middle is None:
        return f"To tell the two apart, also run L with `layer: {kept}`, or on `keep_layers: {kept}`."
    scores = [
        {
            cell[2:]: findings.estimates[cell].value
            for cell in rankable_cells(findings.estimates)
            if cell.system == s
        }
        for s in (start, middle, end)
    ]
    table = pd.DataFrame(scores).dropna(axis="columns")
    if table.empty or end not in tuned or start == middle or not reads_last_layer(study.origins[end], end):
        return f"{' / '.join(middle)} is the frozen model at that depth."
    whole, cut, finetuned = table.mean(axis="columns")
    return (
        f"Of the {decimal(finetuned - whole, True)} in mean CCC from {start.strategy} to {end.strategy}, "
        f"{decimal(cut - whole, True)} comes with that depth alone ({' / '.join(middle)}) and "
        f"{decimal(finetuned - cut, True)} with fine-tuning."
    )


def _frozen_at(study: Study, upstream: str, layer: int) -> System | None:
    """A frozen regressor on that layer of the upstream, or of the same checkpoint under another name."""
    names = regressors(study.roles, finetune=False)
    weights = {
        system.upstream: _weights(run.about("upstreams", system.upstream))
        for system, run in study.origins.items()
    }
    twins = [name for name in study.upstreams if weights.get(name) and weights[name] == weights[upstream]]
    for system in (System(twin, name) for twin in (upstream, *twins) for name in names):
        if system in study.origins and layers_read(study.origins[system], system) == {layer}:
            return system
    return None


def _weights(about: dict[str, Any]) -> tuple | None:
    """What identifies an upstream, however deep."""
    if not about.get("revision"):
        return None
    options = {key: value for key, value in about.get("options", {}).items() if key != "keep_layers"}
    return about["upstream"], about["revision"], options
