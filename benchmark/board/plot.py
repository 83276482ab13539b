"""Where the marks of a plot of score against cost lie. The page's template draws them."""

from collections.abc import Callable, Sequence
from math import ceil, floor, isnan, log10
from typing import NamedTuple

from rich.cells import cell_len

from benchmark.board.scores import Scores
from benchmark.report.numbers import decimal
from benchmark.scoring.significance import interval

LEFT, RIGHT, TOP, BOTTOM = 40, 390, 12, 250  # of the axes, in a drawing of 400 by 292
_LETTER_WIDTH, _LINE_HEIGHT, _DOT = 6.6, 12, 5
_ANCHORS = {"start": 0, "middle": 0.5, "end": 1}  # the share of a label that lies left of its x
_LONGEST_LABEL = 24

Box = tuple[float, float, float, float]  # left, top, right and bottom


class Point(NamedTuple):
    name: str
    x: float
    y: float
    low: float
    high: float


class Label(NamedTuple):
    text: str
    x: float
    y: float
    anchor: str


class Plot(NamedTuple):
    title: str
    points: list[Point]
    labels: list[Label]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def short(number: float) -> str:
    """88,154,112 is 88M."""
    for size, letter in (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"), (1, ""):  # noqa: B007
        if number >= size * 0.995:
            break
    return f"{float(f'{number / size:.2g}'):g}{letter}"


def plot(title: str, costs: Sequence[tuple[Scores, float]]) -> Plot:
    """The best entry comes first, and so has the first choice of a place for its label."""
    means = [scores.mean(scores.fair) for scores, _ in costs]
    ends = [[mean.value if isnan(end) else end for end in interval(mean)] for mean in means]
    x, x_ticks = _cost_axis([cost for _, cost in costs])
    y, y_ticks = _score_axis([end for both in ends for end in both])
    points = [
        Point(scores.name, x(cost), y(mean.value), y(low), y(high))
        for (scores, cost), mean, (low, high) in zip(costs, means, ends, strict=True)
    ]
    return Plot(title, points, _labels(points), x_ticks, y_ticks)


def _cost_axis(costs: Sequence[float]) -> tuple[Callable[[float], float], list[tuple[float, str]]]:
    """Logarithmic, with a place for 0 at its left."""
    powers = [log10(cost) for cost in costs if cost] or [0]
    first, last = floor(min(powers)), floor(max(powers)) + 1
    start = first - (0 in costs)

    def x(cost: float) -> float:
        share = ((log10(cost) if cost else start) - start) / (last - start)
        return round(LEFT + 14 + share * (RIGHT - LEFT - 28), 1)

    ticks = [10.0**power for power in range(first, last + 1, ceil((last - first) / 6))] + [0] * (0 in costs)
    return x, [(x(tick), short(tick)) for tick in ticks]


def _score_axis(scores: Sequence[float]) -> tuple[Callable[[float], float], list[tuple[float, str]]]:
    first, last = floor(min(scores) * 10), floor(max(scores) * 10) + 1

    def y(score: float) -> float:
        return round(BOTTOM - (score * 10 - first) / (last - first) * (BOTTOM - TOP), 1)

    return y, [(y(tenth / 10), decimal(tenth / 10, places=1)) for tenth in range(first, last + 1)]


def _labels(points: Sequence[Point]) -> list[Label]:
    """Beside its point where there is room. A point with none is named when it is pointed at."""
    taken: list[Box] = [(p.x - _DOT, p.y - _DOT, p.x + _DOT, p.y + _DOT) for p in points]
    taken += [(p.x - 1, p.high, p.x + 1, p.low) for p in points]
    labels = []
    for point in points:
        text = point.name if len(point.name) <= _LONGEST_LABEL else point.name[: _LONGEST_LABEL - 1] + "…"
        width = cell_len(text) * _LETTER_WIDTH
        above, below = min(point.high, point.y - _DOT) - 8, max(point.low, point.y + _DOT) + 8
        rows = above, below, above - _LINE_HEIGHT, below + _LINE_HEIGHT
        for label in (
            Label(text, point.x + 8, point.y, "start"),
            Label(text, point.x - 8, point.y, "end"),
            *(Label(text, point.x, y, "middle") for y in rows),
            *(Label(text, point.x + 12, y, "end") for y in rows),
        ):
            left = label.x - width * _ANCHORS[label.anchor]
            box = left, label.y - _LINE_HEIGHT / 2, left + width, label.y + _LINE_HEIGHT / 2
            if left >= LEFT and left + width <= RIGHT + 10 and not any(_meet(box, other) for other in taken):
                taken.append(box)
                labels.append(label)
                break
    return labels


def _meet(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
