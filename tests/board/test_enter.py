"""`enter`, with the suite's recipes on tiny synthetic corpora that are named as the real ones are."""

import re
import shlex
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.metrics import f1_score, recall_score

import benchmark
from benchmark import UserError
from benchmark.audio.voice import utterance
from benchmark.board import enter, suite
from benchmark.board.entrant import Entrant
from benchmark.board.entry import Cost, read_entry
from benchmark.corpora.listed import clip_hash
from benchmark.corpora.study import load_study
from benchmark.metrics import ccc, macro_f1, uar
from benchmark.recipe.load import load_recipe
from benchmark.support.hashing import digest
from tests.tiny import tiny_checkpoint
from tests.upstreams.checkpoints import tiny_whisper

GUIDE = (Path(__file__).parents[2] / "docs" / "entering.md").read_text("utf-8")
MOODS = [(0.9, 0.1, 0.9), (0.8, 0.9, 0.6), (0.4, 0.5, 0.5), (0.1, 0.2, 0.1)]
NAMES = {  # a pattern, the speakers, and the codes of anger, happiness, neutral and sadness
    "emodb": ("{0}a01{1}a", ["03", "08", "09"], "WFNT"),
    "ravdess": ("03-01-{1}-01-01-01-{0}", ["01", "02", "03"], ["05", "03", "01", "04"]),
    "nemo": ("samples/{0}_{1}_1", ["AB0", "CD0", "EF0"], ["anger", "happiness", "neutral", "sadness"]),
    "emotale": ("wav/{0}_{1}_1", ["EN_001", "EN_003", "EN_010", "DK_001", "DK_012", "DK_013"], "AHNS"),
    "ased": ("{1}-01-01-01-{0}", ["01", "02", "03", "04"], ["a5", "h3", "n1", "s4"]),
}
PLUGIN = """
from pathlib import Path
from benchmark_upstreams.fbank import Fbank

class Mine(Fbank):
    def __init__(self, bands: int = 8, notes: Path | None = None):
        super().__init__(bands)
"""


def write_corpora(data):
    """Gives each one's ids."""
    rng, ids = np.random.default_rng(0), {}
    for corpus, (pattern, speakers, codes) in NAMES.items():
        rows = []
        for speaker, (code, mood) in product(speakers, zip(codes, MOODS, strict=True)):
            path = data / corpus / f"{pattern.format(speaker, code)}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, utterance(rng, 0.5, *mood, int(rng.integers(99))), 16_000)
            ratings = {f"a{n}_{key}": 1 + 4 * x for n in "123" for key, x in zip("AVD", mood, strict=True)}
            rows.append({"file": path.name, "speaker_id": speaker, "gt_emotion": code, **ratings})
        table = pd.DataFrame(rows)
        ids[corpus] = table["file"].str.removesuffix(".wav").tolist()
        if corpus == "emotale":
            table.to_csv(data / corpus / "annotations.csv", index=False)
        if corpus == "nemo":
            table = table.rename(columns={"file": "file_id", "gt_emotion": "emotion"}).assign(gender="male")
            table.to_csv(data / corpus / "data.tsv", sep="\t", index=False)
    return ids


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """TESS, CREMA-D and URDU are missing."""
    ids = write_corpora(tmp_path / "data")
    ids["ased_neutral"] = [name for name in ids["ased"] if name != "a5-01-01-01-01"]
    for language, prefix in ("en", "EN"), ("da", "DK"):
        ids[f"emotale_{language}"] = [name for name in ids["emotale"] if name.startswith(prefix)]
    folder = Path(shutil.copytree(suite.FOLDER, tmp_path / "recipes"))
    for name, own in ids.items():
        (folder / "suite" / f"{name}.csv").write_text("\n".join(["clip", *map(clip_hash, own)]))
    monkeypatch.setattr(suite, "FOLDER", folder)
    monkeypatch.setenv("BENCHMARK_DATA", str(tmp_path / "data"))
    monkeypatch.setattr("benchmark.board.cost._SECONDS", 1e-9)


def entry_of(upstream="fbank", download=False):
    return enter.make_entry(Entrant.of(upstream, None, "AUTO", {}, "auto"), Path("data"), "cpu", download)


