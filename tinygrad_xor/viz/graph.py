"""`draw_dot`: an expression's graph, with values on the nodes and local slopes on the edges."""

from collections.abc import Callable
from math import isfinite

from ..engine import Value, topological_order
from ..nn.data import read_count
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
from .text import Names, check_value, number

MAX_NODES = 150  # about where a picture stops being legible
EDGES_PER_NODE = 3  # the most on average, since the time for layout goes by the edges
MAX_CURVED_DETOURS = 300  # columns skipped, over all edges; curving 5,000 takes Graphviz minutes
DIGITS = 4


def draw_dot(value: Value, *, max_nodes: int = MAX_NODES) -> Picture:
    """Draw the graph that made `value`, or the `max_nodes` nodes nearest to it.

    Gradients show once `backward()` has run. The number on an edge is its local derivative.

    >>> x = Value(3, label="x")
    >>> draw_dot(x * x).source.count("->")
    2
    """
    view = View(value, max_nodes)

    def caption(node: Value) -> list[str]:
        gradient = [f"grad {number(node.grad, DIGITS)}"] if value.grad else []
        return [f"value {number(view.names.data[node], DIGITS)}", *gradient]

    return view.draw(caption)


class View:
    """The part of a graph that a picture shows. Ids count in the order of the forward pass."""

    def __init__(self, output: Value, max_nodes: int) -> None:
        check_value(output)
        max_nodes = read_count(max_nodes, "max_nodes")
        self.output, self.all_nodes = output, topological_order(output)
        self.names = Names(self.all_nodes)

        queue, shown, size = [output], {output}, 1
        edges: set[tuple[Value, int]] = set()
        for node in queue:  # breadth first, so that what is nearest the output comes first
            for position, operand in enumerate(node.inputs):
                is_new = operand not in shown
                if size + is_new <= max_nodes and len(edges) < EDGES_PER_NODE * max_nodes:
                    edges.add((node, position))
                    size += is_new
                    if is_new and isinstance(operand, Value):
                        shown.add(operand)
                        queue.append(operand)

        nodes = [node for node in self.all_nodes if node in shown]
        self.node_ids = {node: f"n{i}" for i, node in enumerate(nodes)}
        self.edge_ids = {
            (node, position): f"{self.node_ids[node]}e{position}"
            for node in nodes
            for position in range(len(node.inputs))
            if (node, position) in edges
        }
        self.left_out = ""
        if len(edges) < (all_edges := sum(len(node.inputs) for node in self.all_nodes)):
            self.left_out = (
                f"Left out, behind the dashed boxes: {len(self.all_nodes) - len(nodes):,} of "
                f"{len(self.all_nodes):,} nodes, {all_edges - len(edges):,} of {all_edges:,} "
                "edges. Raise max_nodes to see more."
            )

    def draw(self, caption: Callable[[Value], list[str]]) -> Picture:
        """Draw each node as a box with its formula, and beneath that its `caption`."""
        picture = blank_picture(nodesep="0.3", ranksep="0.25")
        picture.attr("node", shape="box", margin="0.14,0.07")
        if self._detours() > MAX_CURVED_DETOURS:
            picture.attr(splines="line", nslimit="0.1", size="100,100", outputorder="edgesfirst")
        if self.left_out:
            picture.attr(label=self.left_out, labelloc="t", labeljust="r")
        for node, name in self.node_ids.items():
            fill = (
                PALE_BLUE if node.op is None else PALE_ORANGE if node is self.output else PALE_GREY
            )
            is_whole = all((node, i) in self.edge_ids for i in range(len(node.inputs)))
            style = "filled" + ",rounded" * bool(node.op) + ",dashed" * (not is_whole)
            label = lines(self.names.formula(node), *caption(node))
            picture.node(name, label, id=name, style=style, fillcolor=fill)
        slopes = {node: node.slopes for node in self.node_ids}
        for (node, position), name in self.edge_ids.items():
            operand, head = node.inputs[position], self.node_ids[node]
            if not isinstance(operand, Value):
                constant = {"shape": "plaintext", "fontcolor": GREY, "width": "0", "height": "0"}
                picture.node(f"{name}c", number(operand, DIGITS), margin="0.04", **constant)
                picture.edge(f"{name}c", head, id=name, style="dashed")
            elif not isfinite(slope := slopes[node][position]):
                alarm = {"color": VERMILION, "fontcolor": VERMILION, "penwidth": "2"}
                picture.edge(
                    self.node_ids[operand], head, " infinite or\\n undefined ", id=name, **alarm
                )
            else:
                label = f" {number(slope, DIGITS)} "
                picture.edge(self.node_ids[operand], head, label, id=name, fontcolor=BLUE)
        return picture

    def _detours(self) -> int:
        """Count the columns that edges must skip, if each node stands as far right as it can."""
        column: dict[Value | float, int] = dict.fromkeys(self.node_ids, 0)
        edges = [(node, node.inputs[i]) for node, i in self.edge_ids if node.inputs[i] in column]
        for node, operand in reversed(edges):
            column[operand] = max(column[operand], column[node] + 1)
        return sum(column[operand] - column[node] - 1 for node, operand in edges)
