import json
import tarfile
from pathlib import Path

import pytest

from benchmark import UserError
from benchmark.runs.migration import read_record


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(Path(__file__).parents[1] / "fixtures" / "release-0.1.0.tar.xz") as archive:
        archive.extractall(folder, [each for each in archive if "runs/" in each.name], filter="data")
    return folder / "runs"


def test_format_1_has_one_source_and_what_is_known_of_the_built_ins(runs):
    record = read_record(runs / "models")
    assert [(each.source, each.corpus, each.unseen) for each in record.pairings] == [("source", "away", True)]
    assert record.space.scored == ("arousal", "valence", "dominance")
    assert "predictions.parquet" in record.checksums
    ridge, own = record.strategies["tuned"], record.strategies["Nearest"]
    assert (ridge.deterministic, ridge.trains_on_dev) == (True, False)
    assert (own.deterministic, own.trains_on_dev) == (False, None)
    assert {row.upstream for row in record.trained if row.layers_read == [0]} == {"fbank"}
    auto = read_record(runs / "auto")
    assert auto.strategies["AUTO"].augments and all(
        row.adapted for row in auto.trained if row.strategy == "AUTO"
    )


@pytest.mark.parametrize("damage", [{"corpora": {}}, {"trained": [{}]}, {"strategies": 3}, {"format": 2}])
def test_a_damaged_record_is_refused(runs, tmp_path, damage):
    (tmp_path / "run.json").write_text(json.dumps(json.loads((runs / "auto/run.json").read_text()) | damage))
    with pytest.raises(UserError, match="is damaged"):
        read_record(tmp_path)
