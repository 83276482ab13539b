import pytest

from benchmark.plugins.plugin import Plugin
from benchmark.recipe.load import load_recipe
from benchmark.report.paper import CHECKPOINTS, OPTIONS, departures
from benchmark.runs.record import Record

CLIPS = {
    "source": {"train": 84_030},
    "improv": {"adapt": 4000, "test": 4438},
    "nixon": {"adapt": 80_000, "test": 1427},
    "vam": {"test": 947},
}


def record_of(overrides=None, **clips):
    """What a run of the paper's recipe would record."""
    recipe = load_recipe("paper", overrides)
    corpora = {"source": recipe.source, **recipe.targets}
    trained = {
        "corpus": "vam",
        "fold": 0,
        "system": "",
        "rated": [],
        "model": "",
        "precision": "",
        "heads": {},
    }
    return Record(
        name="paper",
        recipe=recipe.model_dump(mode="json"),
        attributes=recipe.space.attributes,
        classes=recipe.space.classes,
        upstreams={
            name: {"upstream": name, "finetune": recipe.finetuning_of(name).model_dump()}
            for name in CHECKPOINTS
        },
        strategies={
            each.name: {
                "downstream": each.downstream,
                "finetune": each.finetune,
                "options": Plugin.resolve(
                    "downstream", each.downstream, recipe.heads | each.options, ""
                ).options,
            }
            for each in recipe.strategies
        },
        corpora={
            key: {"corpus": spec.corpus, "clips": (CLIPS | clips).get(key, {})}
            for key, spec in corpora.items()
        },
        pairings=[{"corpus": "vam"}],
        trained=[{"upstream": name, "strategy": "LR", "finetuned": True, **trained} for name in CHECKPOINTS],
    )


def named(record):
    found = departures(record, {key: each.clips.get("test") for key, each in record.corpora.items()})
    return [(name, key, *pair) for name, own in found.items() for key, pair in own.items()]


def test_the_shipped_recipe_departs_in_nothing_and_every_option_is_compared():
    record = record_of({"seeds": [7], "finetune.seed": 1}, source={"train": 84_011})
    assert named(record) == []
    for strategy in record.strategies.values():
        assert strategy.options == OPTIONS[strategy.downstream]


@pytest.mark.parametrize(
    ("overrides", "clips", "expected"),
    [
        ({}, {"source": {"train": 169_190}}, ("source", "clips.train", 169_190, 84_030)),
        ({}, {"source": {"train": 63_076}}, ("source", "clips.train", 63_076, 84_030)),
        ({}, {"nixon": {"adapt": 2700, "test": 1427}}, ("nixon", "clips.adapt", 2700, 80_000)),
        ({}, {"improv": {"adapt": 10, "test": 10}}, ("improv", "clips.all", 20, 8438)),
        ({"source.test": "Test2"}, {}, ("source", "test", "Test2", "Test1")),
        (
            {"classes": ["anger", "neutral"], "attributes": ["arousal"]},
            {},
            ("paper", "labels", ["arousal", "emotion"], ["arousal", "dominance", "valence"]),
        ),
        (
            {"strategies.ADA.strength": 0.003},
            {},
            ("ADA", "strength", 0.003, 1),
        ),
        ({"strategies.L.layer": 4}, {}, ("L", "layer", 4, "last")),
        (
            {"upstreams.wavlm.finetune.epochs": 2},
            {},
            ("the fine-tuning of wavlm", "epochs", 2, 10),
        ),
        (
            {"upstreams.wav2vec2.finetune.keep_layers": 24},
            {},
            ("the fine-tuning of wav2vec2", "keep_layers", 24, 12),
        ),
    ],
)
def test_each_departure_is_named(overrides, clips, expected):
    assert named(record_of(overrides, **clips)) == [expected]
