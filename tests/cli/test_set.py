"""Repeated and mixed `--set`, for recipes and for the settings of one corpus or plugin."""

import pytest

from benchmark import UserError
from benchmark.cli.shared import assignments, overrides
from benchmark.recipe.load import load_recipe


def changed(*changes, recipe="open"):
    return load_recipe(recipe, overrides(list(changes)))


def test_changes_to_a_recipe_apply_in_order():
    assert changed("classes=a,b", "classes+=c", "classes+=d,e").classes == list("abcde")
    assert changed("classes+=c", "classes=a,b", "classes+=d", "classes+=c").classes == list("abdc")
    assert changed("seeds=[4]", "seeds+=5", "seeds=[6]", "seeds+=5").seeds == [6, 5]
    assert list(changed("corpora=emodb,tess", "corpora+=nemo").corpora) == ["emodb", "tess", "nemo"]
    assert "emodb" not in changed("corpora.emodb=null", "corpora.emodb=null").corpora


def test_a_nested_list_grows():
    changes = (
        "source={corpus: manifest, _replace: true}",
        "source.columns.arousal=a",
        "source.columns.arousal+=b",
    )
    assert changed(*changes, recipe="demo").source.options["columns"] == {"arousal": ["a", "b"]}


def test_changes_to_a_plugins_options():
    given = [
        "sizes=[1]",
        "sizes+=2",
        "sizes+=3",
        "table={a: 1}",
        "table={b: 2}",
        "table.c=3",
        "x=1",
        "x=2",
        "y=null",
    ]
    assert assignments(given) == {"sizes": [1, 2, 3], "table": {"a": 1, "b": 2, "c": 3}, "x": 2, "y": None}
    with pytest.raises(UserError, match="no list `sizes`"):
        assignments(["sizes+=2"])
