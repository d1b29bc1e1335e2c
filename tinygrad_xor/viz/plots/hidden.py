"""`plot_hidden` and `animate`: what each hidden neuron has learned, and how it came to."""

from __future__ import annotations

from bisect import bisect_left
from functools import partial
from itertools import accumulate, pairwise, starmap
from math import dist
from typing import TYPE_CHECKING, Any, TypeGuard

from ...compiler.rows import RowFunction
from ...nn.history import History
from ...nn.layers import MLP, Layer
from ...nn.module import Module, modules_in
from ...plumbing.extras import require
from ...plumbing.floats import describe, entries
from ...plumbing.settings import read_count
from ...train.prediction import mode
from ...transforms.trees import flatten
from ..graphs.network import check_model, signals
from ..graphs.picture import INK
from ..text import number
from .plane import Plane, Table
from .training import plot_loss

if TYPE_CHECKING:
    from matplotlib.animation import FuncAnimation
    from matplotlib.figure import Figure

SIDE = 50  # points along each side of the plane
MAX_PANELS = 48
MAX_COLUMNS = 8
SHADES = 15  # of colour, so that the bands show as lines of equal output
# Sizes are in inches.
PANEL = 1.6  # the side of a panel in `plot_hidden`
FILM_PANEL = 1.3  # and in the film, if there is room
CAPTION = 0.35  # the room for a title, or for a panel's name and range
MIN_WIDTH = 5.2  # which the title needs
FILM_WIDTH = 7
FILM_TOP = 3.3  # the height of the boundary and the loss


