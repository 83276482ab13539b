"""What an adapting strategy is fairly set against, and what else a gain over that includes."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from benchmark.report.differences import Settings, differences, options, recorded, tuner_of
from benchmark.report.inputs import Inputs
from benchmark.report.paper import OPTIONS
from benchmark.runs.keys import System, Transfer
from benchmark.runs.load import PAPER_STRATEGIES
from benchmark.runs.record import StrategyRecord
from benchmark.support.wording import unique

# The plugins that are known to be another plus adaptation, and nothing more.
_UNADAPTED_DOWNSTREAM = dict.fromkeys(("ada", "dal", "coral", "mmd", "standardise"), "regressor")
_UNADAPTED_TUNER = {"adversarial": "full"}

_CAUSES = {
    "downstream": "another downstream",
    "tuner": "another tuner",
    "layer": "the choice of layers",
    "trains_on_dev": "training on the source's dev split",
    "augments": "augmented audio",
    "shots": "labelled clips of the target",
    "per_speaker": "each speaker's own baseline",
    "mix": "a stated mix of classes",
}


class Baseline(NamedTuple):
    strategy: str
    includes: list[str]  # what a gain over it comes from, besides adaptation


def plain_regressors(inputs: Inputs) -> dict[bool, str]:
    """On frozen (False) and fine-tuned (True) features: L and LR, by any name."""
    found, strategies = dict[bool, str](), inputs.known_strategies
    for name in sorted(strategies, key=lambda name: name not in PAPER_STRATEGIES):
        each = strategies[name]
        if (
            each.downstream == "regressor"
            and tuner_of(each) in ("", "full")
            and not (each.shots or each.adapts or each.per_speaker)
        ):
            found.setdefault(each.finetune, name)
    return dict(sorted(found.items()))


def baselines(inputs: Inputs) -> dict[str, Baseline]:
    """For each strategy that adapts, the one that differs least from it in all else."""
    found, known = {}, inputs.known_strategies
    for name, ours in known.items():
        candidates = [
            other for other, theirs in known.items() if ours.adapts and _could_be_baseline(theirs, ours)
        ]
        candidates.sort(key=lambda other: (bool(known[other].adapts), other not in PAPER_STRATEGIES))
        if fair := [baseline for other in candidates if (baseline := _against(inputs, name, other))]:
            found[name] = min(fair, key=lambda baseline: len(baseline.includes))
    return found


def _could_be_baseline(theirs: StrategyRecord, ours: StrategyRecord) -> bool:
    if theirs.shots or theirs.finetune != ours.finetune:
        return False
    if theirs.adapts:
        return theirs.downstream == ours.downstream and _aligns(ours) and not _aligns(theirs)
    return theirs.downstream in ("regressor", ours.downstream)


def _aligns(strategy: StrategyRecord) -> bool:
    return (strategy.options or {}).get("align", "none") != "none"


def _against(inputs: Inputs, strategy: str, other: str) -> Baseline | None:
    """None unless they share their upstreams' weights, or it is the tuner that adapts."""
    pairs = [
        (system, base)
        for system in inputs.origins
        if system.strategy == strategy and (base := system._replace(strategy=other)) in inputs.origins
    ]
    tuner = inputs.known_strategies[strategy].tuner
    models = ([inputs.origins[system].models(system) for system in pair] for pair in pairs)
    if not pairs or (not (tuner and tuner.adapts) and any(differences(*each) for each in models)):
        return None
    return Baseline(other, unique(cause for pair in pairs for cause in _besides_adapting(inputs, *pair)))


