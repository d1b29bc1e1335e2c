"""`draw_network`: neurons in columns, with each weight's sign and size on its edge.

Every position is pinned, since Graphviz's own layout would reorder the neurons of a layer.
"""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

from ...engine import Value, number_of
from ...nn.layers import MLP, Layer, Neuron
from ...nn.module import Module, modules_in
from ...plumbing.floats import describe, entries
from ...train.frames import row_by_name
from ...train.prediction import mode
from ..text import number, visible
from .picture import BLUE, FILLS, VERMILION, Picture, lines

DIGITS = 4
MAX_PER_COLUMN = 10
MAX_NUMBERED_EDGES = 15  # between two columns; more numbers would hide the edges
RADIUS = 0.48  # of a neuron. This and the next four are in inches
ROW = 1.2  # from one neuron to the next below it
NARROW = 3.2  # from one column to the next, if one of each pair has at most two neurons
WIDE = 4.6  # and for a denser web
HEADROOM = 0.8  # from the highest neuron to the titles
THINNEST = 0.4  # the edge of a weight of 0, in points
THICKER = 3  # by how much, for the largest weight
LEGEND = ("b: bias      blue edge: positive weight", "orange, dashed: negative      width: size")


def check_model(model: object) -> None:
    """Refuse what is no model of this library's, with the cure for one of `micro.py`."""
    if not isinstance(model, Module):
        raise TypeError(
            f"expected a model such as tinygrad_xor.MLP, got {describe(model)}. For a network of "
            "micro.py, make twin = tinygrad_xor.MLP(nin, sizes), copy the weights with "
            "`for p, q in zip(twin.parameters(), model.parameters()): p.data = q.data`, "
            "and pass the twin"
        )


def draw_network(model: Module, x: Any = None) -> Picture:
    """Draw an `MLP`, `Layer`, `Neuron` or `Perceptron`, and with x each neuron's activation.

    A wide layer shows its first and last neurons. In SVG, hover over an edge for its weight.
    Everything counts from 0, as in the weights' labels: `L0.N2.w1` leads from x1 to N2 of L0.

    >>> "tanh" in draw_network(MLP(2, [2, 1]), [0, 1]).source
    True
    """
    check_model(model)
    layers: list[Any] = model.layers if isinstance(model, MLP) else [model]
    if not all(isinstance(layer, Layer | Neuron) for layer in layers):
        raise TypeError(
            f"draw_network takes an MLP, Layer, Neuron or Perceptron, got {describe(model)}: "
            "for any other model, use draw_dot(model(x))"
        )
    columns: list[list[Neuron]] = [layer.units() for layer in layers]
    sizes = [len(columns[0][0].w), *map(len, columns)]
    heights = list(map(_heights, sizes))
    outputs = [] if x is None else signals(model, layers, x)
    if outputs is None:
        raise ValueError("this model does more than call its layers: use draw_dot(model(x))")

    picture = Picture.blank(layout="neato", splines="line", outputorder="edgesfirst")
    picture.attr(label=lines(" ", *LEGEND), fontsize="11")
    picture.attr("node", shape="circle", style="filled", fontsize="11", width=str(2 * RADIUS))
    pitch = NARROW if max(map(min, pairwise(sizes))) <= 2 else WIDE
    top = max(column[0] for column in heights) + HEADROOM

    def write(text: str, across: float, up: float, **look: str) -> None:
        """Put text on a white patch, as a node that no edge joins."""
        look |= {"shape": "box", "penwidth": "0", "fillcolor": "white", "width": "0", "height": "0"}
        picture.node(f"t{len(picture.body)}", text, pos=_pin(across, up), margin=".07,.02", **look)

    def draw_column(c: int, title: str, labels: dict[int, list[str]], fill: str) -> None:
        across = c * pitch
        write(title, across, top, fontsize="13")
        left_out = sizes[c] - len(labels)
        if left_out:
            write(lines("...", f"{left_out:,} more"), across, 0)
        for i, (name, *bias) in labels.items():
            signal = f"= {number(outputs[c][i], DIGITS)}" if outputs else ""
            place = _pin(across, heights[c][i])
            label = lines(name, signal, *bias)
            picture.node(f"c{c}n{i}", label, pos=place, fillcolor=fill, fixedsize="true")

    draw_column(0, "input", {i: [f"x{i}"] for i in heights[0]}, FILLS["input"])
    for c, neurons in enumerate(columns):
        title = lines(
            f"L{c}" if isinstance(model, MLP) else "", visible(neurons[0].activation_name)
        )
        labels = {j: [f"N{j}", _bias(neurons[j])] for j in heights[c + 1]}
        draw_column(c + 1, title, labels, FILLS["output" if neurons is columns[-1] else "inner"])

    weights = {  # by the column that an edge leaves, its tail there, and its head in the next
        (c, i, j): number_of(column[j].w[i])
        for c, column in enumerate(columns)
        for j, i in product(heights[c + 1], heights[c])
    }
    largest = max(map(abs, weights.values())) or 1.0
    for (c, i, j), weight in weights.items():
        colour = VERMILION if weight < 0 else BLUE
        layer = f"L{c}." if isinstance(model, MLP) else ""
        picture.edge(
            f"c{c}n{i}:e",  # from the east side of one neuron to the west side of the next
            f"c{c + 1}n{j}:w",
            dir="none",
            color=colour,
            style="dashed" if weight < 0 else "solid",
            penwidth=f"{THINNEST + THICKER * abs(weight) / largest:.2f}",
            tooltip=f"{layer}N{j}.w{i} = {number(weight)}",
        )
        tails = heights[c]
        heads = heights[c + 1]
        if len(tails) * len(heads) <= MAX_NUMBERED_EDGES:
            along = _where_edges_are_apart(len(tails), len(heads))
            across = c * pitch + RADIUS + along * (pitch - 2 * RADIUS)
            up = (1 - along) * tails[i] + along * heads[j]
            write(number(weight, DIGITS), across, up, fontcolor=colour)
    return picture


def signals(model: Module, layers: Sequence[Any], x: Any) -> list[list[float]] | None:
    """Return x and each layer's outputs for it, or None if that is not how the model works."""
    row = entries(row_by_name(x, model.input_columns, "x"))
    found = [row]
    with mode(modules_in(model), training=False):  # as in `predict`
        for layer in layers:
            found.append(entries(layer(found[-1])))
        found.append(entries(model(row)))
    *by_layer, output = [list(map(number_of, values)) for values in found]
    return by_layer if by_layer[-1] == output else None


def _bias(neuron: Neuron) -> str:
    """Spell a neuron's bias. One that was made with `bias=False` has a plain 0, and shows none."""
    b = neuron.b
    return f"b {number(number_of(b), DIGITS)}" if isinstance(b, Value) or b else ""


def _where_edges_are_apart(tails: int, heads: int) -> float:
    """Return how far along the edges between two columns are evenly spaced, and none cross."""
    return tails / (tails + 1) if tails <= heads else 1 / (heads + 1)


def _heights(size: int) -> dict[int, float]:
    """Place the neurons to be drawn, by index. A wide layer leaves a gap in the middle."""
    half = MAX_PER_COLUMN // 2 - 1
    rows: list[int | None] = list(range(size))
    if size > MAX_PER_COLUMN:
        rows[half:-half] = [None]
    middle = (len(rows) - 1) / 2
    return {i: ROW * (middle - k) for k, i in enumerate(rows) if i is not None}


def _pin(across: float, up: float) -> str:
    """Spell a position that Graphviz must keep."""
    return f"{across:.3f},{up:.3f}!"
