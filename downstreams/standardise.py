"""Per-domain standardisation: the simplest adaptation."""

from dataclasses import dataclass

from benchmark import Alignment

from ._shared.head import Adapting
from .regressor import Regressor


@dataclass
class Standardise(Adapting, Regressor):
    """The regressor, with the target's features standardised by the target's own statistics."""

    version = 1
    trains_on_target = False

    align: Alignment = "full"
