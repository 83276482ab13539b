import shutil
from collections import Counter

import pandas as pd
import pytest
import soundfile

from benchmark import LabelSpace
from benchmark.corpora.describe import describe_corpus
from benchmark.corpora.design import Design
from benchmark.corpora.locate import reader_of
from benchmark.corpora.readers.ased import Ased
from benchmark.corpora.readers.crema_d import CremaD
from benchmark.corpora.spec import CorpusSpec
from benchmark.corpora.study import load_study
from benchmark.corpora.tables.raters import majority
from benchmark.recipe.yaml_files import parse
from tests.corpora.helpers import clips_of, loaded, refusal
from tests.corpora.trees import write_audio, write_lines

SEVEN = "anger disgust fear happiness neutral sadness surprise".split()  # noqa: SIM905


def test_emodb_has_german_letters(tmp_path):
    for name in "03a01Fa", "08b10Ab", "16a02Wc", "15a02Zc":
        write_audio(tmp_path / f"download/wav/{name}.wav")
    corpus = loaded(corpus="emodb", path=tmp_path)
    assert clips_of(corpus) == {
        "03a01Fa": ("03", "male", "happiness"),
        "08b10Ab": ("08", "female", "fear"),
        "16a02Wc": ("16", "female", "anger"),
    }
    assert "Left out 1 file" in corpus.notes[0] and "15a02Zc.wav" in corpus.notes[0]
    assert corpus.warnings == ["It has 3 clips, where the release has 535."]
    assert describe_corpus(corpus.spec, tmp_path, None).count("Checked: ") == 1


def test_the_command_finds_a_corpus_under_data(cli, tmp_path):
    names = ["03a01Fa", "03a01Wa", "08a01Fa", "08a01Wa"]
    for name in names:
        write_audio(tmp_path / f"mine/emodb/wav/{name}.wav")
    status, _, errors = cli("corpus", "emodb", "--data", tmp_path / "mine", "--out", "clips.csv")
    assert status == 0, errors
    assert list(pd.read_csv("clips.csv")["id"]) == names


def test_ravdess_is_read_once_and_without_song(tmp_path):
    for name in "03-01-02-01-01-01-07", "03-01-08-02-01-01-24", "03-02-05-01-01-01-07":
        write_audio(tmp_path / f"Actor_{name[-2:]}/{name}.wav")
    shutil.copytree(tmp_path / "Actor_24", tmp_path / "copy/Actor_24")
    corpus = loaded(corpus="ravdess", path=tmp_path, rename={"Calm": "neutral"})
    assert clips_of(corpus) == {
        "03-01-02-01-01-01-07": ("07", "male", "neutral"),
        "03-01-08-02-01-01-24": ("24", "female", "surprise"),
    }
    assert corpus.notes[0] == "Left out a second copy of 1 clip." and "03-02-05" in corpus.notes[1]
    write_audio(tmp_path / "copy/Actor_24/03-01-08-02-01-01-24.wav", level=0.1)  # of the same size
    assert "two versions of one clip" in refusal(loaded, corpus="ravdess", path=tmp_path)
    assert "Found no audio named like" in refusal(loaded, corpus="tess", path=tmp_path)


def test_within_ravdess_on_emoboxs_folds(tmp_path):
    for actor in range(1, 25):
        for code in "01", "05":
            write_audio(tmp_path / f"03-01-{code}-01-01-01-{actor:02}.wav", seconds=0.1)
    spec = CorpusSpec(corpus="ravdess", path=tmp_path, folds="emobox")
    design = Design(LabelSpace((), ("anger", "neutral")), corpora={"ravdess": spec}, protocols=("within",))
    tested = [sorted(set(each.truth.speaker)) for each in load_study(design, tmp_path).experiments]
    assert [len(actors) for actors in tested] == [4] * 6 and len(set().union(*tested)) == 24
    assert tested[0] == ["01", "11", "20", "21"]


