"""What a folder's layout says of its clips, by the conventions of a Hugging Face audio folder."""

from collections.abc import Collection
from pathlib import Path

from benchmark.contracts import EMOTION
from benchmark.corpora.readers.common import children
from benchmark.corpora.tables.classes import are_classes
from benchmark.corpora.tables.columns import COLUMNS
from benchmark.corpora.tables.names import split_word
from benchmark.corpora.tables.sheet import has_column
from benchmark.support.errors import UserError

_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def metadata_tables(folder: Path) -> list[Path]:
    """The folder's own, or else those of its subfolders, such as train/ or data/train/."""
    level = [folder]
    for _ in range(3):
        if tables := [table for each in level if (table := _metadata_in(each))]:
            return tables
        level = [child for each in level for child in sorted(each.glob("[!.]*/"))]
    return []


def _metadata_in(folder: Path) -> Path | None:
    """A file of that name which lists no audio is some other record. An empty one is a failed export."""
    named = children(folder, *_METADATA)
    tables = [file for file in named if not file.stat().st_size or has_column(file, "path", COLUMNS["path"])]
    if len(tables) > 1:
        raise UserError(
            f"{folder} holds both {tables[0].name} and {tables[1].name}. Name one, or remove one."
        )
    return tables[0] if tables else None


def from_subfolders(paths: list[str], classes: Collection[str]) -> dict[str, list[str]]:
    """The columns that the folders in these relative paths give. Folders of speakers are no classes."""
    folders = [path.split("/")[:-1] for path in paths]
    columns = {}
    splits = [next(filter(split_word, names), "") for names in folders]
    words = {split_word(name) for name in set(splits) if name}
    if len(words) > 1 and (all(splits) or "train" in words):  # Dev and Val may be two of many speakers
        columns["split"] = splits
    emotions = [next((name for name in names[::-1] if not split_word(name)), "") for names in folders]
    if len(set(emotions) - {""}) > 1 and are_classes(emotions, classes):
        columns[EMOTION] = emotions
    return columns
