import sys
from pathlib import Path

import pytest

import benchmark
from benchmark import UserError

UNREADABLE = {
    "source": {"corpus": "manifest", "path": "empty.csv", "scale": [1, 5]},
    "targets": {"other": {"corpus": "manifest", "path": "empty.csv", "scale": [1, 5]}},
    "upstreams": ["fbank"],
    "strategies": ["L"],
}


@pytest.fixture(autouse=True)
def empty_manifest():
    Path("empty.csv").touch()


@pytest.mark.parametrize("command", [benchmark.run, benchmark.dry_run])
def test_misspelt_options_are_reported_together_before_the_corpora_are_read(command):
    with pytest.raises(UserError, match=r"empty\.csv"):
        command(UNREADABLE)
    with pytest.raises(UserError, match=r"upstreams.fbank.*mean 'bands'.*\nstrategies.L.*mean 'finetune'"):
        command(UNREADABLE, overrides={"upstreams.fbank.band": 8, "strategies.L.fine_tune": True})


def test_a_broken_plugins_options_do_not_stop_the_run():
    Path("broken.py").write_text("1 / 0")
    with pytest.raises(UserError, match=r"empty\.csv"):
        benchmark.run({**UNREADABLE, "upstreams": ["fbank", {"upstream": "broken.py:Mine", "size": 1}]})


def test_an_edit_after_the_options_were_checked_is_noticed(recipe, monkeypatch, request):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    request.addfinalizer(lambda: sys.modules.pop("band_count", None))
    Path("band_count.py").write_text("BANDS = 8")
    Path("mine.py").write_text(
        "from band_count import BANDS\nfrom benchmark_upstreams.fbank import Fbank as Mine"
    )
    with pytest.raises(UserError, match="Did you mean 'bands'"):
        benchmark.dry_run({**recipe, "upstreams": [{"upstream": "mine.py:Mine", "band": 8}]})
    Path("band_count.py").write_text("BANDS = 16")
    benchmark.dry_run({**recipe, "upstreams": ["mine.py:Mine"]})
    assert sys.modules["band_count"].BANDS == 16
