# SHIM: use benchmark.metrics, with `Cell.metric` or `LabelSpace.metric_of`.
from collections.abc import Iterable

from benchmark import metrics
from benchmark.contracts.labels import LabelSpace


def metric_of(attribute: str) -> metrics.Metric:
    return metrics.METRICS[LabelSpace().metric_of(attribute)]


def score_name(attributes: Iterable[str]) -> str:
    return metrics.score_name([*map(LabelSpace().metric_of, attributes)] or ["ccc"])
