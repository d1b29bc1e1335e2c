"""A copy of a graph, which the pictures may name and mark as they like.

Only this file knows which engine made the graph: the library's, `micro.py`, or a student's own.
All that it asks of a node is `.data`, and `.edges` of (input, slope) pairs.
"""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field
from math import isclose, nan
from numbers import Real
from typing import Any

from ...engine import Value, topological_order
from ...operation import TABLE, Op, Unlisted
from ...plumbing.floats import describe
from ..text import visible

_WITH_A_NUMBER = re.compile(r"(\*\*|[-+*/]) ?(-?\d+\.?\d*(?:e[-+]\d+)?)")  # such as "** 2"


@dataclass(eq=False, repr=False)
class Node:
    """A number in the graph. `numbers` are those that its `inputs` had in the forward pass."""

    data: float
    grad: float = 0.0
    label: str = ""  # the user's
    name: str = ""  # the label, or one that is made up
    op: Op | None = None
    inputs: list[Node] = field(default_factory=list)
    numbers: list[float] = field(default_factory=list)
    slopes: list[float] = field(default_factory=list)
    is_plain: bool = False  # a float, such as the 2 of `x * 2`. It gets no gradient
    is_foreign: bool = False  # made by another engine, whose slopes may be wrong
    role: str = "input"  # of a leaf; or else "weight" or "target"
    meaning: str = ""  # what to show for its number, such as "class 2"

    def add_input(self, source: Node, slope: float) -> None:
        self.inputs.append(source)
        self.numbers.append(source.data)
        self.slopes.append(slope)

    @property
    def sources(self) -> list[Node | None]:
        return [None if x.is_plain else x for x in self.inputs]


def read_graph(output: Any) -> dict[int, Node]:
    """Copy each node that leads to `output`, after its inputs. The key is the original's `id`."""
    nodes: dict[int, Node] = {}
    originals = topological_order(output) if isinstance(output, Value) else _inputs_first(output)
    for original in originals:
        label = visible(getattr(original, "label", None) or "")
        node = Node(float(original.data), float(getattr(original, "grad", None) or 0), label, label)
        for x, slope in _edges(original):
            node.add_input(nodes.get(id(x)) or Node(float(x), is_plain=True), float(slope))
        if isinstance(original, Value):
            node.op, node.numbers = original.op, list(original.numbers)
            for source, number in zip(node.inputs, node.numbers):
                source.data = number  # an optimizer may have moved it since
        elif node.inputs:
            node.op = _find_op(node, visible(getattr(original, "op", None) or "f"))
        nodes[id(original)] = node
    return nodes


def _edges(node: Any) -> list[tuple[Any, Any]]:
    if isinstance(node, Value):
        return list(zip(node.inputs, node.slopes))
    with suppress(AttributeError, TypeError, ValueError):
        edges = [(x, slope) for x, slope in node.edges]
        if all(isinstance(x, Real) for x in [node.data, *[slope for _, slope in edges]]):
            return edges
    raise TypeError(
        "expected a single Value, or an object with a number as its .data and (input, slope) "
        f"pairs as its .edges, got {describe(node)}"
    )


def _inputs_first(output: Any) -> list[Any]:
    """Sort another engine's nodes, depth first. They need not be hashable."""
    done: dict[int, Any] = {}
    path, begun = [(output, iter(_edges(output)))], {id(output)}
    while path:
        for x, _ in path[-1][1]:
            if id(x) not in done and not isinstance(x, Real):
                if id(x) in begun:
                    raise ValueError(f"{describe(x)} is among its own inputs: make a new node")
                begun.add(id(x))
                path.append((x, iter(_edges(x))))
                break
        else:
            node, _ = path.pop()
            done[id(node)] = node
    return list(done.values())


def _find_op(node: Node, name: str) -> Op:
    """Take the table's operation of this name if it gives the node's number, else a stand-in."""
    if len(node.inputs) == 1 and (match := _WITH_A_NUMBER.fullmatch(name)):
        name = match[1]
        node.add_input(Node(float(match[2]), is_plain=True), 0.0)
    node.is_foreign, width = True, len(node.inputs)
    for op in TABLE.values():
        if name in (op.name, op.symbol) and len(op.partials) == width:
            with suppress(ArithmeticError, ValueError):
                if isclose(op.forward(*node.numbers), node.data, abs_tol=1e-15):
                    return op
    is_operator = width == 2 and not name[0].isalpha()
    return Unlisted(name, lambda *numbers: nan, symbol=name if is_operator else "")
