"""The entries of a recipe's `models`, and the check of every `trained_on`."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints, field_serializer

from benchmark.corpora.spec import GENERIC_READERS, CorpusSpec, RatingScales
from benchmark.corpora.tables.sheet import plain_name
from benchmark.plugins import registry
from benchmark.plugins.paths import checkpoint_text
from benchmark.recipe.label_keys import Name, Names

READY_MADE = "ready-made"  # their `strategy` in the output
_ALIKE = 0.75  # 'emdob' is a slip for 'emodb', and 'emovo' is another corpus


class ModelSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: Name
    checkpoint: Annotated[str, StringConstraints(min_length=1)]
    revision: str | None = None
    trained_on: Names | None = None
    rename: dict[str, str] = {}  # the names of its outputs
    scale: RatingScales | None = None  # of the attributes that it gives
    trust_code: bool = False  # of an export

    @field_serializer("checkpoint")
    def _absolute(self, checkpoint: str) -> str:
        return checkpoint_text(checkpoint)


def misspelt_corpora(key: str, trained_on: Sequence[str], corpora: Mapping[str, CorpusSpec]) -> Iterator[str]:
    """A name that is like no known one may be of any corpus in the world, and passes."""
    readers = [*registry.installed("corpus"), *(spec.corpus for spec in corpora.values())]
    known = {plain_name(name): name for name in [*readers, *corpora] if name not in GENERIC_READERS}
    for name in trained_on:
        if plain_name(name) in known or name in corpora:
            continue
        if name in GENERIC_READERS:
            yield f"{key}.trained_on: '{name}' reads many corpora. Give the corpus's key in the recipe."
        elif close := get_close_matches(plain_name(name), known, n=1, cutoff=_ALIKE):
            yield (
                f"{key}.trained_on: unknown corpus '{name}'. Did you mean '{known[close[0]]}'? If it is "
                "another, which this study doesn't test, leave it out."
            )
