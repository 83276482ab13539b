"""An export's folder appears only once it is whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from safetensors import SafetensorError

from benchmark.export.model import DESCRIPTION
from benchmark.support.errors import UserError
from benchmark.support.files import inherit_permissions

CARD = "README.md"
LOCAL_CODE = ("upstream", "tuner", "downstream")  # folders, whose files have no checksums


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """Yields a folder to fill, whose content then moves into `out`. What is put beside it is removed."""
    try:
        out.absolute().parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out.absolute().parent, prefix=".export-") as temporary:
            folder = Path(temporary, "model")
            folder.mkdir()
            yield folder
            inherit_permissions(folder)
            out.mkdir(exist_ok=True)
            for part in sorted(folder.iterdir(), key=lambda part: part.name == DESCRIPTION):  # that one last
                shutil.move(part, out)
    except (OSError, SafetensorError) as error:
        raise UserError(f"Can't write {out}: {error}") from error
