"""An exported model's README."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined
from tabulate import tabulate

from benchmark.contracts import EMOTION
from benchmark.corpora.mix import describe_mix
from benchmark.export.choice import Choice, Format
from benchmark.metrics import METRICS
from benchmark.recipe.strategies import describe_setting, settings_of
from benchmark.report.build import build_report
from benchmark.runs.record import CorpusRecord
from benchmark.support.escape import markdown_text
from benchmark.support.wording import unique


def model_card(facts: dict[str, Any], format: Format) -> str:
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["text"] = markdown_text
    template = files(__package__).joinpath("card.md.jinja").read_text("utf-8")
    return environment.from_string(template).render(facts, format=format)


def card_facts(choice: Choice) -> dict[str, Any]:
    """The export keeps them, so that `adapt` can write its card without the run."""
    run, trained = choice.run, choice.trained
    attributes = [name for name, rated in zip(run.attributes, trained.rated, strict=False) if rated]
    rated_classes = trained.rated[run.space.class_columns]
    classes = [name for name, rated in zip(run.classes, rated_classes, strict=True) if rated]
    same_cell = [row for row in run.trained if (row.source, row.corpus) == (trained.source, trained.corpus)]
    sources, folds = (
        [run.corpora[key] for key in choice.pairing.trained_on],
        len({row.fold for row in same_cell}),
    )
    fold = f"fold {trained.fold} of {folds}, counted from 0" if folds > 1 else ""
    return {
        "title": f"{_shown(trained.upstream)}, {_shown(trained.strategy)}",
        "outputs": {"attributes": run.attributes, "classes": run.classes},
        "attributes": attributes,
        "classes": classes,
        "mix": _mix(choice),
        "synthetic": any(source.synthetic for source in sources),
        "training": [*(["Training corpus", _corpus(source)] for source in sources), *_system(choice, fold)],
        "adapted_to": _adapted_to(choice, fold),
        "trust": [],
        "adaptable": bool(trained.summary),
        "metric": f"{METRICS[run.metric].name} ({METRICS[run.metric].meaning})",
        "per_speaker": choice.strategy.per_speaker,
        "seeds": unique(
            str(seed) for row in same_cell if row.entered == trained.entered for seed in row.heads
        ),
        "scores": _scores(choice, [*attributes, EMOTION] if classes else attributes),
    }


def _corpus(corpus: CorpusRecord) -> str:
    name, folder = _shown(corpus.corpus), "" if corpus.synthetic else _shown(corpus.path)
    name += f" ({folder})" if folder not in ("", name) else ""
    return f"{name}. Terms: {markdown_text(corpus.terms)}" if corpus.terms else name


def _system(choice: Choice, fold: str) -> list[list[str]]:
    upstream, trained, tuner = choice.upstream, choice.trained, choice.strategy.tuner
    release = _shown(choice.run.packages["ser-benchmark"])
    rows = {
        "Upstream": f"{_shown(upstream.upstream)}, {'fine-tuned' if trained.finetuned else 'frozen'}",
        "Tuner": _shown(tuner.tuner) if trained.finetuned and tuner else "",
        "Checkpoint": upstream.checkpoint
        and f"{_shown(upstream.checkpoint)}, revision {_shown(upstream.revision)}",
        "Audio": "As recorded, so pauses and level change the scores"
        if upstream.audio == "raw"
        else "The model itself cuts pauses and sets the level",
        "Downstream": f"{_shown(choice.strategy.downstream)}, seed {choice.seed}",
        "Chosen on source dev": markdown_text(_setting(choice)),
        "Held out": fold.capitalize() if trained.source == trained.corpus else "",
        "Made by": f"ser-benchmark {release}, recipe {_shown(choice.run.name)}",
    }
    return [[name, text] for name, text in rows.items() if text]


def _adapted_to(choice: Choice, fold: str) -> str:
    if not choice.trained.adapted:
        return ""
    key, shots = choice.trained.corpus, choice.strategy.shots
    labels = f"with the labels of {shots} of its labelled clips (shots)" if shots else "without its labels"
    terms = choice.run.corpora[key].terms
    return f"{_shown(key)}, {labels}{fold and f'; {fold}'}{terms and f'. Terms: {markdown_text(terms)}'}"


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


def _shown(value: object) -> str:
    return markdown_text(_without_folder(str(value)))


def _without_folder(name: str) -> str:
    """A card is made to be published, and a local path isn't."""
    return Path(name).name if Path(name).is_absolute() else name
