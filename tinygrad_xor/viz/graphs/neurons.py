"""Finding the parts of a network in a graph: its neurons, its weights and its targets.

A graph does not know the model that made it. But a neuron's sum is a `dot` of leaves that are
labelled `L0.N2.w0`, `L0.N2.w1`, ..., and that is enough to tell. Nothing here changes a node.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from ...ops import DOT, POW, SUB
from .nodes import Node, neuron_name

_WEIGHT_OR_BIAS = re.compile(r"(?P<owner>.*\.)?(?P<letter>[wb])\d*")
_LOSSES_ON_CLASSES = ("bce", "bce_with_logits", "cross_entropy")


class Unit(NamedTuple):
    """One call of one neuron. Without an activation, `out` is `total`."""

    name: str
    total: Node
    out: Node
    suffix: str  # tells several calls of the neuron apart in names, such as "[3]"
    occasion: str  # and in words, such as "row 3"

    @property
    def layer(self) -> str:
        """The `L0` of `L0.N2`."""
        return self.name.rpartition(".")[0]

    @property
    def layer_title(self) -> str:
        """Such as `L0, row 3`."""
        return ", ".join(filter(None, [self.layer, self.occasion]))

    @property
    def input_positions(self) -> range:
        """The places of the inputs in the sum: after the weights, and before the bias."""
        width = len(self.total.inputs) // 2
        return range(width, 2 * width)


def find_units(nodes: list[Node]) -> list[Unit]:
    """List each call of each neuron."""
    users = defaultdict(list)
    depth: dict[Node, int] = defaultdict(int)  # the most operations between a node and a leaf
    calls = defaultdict(list)  # the sums of each neuron, which is known by its first weight
    for node in nodes:
        for source in node.inputs:
            users[source].append(node)
            depth[node] = max(depth[node], depth[source] + 1)
        name = _name_of_the_neuron(node)
        if name:
            calls[name, node.inputs[0]].append(node)

    units = []
    for (name, _), totals in calls.items():
        # The rows of a batch run side by side. A layer that reads its own result gets deeper.
        word = "row" if depth[totals[0]] == depth[totals[-1]] else "call"
        for i, total in enumerate(totals):
            after = users[total]
            has_activation = len(after) == 1 and len(after[0].inputs) == 1
            # The graph of a derivative may hold the activation's slope, and not its value.
            is_slope = has_activation and str(after[0].op).endswith("_slope")
            out = after[0] if has_activation and not is_slope else total
            if len(totals) == 1:
                units.append(Unit(name, total, out, "", ""))
            else:
                units.append(Unit(name, total, out, f"[{i}]", f"{word} {i}"))
    return units


def _name_of_the_neuron(total: Node) -> str:
    """Return the name of the neuron whose sum this is, or "" if it is none."""
    # This goes by name, since a sum whose weights have moved since has a stand-in for `DOT`.
    if str(total.op) != DOT.name:
        return ""
    weights = total.inputs[: len(total.inputs) // 2]
    bias = total.inputs[-1]
    has_bias = bias.is_plain or bias.label.endswith("b")  # `bias=False` gives a plain 0
    if not has_bias or any(x.op for x in [*weights, bias]):
        return ""
    return neuron_name([w.label for w in weights])


def find_weights(nodes: list[Node]) -> list[Node]:
    """List the leaves labelled like `w`, `w1` or `L0.N2.b`. A `b` with no `w` is no bias."""
    by_owner = defaultdict(list)
    owners_of_a_w = set()
    for node in nodes:
        match = _WEIGHT_OR_BIAS.fullmatch(node.label)
        if match and not node.op:
            by_owner[match["owner"]].append(node)
            if match["letter"] == "w":
                owners_of_a_w.add(match["owner"])
    return [node for owner in owners_of_a_w for node in by_owner[owner]]


def find_targets(nodes: list[Node], units: list[Unit]) -> list[Node]:
    """List the given numbers that a loss compares with a prediction.

    A difference alone is no loss: the 1 of a gate, `1 - neuron(x)`, is just a number.
    """
    predictions = {unit.out for unit in units}
    targets = []
    for node in nodes:
        if str(node.op) in _LOSSES_ON_CLASSES:
            second_half = node.inputs[len(node.inputs) // 2 :]
            # Of a list with a 1 for the right class, the zeros are left out.
            targets += [x for x in second_half if x.data or len(second_half) == 1]
        elif node.op is POW and node.numbers[1] == 2:
            error = node.inputs[0]
            if error.op is SUB and predictions.intersection(error.inputs):
                targets += error.inputs
    return [x for x in dict.fromkeys(targets) if x.role in ("input", "constant")]