@pytest.mark.usefixtures("tiny", "no_figures")
def test_an_entry_holds_the_scores_of_the_suites_recipes():
    entry = entry_of()
    assert entry.lacks == ["tess", "crema_d", "urdu"]
    assert entry.cells.keys() == {name for name in suite.CELLS if not name.startswith(tuple(entry.lacks))}
    assert entry.cost.parameters == 0 and entry.cost.time > 0

    def score(metric, cell):
        return metric(entry.cells[cell].array.sum(-1, keepdims=True)).item()

    absent = dict.fromkeys(["tess", "crema_d", "urdu", "crema_d as heard"])
    run = benchmark.run(suite.part_of(suite.TARGETS, targets=absent, seeds=[0]))
    rows = {key: own.set_index("id") for key, own in run.predictions.groupby(["corpus", "strategy"])}
    for strategy, way in ("AUTO", "adapted"), ("unadapted", "unadapted"):
        truth, answers = rows["ased", strategy]["emotion"], rows["ased", strategy]["emotion_pred"]
        assert score(uar, f"ased, {way}") == pytest.approx(recall_score(truth, answers, average="macro"))
    everyday = rows["ased mostly neutral", "AUTO"]
    likeliest = everyday.filter(regex="^p_").idxmax(axis=1).str.removeprefix("p_")
    expected = f1_score(everyday["emotion"], likeliest, average="macro")
    assert score(macro_f1, "ased mostly neutral") == pytest.approx(expected)
    tape = benchmark.run(suite.part_of(suite.RATED, seeds=[0])).predictions
    x, y = tape.query("corpus == 'tape' and strategy == 'AUTO'")[["valence", "valence_pred"]].to_numpy().T
    expected = 2 * np.cov(x, y, bias=True)[0, 1] / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)
    assert score(ccc, "tape, valence") == pytest.approx(expected, abs=1e-5)


def test_an_answer_is_stable_if_it_is_right_both_before_and_after_the_change():
    clips = pd.DataFrame({"id": [*"abcd"], "speaker": [*"xxyy"], "emotion": ["anger", "sadness"] * 2})
    clean = clips.assign(corpus="ased", emotion_pred=["anger", "anger", "anger", "sadness"])
    changed = clips.assign(corpus="hiss", emotion_pred=["anger", "sadness", "neutral", "neutral"])
    predictions = pd.concat([clean, changed[::-1]]).assign(strategy="AUTO", seed=0)
    sums = suite.sums_of(suite.CELLS["ased, hiss"], load_recipe(suite.TARGETS), predictions)
    assert uar(sums.array.sum(-1)).item() == (1 / 2 + 0 / 2) / 2


def test_everyday_speech_is_scored_by_the_likeliest_class_and_not_by_the_answer_that_suits_uar():
    clips = pd.DataFrame({"id": [*"abcd"], "speaker": [*"xxyy"], "emotion": ["neutral"] * 3 + ["anger"]})
    anger = np.array([0.3, 0.3, 0.3, 0.9])  # each is further over its share of .1 than neutral is over .7
    predictions = clips.assign(corpus="ased mostly neutral", strategy="AUTO", seed=0, emotion_pred="anger")
    predictions = predictions.assign(p_anger=anger, p_happiness=0, p_neutral=1 - anger, p_sadness=0)
    sums = suite.sums_of(suite.CELLS["ased mostly neutral"], load_recipe(suite.TARGETS), predictions)
    assert macro_f1(sums.array.sum(-1)).item() == 1


@pytest.mark.usefixtures("tiny")
def test_without_a_source_no_cell_that_learns_from_it_is_kept(monkeypatch):
    asked = []

    def fail_to_download(specs, data, problems):
        asked.extend(spec.corpus for spec in specs)
        problems.add("The server is busy.")

    monkeypatch.setattr(enter, "download_corpora", fail_to_download)
    shutil.rmtree("data/nemo")
    Path("data/tess").mkdir()  # an empty folder is no corpus
    entry = entry_of(download=True)
    assert entry.lacks == asked == ["nemo", "tess", "crema_d", "urdu"]
    assert {suite.CELLS[name].track for name in entry.cells} == {"attributes"}
    shutil.rmtree("data/emotale")
    with pytest.raises(UserError, match="No part of the suite"):
        entry_of()
    assert len(asked) == 4


@pytest.mark.usefixtures("tiny")
def test_the_splits_are_those_of_the_shipped_entries():
    """The store goes by a split's clips, so no step's version is raised when they change."""
    recipes = [
        suite.without(load_recipe(suite.part_of(part)), ["tess", "crema_d", "urdu"]) for part in suite.PARTS
    ]
    splits = [
        [sorted(Path(clip.path).stem for clip in split.clips) for split in sets if split]
        for recipe in recipes
        for each in load_study(recipe.design, Path("data")).experiments
        for sets in [(each.source.train, each.source.dev, each.adapt, each.test)]
    ]
    found = suite.deciding_versions()["cells"], digest(sorted(splits))[:12]
    assert found == (1, "198730c3f188"), "Raise `cells` in deciding_versions, and record both here."


