"""The steps that run an upstream on audio."""

from dataclasses import asdict, dataclass

from benchmark.audio.speech import DECODERS
from benchmark.contracts.upstream import Layers
from benchmark.features.arithmetic import Precision
from benchmark.features.extract import pool_clips
from benchmark.features.precision import calibrate
from benchmark.plan import variants
from benchmark.plan.models import Model
from benchmark.plan.rows import Rows
from benchmark.plan.sources import SourceRows
from benchmark.plan.steps.step import Machine, Progress, Step
from benchmark.plan.tuning import Tuning
from benchmark.plugins.plugin import Plugin
from benchmark.store.entries import Store
from benchmark.store.shards import write_shard
from benchmark.support.files import write_json
from benchmark.training.upstream.loop import finetune


@dataclass(frozen=True, eq=False)
class ModelStep(Step):
    model: Model

    @property
    def plugin(self) -> Plugin:
        return self.model.plugin


@dataclass(frozen=True, eq=False)
class Finetune(ModelStep):
    result: Model
    tuning: Tuning
    train: SourceRows
    dev: SourceRows
    target: Rows | None  # the clips to adapt on, if the tuner wants them

    @property
    def passes(self) -> int:
        """How often training hears as much audio as the source's. The target's clips count as those."""
        return self.tuning.settings.epochs * (2 if self.target else 1)

    @property
    def audio_seconds(self) -> float:
        settings = self.tuning.settings
        train = sum(min(clip.seconds, settings.crop_seconds) for clip in self.train.clips)
        return self.passes * train + settings.epochs * sum(clip.seconds for clip in self.dev.clips)

    def run(self, machine: Machine, progress: Progress) -> None:
        store, partial = machine.store, f"{self.result.key}/partial"
        # New weights may differ slightly from lost ones, whose features must not be mixed in.
        store.remove(f"{self.result.key}/derived")
        with store.reporting_errors():
            (store.root / partial).mkdir(parents=True, exist_ok=True)
        with variants.at_work(store, self.tuning.tuner):
            prepared = self.tuning.prepare(self.model.untuned(), machine.device)
            history = finetune(
                prepared,
                self.train.clips,
                self.train.labels,
                self.dev.clips,
                self.dev.labels,
                bf16=machine.bf16,
                workdir=store.root / partial,
                progress=progress,
                space=self.train.space,
                domains=self.train.domains,
                target=self.target.clips if self.target else (),
                rate_key=self.tuning.rate_key,
                audio=self.model.audio,
            )
        with store.writing(self.result.weights_entry) as folder:
            if self.result.stands_alone:
                (folder / "model").mkdir()
                prepared.finished().cpu().save(folder / "model")
            else:
                prepared.save(folder)
            write_json(folder / "value.json", history)
        store.remove(partial)


@dataclass(frozen=True, eq=False)
class Calibrate(ModelStep):
    """Finds how much precision the model needs."""

    def done(self, store: Store) -> bool:
        return super().done(store) and store.has(self.model.shape_entry)

    def run(self, machine: Machine, progress: Progress) -> None:
        self.model.shape(machine.store)
        precision = calibrate(
            self.model.shared(machine.store, machine.device), machine.policy, machine.device
        )
        machine.store.write(self.entries[0], asdict(precision))


@dataclass(frozen=True, eq=False)
class Extract(ModelStep):
    """One shard."""

    precision_entry: str
    rows: Rows
    layers: Layers

    @property
    def audio_seconds(self) -> float:
        return sum(clip.seconds for clip in self.rows.clips)

    def run(self, machine: Machine, progress: Progress) -> None:
        model = self.model.shared(machine.store, machine.device)
        precision = Precision(**machine.store.read(self.precision_entry))
        decode = DECODERS[self.model.audio]
        pooled = pool_clips(model, self.rows.clips, precision, machine.device, progress, self.layers, decode)
        write_shard(machine.store, self.entries[0], self.rows.keys, pooled)
