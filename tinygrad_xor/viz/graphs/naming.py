"""The one naming of a graph's nodes, which `explain`, `draw_dot` and `walkthrough` all use.

A node's name is the first of these that it has:

1. The user's label.
2. Its part in a network: `x0`, `L0.N2.sum`, `L0.N2.out` or `target`, with `[3]` for row 3.
3. The next free one of x1, x2, ... for a leaf, or of v1, v2, ... for any other node.

A constant, such as the 2 of `x * 2`, has no name, and stands in formulas as its number.
"""

from collections import Counter

from .formulas import target_class
from .neurons import Unit, find_targets, find_units, find_weights
from .nodes import Node
from .reading import Original, read_graph


class Graph:
    """A named copy of the graph that made `output`. Each of its `nodes` comes after its inputs.

    A constant is not among them. It is found only in the `inputs` of the node that uses it.
    """

    def __init__(self, output: Original) -> None:
        self.copies = read_graph(output)  # by the `id` of the original
        self.output = self.copies[id(output)]
        values = list(self.copies.values())
        self.units = find_units(values)
        for node in values:
            if node.op:
                node.role = "output" if node is self.output else "inner"
        for weight in find_weights(values):
            weight.role = "weight"
        _name_and_merge_inputs(self.units)
        _name_neurons(self.units)
        _name_targets(find_targets(values, self.units), values)

        in_order = dict.fromkeys(x for node in values for x in [*node.inputs, node])
        self.nodes = [x for x in in_order if x.role != "constant"]
        _give_each_a_distinct_name(self.nodes)


def _name_and_merge_inputs(units: list[Unit]) -> None:
    """Name the leaves that neurons read. A plain number gets one node for all of those neurons."""
    shared: dict[tuple[str, float], Node] = {}
    for unit in units:
        inputs = unit.total.inputs
        for i, position in enumerate(unit.input_positions):
            x = inputs[position]
            if not x.op:
                x.name = x.name or f"x{i}{unit.suffix}"  # from 0, as its weights are
            if x.is_plain:
                x.role = "input"
                inputs[position] = shared.setdefault((x.name, x.data), x)


def _name_neurons(units: list[Unit]) -> None:
    """Name each neuron's sum and its output."""
    for unit in units:
        unit.total.name = unit.total.name or f"{unit.name}.sum{unit.suffix}"
        unit.out.name = unit.out.name or f"{unit.name}.out{unit.suffix}"
        unit.total.occasion = unit.occasion


def _name_targets(targets: list[Node], nodes: list[Node]) -> None:
    """Name the targets, and say which class one stands for."""
    for i, target in enumerate(targets):
        target.role = "target"
        target.name = target.name or (f"target[{i}]" if len(targets) > 1 else "target")
    for node in nodes:
        right_class = target_class(node)
        if right_class is not None:
            node.inputs[len(node.inputs) // 2 + right_class].meaning = f"class {right_class}"


def _give_each_a_distinct_name(nodes: list[Node]) -> None:
    """Number the nodes that have no name yet. A second `w` becomes `w#2`."""
    taken = {""}
    last_number = Counter[str]()
    labels_first = sorted(nodes, key=lambda node: (not node.label, not node.name))
    for node in labels_first:
        if node.name:
            stem = f"{node.name}#"
            last_number.setdefault(stem, 1)  # the first of that name goes without its number
        else:
            stem = "v" if node.op else "x"
        while node.name in taken:
            last_number[stem] += 1
            node.name = f"{stem}{last_number[stem]}"
        taken.add(node.name)
