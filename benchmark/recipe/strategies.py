"""The strategies that a recipe can give by name alone, and those that `shots` spells out."""

import re
from typing import Any

STRATEGIES: dict[str, dict[str, Any]] = {
    "L": {"downstream": "regressor", "finetune": False},
    "LR": {"downstream": "regressor", "finetune": True},
    "ADA": {"downstream": "ada", "finetune": True},
    "DAL": {"downstream": "dal", "finetune": True},
    "AUTO": {"downstream": "auto", "finetune": False},
}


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
        if not counts or not all(type(count) is int and count >= 0 for count in counts):
            raise ValueError(
                f"`shots` of {name} is {shots!r}. Write a whole number of clips, such as 40, or a list of "
                "them, such as [10, 40]."
            )
        for count in dict.fromkeys(counts):
            is_named = count == 0 or (len(counts) == 1 and name != without_shots(name, count))
            result.append({**entry, "name": name if is_named else f"{name}-{count}shot", "shots": count})
    return result


def without_shots(name: str, count: int) -> str:
    """'AUTO' for 'AUTO-40', 'AUTO-40shot' and 'AUTO (40 shots)'."""
    return re.sub(rf"[-_+ (]+{count}([-_ ]?shots?)?\)?$", "", name, flags=re.IGNORECASE)
