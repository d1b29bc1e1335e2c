"""The full `Value`. It is the second lesson: read `micro.py` first.

The idea is the same. Each operation makes a node that notes its inputs and its slope in each, and
`backward()` applies the chain rule from the last node to the first. Four things are added:

1. The calculus moves to a table, `ops.py`, which higher derivatives, `jit` and the pictures read
   too. An `Op` from it has a `forward` function, and one of its `partials` for each input.
2. Every number is checked. An inf or a nan would spread without a word, so we raise where it began.
3. `backward()` is all or nothing. It adds up apart from `.grad`, which it writes only at the end.
4. Nodes are fewer and cheaper. The 2 in `x * 2` is no node, and a neuron's whole sum is one.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from math import isfinite
from operator import attrgetter
from threading import RLock
from typing import TYPE_CHECKING, Any

from .arrays import PYTHONS, kind_of
from .functions.special import FLOORDIV, MOD
from .guards import finite_grads_or_error, refuse_if_stale
from .operation import Op
from .ops import ABS, ADD, DIV, MUL, NEG, POW, SUB, VARIABLE
from .plumbing.floats import finite, is_real
from .protocols import ValueProtocols

clock = count()  # each node takes the next number, so it is always born after its inputs
_PLAIN = {float, int}
_new = object.__new__
_birth = attrgetter("born")
_one_pass_at_a_time = RLock()  # a pass writes _scratch on nodes that threads may share


class Value(ValueProtocols):
    """A float in a graph of operations: `.data` is the number, and `.grad` its gradient.

    >>> x = Value(3.0)
    >>> y = x * x + 2 * x
    >>> y.backward()
    >>> y.data, x.grad
    (15.0, 8.0)

    It inherits what holds no calculus: comparing, printing, and `x.tanh()` for `tanh(x)`.
    """

    # A tuple for each edge, as in micro.py, keeps Python's garbage collector so busy that all takes
    # twice as long. So the first two edges are spread over slots in the node itself. Each further
    # slot takes memory, and a large graph is slower for it.
    __slots__ = (  # noqa: RUF023
        "_number", "_grad", "label", "op", "born",
        "_a", "_a_number", "_a_slope",  # the first input. _a is None for a plain number
        "_b", "_b_number", "_b_slope",  # the second input
        "_wide",       # or else, for any number of inputs: (their Values, numbers, slopes)
        "_scratch",    # a walk leaves its mark here, and a backward pass the gradient so far
        "_kind",       # whether it compares as Python's numbers do, or as NumPy's: see protocols.py
        "__dict__",    # room for attributes of your own
    )  # fmt: skip

    def __init__(self, data: float, *, label: str = "") -> None:
        leaf = self  # from Python 3.14 on, each name set as `self.name` makes every node larger
        leaf._number = finite(data)
        leaf._grad = 0.0
        leaf.label = label
        leaf.op = None
        leaf._wide = (), (), ()  # no operation made it, so it has no inputs
        leaf.born = next(clock)
        leaf._scratch = None
        leaf._kind = PYTHONS

    def backward(self) -> None:
        """Find the slope of this `Value` in everything that went into it.

        Leaves add it to their `.grad`; inner nodes show the latest pass alone.
        """
        with _one_pass_at_a_time:
            nodes = topological_order(self)
            refuse_if_stale(self, nodes)  # a second backward(), after the weights have moved
            _chain_rule(nodes)
            grads = [
                node._grad + node._scratch if node.op is None else node._scratch for node in nodes
            ]
            if not isfinite(sum(grads)):  # some slope was infinite, as that of sqrt is at 0
                grads = finite_grads_or_error(nodes)
            for node, grad in zip(nodes, grads):
                node._grad = grad

    def detach(self) -> Value:
        """Return a new leaf with the same number: no gradient flows back through it."""
        return Value(self.data, label=self.label)

    # fmt: off
    def __add__(self, other: Value | float) -> Value: return _binary(ADD, self, other)
    def __sub__(self, other: Value | float) -> Value: return _binary(SUB, self, other)
    def __mul__(self, other: Value | float) -> Value: return _binary(MUL, self, other)
    def __truediv__(self, other: Value | float) -> Value: return _binary(DIV, self, other)
    def __pow__(self, other: Value | float) -> Value: return _binary(POW, self, other)
    def __mod__(self, other: Value | float) -> Value: return _binary(MOD, self, other)
    def __floordiv__(self, other: Value | float) -> Value: return _binary(FLOORDIV, self, other)

    def __radd__(self, other: float) -> Value: return _binary(ADD, other, self)
    def __rsub__(self, other: float) -> Value: return _binary(SUB, other, self)
    def __rmul__(self, other: float) -> Value: return _binary(MUL, other, self)
    def __rtruediv__(self, other: float) -> Value: return _binary(DIV, other, self)
    def __rpow__(self, other: float) -> Value: return _binary(POW, other, self)
    def __rmod__(self, other: float) -> Value: return _binary(MOD, other, self)
    def __rfloordiv__(self, other: float) -> Value: return _binary(FLOORDIV, other, self)

    def __pos__(self) -> Value: return self
    def __neg__(self) -> Value: return self._unary(NEG)
    def __abs__(self) -> Value: return self._unary(ABS)
    # fmt: on

    def apply_op(self, op: Op, operands: Sequence[Any]) -> Value:
        """Make a node. Calling an `Op` on a `Value`, as in `tanh(x)`, leads here."""
        if len(operands) == 1 and type(self) is Value and op.partials:
            node = self._unary(op)
            node._kind = PYTHONS  # our functions return Python's floats, also for NumPy's
            return node
        return apply(op, operands)

    def _unary(self, op: Op) -> Value:
        """The short cut for one input, as `_binary` is for two."""
        if type(self) is not Value:  # a subclass may run operations in its own way
            return self.apply_op(op, (self,))
        forward = op.forward
        try:
            x = self._number
            out = forward(x)
            if isfinite(out):
                slope = op.partials[0](x, out)
                return _node(op, out, self, x, slope, None, 0.0, 0.0, self._kind)
        except (ArithmeticError, ValueError):
            pass  # `apply` knows what to do about it
        return apply(op, (self,))

    def _set_data(self, number: float) -> None:
        self._number = finite(number)

    def _set_grad(self, number: float) -> None:
        self._grad = finite(number)

    if not TYPE_CHECKING:  # properties, so that nothing but a finite float is ever stored
        data = property(attrgetter("_number"), _set_data)
        grad = property(attrgetter("_grad"), _set_grad)


# The backward pass


def _chain_rule(nodes: list[Value]) -> None:
    """Find the slope of the last node in each of the others, and leave it in their `_scratch`."""
    for node in nodes:
        node._scratch = 0.0
    nodes[-1]._scratch = 1.0
    for node in reversed(nodes):
        upstream = node._scratch
        if node._wide is None:
            if node._a is not None:
                node._a._scratch += node._a_slope * upstream
            if node._b is not None:
                node._b._scratch += node._b_slope * upstream
        elif node.op is not None:
            sources, _, slopes = node._wide
            for source, slope in zip(sources, slopes):
                if source is not None:
                    source._scratch += slope * upstream


def topological_order(*outputs: Value, since: int = 0) -> list[Value]:
    """List the nodes that lead to `outputs`, each after its inputs.

    `grad(f)` wants only what f made: it passes `since`, and the walk stops at any older node.
    """
    nodes = []
    pending = list(dict.fromkeys(outputs))  # each of them once
    this_walk = object()  # marking the nodes is twice as fast as keeping a set of them
    with _one_pass_at_a_time:
        for node in pending:
            node._scratch = this_walk
        while pending:
            node = pending.pop()
            nodes.append(node)
            if node.born >= since:
                for source in node._wide[0] if node._wide else (node._a, node._b):
                    if source is not None and source._scratch is not this_walk:
                        source._scratch = this_walk
                        pending.append(source)
    nodes.sort(key=_birth)
    return nodes


def gradients(nodes: list[Value], variables: Sequence[Value]) -> list[float]:
    """For `grad(f)`: return the last node's slope in each variable. No `.grad` changes."""
    with _one_pass_at_a_time:
        for variable in variables:  # the output may not depend on it
            variable._scratch = 0.0
        _chain_rule(nodes)
        return [variable._scratch for variable in variables]


