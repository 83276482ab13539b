"""Finds a recipe's misspelt plugins and options at once, with no plugin imported."""

from benchmark.plugins import registry
from benchmark.plugins.outline import option_names
from benchmark.recipe.schema import Entry, Recipe
from benchmark.recipe.strategies import STRATEGIES
from benchmark.support.errors import UserError, suggest


def check_names(recipe: Recipe, origin: str) -> None:
    problems = [
        *(_problem(key, "corpus", corpus.corpus) for key, corpus in recipe.corpora.items()),
        *(_problem(f"upstreams.{u.name}", "upstream", u.upstream, u) for u in recipe.upstreams),
        *(_problem(f"strategies.{s.name}", "downstream", s.downstream, s) for s in recipe.strategies),
    ]
    if any(problems):
        raise UserError(f"{origin}: " + "\n  ".join(filter(None, problems)))


def _problem(key: str, kind: registry.Kind, name: str, entry: Entry | None = None) -> str | None:
    # A misspelt `upstream:` makes the entry's name pass for the plugin, so look for that first.
    if entry and entry.name == name and name not in registry.installed(kind):
        for option in entry.options:
            if (hint := suggest(option, [kind])).startswith("Did"):
                return f"{key}: unknown key '{option}'. {hint}"
        if kind == "downstream" and not name.endswith(".py"):
            return f"Unknown strategy '{name}'. {suggest(name, [*registry.installed(kind), *STRATEGIES])}"
    try:
        reference = registry.locate(kind, name)
    except UserError as error:
        return f"{key}: {error}"
    if entry and entry.options and (known := option_names(reference)) is not None:
        for option in entry.options:
            if option not in known:
                return (
                    f"{key}: unknown key '{option}'. {suggest(option, [*type(entry).model_fields, *known])}"
                )
    return None
