"""A table or folder that is not understood shows what it has, and the key that would read it."""

import pytest

from tests.corpora.helpers import loaded, refusal
from tests.corpora.trees import write_audio, write_lines


@pytest.fixture
def entry(tmp_path):
    write_audio(tmp_path / "audio/sad_1.wav")
    return lambda *lines: {"corpus": "manifest", "path": write_lines(tmp_path / "m.csv", lines)}


def test_an_unknown_header_and_another_root(entry, tmp_path):
    table = entry("Take;Feels", "sad_1.wav;sad")
    message = refusal(loaded, **table)
    assert "Take, Feels" in message and "columns: {path:" in message
    table["columns"] = {"path": "Take"}
    assert "`root`" in refusal(loaded, **table)
    assert len(loaded(**table, root=tmp_path / "audio").rows) == 1


@pytest.mark.parametrize(
    ("lines", "shown", "key"),
    [
        (["path,labels", "audio/sad_1.wav,female_angry"], "labels ('female_angry')", "columns: {emotion:"),
        (["path,emotion,Actor", "audio/sad_1.wav,sad,ann"], "Actor ('ann')", "columns: {speaker:"),
        (["path", "audio/sad_1.wav"], "audio/sad_1.wav", "`pattern`"),
    ],
)
def test_unread_labels_and_speakers(entry, lines, shown, key):
    notes = " ".join(loaded(**entry(*lines)).notes)
    assert shown in notes and key in notes


def test_nothing_is_said_of_a_table_that_was_understood(entry):
    assert not loaded(**entry("path,emotion,speaker,town", "audio/sad_1.wav,sad,ann,Bern")).advice
