"""What a score is the score of."""

from typing import NamedTuple

from benchmark.contracts.corpus import OTHERS, SOURCE


class System(NamedTuple):
    upstream: str
    strategy: str

    def __str__(self) -> str:
        return f"{self.upstream} / {self.strategy}"


class Transfer(NamedTuple):
    """From a source to the corpus that is tested. It is the key of a `Pairing`."""

    source: str
    corpus: str

    def __str__(self) -> str:
        if self.source == SOURCE:
            return self.corpus
        return f"{self.corpus} from {'itself' if self.source == self.corpus else self.source}"

    @property
    def training(self) -> tuple[str, ...]:
        """Transfers for which this is equal learn from the same clips."""
        depends_on_corpus = self.source != SOURCE and self.source in (OTHERS, self.corpus)
        return tuple(self) if depends_on_corpus else (self.source,)


class Cell(NamedTuple):
    upstream: str
    strategy: str
    source: str
    corpus: str
    attribute: str  # or 'emotion', for the classes
    metric: str  # a key of `metrics.METRICS`

    @classmethod
    def of(cls, system: System, question: "Question") -> "Cell":
        return cls(*system, *question.transfer, question.attribute, question.metric)

    @property
    def system(self) -> System:
        return System(self.upstream, self.strategy)

    @property
    def transfer(self) -> Transfer:
        return Transfer(self.source, self.corpus)

    @property
    def question(self) -> "Question":
        return Question(self.transfer, self.attribute, self.metric)


class Question(NamedTuple):
    """A cell without its system."""

    transfer: Transfer
    attribute: str
    metric: str
