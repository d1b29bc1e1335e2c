"""Derivatives of functions: `grad`, `value_and_grad`, `jacobian`, `hessian` and `jvp`.

Each call makes fresh variables, runs the function on them, and sweeps only the nodes that
depend on those variables. That is what keeps nested derivatives apart. In

    grad(lambda x: x * grad(lambda y: x + y)(1.0))(1.0)

the inner sweep treats x as a constant, and finds 1. Had it counted x's edge too, it would find 2.

The outermost transform sweeps on floats. One inside another sweeps on `Value`s, so its result
is a graph that the outer one can differentiate. None of them touches a `.grad`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, Protocol, overload

from . import ops
from .engine import (
    Value,
    add_product,
    apply,
    args_as_values,
    slope_failure,
    sweep,
    topological_order,
)
from .floats import as_list, finite
from .tape import current_tape

Function = Callable[..., Any]

inside_transform = ContextVar("inside_transform", default=False)


class Gradient(Protocol):
    """What `grad` returns: the result has the type and the shape of x."""

    @overload
    def __call__(self, x: float, /, *args: Any, **kwargs: Any) -> float: ...
    @overload
    def __call__(self, x: Value, /, *args: Any, **kwargs: Any) -> Value: ...
    @overload
    def __call__(self, x: Iterable[float], /, *args: Any, **kwargs: Any) -> list[float]: ...
    @overload
    def __call__(self, x: Iterable[Value], /, *args: Any, **kwargs: Any) -> list[Value]: ...


def value_and_grad(f: Function) -> Callable[..., tuple[Any, Any]]:
    """Return a function that gives f(x) and its gradient, from one run of f.

    >>> value_and_grad(lambda x: x[0] * x[1])([2, 5])
    (10.0, [5.0, 2.0])
    """

    def value_and_gradient(x: Any, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        run = _Run(f, x, args, kwargs)
        if run.is_list:
            raise ValueError(
                f"f returned a list of {len(run.outputs)}, but a gradient needs a single number: "
                "add them up, or use jacobian"
            )
        return run.result(run.outputs[0]), run.gradient(run.outputs[0])

    return value_and_gradient


def grad(f: Function) -> Gradient:
    """Return the derivative of f in its first argument, a number or a flat sequence.

    >>> grad(grad(lambda x: x**3))(2.0)
    12.0
    """
    both = value_and_grad(f)

    def gradient(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        return both(x, *args, **kwargs)[1]

    return gradient


def jacobian(f: Function) -> Function:
    """Return a function that gives the gradient of each of f's outputs, a row for each.

    >>> jacobian(lambda x: [x[0] * x[1], x[0] + 1])([2, 5])
    [[5.0, 2.0], [1.0, 0.0]]
    """

    def rows(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        run = _Run(f, x, args, kwargs)
        return run.like_output([run.gradient(output) for output in run.outputs])

    return rows


def hessian(f: Function) -> Function:
    """Return a function that gives the matrix of f's second derivatives.

    >>> hessian(lambda x: x[0] ** 2 * x[1])([3, 5])
    [[10.0, 6.0], [6.0, 0.0]]
    """
    return jacobian(grad(f))


def jvp(f: Function, x: Any, direction: Any, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
    """Return f(x) and its slope along `direction`, by one forward sweep for all outputs.

    >>> jvp(lambda x: x[0] * x[1], [2, 5], [1, 0])
    (10.0, 5.0)
    """
    moves = read_point(direction, "direction")[0]
    run = _Run(f, x, args, kwargs, on_values=any(isinstance(move, Value) for move in moves))
    if len(moves) != len(run.variables):
        raise ValueError(f"direction has {len(moves)} entries, but x has {len(run.variables)}")

    tangents: dict[Any, Any] = dict(zip(run.variables, moves, strict=True))
    for node in dependents(run.variables, *run.outputs):
        if node.op is None or node in tangents:
            continue
        rule_args = args_as_values(node) if run.on_values else node._args
        total = 0.0
        try:
            slopes = node.op.gradient and node.op.gradient(*rule_args)
            for position, operand in enumerate(node.inputs):
                if operand in tangents:
                    slope = slopes[position] if slopes else node.op.partials[position](*rule_args)
                    if type(slope) is float and abs(slope) == float("inf"):
                        raise OverflowError
                    total = add_product(total, slope, tangents[operand])
        except (ArithmeticError, ValueError) as error:
            raise slope_failure(node, error) from None
        tangents[node] = total
    values = [run.result(output) for output in run.outputs]
    slopes = [run.result(tangents.get(output, 0.0)) for output in run.outputs]
    return run.like_output(values), run.like_output(slopes)


def read_point(x: Any, name: str = "x") -> tuple[list[Any], bool]:
    """Return the entries of x as floats or `Value`s, and whether x was a sequence."""
    listed = as_list(x)
    try:
        point = [
            v if isinstance(v, Value) else finite(v) for v in ([x] if listed is None else listed)
        ]
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"{name} must be a number or a flat sequence of numbers: {error}"
        ) from None
    return point, listed is not None


class _NotAnArray(list[Any]):
    """The list that f gets for an array. `2 * x` would repeat it, and be silently wrong."""

    def _refuse(self, other: Any) -> Any:
        if isinstance(other, int | _NotAnArray):
            raise TypeError("f gets a list, not an array: begin it with x = np.array(x)")
        return NotImplemented

    __mul__ = __rmul__ = __imul__ = _refuse

    def __add__(self, other: Any) -> Any:
        return [*self, *other] if type(other) is list else self._refuse(other)

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return _NotAnArray(found) if isinstance(index, slice) else found


def shaped(variables: list[Value], x: Any, is_list: bool) -> Any:
    """Return what f gets in the place of x."""
    if not is_list:
        return variables[0]
    is_array = hasattr(x, "dtype") or isinstance(x, _NotAnArray)
    return _NotAnArray(variables) if is_array else list(variables)


def call_inside(f: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call f so that any transform within it returns `Value`s."""
    token = inside_transform.set(True)
    try:
        return f(*args, **kwargs)
    finally:
        inside_transform.reset(token)


