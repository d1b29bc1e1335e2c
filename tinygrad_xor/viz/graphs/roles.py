"""Finding the parts of a network in a bare graph: its neurons, and the targets of its loss.

A graph does not know the model that made it. But a neuron's sum is a `dot` of leaves that are
labelled `L0.N2.w0`, `L0.N2.w1`, ..., and that is enough to tell.
"""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from ... import ops
from ...engine import Value

Use = tuple[Value, int]  # a node, and the position of one of its inputs

_WEIGHT = re.compile(r"(?P<owner>.*\.)?(?P<letter>[wb])\d*")


class Unit(NamedTuple):
    """One call of one neuron. Without an activation, `out` is `total`."""

    name: str
    row: int | None  # which call this is, if there are several
    total: Value
    out: Value

    def tag(self, name: str) -> str:
        """Tell a name apart from its namesakes in the other rows."""
        return name if self.row is None else f"{name}[{self.row}]"

    def input_positions(self) -> range:
        """Return the places of the inputs in the sum: after the weights, and before the bias."""
        width = len(self.total.numbers) // 2
        return range(width, 2 * width)


def find_weights(nodes: list[Value]) -> set[Value]:
    """Return the leaves labelled like `w`, `w1` or `L0.N2.b`. A `b` with no `w` is no bias."""
    matches = {v: _WEIGHT.fullmatch(str(v.label)) for v in nodes if v.op is None}
    owners = {match["owner"] for match in matches.values() if match and match["letter"] == "w"}
    return {node for node, match in matches.items() if match and match["owner"] in owners}


def find_units(nodes: list[Value]) -> list[Unit]:
    """List the calls of neurons, in the order of the forward pass."""
    names = {node: name for node in nodes if node.op is ops.DOT and (name := _neuron_name(node))}
    users = _users(nodes) if names else {}
    calls, seen = Counter(total.sources[0] for total in names), Counter[Value | None]()
    units = []
    for total, name in names.items():
        first_weight, after = total.sources[0], users[total]
        out = after[0] if len(after) == 1 and len(after[0].numbers) == 1 else total
        units.append(
            Unit(name, seen[first_weight] if calls[first_weight] > 1 else None, total, out)
        )
        seen[first_weight] += 1
    return units


def find_targets(nodes: list[Value], units: list[Unit], weights: set[Value]) -> list[Use]:
    """List the places where a loss compares a prediction with a given number."""
    users, outputs = _users(nodes), {unit.out for unit in units}
    targets = []
    for node in nodes:
        name, sources, numbers = node.op and node.op.name, node.sources, node.numbers
        given = [i for i, v in enumerate(sources) if v is None or not (v.op or v in weights)]
        if name in ("bce", "bce_with_logits", "cross_entropy"):
            second_half = [i for i in given if i >= len(sources) // 2]
            targets += [(node, i) for i in second_half if numbers[i] or len(sources) == 2]
        elif name in ("sub", "mul") and len(given) == 1:
            [i] = given
            is_prediction = sources[1 - i] in outputs
            is_squared = any(user.op is ops.POW for user in users[node])
            is_error = name == "sub" and (is_prediction or is_squared)
            is_margin = name == "mul" and is_prediction and abs(numbers[i]) == 1  # as in hinge
            if is_error or is_margin:
                targets.append((node, i))
    return targets


def _neuron_name(total: Value) -> str:
    *factors, bias = total.sources
    weights = factors[: len(factors) // 2]
    labels = [str(w.label) if w is not None and w.op is None else "" for w in weights]
    prefix = labels[0].removesuffix("w0") if labels else ""
    has_weights = labels and labels == [f"{prefix}w{i}" for i in range(len(labels))]
    has_bias = bias is None or (bias.op is None and bias.label == f"{prefix}b")
    return (prefix.rstrip(".") or "neuron") if has_weights and has_bias else ""


def _users(nodes: list[Value]) -> dict[Value | None, list[Value]]:
    users = defaultdict(list)
    for node in nodes:
        for source in node.sources:
            users[source].append(node)
    return users
