"""A recipe entry's `pattern`, `columns`, `root`, `rename` and `scale`."""

from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import benchmark
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.tables.pattern import Pattern
from benchmark.recipe.load import load_recipe
from tests.corpora.helpers import clips_of, loaded, manifest, refusal
from tests.corpora.trees import write_audio, write_lines


@pytest.mark.parametrize(
    ("pattern", "path", "fields"),
    [
        ("{emotion}/{speaker}_*", "films/sad/ann_1_2.flac", {"emotion": "sad", "speaker": "ann"}),
        ("{emotion}/{speaker}_*", "sad/more/ann.wav", None),
        ("{emotion}/**/{speaker}.wav", "sad/a/b/ann.WAV", {"emotion": "sad", "speaker": "ann"}),
        ("*-{speaker}", "03-01-07.wav", {"speaker": "07"}),
        ("{speaker:2}???{emotion:1}?", "03a01Fa.wav", {"speaker": "03", "emotion": "F"}),
        ("{speaker:2}???{emotion:1}?", "x03a01Fa.wav", None),
        ("{speaker}\\{speaker}_*", "a_b/a_b_1.wav", {"speaker": "a_b"}),
        ("{speaker}/{speaker}_*", "ann/bob_1.wav", None),
        ("{speaker}/{speaker}*", "ann/ann1.wav", {"speaker": "ann"}),
        ("Take (1)+{speaker}", "take (1)+ann.mp3", {"speaker": "ann"}),
    ],
)
def test_patterns(pattern, path, fields):
    assert Pattern(pattern).read(path) == fields


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text("a.+*?", min_size=1, max_size=5), st.text("a.+", min_size=1, max_size=5))
def test_wildcards_are_the_shells(pattern, name):
    assert (Pattern(pattern).read(name) is not None) == fnmatchcase(name, pattern)


def test_a_folder_labelled_by_its_names(tmp_path):
    for name in "W/ann_f_1.wav", "01/bob_M_1.wav", "intro.wav":
        write_audio(tmp_path / name)
    entry = {"corpus": "manifest", "path": tmp_path, "rename": {"w": "Angry", 1: "sad", "Q": "fear"}}
    corpus = loaded(**entry, pattern="{emotion}/{speaker}_{gender}_*")
    assert clips_of(corpus) == {
        "W/ann_f_1.wav": ("ann", "female", "anger"),
        "01/bob_M_1.wav": ("bob", "male", "sadness"),
    }
    assert "Left out 1 file" in corpus.notes[0] and corpus.notes[1].endswith("no clip has: q.")
    assert "Did you mean 'speaker'?" in refusal(loaded, **entry, pattern="{speker}_*")
    assert "write a field as" in refusal(loaded, **entry, pattern="{speaker_*")
    for vague in "{emotion}/{speaker}*", "*{speaker}_?_1":
        assert "only one character" in refusal(loaded, **entry, pattern=vague)
    assert "No file in" in refusal(loaded, **entry, pattern="{speaker}-*")
    assert "describe a table" in refusal(loaded, **entry, columns={"path": "File"})


