"""What a reader of a report must know, as data. The report words each kind by one template."""

from typing import Any

from pydantic import BaseModel

from benchmark.runs.keys import Cell


class Remark(BaseModel):
    kind: str
    cells: list[Cell] = []  # those that it is about, if it is about some
    values: dict[str, Any] = {}
