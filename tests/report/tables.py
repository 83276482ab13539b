import json

from tests.report.made_up import made_up_predictions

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
    folder.mkdir()
    saved(table, folder / "predictions.parquet")
    (folder / "run.json").write_text(json.dumps({"format": 1, "name": folder.name} | record))
    return folder


def trained(table, system="same", model="same", tuned=()):
    """run.json's rows for the cells of a table."""
    cells = table[["upstream", "strategy", "corpus"]].drop_duplicates()
    cells = cells.assign(fold=0, system=system, model=model, finetuned=cells["upstream"].isin(tuned))
    return cells.to_dict("records")