def test_tess_with_its_misnamed_files(tmp_path):
    write_audio(tmp_path / "OAF_Sad/OAF_back_Sad.WAV")
    write_audio(tmp_path / "OA_bite_neutral.wav", 96_000)
    write_audio(tmp_path / "yaf_dog_ps.aiff").rename(tmp_path / "yaf_dog_ps.wav")
    assert soundfile.info(tmp_path / "yaf_dog_ps.wav").format == "AIFF"
    assert clips_of(loaded(corpus="tess", path=tmp_path)) == {
        "OAF_back_Sad": ("OAF", "female", "sadness"),
        "OA_bite_neutral": ("OAF", "female", "neutral"),
        "yaf_dog_ps": ("YAF", "female", "surprise"),
    }


def test_nemo_with_its_padded_speakers(tmp_path):
    lines = [
        "file_id\temotion\traw_text\tnormalized_text\tspeaker_id\tgender\tage",
        "AB0_surprised_1.wav\tsurprised\tŻółw, tak.\tżółw tak\t        AB0\tmale\t30",
        "AB0_fear_1.wav\tfear\tNie.\tnie\tAB0\tmale\t30",
    ]
    write_lines(tmp_path / "nEMO/data.tsv", lines)
    for line in lines[1:]:
        write_audio(tmp_path / "nEMO/samples" / line.partition("\t")[0])
    assert clips_of(loaded(corpus="nemo", path=tmp_path)) == {
        "AB0_surprised_1": ("AB0", "male", "surprise"),
        "AB0_fear_1": ("AB0", "male", "fear"),
    }


def test_crema_d_as_intended_and_as_heard(tmp_path):
    names = "1001_IEO_HAP_LO", "1002_DFA_DIS_XX", "1040_ITH_SAD_X"
    for name in names:
        write_audio(tmp_path / f"AudioWAV/{name}.wav")
        write_audio(tmp_path / f"AudioMP3/{name}.flac")
    write_lines(
        tmp_path / "VideoDemographics.csv", ['"ActorID","Age","Sex"', '1001,9,"Male"', '1002,9,"Female"']
    )
    assert list(clips_of(loaded(corpus="crema_d", path=tmp_path)).values()) == [
        ("1001", "male", "happiness"),
        ("1002", "female", "disgust"),
        ("1040", "", "sadness"),
    ]
    first = loaded(corpus="crema_d", path=tmp_path).rows[0].others
    assert (first["age"], first["sentence"]) == ("9", "IEO")
    votes = ['"1","1001_IEO_HAP_LO","N"', '"2","1002_DFA_DIS_XX","A:D"', '"3","1040_ITH_SAD_XX","F"']
    table = write_lines(tmp_path / "processedResults/summaryTable.csv", ['"","FileName","VoiceVote"', *votes])
    heard = {"corpus": "crema_d", "path": tmp_path / "AudioWAV", "labels": "heard"}
    assert [row.emotion for row in loaded(**heard).rows] == ["neutral", "", "fear"]
    write_lines(table, ['"","FileName","VoiceVote"', *votes[1:]])
    assert "1001_IEO_HAP_LO" in refusal(loaded, **heard)
    voice = [
        "100001,1,0,0,0,3,0,1001_IEO_HAP_LO",
        "100002,2,0,0,0,2,1,1002_DFA_DIS_XX",
        "100003,1,0,4,0,0,0,1040_ITH_SAD_XX",
    ]
    face = "200001,0,0,0,9,0,0,1001_IEO_HAP_LO"
    write_lines(table.with_name("tabulatedVotes.csv"), [",A,D,F,H,N,S,fileName", face, *voice, face])
    rows = loaded(LabelSpace((), ("neutral", "anger")), **heard).rows
    assert [(row.emotion, row.shares) for row in rows] == [
        ("neutral", (0.75, 0.25)),
        ("", (0.5, 0.5)),
        ("fear", ()),
    ]
    pointer = ["version https://git-lfs.github.com/spec/v1", f"oid sha256:{'0' * 64}", "size 9"]
    write_lines(tmp_path / f"AudioWAV/{names[0]}.wav", pointer)
    assert "is a Git LFS pointer" in refusal(loaded, corpus="crema_d", path=tmp_path)


