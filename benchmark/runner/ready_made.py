"""What a run records of its ready-made models, and of the corpora that any model has seen before."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd

from benchmark.corpora.exposure import FINGERPRINTS, fingerprint_table, is_named, sharing_audio, with_aliases
from benchmark.corpora.splits.experiments import Split, Study
from benchmark.plan.build import Part
from benchmark.plan.ready_made import ReadyMade
from benchmark.plan.ready_parts import ReadyPart
from benchmark.recipe.schema import Recipe
from benchmark.runner.remarks import remark
from benchmark.runs.record import StrategyRecord
from benchmark.runs.remark import Remark
from benchmark.store.entries import Store
from benchmark.support.grouping import grouped
from benchmark.support.hashing import digest
from benchmark.support.wording import unique

AS_IT_IS = StrategyRecord(
    downstream="none",
    options={},
    adapts=False,
    last_layer_only=True,
    augments=False,
    deterministic=True,
    trains_on_dev=False,
)
_OVERSHOOT, _MOST_OVERSHOOTING = 0.1, 0.05  # of the scale, and of the clips


def store_fingerprints(parts: Sequence[Part], recipe: Recipe, study: Study, store: Store) -> list[list[str]]:
    """For each part, the entries that identify all the clips that it has heard, for its export."""

    @cache
    def entry_of(model: str, split: Split) -> str:
        entry = f"{model}/derived/fingerprints/{digest(sorted(clip.digest for clip in split.clips))}"
        if not store.has(entry):
            with store.writing(entry) as folder:
                fingerprint_table(split.clips).to_parquet(folder / FINGERPRINTS, compression="zstd")
        return entry

    earlier = {spec.name: with_aliases(spec.trained_on or [], study.summaries) for spec in recipe.upstreams}
    entries = []
    for part in parts:
        experiment, model = part.trial.experiment, part.train.extraction.model
        splits = [split for domain in experiment.domains for split in (domain.train, domain.dev)]
        splits += [experiment.adapt] if experiment.adapt and part.train.uses_target else []
        splits += [split for key in earlier[part.cell["upstream"]] for split in _splits(study, key)]
        entries.append(unique(entry_of(model.key, split) for split in splits))
    return entries


def _splits(study: Study, key: str) -> list[Split]:
    own = [each for each in study.experiments if each.corpus == key]
    domains = [domain for each in study.experiments for domain in each.domains if domain.corpus == key]
    splits = [split for domain in domains for split in (domain.train, domain.dev)]
    splits += [split for each in own for split in (each.adapt, each.test) if split]
    return list(dict.fromkeys(splits))


def _with_same_audio(ready: ReadyMade, study: Study) -> list[str]:
    clips = {key: {clip for split in _splits(study, key) for clip in split.clips} for key in study.summaries}
    if file := ready.fingerprints:
        return sharing_audio(
            pd.read_parquet(file), {key: fingerprint_table(own) for key, own in clips.items()}
        )
    hashes = set(ready.recorded_training().get("clips", []))  # the few that release 0.2.0 kept
    return [key for key, own in clips.items() if any(clip.digest in hashes for clip in own)]


def trained_on(ready: ReadyMade, study: Study) -> list[str] | None:
    """As the recipe says, or else as an export does. None if neither does. The same audio always counts."""
    recorded, declared = ready.recorded_training(), ready.spec.trained_on
    same_audio = _with_same_audio(ready, study) if recorded else []
    if declared is not None:
        return unique([*with_aliases(declared, study.summaries), *same_audio])
    return with_aliases([*recorded.get("corpora", []), *same_audio], study.summaries) if recorded else None


def _overruled(ready: ReadyMade, study: Study) -> list[str]:
    """The corpora that an export recorded, and that the recipe's `trained_on` leaves out."""
    if ready.spec.trained_on is None:
        return []
    counted = trained_on(ready, study) or []
    return [
        name for name in ready.recorded_training().get("corpora", []) if not is_named(counted, name, None)
    ]


def remarks_on(parts: Sequence[ReadyPart], study: Study) -> Iterator[Remark]:
    by_name = grouped(parts, lambda part: part.ready.spec.name)
    if unknown := [name for name, own in by_name.items() if not own[0].ready.training_is_known]:
        yield remark("unknown_training", models=unknown)
    for name, own in by_name.items():
        if overruled := _overruled(own[0].ready, study):
            yield remark("undeclared_training", model=name, corpora=overruled)
        readout = own[0].ready.readout
        if readout.ignored:
            yield remark("ignored_classes", model=name, classes=readout.ignored)
        outputs = np.concatenate([part.outputs() for part in {p.trial.test: p for p in own}.values()])
        for attribute, values in readout.unclipped(outputs).items():
            if (share := float(np.mean(abs(values - values.clip(0, 1)) > _OVERSHOOT))) > _MOST_OVERSHOOTING:
                low, high = readout.scales[attribute]
                yield remark("clipped", model=name, attribute=attribute, low=low, high=high, share=share)