# The forward pass. `apply` is the rule. `_unary` and `_binary` are short cuts for the usual cases.


def apply(op: Op, operands: Sequence[Any]) -> Value:
    """Run an operation on any mix of `Value`s and plain numbers, and return its node."""
    if op is VARIABLE and type(operands[0]) is float:  # `grad(f)` makes many of these
        number = op.constant(operands[0])
        return _node(op, number, None, number, 0.0, None, 0.0, 0.0, PYTHONS)
    sources: Any = operands
    numbers = [x._number for x in operands if type(x) is Value]
    if len(numbers) < len(operands):  # not all are Values, so look at each
        sources, numbers = [], []
        for x in operands:
            if type(x) in _PLAIN or not hasattr(x, "apply_op"):
                sources.append(None)
                numbers.append(float(x) if type(x) in _PLAIN and isfinite(x) else op.constant(x))
            elif type(x).apply_op is Value.apply_op:
                sources.append(x)
                numbers.append(x._number)
            else:  # it runs operations in its own way, as the stand-ins of `jit` do
                return x.apply_op(op, operands)  # type: ignore[no-any-return]
    out = op.value(numbers)  # if that is not finite, this raises an error that names the call
    slopes = op.slopes((*numbers, out), sources)
    return wide_node(op, out, sources, numbers, slopes)


