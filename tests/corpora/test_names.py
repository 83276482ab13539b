import pytest

from tests.corpora.helpers import as_target, loaded, manifest, refusal

HEADER = "path,speaker,split,arousal"
SOURCE = "a.wav,001,train,1", "b.wav,001,train,2", "c.wav,002,dev,1", "d.wav,002,dev,2"


@pytest.mark.parametrize("column", ["speaker", "recording", "fold"])
@pytest.mark.parametrize(
    ("one", "other"),
    [("001", "1"), ("1", "1.0"), ("1,0", "01"), ("1.00E+02", "100"), ("S01", "S1"), ("１", "1")],
)
def test_one_number_in_two_spellings_is_ambiguous(tmp_path, column, one, other):
    message = refusal(as_target, manifest(tmp_path, f"path,{column}", f'a.wav,"{one}"', f'b.wav,"{other}"'))
    assert f"{column} is ambiguous" in message and "problems" not in message
    assert f"'{one}' (line 2)" in message and f"'{other}' (line 3)" in message


def test_other_numbers_are_other_people(tmp_path):
    names = ["0", "1", "10", "100", "101", "11", "1.5", "1e2", "S1", "S10", "1" * 30, "1" * 29 + "2"]
    folds, _ = as_target(
        manifest(tmp_path, "path,speaker", *(f"{i}.wav,{name}" for i, name in enumerate(names)))
    )
    assert {name for fold in folds for name in fold.test.table.speaker} == set(names)


def test_a_number_is_recognised_across_tables(tmp_path):
    source = manifest(tmp_path, HEADER, *SOURCE, "e.wav,3,test,1", "f.wav,3,test,2", name="source.csv")
    test = "x.wav,1.0,test,1", "y.wav,1.0,test,2"
    _, summary = as_target(manifest(tmp_path, HEADER, *test), source)
    assert "such as 1.0 (also written 001)" in summary["warnings"][0]
    related = manifest(tmp_path, HEADER, *test, "e.wav,3,adapt,")
    assert "1.0 (also written 001)" in refusal(as_target, related, source)
    manifest(tmp_path, "path,speaker", "z.wav,01", name="adapt.csv")
    adapted = manifest(tmp_path, HEADER, *test, adapt=tmp_path / "adapt.csv")
    assert "01 (also written 1.0)" in refusal(as_target, adapted)


@pytest.mark.parametrize(
    ("people", "unknown"),
    [
        (["Nan", "Na", "Null", "Ann"], ["NaN", "nan", "NA", "None", "null", "NULL", "n/a", "UNKNOWN", "-"]),
        (["NA", "DC", "JK"], ["N/A", "None"]),
    ],
)
def test_a_name_that_looks_like_a_missing_value(tmp_path, people, unknown):
    lines = (f"{at}.wav,{name}" for at, name in enumerate(people + unknown))
    corpus = loaded(**manifest(tmp_path, "path,speaker", *lines).model_dump())
    assert [row.speaker for row in corpus.rows] == people + [""] * len(unknown)
    assert "'None'" in " ".join(corpus.notes)