def dependents(variables: Sequence[Value], *outputs: Value | float) -> list[Value]:
    """List, in topological order, the nodes on a path from `variables` to `outputs`."""
    found = set(variables)
    oldest = min([variable._born for variable in variables], default=0)
    nodes = []
    for node in topological_order(*[v for v in outputs if isinstance(v, Value)], since=oldest):
        if node in found or not found.isdisjoint(node.inputs):
            found.add(node)
            nodes.append(node)
    return nodes


def gradient_of(output: Value | float, variables: Sequence[Value], on_values: bool) -> list[Any]:
    """Return the slope of `output` in each variable, with all else held constant."""
    if not isinstance(output, Value):
        return [0.0] * len(variables)
    tape = current_tape()
    start = len(tape.nodes) if tape else 0
    grads = sweep(output, dependents(variables, output), on_values)
    if tape:
        tape.sweeps.append((start, grads))
    return [grads.get(variable, 0.0) for variable in variables]


class _Run:
    """One call of f on fresh variables."""

    def __init__(
        self, f: Function, x: Any, args: Any, kwargs: Any, on_values: bool = False
    ) -> None:
        point, self.takes_list = read_point(x)
        self.on_values = (
            on_values or inside_transform.get() or any(isinstance(v, Value) for v in point)
        )
        self.variables = [fresh_copy(v) if self.on_values else Value(v) for v in point]
        returned = call_inside(f, shaped(self.variables, x, self.takes_list), *args, **kwargs)
        self.outputs, self.is_list = read_point(returned, "the result of f")

    def result(self, number: Value | float) -> Value | float:
        if isinstance(number, Value):
            return number if self.on_values else number._data
        return fresh_copy(number) if self.on_values else number

    def gradient(self, output: Value | float) -> Any:
        slopes = gradient_of(output, self.variables, self.on_values)
        if self.on_values:
            slopes = [self.result(slope) for slope in slopes]
        return slopes if self.takes_list else slopes[0]

    def like_output(self, results: list[Any]) -> Any:
        return results if self.is_list else results[0]


def fresh_copy(number: Value | float) -> Value:
    """Make a new node with the same number, through which gradients still flow."""
    return apply(ops.IDENTITY, (number,))
