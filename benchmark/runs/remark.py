"""What a reader of a report must know, as data. report/remarks.yaml has a template for each kind."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from benchmark.runs.keys import Cell


class Remark(BaseModel):
    kind: str
    cells: list[Cell] = []  # those that it is about, if it is about some
    values: dict[str, Any] = {}


def remark(kind: str, cells: Iterable[Cell] = (), /, **values: Any) -> Remark:
    return Remark(kind=kind, cells=list(cells), values=values)