@pytest.fixture
def cells(tiny, monkeypatch, tmp_path):
    """Those of a board of the attributes alone, which is quicker. It ships `fbank`."""
    shutil.rmtree("data/nemo")
    monkeypatch.setattr(enter, "measure_cost", lambda *arguments: Cost())
    shipped = entry_of()
    cells = suite.described(shipped.cells)
    for module in "enter", "leaderboard":
        monkeypatch.setattr(f"benchmark.board.{module}.shipped_suite", lambda: cells)
    (folder := tmp_path / "shipped").mkdir()
    (folder / "fbank.json").write_text(shipped.to_json())
    monkeypatch.setattr("benchmark.board.leaderboard.SHIPPED", folder)
    return cells


def test_the_guide_leads_from_a_checkpoint_and_from_a_file_to_places_on_the_board(cli, cells, tmp_path):
    def blocks(language):
        return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)

    Path("my_model.py").write_text(*blocks("python"))
    commands = "".join(blocks("sh")).replace("openai/whisper-tiny", tiny_whisper(tmp_path / "whisper"))
    for command in commands.splitlines():
        status, _, errors = cli(*shlex.split(command)[1:])
        assert status == 0, f"{command}\n{errors}"
    board = benchmark.leaderboard([*Path().glob("*.json")]).table
    assert {*board["name"]} == {"fbank", "my-whisper", "mine"} and board["place"].notna().all()
    assert "my-whisper" in Path("site/index.html").read_text("utf-8")


def test_a_plugins_command_repeats_it_from_another_folder(cli, cells, monkeypatch, tmp_path):
    (home := tmp_path / "private").mkdir()
    (home / "mine.py").write_text(PLUGIN)
    (home / "notes.txt").write_text("An option's file.")
    (home / "my_model.json").write_text("Someone's own.")
    settings = [f"notes={home}/notes.txt", "bands=12", "trained_on=[CREMA-D]", "strategy.epochs=2"]
    options = ["--name", "my model", "--strategy", "L", *(x for each in settings for x in ("--set", each))]
    status, printed, _ = cli("enter", home / "mine.py", *options)
    first = read_entry(Path("my_model.json"), cells)
    assert status == 0 and "my model" in printed and "private" not in Path("my_model.json").read_text()
    assert (first.strategy, first.trained_on, first.stochastic) == ("L (epochs=2)", ["crema_d"], True)
    assert {sums.array.shape[-2] for sums in first.cells.values()} == {3}
    monkeypatch.chdir(home)
    assert cli(*shlex.split(first.command)[1:])[0] == 0
    assert read_entry(Path("my_model.json"), cells) == first
    assert [path.read_text() for path in home.glob("my_model.before*")] == ["Someone's own."]


@pytest.mark.usefixtures("tiny")
def test_a_failed_step_leaves_no_entry():
    Path("bad.py").write_text("from benchmark import Downstream\n\nclass Bad(Downstream):\n    pass\n")
    with pytest.raises(UserError, match="must define fit"):
        benchmark.enter("fbank", strategy="bad.py", download=False)
    assert not [*Path().glob("*.json")]


@pytest.mark.usefixtures("tiny")
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fbnak", "fbank"),
        ("gone.py", "no file"),
        ("two.py", "Mine and Other"),
        ("data", "can't be loaded"),
        ("fbank --name ' '", "--name"),
        ("fbank --out entry.csv", ".json"),
        ("fbank --set band=3", "bands"),
        ("fbank --strategy AUTP", "AUTO"),
        ("fbank --strategy LR --set strategy.finetune={tuner:\\ pooling,\\ seed:\\ 0}", "finetune.seed"),
        *(
            (f"fbank --set {setting}", "can't be set")
            for setting in (
                "audio=raw",
                "seeds+=4",
                "metric=accuracy",
                "targets.tess=null",
                "strategy.shots=9",
            )
        ),
    ],
)
def test_a_mistake_is_refused_before_any_extraction(cli, extracted, arguments, cause):
    Path("two.py").write_text(PLUGIN + "\nclass Other(Mine):\n    pass\n")
    status, _, error = cli("enter", *shlex.split(arguments))
    assert (status, extracted) == (2, []) and cause in error


@pytest.mark.parametrize("family", ["wavlm", "data2vec"])
def test_a_checkpoint_goes_to_the_upstream_of_its_family(family, tmp_path):
    folder = tiny_checkpoint(family, tmp_path / "tuned")
    entrant = Entrant.of("tuned", None, "AUTO", {}, "auto")
    assert entrant.upstream == {"name": "tuned", "upstream": family, "checkpoint": str(folder)}
    (folder / "config.json").write_text('{"model_type": "sew"}')
    assert Entrant.of("tuned", None, "AUTO", {}, "auto").upstream["upstream"] == "hf"
