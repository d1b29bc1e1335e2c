"""`draw_network`: neurons in columns, with each weight's sign and size on its edge.

Every position is pinned, since Graphviz's own layout would reorder the neurons of a layer.
"""

from itertools import pairwise, product
from typing import Any

from ...engine import Value, number_of
from ...nn.layers import MLP, Layer, Neuron
from ...nn.module import Module
from ...plumbing.floats import describe, entries
from ...train.frames import row_by_name
from ..text import number, visible
from .picture import BLUE, PALE_BLUE, PALE_GREY, PALE_ORANGE, VERMILION, Picture, lines

MAX_PER_COLUMN = 10
MAX_NUMBERED_EDGES = 15  # between two columns; more numbers would hide the edges
RADIUS, ROW = 0.48, 1.2  # inches
LEGEND = ("b: bias      blue edge: positive weight", "orange, dashed: negative      width: size")


def draw_network(model: Module, x: Any = None) -> Picture:
    """Draw an `MLP`, `Layer`, `Neuron` or `Perceptron`, and with x each neuron's activation.

    A wide layer shows its first and last neurons. In SVG, hover over an edge for its weight.
    Everything counts from 0, as in the weights' labels: `L0.N2.w1` leads from x1 to N2 of L0.

    >>> "tanh" in draw_network(MLP(2, [2, 1]), [0, 1]).source
    True
    """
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
    pitch = 3.2 if max(map(min, pairwise(sizes))) <= 2 else 4.6  # a denser web needs more room
    top = max(column[0] for column in heights) + 0.8

    def write(text: str, across: float, up: float, **look: str) -> None:
        look |= {"shape": "box", "penwidth": "0", "fillcolor": "white", "width": "0", "height": "0"}
        picture.node(f"t{len(picture.body)}", text, pos=_pin(across, up), margin=".07,.02", **look)

    for c, size in enumerate(sizes):
        heading = visible(columns[c - 1][0].activation_name) if c else "input"
        title = lines(f"L{c - 1}" if c and isinstance(model, MLP) else "", heading)
        write(title, c * pitch, top, fontsize="13")
        if hidden := size - len(heights[c]):
            write(lines("...", f"{hidden:,} more"), c * pitch, 0)
        fill = PALE_ORANGE if c == len(columns) else PALE_GREY if c else PALE_BLUE
        for i, height in heights[c].items():
            signal = f"= {number(outputs[c][i], 4)}" if outputs else ""
            b = columns[c - 1][i].b if c else 0.0
            bias = f"b {number(number_of(b), 4)}" if isinstance(b, Value) or b else ""
            label, pos = lines(f"N{i}" if c else f"x{i}", signal, bias), _pin(c * pitch, height)
            picture.node(f"c{c}n{i}", label, pos=pos, fillcolor=fill, fixedsize="true")

    weights = {
        (c, i, j): number_of(column[j].w[i])
        for c, column in enumerate(columns)
        for j, i in product(heights[c + 1], heights[c])
    }
    largest = max(map(abs, weights.values())) or 1.0
    for (c, i, j), weight in weights.items():
        colour, style = (VERMILION, "dashed") if weight < 0 else (BLUE, "solid")
        look = {"color": colour, "penwidth": f"{0.4 + 3 * abs(weight) / largest:.2f}"}
        tip = f"{f'L{c}.' * isinstance(model, MLP)}N{j}.w{i} = {number(weight)}"
        picture.edge(f"c{c}n{i}:e", f"c{c + 1}n{j}:w", dir="none", style=style, tooltip=tip, **look)
        tails, heads = len(heights[c]), len(heights[c + 1])
        if tails * heads <= MAX_NUMBERED_EDGES:
            # This far along, the edges between the two columns are evenly spaced, and none cross.
            along = tails / (tails + 1) if tails <= heads else 1 / (heads + 1)
            across = c * pitch + RADIUS + along * (pitch - 2 * RADIUS)
            up = (1 - along) * heights[c][i] + along * heights[c + 1][j]
            write(number(weight, 4), across, up, fontcolor=colour)
    return picture


def signals(model: Module, layers: list[Any], x: Any) -> list[list[float]] | None:
    """Return x and each layer's outputs for it, or None if that is not how the model works."""
    found = [entries(row_by_name(x, model.input_columns, "x"))]
    for layer in layers:
        found.append(entries(layer(found[-1])))
    *numbers, output = [list(map(number_of, row)) for row in [*found, entries(model(found[0]))]]
    return numbers if numbers[-1] == output else None


def _heights(size: int) -> dict[int, float]:
    """Place the neurons to be drawn, by index. A wide layer leaves a gap in the middle."""
    half = MAX_PER_COLUMN // 2 - 1
    rows: list[int | None] = list(range(size))
    if size > MAX_PER_COLUMN:
        rows[half:-half] = [None]
    return {i: ROW * ((len(rows) - 1) / 2 - k) for k, i in enumerate(rows) if i is not None}


def _pin(across: float, up: float) -> str:
    return f"{across:.3f},{up:.3f}!"
