"""The suite: its recipes, and which of their predictions make each cell of an entry."""

from collections.abc import Collection, Mapping
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from benchmark.audio import degradations
from benchmark.board.sums import Sums, surviving
from benchmark.board.tracks import TRACKS, Cell, Suite, TrackKey
from benchmark.contracts import ATTRIBUTES, EMOTION
from benchmark.contracts.labels import predicted, probability
from benchmark.corpora.listed import listed
from benchmark.corpora.spec import CorpusSpec
from benchmark.metrics import METRICS
from benchmark.plan import versions
from benchmark.plugins import registry
from benchmark.recipe.load import load_recipe
from benchmark.recipe.schema import Recipe
from benchmark.support.hashing import digest

if TYPE_CHECKING:
    from pandas import DataFrame

VERSION = 1  # raise it when a recipe, a list of clips or a cell changes
TOLERANCE = 0.06  # another copy of one corpus has moved a track by .045
REFERENCE = "one transformer block of width 768 in fp32"
FOLDER = Path(str(files("benchmark_recipes")))
LEFT_OUT, TARGETS, RATED = PARTS = "suite_left_out", "suite_targets", "suite_attributes"
UNADAPTED = "unadapted"


class Origin(NamedTuple):
    """Where a cell's predictions lie."""

    track: TrackKey
    part: str
    key: str  # of its corpus in that recipe
    label: str = EMOTION
    unadapted: bool = False  # and otherwise of the entry's strategy
    clean: str = ""  # the corpus whose answers must survive


def _both(track: TrackKey, part: str, *keys: str) -> dict[str, Origin]:
    ways = {"adapted": False, "unadapted": True}
    return {f"{key}, {way}": Origin(track, part, key, unadapted=ways[way]) for key in keys for way in ways}


CELLS = {
    **_both("new_corpus", LEFT_OUT, "emodb", "ravdess", "nemo", "emotale"),
    **_both("new_corpus", TARGETS, "tess", "crema_d", "ased"),
    **{key: Origin("everyday", TARGETS, key) for key in ("crema_d as heard", "ased mostly neutral")},
    **{
        f"{key}, {name}": Origin("attributes", RATED, key, name)
        for key in ("danish", "tape")
        for name in ATTRIBUTES
    },
    **{
        f"ased, {key}": Origin("stability", TARGETS, key, clean="ased")
        for key in ("pauses", "hiss", "telephone")
    },
    **_both("urdu", TARGETS, "urdu"),
}


def part_of(part: str, **keys: Any) -> dict[str, Any]:
    """One of its recipes, with other values for some keys."""
    return {"extends": str(FOLDER / f"{part}.yaml"), "name": part, **keys}


def corpora() -> dict[str, CorpusSpec]:
    """By reader."""
    specs = load_recipe(part_of(TARGETS)).corpus_specs
    return {key: spec for key, spec in specs.items() if key == spec.corpus}


def without(recipe: Recipe, lacks: Collection[str]) -> Recipe | None:
    """With another source a cell would be another experiment, so a recipe that lacks one is not run."""
    design = recipe.design
    if any(spec.corpus in lacks for spec in [*design.sources.values(), *design.corpora.values()]):
        return None
    targets = {key: spec for key, spec in recipe.targets.items() if spec.corpus not in lacks}
    return recipe.model_copy(update={"targets": targets}) if targets or recipe.corpora else None


def cells_of(recipes: Mapping[str, Recipe]) -> dict[str, Origin]:
    return {
        name: cell
        for name, cell in CELLS.items()
        if cell.part in recipes and cell.key in recipes[cell.part].corpus_specs
    }


def sums_of(cell: Origin, recipe: Recipe, predictions: "DataFrame") -> Sums:
    strategy = UNADAPTED if cell.unadapted else recipe.strategies[0].name
    metric, answer = TRACKS[cell.track].metric, predicted(cell.label)
    rows = predictions[predictions["strategy"] == strategy].copy()
    if cell.label == EMOTION:
        for column in EMOTION, answer:
            rows[column] = rows[column].map({name: number for number, name in enumerate(recipe.classes)})
        if not METRICS[metric].ignores_mix:  # the run's own answers suit UAR, and divide the mix out again
            likeliest = rows[[*map(probability, recipe.classes)]].to_numpy().argmax(axis=1)
            rows[answer] = rows[answer].mask(rows[answer].notna(), likeliest)

    def by_seed(key: str, column: str) -> "DataFrame":
        return rows[rows["corpus"] == key].pivot(index="seed", columns="id", values=column)

    answers = by_seed(cell.key, answer).to_numpy(float)
    if cell.clean:
        answers = surviving(by_seed(cell.clean, answer).to_numpy(float), answers)
    labels, speakers = by_seed(cell.key, cell.label).to_numpy(float), by_seed(cell.key, "speaker").to_numpy()
    return Sums.of(metric, labels[0], answers, speakers[0], len(recipe.classes))


def described(sums: Mapping[str, Sums]) -> Suite:
    """What cells.json holds, from any system's sums."""
    recipes, cells = {part: load_recipe(part_of(part)) for part in PARTS}, {}
    for name, own in sums.items():
        cell = CELLS[name]
        spec = recipes[cell.part].corpus_specs[cell.key]
        mix = spec.mix or ""
        if isinstance(mix, dict):
            mix = ", ".join(f"{share:.0%} {emotion}" for emotion, share in mix.items())
        cells[name] = Cell.of(cell.track, spec.corpus, own, mix)
    return Suite(version=VERSION, corpora=[*corpora()], tolerance=TOLERANCE, reference=REFERENCE, cells=cells)


def deciding_versions() -> dict[str, int | str]:
    """Of what decides every entry's numbers, apart from its own plugins."""
    return {
        "recipes and clips": _contents(),
        "cells": 1,  # of `sums_of`, and of how a corpus is split
        "degradations": degradations.VERSION,
        "speech": versions.SPEECH,
        "extraction": versions.EXTRACTION,
        "training": versions.TRAINING,
        "prediction": versions.PREDICTION,
        "auto": registry.code_of("downstream", "auto"),
    }


def _contents() -> str:
    """A hash that no comment, description or folder changes."""
    contents = []
    for part in PARTS:
        recipe = load_recipe(part_of(part))
        specs = {
            key: [
                spec.model_dump(exclude={"clip_list"}, exclude_unset=True),
                spec.clip_list and [*listed(spec.clip_list)],
            ]
            for key, spec in recipe.corpus_specs.items()
        }
        shared = recipe.model_dump(include={"attributes", "classes", "metric", "audio", "seeds", "protocols"})
        contents.append([specs, shared, [strategy.options for strategy in recipe.strategies]])
    return digest(contents)[:12]
