"""`Value`, a number that remembers how it was made, and `backward()`, which finds its gradient.

Each operation on a `Value` makes a new one that points at its inputs, and notes its own slope in
each of them. So a calculation leaves a graph behind. To learn how the output depends on every
node, visit the nodes from last to first, and apply the chain rule along each edge:

    gradient of the input += the node's slope in that input * gradient of the node

It is `+=` because an input that is used twice moves the output twice. It is last to first
because a node must hear from all its users before it passes its gradient on.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from math import isfinite
from operator import attrgetter
from threading import RLock
from typing import TYPE_CHECKING, Any

from .functions.special import FLOORDIV, MOD
from .operation import Op
from .ops import ABS, ADD, DIV, MUL, NEG, POW, SUB, VARIABLE
from .plumbing.floats import finite, is_real
from .plumbing.protocols import Manners
from .transforms.sweeps import careful_gradients, refuse_if_stale

clock = count()  # numbers the nodes in the order of their birth
_one_pass_at_a_time = RLock()  # a pass keeps its notes on the nodes, which threads may share
CONSTANT: Value  # a dummy input, in the place of each plain number such as the 2 of `x * 2`


class Value(Manners):
    """A float in a graph of operations: `.data` is the number, and `.grad` its gradient.

    >>> x = Value(3.0)
    >>> y = x * x + 2 * x
    >>> y.backward()
    >>> y.data, x.grad
    (15.0, 8.0)

    Methods such as `.tanh()` are in `methods.py`, and comparing and printing in `manners.py`.
    """

    # A node's inputs are _a and _b (micrograd's _prev), and its slopes in them are _da and _db (in
    # the place of micrograd's _backward). _x and _y are the numbers that those inputs had.
    # A node with more inputs, such as a neuron's sum, keeps three lists of the same in _wide.
    # Lists for all would be tidier, but Python's garbage collector would then double the time.
    __slots__ = ("_data", "_grad", "label", "op", "born", "_walk", "_total", "__dict__",  # noqa: RUF023
                 "_a", "_b", "_x", "_y", "_da", "_db", "_wide")  # fmt: skip

    _a: Value; _x: float; _da: float  # fmt: skip  # noqa: E702
    _b: Value; _y: float; _db: float  # fmt: skip  # noqa: E702
    _wide: tuple[Sequence[Value], Sequence[float], Sequence[float]] | None
    born: int
    _walk: object  # the latest walk over the graph that met this node
    _total: float  # a backward pass adds up here, and copies to .grad only if it succeeds

    def __init__(self, data: float, *, label: str = "") -> None:
        self._data = data if type(data) is float and isfinite(data) else finite(data)
        self._grad = 0.0
        leaf = self  # from 3.14 on, each name that is set on `self` costs every node 8 bytes more
        leaf.label, leaf.op = label, None  # op is the operation that made a node, if any
        leaf.born, leaf._walk = next(clock), None

    # + and * are most of any program, so they are written out. The rest are read from `ops.py`.

    def __add__(self, other: Value | float) -> Value:
        if type(self) is type(other) is Value:
            x, y = self._data, other._data
            if isfinite(out := x + y):
                return _node(ADD, out, self, other, x, y, da=1.0, db=1.0)
        return _binary(ADD, self, other)

    def __mul__(self, other: Value | float) -> Value:
        if type(self) is type(other) is Value:
            x, y = self._data, other._data
            if isfinite(out := x * y):
                return _node(MUL, out, self, other, x, y, da=y, db=x)
        return _binary(MUL, self, other)

    @staticmethod
    def _chain_rule(nodes: list[Value]) -> None:
        """Find the slope of the last node in each of the others, and leave it in their `_total`."""
        for node in nodes:
            node._total = 0.0
        nodes[-1]._total, CONSTANT._total = 1.0, 0.0  # the output's slope in itself is 1
        for node in reversed(nodes):
            if node.op is None:  # a leaf has no inputs
                continue
            if node._wide is None:
                node._a._total += node._da * node._total
                node._b._total += node._db * node._total
            else:
                upstream, (sources, _, slopes) = node._total, node._wide
                for source, slope in zip(sources, slopes):
                    source._total += slope * upstream

    def backward(self) -> None:
        """Find the slope of this `Value` in everything that went into it.

        Leaves add it to their `.grad`; inner nodes show the latest pass alone.
        """
        with _one_pass_at_a_time:
            nodes = topological_order(self)
            self._chain_rule(nodes)
            refuse_if_stale(self, nodes)
            _deal_with_infinite_slopes(nodes)
            for node in nodes:
                node._grad = node._grad + node._total if node.op is None else node._total

    # fmt: off
    def __sub__(self, other: Value | float) -> Value: return _binary(SUB, self, other)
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

    def _set_data(self, number: float) -> None:
        self._data = finite(number)

    def _set_grad(self, number: float) -> None:
        self._grad = finite(number)

    if not TYPE_CHECKING:  # properties, so that nothing but a finite float is ever stored
        data = property(attrgetter("_data"), _set_data)
        grad = property(attrgetter("_grad"), _set_grad)

    def detach(self) -> Value:
        """Return a new leaf with the same number: no gradient flows back through it."""
        return Value(self.data, label=self.label)

    @property
    def sources(self) -> Sequence[Value | None]:
        """The `Value` that each input came from, or None for a plain number."""
        return [None if v is CONSTANT else v for v in self.edges()[0]]

    def edges(self) -> tuple[Sequence[Value], Sequence[float], Sequence[float]]:
        """Return for each input its source, its number, and the slope in it."""
        if self.op is None:
            return (), (), ()
        if self._wide:
            return self._wide
        if len(self.op.partials) == 1:
            return (self._a,), (self._x,), (self._da,)
        return (self._a, self._b), (self._x, self._y), (self._da, self._db)

    # The forward pass. `apply_op` handles every case; `_unary` and `_binary` are quicker for the
    # usual ones, and hand over to it whenever anything is out of the ordinary.

    def apply_op(self, op: Op, operands: Sequence[Any]) -> Value:
        """Make a node from any mix of `Value`s and numbers. Calling an `Op` leads here."""
        if len(operands) == 1 and type(self) is Value and op.partials:
            return self._unary(op)
        return apply(op, operands)

    def _unary(self, op: Op) -> Value:
        if type(self) is not Value:
            return self.apply_op(op, (self,))
        x = self._data
        try:
            if isfinite(out := op.forward(x)):
                return _node(op, out, self, CONSTANT, x, 0.0, op.partials[0](x, out), 0.0)
        except (ArithmeticError, ValueError):
            pass
        return apply(op, (self,))


CONSTANT = Value(0.0)
_PLAIN = {float, int}
_new, _birth = object.__new__, attrgetter("born")


def _binary(op: Op, left: Any, right: Any) -> Value:
    try:
        if type(left) is Value and type(right) is Value:
            x, y = left._data, right._data
            if isfinite(out := op.forward(x, y)):
                by_left, by_right = op.partials
                return _node(op, out, left, right, x, y, by_left(x, y, out), by_right(x, y, out))
        elif type(left) is Value and type(right) in _PLAIN:
            x, y = left._data, float(right)
            if isfinite(y + (out := op.forward(x, y))):
                return _node(op, out, left, CONSTANT, x, y, op.partials[0](x, y, out), 0.0)
        elif type(right) is Value and type(left) in _PLAIN:
            x, y = float(left), right._data
            if isfinite(x + (out := op.forward(x, y))):
                return _node(op, out, CONSTANT, right, x, y, 0.0, op.partials[1](x, y, out))
    except (ArithmeticError, ValueError):
        pass
    node, other = (left, right) if issubclass(type(left), Value) else (right, left)
    if type(other) in _PLAIN or hasattr(other, "apply_op") or is_real(other):
        return node.apply_op(op, (left, right))  # type: ignore[no-any-return]
    return NotImplemented  # type: ignore[no-any-return]  # Python asks the other: an array, maybe


def apply(op: Op, operands: Sequence[Any]) -> Value:
    """Make a node from any number of operands, even if none is a `Value`."""
    if op is VARIABLE and type(x := operands[0]) is float:  # each call of `grad` makes many
        return _node(op, op.constant(x), CONSTANT, CONSTANT, x, 0.0, 0.0, 0.0)
    sources: Any = operands
    numbers = [x._data for x in operands if type(x) is Value]
    if len(numbers) < len(operands):
        sources, numbers = [], []
        for x in operands:
            if type(x) in _PLAIN or not hasattr(x, "apply_op"):
                sources.append(CONSTANT)
                numbers.append(float(x) if type(x) in _PLAIN and isfinite(x) else op.constant(x))
            elif type(x) is Value or type(x).apply_op is Value.apply_op:
                sources.append(x)
                numbers.append(x._data)
            else:  # it has its own idea of what operations mean
                return x.apply_op(op, operands)  # type: ignore[no-any-return]
    out = op.value(numbers)
    return wide_node(op, out, sources, numbers, op.slopes((*numbers, out), sources, CONSTANT))


def wide_node(op: Op, out: float, sources: Sequence[Value], numbers: Any, slopes: Any) -> Value:
    """Make a node with any number of inputs, whose value and slopes have been worked out."""
    node = _node(op, out, CONSTANT, CONSTANT, 0.0, 0.0, 0.0, 0.0)
    node._wide = sources, numbers, slopes
    return node


def _node(
    op: Op, out: float, a: Value, b: Value, x: float, y: float, da: float, db: float
) -> Value:
    node: Value = _new(Value)  # skips the checks of __init__: this is the hottest path
    node._data, node._grad, node.label = out, 0.0, ""
    node.op, node.born, node._walk = op, next(clock), None
    node._a, node._x, node._da = a, x, da
    node._b, node._y, node._db = b, y, db
    node._wide = None
    return node


# Helpers of the backward pass


def topological_order(*outputs: Value, since: int = 0) -> list[Value]:
    """List the nodes that lead to `outputs`, each after its inputs.

    A node that was born before `since` is listed, but the walk stops there.
    """
    nodes, pending = [], list(dict.fromkeys(outputs))  # a stack, so depth costs no recursion
    with _one_pass_at_a_time:
        CONSTANT._walk = this_walk = object()
        for node in pending:
            node._walk = this_walk
        while pending:
            nodes.append(node := pending.pop())
            if node.op is not None and node.born >= since:
                for source in node._wide[0] if node._wide else (node._a, node._b):
                    if source._walk is not this_walk:
                        source._walk = this_walk
                        pending.append(source)
    nodes.sort(key=_birth)  # nothing is made before its inputs, so this is build_topo's job
    return nodes


def _deal_with_infinite_slopes(nodes: list[Value]) -> None:
    """Raise if one matters, and else mend the totals. Its inf or nan has spread down every path."""
    at_the_ends = [node._grad + node._total for node in nodes if node.op is None]
    if not isfinite(sum(at_the_ends) + CONSTANT._total):
        for node, total in zip(nodes, careful_gradients(nodes, [node._total for node in nodes])):
            node._total = total


def gradients(nodes: list[Value], variables: Sequence[Value]) -> list[float]:
    """Return the last node's slope in each variable, inf and nan included. No `.grad` changes."""
    with _one_pass_at_a_time:
        for variable in variables:
            variable._total = 0.0
        Value._chain_rule(nodes)
        return [variable._total for variable in variables]


def number_of(x: Any) -> Any:
    """Return the `.data` of a `Value`, and anything else as it is."""
    return x.data if isinstance(x, Value) else x