class HiddenNeurons:
    """A model's hidden neurons, with a panel for each."""

    def __init__(self, model: MLP) -> None:
        self.modules = modules_in(model)
        self.layers = model.layers[:-1]
        sizes = [len(layer.neurons) for layer in self.layers]
        self.most = max(MAX_PANELS // len(sizes), 1)  # of each layer
        self.columns = min(max(sizes), self.most, MAX_COLUMNS)
        self.places: list[tuple[str, int, int]] = []  # each panel's title, row and column
        self.rows = 0
        for k, size in enumerate(sizes):
            for i in range(min(size, self.most)):
                column = i % self.columns
                if column == 0:
                    self.rows += 1
                self.places.append((f"L{k}.N{i}", self.rows - 1, column))
        self.title = "Each hidden neuron's output"
        if len(self.places) < sum(sizes):
            self.title = f"{len(self.places)} of {sum(sizes):,} hidden neurons"

    def height(self, panel: float) -> float:
        """Return the height of the title and all the panels, if each has this side."""
        return CAPTION + self.rows * (CAPTION + panel)

    def outputs(self, x: Any) -> list[Any]:
        """Return the output of each neuron that has a panel, for one row."""
        outputs = []
        for layer in self.layers:
            x = entries(layer(x))
            outputs += x[: self.most]
        return outputs

    def fields(self, plane: Plane) -> list[Table]:
        """Work out each neuron's output all over the plane, with the weights as they are now."""
        with mode(self.modules, training=False):  # as in `predict`
            rows = RowFunction(self.outputs, [plane.grid], captured=[self.layers]).each()
        return [plane.table(list(column)) for column in zip(*rows)]

    def add_panels(self, figure: Any, plane: Plane) -> list[Any]:
        """Fill a figure with the panels. Return their images, which `_paint` then colours."""
        look = {
            "cmap": require("matplotlib", "draw").colormaps["PRGn"].resampled(SHADES),
            "extent": (plane.across[0], plane.across[-1], plane.up[0], plane.up[-1]),
            "origin": "lower",
            "aspect": "auto",
            "interpolation": "bilinear",
            "interpolation_stage": "data",
        }
        cells = figure.add_gridspec(self.rows, self.columns)
        images = []
        for title, row, column in self.places:
            ax = figure.add_subplot(cells[row, column], xticks=[], yticks=[], box_aspect=1)
            ax.set_title(title, fontsize="small", pad=3, y=1)
            images.append(ax.imshow([[0.0]], **look))
            plane.scatter(ax, scale=0.45 if plane.has_few_rows else 0.2)
        figure.suptitle(f"{self.title}: green is above 0, purple below", fontsize="medium")
        return images


def _paint(images: list[Any], fields: list[Table]) -> None:
    """Colour each panel from -1 to 1, or further if its neuron goes further."""
    for image, field in zip(images, fields):
        low = min(map(min, field))
        high = max(map(max, field))
        limit = max(1.0, -low, high)
        image.set(data=field, clim=(-limit, limit))
        caption = f"{number(low, 2)} to {number(high, 2)}"
        image.axes.set_xlabel(caption, fontsize="small", labelpad=2)


def plot_hidden(model: MLP, xs: Any, ys: Any) -> Figure:
    """Plot each hidden neuron's output over the plane of two inputs, with the rows on top."""
    plane = Plane(model, xs, ys, SIDE)
    if not _has_hidden_layers(model, plane):
        raise ValueError(
            "plot_hidden takes an MLP with a hidden layer, which only calls its layers in turn, "
            f"got {describe(model)}: for any other model, use plot_boundary"
        )
    hidden = HiddenNeurons(model)
    fields = hidden.fields(plane)
    size = max(PANEL * hidden.columns, MIN_WIDTH), hidden.height(PANEL)
    pyplot = require("matplotlib.pyplot", "draw")
    figure = pyplot.figure(figsize=size, layout="constrained")
    _paint(hidden.add_panels(figure, plane), fields)
    if "inline" in pyplot.get_backend():  # a notebook shows a cell's result, then each open figure
        figure._repr_html_ = partial(pyplot.close, figure)
    return figure  # type: ignore[no-any-return]


def animate(
    model: Module, history: History, xs: Any, ys: Any, *, frames: int = 40
) -> FuncAnimation:
    """Play a run of `fit(..., record=True)`: the boundary, the loss, and an MLP's hidden neurons.

    It shows in a notebook, and `.save("run.gif", writer="pillow")` writes a GIF. It shows up to
    `frames` epochs, closest together where the weights move fastest. The model keeps its weights.
    """
    check_model(model)
    if not (isinstance(history, History) and history.weights):
        raise ValueError("animate needs the weights of each epoch: pass fit(..., record=True)")
    epochs = choose_epochs(history.weights, read_count(frames, "frames"))
    pyplot = require("matplotlib.pyplot", "draw")
    weights_now = model.state_dict()
    try:  # every frame is worked out now, so that playing never touches the model
        model.load_state_dict(history.weights[-1])
        plane = Plane(model, xs, ys, SIDE)
        hidden = HiddenNeurons(model) if _has_hidden_layers(model, plane) else None
        stills = []
        for epoch in epochs:
            model.load_state_dict(history.weights[epoch - 1])
            stills.append((plane.scores(), hidden.fields(plane) if hidden else []))
    finally:
        model.load_state_dict(weights_now)

    lower = hidden.height(min(FILM_PANEL, FILM_WIDTH / hidden.columns)) if hidden else 0
    figure = pyplot.figure(figsize=(FILM_WIDTH, FILM_TOP + lower), layout="constrained")
    parts = figure.subfigures(2, height_ratios=[FILM_TOP, lower]) if hidden else [figure]
    left, right = parts[0].subplots(1, 2)
    images = hidden.add_panels(parts[1], plane) if hidden else []
    plane.scatter(left)
    plane.annotate(left)
    [dot] = plot_loss(history, right).plot([], [], "o", color=INK, clip_on=False)
    right.minorticks_off()  # these, and typeset powers of ten, would double the time for a frame
    right.yaxis.set_major_formatter("{x:g}")
    markers = len(left.collections)  # what comes after those is the shading of one frame

    def show(frame: int) -> None:
        epoch = epochs[frame]
        scores, fields = stills[frame]
        for region in left.collections[markers:]:
            region.remove()
        plane.shade(left, scores)
        _paint(images, fields)
        dot.set_data([epoch], [history.loss[epoch - 1]])
        right.set_title(f"epoch {epoch:,} of {epochs[-1]:,}", loc="right", fontsize="small", y=1)

    show(0)
    figure.draw_without_rendering()
    figure.set_layout_engine(None)  # laid out once, so that nothing jitters
    animation = require("matplotlib.animation", "draw")
    film = animation.FuncAnimation(figure, show, len(epochs), interval=150, repeat_delay=1500)
    film._repr_html_ = film.to_jshtml  # what a notebook looks for
    if "inline" in pyplot.get_backend():  # or it would show a still picture as well
        pyplot.close(figure)
    return film  # type: ignore[no-any-return]


def _has_hidden_layers(model: Module, plane: Plane) -> TypeGuard[MLP]:
    """Say whether a model has hidden layers, and does no more than call its layers in turn."""
    if not (isinstance(model, MLP) and all(isinstance(layer, Layer) for layer in model.layers)):
        return False
    corners = plane.grid[0], plane.grid[-1]
    return len(model.layers) > 1 and all(signals(model, model.layers, x) for x in corners)


def choose_epochs(weights: list[dict[str, Any]], count: int) -> list[int]:
    """Pick up to `count` epochs, so that the weights move about as far from each to the next."""
    if len(weights) <= count:
        return list(range(1, len(weights) + 1))
    points = (flatten(state)[0] for state in weights)
    travelled = list(accumulate(starmap(dist, pairwise(points)), initial=0.0))
    marks = [travelled[-1] * i / (count - 1) for i in range(count - 1)]
    return sorted({1 + bisect_left(travelled, mark) for mark in marks} | {len(weights)})
