"""What a recipe may say."""

from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_serializer,
    model_serializer,
    model_validator,
)

from benchmark.contracts import Audio
from benchmark.contracts.corpus import OTHERS, SOURCE
from benchmark.contracts.labels import Mix
from benchmark.corpora.design import PROTOCOLS, Design, MatrixProtocol
from benchmark.corpora.mix import stated_mix
from benchmark.corpora.spec import CorpusSpec, RatingScales
from benchmark.plugins.paths import checkpoint_text
from benchmark.recipe.finetune_settings import FinetuneChoice, FinetuneSettings, TunerSpec
from benchmark.recipe.label_keys import LabelKeys, Name, Names, as_list
from benchmark.recipe.strategies import (
    Sweep,
    one_for_each_shots,
    settings_of,
    with_alignment_in_name,
    with_per_speaker_in_name,
    with_setting,
)
from benchmark.support.errors import UserError, suggest
from benchmark.support.wording import listing

Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True)]
PrecisionChoice = Literal["auto", "fp32"]
CORPUS_SECTIONS = ("sources", "targets", "corpora")  # the keys that hold corpora by name
READY_MADE = "ready-made"  # the `strategy` of `models` in the output
_INHERITED = "A key that `extends` brings in is removed by setting it to null."


class Entry(BaseModel):
    """Keys beyond the declared ones are the plugin's options."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)
    name: Name

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @model_serializer(mode="wrap")
    def _with_absolute_checkpoint(self, serialize: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        """A run's record is read far from the recipe's folder."""
        record = serialize(self)
        if isinstance(record.get("checkpoint"), str):
            record["checkpoint"] = checkpoint_text(self.options["checkpoint"])
        return record


class UpstreamSpec(Entry):
    upstream: Name
    finetune: FinetuneSettings | None = None  # laid over the recipe's
    trained_on: Names | None = None  # corpora that it has seen before the study

    @field_serializer("finetune")
    def _as_given(self, finetune: FinetuneSettings | None) -> dict[str, Any] | None:
        """Written with its defaults, it would override the recipe's settings when a record is run again."""
        return finetune.model_dump(exclude_unset=True) if finetune else None


class StrategySpec(Entry):
    downstream: Name
    finetune: FinetuneChoice = False
    # It runs on these alone.
    upstreams: Annotated[list[Name], BeforeValidator(as_list), Field(min_length=1)] | None = None
    # So many of the target's adaptation clips come with their labels.
    shots: Annotated[int, Field(ge=0, strict=True)] | Literal["all"] = 0
    # Scores are relative to each speaker's test clips.
    per_speaker: Annotated[bool, Field(strict=True)] = False
    sweep: Sweep = Field(default={})

    @model_validator(mode="after")
    def _settings_are_valid(self) -> Self:
        for setting in self.settings:
            self.with_setting(setting)
        return self

    @property
    def settings(self) -> list[dict[str, Any]]:
        return settings_of(self.sweep)

    def with_setting(self, setting: dict[str, Any]) -> Self:
        if not setting:
            return self
        entry = {**dict(self), "sweep": {}}
        if isinstance(self.finetune, TunerSpec):
            entry["finetune"] = {
                "tuner": self.finetune.tuner,
                **self.finetune.settings,
                **self.finetune.options,
            }
        return self.model_validate(with_setting(entry, setting))

    @property
    def tuner(self) -> TunerSpec | None:
        return TunerSpec() if self.finetune is True else self.finetune or None

    def runs_on(self, upstream: str) -> bool:
        return self.upstreams is None or upstream in self.upstreams


class ModelSpec(BaseModel):
    """A ready-made model."""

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


