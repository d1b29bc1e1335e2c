"""The part of a graph that a picture has room for."""

from ...engine import Value, topological_order
from ...plumbing.settings import read_count
from .names import Names, check_value
from .roles import Use

MAX_NODES = 150  # about where a picture stops being legible
EDGES_PER_NODE = 3  # the most on average, since the time for layout goes by the edges


class View:
    """The nodes and edges nearest the output, with ids that count along the forward pass.

    On the page, nodes are named by their role, and a plain number is neither node nor edge.
    """

    def __init__(self, output: Value, max_nodes: int, is_page: bool = False) -> None:
        check_value(output)
        max_nodes = read_count(max_nodes, "max_nodes")
        self.output, self.all_nodes = output, topological_order(output)
        self.names = Names(self.all_nodes, by_role=is_page)

        def inputs(node: Value) -> list[tuple[int, Value | None]]:
            return [(i, v) for i, v in enumerate(node.sources) if v is not None or not is_page]

        queue, shown, size = [output], {output}, 1
        edges: set[Use] = set()
        self.cut: set[Value] = set()  # the nodes that lack some of their inputs
        for node in queue:  # breadth first, so that what is nearest the output comes first
            for position, source in inputs(node):
                is_new = source not in shown
                if size + is_new > max_nodes or len(edges) == EDGES_PER_NODE * max_nodes:
                    self.cut.add(node)
                    continue
                edges.add((node, position))
                size += is_new
                if is_new and source is not None:
                    shown.add(source)
                    queue.append(source)

        nodes = [node for node in self.all_nodes if node in shown]
        self.node_ids = {node: f"n{i}" for i, node in enumerate(nodes)}
        self.edge_ids = {
            (node, position): f"{self.node_ids[node]}e{position}"
            for node in nodes
            for position, _ in inputs(node)
            if (node, position) in edges
        }
        self.plain_ids = self._name_plain_numbers()
        self.left_out = ""
        if self.cut:
            all_edges = sum(len(inputs(node)) for node in self.all_nodes)
            self.left_out = (
                f"Left out, behind the dashed boxes: {len(self.all_nodes) - len(nodes):,} of "
                f"{len(self.all_nodes):,} nodes, {all_edges - len(edges):,} of {all_edges:,} "
                "edges. Raise max_nodes to see more."
            )

    def _name_plain_numbers(self) -> dict[Use, str]:
        """Give ids to the inputs and targets. The neurons that read one input share its id."""
        ids: dict[tuple[str, float], str] = {}
        return {
            (node, i): ids.setdefault((name, node.numbers[i]), f"p{len(ids)}")
            for (node, i), name in self.names.plain.items()
        }

    def shows_plain(self, node: Value, position: int) -> bool:
        """Say whether a plain number is drawn. In a neuron that is cut, it goes with its weight."""
        weight = node, position - len(node.numbers) // 2
        is_kept = node in self.node_ids and (node not in self.cut or weight in self.edge_ids)
        return is_kept and (node, position) in self.plain_ids
