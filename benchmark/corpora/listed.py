"""A fixed list of a corpus's clips. It holds hashes of their ids, since an id may spell the class."""

import csv
from hashlib import sha256
from pathlib import Path

from benchmark.support.errors import UserError


def clip_hash(clip_id: str) -> str:
    return sha256(clip_id.lower().encode(errors="replace")).hexdigest()[:10]


def listed(path: Path) -> dict[str, dict[str, str]]:
    """Each row of the list, by its `clip`."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = {row["clip"]: row for row in csv.DictReader(file)}
    except OSError as error:
        raise UserError(f"Can't read the list of clips {path}: {error.strerror}.") from None
    except (KeyError, ValueError, csv.Error):
        rows = {}
    if not rows:
        raise UserError(f"{path} lists no clips. Give a CSV file with their hashes in a column `clip`.")
    return rows
