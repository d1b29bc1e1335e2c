"""`plot_loss` and `plot_boundary`, on matplotlib Axes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ...nn.history import History
from ...nn.module import Module
from ...plumbing.extras import require
from ...train.data import fresh, read_data
from ..graphs.picture import COLOURS
from ..text import visible
from .plane import Plane

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIDE = 100  # points along each side of the plane
FEW_EPOCHS = 30  # fewer than these each get a dot
LOG_SCALE_FROM = 30  # the ratio of the highest loss to the lowest


def plot_loss(
    history: History | Iterable[float], ax: Axes | None = None, *, label: str | None = None
) -> Axes:
    """Plot the loss of each epoch, on a logarithmic scale if it falls far enough to need one.

    To compare runs, pass the same `ax` and a `label` for each. A validation loss is dashed.
    """
    if isinstance(history, History):
        losses = history.loss
        validation_losses = history.validation_loss
    else:
        losses = fresh(read_data(history, "history").rows)
        validation_losses = []
    if not losses or isinstance(losses[0], list):
        raise ValueError("plot_loss takes the history that fit returns, or a list of losses")
    name = "" if label is None else visible(label)
    curves = [(losses, name, "-")]
    if validation_losses:
        other = f"{name}, validation" if name else "validation"
        curves = [(losses, name or "training", "-"), (validation_losses, other, "--")]

    ax = ax or _new_axes(5.5, 3.4)
    earlier_runs = sum(line.get_linestyle() == "-" for line in ax.lines)
    colour = COLOURS[earlier_runs % len(COLOURS)]
    for ys, name, style in curves:
        epochs = range(1, len(ys) + 1)
        marker = "o" if len(ys) < FEW_EPOCHS else ""
        ax.plot(epochs, ys, style, color=colour, marker=marker, label=name or None)

    drawn: list[Any] = [line.get_ydata() for line in ax.lines]  # the scale must suit earlier runs
    low = min(min(ys, default=0) for ys in drawn)
    high = max(max(ys, default=0) for ys in drawn)
    if low < 0:
        ax.set_yscale("linear")
    elif high > LOG_SCALE_FROM * low and any(losses[1:]):
        ax.set_yscale("log")
    ax.set(xlabel="epoch", ylabel="loss")
    ax.locator_params(axis="x", integer=True)
    ax.grid(alpha=0.3)
    _add_legend(ax)
    return ax


def plot_boundary(
    model: Module, xs: Any, ys: Any, ax: Axes | None = None, *, threshold: float | None = None
) -> Axes:
    """Plot rows of two inputs, and shade the plane by the class that `model` gives.

    Of several outputs, the largest gives the class. A single output tells two classes apart at
    `threshold`: by default midway between their targets, or at 0 if the outputs are logits.
    """
    plane = Plane(model, xs, ys, SIDE, threshold)
    scores = plane.scores()
    ax = ax or _new_axes(5, 4.8)
    plane.shade(ax, scores)
    plane.scatter(ax)
    plane.annotate(ax)
    return ax


def _new_axes(width: float, height: float) -> Axes:
    """Make a figure of this size in inches, with one Axes."""
    pyplot = require("matplotlib.pyplot", "draw")
    ax: Axes = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    return ax


def _add_legend(ax: Axes) -> None:
    """List the labelled lines as typed. matplotlib would drop `_this`, and typeset `$that$`."""
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    if lines:
        legend = ax.legend(lines, ["."] * len(lines), loc="upper right")
        for text, line in zip(legend.get_texts(), lines):
            text.set(text=line.get_label(), parse_math=False)
