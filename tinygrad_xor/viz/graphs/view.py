"""The part of a graph that a picture has room for."""

from collections import deque

from ...plumbing.settings import read_count
from .naming import Graph
from .nodes import Edge, Node

MAX_NODES = 150  # about where a picture stops being legible
EDGES_PER_NODE = 3  # the most on average, since the time for layout goes by the edges


class View:
    """The nodes and edges nearest the output, with ids that count along the forward pass."""

    def __init__(self, graph: Graph, max_nodes: int) -> None:
        max_nodes = read_count(max_nodes, "max_nodes")
        self.graph = graph
        self.output = graph.output
        self.cut: set[Node] = set()  # the nodes that lack some of their inputs

        shown = {self.output}
        edges: set[Edge] = set()
        queue = deque(shown)  # breadth first, so that what is nearest the output comes first
        while queue:
            node = queue.popleft()
            for position, source in enumerate(node.inputs):
                if not source.name:  # a constant, which stands only in the formula
                    continue
                is_new = source not in shown
                if len(shown) + is_new > max_nodes or len(edges) == EDGES_PER_NODE * max_nodes:
                    self.cut.add(node)
                    continue
                edges.add((node, position))
                if is_new:
                    shown.add(source)
                    queue.append(source)

        nodes = graph.nodes
        all_edges = [(node, i) for node in nodes for i, x in enumerate(node.inputs) if x.name]
        self.ids = {node: f"n{i}" for i, node in enumerate(nodes) if node in shown}
        self.edge_ids = {edge: f"e{i}" for i, edge in enumerate(all_edges) if edge in edges}
        self.left_out = ""
        if self.cut:
            self.left_out = (
                f"Left out, behind the dashed boxes: {len(nodes) - len(shown):,} of {len(nodes):,} "
                f"nodes, {len(all_edges) - len(edges):,} of {len(all_edges):,} edges. "
                "Raise max_nodes to see more."
            )
