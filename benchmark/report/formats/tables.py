"""The ranking, and the tables of `--baseline` and `--by`, ready for any format to print."""

from collections.abc import Iterator, Sequence

import pandas as pd

from benchmark.metrics import METRICS
from benchmark.report.analysis import Analysis
from benchmark.report.formats.plain import TextTable
from benchmark.report.numbers import decimal, p_value, span
from benchmark.runs.keys import System
from benchmark.scoring.summary import ALL
from benchmark.support.wording import counted

_IS_BEST = {"worse": "ruled out", "not significant": "possibly", "untested": "untested"}


def systems(table: pd.DataFrame) -> list[str]:
    return [str(System(*names)) for names in zip(table["upstream"], table["strategy"], strict=True)]


def _spans(low: pd.Series, high: pd.Series) -> list[str]:
    return list(map(span, low, high))


def _table(
    name: str, title: str, names: int, columns: Sequence[tuple[str, Sequence]], key: list[str]
) -> TextTable:
    header, values = zip(*columns, strict=True)
    return TextTable(
        name, title, header, names, [list(map(str, row)) for row in zip(*values, strict=True)], key
    )


def verdicts(ranking: pd.DataFrame) -> list[str]:
    """Whether each is the best. The one with the highest score is, only if all others are ruled out."""
    found = []
    for _, outcomes in ranking.groupby("shots")["against_best"]:
        leader = next(
            (_IS_BEST[how] for how in ("not significant", "untested") if how in set(outcomes)), "yes"
        )
        found += [_IS_BEST.get(outcome, leader) for outcome in outcomes]
    return found


def ranking_table(analysis: Analysis) -> TextTable | None:
    ranking, table = analysis.ranking, analysis.ranking.table
    if table.empty:
        return None
    places = table.groupby("shots")["mean_score"].rank(method="min", ascending=False).astype(int)
    columns = [("#", places), ("system", systems(table))]
    key = ["Intervals are over speakers and seeds."]
    if table["shots"].any():
        key.append("Each number of shots is ranked apart.")
    columns += [
        ("mean", table["mean_score"].map(decimal)),
        ("95% CI", _spans(table["ci_low"], table["ci_high"])),
    ]
    if table["shots"].duplicated().any():
        gaps = _spans(table["gap_low"], table["gap_high"])
        columns += [
            ("gap", table["gap"].map(decimal)),
            ("95% CI", gaps),
            ("the best?", verdicts(table)),
        ]
        key[0] = "The gap is to the best, which is among the systems not ruled out, with 95% confidence."
        key.append("The highest mean is picked on these test scores, and so is optimistic.")
        if analysis.test == "subsets":
            key.append("The gaps hold for these speakers and seeds only.")
    count = len({question.transfer.corpus for question in ranking.questions})
    unseen = (
        "" if any(question.transfer in analysis.inputs.seen for question in ranking.questions) else "unseen "
    )
    metrics = " and ".join(metric.name for key, metric in METRICS.items() if key in ranking.metrics)
    title = f"Ranking by mean {metrics} over {count} {unseen}{'corpus' if count == 1 else 'corpora'}"
    return _table("ranking", title, 2, columns, key)


def asked_tables(analysis: Analysis) -> Iterator[TextTable]:
    """Those that `--baseline` and `--by` ask for."""
    if len(tests := analysis.compared("baseline mean")):
        yield _baseline_table(analysis, tests.sort_values("difference", ascending=False, kind="stable"))
    if analysis.groups:
        for _, scores in analysis.groups.shown.groupby(["corpus", "attribute"], sort=False):
            yield _group_table(analysis.groups.membership.column, scores)


def _baseline_table(analysis: Analysis, tests: pd.DataFrame) -> TextTable:
    columns = [
        ("system", systems(tests)),
        ("cells", tests["cells"]),
        ("difference", [decimal(value, signed=True) for value in tests["difference"]]),
        ("adjusted p", tests["p_adjusted"].map(p_value)),
    ]
    key = [f"The p-values are Holm-corrected over {counted(tests['p'].count(), 'system')}."]
    if tests["cells"].nunique() > 1:
        key.append("Differences over other cells can't be compared with each other.")
    title = f"Difference in mean {analysis.score_name} from {analysis.baseline}, on the cells that both have"
    return _table("baseline", title, 1, columns, key)


def _group_table(column: str, scores: pd.DataFrame) -> TextTable:
    first, rows = scores.iloc[0], list(scores.itertuples())
    metric = METRICS[first["metric"]]
    columns = [
        ("system", systems(scores)),
        ("group", scores["group"]),
        (metric.name, scores["score"].map(decimal)),
        ("95% CI", _spans(scores["ci_low"], scores["ci_high"])),
        ("gap", [decimal(row.difference, True) if row.against_group else "" for row in rows]),
        ("adjusted p", [p_value(row.p_adjusted) if row.against_group else "" for row in rows]),
    ]
    sizes = "; ".join(
        f"{row.group} has {counted(row.speakers, 'speaker')} and {counted(row.n, 'clip')}"
        for row in scores.drop_duplicates("group").itertuples()
    )
    key = [
        "The gap is to the system's best group, and p is Holm-corrected over all of that system's gaps.",
        f"Here {sizes}.",
    ]
    if (scores["source"] == ALL).any():
        key.append("A score is the mean over the sources that are other corpora.")
    if not metric.of_classes:
        key.append(f"A group whose labels vary less tends to have a lower {metric.name}.")
    return _table(
        "groups", f"{metric.name} of {first['attribute']} on {first['corpus']}, by {column}", 2, columns, key
    )
