"""How a node was made, as text, such as `v1 = w * x`."""

from ...lists import CROSS_ENTROPY, SoftmaxOp
from ...operation import Op
from ...ops import DOT
from ..text import bracketed, factor, listed, number, visible
from .nodes import Node

FEW = 4  # operands that are spelled out in a box of the walkthrough, or in a line of `explain`
MANY = 200  # and in the walkthrough's panel, or a box of `draw_dot`


def call(op: Op, operands: list[str], most: int) -> str:
    """Spell an operation on its operands, or on the first `most` of them."""
    half = len(operands) // 2
    first_half = operands[:half]
    second_half = operands[half:]
    if op is DOT:  # its operands are the weights, the inputs, and the bias
        products = [f"{w} * {x}" for w, x in zip(first_half, second_half)]
        return listed([operands[-1], *products], 1 + most // 2, " + ")
    if op is CROSS_ENTROPY:  # the scores, and the targets
        return f"{op}([{listed(first_half, most)}], [{listed(second_half, most)}])"
    if isinstance(op, SoftmaxOp):
        return f"{op}([{listed(operands, most)}])[{op.index}]"
    if op.symbol:
        return f" {op.symbol} ".join(operands) if half else op.symbol + operands[0]
    return f"{visible(op.name)}({listed(operands, most)})"


def operands(node: Node) -> list[str]:
    """Spell each input of a node, as it stands in the node's formula."""
    is_alone = len(node.inputs) == 1 and not (node.op and node.op.symbol)  # as in tanh(a+b)
    spell = str if is_alone else bracketed
    return [spell(x.name) or factor(x.data) for x in node.inputs]


def target_class(node: Node) -> int | None:
    """Return the class that a cross-entropy was given as its target, if it was given one."""
    if node.op is not CROSS_ENTROPY:
        return None
    targets = node.inputs[len(node.inputs) // 2 :]  # a class is a plain 1 among plain zeros
    hot = [i for i, x in enumerate(targets) if x.data or not x.is_plain]
    return hot[0] if len(hot) == 1 and targets[hot[0]].is_plain else None


def formula(node: Node, most: int = FEW, names: list[str] | None = None) -> str:
    """Spell `node = ...` in the names of its inputs, or just the name for a leaf."""
    if node.op is None:
        return node.name
    names = names or operands(node)
    right_class = target_class(node)
    if right_class is not None:
        scores = listed(names[: len(names) // 2], most)
        return f"{node.name} = {node.op}([{scores}], class {right_class})"
    return f"{node.name} = {call(node.op, names, most)}"


def value_of(node: Node) -> str:
    """Spell a node's number, or the class that it stands for."""
    return node.meaning or number(node.data)


def grad(node: Node) -> str:
    """Spell `node.grad`."""
    return f"{bracketed(node.name)}.grad"
