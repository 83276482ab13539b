"""One look for all figures, each saved as a PDF and kept as an SVG for the page."""

import base64
import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmark.support.escape import plain_text

PAGE_WIDTH = 10.0  # inches
INK, MUTED, FAINT = "#1f2933", "#6b7580", "#e3e7eb"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#5d5d5d", "#b5a800")
_SPARE_COLOURS = ("#332288", "#882255", "#8fd5a6", "#000000", "#8c564b", "#c5b0f5", "#117733", "#ffb3a7")
_SHAPES = "osD^vPX"
_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "text.parse_math": False,  # names may hold dollar signs
    "text.color": INK,
    "svg.fonttype": "none",
    "svg.hashsalt": "ser-benchmark",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.labelcolor": INK,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "savefig.dpi": 170,
}


@dataclass(frozen=True)
class Picture:
    file: str
    data: str  # an SVG, in base 64
    width: int  # CSS pixels


def short(name: str, room: int = 22) -> str:
    """Keeps both ends, where related names differ."""
    name = plain_text(name)
    return name if len(name) <= room else f"{name[: room // 2]}…{name[-((room - 1) // 2) :]}"


def colours(names: Sequence[str]) -> dict[str, str]:
    return dict(zip(names, cycle(_COLOURS + _SPARE_COLOURS)))


def shapes(names: Sequence[str]) -> dict[str, str]:
    return dict(zip(names, cycle(_SHAPES)))


def dot(colour: str = MUTED, shape: str = "o") -> Line2D:
    return Line2D([], [], color=colour, marker=shape, linestyle="", markersize=5)


def panels(count: int, columns: int, width: float, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    """`width` and `height` are one panel's, in inches."""
    columns = min(columns, count)
    rows = ceil(count / columns)
    size = (min(max(columns * width + 0.6, 5), PAGE_WIDTH), rows * height + 0.6)
    figure = Figure(figsize=size, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def add_key(figure: Figure, *keys: Mapping[str, Artist]) -> None:
    labels = [short(name) for key in keys for name in key]
    handles = [handle for key in keys for handle in key.values()]
    fitting = max(int(figure.get_figwidth() / (0.55 + 0.075 * max(map(len, labels)))), 1)
    rows = ceil(len(labels) / fitting)
    figure.set_figheight(figure.get_figheight() + 0.18 * (rows - 1))
    key = figure.legend(
        handles,
        ["x"] * len(labels),
        loc="outside upper center",
        ncols=ceil(len(labels) / rows),
        handletextpad=0.4,
    )
    # Set afterwards, as some versions drop a label that starts with an underscore.
    for text, label in zip(key.get_texts(), labels, strict=True):
        text.set_text(label)


def name_ticks(axes: Axes, names: Sequence[str], inches: float) -> None:
    """Names along the x axis, slanted or upright if they would collide in a panel this wide."""
    labels = [short(name, 16) for name in names]
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    if inches / len(labels) < 0.22:
        slant = {"rotation": 90, "size": 7.5}
    crowded = 0.075 * max(map(len, labels)) > inches / len(labels)
    axes.set_xticks(range(len(labels)), labels, **(slant if crowded else {}))
    axes.set_xlim(-0.5, len(labels) - 0.5)
    axes.tick_params(axis="x", length=0)


@contextmanager
def styled() -> Iterator[None]:
    """Independent of the user's matplotlibrc, and without changing it."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has fonts for the rest
        yield


class Gallery:
    def __init__(self, folder: Path, synthetic: bool) -> None:
        self._folder, self._synthetic = folder, synthetic
        self._taken: set[str] = set()

    def add(self, name: str, figure: Figure | None) -> Picture | None:
        if figure is None:
            return None
        stem = re.sub(r"[^a-z0-9_]+", "-", name.lower())[:60].strip("-")
        while stem in self._taken:
            stem += "-2"
        self._taken.add(stem)
        if self._synthetic:
            figure.supxlabel("Synthetic data", x=0.995, ha="right", size=7.5, style="italic", color=MUTED)
        # Laid out once, where each saved format would do it again.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
        figure.savefig(self._folder / f"{stem}.pdf", metadata={"CreationDate": None})
        return Picture(
            f"figures/{stem}.pdf",
            base64.b64encode(svg.getvalue()).decode(),
            round(figure.get_figwidth() * 108),
        )
