"""Copying a graph into `Node`s, which look alike whichever engine made it.

Only this file knows the engines apart: the library's, `micro.py`, or a student's own. All that it
asks of another engine's node is `.data`, and `.edges` of (input, slope) pairs.
"""

import re
from contextlib import suppress
from math import isclose, nan
from numbers import Real
from typing import Any

from ...engine import Value, topological_order
from ...operation import TABLE, Op, Unlisted
from ...ops import DOT
from ...plumbing.floats import describe
from ..text import visible
from .nodes import Node, neuron_name

Original = Any  # a node of any engine
Edges = list[tuple[Original, float]]  # each input, with the slope in it

ROUNDING = 1e-15  # a student's engine may be this far from ours, and still be right
_WITH_A_NUMBER = re.compile(r"(\*\*|[-+*/]) ?(-?\d+\.?\d*(?:e[-+]\d+)?)")  # such as "** 2"


def read_graph(output: Original) -> dict[int, Node]:
    """Copy each node that leads to `output`, after its inputs. The key is the original's `id`."""
    nodes: dict[int, Node] = {}
    originals = topological_order(output) if isinstance(output, Value) else _inputs_first(output)
    for original in originals:
        label = visible(_text(original, "label"))
        grad = getattr(original, "grad", None) or 0
        node = Node(float(original.data), float(grad), label, name=label)
        op_name, edges = _operation(original)
        for x, slope in edges:
            source = _plain(x) if _is_plain(x) else nodes[id(x)]
            node.add_input(source, float(slope))
        if isinstance(original, Value):
            node.op = original.op
            node.numbers = list(original.numbers)
            for source, number in zip(node.inputs, node.numbers):
                source.data = number  # an optimizer may have moved it since
        elif edges:
            _recognise_operation(node, visible(op_name or "f"))
        nodes[id(original)] = node
    return nodes


def _text(original: Original, attribute: str) -> str:
    """Read `.label` or `.op`, which an engine need not have."""
    return str(getattr(original, attribute, None) or "")


def _is_plain(x: Original) -> bool:
    """Say whether an input is a plain number. `micro.py` wraps those, and marks them by `.op`."""
    return isinstance(x, Real) or _text(x, "op") == "constant"


def _plain(x: Original) -> Node:
    number = x if isinstance(x, Real) else x.data
    return Node(float(number), is_plain=True, role="constant")


def _operation(original: Original) -> tuple[str, Edges]:
    """Return the name of the operation that made a node, and its edges."""
    if isinstance(original, Value):
        return "", list(zip(original.inputs, original.slopes))
    edges = _checked_edges(original)
    with suppress(AttributeError, TypeError, ValueError):  # then it is no neuron's sum
        return DOT.name, _edges_of_a_whole_sum(original)
    return _text(original, "op"), edges


def _checked_edges(original: Original) -> Edges:
    with suppress(AttributeError, TypeError, ValueError):
        edges = [(x, slope) for x, slope in original.edges]
        slopes = [slope for _, slope in edges]
        if all(isinstance(number, Real) for number in [original.data, *slopes]):
            return edges
    raise TypeError(
        "expected a single Value, or an object with a number as its .data and (input, slope) "
        f"pairs as its .edges, got {describe(original)}"
    )


def _edges_of_a_whole_sum(total: Original) -> Edges:
    """Read a neuron of `micro.py`, `b + w0 * x0 + w1 * x1`, as the library's one `dot`.

    That goes down the additions to the bias, and multiplies the engine's own slopes on the way.
    """
    weights: Edges = []
    inputs: Edges = []
    slope = 1.0  # of the whole sum in what is left of it
    while total.op == "+":
        (total, slope_in_rest), (product, slope_in_product) = total.edges
        (w, slope_in_w), (x, slope_in_x) = product.edges
        if product.op != "*" or w.op != "weight":
            raise ValueError("this term is no weight times an input")
        if x.op == "input":  # a plain number, which a layer has wrapped
            x = x.data
        weights.insert(0, (w, slope * slope_in_product * slope_in_w))
        inputs.insert(0, (x, slope * slope_in_product * slope_in_x))
        slope *= slope_in_rest
    if total.op != "bias" or not neuron_name([w.label for w, _ in weights]):
        raise ValueError("these are not the bias and the weights of one neuron")
    return [*weights, *inputs, (total, slope)]


def _inputs_first(output: Original) -> list[Original]:
    """Sort another engine's nodes, depth first. They need not be hashable."""
    done: dict[int, Original] = {}
    begun = set()
    to_visit = [output]
    while to_visit:
        node = to_visit[-1]
        _, edges = _operation(node)
        waiting_for = {id(x): x for x, _ in edges if not _is_plain(x) and id(x) not in done}
        if not waiting_for:
            done[id(node)] = to_visit.pop()
        elif id(node) in begun:  # its inputs have led back to it
            raise ValueError(f"{describe(node)} is among its own inputs: make a new node")
        else:
            begun.add(id(node))
            to_visit += reversed(waiting_for.values())  # the first input goes on top
    # `micro.py` notes the order in which they were made, which is the library's order too.
    return sorted(done.values(), key=lambda node: getattr(node, "born", 0))


def _recognise_operation(node: Node, name: str) -> None:
    """Give another engine's node the table's operation of this name, or else a stand-in."""
    node.is_foreign = True
    with_a_number = _WITH_A_NUMBER.fullmatch(name)
    if with_a_number and len(node.inputs) == 1:
        name = with_a_number[1]
        node.add_input(_plain(float(with_a_number[2])), 0.0)
    is_operator = len(node.inputs) == 2 and not name[0].isalpha()
    node.op = Unlisted(name, lambda *numbers: nan, symbol=name if is_operator else "")
    for op in TABLE.values():
        if name in (op.name, op.symbol) and _gives_the_number(op, node):
            node.op = op
            return
    node.has_moved_inputs = is_operator or name == DOT.name


def _gives_the_number(op: Op, node: Node) -> bool:
    """Say whether `op` makes the node's number of its inputs. A student's `log` may be log10."""
    if op is DOT or len(op.partials) == len(node.inputs):
        with suppress(ArithmeticError, ValueError):
            return isclose(op.forward(*node.numbers), node.data, abs_tol=ROUNDING)
    return False
