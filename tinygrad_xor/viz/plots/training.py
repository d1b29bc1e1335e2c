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


def plot_loss(
    history: History | Iterable[float], ax: Axes | None = None, *, label: str | None = None
) -> Axes:
    """Plot the loss of each epoch, on a logarithmic scale if it falls far enough to need one.

    To compare runs, pass the same `ax` and a `label` for each. A validation loss is dashed.
    """
    losses = (
        history.loss if isinstance(history, History) else fresh(read_data(history, "history").rows)
    )
    if not losses or isinstance(losses[0], list):
        raise ValueError("plot_loss takes the history that fit returns, or a list of losses")
    name = "" if label is None else visible(label)
    curves = [(losses, name, "-")]
    if isinstance(history, History) and history.validation_loss:
        other = f"{name}, validation" if name else "validation"
        curves = [(losses, name or "training", "-"), (history.validation_loss, other, "--")]

    ax = _axes(ax, (5.5, 3.4))
    colour = COLOURS[sum(line.get_linestyle() == "-" for line in ax.lines) % len(COLOURS)]
    for ys, name, style in curves:
        marker = "o" if len(ys) < 30 else ""
        ax.plot(range(1, len(ys) + 1), ys, style, color=colour, marker=marker, label=name or None)

    drawn: list[Any] = [line.get_ydata() for line in ax.lines]  # the scale must suit earlier runs
    low, high = min(min(ys, default=0) for ys in drawn), max(max(ys, default=0) for ys in drawn)
    if low < 0:
        ax.set_yscale("linear")
    elif high > 30 * low and any(losses[1:]):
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
    plane = Plane(model, xs, ys, 100, threshold)
    scores = plane.scores()
    ax = _axes(ax, (5, 4.4))
    plane.shade(ax, scores)
    plane.scatter(ax)
    plane.annotate(ax)
    return ax


def _axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is None:
        _, ax = require("matplotlib.pyplot", "draw").subplots(figsize=size, layout="constrained")
    assert ax is not None
    return ax


def _add_legend(ax: Axes) -> None:
    """List the labelled lines as typed. matplotlib would drop `_this`, and typeset `$that$`."""
    if lines := [line for line in ax.lines if not str(line.get_label()).startswith("_child")]:
        legend = ax.legend(lines, ["."] * len(lines), loc="upper right")
        for text, line in zip(legend.get_texts(), lines):
            text.set(text=line.get_label(), parse_math=False)
