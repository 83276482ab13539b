"""What a strategy's short forms stand for: a name alone, `align`, `per_speaker`, `shots` and `sweep`."""

import re
from itertools import product
from math import prod
from typing import Annotated, Any

from pydantic import BeforeValidator

STRATEGIES: dict[str, dict[str, Any]] = {
    "L": {"downstream": "regressor", "finetune": False},
    "LR": {"downstream": "regressor", "finetune": True},
    "ADA": {"downstream": "ada", "finetune": True},
    "DAL": {"downstream": "dal", "finetune": True},
    "AUTO": {"downstream": "auto", "finetune": False},
}
OF_THE_PAPER = ("L", "LR", "ADA", "DAL")
_ALIGN_AS_AN_EXTRA = ("ada", "dal", "coral", "mmd")
MAX_SETTINGS = 256
TUNING = "finetune."
# These decide what kind of system a row is, which its name and the legend must be able to say.
_FIXED = (
    "name",
    "downstream",
    "shots",
    "upstreams",
    "sweep",
    "align",
    "per_speaker",
    "finetune",
    f"{TUNING}tuner",
)


def with_alignment_in_name(entry: Any, heads: Any) -> Any:
    """Alignment may earn most of a gain, so a strategy that adds it can't go by its method's name alone."""
    if not isinstance(entry, dict) or entry.get("downstream") not in _ALIGN_AS_AN_EXTRA:
        return entry
    align = entry.get("align", heads.get("align") if isinstance(heads, dict) else None)
    name = str(entry.get("name")).strip()
    if align not in ("measured", "full") or re.search("(?<!un)align", name, re.IGNORECASE):
        return entry
    return {**entry, "name": f"{name}+align" if align == "measured" else f"{name}+align-full"}


def with_per_speaker_in_name(entry: Any) -> Any:
    """It is given more than other systems are: each speaker's other test clips."""
    if not (isinstance(entry, dict) and entry.get("per_speaker") is True and "name" in entry):
        return entry
    name = str(entry["name"]).strip()
    is_named = re.search("per[-_ ]?speaker", name, re.IGNORECASE)
    return entry if is_named else {**entry, "name": f"{name}+per-speaker"}


def one_for_each_shots(entries: Any) -> Any:
    """Each number under `shots` gets a strategy, with that number in its name. No table can then omit it."""
    if not isinstance(entries, list):
        return entries
    result = []
    for entry in entries:
        if not (isinstance(entry, dict) and "shots" in entry and "name" in entry):
            result.append(entry)
            continue
        name, shots = str(entry["name"]).strip(), entry["shots"]
        counts = shots if isinstance(shots, list) else [shots]
        if not counts or not all(count == "all" or (type(count) is int and count >= 0) for count in counts):
            raise ValueError(
                f"`shots` of {name} is {shots!r}. Write a whole number of clips, such as 40, or `all`, "
                "or a list of them, such as [10, 40]."
            )
        for count in dict.fromkeys(counts):
            is_named = count == 0 or (len(counts) == 1 and name != without_shots(name, count))
            suffix = "-all-shots" if count == "all" else f"-{count}shot"
            result.append({**entry, "name": name if is_named else name + suffix, "shots": count})
    return result


def without_shots(name: str, count: int | str) -> str:
    """'AUTO' for 'AUTO-40', 'AUTO-40shot' and 'AUTO (40 shots)'."""
    return re.sub(rf"[-_+ (]+{count}([-_ ]?shots?)?\)?$", "", name, flags=re.IGNORECASE)


def _grid(given: Any) -> dict[str, list[Any]]:
    if not isinstance(given, dict):
        raise ValueError(f"write each option with its values, as in {{penalty: [0.1, 1]}}, not {given!r}.")
    grid = {str(key): values for key, values in given.items()}
    if isinstance(grid.get("finetune"), dict):
        grid |= {f"{TUNING}{key}": values for key, values in grid.pop("finetune").items()}
    for key, values in grid.items():
        if key in _FIXED:
            raise ValueError(f"`{key}` makes another system, and can't be swept. Give each its own strategy.")
        if not (isinstance(values, list) and values):
            raise ValueError(f"write the values of `{key}` as a list in brackets, not {values!r}.")
    if (count := prod(map(len, grid.values()))) > MAX_SETTINGS:
        raise ValueError(
            f"the grid has {count:,} settings, and the limit is {MAX_SETTINGS}. Try fewer values."
        )
    return grid


Sweep = Annotated[dict[str, list[Any]], BeforeValidator(_grid)]


def settings_of(sweep: Sweep) -> list[dict[str, Any]]:
    """Every combination. With no sweep there is one, which is empty."""
    return [dict(zip(sweep, values, strict=True)) for values in product(*sweep.values())]


def with_setting(entry: dict[str, Any], setting: dict[str, Any]) -> dict[str, Any]:
    own = {key: value for key, value in setting.items() if not key.startswith(TUNING)}
    tuning = {key.removeprefix(TUNING): value for key, value in setting.items() if key not in own}
    given = entry["finetune"] if isinstance(entry["finetune"], dict) else {}
    if twice := [*(own.keys() & entry.keys()), *(tuning.keys() & given.keys())]:
        raise ValueError(f"`{twice[0]}` has a value and is swept too. Remove one.")
    if tuning and entry["finetune"] is False:
        raise ValueError("it sweeps fine-tuning, but is frozen. Add `finetune: true`, or a tuner.")
    return {**entry, **own, **({"finetune": given | tuning} if tuning else {})}


def describe_setting(setting: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in setting.items())
