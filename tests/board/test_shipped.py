"""The shipped entries and cells are those that today's code gives."""

import json

import pytest

import benchmark
from benchmark.board import suite
from benchmark.board.entry import SHIPPED, read_entry
from benchmark.board.tracks import shipped_suite
from benchmark.plugins import registry

ENTRIES = sorted(SHIPPED.glob("*.json"))


@pytest.mark.parametrize("path", ENTRIES, ids=lambda path: path.stem)
def test_no_entry_is_older_than_the_code_that_decides_its_numbers(path):
    entry, versions = read_entry(path, shipped_suite()), suite.deciding_versions()
    remedy = f"Make it again: python -m perf.entries {path.stem}"
    assert entry.shared_versions == versions, remedy
    assert entry.trained_on is not None
    if registry.is_built_in("upstream", entry.upstream):
        assert entry.plugin == registry.code_of("upstream", entry.upstream), remedy


def test_the_shipped_cells_are_the_suites():
    entry = read_entry(SHIPPED / "fbank.json", shipped_suite())
    assert list(entry.cells) == list(suite.CELLS)
    assert suite.described(entry.cells) == shipped_suite()


def test_entering_fbank_repeats_the_shipped_entry(real_corpus):
    [data] = {real_corpus(name).parent for name in suite.corpora()}
    path = benchmark.enter("fbank", name="again", data=data, download=False)
    repeat = json.loads(benchmark.leaderboard(path).render("json"))["given"][0]["repeat"]
    assert (repeat["of"], repeat["within_tolerance"]) == ("fbank", True)
