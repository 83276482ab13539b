"""How a run differs from the paper's experiment, from its resolved settings and its corpora's sizes."""

from collections.abc import Iterator, Mapping
from typing import Any

from benchmark.contracts import ATTRIBUTES
from benchmark.recipe.finetune_settings import FinetuneSettings
from benchmark.runs.inputs import PAPER_STRATEGIES
from benchmark.runs.record import Record
from benchmark.support.wording import listing

CHECKPOINTS = {
    "wavlm": "microsoft/wavlm-large",
    "wav2vec2": "facebook/wav2vec2-large-robust",
    "hubert": "facebook/hubert-large-ll60k",
    "data2vec": "facebook/data2vec-audio-large",
}
_REGRESSOR = {
    "layer": "last",
    "epochs": 100,
    "batch_size": 128,
    "learning_rate": 5e-5,
    "anneal": False,
    "best_from": 0,
    "units": 1024,
    "dropout": 0.5,
}
_ADAPTING = _REGRESSOR | {"align": "none", "strength": 1}
# Every option of each downstream, as the shipped recipes resolve it. A test keeps the two alike.
OPTIONS: dict[str, dict[str, Any]] = {
    "regressor": _REGRESSOR,
    "ada": _ADAPTING | {"best_from": 0.75},
    "dal": _ADAPTING | {"units": 256, "dropout": 0.1, "noise_variance": 0.3},
}
_PAPER_NAMES = {"whiser": "nixon"}
_TRAIN_CLIPS = 84_030  # of MSP-Podcast 1.11
_TEST_CLIPS = {"vam": 947, "nixon": 1427}
_ADAPTATION_CLIPS = {"nixon": 80_000}
_ALL_CLIPS = {"msp_improv": 8438}
_LEFT_OUT = 0.01  # the share of a release that may be missing, as repeated or unreadable audio


def paper_corpus(record: Record, corpus: str) -> str:
    """Its name in the published table."""
    reader = record.corpora[corpus].corpus
    return _PAPER_NAMES.get(reader, reader)


def departures(record: Record, scored_clips: Mapping[str, int]) -> Iterator[str]:
    if set(record.space.scored) != set(ATTRIBUTES):
        yield f"The models learnt {listing(record.space.scored)}, not the paper's {listing(ATTRIBUTES)}."
    yield from _of_upstreams(record)
    yield from _of_strategies(record)
    yield from _of_sources(record)
    yield from _of_corpora(record, scored_clips)


def _differences(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str:
    """Among the settings that the run records."""
    return ", ".join(
        f"`{key}` {'unset' if ours[key] is None else ours[key]} (not {value})"
        for key, value in theirs.items()
        if ours.get(key, value) != value
    )


def _of_upstreams(record: Record) -> Iterator[str]:
    tuned = {row.upstream for row in record.trained if row.finetuned}
    for name, upstream in record.upstreams.items():
        if upstream.upstream not in CHECKPOINTS:
            continue
        if upstream.checkpoint not in (None, expected := CHECKPOINTS[upstream.upstream]):
            yield f"{name} ran with the checkpoint {upstream.checkpoint}, not the paper's {expected}."
        if upstream.audio != "raw":
            yield f"{name} heard only the speech of each clip, and in the paper all of it (`audio: raw`)."
        if layers := (upstream.options or {}).get("keep_layers"):
            yield f"{name} kept only {layers} layers, frozen or not."
        ours = {key: value for key, value in (upstream.finetune or {}).items() if value is not None}
        theirs = FinetuneSettings(keep_layers=12 if upstream.upstream == "wav2vec2" else 24)
        if name in tuned and (changed := _differences(ours, theirs.model_dump(exclude={"seed"}))):
            yield f"{name} was not fine-tuned as in the paper's recipes: {changed}."


def _of_strategies(record: Record) -> Iterator[str]:
    for name, ours in record.strategies.items():
        if not (theirs := PAPER_STRATEGIES.get(name)):
            continue
        if (ours.downstream, ours.finetune, ours.tuner) != (theirs.downstream, theirs.finetune, None):
            yield f"{name} here is not the paper's pairing of features and downstream."
        elif changed := _differences(ours.options or {}, OPTIONS[theirs.downstream]):
            yield f"{name} was not trained as in the paper's recipes: {changed}."


def _far_from(clips: int, expected: int) -> bool:
    return not (1 - _LEFT_OUT) * expected <= clips <= expected


def _of_sources(record: Record) -> Iterator[str]:
    for name in sorted({name for pairing in record.pairings for name in pairing.trained_on}):
        corpus, clips = paper_corpus(record, name), record.corpora[name].clips.get("train", _TRAIN_CLIPS)
        if corpus != "msp_podcast":
            yield f"The source here is {corpus}, not MSP-Podcast."
        elif _far_from(clips, _TRAIN_CLIPS):
            yield (
                f"MSP-Podcast has {clips:,} training clips here, and {_TRAIN_CLIPS:,} in the paper's release "
                "1.11, so this is another release or a part of one."
            )


def _of_corpora(record: Record, scored_clips: Mapping[str, int]) -> Iterator[str]:
    for name, about in record.corpora.items():
        corpus = paper_corpus(record, name)
        if about.synthetic:
            yield f"{name} is synthetic here."
        if about.channel:
            yield f"{name} was passed through a simulated channel."
        given = record.in_recipe("corpora", name)
        if corpus == "msp_podcast" and given.get("test", "Test1") != "Test1":
            yield f"{name} was scored on {given['test']}, and the paper's recipes use Test1."
        counts = (
            ("scored", scored_clips.get(name), _TEST_CLIPS),
            ("adapted", about.clips.get("adapt"), _ADAPTATION_CLIPS),
            ("adapted and scored", sum(about.clips.values()), _ALL_CLIPS),
        )
        for verb, clips, stated in counts:
            if clips and corpus in stated and _far_from(clips, stated[corpus]):
                yield f"{name} was {verb} on {clips:,} clips, and in the paper on {stated[corpus]:,}."
