"""Gets the corpora and checkpoints that runs will need."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path

from benchmark.contracts.corpus import Reader
from benchmark.corpora.locate import can_download, hosted_clips, location, reader_of
from benchmark.corpora.readers.archive import fetch_archive
from benchmark.corpora.readers.repository import fetch_clips
from benchmark.corpora.spec import CorpusSpec
from benchmark.plugins import registry
from benchmark.recipe.load import RecipeSource, load_recipe
from benchmark.recipe.overrides import Overrides
from benchmark.recipe.schema import ModelSpec, Recipe, UpstreamSpec
from benchmark.recipe.spelling import check_options
from benchmark.recipe.yaml_files import shipped
from benchmark.report.references import in_words
from benchmark.support.errors import Problems, UserError, suggest
from benchmark.support.files import is_taken
from benchmark.support.progress import note
from benchmark.support.source import located


def download_all(names: Sequence[RecipeSource], data: Path, overrides: Overrides | None) -> list[Path]:
    """Gets all that it can, and then raises one error for the rest."""
    (specs, recipes), problems = _wanted(names, overrides), Problems()
    folders = download_corpora(specs, data, problems)
    for recipe in recipes:
        for upstream in recipe.upstreams:
            _get_checkpoint(f"upstreams.{upstream.name}", upstream, problems)
        for model in recipe.models:
            _get_checkpoint(f"models.{model.name}", model, problems)
    problems.refuse()
    return folders


def download_corpora(specs: Sequence[CorpusSpec], data: Path, problems: Problems) -> list[Path]:
    readers = [(spec, reader_of(spec, spec.corpus)) for spec in specs]
    corpora = {
        location(spec, reader, data): (spec, reader) for spec, reader in readers if not reader.synthetic
    }
    missing = [each for folder, each in corpora.items() if not is_taken(folder) and can_download(*each)]
    _announce([(spec.corpus, megabytes_of(spec, reader)) for spec, reader in missing])
    for folder, (spec, reader) in corpora.items():
        note(spec.corpus)
        for heading, text in (
            ("Terms", reader.terms),
            ("Please cite", reader.citation or in_words(spec.corpus)),
        ):
            if text:
                note(f"  {heading}: {text}")
        if is_taken(folder):
            note(f"  {folder} is there already, and was left as it is.")
        elif reader.repository and (clips := hosted_clips(spec, reader)):
            try:
                fetch_clips(reader.repository, clips, folder)
                note(f"  Its listed clips are checked, and lie in {folder}.")
            except (UserError, OSError) as error:
                remedy = f"Try again to go on from there, or put all of it at {data / spec.corpus}."
                problems.add(f"{spec.corpus}: {error} {remedy} {reader.obtain}")
        elif not reader.archive:
            problems.add(f"{spec.corpus} can't be downloaded. Put it at {folder}. {reader.obtain}".strip())
        else:
            try:
                fetch_archive(reader.archive, folder)
                note(f"  Checked, and unpacked into {folder}.")
            except (UserError, OSError) as error:
                remedy = f"Try again, or get it from {reader.archive.page} and unpack it into {folder}."
                problems.add(f"{spec.corpus}: {error} {remedy}")
    return list(corpora)


def megabytes_of(spec: CorpusSpec, reader: Reader) -> int:
    if reader.repository and (clips := hosted_clips(spec, reader)):
        return ceil(sum(file.size for file in (*clips.values(), *reader.repository.tables.values())) / 1e6)
    return reader.archive.megabytes if reader.archive else 0


def _announce(megabytes: Sequence[tuple[str, int]]) -> None:
    total = sum(size for _, size in megabytes)
    parts = [f"about {total:,} MB"] if total else []
    parts += [f"{name}, whose size is not known" for name, size in megabytes if not size]
    if parts:
        note(f"To download: {', and '.join(parts)}.")


def _wanted(
    names: Sequence[RecipeSource], overrides: Overrides | None
) -> tuple[list[CorpusSpec], list[Recipe]]:
    specs, recipes, readers = [], [], registry.installed("corpus")
    for name in names:
        if isinstance(name, str) and name in readers:
            specs.append(CorpusSpec(corpus=name))
        elif isinstance(name, str) and name not in shipped() and not Path(name).expanduser().is_file():
            raise UserError(f"'{name}' is no corpus, recipe or file. {suggest(name, [*readers, *shipped()])}")
        else:
            recipe = load_recipe(name, overrides)
            check_options(recipe)
            recipes.append(recipe)
            specs += recipe.corpus_specs.values()
    if overrides and not recipes:
        raise UserError("--set changes a recipe, and none is named.")
    return specs, recipes


def _get_checkpoint(key: str, spec: UpstreamSpec | ModelSpec, problems: Problems) -> None:
    # These import torch, which corpora don't need.
    from benchmark.plan.ready_made import plugin_of
    from benchmark.plugins.plugin import Plugin

    try:
        if isinstance(spec, ModelSpec):
            plugin_of(spec).download()
        else:
            Plugin.resolve("upstream", spec.upstream, spec.options, key).download()
        note(f"{key} is ready.")
    except Exception as error:
        problems.add(f"{key}: {located(error).removeprefix(f'{key}: ')}")