def test_ased_with_its_misnamed_files_and_its_common_sentences(tmp_path):
    for name in "a5-03-01-02-50", "S4-04-01-01-48", "n1-01-02-02-09", "f2-02-01-02-02":
        write_audio(tmp_path / f"ASED_V1-main/{name[:2]}/{name}.wav")
    corpus = loaded(corpus="ased", path=tmp_path)
    assert clips_of(corpus) == {
        "a5-03-01-02-50": ("50", "male", "anger"),
        "S4-04-01-01-48": ("48", "female", "sadness"),
        "n1-01-02-02-09": ("09", "female", "neutral"),  # the name says male, unlike her others
        "f2-02-01-02-02": ("02", "male", "fear"),
    }
    assert [row.others["sentence"] for row in corpus.rows] == ["03", "02", "01", "04"]
    assert any("sentences: common" in note for note in corpus.notes)
    common = loaded(corpus="ased", path=tmp_path, sentences="common")
    assert list(clips_of(common)) == ["f2-02-01-02-02", "n1-01-02-02-09"]
    assert not any("sentences: common" in note for note in common.notes)


def test_urdu_numbers_men_and_women_apart(tmp_path):
    for name in "Angry/SM1_F10_A010", "Happy/SF1_F1_H01", "Sad/SM27_F4_S0100", "Neutral/SF9_F2_N02":
        write_audio(tmp_path / f"{name}.wav")
    assert clips_of(loaded(corpus="urdu", path=tmp_path)) == {
        "SM1_F10_A010": ("M1", "male", "anger"),
        "SF1_F1_H01": ("F1", "female", "happiness"),
        "SM27_F4_S0100": ("M27", "male", "sadness"),
        "SF9_F2_N02": ("F9", "female", "neutral"),
    }


def test_quechua_with_its_bad_rows(tmp_path):
    ratings = ["10001,2,5,4", "22210,1.2.3,3,2", "22415,9,9,9", "14197,1,1,1"]
    write_lines(tmp_path / "Labels/Labels/Labels.csv", ["Audio,Valence,Arousal,Dominance", *ratings])
    takes = [(14197, "2_", "bored"), (22415, "a4", "sleepy"), (22210, "a6", "angry"), (10001, "a1", "happy")]
    (sheet := tmp_path / "Data/Data/Data.xlsx").parent.mkdir(parents=True)
    table = pd.DataFrame(takes, columns=["Audio", "Actor", "Emotion"])
    table.to_excel(sheet, sheet_name="map", index=False)
    for name, *_ in takes:
        write_audio(tmp_path / f"Audios/{name}.wav")
    corpus = loaded(corpus="quechua", path=tmp_path)
    assert clips_of(corpus) == {
        "10001": ("a1", "female", "happiness"),
        "22210": ("a6", "male", "anger"),
        "22415": ("a4", "", "sleepy"),
        "14197": ("a2", "male", "boredom"),
    }
    labels = [[-1 if label != label else label for label in row.labels] for row in corpus.rows]
    assert labels == [[1, 0.25, 0.75], [0.5, -1, 0.25], [-1, -1, -1], [0, 0, 0]]
    table[1:].to_excel(sheet, sheet_name="map", index=False)
    assert "no actor from a1 to a6 for the clip '14197'" in refusal(loaded, corpus="quechua", path=tmp_path)
    sheet.write_text("Audio,Actor,Emotion")
    assert "Data.xlsx can't be read" in refusal(loaded, corpus="quechua", path=tmp_path)


