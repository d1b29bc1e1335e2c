"""`draw_dot`: an expression's graph, with values on the nodes and local slopes on the edges."""

from collections.abc import Iterable
from math import isfinite

from ...engine import Value
from ...plumbing.floats import entries
from ...plumbing.settings import read_choice
from .names import number
from .picture import (
    BLUE,
    GREY,
    PALE_BLUE,
    PALE_GREY,
    PALE_ORANGE,
    VERMILION,
    Picture,
    blank_picture,
    lines,
)
from .view import MAX_NODES, View

MAX_CURVED_DETOURS = 300  # columns skipped, over all edges; curving 5,000 takes Graphviz minutes
DIGITS = 4
ANSWERS = ("value", "grad", "slope")


def draw_dot(value: Value, *, show: Iterable[str] = ANSWERS, max_nodes: int = MAX_NODES) -> Picture:
    """Draw the graph that made `value`, or the `max_nodes` nodes nearest to it.

    Gradients show once `backward()` has run. The number on an edge is its local slope. For a quiz,
    leave some of "value", "grad" and "slope" out of `show`: each becomes a question mark. Leaves
    always show their values, or there would be nothing to start from.

    >>> x = Value(3, label="x")
    >>> "value ?" in draw_dot(x * x, show=["slope"]).source
    True
    """
    wanted = show if isinstance(show, set | frozenset) else entries(show)
    shown = {read_choice(part, "part to show", {a: a for a in ANSWERS}) for part in wanted}
    view = View(value, max_nodes)

    def answer(part: str, x: float, is_given: bool = False) -> str:
        return number(x, DIGITS) if part in shown or is_given else "?"

    picture = blank_picture(nodesep="0.3", ranksep="0.25")
    picture.attr("node", shape="box", margin="0.14,0.07")
    if _detours(view) > MAX_CURVED_DETOURS:
        picture.attr(splines="line", nslimit="0.1", size="100,100", outputorder="edgesfirst")
    if view.left_out:
        picture.attr(label=view.left_out, labelloc="t", labeljust="r")

    for node, name in view.node_ids.items():
        fill = PALE_BLUE if node.op is None else PALE_ORANGE if node is value else PALE_GREY
        style = "filled" + ",rounded" * bool(node.op) + ",dashed" * (node in view.cut)
        label = lines(
            view.names.formula(node),
            f"value {answer('value', view.names.data[node], node.op is None)}",
            f"grad {answer('grad', node.grad)}" if value.grad else "",
        )
        picture.node(name, label, id=name, style=style, fillcolor=fill)

    for (node, position), name in view.edge_ids.items():
        sources, numbers, slopes = node.sources, node.numbers, node.slopes
        source, slope, head = sources[position], slopes[position], view.node_ids[node]
        if source not in view.node_ids:  # a plain number
            constant = {"shape": "plaintext", "fontcolor": GREY, "width": "0", "height": "0"}
            picture.node(f"{name}c", number(numbers[position], DIGITS), margin="0.04", **constant)
            picture.edge(f"{name}c", head, id=name, style="dashed")
        elif "slope" in shown and not isfinite(slope):
            alarm = {"color": VERMILION, "fontcolor": VERMILION, "penwidth": "2"}
            label = " infinite or\\n undefined "
            picture.edge(view.node_ids[source], head, label, id=name, **alarm)
        else:
            label = f" {answer('slope', slope)} "
            picture.edge(view.node_ids[source], head, label, id=name, fontcolor=BLUE)
    return picture


def _detours(view: View) -> int:
    """Count the columns that edges must skip, if each node stands as far right as it can."""
    column = dict.fromkeys(view.node_ids, 0)
    edges = [(node, node.sources[i]) for node, i in view.edge_ids]
    edges = [(node, source) for node, source in edges if source in column]
    for node, source in reversed(edges):
        column[source] = max(column[source], column[node] + 1)
    return sum(column[source] - column[node] - 1 for node, source in edges)
