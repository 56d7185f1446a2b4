"""Kinds of chart as plain data, each able to draw itself with matplotlib.

Every chart is narrow enough to read on a phone; a wide page sets several side by side.
A series differs from its neighbours in shape as well as in colour.
"""

from __future__ import annotations

import io
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from matplotlib import font_manager, style, ticker
from matplotlib.figure import Figure

from gpubench.lines import one_line
from gpubench.protocol import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# Okabe and Ito's colours for colour-blind readers, less the yellow, which is faint on white.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
MAX_SERIES = len(_MARKERS)
_BAR: dict[str, Any] = {"color": "#bfe0f4", "linewidth": 8, "solid_capstyle": "butt"}

# Sizes in inches. Fixed margins, because matplotlib's own layout doubles the time of a chart.
_WIDTH, _PLOT_HEIGHT, _LINE_HEIGHT = 4.4, 2.3, 0.19
_TITLE_HEIGHT, _AXIS_HEIGHT = 0.34, 0.48

# matplotlib's own font lacks Chinese, Japanese and Korean. It complains of any that is absent.
_EAST_ASIAN_FONTS = {"Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS"}
_FALLBACK_FONTS = sorted(_EAST_ASIAN_FONTS.intersection(font_manager.get_font_names()))

_STYLE: dict[Any, Any] = {
    "font.family": ["sans-serif", *_FALLBACK_FONTS],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.edgecolor": "#777777",
    "grid.color": "#e4e4e4",
    "lines.linewidth": 1.4,
    "lines.markersize": 5,
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "gpubench",
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Scale:
    label: str
    log: bool = False
    integer: bool = False
    ceiling: float = math.inf
    """No tick lies above this."""


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    style: int
    """Picks its colour and marker, so that two charts of the same series match."""
    intervals: Sequence[tuple[float, float] | None] = ()


@dataclass(frozen=True)
class Chart(ABC):
    name: str
    """The stem of its file name."""
    title: str

    def render(self, file_format: str) -> bytes:
        """The chart as an `svg` or `png` file."""
        output = io.BytesIO()
        with style.context(["default", _STYLE]), warnings.catch_warnings():
            # An SVG keeps its text as text, for the reader's own fonts to show.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            metadata = {"Date": None} if file_format == "svg" else None
            self._draw().savefig(output, format=file_format, metadata=metadata)
        return output.getvalue()

    @abstractmethod
    def _draw(self) -> Figure: ...

    def _canvas(self, plot_height: float, left: float, below: float = 0) -> tuple[Figure, Axes]:
        bottom = _AXIS_HEIGHT + below
        height = _TITLE_HEIGHT + plot_height + bottom
        figure = Figure(figsize=(_WIDTH, height))
        figure.text(0.02, 1 - 0.2 / height, _fit(self.title, 50), size=10, weight="bold")
        box = (left / _WIDTH, bottom / height, 0.96 - left / _WIDTH, plot_height / height)
        return figure, figure.add_axes(box)


@dataclass(frozen=True)
class Plot(Chart):
    """Lines or points over two axes."""

    x: Scale
    y: Scale
    series: Sequence[Series]
    joined: bool = True
    front: Sequence[tuple[str, float, float]] = ()
    """The points of a Pareto front, by rising x, each with a short mark to show beside it."""

    def _draw(self) -> Figure:
        labels = [_fit(series.label, 56) for series in self.series]
        labels += ["Pareto front"] if self.front else []
        columns = 2 if max(map(len, labels)) <= 24 else 1
        legend_height = -(-len(labels) // columns) * _LINE_HEIGHT + 0.1
        figure, axes = self._canvas(_PLOT_HEIGHT, left=0.68, below=legend_height)
        handles = [self._draw_series(axes, series) for series in self.series]
        if self.front:
            _, x, y = zip(*self.front, strict=True)
            handles += axes.step(x, y, where="post", color="#888888", linestyle="--", zorder=1)
            for mark, *point in self.front:
                axes.annotate(mark, (point[0], point[1]), (-9, 4), textcoords="offset points")
        axes.margins(0.08)
        axes.grid()
        _apply(self.x, axes.xaxis)
        _apply(self.y, axes.yaxis)
        figure.legend(handles, labels, loc="lower left", ncols=columns, frameon=False)
        return figure

    def _draw_series(self, axes: Axes, series: Series) -> Any:
        colour = _COLOURS[series.style % len(_COLOURS)]
        bars = [(x, *ends) for x, ends in zip(series.x, series.intervals, strict=False) if ends]
        if bars:
            x, low, high = zip(*bars, strict=True)
            axes.vlines(x, low, high, color=colour, linewidth=0.9)
        return axes.plot(
            series.x,
            series.y,
            color=colour,
            marker=_MARKERS[series.style % len(_MARKERS)],
            markevery=max(1, len(series.x) // 10) if self.joined else None,
            markersize=3.5 if len(series.x) > 20 else 5,
            linestyle="-" if self.joined else "none",
        )[0]


@dataclass(frozen=True)
class Ratio:
    label: str
    value: float
    interval: tuple[float, float] | None
    text: str
    checked: bool


@dataclass(frozen=True)
class RatioChart(Chart):
    """A bar for each ratio, on a log scale around 1. An unchecked one is drawn hollow."""

    axis_label: str
    ratios: Sequence[Ratio]

    def _draw(self) -> Figure:
        count = len(self.ratios)
        figure, axes = self._canvas(count * 2.2 * _LINE_HEIGHT + 0.1, left=0.2)
        beside_axes = axes.get_yaxis_transform()
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        for line, ratio in enumerate(self.ratios):
            for x, text, side in ((0, _fit(ratio.label, 40), "left"), (1, ratio.text, "right")):
                axes.text(x, line - 0.24, text, ha=side, transform=beside_axes, bbox=backing)
            axes.plot((1, ratio.value), (line, line), **_BAR)
            if ratio.interval:
                axes.plot(ratio.interval, (line, line), "|-", color=_COLOURS[-1], linewidth=1)
            face = _COLOURS[0] if ratio.checked else "white"
            axes.plot(ratio.value, line, "o", color=_COLOURS[0], markerfacecolor=face)
        axes.plot((1, 1), (-1, count), color="#777777", linewidth=1, zorder=1)
        axes.set(ylim=(count - 0.6, -0.7), yticks=[])
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")
        _apply(Scale(_fit(self.axis_label, 60), log=True), axes.xaxis)
        return figure


@dataclass(frozen=True)
class RankChart(Chart):
    """A critical difference diagram: a line leads from each name to its place on the ranks."""

    mean_ranks: Mapping[str, float]
    """The best first."""
    worst_rank: int
    bars: Sequence[tuple[str, str]]
    """The first and the last of each group of models that cannot be told apart."""
    critical_difference: float | None

    def _draw(self) -> Figure:
        # y counts lines of text down from the axis: the bars, the names, and then the ruler.
        first_name = 0.5 * len(self.bars) + 0.8
        ruler = first_name + len(self.mean_ranks)
        depth = ruler + (1.2 if self.critical_difference else -0.4)
        labels = [f"{_fit(name, 22)}  {rank:.2f}" for name, rank in self.mean_ranks.items()]
        figure, axes = self._canvas(depth * _LINE_HEIGHT, left=0.3 + 0.075 * max(map(len, labels)))
        edge = 1 - 0.04 * (self.worst_rank - 1)
        for line, (label, rank) in enumerate(zip(labels, self.mean_ranks.values(), strict=True)):
            y = first_name + line
            axes.plot((edge, rank, rank), (y, y, 0), color=_COLOURS[0], linewidth=1)
            axes.annotate(label, (edge, y), (-4, -3), textcoords="offset points", ha="right")
        for number, ends in enumerate(self.bars, start=1):
            x = [self.mean_ranks[name] for name in ends]
            axes.plot(x, [0.5 * number] * 2, color=_COLOURS[-1], lw=3, solid_capstyle="round")
        if length := self.critical_difference:
            axes.plot((1, 1 + length), [ruler] * 2, "|-", color=_COLOURS[1])
            axes.text(1, ruler + 1, f"Critical difference {length:.2f}")
        axes.set(xlim=(edge, self.worst_rank + 1 - edge), ylim=(depth, 0), yticks=[])
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.spines["top"].set_visible(True)
        _apply(Scale("", integer=True), axes.xaxis)
        axes.xaxis.tick_top()
        # The room that `_canvas` leaves below for the numbers is needed above.
        axes.set_position(axes.get_position().translated(0, -0.25 / figure.get_figheight()))
        return figure


@dataclass(frozen=True)
class ConfusionChart(Chart):
    """The mistakes of a confusion matrix. Its diagonal would drown them, so is left blank."""

    classes: Sequence[str]
    mistakes: Array

    def _draw(self) -> Figure:
        figure, axes = self._canvas(2.9, left=1.1, below=0.5)
        highest = max(1, int(self.mistakes.max()))
        image = axes.imshow(
            self.mistakes, cmap="Blues", vmin=0, vmax=highest, aspect="auto", interpolation="none"
        )
        figure.colorbar(image, label="Wrong test rows", ticks=ticker.MaxNLocator(5, integer=True))
        ticks = range(0, len(self.classes), -(-len(self.classes) // 12))
        labels = [_fit(self.classes[tick], 9) for tick in ticks]
        axes.set_xticks(ticks, labels, rotation=90 if max(map(len, labels)) > 2 else 0)
        axes.set_yticks(ticks, labels)
        axes.set(xlabel="Predicted class", ylabel="True class")
        axes.spines[:].set_visible(True)
        return figure


def _apply(scale: Scale, axis: Axis) -> None:
    axis.set_label_text(scale.label)
    if scale.log:
        (axis.axes.set_xscale if axis is axis.axes.xaxis else axis.axes.set_yscale)("log")
        low, high = axis.get_view_interval()
        if high / low > 4:
            steps = (1,) if high / low > 500 else (1, 3) if high / low > 40 else (1, 2, 5)
            axis.set_major_locator(ticker.LogLocator(subs=steps))
        else:
            axis.set_major_locator(ticker.MaxNLocator(4))
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
        axis.set_minor_locator(ticker.NullLocator())
    else:
        low, high = axis.get_view_interval()
        locator = ticker.MaxNLocator(7, steps=[1, 2, 5, 10], integer=scale.integer)
        ticks = locator.tick_values(low, high)
        top = min(high, scale.ceiling + 1e-9)  # Five steps of 0.2 can add up to just over 1.
        axis.set_ticks([tick for tick in ticks if low <= tick <= top])


def _fit(text: str, length: int) -> str:
    """`text`, cut in the middle where too long: variants of a model differ at the end."""
    text = one_line(text)
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\N{HORIZONTAL ELLIPSIS}{text[-((length - 1) // 2) :]}"