class Recipe(LabelKeys):
    name: Annotated[Name, StringConstraints(pattern=r"^[^/\\.][^/\\]*$")]  # of the run's folder too
    description: str = ""
    extends: None = Field(default=None, exclude=True)  # the parents are merged in before it is validated
    source: CorpusSpec | None = None
    sources: dict[Name, CorpusSpec] = Field(default_factory=dict)
    targets: dict[Name, CorpusSpec] = Field(default_factory=dict)
    corpora: dict[Name, CorpusSpec] = Field(default_factory=dict)
    protocols: Annotated[list[MatrixProtocol], BeforeValidator(as_list), Field(min_length=1)] | None = None
    upstreams: list[UpstreamSpec] = Field(default=[], min_length=1)
    strategies: Annotated[list[StrategySpec], BeforeValidator(one_for_each_shots), Field(min_length=1)] = (
        Field(default=[])
    )
    models: list[ModelSpec] = Field(default=[])
    seeds: list[Seed] = Field(default=[0, 1, 2], min_length=1)
    finetune: FinetuneSettings = FinetuneSettings()
    heads: dict[str, Any] = Field(default_factory=dict)  # options for every downstream that takes them
    audio: Audio = "speech"
    precision: PrecisionChoice = "auto"
    significance: Literal["speakers", "subsets"] = "speakers"
    published: bool = False  # show the paper's figures beside ours
    export: bool = False  # write the trained model into the run's folder

    @model_validator(mode="before")
    @classmethod
    def _names_show_additions(cls, raw: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(entries := raw.get("strategies"), list):
            return raw
        aligned = (with_alignment_in_name(entry, raw.get("heads")) for entry in entries)
        return {**raw, "strategies": list(map(with_per_speaker_in_name, aligned))}

    @model_validator(mode="before")
    @classmethod
    def _models_need_no_training(cls, raw: dict[str, Any]) -> dict[str, Any]:
        if raw.get("upstreams") or not raw.get("models"):
            return raw
        return {key: value for key, value in raw.items() if key not in ("upstreams", "strategies", "heads")}

    @model_validator(mode="after")
    def _has_systems(self) -> Self:
        if not (self.upstreams or self.models):
            raise ValueError("the key 'upstreams' is required, or `models` in its place.")
        if self.models and READY_MADE in (strategy.name for strategy in self.strategies):
            raise ValueError(
                f"strategies: '{READY_MADE}' stands for `models` in the output. Rename that one."
            )
        return self

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        lists: dict[str, list[Any]] = {
            "upstreams": [upstream.name for upstream in self.upstreams],
            "models": [*(upstream.name for upstream in self.upstreams), *(each.name for each in self.models)],
            "strategies": [strategy.name for strategy in self.strategies],
            "seeds": self.seeds,
        }
        for key, values in lists.items():
            if repeated := [value for value, count in Counter(values).items() if count > 1]:
                remedy = "Remove one." if key == "seeds" else "Give each its own `name`."
                raise ValueError(f"{key}: '{repeated[0]}' appears twice. {remedy}")
        for section in CORPUS_SECTIONS:
            reserved = {SOURCE, OTHERS} if section == "corpora" else {SOURCE}
            if taken := sorted(reserved & getattr(self, section).keys()):
                raise ValueError(f"{section}: '{taken[0]}' names sources in the output. Rename that corpus.")
        if shared := sorted(self.sources.keys() & self.targets.keys()):
            raise ValueError(f"'{shared[0]}' names both a source and a target. Rename one.")
        return self

    @model_validator(mode="after")
    def _strategies_meet_upstreams(self) -> Self:
        names = [upstream.name for upstream in self.upstreams]
        for strategy in self.strategies:
            if unknown := [name for name in strategy.upstreams or () if name not in names]:
                raise ValueError(
                    f"strategies.{strategy.name}.upstreams: the recipe has no upstream named '{unknown[0]}'. "
                    f"{suggest(unknown[0], names)}"
                )
        if idle := [name for name in names if not any(each.runs_on(name) for each in self.strategies)]:
            raise ValueError(
                f"upstreams.{idle[0]}: no strategy runs on it. Remove it, or add it to one's `upstreams`."
            )
        return self

    @model_validator(mode="after")
    def _has_one_design(self) -> Self:
        given = [key for key in ("source", "sources", "targets") if getattr(self, key)]
        if self.corpora:
            if given:
                raise ValueError(
                    f"`corpora` stands in place of sources and targets. Remove it, or remove "
                    f"{listing(f'`{key}`' for key in given)}. {_INHERITED}"
                )
            if len(self.corpora) == 1 and self.protocols and "within" not in self.protocols:
                raise ValueError(f"protocols: '{self.protocols[0]}' takes two corpora or more. Add one.")
        elif self.source and self.sources:
            raise ValueError(f"`sources` stands in place of `source`. Remove one. {_INHERITED}")
        elif not given:
            raise ValueError("there are no corpora. Give `source` and `targets`, or `corpora`.")
        elif self.upstreams and not (self.source or self.sources):
            raise ValueError("the key 'source' is required, or `sources` in its place.")
        elif not self.targets:
            raise ValueError("the key 'targets' is required, with at least one corpus.")
        elif self.protocols:
            raise ValueError(f"`protocols` applies only to `corpora`. Remove it. {_INHERITED}")
        return self

    @model_validator(mode="after")
    def _exports_one_model(self) -> Self:
        if self.export and (
            self.models or {len(self.upstreams), len(self.strategies), len(self.targets)} != {1}
        ):
            raise ValueError(
                "`export: true` takes one upstream, one strategy and one target. To pick among several, set "
                "it to false, and use `benchmark export`."
            )
        return self

    @model_validator(mode="after")
    def _mixes_are_valid(self) -> Self:
        self.mixes()
        return self

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, serialize: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        """A run's record shows only the way in which this recipe names its corpora and labels."""
        optional = "source", "sources", "corpora", "protocols", "models", "export", *LabelKeys.model_fields
        return {key: value for key, value in serialize(self).items() if value or key not in optional}

    @property
    def design(self) -> Design:
        sources = {SOURCE: self.source} if self.source else self.sources
        protocols = tuple(name for name in PROTOCOLS if name in (self.protocols or PROTOCOLS))
        return Design(self.space, sources, self.targets, self.corpora, protocols)

    @property
    def corpus_specs(self) -> dict[str, CorpusSpec]:
        return self.design.specs

    def mixes(self) -> dict[str, Mix]:
        """By corpus, for those that state one."""
        mixes = {}
        for key, spec in self.corpus_specs.items():
            try:
                if spec.mix is not None and (mix := stated_mix(spec.mix, self.classes)):
                    mixes[key] = mix
            except UserError as error:
                raise ValueError(f"{self.design.place(key)}.mix: {error}") from None
        return mixes

    def finetuning_of(self, name: str) -> FinetuneSettings:
        """The recipe's settings, with the upstream's own laid over them."""
        own = next(upstream.finetune for upstream in self.upstreams if upstream.name == name)
        return self.finetune.model_copy(update=own.model_dump(exclude_unset=True) if own else {})
