"""The checks that two inputs can share a leaderboard: one source, and one meaning for each name."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmark.contracts.corpus import SOURCE
from benchmark.runs.inputs import Input
from benchmark.support.errors import UserError

_NOT_READER_OPTIONS = ("corpus", "path", "scale", "channel", "channel_seed", "adapt")


def check_joinable(a: Input, b: Input) -> None:
    """Catches the clashes that no two predictions would show."""
    if difference := _difference(*_source_facts(a, b)):
        raise UserError(
            f"{a.path} and {b.path} were trained on different sources: {difference}. A gap between their "
            "systems could come from the training data, so report them apart, or run both on one source."
        )
    for name in sorted({cell[2] for cell in a.seeds} & {cell[2] for cell in b.seeds}):
        _require_same(f"The corpus '{name}'", a, b, *_test_facts(a, b, name))
    _check_systems(a, b)


def _channel(run: Input, corpus: str) -> dict[str, Any]:
    facts = _picked(run.about("corpora", corpus), "channel")
    if facts.get("channel"):
        facts |= _picked(run.in_recipe("corpora", corpus), "channel_seed")
    return facts


def _source_facts(*runs: Input) -> list[dict[str, Any]]:
    """The hash of the source if both runs have one, and otherwise all that they say of it."""
    hashed = all("content" in run.about("corpora", SOURCE) for run in runs)
    found = []
    for run in runs:
        about, spec = run.about("corpora", SOURCE), run.in_recipe("corpora", SOURCE)
        facts = _channel(run, SOURCE)
        if hashed:
            facts["content"] = about["content"]
        else:
            facts |= _picked(about, "corpus")
            for size, by_split in _picked(about, "clips", "hours").items():
                facts[size] = _picked(by_split, "train", "dev")
            if spec:
                facts["options"] = {k: v for k, v in spec.items() if k not in _NOT_READER_OPTIONS}
            if spec.get("scale"):
                facts["scale"] = spec["scale"]
        found.append(facts)
    return found


def _test_facts(a: Input, b: Input, corpus: str) -> list[dict[str, Any]]:
    """What tells the audio of two test sets apart. Other clips or labels show in the predictions."""
    found = []
    for run in a, b:
        about = run.about("corpora", corpus)
        facts = _channel(run, corpus) | _picked(about, "test_audio")
        if "test" in about.get("hours", {}):
            facts[f"hours of its {about['clips']['test']} test clips"] = about["hours"]["test"]
        found.append(facts)
    return found


def _check_systems(a: Input, b: Input) -> None:
    def require_same(what: str, section: str, name: str, *keys: str) -> None:
        _require_same(what, a, b, *(_picked(_plugin(each, section, name), *keys) for each in (a, b)))

    for name in a.section("upstreams"):
        require_same(
            f"The upstream '{name}'", "upstreams", name, "options", "contents", "revision", "code", "version"
        )
    for name in a.section("strategies"):
        require_same(f"The strategy '{name}'", "strategies", name, "finetune", "code", "version")
    shared = sorted(a.seeds.keys() & b.seeds.keys())
    for cell in shared:
        # Where one only repeats the other's seeds, their predictions are compared instead.
        repeated = a.seeds[cell] <= b.seeds[cell] or b.seeds[cell] <= a.seeds[cell]
        if not repeated and a.hashes.get(cell) != b.hashes.get(cell):
            raise _two_systems(a, b, *cell[:2])
    for system in sorted((a.systems & b.systems) - {cell[:2] for cell in shared}):  # on different corpora
        require_same(f"The system '{' / '.join(system)}'", "strategies", system[1], "options", "contents")
        if len({a.models.get(system), b.models.get(system)} - {None}) > 1:
            raise _two_systems(a, b, *system)


def _plugin(run: Input, section: str, name: str) -> dict[str, Any]:
    """A built-in's `code` is its version, which can't be compared with the hash that release 0.1 gave."""
    about = dict(run.about(section, name))
    if str(about.get("code")).startswith("version "):
        about["version"] = about.pop("code").removeprefix("version ")
    return about


def differing_options(a: Input, b: Input) -> Iterator[str]:
    """A strategy may suit each upstream with other options, but a lead may then come from those."""
    for name in a.section("strategies"):
        if difference := _difference(*(run.about("strategies", name).get("options", {}) for run in (a, b))):
            runs = f"{a.path.name} and {b.path.name}"
            yield f"{name} differs between {runs}, which may be the cause of a lead: {difference}."


def _picked(facts: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: facts[key] for key in keys if key in facts}


def _difference(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    """The first fact that both record, and differently."""
    for key in ours:
        if key in theirs and _placeless(ours[key]) != _placeless(theirs[key]):
            return f"`{key}` is {ours[key]} in one and {theirs[key]} in the other"
    return ""


def _require_same(what: str, a: Input, b: Input, ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    if difference := _difference(ours, theirs):
        raise UserError(
            f"{what} means different things in {a.path} and {b.path}: {difference}. "
            "Give it another name in one recipe, and run that again."
        )


def _placeless(value: Any) -> Any:
    """Options without their local paths: `revision` and the hashes stand for what lies there."""
    if isinstance(value, dict):
        return {key: _placeless(each) for key, each in value.items()}
    return "" if isinstance(value, str) and Path(value).is_absolute() else value


def _two_systems(a: Input, b: Input, upstream: str, strategy: str) -> UserError:
    why = (
        "but it was trained differently: its data, options, fine-tuning, precision or code differ"
        if a.record and b.record
        else "with different seeds"
    )
    return UserError(
        f"{a.path} and {b.path} both have a system named '{upstream} / {strategy}', {why}. "
        "Give one of them another upstream or strategy name."
    )
