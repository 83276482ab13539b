"""The checks that two inputs can share a leaderboard: each name has one meaning."""

from collections.abc import Mapping

from benchmark.contracts.corpus import SOURCE
from benchmark.corpora.spec import CorpusSpec
from benchmark.runs.differences import Facts, first_difference, models_differ
from benchmark.runs.inputs import Input
from benchmark.runs.keys import System, Transfer
from benchmark.runs.record import CorpusRecord, Pairing, PluginRecord, Record, StrategyRecord, TunerRecord
from benchmark.support.errors import UserError


def check_joinable(a: Input, b: Input) -> None:
    """Catches the clashes that no two predictions would show."""
    if a.record and b.record:
        _check_sources(a, b, a.record, b.record)
        _check_tested(a, b, a.record, b.record)
        _check_adapted(a, b)
        _check_plugins(a, b, a.record, b.record)
    _check_systems(a, b)


def hashes_compare(*records: Record) -> bool:
    """Whether these runs hashed their corpora, and in one way."""
    hashed = all(pairing.training_data for record in records for pairing in record.pairings)
    return hashed and _hashed_alike(*records)


def _hashed_alike(*records: Record) -> bool:
    return len({record.format == 1 for record in records}) == 1


def _check_sources(a: Input, b: Input, *records: Record) -> None:
    hashed = hashes_compare(*records)
    ours, theirs = ({each.transfer: each for each in record.pairings} for record in records)
    alike = {transfer.training: each for transfer, each in theirs.items()}
    for transfer, pairing in ours.items():
        other = theirs.get(transfer) or alike.get(transfer.training)
        if other is None or not (pairing.trained_on and other.trained_on):  # ready-made models alone
            continue
        if hashed and pairing.training_data != other.training_data:
            _check_labels(a, b, *records)
        pairings = zip(records, (pairing, other), strict=True)
        if difference := first_difference(*(_known(_source_facts(*each, hashed)) for each in pairings)):
            where = "" if transfer.source == SOURCE else f" for {transfer}"
            raise UserError(
                f"{a.path} and {b.path} were trained on different sources{where}: {difference}. A gap "
                "between their systems could come from the training data, so report them apart, or run both "
                "on one source."
            )


def _check_labels(a: Input, b: Input, *records: Record) -> None:
    """Other labels change the hash of the training data, which would not tell the reader why."""

    def facts(record: Record) -> Facts:
        return {"classes": sorted(record.classes), "attributes": sorted(record.attributes)}

    if difference := first_difference(*map(facts, records)):
        raise UserError(
            f"{a.path} and {b.path} were trained on different labels: {difference}. Report them apart, or "
            "run both with the same labels."
        )


def _source_facts(record: Record, pairing: Pairing, hashed: bool) -> Facts:
    """The hash of the training data if it can be used, and otherwise all that a run says of it."""
    lone = record.corpora[SOURCE] if pairing.trained_on == [SOURCE] else None
    facts = _channel(lone) if lone else {}
    if not hashed or pairing.source != SOURCE:
        facts["trained_on"] = sorted(pairing.trained_on)
    if hashed:
        facts["training_data"] = pairing.training_data
    elif lone:
        spec = record.in_recipe("corpora", SOURCE)
        options = {key: value for key, value in spec.items() if value and key not in CorpusSpec.model_fields}
        facts |= {
            "corpus": lone.corpus,
            "clips": [lone.clips.get(split) for split in ("train", "dev")],
            "hours": [lone.hours.get(split) for split in ("train", "dev")],
            "options": options,
            "scale": spec.get("scale"),
        }
    return facts


def _channel(corpus: CorpusRecord) -> Facts:
    seed = corpus.channel_seed if corpus.channel else None
    return {"channel": corpus.channel or "none", "channel_seed": seed}


def _check_tested(a: Input, b: Input, *records: Record) -> None:
    """Tells the audio of two test sets apart. Other clips or labels show in the predictions."""

    def facts(record: Record, pairing: Pairing) -> Facts:
        corpus = record.corpora[pairing.corpus]
        return {
            **_channel(corpus),
            "test_audio": pairing.test_audio if _hashed_alike(*records) else None,
            f"hours of its {corpus.clips.get('test')} test clips": corpus.hours.get("test"),
        }

    ours, theirs = ({each.corpus: facts(record, each) for each in record.pairings} for record in records)
    for name in sorted(ours.keys() & theirs.keys()):
        _require_same(f"The corpus '{name}'", a, b, ours[name], theirs[name])