def _besides_adapting(inputs: Inputs, system: System, base: System) -> list[str]:
    ours, theirs = (inputs.known_strategies[each.strategy] for each in (system, base))
    found = differences(_settings(inputs, system), _settings(inputs, base))
    if _UNADAPTED_TUNER.get(tuner_of(ours)) == tuner_of(theirs):
        del found["tuner"]
    if not _aligns(theirs):
        found.pop("align", None)
    found.pop("adapt", None)  # the switch itself
    if (
        _UNADAPTED_DOWNSTREAM.get(ours.downstream) == theirs.downstream
        and (ours.options or {}).get("strength") != 0
    ):
        del found["downstream"]
    if ours.downstream != theirs.downstream:
        # A method's defaults are part of it, and so are the values that the paper gives it.
        published = differences(OPTIONS.get(ours.downstream, {}), OPTIONS.get(theirs.downstream, {}))
        chosen = {"layer", *_chosen(inputs, system), *_chosen(inputs, base)}
        for key in found.keys() & (ours.options or {}).keys():
            if key not in chosen or found[key] == published.get(key):
                del found[key]
    # The layers that were really read count, and not the rule that chose them.
    read = [_layers_read(inputs, each) for each in (system, base)]
    if read[0].keys() & read[1].keys():
        found.pop("layer", None)
    keys = [*found, "layer"] if differences(*read) else [*found]
    keys += ["mix"] if differences(_mixes(inputs, system), _mixes(inputs, base)) else []
    return [_CAUSES.get(key, f"another setting of `{key}`") for key in keys]


def _settings(inputs: Inputs, system: System) -> Settings:
    strategy = inputs.known_strategies[system.strategy]
    return options(inputs.origins[system], system) | recorded(
        downstream=(strategy.downstream, strategy.code),
        tuner=tuner_of(strategy),
        layer=strategy.layer_choice,
        trains_on_dev=strategy.trains_on_dev,
        augments=bool(strategy.augments),
        shots=strategy.shots,
        per_speaker=strategy.per_speaker,
    )


def _chosen(inputs: Inputs, system: System) -> set[str]:
    """The options that its recipe sets or sweeps."""
    if (record := inputs.origins[system].record) is None:
        return set()
    entry = record.in_recipe("strategies", system.strategy)
    return {*entry, *(entry.get("sweep") or {}), *(record.recipe.get("heads") or {})}


def _mixes(inputs: Inputs, system: System) -> dict[Transfer, dict[str, float]]:
    return {
        transfer: run.stated_mix(system, transfer)
        for run in inputs.runs
        for entered, transfer in run.seeds
        if entered == system
    }


def _layers_read(inputs: Inputs, system: System) -> dict[Transfer, set[int]]:
    """A method may choose other layers for each source and target."""
    read: dict[Transfer, set[int]] = {}
    for row in (row for run in inputs.runs for row in run.trained.get(system, ())):
        if row.layers_read is not None:
            read.setdefault(row.transfer, set()).update(row.layers_read)
    return read


class Pruning(NamedTuple):
    """In transformer blocks."""

    kept: int
    of: int


def pruned(inputs: Inputs) -> dict[System, Pruning]:
    """The systems whose model lost blocks before it was fine-tuned."""
    found, records = {}, inputs.runs.values()
    for system, run in inputs.origins.items():
        kept = next((row.layers for row in run.trained.get(system, ()) if row.finetuned), None)
        # The one layer that a pooling tuner leaves says nothing of its blocks.
        if kept and not ((tuner := inputs.known_strategies[system.strategy].tuner) and tuner.pools):
            name = system.upstream
            whole = max(record.frozen_layers(name) or 0 for record in records if name in record.upstreams)
            if kept < whole:
                found[system] = Pruning(kept - 1, whole - 1)
    return found


def includes(inputs: Inputs, tests: Iterable[dict], unadapted: Mapping[str, Baseline]) -> list[str]:
    """For each row of comparisons.csv, what its difference comes from besides the thing that is tested."""
    blocks = pruned(inputs)

    def causes(test: dict) -> list[str]:
        if test["kind"] == "adaptation":
            return unadapted[test["strategy"]].includes
        a, b = (
            System(test["upstream"], test["strategy"]),
            System(test["against_upstream"], test["against_strategy"]),
        )
        differs = {
            _CAUSES["shots"]: inputs.shots.get(a.strategy) != inputs.shots.get(b.strategy),
            "pruning": a.upstream == b.upstream and blocks.get(a) != blocks.get(b),
        }
        return [cause for cause in differs if differs[cause]]

    return ["; ".join(causes(test)) for test in tests]
