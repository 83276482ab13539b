"""What a run records for its leaderboard's legend, in sentences."""

from collections.abc import Sequence

from benchmark.plan.build import Part
from benchmark.plan.systems import Systems
from benchmark.plan.trials import Trial
from benchmark.recipe.finetune_settings import FinetuneSettings
from benchmark.recipe.schema import Recipe
from benchmark.store.entries import Store
from benchmark.support.wording import listing, unique
from benchmark.training.upstream.loop import DIVERGED


def stopped_early(parts: Sequence[Part], store: Store) -> list[str]:
    models = {model.key: model for part in parts if (model := part.train.extraction.model).finetuned}
    return [
        f"Fine-tuning of {model.name}{model.tuned_on} diverged in epoch {row['epoch']}, and its best earlier "
        f"epoch was kept. A lower `{model.tuning.rate_key}` may score higher."
        for model in models.values()
        if model.tuning and store.has(model.weights_entry)
        for row in store.read(model.weights_entry)
        if row["metric"] == DIVERGED
    ]


def own_rates(recipe: Recipe, systems: Systems) -> list[str]:
    """Where a rate that the recipe sets, perhaps by --set, was passed over for a tuner's."""
    default = FinetuneSettings().learning_rate
    rates = {model.name: recipe.finetuning_of(model.name).learning_rate for model in systems.models}
    notes = []
    for each in systems.strategies:
        if not each.spec.tuner or "learning_rate" in each.spec.tuner.settings:
            continue
        own = each.tuner_settings.get("learning_rate")
        if own and any(
            each.spec.runs_on(name) and rate not in (default, own) for name, rate in rates.items()
        ):
            notes.append(
                f"{each.name} was tuned at its tuner's own rate, {own:g}, and not at the recipe's. "
                f"`strategies.{each.name}.finetune.learning_rate` changes that."
            )
    return unique(notes)


def on_systems(systems: Systems, trials: list[Trial]) -> list[str]:
    names_by_remark: dict[str, list[str]] = {}
    for strategy in systems.strategies:
        runs = any(trial.suits(strategy) for trial in trials)
        remark = strategy.downstream.remark if runs else "not run, as no cell here has a target to adapt on."
        names_by_remark.setdefault(remark, []).append(strategy.name)
    notes = [f"{', '.join(unique(names))}: {remark}" for remark, names in names_by_remark.items() if remark]
    if on_target := [
        each.name
        for each in systems.strategies
        if each.tunes_on_target and any(trial.suits(each) for trial in trials)
    ]:
        notes.append(
            f"{', '.join(unique(on_target))}: the upstream itself was tuned on the target's unlabelled "
            "adaptation clips, once for each target and fold."
        )
    if any(strategy.uses_target for strategy in systems.strategies):
        alone = unique(trial.experiment.corpus for trial in trials if trial.adapt and not trial.adapt.clips)
        notes += [
            f"{corpus} has one speaker and so no clips to adapt on: no adapting strategy is tested there."
            for corpus in alone
        ]
    frozen = sorted(systems.untrainable)
    notes += [f"{name} has no parameters to fine-tune, so it is frozen throughout." for name in frozen]
    return notes


def unknown_mix(parts: Sequence[Part], systems: Systems) -> list[str]:
    wanting = {each.name for each in systems.strategies if each.downstream.uses_mix}
    adapted = (part for part in parts if part.train.target and part.train.train.space.classes)
    blind = [part for part in adapted if part.strategy in wanting and not part.mix(part.train.seeds[0])]
    if not blind:
        return []
    corpora, names = (
        listing(part.trial.experiment.corpus for part in blind),
        listing(part.strategy for part in blind),
    )
    return [
        f"No mix of classes is stated for {corpora}, so {names} adapted only cautiously, and probabilities "
        "take the classes to be equally common. A target's `mix`, such as `even` or `{neutral: 0.8}`, allows "
        "full adaptation and probabilities that fit. So do ten or more `shots`."
    ]