def test_a_table_in_its_own_words(tmp_path):
    lines = ["Take,File,id,A (1),A (2),Mood,arousal", "ann_1,x,7,0,0.5,-1,9", "bob_1,y,8,,1,0.5,9"]
    table = write_lines(tmp_path / "tables/calls.csv", lines)
    for name in "ann_1", "bob_1":
        write_audio(tmp_path / f"audio/{name}.wav")
    recipe = """
source: {corpus: synthetic}
upstreams: [fbank]
targets:
  calls:
    corpus: manifest
    path: tables/calls.csv
    root: audio
    pattern: "{recording}_*"
    columns: {path: Take, speaker: id, arousal: [A (1), A (2)], valence: mood}
    scale: {arousal: [0, 1], valence: [-1, 1]}
"""
    entry = load_recipe(write_lines(tmp_path / "recipe.yaml", [recipe])).targets["calls"].model_dump()
    assert entry["root"] == str(tmp_path / "audio")  # as the run's record has it
    rows = loaded(**entry).rows
    assert [(row.id, row.speaker, row.recording, *row.labels[:2]) for row in rows] == [
        ("ann_1", "7", "ann", 0.25, 0),
        ("bob_1", "8", "bob", 1, 0.75),
    ]
    without = load_recipe(tmp_path / "recipe.yaml", {"targets.calls.columns.gender": None}).targets["calls"]
    assert without.options["columns"]["gender"] is None
    for change, message in [
        ({"scale": {"arousal": (0, 1)}}, "no scale is declared for valence"),
        ({"columns": {"path": "Takes"}}, "no column named 'Takes'"),
        ({"columns": {"speker": "id"}}, "Did you mean 'speaker'?"),
        ({"columns": {"speaker": ["id", "Mood"]}}, "name one column"),
        ({"pattern": "{speaker}_*"}, "Both `columns` and `pattern`"),
        ({"pattern": "ann_{fold}"}, "line 3: 'bob_1' does not fit"),
    ]:
        assert message in refusal(loaded, **entry | change)
    write_lines(table, [*lines[:2], "bob_1,y,8,-1,2,0.5,9"])  # their mean would be on the scale
    assert "2 labels outside the scale 0..1" in refusal(loaded, **entry)
    with pytest.raises(ValueError, match="lowest rating"):
        CorpusSpec(corpus="manifest", scale={"arousal": (1, 0)})


def test_a_column_is_not_taken_for_one_with_other_brackets(tmp_path):
    entry = manifest(tmp_path, "path,Rating (arousal)", "a.wav,2", columns={"valence": "Rating (valence)"})
    assert "no column named 'Rating (valence)'" in refusal(loaded, **entry.model_dump())


@pytest.mark.parametrize("header", ["path,speaker", "file,speaker_id"])
def test_paths_and_speakers_may_give_other_columns_too(tmp_path, header):
    columns = dict(zip(["recording", "fold"], header.split(","), strict=True))
    (row,) = loaded(**manifest(tmp_path, header, "a.wav,ann", columns=columns).model_dump()).rows
    assert (row.id, row.recording, row.speaker, row.fold) == ("a.wav", "a.wav", "ann", "ann")


def test_renaming_one_word_for_no_class_leaves_the_others(tmp_path):
    lines = "path,emotion", "a.wav,None", "b.wav,", "c.wav,unknown"
    rows = loaded(**manifest(tmp_path, *lines, rename={"none": "neutral"}).model_dump()).rows
    assert [row.emotion for row in rows] == ["neutral", "", ""]


@pytest.mark.usefixtures("no_figures")
def test_other_columns_reach_the_predictions_and_decide_nothing(tmp_path):
    def run(header, cells):
        lines = [f"{n}.wav,{n % 4},{1 + n % 5},{cells(n)}" for n in range(12)]
        calls = manifest(tmp_path, f"path,speaker,valence,{header}", *lines)
        recipe = {
            "source": {"corpus": "synthetic", "clips": 20},
            "targets": {"calls": calls.model_dump(include={"corpus", "path", "scale"})},
            "upstreams": ["fbank"],
            "strategies": [{"name": "ridge", "downstream": "ridge"}],
            "seeds": [0],
        }
        return benchmark.run(recipe)

    sexes = ["F", "male", "Female", "unknown"]
    first = run("Sex,Age,source,x,x_pred,label", lambda n: f"{sexes[n % 4]},{n or '00x'},tv,1,2,Sad")
    calls = first.predictions.query("corpus == 'calls'").set_index("id").fillna({"gender": ""})
    assert calls["gender"].to_dict() == {
        f"{n}.wav": ["female", "male", "female", ""][n % 4] for n in range(12)
    }
    assert calls["Age"].to_dict() == {f"{n}.wav": str(n or "00x") for n in range(12)}
    clashing = calls[["source", "source_in_corpus", "x", "x_pred_in_corpus", "emotion_in_corpus"]]
    assert clashing.drop_duplicates().to_numpy().tolist() == [["source", "tv", "1", "2", "sadness"]]
    assert first.predictions.query("corpus != 'calls'")["Age"].isna().all()
    second = run("accent", lambda n: -n)
    assert not second.computed and second.results.equals(first.results)
