"""What each strategy does, and the regressor that an adapting one is fairly set against."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from benchmark.report.causes import other_causes
from benchmark.runs.inputs import Input
from benchmark.scoring.testset import System


class Role(NamedTuple):
    downstream: str
    finetune: bool
    adapts: bool


class Baseline(NamedTuple):
    name: str
    includes: tuple[str, ...]  # what a gain over it comes from, besides adaptation
    may_include: tuple[str, ...]  # likewise, where the run doesn't record enough to tell

    @property
    def isolates_adaptation(self) -> bool:
        return not (self.includes or self.may_include)


# What these names mean in a table that has no run.json.
PAPER_ROLES = {
    "L": Role("regressor", False, False),
    "LR": Role("regressor", True, False),
    "ADA": Role("ada", True, True),
    "DAL": Role("dal", True, True),
}


def roles_of(strategies: Sequence[str], inputs: Sequence[Input]) -> dict[str, Role]:
    known = PAPER_ROLES | {
        name: Role(about.get("downstream", ""), bool(about.get("finetune")), bool(about.get("adapts")))
        for each in inputs
        for name, about in each.section("strategies").items()
    }
    return {name: known[name] for name in strategies if name in known}


def regressors(roles: Mapping[str, Role], finetune: bool) -> list[str]:
    """L or LR first."""
    names = [name for name, role in roles.items() if role[:2] == ("regressor", finetune)]
    return sorted(names, key=lambda name: name not in PAPER_ROLES)


def unadapted(roles: Mapping[str, Role], origins: Mapping[System, Input]) -> dict[str, Baseline]:
    """For each strategy that adapts, the regressor on the same model that differs least from it."""

    def against(strategy: str, regressor: str) -> Baseline | None:
        pairs = [
            (system, other)
            for system in origins
            if system.strategy == strategy and (other := system._replace(strategy=regressor)) in origins
        ]
        models = [{origins[system].models.get(system) for system in pair} - {None} for pair in pairs]
        if not pairs or any(len(keys) > 1 for keys in models):
            return None
        return Baseline(regressor, *other_causes(pairs, origins))

    found = {}
    for name, role in roles.items():
        fair = [base for other in regressors(roles, role.finetune) if (base := against(name, other))]
        if role.adapts and fair:
            found[name] = min(fair, key=lambda base: (len(base.includes), len(base.may_include)))
    return found
