"""The strategies that a recipe can give by name alone, and the names that `align` and `shots` give them."""

import re
from typing import Any

STRATEGIES: dict[str, dict[str, Any]] = {
    "L": {"downstream": "regressor", "finetune": False},
    "LR": {"downstream": "regressor", "finetune": True},
    "ADA": {"downstream": "ada", "finetune": True},
    "DAL": {"downstream": "dal", "finetune": True},
    "AUTO": {"downstream": "auto", "finetune": False},
}
OF_THE_PAPER = ("L", "LR", "ADA", "DAL")
_ALIGN_AS_AN_EXTRA = ("ada", "dal", "coral", "mmd")


def with_alignment_in_name(entry: Any, heads: Any) -> Any:
    """Alignment may earn most of a gain, so a strategy that adds it can't go by its method's name alone."""
    if not isinstance(entry, dict) or entry.get("downstream") not in _ALIGN_AS_AN_EXTRA:
        return entry
    align = entry.get("align", heads.get("align") if isinstance(heads, dict) else None)
    name = str(entry.get("name")).strip()
    if align not in ("measured", "full") or re.search("(?<!un)align", name, re.IGNORECASE):
        return entry
    return {**entry, "name": f"{name}+align" if align == "measured" else f"{name}+align-full"}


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
