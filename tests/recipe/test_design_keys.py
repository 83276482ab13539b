import pytest

from benchmark import ATTRIBUTES, UserError
from benchmark.cli.shared import overrides
from benchmark.contracts.labels import LabelSpace
from benchmark.recipe.load import load_recipe
from benchmark.runner.available import require_corpora

MATRIX = {"corpora": ["iemocap", "vam", "emotale"], "upstreams": ["fbank"]}
POOLED = {"sources": {"a": "iemocap", "b": "vam"}, "targets": {"c": "emotale"}, "upstreams": ["fbank"]}


def load(recipe, *changes):
    return load_recipe(recipe, overrides(list(changes)))


@pytest.mark.parametrize(
    ("changes", "space"),
    [
        ([], LabelSpace(ATTRIBUTES, ())),
        (["classes=ANG,Sad,Joy"], LabelSpace((), ("anger", "sadness", "joy"))),
        (["classes=[2, 1]", "attributes=[Valence, Warmth]"], LabelSpace(("valence", "Warmth"), ("2", "1"))),
    ],
)
def test_the_label_space_survives_the_record(changes, space):
    for recipe in (load(MATRIX, *changes), load(POOLED, *changes)):
        assert recipe.space == space
        assert load(recipe.model_dump(mode="json")).design == recipe.design


@pytest.mark.parametrize(
    ("spelt", "key"), [("null", "uar"), ("Macro-F1", "macro_f1"), ("accuracy", "accuracy")]
)
def test_the_metric_scores_the_classes_and_survives_the_record(spelt, key):
    recipe = load(MATRIX, "classes=ang,sad", "attributes=arousal", f"metric={spelt}")
    for each in recipe, load(recipe.model_dump(mode="json")):
        assert each.design.space.metrics == ("ccc", key)


def test_corpora_merge_and_keep_their_paths_like_targets(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/all.yaml").write_text(
        "corpora: {vam: vam, own: {corpus: manifest, path: own.csv, channel: tape}}\nupstreams: [fbank]"
    )
    child = {"extends": str(tmp_path / "base/all.yaml"), "corpora": {"vam": None, "acted": "iemocap"}}
    design = load(child, "corpora.own.channel=null", "protocols=pairs,within").design
    assert (list(design.corpora), design.protocols) == (["own", "acted"], ("within", "pairs"))
    assert (design.corpora["own"].path, design.corpora["own"].channel) == (tmp_path / "base/own.csv", None)
    assert list(load(child | {"corpora": ["emotale"]}).corpus_specs) == ["emotale"]
    assert load(MATRIX, "corpora.emotale.language=da").corpora["emotale"].options == {"language": "da"}


@pytest.mark.parametrize(
    ("recipe", "change", "cause"),
    [
        (MATRIX, "source=vam", "in place of sources and targets"),
        (MATRIX, "corpora=[vam, vam]", "each once"),
        (MATRIX, "corpora=[{corpus: vam}]", "Give each corpus a key"),
        (MATRIX, "corpora.others=whiser", "Rename that corpus"),
        (MATRIX, "corpora.vamm=null", "Did you mean 'vam'?"),
        (MATRIX, "corpora.vam.chanel=null", "Did you mean 'channel'?"),
        (MATRIX, "corpora=null", "there are no corpora"),
        (MATRIX, "protocols=[leave_one_out]", "'leave-one-out'"),
        (MATRIX | {"protocols": ["pairs"]}, "corpora=vam", "takes two corpora"),
        (POOLED, "source=vam", "in place of `source`"),
        (POOLED, "protocols=within", "applies only to `corpora`"),
        (POOLED, "targets.a=whiser", "both a source and a target"),
        (POOLED, "targets=null", "'targets' is required"),
        (POOLED, "classes=[angry, ANG]", "are one class"),
        (POOLED, "classes=[anger]", "at least two"),
        (POOLED, "classes=[anger, xxx]", "no class"),
        (POOLED, "metric=macro_f1", "metric: it scores `classes`"),
        (POOLED | {"classes": ["ang", "sad"]}, "metric=ccc", "metric: 'ccc'"),
        (POOLED, "models=[{name: a, checkpoint: b, revison: c}]", "Did you mean 'revision'?"),
        (POOLED, "extend=demo", "Did you mean 'extends'?"),
        (POOLED, "attributes=[]", "nothing to predict"),
        (POOLED, "attributes=[Speaker]", "names a column"),
        (POOLED, "attributes=[emotion]", "under `classes`"),
        (POOLED, "attributes=[a_b, A b]", "are one column"),
        (POOLED, "attributes=[x, x_pred]", "two columns 'x_pred'"),
        (POOLED | {"classes": ["ang", "sad"]}, "attributes=[p_anger]", "two columns 'p_anger'"),
    ],
)
def test_mixtures_that_mean_nothing_are_refused(recipe, change, cause):
    with pytest.raises(UserError) as caught:
        load(recipe, change)
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("recipe", "present", "offer"),
    [
        (MATRIX, ["vam", "emotale"], "--set corpora.iemocap=null"),
        (POOLED, ["vam", "emotale"], "--set sources.a=null"),
        (POOLED, ["emotale"], None),
    ],
)
def test_a_missing_corpus_may_be_dropped_if_a_study_is_left(tmp_path, recipe, present, offer):
    for name in present:
        (tmp_path / name).mkdir()
    with pytest.raises(UserError, match="Apply at") as caught:
        require_corpora(load(recipe), tmp_path)
    assert offer in str(caught.value) if offer else "--set" not in str(caught.value)
