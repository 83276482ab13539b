"""What a recipe says about its corpora and labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from benchmark.contracts.corpus import SOURCE
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.spec import CorpusSpec

MatrixProtocol = Literal["within", "pairs", "leave-one-out"]
PROTOCOLS: tuple[MatrixProtocol, ...] = get_args(MatrixProtocol)


@dataclass(frozen=True)
class Design:
    """Either pooled `sources` with their `targets`, or a matrix of `corpora` under `protocols`."""

    space: LabelSpace = field(default_factory=LabelSpace)
    sources: Mapping[str, CorpusSpec] = field(default_factory=dict)  # a lone `source` has the key 'source'
    targets: Mapping[str, CorpusSpec] = field(default_factory=dict)
    corpora: Mapping[str, CorpusSpec] = field(default_factory=dict)
    protocols: tuple[MatrixProtocol, ...] = PROTOCOLS

    @property
    def specs(self) -> dict[str, CorpusSpec]:
        return {**self.sources, **self.targets, **self.corpora}

    @property
    def unused_columns(self) -> tuple[str, ...]:
        """A matrix tests each corpus whole."""
        if not self.corpora:
            return ()
        return ("split",) if "within" in self.protocols else ("split", "fold")

    def place(self, key: str) -> str:
        """Where the corpus stands in the recipe, as messages and `--set` name it."""
        section = "sources" if key in self.sources else "targets" if key in self.targets else "corpora"
        return key if key == SOURCE else f"{section}.{key}"
