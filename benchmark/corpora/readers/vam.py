"""VAM (Grimm et al., 2008), from a manifest: the format of its label files is not publicly documented."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.corpora.readers.common import children
from benchmark.corpora.readers.manifest import Manifest
from benchmark.support.errors import UserError

if TYPE_CHECKING:
    from pandas import DataFrame


class Vam(Manifest):
    scale = (-1, 1)
    obtain = "Apply at https://sail.usc.edu/VAM/vam_release.htm, then add a manifest.csv."

    def read(self, path: Path) -> DataFrame:
        tables = (
            (children(path, "manifest.csv") or children(path, "*.csv", "*.tsv")) if path.is_dir() else [path]
        )
        if len(tables) != 1:
            raise UserError(
                f"VAM's own label files are not publicly documented, so write {path / 'manifest.csv'} with "
                "the columns path, speaker, arousal, valence and dominance, rated on -1..1."
            )
        table = super().read(tables[0])
        if "speaker" not in table:
            raise UserError(f"{tables[0]} needs a 'speaker' column, to keep the two folds' speakers apart.")
        return table
