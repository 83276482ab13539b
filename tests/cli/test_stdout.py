import io
import json
import sys

import numpy as np
import pandas as pd
import pytest

from benchmark.cli import main

NAME = "mødel-模"


@pytest.fixture
def printed(monkeypatch):
    def run(encoding, *arguments):
        monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), encoding))
        monkeypatch.setattr("sys.argv", ["benchmark", *arguments])
        monkeypatch.setattr("signal.signal", lambda *arguments: None)
        with pytest.raises(SystemExit) as stopped:
            main()
        assert stopped.value.code == 0
        return sys.stdout.detach().getvalue()

    return run


@pytest.fixture
def report(no_figures):
    """Three systems that differ enough for both markers."""
    rng = np.random.default_rng(0)
    clips = pd.DataFrame({"id": range(200), "speaker": np.arange(200) % 20, "arousal": rng.random(200)})
    systems = [
        clips.assign(upstream=name, strategy="L", corpus="c", arousal_pred=clips["arousal"] + noise)
        for name, noise in zip(
            [NAME, "b", "c"], rng.normal(size=(3, 200)) * [[0.01], [0.1], [0.25]], strict=True
        )
    ]
    pd.concat(systems).to_csv("predictions.csv", index=False)
    return "report", "predictions.csv"


@pytest.mark.parametrize(
    ("encoding", "marker", "name"), [("ascii", "+", r"m\xf8del"), ("cp1252", "†", "mødel")]
)
def test_the_leaderboard_keeps_its_markers_and_names(printed, report, encoding, marker, name):
    text = printed(encoding, *report).decode(encoding)
    rows = [line for line in text.splitlines() if rf"{name}-\u6a21" in line]
    assert any(row.endswith(marker) for row in rows) and "-----" in text


@pytest.mark.parametrize("form", ["csv", "json", "latex"])
def test_data_is_always_utf8(printed, report, form):
    text = printed("ascii", *report, "--format", form).decode("utf-8")
    assert {"csv": NAME, "json": NAME, "latex": "mødel"}[form] in (
        str(json.loads(text)) if form == "json" else text
    )
