"""Inputs share a leaderboard only if each name has one meaning in all of them."""

from collections.abc import Iterator

from benchmark.contracts.corpus import SOURCE
from benchmark.corpora.spec import CorpusSpec
from benchmark.report.differences import Differences, Settings, differences, options, recorded, tuner_of
from benchmark.runs.keys import System, Transfer
from benchmark.runs.load import Input
from benchmark.runs.record import CorpusRecord, Pairing, PluginRecord, Record
from benchmark.support.errors import UserError


def check_joinable(a: Input, b: Input) -> None:
    """Catches the clashes that no two predictions would show."""
    if a.record and b.record:
        _check_sources(a, b, a.record, b.record)
        ours, theirs = dict(_meanings(a, a.record)), dict(_meanings(b, b.record))
        for name in filter(theirs.__contains__, ours):
            _require_same(name, a, b, ours[name], theirs[name])
    _check_systems(a, b)


def _described(found: Differences) -> str:
    return "; ".join(
        f"`{key}` is {ours} in one and {theirs} in the other" for key, (ours, theirs) in found.items()
    )


def _require_same(name: str, a: Input, b: Input, ours: Settings, theirs: Settings) -> None:
    if found := differences(ours, theirs):
        raise UserError(
            f"The {name} means different things in {a.path} and {b.path}: {_described(found)}. "
            "Give it another name in one recipe, and run that again."
        )


def _check_sources(a: Input, b: Input, ours: Record, theirs: Record) -> None:
    hashed = all(each.training_data for each in (*ours.pairings, *theirs.pairings))  # format 1 has no hashes
    same, alike = (
        {each.transfer: each for each in theirs.pairings},
        {each.transfer.training: each for each in theirs.pairings},
    )
    for pairing in ours.pairings:
        other = same.get(pairing.transfer) or alike.get(pairing.transfer.training)
        if other is None or not (pairing.trained_on and other.trained_on):  # ready-made models alone
            continue
        if found := differences(_source(ours, pairing, hashed), _source(theirs, other, hashed)):
            # Other labels change the hash, which would not tell the reader why.
            labels = (
                {"classes": sorted(run.classes), "attributes": sorted(run.attributes)}
                for run in (ours, theirs)
            )
            where = "" if pairing.source == SOURCE else f" for {pairing.transfer}"
            raise UserError(
                f"{a.path} and {b.path} were trained on different sources{where}: "
                f"{_described(differences(*labels) | found)}. A gap between their systems could come from "
                "the training data, so report them apart, or run both on one source with the same labels."
            )


def _source(record: Record, pairing: Pairing, hashed: bool) -> Settings:
    """The hash of the training data, or else all that a run says of it."""
    lone = record.corpora[SOURCE] if pairing.trained_on == [SOURCE] else None
    found = _channel(lone) if lone else {}
    if not hashed or pairing.source != SOURCE:
        found["trained_on"] = sorted(pairing.trained_on)
    if hashed:
        found["training_data"] = pairing.training_data
    elif lone:
        spec = record.in_recipe("corpora", SOURCE)
        found |= recorded(
            corpus=lone.corpus,
            clips=[lone.clips.get(split) for split in ("train", "dev")],
            hours=[lone.hours.get(split) for split in ("train", "dev")],
            options={
                key: value for key, value in spec.items() if value and key not in CorpusSpec.model_fields
            },
            scale=spec.get("scale"),
        )
    return found


def _channel(corpus: CorpusRecord) -> Settings:
    return recorded(
        channel=corpus.channel or "none", channel_seed=corpus.channel_seed if corpus.channel else None
    )


def _meanings(run: Input, record: Record) -> Iterator[tuple[str, Settings]]:
    """What each of a run's names stands for. Other test clips or labels show in the predictions."""
    adapted = {row.transfer for row in record.trained if row.adapted}
    for pairing in record.pairings:
        corpus = record.corpora[pairing.corpus]
        hours = {f"hours of its {corpus.clips.get('test')} test clips": corpus.hours.get("test")}
        yield (
            f"corpus '{pairing.corpus}'",
            _channel(corpus) | recorded(test_audio=pairing.test_audio, **hours),
        )
        if pairing.transfer in adapted:  # what was there to adapt on matters only where it was used
            yield f"target '{pairing.corpus}'", recorded(adaptation_audio=pairing.adaptation_audio)
    for name, upstream in record.upstreams.items():
        heard = recorded(options=upstream.options, contents=upstream.contents, audio=upstream.audio)
        yield f"upstream '{name}'", heard | recorded(revision=upstream.revision) | _code(upstream)
    for name, each in record.strategies.items():
        method = recorded(downstream=each.downstream, tuner=tuner_of(each) or "none", shots=each.shots)
        yield f"strategy '{name}'", method | _code(each)
        if each.tuner:
            yield f"tuner of '{name}'", _code(each.tuner)
    for system, transfer in run.seeds:
        yield f"system '{system}' on {transfer}", {"mix": run.stated_mix(system, transfer) or "not stated"}


def _code(plugin: PluginRecord) -> Settings:
    """A built-in's `code` is its version. Release 0.1 gave a hash instead, and had version 1 of each."""
    if plugin.code and plugin.code.startswith("version "):
        return {"version": plugin.code.removeprefix("version ")}
    return {"code": plugin.code, "version": "1"} if plugin.code else {}


def _check_systems(a: Input, b: Input) -> None:
    """Two inputs may bring further seeds or pairings of one system, if both trained it alike."""
    ours, theirs = _hashes(a), _hashes(b)
    shared = a.seeds.keys() & b.seeds.keys()
    # Where one only repeats the other's seeds, their predictions are compared instead.
    further = {key for key in shared if not (a.seeds[key] <= b.seeds[key] or b.seeds[key] <= a.seeds[key])}
    apart = {system for system, _ in a.seeds.keys() - shared} & {
        system for system, _ in b.seeds.keys() - shared
    }
    for system in sorted(apart | {system for system, _ in further}):
        _require_same(f"system '{system}'", a, b, _method(a, system), _method(b, system))
        unlike = any(ours.get(key) != theirs.get(key) for key in further if key[0] == system)
        if unlike or (system not in dict(shared) and differences(a.models(system), b.models(system))):
            raise _two_systems(a, b, system)


def _method(run: Input, system: System) -> Settings:
    strategy = run.strategy(system.strategy)
    return options(run, system) | recorded(contents=strategy.contents) if strategy else {}


def _hashes(run: Input) -> dict[tuple[System, Transfer], dict[int, str]]:
    """By fold: of all that decides the predictions but the seed. A bare table has none."""
    found: dict[tuple[System, Transfer], dict[int, str]] = {key: {} for key in run.seeds if run.record}
    for system, rows in run.trained.items():
        for row in rows:
            found.setdefault((system, row.transfer), {})[row.fold] = row.system
    return found


def _two_systems(a: Input, b: Input, system: System) -> UserError:
    why = (
        "but it was trained differently: its data, options, fine-tuning, precision or code differ"
        if a.record and b.record
        else "with different seeds"
    )
    return UserError(
        f"{a.path} and {b.path} both have a system named '{system}', {why}. "
        "Give one of them another upstream or strategy name."
    )
