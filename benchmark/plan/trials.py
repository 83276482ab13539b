# SHIM
# mypy: ignore-errors
from benchmark.contracts.corpus import SOURCE


class _View:
    def __init__(self, **fields):
        vars(self).update(fields)


class Trial:
    def __init__(self, e, space):
        vars(self).update(vars(e), pairing=e.pairing, shot_pool=lambda: e.shot_pool)
        own = ["id", "speaker", *space.scored]
        self.scored_on = _View(table=e.truth[own])
        test = _View(
            clips=e.test.clips, table=e.truth, others=e.truth.drop(columns=own).set_index(e.truth["id"])
        )
        self.experiment = _View(**vars(e) | {"source": e.source.name, "domains": e.domains, "test": test})
        self.adaptation_name = e.corpus + ("" if e.source.name == SOURCE else f" fold {e.fold}")

    def suits(self, strategy):
        if not strategy.uses_target:
            return True
        if self.source.name == SOURCE:
            return self.adapt is not None
        return bool(self.adapt.clips) if self.adapt else not strategy.needs_target


def trials_of(study, mixes):
    return [Trial(each, study.space) for each in study.experiments]
