"""An exported model's README."""

from importlib.resources import files
from pathlib import Path

import pandas as pd
from jinja2 import Environment, StrictUndefined
from tabulate import tabulate

from benchmark.contracts import EMOTION
from benchmark.corpora.mix import describe_mix
from benchmark.export.choice import Choice, Format
from benchmark.metrics import METRICS
from benchmark.recipe.strategies import describe_setting, settings_of
from benchmark.report.build import build_report
from benchmark.support.escape import markdown_text
from benchmark.support.wording import unique


def model_card(choice: Choice, format: Format) -> str:
    run, trained = choice.run, choice.trained
    attributes = [name for name, rated in zip(run.attributes, trained.rated, strict=False) if rated]
    rated_classes = trained.rated[run.space.class_columns]
    classes = [name for name, rated in zip(run.classes, rated_classes, strict=True) if rated]
    same_cell = [row for row in run.trained if (row.source, row.corpus) == (trained.source, trained.corpus)]
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["text"] = lambda value: markdown_text(_without_folder(str(value)))
    return environment.from_string(files(__package__).joinpath("card.md.jinja").read_text("utf-8")).render(
        choice=choice,
        format=format,
        trained=trained,
        sources=[run.corpora[key] for key in choice.pairing.trained_on],
        setting=_setting(choice),
        attributes=attributes,
        classes=classes,
        mix=_mix(choice),
        metric=METRICS[run.metric],
        folds=len({row.fold for row in same_cell}),
        seeds=unique(str(seed) for row in same_cell if row.entered == trained.entered for seed in row.heads),
        scores=_scores(choice, [*attributes, EMOTION] if classes else attributes),
    )


def _mix(choice: Choice) -> str:
    """Empty if it was neither stated nor measured."""
    mix = choice.trained.mixes.get(choice.seed)
    return describe_mix(dict(zip(choice.run.classes, mix, strict=True))) if mix else ""


def _setting(choice: Choice) -> str:
    """The one that its sweep chose. Empty if it had none."""
    sweep = choice.run.in_recipe("strategies", choice.trained.strategy).get("sweep") or {}
    chosen = settings_of(sweep)[choice.trained.setting_number]
    return describe_setting({key: _without_folder(str(value)) for key, value in chosen.items()})


def _scores(choice: Choice, scored: list[str]) -> str:
    """On each corpus that this very model was tested on."""
    run, trained = choice.run, choice.trained
    results = build_report([choice.folder]).results
    for column in "upstream", "strategy", "source":
        results = results[results[column] == getattr(trained, column)]
    tested = {row.corpus for row in run.trained if row.system == trained.system}
    rows = []
    for key, own in results[results["corpus"].isin(tested)].groupby("corpus", sort=False, observed=True):
        values = dict(zip(own["attribute"], own["score"], strict=True))
        synthetic = any(run.corpora[each].synthetic for each in (key, *choice.pairing.trained_on))
        printed = {name: "undefined" if pd.isna(value) else f"{value:.3f}" for name, value in values.items()}
        cells = [printed.get(name, "-") for name in scored]
        rows.append([markdown_text(f"{key} (synthetic)" if synthetic else key), *cells])
    return tabulate(rows, ["test set", *map(markdown_text, scored)], tablefmt="github", disable_numparse=True)


def _without_folder(name: str) -> str:
    """A card is made to be published, and a local path isn't."""
    return Path(name).name if Path(name).is_absolute() else name
