"""The MSP lab's labels_consensus.csv, as MSP-Podcast and WHiSER ship it."""

from pathlib import Path
from typing import Any

from benchmark.audio.finder import without_suffix
from benchmark.contracts import EMOTION
from benchmark.contracts.labels import LabelSpace
from benchmark.corpora.readers.common import MSP_CLASSES, children, shallowest
from benchmark.corpora.tables.columns import COLUMNS, LABEL_COLUMNS, passed_on
from benchmark.corpora.tables.read import read_table
from benchmark.support.errors import UserError


def read_consensus(root: Path, *audio_folders: str) -> tuple[Path, dict[str, list[Any]]]:
    """The table's file, and its columns under a manifest's names."""
    file = root if root.is_file() else shallowest(root, "labels_consensus.csv", "labels_concensus.csv")
    wanted = {column: COLUMNS[column] for column in ("path", "speaker", "gender", "split")} | LABEL_COLUMNS
    table = read_table(file, ["path"], wanted)
    cells = {name: table[name] for name, found in table.places.items() if name != EMOTION or len(found) == 1}
    if EMOTION in cells:
        cells[EMOTION] = [MSP_CLASSES.get(code, code) for code in cells[EMOTION]]
    # The table lies beside the audio's folder, or in Labels/ or Labels/Labels/.
    folders = (found for up in file.parents[:3] for name in audio_folders for found in children(up, name))
    if not (audio := next(folders, None)):
        raise UserError(f"Found {file}, but no audio. Put it in {file.parent.parent / audio_folders[0]}.")
    names, prefix = cells["path"], f"{audio}/"
    cells |= {"path": [prefix + name for name in names], "id": list(map(without_suffix, names))}
    return file, {**passed_on(table.others(), LabelSpace()), **cells, "line": table.lines}
