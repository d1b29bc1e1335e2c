"""`Value`, a number that remembers how it was made, and the sweep that finds its gradient.

Each operation on a `Value` makes a new one that points at its inputs, so a calculation leaves
a graph behind. To learn how the output depends on every node, visit the nodes from last to
first, and apply the chain rule along each edge:

    gradient of the input += gradient of the node * the node's slope in that input

It is `+=` because an input that is used twice moves the output twice. It is last to first
because a node must hear from all its users before it passes its gradient on.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from math import isfinite
from operator import attrgetter
from typing import Any, NamedTuple, NoReturn

from . import ops
from .floats import finite
from .ops import Op
from .tape import current_tape, refuse_in_jit

_clock = count()
_new = object.__new__


class Value:
    """A float in a graph of operations.

    `.op` is the operation that made it (None for a leaf, which you made yourself), and
    `.inputs` are that operation's operands in order: `Value`s, and floats for constants.

    >>> x = Value(3.0)
    >>> y = x * x + 2 * x
    >>> y.backward()
    >>> y.data, x.grad
    (15.0, 8.0)
    """

    __slots__ = ("__dict__", "_args", "_born", "_data", "_grad", "inputs", "label", "op")

    def __init__(self, data: float, *, label: str = "") -> None:
        self._data = finite(data)
        self._grad = 0.0
        self.label = label
        self.op: Op | None = None
        self.inputs: tuple[Value | float, ...] = ()
        # What the partials will receive: the inputs' numbers as they were, then the result.
        self._args: tuple[float, ...] = ()
        self._born = next(_clock)

    @property
    def data(self) -> float:
        """The number itself."""
        refuse_in_jit("reading .data (as if, max, ==, bool and detach do)")
        return self._data

    @data.setter
    def data(self, number: float) -> None:
        refuse_in_jit("setting .data")
        self._data = finite(number)

    @property
    def grad(self) -> float:
        """The slope of the output in this `Value`, once `backward()` has run."""
        refuse_in_jit("reading .grad")
        return self._grad

    @grad.setter
    def grad(self, number: float) -> None:
        refuse_in_jit("setting .grad")
        self._grad = finite(number)

    def backward(self) -> None:
        """Find the slope of this `Value` in everything that went into it.

        Leaves add it to their `.grad`; inner nodes show the latest pass alone.
        """
        refuse_in_jit("backward()")
        grads = sweep(self, topological_order(self))
        for node in grads:
            if node._grad and node.op is None:
                grads[node] = ops.ADD(node._grad, grads[node])
        for node, gradient in grads.items():  # only now, so that a failure changes nothing
            node._grad = gradient

    def detach(self) -> Value:
        """Return a new leaf with the same number: no gradient flows back through it."""
        return Value(self.data, label=self.label)

    def _record(self, op: Op, operands: tuple[Any, ...]) -> Value:
        """Apply `op` to any mix of `Value`s and numbers. This is all that `ops` knows of us."""
        return _unary(op, self) if len(operands) == 1 else apply(op, operands)

    # fmt: off
    def __add__(self, other: Value | float) -> Value: return _binary(ops.ADD, self, other)
    def __sub__(self, other: Value | float) -> Value: return _binary(ops.SUB, self, other)
    def __mul__(self, other: Value | float) -> Value: return _binary(ops.MUL, self, other)
    def __truediv__(self, other: Value | float) -> Value: return _binary(ops.DIV, self, other)
    def __pow__(self, other: Value | float) -> Value: return _binary(ops.POW, self, other)

    def __radd__(self, other: float) -> Value: return _binary(ops.ADD, other, self)
    def __rsub__(self, other: float) -> Value: return _binary(ops.SUB, other, self)
    def __rmul__(self, other: float) -> Value: return _binary(ops.MUL, other, self)
    def __rtruediv__(self, other: float) -> Value: return _binary(ops.DIV, other, self)
    def __rpow__(self, other: float) -> Value: return _binary(ops.POW, other, self)

    def __pos__(self) -> Value: return self
    def __neg__(self) -> Value: return _unary(ops.NEG, self)
    def __abs__(self) -> Value: return _unary(ops.ABS, self)

    def exp(self) -> Value: return _unary(ops.exp, self)
    def log(self) -> Value: return _unary(ops.log, self)
    def log1p(self) -> Value: return _unary(ops.log1p, self)
    def sqrt(self) -> Value: return _unary(ops.sqrt, self)
    def sin(self) -> Value: return _unary(ops.sin, self)
    def cos(self) -> Value: return _unary(ops.cos, self)
    def tan(self) -> Value: return _unary(ops.tan, self)
    def atan(self) -> Value: return _unary(ops.atan, self)
    def tanh(self) -> Value: return _unary(ops.tanh, self)
    def sigmoid(self) -> Value: return _unary(ops.sigmoid, self)
    def relu(self) -> Value: return _unary(ops.relu, self)
    def leaky_relu(self) -> Value: return _unary(ops.leaky_relu, self)
    def softplus(self) -> Value: return _unary(ops.softplus, self)
    def gelu(self) -> Value: return _unary(ops.gelu, self)

    def __lt__(self, other: Value | float) -> bool: return self.data < other
    def __le__(self, other: Value | float) -> bool: return self.data <= other
    def __gt__(self, other: Value | float) -> bool: return self.data > other
    def __ge__(self, other: Value | float) -> bool: return self.data >= other
    def __bool__(self) -> bool: return self.data != 0
    # fmt: on

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Value):
            return self.data == other
        tape = current_tape()
        if tape and self is not other and max(self._born, other._born) >= tape.since:
            tape.refuse("== between two Values")
        # Two weights that happen to be equal are still two weights: `p in params` needs that.
        return self is other

    __hash__ = object.__hash__

    def __float__(self) -> NoReturn:
        raise TypeError(
            "turning a Value into a float would drop its gradient: write x.exp() in place of "
            "math.exp(x), and so on, or x.data if you want the bare number"
        )

    def __format__(self, spec: str) -> str:
        return format(self._data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self._data!r}, grad={self._grad!r}{label})"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.op is not None:
            raise TypeError("only a leaf Value can be copied or pickled: call .detach() first")
        slots = {"_grad": self._grad, "label": self.label}
        return type(self), (self._data,), (self.__dict__ or None, slots)


def number_of(x: Any) -> Any:
    """Return the `.data` of a `Value`, and anything else as it is."""
    return x.data if isinstance(x, Value) else x


# The forward pass: every operation ends in `_node`


def _unary(op: Op, x: Value) -> Value:
    return _node(op, (x,), (x._data,))


def _binary(op: Op, a: Any, b: Any) -> Value:
    try:
        x = a._data if isinstance(a, Value) else (a := finite(a))
        y = b._data if isinstance(b, Value) else (b := finite(b))
    except TypeError:  # Python will ask the other operand, which may be an array
        return NotImplemented  # type: ignore[no-any-return]
    except (ValueError, OverflowError) as error:
        raise type(error)(f"{op}: {error}") from None
    return _node(op, (a, b), (x, y))


def apply(op: Op, operands: tuple[Any, ...]) -> Value:
    """Make a node from any number of operands, even if none is a `Value`."""
    numbers = []
    for x in operands:
        if isinstance(x, Value):
            numbers.append(x._data)
        elif type(x) is float and isfinite(x):
            numbers.append(x)
        else:
            return apply(
                op, tuple([v if isinstance(v, Value) else op.constant(v) for v in operands])
            )
    return _node(op, operands, tuple(numbers))


def _node(op: Op, inputs: tuple[Value | float, ...], numbers: tuple[float, ...]) -> Value:
    tape = current_tape()
    try:
        out = op.forward(*numbers)
        if not isfinite(out):
            raise OverflowError
    except (ArithmeticError, ValueError) as error:
        if tape:
            tape.failed = True
        raise op.failure(numbers, error) from None
    node = _new(Value)  # skips the checks of __init__: this is the hottest path
    node._data, node._grad, node.label = out, 0.0, ""
    node.op, node.inputs, node._args = op, inputs, numbers + (out,)
    node._born = next(_clock)
    if tape:
        tape.nodes.append(node)
    return node


# The backward pass


def topological_order(*outputs: Value, since: int = 0) -> list[Value]:
    """List the nodes that lead to `outputs`, each after its inputs (none born before `since`)."""
    nodes = list(dict.fromkeys(outputs))
    seen = set(nodes)
    for node in nodes:  # the list grows as we walk it, so depth costs no recursion
        for operand in node.inputs:
            if operand not in seen and isinstance(operand, Value) and operand._born >= since:
                seen.add(operand)
                nodes.append(operand)
    nodes.sort(key=attrgetter("_born"))  # nothing is made before its inputs are
    return nodes


class Step(NamedTuple):
    """One use of the chain rule: the `operand` got `upstream * slope`, making `total`."""

    node: Value
    position: int
    slope: float
    upstream: float
    total: float

    @property
    def operand(self) -> Value | float:
        return self.node.inputs[self.position]


def sweep(
    output: Value, nodes: Sequence[Value], on_values: bool = False, steps: list[Step] | None = None
) -> dict[Value, Any]:
    """Return the gradient of `output` in each of `nodes`, which are in topological order.

    Whatever is not among them counts as a constant. With `on_values` the gradients are graphs,
    which can be swept in turn. Pass a list as `steps` to get a record of the arithmetic.
    """
    grads: dict[Any, Any] = dict.fromkeys(nodes, 0.0)
    grads[output] = 1.0
    for node in reversed(nodes):
        if (op := node.op) is None:
            continue
        upstream = grads[node]
        args = args_as_values(node) if on_values else node._args
        try:
            slopes = op.gradient and op.gradient(*args)
            position = 0  # enumerate() would cost a tenth of the whole pass
            for operand in node.inputs:
                if operand in grads:
                    slope = slopes[position] if slopes else op.partials[position](*args)
                    if on_values:
                        grads[operand] = add_product(grads[operand], upstream, slope)
                    else:
                        grads[operand] = total = grads[operand] + upstream * slope  # the chain rule
                        if not isfinite(total):
                            raise OverflowError
                        if steps is not None:
                            steps.append(Step(node, position, slope, upstream, total))
                position += 1  # noqa: SIM113
        except (ArithmeticError, ValueError) as error:
            raise slope_failure(node, error) from None
    return grads


def slope_failure(node: Value, error: Exception) -> Exception:
    """Reword an error of a partial, so that it names the call."""
    call = node.op and node.op.spell(node._args[:-1])
    if isinstance(error, OverflowError):
        return OverflowError(f"the gradient through {call} is too large for a float")
    return ValueError(f"{call} has no finite slope: keep its inputs away from this point")


def args_as_values(node: Value) -> list[Any]:
    """Return `node._args` as nodes of the graph, even if some `.data` has changed since."""
    return [
        x - x._data + number if isinstance(x, Value) and x._data != number else x
        for x, number in zip((*node.inputs, node), node._args, strict=True)
    ]


def add_product(total: Any, a: Any, b: Any) -> Any:
    """Return `total + a * b`, without the nodes for `* 1` and `0 +` that would bloat a graph."""
    if type(a) is float and a == 1:
        product = b
    else:
        product = a if type(b) is float and b == 1 else ops.MUL(a, b)
    return product if type(total) is float and total == 0 else ops.ADD(total, product)
