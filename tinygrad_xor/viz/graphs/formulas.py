"""How a node was made, as text, such as `v1 = w * x`."""

from ...lists import CROSS_ENTROPY, SoftmaxOp
from ...operation import Op
from ...ops import DOT
from ..text import bracketed, factor, listed, visible
from .nodes import Node

FEW, MANY = 4, 200  # operands that are spelled out: in a box or a line, and in the page's panel


def call(op: Op, operands: list[str], most: int) -> str:
    """Spell an operation on its operands, or on the first `most` of them."""
    half = len(operands) // 2
    if op is DOT:
        products = [f"{operands[i]} * {operands[half + i]}" for i in range(min(half, most))]
        return listed([operands[-1], *products], 1 + most // 2, " + ")
    if op is CROSS_ENTROPY:
        return f"{op}([{listed(operands[:half], most)}], [{listed(operands[half:], most)}])"
    if isinstance(op, SoftmaxOp):
        return f"{op}([{listed(operands, most)}])[{op.index}]"
    if op.symbol:
        return f" {op.symbol} ".join(operands) if half else op.symbol + operands[0]
    return f"{visible(op.name)}({listed(operands, most)})"


def operands(node: Node) -> list[str]:
    """Spell each input of a node, as it stands in the node's formula."""
    is_alone = len(node.inputs) == 1 and not (node.op and node.op.symbol)  # as in tanh(a+b)
    return [(x.name if is_alone else bracketed(x.name)) or factor(x.data) for x in node.inputs]


def target_class(node: Node) -> int | None:
    """Return the class that a cross-entropy was given as its target, if it was given one."""
    targets = node.inputs[len(node.inputs) // 2 :] if node.op is CROSS_ENTROPY else []
    hot = [i for i, x in enumerate(targets) if x.data or not x.is_plain]
    return hot[0] if len(hot) == 1 and targets[hot[0]].is_plain else None


def formula(node: Node, most: int = FEW, names: list[str] | None = None) -> str:
    """Spell `node = ...` in the names of its inputs, or just the name for a leaf."""
    if node.op is None:
        return node.name
    names = names or operands(node)
    if (k := target_class(node)) is not None:
        return f"{node.name} = {node.op}([{listed(names[: len(names) // 2], most)}], class {k})"
    return f"{node.name} = {call(node.op, names, most)}"


def grad(node: Node) -> str:
    """Spell `node.grad`."""
    return f"{bracketed(node.name)}.grad"
