"""Runs the suite for one entrant, and writes its entry."""

import re
import sys
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from rich.prompt import Confirm

from benchmark.board import suite
from benchmark.board.cost import measure_cost
from benchmark.board.entrant import Entrant, portable
from benchmark.board.entry import Entry, parse_entry
from benchmark.board.tracks import TRACKS, shipped_suite
from benchmark.corpora.locate import location, reader_of
from benchmark.corpora.study import load_study
from benchmark.corpora.tables.names import plain_name
from benchmark.features.arithmetic import Precision
from benchmark.plan import versions
from benchmark.plan.steps.step import Machine
from benchmark.plan.systems import Systems, resolve_systems
from benchmark.recipe.schema import Recipe
from benchmark.runner.cluster.settings import Cluster
from benchmark.runner.download import download_corpora, megabytes_of
from benchmark.runner.execute import session
from benchmark.runner.run import Computed, compute
from benchmark.store.entries import Store, again_if_damaged
from benchmark.support.errors import Problems, UserError
from benchmark.support.files import is_taken, output_file
from benchmark.support.hashing import digest
from benchmark.support.progress import console, note
from benchmark.support.wording import counted, listing, unique
from benchmark.version import __version__


def write_entry(entrant: Entrant, data: Path, out: Path | None, device: str, download: bool | None) -> Path:
    out = out or Path(re.sub(r"^\W|[^\w.+-]+", "_", entrant.name) + ".json")
    with output_file(out, ".json") as file:
        text = make_entry(entrant, data, device, download).to_json().encode()
        parse_entry(text, shipped_suite(), "What the suite gave")
        file.write_bytes(text)
    return out


def make_entry(entrant: Entrant, data: Path, device: str, download: bool | None) -> Entry:
    recipes = entrant.recipes()
    with session() as store:
        machine = Machine.here(store, device, entrant.precision)
        systems = again_if_damaged(lambda: _checked_systems(recipes[suite.TARGETS], store))
        lacks = _obtain(data, download)
        recipes = _possible(recipes, lacks, data)
        strategy = systems.strategies[0]
        stochastic = bool(strategy.tuner) or not strategy.downstream.deterministic
        if not stochastic:
            recipes = {
                part: each.model_copy(update={"seeds": each.seeds[:1]}) for part, each in recipes.items()
            }
        done = _run(recipes, data, machine)
        results = done[suite.RATED].results  # which needs only one corpus, and that all the parts need
        heads = {head.strategy: head for head in results.trained}
        precision = Precision(**store.read(heads[suite.UNADAPTED].precision))
        cost = measure_cost(systems.models[0].shared(store, machine.device), precision, machine)
    upstream, recorded = results.upstreams[entrant.name], results.recipe
    readers = {plain_name(name): name for name in suite.corpora()}
    seen = recorded["upstreams"][0]["trained_on"]
    tuning: dict[str, int | str] = (
        {"tuner": strategy.tuner.code, "finetuning": versions.FINETUNING} if strategy.tuner else {}
    )
    return Entry(
        suite=suite.VERSION,
        name=entrant.name,
        command=entrant.command(recorded),
        upstream=portable(upstream.upstream),
        checkpoint=portable(upstream.checkpoint),
        revision=upstream.revision,
        plugin=systems.models[0].plugin.code,
        strategy=entrant.strategy_name(recorded),
        options=_options(systems, upstream.finetune),
        stochastic=stochastic,
        finetuned=heads[strategy.name].finetuned,
        trained_on=seen and [readers.get(plain_name(name), name) for name in seen],
        lacks=lacks,
        versions={**suite.deciding_versions(), "strategy": strategy.plugin.code, **tuning},
        release=__version__,
        precision=str(precision),
        cost=cost,
        cells={
            name: suite.sums_of(cell, recipes[cell.part], done[cell.part].predictions)
            for name, cell in suite.cells_of(recipes).items()
        },
    )


def _checked_systems(recipe: Recipe, store: Store) -> Systems:
    systems = resolve_systems(recipe, store, load_weights=True)
    _refuse(systems.broken)
    for tuning, _ in systems.by_tuning(recipe, recipe.upstreams[0].name):
        if tuning and tuning.settings.seed is not None:
            raise UserError(
                "finetune.seed: in an entry, each of the suite's seeds fine-tunes anew. Remove it."
            )
    return systems


def _options(systems: Systems, finetune: object) -> str:
    """A hash, in which a path counts by its content."""
    upstream = {
        name: value for name, value in systems.models[0].plugin.contents.items() if name != "checkpoint"
    }
    strategies = [
        [each.plugin.identity(), each.tuner and [each.tuner.identity(), finetune, each.tuner_settings]]
        for each in systems.strategies
    ]
    return digest(upstream, strategies)[:12]


def _obtain(data: Path, download: bool | None) -> list[str]:
    """Gives the corpora that can't be had."""
    specs = suite.corpora()

    def absent() -> list[str]:
        return [
            key for key, spec in specs.items() if not is_taken(location(spec, reader_of(spec, key), data))
        ]

    if (wanted := absent()) and download is None and sys.stdin and sys.stdin.isatty():
        size = sum(megabytes_of(specs[key], reader_of(specs[key], key)) for key in wanted)
        note(f"{data} lacks {listing(wanted, len(wanted))}.")
        download = Confirm.ask(
            f"Download about {size:,} MB from their makers?", console=console, default=True
        )
    if wanted and download:
        download_corpora([specs[key] for key in wanted], data, problems := Problems())
        for problem in problems:
            note(problem)
    return absent()


def _possible(recipes: Mapping[str, Recipe], lacks: Collection[str], data: Path) -> dict[str, Recipe]:
    possible = {part: own for part, recipe in recipes.items() if (own := suite.without(recipe, lacks))}
    missing = f"{data} lacks {listing(lacks, len(lacks))}."
    remedy = "Name the corpora's folder with --data, or get them with --download."
    if not possible:
        raise UserError(f"{missing} No part of the suite can be run. {remedy}")
    if lacks:
        kept = suite.cells_of(possible)
        tracks = unique(TRACKS[cell.track].title for name, cell in suite.CELLS.items() if name not in kept)
        lost = counted(len(suite.CELLS) - len(kept), "cell")
        note(f"{missing} {remedy}\nThe entry will be partial, without {lost} of: {listing(tracks)}.")
    return possible


def _run(recipes: Mapping[str, Recipe], data: Path, machine: Machine) -> dict[str, Computed]:
    studies, done = {part: load_study(recipe.design, data) for part, recipe in recipes.items()}, {}
    for number, (part, recipe) in enumerate(recipes.items(), 1):
        note(f"Part {number} of {len(recipes)}: {part}")
        arguments = recipe, studies[part], machine.store, None, machine.device_name, Cluster()
        done[part] = again_if_damaged(partial(compute, *arguments))
        _refuse({failure.step: failure.error for failure in done[part].execution.failures})
    return done


def _refuse(failures: Mapping[str, str]) -> None:
    """An entry without the cells on which it failed would look better than it is."""
    if failures:
        step, cause = next(iter(failures.items()))
        raise UserError(f"No entry was written, since {step} failed: {cause}")
