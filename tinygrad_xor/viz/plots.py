"""`plot_loss` and `plot_boundary`, on matplotlib Axes."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf
from statistics import fmean
from typing import TYPE_CHECKING, Any

from ..extras import require
from ..floats import entries
from ..lists import dot
from ..nn.data import read_rows, read_samples, read_setting
from ..nn.history import History
from ..nn.module import Module
from ..nn.perceptron import Perceptron
from .picture import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, SKY, VERMILION, YELLOW
from .text import number, visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, YELLOW, GREY)
MARKERS = "o^sDvPX"  # so that colour is never the only difference
GRID = 100  # points along each side
MAX_CLASSES = 20


def plot_loss(history: History | Iterable[float], ax: Axes | None = None) -> Axes:
    """Plot the loss of each epoch, on a logarithmic scale if it falls far enough to need one."""
    losses = history.loss if isinstance(history, History) else read_rows(history, "history")
    if not losses or isinstance(losses[0], list):
        raise ValueError("plot_loss takes the history that fit returns, or a list of losses")
    ax = _axes(ax, (5.5, 3.4))
    ax.plot(range(1, len(losses) + 1), losses, color=BLUE, marker="o" if len(losses) < 30 else "")
    if min(losses) >= 0 and max(losses) > 30 * min(losses) and any(losses[1:]):
        ax.set_yscale("log")
    ax.set(xlabel="epoch", ylabel="loss")
    ax.locator_params(axis="x", integer=True)
    ax.grid(alpha=0.3)
    return ax


def plot_boundary(
    model: Module, xs: Any, ys: Any, ax: Axes | None = None, *, threshold: float | None = None
) -> Axes:
    """Plot rows of two inputs, and shade the plane by the class that `model` gives.

    Of several outputs, the largest gives the class. A single output tells two classes apart at
    `threshold`: by default midway between their targets, or at 0 if the outputs are logits.
    """
    inputs, targets = read_samples(xs, ys)
    if (width := len(entries(inputs[0]))) != 2:
        raise ValueError(f"a boundary plot needs rows of 2 inputs, but xs has {width}")
    labels = [y.index(max(y)) if isinstance(y, list) else y for y in targets]  # one-hot or not
    outputs = model.predict(inputs)
    is_single = not isinstance(outputs[0], list) or len(outputs[0]) == 1
    classes = sorted(set(labels)) if is_single else list(range(len(outputs[0])))
    if is_single and len(classes) == 1:
        classes = sorted({*classes, 0 if classes[0] else 1})
    if len(classes) > MAX_CLASSES or not set(labels) <= set(classes):
        expected = (
            f"at most {MAX_CLASSES} classes"
            if set(labels) <= set(classes)
            else f"the classes {classes}"
        )
        raise ValueError(f"a boundary plot takes {expected}, but ys has others")

    across, up = [_span([row[i] for row in inputs]) for i in (0, 1)]
    grid = [[a, b] for b in up for a in across]
    caption = ""
    if isinstance(model, Perceptron):  # its sum gives a straight line; its output, a staircase
        weights = [w.data for w in model.w]
        scores = [[0.0, dot(weights, x, model.b.data)] for x in grid]
    elif not is_single:
        scores = model.predict(grid)
    elif len(classes) > 2:  # one output for all: the nearest class
        scores = [[-abs(entries(y)[0] - c) for c in classes] for y in model.predict(grid)]
    else:
        if threshold is None:
            threshold = _threshold(outputs, labels, classes)
        threshold = read_setting(threshold, "threshold", at_least=-inf)
        scores = [[threshold, entries(y)[0]] for y in model.predict(grid)]
        caption = f"line: output = {number(threshold)}"

    ax = _axes(ax, (5.5, 4.4))
    for k, label in enumerate(classes):
        colour, marker = COLOURS[k % len(COLOURS)], MARKERS[k % len(MARKERS)]
        if k < len(scores[0]):
            leads = [score[k] - max(score[:k] + score[k + 1 :]) for score in scores]
            _shade(ax, across, up, leads, colour)
        points = [row for row, own in zip(inputs, labels) if own == label]
        style: dict[str, Any] = {
            "color": colour,
            "marker": marker,
            "edgecolors": "white",
            "zorder": 3,
        }
        size = 110 if len(inputs) < 20 else 32
        ax.scatter(
            [a for a, _ in points], [b for _, b in points], size, label=number(label), **style
        )
    first, second = getattr(xs, "columns", ["x1", "x2"])
    ax.set_xlabel(visible(first), parse_math=False)
    ax.set_ylabel(visible(second), parse_math=False)
    ax.set_title(caption, loc="right", fontsize="small")
    ax.legend(title="target", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def _threshold(outputs: list[Any], labels: list[float], classes: list[Any]) -> float:
    """Divide logits at 0. They give themselves away by going negative where the target is 0."""
    lows = [entries(y)[0] for y, label in zip(outputs, labels, strict=True) if label == 0]
    return 0.0 if classes == [0, 1] and fmean(lows or [0]) < -0.25 else fmean(classes)


def _axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is None:
        _, ax = require("matplotlib.pyplot", "draw").subplots(figsize=size, layout="constrained")
    assert ax is not None
    return ax


def _span(numbers: list[float]) -> list[float]:
    """Return evenly spaced points that cover the numbers, with a margin."""
    margin = 0.15 * (max(numbers) - min(numbers)) or 1.0
    low, high = min(numbers) - margin, max(numbers) + margin
    return [low + (high - low) * i / (GRID - 1) for i in range(GRID)]


def _shade(ax: Axes, across: list[float], up: list[float], leads: list[float], colour: str) -> None:
    """Shade and outline where a class leads all the others."""
    rows = [leads[i : i + GRID] for i in range(0, len(leads), GRID)]
    if max(leads) > 0:
        ax.contourf(across, up, rows, levels=[0, 2 * max(leads)], colors=[colour], alpha=0.18)
    if min(leads) < 0 < max(leads):
        ax.contour(across, up, rows, levels=[0], colors=[INK], linewidths=1)
