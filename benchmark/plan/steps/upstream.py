"""Extraction: its steps, the shards that one model still lacks, and reading their features back."""

from dataclasses import asdict, dataclass, field

import torch

from benchmark.audio.speech import DECODERS
from benchmark.contracts.downstream import Features, Labelled
from benchmark.contracts.upstream import Layers
from benchmark.corpora.splits.clip_sets import Clips, LabelledClips
from benchmark.features.arithmetic import Precision
from benchmark.features.extract import pool_clips, pool_waves
from benchmark.features.precision import calibrate
from benchmark.features.probes import probe_clip
from benchmark.plan import versions
from benchmark.plan.steps.step import Machine, ModelStep, Progress, Step
from benchmark.plan.weights import Model
from benchmark.store.entries import Store
from benchmark.store.shards import Shards, shard_entry, write_shard
from benchmark.support.errors import UserError
from benchmark.support.hashing import digest

# A shard is what a kill can lose, and what one worker takes at a time.
_SHARD_CLIPS = {"cpu": 128, "cuda": 1024}


@dataclass(frozen=True, eq=False)
class Calibrate(ModelStep):
    """Finds how much precision the model needs."""

    def done(self, store: Store) -> bool:
        return super().done(store) and store.has(self.model.shape_entry)

    def run(self, machine: Machine, progress: Progress) -> None:
        self.model.shape(machine.store)
        model = self.model.shared(machine.store, machine.device)
        precision = calibrate(model, machine.policy, machine.device, self.model.audio)
        machine.store.write(self.entries[0], asdict(precision))


@dataclass(frozen=True, eq=False)
class Extract(ModelStep):
    """One shard."""

    precision_entry: str
    rows: Clips
    layers: Layers

    @property
    def audio_seconds(self) -> float:
        return sum(clip.seconds for clip in self.rows.clips)

    def run(self, machine: Machine, progress: Progress) -> None:
        model = self.model.shared(machine.store, machine.device)
        precision = Precision(**machine.store.read(self.precision_entry))
        decode = DECODERS[self.model.audio]
        pooled = pool_clips(model, self.rows.clips, precision, machine.device, progress, self.layers, decode)
        centre = None
        if precision != Precision():  # what is computed in few bits is stored in few
            [centre] = pool_waves(model, [probe_clip()], precision, machine.device, layers=self.layers)
        write_shard(machine.store, self.entries[0], self.rows.keys, pooled, centre)


@dataclass(frozen=True)
class Extraction:
    """One model's features at one precision."""

    model: Model
    folder: str
    layers: Layers
    # Kept from step to step: listing every corpus's shards for each cell would make a matrix slow.
    _index: list[Shards] = field(default_factory=list, compare=False)

    @property
    def precision_entry(self) -> str:
        return f"{self.folder}/precision"

    @property
    def but_for_seed(self) -> str:
        """As `folder`, but the same for each seed's fine-tuning, and in each run."""
        return self.folder.replace(self.model.key, self.model.replicate_of or self.model.identity)

    @property
    def top(self) -> int:
        """The deepest layer that it has."""
        return self.layers if isinstance(self.layers, int) else -1

    def features(self, rows: Clips, machine: Machine) -> Features:
        layers, width = self.model.shape(machine.store)
        keys = rows.keys.tolist()
        if not self._index or not all(key in self._index[0].places for key in keys):
            self._index[:] = [Shards(machine.store, self.folder, self.layers)]
        shards = self._index[0]
        places = shards.locate(keys)

        def read(statistic: int, layer: int) -> torch.Tensor:
            if isinstance(self.layers, int) and layer > self.layers:
                raise UserError(f"It read layer {layer}, which is above the deepest_layer that it declares.")
            index = layer - layers if self.layers == "last" else layer
            return torch.from_numpy(shards.read(places, statistic, index, width)).to(machine.device)

        return Features(len(places), layers, width, read)

    def labelled(self, rows: LabelledClips, machine: Machine) -> Labelled:
        return with_labels(self.features(rows, machine), rows, machine)


def with_labels(features: Features, rows: LabelledClips, machine: Machine) -> Labelled:
    arrays = rows.labels, rows.speakers, rows.domains
    return Labelled(features, *(torch.tensor(array, device=machine.device) for array in arrays))


class ExtractionPlanner:
    def __init__(self, model: Model, finetune: Step | None, machine: Machine, layers: Layers) -> None:
        folder = f"{model.key}/derived/{digest(versions.EXTRACTION, machine.policy, *model.hearing.values())}"
        self.extraction = Extraction(model, folder, layers)
        self.label = f"extract {model.label}"
        first = (finetune,) if finetune else ()
        self.calibrate = Calibrate(
            self.label, (self.extraction.precision_entry,), tuple(s.id for s in first), model
        )
        self.steps: list[Step] = [*first, self.calibrate]
        self._shard_clips = _SHARD_CLIPS.get(machine.device.type, _SHARD_CLIPS["cpu"])
        self._store = machine.store
        self._stored: set[bytes] = set()
        if all(step.done(machine.store) for step in first):
            self._stored = set(Shards(machine.store, self.extraction.folder, layers).places)
        self._step_of: dict[bytes, str] = {}
        self._needs: dict[Clips, tuple[str, ...]] = {}

    def require(self, *all_rows: Clips) -> tuple[str, ...]:
        """The ids of the steps after which these clips have features."""
        for rows in all_rows:
            if rows not in self._needs:
                self._add(rows)
        return tuple(dict.fromkeys(step for rows in all_rows for step in self._needs[rows]))

    def _add(self, rows: Clips) -> None:
        keys = rows.keys.tolist()
        new = [
            (key, clip)
            for key, clip in dict(zip(keys, rows.clips, strict=True)).items()
            if key not in self._step_of
        ]
        # Cut first and skip stored clips after, so that a resumed run has the batches of an unbroken one.
        for start in range(0, len(new), self._shard_clips):
            shard = dict(new[start : start + self._shard_clips])
            missing = [clip for key, clip in shard.items() if key not in self._stored]
            step: Step = self._extract(Clips(missing or [*shard.values()]))
            if missing or step.done(self._store):
                self.steps.append(step)
            else:  # other shards hold its clips
                step = self.calibrate
            self._step_of.update(dict.fromkeys(shard, step.id))
        self._needs[rows] = tuple(dict.fromkeys(self._step_of[key] for key in keys))

    def _extract(self, rows: Clips) -> Step:
        of = self.extraction
        entry = shard_entry(of.folder, rows.key, of.layers)
        if of.model.afresh or rows.afresh:
            self._store.remove_after_use(entry)
        return Extract(
            self.label, (entry,), (self.calibrate.id,), of.model, of.precision_entry, rows, of.layers
        )
