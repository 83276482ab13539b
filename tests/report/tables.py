import json
from operator import itemgetter

import pandas as pd

from benchmark.report.remarks import templates
from benchmark.runs.load import PAPER_STRATEGIES
from benchmark.runs.record import Pairing
from tests.report.made_up import CLASSES, made_up_predictions

WORDED_FORMS = ("terminal", "markdown", "latex", "json")
HOSTILE = [
    "_a&b|<b>x</b>",
    "=1+$x$ 100% #{\\",
    "[模型]\x1b[31m ~^ é",
    "(*) a very long name " + "that goes on " * 5 + "end",
]


def predictions(upstreams=("big", "small"), strategies=("L", "LR", "ADA"), seeds=2, **sizes):
    return made_up_predictions(sizes or {"danish": (120, 6)}, upstreams, strategies, seeds)


def prose(report, form="terminal"):
    return " ".join(report.render(form).split())


def remarks(report, kind):
    assert kind in templates() and report.render("json")  # which words every remark
    return [each for each in report.remarks if each.kind == kind]


def values(report, kind, *names):
    """Those of each remark of a kind. With one name, they are not in tuples."""
    return [itemgetter(*names)(each.values) for each in remarks(report, kind)]


def named(report, kind, field):
    """What the cells of a kind of remark have in one field, such as `corpus` or `system`."""
    return {getattr(cell, field) for each in remarks(report, kind) for cell in each.cells}


def kinds(report, section=None):
    assert report.render("json")
    return {each.kind for each in report.remarks if section in (None, templates()[each.kind][0])}


def saved(table, path):
    if path.suffix == ".csv":
        table.to_csv(path, index=False)
    else:
        table.to_parquet(path)
    return path


def hostile_predictions():
    table = predictions(
        HOSTILE, ["L", "<i>L_R</i>", "@A|D&A"], **{"source": (60, 4), "../<script>alert(1)</script>": (60, 4)}
    )
    return table.assign(speaker="<b>" + table["speaker"])


def run_folder(folder, table, **record):
    """Of format 1. `record` is laid over the least that a run records."""
    folder.mkdir()
    saved(table, folder / "predictions.parquet")
    names = pd.concat([table, pd.DataFrame(record.get("missing", []))])
    paper = {
        name: each.model_dump(include={"downstream", "finetune", "adapts"})
        for name, each in PAPER_STRATEGIES.items()
    }
    least = {
        "upstreams": {name: {"upstream": name} for name in names["upstream"].unique()},
        "strategies": {name: paper.get(name, {"downstream": "mine"}) for name in names["strategy"].unique()},
        "corpora": {name: {"corpus": "manifest"} for name in ("source", *names["corpus"].unique())},
    }
    for section, entries in least.items():
        for name, given in record.pop(section, {}).items():
            entries[name] = entries.get(name, {"upstream": name, "downstream": "mine"}) | given
    (folder / "run.json").write_text(
        json.dumps({"format": 1, "name": folder.name, "recipe": {}} | least | record)
    )
    return folder


def trained(table, system="same", model="same", tuned=()):
    """run.json's rows for the cells of a table."""
    cells = table[table.columns.intersection(["upstream", "strategy", "source", "corpus"])].drop_duplicates()
    cells = cells.assign(fold=0, system=system, model=model, finetuned=cells["upstream"].isin(tuned))
    return [row | {"rated": [True] * 3, "precision": "", "heads": {}} for row in cells.to_dict("records")]


def matrix_run(folder, table, unlearnt=None, data=None, **record):
    """Of format 2. `unlearnt` is by source, and `data` stands in for the hashes of some corpora."""
    run = run_folder(folder, table, **{"trained": trained(table)} | record)
    corpora, pairings = list(table["corpus"].unique()), []
    hashes = {name: name for name in ("source", *corpora)} | (data or {})
    for source, corpus in table[["source", "corpus"]].drop_duplicates().values:
        trained_on = [name for name in corpora if name != corpus] if source == "others" else [source]
        pairing = Pairing(
            source=source,
            corpus=corpus,
            trained_on=trained_on,
            training_data=" ".join(hashes[name] for name in trained_on),
            test_audio=hashes[corpus],
            unlearnt=(unlearnt or {}).get(source, []),
        )
        pairings.append(pairing.model_dump())
    newer = {"format": 2, "attributes": ["naturalness"], "classes": CLASSES, "pairings": pairings}
    (run / "run.json").write_text(json.dumps(json.loads((run / "run.json").read_text()) | newer))
    return run