@pytest.mark.parametrize(
    ("name", "speakers", "classes"),
    [
        (
            "emodb",
            {"male": 5, "female": 5},
            {
                "anger": 127,
                "boredom": 81,
                "neutral": 79,
                "happiness": 71,
                "fear": 69,
                "sadness": 62,
                "disgust": 46,
            },
        ),
        ("ravdess", {"male": 12, "female": 12}, {**dict.fromkeys([*SEVEN, "calm"], 192), "neutral": 96}),
        ("tess", {"female": 2}, dict.fromkeys(SEVEN, 400)),
        (
            "nemo",
            {"male": 5, "female": 4},
            {"neutral": 809, "sadness": 769, "anger": 749, "happiness": 749, "fear": 736, "surprise": 669},
        ),
        (
            "emotale",
            {"M": 6, "F": 12},
            dict.fromkeys(["anger", "boredom", "happiness", "neutral", "sadness"], 160),
        ),
        (
            "ased",
            {"male": 40, "female": 25},
            {"neutral": 522, "fear": 510, "happiness": 486, "sadness": 470, "anger": 486},
        ),
        (
            "urdu",
            {"male": 18, "female": 11},
            dict.fromkeys(["anger", "happiness", "neutral", "sadness"], 100),
        ),
        (
            "crema_d",
            {"Male": 48, "Female": 43},
            {**dict.fromkeys(["anger", "disgust", "fear", "happiness", "sadness"], 1271), "neutral": 1087},
        ),
    ],
)
def test_the_real_corpora_have_their_makers_counts(real_corpus, name, speakers, classes):
    table = reader_of(CorpusSpec(corpus=name), name).read(real_corpus(name))
    assert Counter(table["emotion"]) == classes
    assert Counter(table.drop_duplicates(["speaker", "gender"])["gender"]) == speakers
    assert table["id"].is_unique


def test_the_real_ased_has_its_genders_and_common_sentences(real_corpus):
    table = Ased().read(real_corpus("ased"))
    named = table["id"].str[9:11].map({"01": "female", "02": "male"})
    assert sorted(table["speaker"][named != table["gender"]]) == ["09", "15", "21", "23", "25"]
    common = Ased(sentences="common")
    assert len(common.read(real_corpus("ased"))) == common.clips_in_release


def test_the_real_crema_d_is_mostly_heard_as_neutral(real_corpus):
    heard = Counter(
        majority(Counter(votes)) for votes in CremaD("heard").read(real_corpus("crema_d"))["emotion"]
    )
    assert (heard["neutral"], heard[""]) == (3897, 644)


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        (
            "ravdess",
            "{pattern: '03-01-{emotion}-*-{speaker}', rename: {01: neutral, 02: calm, 03: happy, 04: sad, "
            "05: angry, 06: fearful, 07: disgust, 08: surprised}}",
        ),
        ("nemo", "{path: data.tsv, root: samples, columns: {path: file_id}}"),
    ],
)
def test_a_recipe_entry_reads_a_real_corpus_as_its_reader_does(real_corpus, monkeypatch, name, entry):
    def clips(**keys):
        rows = loaded(**{"path": folder, **keys}).rows
        return sorted((row.path, row.clip.digest, row.speaker, row.emotion) for row in rows)

    monkeypatch.chdir(folder := real_corpus(name))
    assert clips(corpus="manifest", **parse(entry, "entry")) == clips(corpus=name)


def test_the_real_emotale_as_heard_has_its_three_raters_votes(real_corpus):
    folder, names = real_corpus("emotale"), ("anger", "boredom", "happiness", "neutral", "sadness")
    votes = pd.read_csv(folder / "annotations.csv", index_col="file").filter(like="_cat")
    for row in loaded(
        LabelSpace((), names), corpus="emotale", path=folder, labels="heard", language="en"
    ).rows:
        assert row.shares == tuple((votes.loc[f"{row.id}.wav"] == name[0].upper()).mean() for name in names)
