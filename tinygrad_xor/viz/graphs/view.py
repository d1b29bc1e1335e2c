"""The part of a graph that a picture has room for."""

from collections import deque

from ...plumbing.settings import read_count
from .naming import Graph
from .nodes import Edge, Node

MAX_NODES = 150  # about where a picture stops being legible
EDGES_PER_NODE = 3  # the most on average, since the time for layout goes by the edges


class View:
    """The nodes and edges nearest the output, with ids that count along the forward pass.

    Without `constants`, those are not drawn, and stand only in the formulas.
    """

    def __init__(self, graph: Graph, max_nodes: int, *, constants: bool) -> None:
        max_nodes = read_count(max_nodes, "max_nodes")
        self.graph = graph
        self.output = graph.output
        self.cut: set[Node] = set()  # the nodes that lack some of their inputs
        positions = {
            node: [i for i, x in enumerate(node.inputs) if x.name or constants]
            for node in graph.nodes
            if node.name or constants
        }

        shown = {self.output}
        edges: set[Edge] = set()
        queue = deque(shown)  # breadth first, so that what is nearest the output comes first
        while queue:
            node = queue.popleft()
            for position in positions[node]:
                source = node.inputs[position]
                is_new = source not in shown
                if len(shown) + is_new > max_nodes or len(edges) == EDGES_PER_NODE * max_nodes:
                    self.cut.add(node)
                    continue
                edges.add((node, position))
                if is_new:
                    shown.add(source)
                    queue.append(source)

        in_order = [node for node in graph.nodes if node in shown]
        self.ids = {node: f"n{i}" for i, node in enumerate(in_order)}
        self.edge_ids = {
            (node, i): f"{key}e{i}"
            for node, key in self.ids.items()
            for i in positions[node]
            if (node, i) in edges
        }
        self.left_out = ""
        if self.cut:
            all_nodes = len(positions)
            all_edges = sum(map(len, positions.values()))
            self.left_out = (
                f"Left out, behind the dashed boxes: {all_nodes - len(shown):,} of "
                f"{all_nodes:,} nodes, {all_edges - len(edges):,} of {all_edges:,} edges. "
                "Raise max_nodes to see more."
            )

    def kind(self, node: Node) -> str:
        """Say what a node is, which decides its colour."""
        if not node.op:
            return node.role
        return "output" if node is self.output else "inner"