def _binary(op: Op, a: Any, b: Any) -> Value:
    """A short cut for an operator's usual cases. Anything else, errors too, is left to `apply`."""
    forward = op.forward
    try:
        if type(a) is Value and type(b) is Value:
            x, y = a._number, b._number
            out = forward(x, y)
            if isfinite(out):
                slope_in_a, slope_in_b = op.partials
                return _node(
                    op, out,
                    a, x, slope_in_a(x, y, out),
                    b, y, slope_in_b(x, y, out),
                    a._kind | b._kind,
                )  # fmt: skip
        elif type(a) is Value and type(b) in _PLAIN:
            x, y = a._number, float(b)
            out = forward(x, y)
            if isfinite(y) and isfinite(out):
                return _node(op, out, a, x, op.partials[0](x, y, out), None, y, 0.0, a._kind)
        elif type(a) in _PLAIN and type(b) is Value:
            x, y = float(a), b._number
            out = forward(x, y)
            if isfinite(x) and isfinite(out):
                return _node(op, out, None, x, 0.0, b, y, op.partials[1](x, y, out), b._kind)
    except (ArithmeticError, ValueError):
        pass
    value, other = (a, b) if isinstance(a, Value) else (b, a)
    if not (hasattr(other, "apply_op") or is_real(other)):
        return NotImplemented  # type: ignore[no-any-return]  # Python then asks the other operand
    node: Value = value.apply_op(op, (a, b))
    node._kind = kind_of(a) | kind_of(b)
    return node


def wide_node(op: Op, out: float, sources: Sequence[Any], numbers: Any, slopes: Any) -> Value:
    """Make a node with any number of inputs, whose value and slopes have been worked out."""
    node = _node(op, out, None, 0.0, 0.0, None, 0.0, 0.0, PYTHONS)
    node._wide = sources, numbers, slopes
    return node


def _node(
    op: Op, out: float,
    a: Value | None, a_number: float, a_slope: float,
    b: Value | None, b_number: float, b_slope: float,
    kind: int,
) -> Value:  # fmt: skip
    """Make a node with one or two inputs."""
    node: Value = _new(Value)  # skips __init__, whose check has been made
    node._number = out
    node._grad = 0.0
    node.label = ""
    node.op = op
    node.born = next(clock)
    node._a = a
    node._a_number = a_number
    node._a_slope = a_slope
    node._b = b
    node._b_number = b_number
    node._b_slope = b_slope
    node._wide = None
    node._scratch = None
    node._kind = kind
    return node


def number_of(x: Any) -> Any:
    """Return the `.data` of a `Value`, and anything else as it is."""
    return x.data if isinstance(x, Value) else x
