"""Naming the nodes, and finding the parts of a network among them: neurons, weights and targets.

A graph does not know the model that made it. But a neuron's sum is a `dot` of leaves that are
labelled `L0.N2.w0`, `L0.N2.w1`, ..., and that is enough to tell.
"""

import re
from collections import Counter, defaultdict
from itertools import count
from typing import NamedTuple

from ... import ops
from .formulas import target_class
from .nodes import Node

_WEIGHT = re.compile(r"(?P<owner>.*\.)?(?P<letter>[wb])\d*")


class Unit(NamedTuple):
    """One call of one neuron. Without an activation, `out` is `total`."""

    name: str
    row: int | None  # which call this is, if there are several
    total: Node
    out: Node

    def tag(self, name: str) -> str:
        """Tell a name apart from its namesakes in the other rows."""
        return name if self.row is None else f"{name}[{self.row}]"

    def input_positions(self) -> range:
        """Return the places of the inputs in the sum: after the weights, and before the bias."""
        width = len(self.total.inputs) // 2
        return range(width, 2 * width)


def name_nodes(nodes: list[Node], by_role: bool = False) -> list[Unit]:
    """Give each node a distinct name, and return the calls of neurons.

    The name is its label, or else x1, x2, ... for leaves and v1, v2, ... for the others. A neuron's
    inputs count from x0, as its weights do. With `by_role`, neurons and targets are named too, and
    so are the plain numbers that are inputs or targets.
    """
    users = defaultdict(list)
    for node in nodes:
        for source in node.inputs:
            users[source].append(node)
    units = _find_units(nodes, users)
    shared: dict[tuple[str, float], Node] = {}  # the neurons that read one float share its node
    for unit in units:
        for i, position in enumerate(unit.input_positions()):
            x, name = unit.total.inputs[position], unit.tag(f"x{i}")
            if x.is_plain and by_role:
                x = unit.total.inputs[position] = shared.setdefault((name, x.data), x)
            if not (x.name or x.op) and (by_role or not x.is_plain):
                x.name = name
        if by_role:
            unit.total.name = unit.total.name or unit.tag(f"{unit.name}.sum")
            unit.out.name = unit.out.name or unit.tag(f"{unit.name}.out")
    if by_role:
        _mark_weights(nodes)
        targets = _find_targets(nodes, users, {unit.out for unit in units})
        for i, target in enumerate(targets):
            target.role = "target"
            target.name = target.name or (f"target[{i}]" if len(targets) > 1 else "target")
    _make_distinct([*shared.values(), *nodes])
    return units


def _make_distinct(nodes: list[Node]) -> None:
    labels, used = {node.name for node in nodes}, {""}
    serials: dict[str, count[int]] = {}
    for node in nodes:
        label = node.name
        stem = f"{label}#" if label else "v" if node.op else "x"
        while node.name in used or (node.name != label and node.name in labels):
            node.name = f"{stem}{next(serials.setdefault(stem, count(2 if label else 1)))}"
        used.add(node.name)


def _mark_weights(nodes: list[Node]) -> None:
    """Mark the leaves labelled like `w`, `w1` or `L0.N2.b`. A `b` with no `w` is no bias."""
    matches = {x: match for x in nodes if not x.op and (match := _WEIGHT.fullmatch(x.name))}
    owners = {match["owner"] for match in matches.values() if match["letter"] == "w"}
    for node, match in matches.items():
        if match["owner"] in owners:
            node.role = "weight"


def _find_units(nodes: list[Node], users: dict[Node, list[Node]]) -> list[Unit]:
    names = {node: name for node in nodes if node.op is ops.DOT and (name := _neuron_name(node))}
    calls, seen = Counter(total.inputs[0] for total in names), Counter[Node]()
    units = []
    for total, name in names.items():
        weight, after = total.inputs[0], users[total]
        out = after[0] if len(after) == 1 and len(after[0].inputs) == 1 else total
        units.append(Unit(name, seen[weight] if calls[weight] > 1 else None, total, out))
        seen[weight] += 1
    return units


def _neuron_name(total: Node) -> str:
    *factors, bias = total.inputs
    labels = ["" if w.op else w.name for w in factors[: len(factors) // 2]]
    prefix = labels[0].removesuffix("w0") if labels else ""
    has_weights = labels and labels == [f"{prefix}w{i}" for i in range(len(labels))]
    has_bias = bias.is_plain or (not bias.op and bias.name == f"{prefix}b")
    return (prefix.rstrip(".") or "neuron") if has_weights and has_bias else ""


def _find_targets(nodes: list[Node], users: dict[Node, list[Node]], outs: set[Node]) -> list[Node]:
    """List the given numbers that a loss compares with a prediction."""
    targets = []
    for node in nodes:
        name, inputs = node.op and node.op.name, node.inputs
        given = [x for x in inputs if not x.op and x.role != "weight"]
        if name in ("bce", "bce_with_logits", "cross_entropy"):
            second_half = inputs[len(inputs) // 2 :]
            targets += [x for x in second_half if not x.op and (x.data or len(inputs) == 2)]
            if (k := target_class(node)) is not None:
                targets[-1].meaning = f"class {k}"
        elif name in ("sub", "mul") and len(given) == 1:
            has_prediction = not outs.isdisjoint(inputs)
            is_squared = any(user.op is ops.POW for user in users[node])
            is_error = name == "sub" and (has_prediction or is_squared)
            is_margin = name == "mul" and has_prediction and abs(given[0].data) == 1  # as in hinge
            targets += given if is_error or is_margin else []
    return targets
