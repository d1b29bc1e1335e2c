"""`draw_dot`: an expression's graph, with values on the nodes and local slopes on the edges."""

from collections.abc import Iterable
from math import isfinite
from typing import Any

from ...plumbing.floats import entries
from ...plumbing.settings import read_choice
from ..text import number
from .backward import Backward
from .formulas import formula
from .picture import BLUE, GREY, PALE_BLUE, PALE_GREY, PALE_ORANGE, VERMILION, Picture, lines
from .view import MAX_NODES, View

MAX_CURVED_DETOURS = 300  # columns skipped, over all edges; curving 5,000 takes Graphviz minutes
DIGITS = 4
ANSWERS = ("value", "grad", "slope")


def draw_dot(value: Any, *, show: Iterable[str] = ANSWERS, max_nodes: int = MAX_NODES) -> Picture:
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

    picture = Picture.blank(nodesep="0.3", ranksep="0.25")
    picture.attr("node", shape="box", margin="0.14,0.07")
    if _detours(view) > MAX_CURVED_DETOURS:
        picture.attr(splines="line", nslimit="0.1", size="100,100", outputorder="edgesfirst")
    if view.left_out:
        picture.attr(label=view.left_out, labelloc="t", labeljust="r")

    surprises = Backward(view.all_nodes).surprises() if "grad" in shown and view.output.grad else {}
    for node, name in view.ids.items():
        if node.is_plain:
            bare = {"shape": "plaintext", "fontcolor": GREY, "width": "0", "height": "0"}
            picture.node(name, number(node.data, DIGITS), margin="0.04", **bare)
            continue
        fill = PALE_BLUE if node.op is None else PALE_ORANGE if node is view.output else PALE_GREY
        style = "filled" + ",rounded" * bool(node.op) + ",dashed" * (node in view.cut)
        label = lines(
            formula(node),
            f"value {answer('value', node.data, node.op is None)}",
            f"grad {answer('grad', node.grad)}" if view.output.grad else "",
            surprises.get(node, ""),
        )
        picture.node(name, label, id=name, style=style, fillcolor=fill)

    for (node, position), name in view.edge_ids.items():
        source, slope = node.inputs[position], node.slopes[position]
        look = {"label": f" {answer('slope', slope)} ", "fontcolor": BLUE}
        if source.is_plain:
            look = {"style": "dashed"}
        elif "slope" in shown and not isfinite(slope):
            look = {"color": VERMILION, "fontcolor": VERMILION, "penwidth": "2"}
            look["label"] = " infinite or\\n undefined "
        picture.edge(view.ids[source], view.ids[node], id=name, **look)
    return picture


def _detours(view: View) -> int:
    """Count the columns that edges must skip, if each node stands as far right as it can."""
    column = dict.fromkeys(view.ids, 0)
    edges = [(node, node.inputs[i]) for node, i in view.edge_ids]
    for node, source in reversed(edges):
        column[source] = max(column[source], column[node] + 1)
    return sum(column[source] - column[node] - 1 for node, source in edges)