def _check_adapted(a: Input, b: Input) -> None:
    """The audio that was there to adapt on matters only where both runs used it."""

    def facts(run: Input) -> dict[str, Facts]:
        adapted = {row.transfer for rows in run.trained.values() for row in rows if row.adapted}
        pairings = (pairing for transfer, pairing in run.pairings.items() if transfer in adapted)
        return {each.corpus: {"adaptation_audio": each.adaptation_audio} for each in pairings}

    ours, theirs = facts(a), facts(b)
    for name in sorted(ours.keys() & theirs.keys()):
        _require_same(f"The corpus '{name}'", a, b, ours[name], theirs[name])


def _check_plugins(a: Input, b: Input, ours: Record, theirs: Record) -> None:
    def require_same(kind: str, first: Mapping, second: Mapping, *fields: str) -> None:
        for name in filter(second.__contains__, first):
            facts = (_identity(each[name], *fields) for each in (first, second))
            _require_same(f"The {kind} '{name}'", a, b, *facts)

    require_same("upstream", ours.upstreams, theirs.upstreams, "options", "contents", "revision", "audio")
    require_same("strategy", ours.strategies, theirs.strategies, "downstream", "finetune", "shots")
    require_same("tuner of", _tuners(ours), _tuners(theirs), "tuner")


def _tuners(run: Record) -> dict[str, TunerRecord]:
    return {name: each.tuner or TunerRecord(tuner="full") for name, each in run.strategies.items()}


def _identity(plugin: PluginRecord, *fields: str) -> Facts:
    """A built-in's `code` is its version. Release 0.1 gave a hash instead, and had version 1 of each."""
    facts = {field: getattr(plugin, field) for field in fields}
    if isinstance(plugin, StrategyRecord) and "shots" in facts:
        facts["shots"] = plugin.shots_asked
    if plugin.code and plugin.code.startswith("version "):
        return facts | {"version": plugin.code.removeprefix("version ")}
    return facts | {"code": plugin.code, "version": "1" if plugin.code else None}


def _check_systems(a: Input, b: Input) -> None:
    shared = sorted(a.seeds.keys() & b.seeds.keys())
    ours, theirs = _hashes(a), _hashes(b)
    for key in shared:
        if a.record and b.record:
            mixes = ({"mix": each.stated_mix(*key) or "not stated"} for each in (a, b))
            _require_same(f"The system '{key[0]}'", a, b, *mixes)
        # Where one only repeats the other's seeds, their predictions are compared instead.
        repeated = a.seeds[key] <= b.seeds[key] or b.seeds[key] <= a.seeds[key]
        if not repeated and ours.get(key) != theirs.get(key):
            raise _two_systems(a, b, key[0])
    apart = {system for system, _ in a.seeds.keys() - b.seeds.keys()}
    apart &= {system for system, _ in b.seeds.keys() - a.seeds.keys()}
    for system in sorted(apart):  # each input has pairings of it that the other lacks
        first, second = a.strategy(system.strategy), b.strategy(system.strategy)
        if first and second:
            options = (_identity(each, "options", "contents") for each in (first, second))
            _require_same(f"The system '{system}'", a, b, *options)
        if system not in {each for each, _ in shared} and models_differ(a.models(system), b.models(system)):
            raise _two_systems(a, b, system)


def _hashes(run: Input) -> dict[tuple[System, Transfer], dict[int, str]]:
    """By fold: of all that decides the predictions but the seed. A bare table has none."""
    found: dict[tuple[System, Transfer], dict[int, str]] = {key: {} for key in run.seeds if run.record}
    for system, rows in run.trained.items():
        for row in rows:
            found.setdefault((system, row.transfer), {})[row.fold] = row.system
    return found


def _known(facts: Facts) -> Facts:
    return {key: value for key, value in facts.items() if value is not None}


def _require_same(what: str, a: Input, b: Input, ours: Facts, theirs: Facts) -> None:
    if difference := first_difference(_known(ours), _known(theirs)):
        raise UserError(
            f"{what} means different things in {a.path} and {b.path}: {difference}. "
            "Give it another name in one recipe, and run that again."
        )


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
