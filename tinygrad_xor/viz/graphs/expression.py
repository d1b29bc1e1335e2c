"""`draw_dot`: an expression's graph, with values on the nodes and local slopes on the edges."""

import re
from collections import Counter
from collections.abc import Iterable
from math import isfinite

from ...plumbing.floats import entries
from ...plumbing.settings import read_choice
from ..text import number
from .backward import Backward
from .formulas import MANY, formula
from .naming import Graph
from .nodes import Node
from .picture import BLUE, FILLS, VERMILION, Picture, lines
from .reading import Original
from .view import MAX_NODES, View

ANSWERS = ("value", "grad", "slope")
DIGITS = 4
MAX_LINE = 20  # letters; a longer formula gets a line for each term
MAX_COLUMNS = 6  # that can be read across a sheet of paper; a longer chain runs down it
MAX_CURVED_DETOURS = 300  # columns skipped, over all edges; curving 5,000 takes Graphviz minutes
LEGEND = "The blue number on an arrow from A to B is the local slope dB/dA."

_BREAKS = re.compile(" (?=[=+] )|(?<=,) ")


def draw_dot(
    value: Original, *, show: Iterable[str] = ANSWERS, max_nodes: int = MAX_NODES
) -> Picture:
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
    graph = Graph(value)
    view = View(graph, max_nodes)
    has_grads = bool(graph.output.grad)
    surprises = Backward(graph.nodes).surprises() if has_grads and "grad" in shown else {}
    picture = _blank_picture(view)

    def answer(part: str, x: float) -> str:
        return number(x, DIGITS) if part in shown else "?"

    for node, key in view.ids.items():
        data = answer("value", node.data) if node.op else number(node.data, DIGITS)
        label = lines(
            *_formula_in_lines(node),
            node.meaning or f"value {data}",
            f"grad {answer('grad', node.grad)}" if has_grads and not node.is_plain else "",
            surprises.get(node, ""),
        )
        style = "filled,rounded" if node.op else "filled"
        if node in view.cut:
            style += ",dashed"
        picture.node(key, label, id=key, style=style, fillcolor=FILLS[node.role])

    for (node, position), key in view.edge_ids.items():
        source = node.inputs[position]
        slope = node.slopes[position]
        if source.is_plain:
            look = {"style": "dashed"}
        elif "slope" in shown and not isfinite(slope):
            look = {"color": VERMILION, "fontcolor": VERMILION, "penwidth": "2"}
            look["label"] = " infinite or\\n undefined "
        else:
            look = {"label": f" {answer('slope', slope)} ", "fontcolor": BLUE}
        picture.edge(view.ids[source], view.ids[node], id=key, **look)
    return picture


def _formula_in_lines(node: Node) -> list[str]:
    """Break a long formula before its `=` and each `+`, and after each comma.

    It is spelled in full, since it is the only place where its constants show.
    """
    text = formula(node, MANY)
    return _BREAKS.split(text) if node.op and len(text) > MAX_LINE else [text]


def _blank_picture(view: View) -> Picture:
    """Start a picture with a legend, and with a layout that suits the graph's shape."""
    column = dict.fromkeys(view.ids, 0)  # from the right, with each node as far right as it can be
    edges = [(node, node.inputs[position]) for node, position in view.edge_ids]
    for node, source in reversed(edges):
        column[source] = max(column[source], column[node] + 1)
    detours = sum(column[source] - column[node] - 1 for node, source in edges)
    heights = Counter(column.values())
    is_a_long_chain = len(heights) > max(MAX_COLUMNS, *heights.values())

    picture = Picture.blank(
        rankdir="TB" if is_a_long_chain else "LR", nodesep="0.3", ranksep="0.25"
    )
    picture.attr(label=lines(" ", LEGEND, view.left_out), fontsize="11")
    picture.attr("node", shape="box", margin="0.14,0.07")
    if detours > MAX_CURVED_DETOURS:
        picture.attr(splines="line", nslimit="0.1", size="100,100", outputorder="edgesfirst")
    return picture
