"""Checks that a recipe's corpora are there, before anything slow is imported."""

from contextlib import suppress
from pathlib import Path

from benchmark.contracts.corpus import SOURCE
from benchmark.corpora.locate import MissingCorpora, locate_all
from benchmark.recipe.load import load_recipe
from benchmark.recipe.schema import Recipe
from benchmark.recipe.yaml_files import shipped
from benchmark.support.errors import UserError


def require_corpora(recipe: Recipe, data: Path) -> None:
    try:
        locate_all(recipe.corpora, data)
    except MissingCorpora as error:
        options = [f"benchmark run {name}" for name in runnable_recipes(data)]
        if SOURCE not in error.keys and len(error.keys) < len(recipe.targets):
            options.insert(
                0, "this recipe, with " + " ".join(f"--set targets.{key}=null" for key in error.keys)
            )
        raise UserError("\n  ".join([f"{error}\nWhat can be run now:", *options])) from None


def runnable_recipes(data: Path) -> list[str]:
    names = []
    for name, path in shipped().items():
        with suppress(UserError):
            locate_all(load_recipe(path).corpora, data)
            names.append(name)
    return names
