"""A table costs what its values do, and one with too many is refused before it is read."""

import json
import tracemalloc
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook
from openpyxl.styles import PatternFill
from openpyxl.worksheet.cell_range import CellRange

import benchmark
from benchmark.corpora.tables.read import read_table
from tests.corpora.helpers import loaded, refusal
from tests.corpora.test_formats import FRAME, WRITERS


def paths_and_peak(path):
    tracemalloc.start()
    try:
        return read_table(path, ["path"])["path"], tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_workbook_costs_only_its_values(tmp_path):
    sheet = Workbook().active
    for row in ["path", "speaker"], ["a.wav", "ann"], ["b.wav"]:
        sheet.append(row)
    sheet["C100000"].fill = sheet["XFD2"].fill = PatternFill("solid", "FFFF00")
    sheet.merged_cells.add(CellRange("B2:B50000"))
    sheet.parent.save(tmp_path / "m.xlsx")
    paths, peak = paths_and_peak(tmp_path / "m.xlsx")
    assert paths == ["a.wav", "b.wav"] and peak < 5e6


def test_empty_columns_cost_nothing(tmp_path):
    (tmp_path / "m.csv").write_text("path" + "," * 5000 + "\n" + "a.wav\n" * 2000)
    paths, peak = paths_and_peak(tmp_path / "m.csv")
    assert len(paths) == 2000 and peak < 5e6


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_has_the_limit(tmp_path, name):
    WRITERS[name](tmp_path / name)
    read = partial(read_table, tmp_path / name, ["path"], {"path": ["file"]})
    assert len(read(most_rows=5).lines) == len(FRAME)
    assert "more than 1 row" in refusal(read, most_rows=1)


def test_records_that_share_no_keys_are_too_wide(tmp_path):
    (tmp_path / "m.json").write_text(json.dumps([{"path": "a.wav", f"k{n}": 1} for n in range(8000)]))
    assert "50,000,000 cells" in refusal(loaded, corpus="manifest", path=tmp_path / "m.json")


def test_a_small_parquet_file_of_countless_rows(tmp_path):
    pq.write_table(pa.table({"path": pa.nulls(10_000_001)}), path := tmp_path / "m.parquet")
    assert "2,000,000 rows" in refusal(loaded, corpus="manifest", path=path)
    assert "10,000,000 rows" in refusal(benchmark.compare, path)
    frame = pd.DataFrame({"path": range(2_000_001)})
    assert "2,000,000 rows" in refusal(benchmark.dry_run, {"source": frame})
