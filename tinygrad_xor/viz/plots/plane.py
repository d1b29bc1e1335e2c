"""The plane of a model's two inputs: the rows on it, and the class that each point is given."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from statistics import fmean
from typing import TYPE_CHECKING, Any

from ...engine import number_of
from ...lists import dot
from ...nn.module import Module
from ...nn.perceptron import Perceptron
from ...plumbing.floats import entries
from ...plumbing.settings import read_setting
from ...train.data import fresh, paired, read_data
from ..graphs.network import check_model
from ..graphs.picture import COLOURS, INK
from ..text import number, visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MARKERS = "o^sDvPX"  # so that colour is never the only difference
MAX_CLASSES = 20
FEW_ROWS = 20  # fewer than these get large markers
LOGITS_BELOW = -0.25  # the mean output for the target 0. A model of 0 and 1 stays nearer to 0
MARGIN = 0.15  # around the rows, as a part of their range
LEGEND_COLUMNS = 5
LEGEND_GAP = 0.02  # beneath the legend, as a part of the height of the Axes
MAX_LEGEND = 0.7  # the most of that height that the legend may take from the plane

Table = list[list[float]]


class Plane:
    """Checked rows, and a `grid` of points that covers them, `side` by `side`."""

    def __init__(
        self, model: Module, xs: Any, ys: Any, side: int, threshold: float | None = None
    ) -> None:
        check_model(model)
        self.model = model
        xs = read_data(xs, "xs", model.input_columns)
        self.rows, targets = map(fresh, paired(xs, read_data(ys, "ys")))
        width = len(entries(self.rows[0]))
        if width != 2:
            raise ValueError(f"a plot of the plane needs rows of 2 inputs, but xs has {width}")
        self.has_few_rows = len(self.rows) < FEW_ROWS
        self.axis_names = xs.columns or model.input_columns or ["x0", "x1"]
        # A one-hot target, such as [0, 1, 0], stands for the class at the place of its 1.
        self.labels = [y.index(max(y)) if isinstance(y, list) else y for y in targets]
        outputs = [entries(output) for output in model.predict(self.rows)]
        self.classes = _classes(set(self.labels), len(outputs[0]))

        self.threshold: float | None = None
        if len(outputs[0]) == 1 and len(self.classes) == 2 and not isinstance(model, Perceptron):
            # Logits divide at 0. They give themselves away by going negative for the target 0.
            lows = [y for [y], label in zip(outputs, self.labels) if label == 0]
            are_logits = self.classes == [0, 1] and fmean(lows or [0]) < LOGITS_BELOW
            if threshold is None:
                threshold = 0.0 if are_logits else fmean(self.classes)
            self.threshold = read_setting(threshold, "threshold", -inf)

        first_inputs, second_inputs = zip(*self.rows)
        self.across = _span(first_inputs, side)
        self.up = _span(second_inputs, side)
        self.grid = [[a, b] for b in self.up for a in self.across]

    def table(self, numbers: list[float]) -> Table:
        """Arrange a number for each point of the grid in rows."""
        side = len(self.across)
        return [numbers[i : i + side] for i in range(0, len(numbers), side)]

    def scores(self) -> Table:
        """Score each class at each point of the grid, with the weights as they are now."""
        if isinstance(self.model, Perceptron):  # its sum gives a line; its output, a staircase
            *weights, bias = map(number_of, [*self.model.w, self.model.b])
            return [[0.0, dot(weights, x, bias)] for x in self.grid]
        outputs = [entries(output) for output in self.model.predict(self.grid)]
        if self.threshold is not None:
            return [[self.threshold, y] for [y] in outputs]
        if len(outputs[0]) == 1:  # one output for several classes: the nearest wins
            return [[-abs(y - c) for c in self.classes] for [y] in outputs]
        return outputs

    def shade(self, ax: Axes, scores: Table) -> None:
        """Shade and outline where each class leads all the others."""
        for k in range(len(scores[0])):
            leads = [score[k] - max(score[:k] + score[k + 1 :]) for score in scores]
            field = self.across, self.up, self.table(leads)
            colour = COLOURS[k % len(COLOURS)]
            if max(leads) > 0:
                ax.contourf(*field, [0, 2 * max(leads)], colors=[colour], alpha=0.18)
            if min(leads) < 0 < max(leads):
                ax.contour(*field, [0], colors=[INK], linewidths=1)

    def scatter(self, ax: Axes, scale: float = 1) -> None:
        """Draw the rows, with a colour and a marker for each class."""
        size = scale * (110 if self.has_few_rows else 32)
        for k, label in enumerate(self.classes):
            points = [row for row, own in zip(self.rows, self.labels) if own == label]
            ax.scatter(
                [a for a, _ in points],
                [b for _, b in points],
                size,
                label=number(label),
                color=COLOURS[k % len(COLOURS)],
                marker=MARKERS[k % len(MARKERS)],
                edgecolors="white",
                linewidths=scale**0.5,
                zorder=3,
            )
        ax.set(xlim=(self.across[0], self.across[-1]), ylim=(self.up[0], self.up[-1]))

    def annotate(self, ax: Axes) -> None:
        """Name the axes, the threshold and the classes."""
        ax.set_xlabel(visible(self.axis_names[0]), parse_math=False)
        ax.set_ylabel(visible(self.axis_names[1]), parse_math=False)
        if self.threshold is not None:
            ax.set_title(f"line: output = {number(self.threshold)}", loc="right", fontsize="small")
        legend = ax.legend(
            title="target",
            loc="upper center",
            ncols=LEGEND_COLUMNS,
            frameon=False,
            fontsize="small",
            title_fontsize="small",
            markerscale=0.7 if self.has_few_rows else 1,
            borderaxespad=0,
            handletextpad=0,
            columnspacing=0.3,
            labelspacing=0.2,
        )
        # The legend gets a blank strip above the plane. There it covers neither the boundary nor,
        # as it might outside the Axes, a title or another plot.
        strip = min(legend.get_window_extent().height / ax.bbox.height + LEGEND_GAP, MAX_LEGEND)
        bottom, top = ax.get_ylim()
        ax.set_ylim(top=bottom + (top - bottom) / (1 - strip))


def _classes(labels: set[float], outputs: int) -> list[float]:
    """List the classes, of which there are at least two."""
    classes: list[float] = sorted(labels) if outputs == 1 else list(range(outputs))
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"a plot takes at most {MAX_CLASSES} classes, got {len(classes)}")
    if not labels <= set(classes):
        raise ValueError(f"this model's outputs are for the classes {classes}, but ys has others")
    if len(classes) == 1:
        classes.append(0 if classes[0] else 1)
    return sorted(classes)


def _span(numbers: Sequence[float], count: int) -> list[float]:
    """Return evenly spaced points that cover the numbers, with a margin."""
    margin = MARGIN * (max(numbers) - min(numbers)) or 1.0
    low = min(numbers) - margin
    high = max(numbers) + margin
    return [low + (high - low) * i / (count - 1) for i in range(count)]
