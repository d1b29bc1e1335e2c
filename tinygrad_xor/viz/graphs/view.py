"""The part of a graph that a picture has room for."""

from typing import Any

from ...plumbing.settings import read_count
from .nodes import Node, read_graph
from .naming import name_nodes

MAX_NODES = 150  # about where a picture stops being legible
EDGES_PER_NODE = 3  # the most on average, since the time for layout goes by the edges

Edge = tuple[Node, int]  # a node, and the position of one of its inputs


class View:
    """The nodes and edges nearest the output, with ids that count along the forward pass.

    On the page, nodes are named by their role, and a plain number is drawn only if it has one.
    """

    def __init__(self, output: Any, max_nodes: int, is_page: bool = False) -> None:
        max_nodes = read_count(max_nodes, "max_nodes")
        self.all_nodes = list(read_graph(output).values())
        self.output, self.units = self.all_nodes[-1], name_nodes(self.all_nodes, by_role=is_page)
        inputs = {
            node: {i: x for i, x in enumerate(node.inputs) if x.name or not is_page}
            for node in self.all_nodes
        }
        queue, shown = [self.output], {self.output}
        edges: set[Edge] = set()
        self.cut: set[Node] = set()  # the nodes that lack some of their inputs
        for node in queue:  # breadth first, so that what is nearest the output comes first
            for position, source in inputs.get(node, {}).items():
                is_new = source not in shown
                if len(shown) + is_new > max_nodes or len(edges) == EDGES_PER_NODE * max_nodes:
                    self.cut.add(node)
                    continue
                edges.add((node, position))
                if is_new:
                    shown.add(source)
                    queue.append(source)

        every = dict.fromkeys(x for node in inputs for x in [*inputs[node].values(), node])
        self.ids = {node: f"n{i}" for i, node in enumerate(x for x in every if x in shown)}
        self.edge_ids = {
            (node, i): f"{name}e{i}"
            for node, name in self.ids.items()
            for i in inputs.get(node, {})
            if (node, i) in edges
        }
        self.left_out = ""
        if self.cut:
            all_edges = sum(map(len, inputs.values()))
            self.left_out = (
                f"Left out, behind the dashed boxes: {len(every) - len(shown):,} of "
                f"{len(every):,} nodes, {all_edges - len(edges):,} of {all_edges:,} edges. "
                "Raise max_nodes to see more."
            )
