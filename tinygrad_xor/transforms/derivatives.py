"""Derivatives of functions: `grad`, `value_and_grad`, `jacobian`, `hessian` and `jvp`.

Each call makes fresh variables, runs the function on them, and sweeps only the nodes that
depend on those variables. That is what keeps nested derivatives apart. In

    grad(lambda x: x * grad(lambda y: x + y)(1.0))(1.0)

the inner sweep treats x as a constant, and finds 1. Had it counted x's edge too, it would find 2.

A result that depends on a `Value` from outside the call, as that inner one does on x, must stay
connected to it. So then the sweep runs on `Value`s, and otherwise on floats. No `.grad` is touched.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from math import isclose, isfinite
from typing import Any, Literal, Protocol, overload

from ..arrays import NUMPYS, PYTHONS, kind_of, to_array
from ..engine import Value, apply, clock, gradients, number_of, topological_order
from ..numpy_support.advice import add_advice
from ..numpy_support.conversions import is_differentiating
from ..ops import IDENTITY, VARIABLE
from ..plumbing.arrays import is_array
from ..plumbing.floats import describe, finite
from .sweeps import Graph, careful_reverse, carefully, forward, local_slopes
from .trees import (
    ARRAY,
    LEAF,
    Structure,
    check_leaves,
    flatten,
    is_foreign_array,
    paths,
    rebuild,
    split_arrays,
)

Function = Callable[..., Any]
Argnums = int | Sequence[int]

_SINGLE = LEAF, Structure(ARRAY)  # a number, or an array with no axes
# How far two runs of f may differ. One of them may have been in float32, which has seven digits.
_RELATIVE_SLACK = 1e-5
_ABSOLUTE_SLACK = 1e-9


class Gradient(Protocol):
    """What `grad` returns: the result has the structure of x."""

    @overload
    def __call__(self, x: float, /, *args: Any, **kwargs: Any) -> float: ...
    @overload
    def __call__(self, x: Value, /, *args: Any, **kwargs: Any) -> Value: ...
    @overload
    def __call__(self, x: list[float], /, *args: Any, **kwargs: Any) -> list[float]: ...
    @overload
    def __call__(self, x: Any, /, *args: Any, **kwargs: Any) -> Any: ...


def value_and_grad(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, detach: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Return a function that gives f(x) and its gradient, from one run of f.

    >>> value_and_grad(lambda p: p["w"] * p["x"])({"w": 2, "x": 5})
    (10.0, {'w': 5.0, 'x': 2.0})
    """

    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        run = _Run(f, args, kwargs, argnums, detach, has_aux)
        if run.output_structure not in _SINGLE:
            raise ValueError(
                f"f returned a collection of {len(run.outputs)}, but a gradient needs a single "
                "number: add them up, use jacobian, or pass has_aux=True for (number, extras)"
            )
        [value] = run.finish(run.outputs)
        gradient = rebuild(run.structure, run.finish(run.gradient(run.outputs[0])))
        if has_aux:
            return (value, settle(run.aux, run.start, detach)), gradient
        return value, gradient

    return _named_after(f, value_and_gradient)


@overload
def grad(
    f: Function, argnums: Literal[0] = 0, has_aux: Literal[False] = False, detach: bool = False
) -> Gradient: ...
@overload
def grad(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, detach: bool = False
) -> Function: ...
def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False, detach: bool = False) -> Any:
    """Return the derivative of f in its first argument, or in those numbered `argnums`.

    The argument may be a number, or lists, tuples, dicts and arrays of them, and the gradient has
    the same structure. With `has_aux`, f returns `(number, extras)`, and this `(gradient, extras)`.
    The result is made of `Value`s if f uses any from outside, unless you pass `detach=True`.

    >>> grad(grad(lambda x: x**3))(2.0)
    12.0
    """
    both = value_and_grad(f, argnums, has_aux, detach)

    def gradient(*args: Any, **kwargs: Any) -> Any:
        returned, slopes = both(*args, **kwargs)
        return (slopes, returned[1]) if has_aux else slopes

    return _named_after(f, gradient)


def jacobian(f: Function, argnums: Argnums = 0, detach: bool = False) -> Function:
    """Return a function that gives the gradient of each of f's outputs, in the output's place.

    >>> jacobian(lambda x: [x[0] * x[1], x[0] + 1])([2, 5])
    [[5.0, 2.0], [1.0, 0.0]]
    """

    def all_gradients(*args: Any, **kwargs: Any) -> Any:
        run = _Run(f, args, kwargs, argnums, detach)
        if len(run.variables) < len(run.outputs):  # a sweep for each input, or for each output
            columns = [run.slopes_along({variable: 1.0}) for variable in run.variables]
            rows = [[column[i] for column in columns] for i in range(len(run.outputs))]
        else:
            rows = [run.gradient(output) for output in run.outputs]
        return _nest(run.output_structure, run.structure, list(map(run.finish, rows)))

    return _named_after(f, all_gradients)


def hessian(f: Function, argnums: Argnums = 0, detach: bool = False) -> Function:
    """Return a function that gives the matrix of f's second derivatives.

    >>> hessian(lambda x: x[0] ** 2 * x[1])([3, 5])
    [[10.0, 6.0], [6.0, 0.0]]
    """
    return jacobian(grad(f, argnums), argnums, detach)


def jvp(f: Function, x: Any, direction: Any, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
    """Return f(x) and its slope along `direction`, by one forward sweep for all outputs.

    >>> jvp(lambda x: x[0] * x[1], [2, 5], [1, 0])
    (10.0, 5.0)
    """
    moves, structure = read_numbers(direction, "direction")
    run = _Run(f, (x, *args), kwargs)
    moves = _in_order_of(run.structure, structure, moves)
    run.gives_values |= any(isinstance(move, Value) for move in moves)
    slopes = run.slopes_along(dict(zip(run.variables, moves, strict=True)))
    value = rebuild(run.output_structure, run.finish(run.outputs))
    slope = rebuild(run.output_structure, run.finish(slopes))
    return value, slope


@contextmanager
def fresh_variables(numbers: Sequence[Any]) -> Iterator[list[Value]]:
    """Make `Value`s that stand for these numbers, for the length of a `with` block."""
    variables = [apply(VARIABLE, (number,)) for number in numbers]
    for variable, number in zip(variables, numbers):
        if type(number) is not float:
            variable._kind = kind_of(number)
    token = is_differentiating.set(True)
    try:
        yield variables
    finally:
        is_differentiating.reset(token)
        for variable in variables:
            variable.op = IDENTITY  # from now on, == tells them apart like any other Values


class _Run:
    """One call of f on fresh variables.

    Attributes:
        variables, structure: the numbers that we differentiate in, and how they were nested.
        outputs, output_structure: the same for f's result.
        ends: those outputs that are `Value`s.
        start: the time on the engine's clock when the call began.
        nodes: all that f made on the way to its outputs, and the older `Value`s that it used.
        gives_values: whether the results must be `Value`s, to stay connected to the outside.
    """

    def __init__(
        self,
        f: Function,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        argnums: Argnums = 0,
        detach: bool = False,
        has_aux: bool = False,
    ) -> None:
        point: list[Any] = []
        structures: dict[int, Structure] = {}  # for the position of each argument in `argnums`
        for position in _positions(argnums, len(args)):
            name = f"args[{position}]" if position else "x"
            numbers, structures[position] = read_numbers(args[position], name, _as_it_came)
            point += numbers
        parts = tuple(structures.values())
        is_one = isinstance(argnums, int)
        self.structure = parts[0] if is_one else Structure(tuple, (), parts, len(point))

        self.start = next(clock)
        with fresh_variables(point) as self.variables:
            returned = _call_on(self.variables, f, args, kwargs, structures)
        if has_aux:
            if not isinstance(returned, tuple | list) or len(returned) != 2:
                raise TypeError(
                    f"with has_aux=True, f must return (number, extras), not {describe(returned)}"
                )
            returned, self.aux = returned
        self.outputs, self.output_structure = read_numbers(returned, "the result of f")
        self.ends = [output for output in self.outputs if isinstance(output, Value)]

        # f got a NumPy array for a series or a tensor, or it lost every Value, as pandas may.
        is_suspect = is_foreign_array if self.ends else is_array
        if any(_holds(is_suspect, args[i], structure) for i, structure in structures.items()):
            _refuse_another_function(self.outputs, partial(f, *args, **kwargs), has_aux)

        self.nodes = topological_order(*self.ends, since=self.start)
        self.reaches_outside = bool(self.nodes) and self.nodes[0].born < self.start
        was_passed_values = any([isinstance(number, Value) for number in point])
        self.gives_values = not detach and (self.reaches_outside or was_passed_values)
        if was_passed_values and self.reaches_outside:
            self._refuse_a_bypass(point)

    def _refuse_a_bypass(self, point: list[Any]) -> None:
        """Catch `grad(lambda p: model(x))(model.parameters())`, whose answer would be all zeros."""
        used = set(self.nodes)
        made_by_f = used.difference(self.variables)
        used_by_f = {source for node in made_by_f for source in node.sources}.union(self.ends)
        for given, variable in zip(point, self.variables):
            is_leaf = isinstance(given, Value) and given.op is None
            if is_leaf and variable not in used and given in used_by_f:
                raise ValueError(
                    f"f ignores the copy of {given!r} that it was given, and uses the original. "
                    "For the gradient in a model's own weights, call backward() on the loss"
                )

    @cached_property
    def graph(self) -> Graph:
        """The local slopes, which all the sweeps of a Jacobian share."""
        return local_slopes(self.nodes, self.variables, on_values=self.gives_values)

    def gradient(self, output: Any) -> list[Any]:
        """Return the slope of one output in each variable."""
        if not isinstance(output, Value):
            return [0.0] * len(self.variables)
        stands_alone = len(self.ends) == 1 and not (self.reaches_outside or self.gives_values)
        is_traced = type(output.data) is not float
        if stands_alone and not is_traced:  # the usual case takes the engine's quick loop
            return gradient_of(self.nodes, self.variables)
        grads = careful_reverse(self.graph, output)
        return [grads.get(variable, 0.0) for variable in self.variables]

    def slopes_along(self, moves: dict[Value, Any]) -> list[Any]:
        """Return how fast each output moves, when the variables move at these speeds."""
        speeds = carefully(lambda graph: forward(graph, moves), self.graph, self.ends)
        return [speeds.get(y, 0.0) if isinstance(y, Value) else 0.0 for y in self.outputs]

    def finish(self, results: list[Any]) -> list[Any]:
        """Make all the results `Value`s, or all floats."""
        if self.gives_values:
            return list(map(_as_value, results))
        return [x if type(x) is float else number_of(x) for x in results]


def _call_on(
    variables: list[Value],
    f: Function,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    structures: dict[int, Structure],
) -> Any:
    """Call f with the variables in the place of the arguments that they stand for."""
    supply = iter(variables)
    args = list(args)
    for position, structure in structures.items():
        args[position] = rebuild(structure, supply)
    try:
        return f(*args, **kwargs)
    except (TypeError, ValueError, AttributeError) as error:
        add_advice(error)
        raise


def _as_value(result: Any) -> Value:
    """Return a result as a `Value` that stands for Python's float, as a plain result would be."""
    is_ready = isinstance(result, Value) and result._kind == PYTHONS
    return result if is_ready else apply(IDENTITY, (result,))


def _holds(test: Callable[[Any], bool], tree: Any, structure: Structure) -> bool:
    """Say whether the tree holds an array that passes the test."""
    if structure.parts.count(LEAF) == len(structure.parts):  # it has no containers within
        return structure.kind == ARRAY and test(tree)
    arrays_and_numbers, _ = flatten(tree, is_leaf=is_array)
    return any(map(test, arrays_and_numbers))


def _refuse_another_function(outputs: list[Any], plain_call: Function, has_aux: bool) -> None:
    """Make sure that f gives the same result for the arguments as they were passed."""
    try:
        returned = plain_call()
        expected, _ = read_numbers(returned[0] if has_aux else returned)
    except (TypeError, AttributeError):  # it is written for Values, and so for what it got
        return
    agrees = len(outputs) == len(expected) and all(
        isclose(number_of(a), number_of(b), rel_tol=_RELATIVE_SLACK, abs_tol=_ABSOLUTE_SLACK)
        for a, b in zip(outputs, expected)
    )
    if not agrees:
        raise TypeError(
            "f gives another result on an array of Values than on x itself: pandas and PyTorch "
            "have their own std() and labels, and a frame may drop Values. Write f for NumPy "
            "alone, and pass np.asarray(x)"
        )


def _as_float(leaf: Any) -> Any:
    """Check a number, and make it a float unless it is a `Value` or a stand-in of jit's."""
    return leaf if hasattr(leaf, "apply_op") else finite(leaf)


def _as_it_came(leaf: Any) -> Any:
    """Like `_as_float`, but one of NumPy's numbers stays NumPy's."""
    number = _as_float(leaf)
    return leaf if kind_of(leaf) == NUMPYS else number


def read_numbers(
    tree: Any, name: str = "x", read: Callable[[Any], Any] = _as_float
) -> tuple[list[Any], Structure]:
    """Flatten nested numbers into floats and `Value`s. Anything else is refused by its place."""
    leaves, structure = flatten(tree, name)
    if type(tree) is Value or (set(map(type, leaves)) == {float} and isfinite(sum(leaves))):
        return leaves, structure  # the usual cases need no look at each leaf
    return check_leaves(leaves, structure, name, read), structure


def _holds_no_values(thing: Any) -> bool:
    """Say whether `flatten` may leave this whole, when it is looking for `Value`s in a result."""
    if is_array(thing):
        return bool(getattr(thing, "dtype", None) != "object")
    return not isinstance(thing, list | tuple | dict)


def connected_to_outside(leaves: Sequence[Any], start: int) -> set[Value]:
    """Return the nodes behind `leaves` that depend on a `Value` born before `start`."""
    values = [leaf for leaf in leaves if isinstance(leaf, Value)]
    connected: set[Value] = set()
    for node in topological_order(*values, since=start):
        if node.born < start or not connected.isdisjoint(node.sources):
            connected.add(node)
    return connected


def settle(result: Any, start: int, detach: bool = False) -> Any:
    """Turn the `Value`s in a result into floats, unless they depend on one born before `start`."""
    leaves, structure = flatten(result, "the result of f", _holds_no_values)
    kept = set() if detach else connected_to_outside(leaves, start)
    settled = [x.data if isinstance(x, Value) and x not in kept else x for x in leaves]
    return rebuild(structure, settled)


def gradient_of(nodes: list[Value], variables: Sequence[Value]) -> list[float]:
    """From an output's topological order, find the variables' slopes as `backward()` would."""
    slopes = gradients(nodes, variables)
    if isfinite(sum(slopes)):
        return slopes
    # Some slope was infinite. The careful sweep finds that it is harmless, or names its cause.
    grads = careful_reverse(local_slopes(nodes, variables), nodes[-1])
    return [grads.get(variable, 0.0) for variable in variables]


def _positions(argnums: Argnums, count: int) -> list[int]:
    """Return the places that `argnums` names among `count` arguments, counted from the first."""
    if argnums == 0 and count:
        return [0]
    wanted = list(argnums) if isinstance(argnums, tuple | list) else [argnums]
    if not all(type(i) is int and -count <= i < count for i in wanted):
        raise TypeError(
            f"argnums is {argnums!r}, but the call has {count} positional argument(s): "
            "pass what is to be differentiated by position, and count from 0"
        )
    positions = [i % count for i in wanted]  # type: ignore[operator]
    if len(set(positions)) < len(positions):
        raise ValueError(f"argnums names an argument twice: {argnums!r}")
    return positions


def _in_order_of(wanted: Structure, given: Structure, moves: list[Any]) -> list[Any]:
    """Match a direction with x: by key in dicts, and by position in lists, tuples and arrays."""
    if given.size != wanted.size:
        raise ValueError(f"direction has {given.size} entries, but x has {wanted.size}")
    if given == wanted or wanted.size == 1:
        return moves
    by_path = dict(zip(paths(given), moves))
    try:
        return [by_path[path] for path in paths(wanted)]
    except KeyError:
        raise ValueError(
            "direction must have the structure of x: the same keys and shapes"
        ) from None


def _nest(outer: Structure, inner: Structure, rows: list[list[Any]]) -> Any:
    """Put each output's gradient, a row, in its place. Arrays within arrays become one array."""
    skeleton, shapes = split_arrays(outer)
    supply = iter(rows)
    blocks = []
    for shape, size in shapes:
        own_rows = list(islice(supply, size))
        is_number = shape is None
        blocks.append(rebuild(inner, own_rows[0]) if is_number else _stack(shape, inner, own_rows))
    return rebuild(skeleton, blocks)


def _stack(shape: tuple[int, ...], inner: Structure, rows: list[list[Any]]) -> Any:
    """Return the gradients of an array of outputs: for each part of x, an array of both shapes."""
    if inner.kind is list and set(inner.parts) <= {LEAF}:  # a list of numbers makes one axis
        inner = Structure(ARRAY, (inner.size,), (), inner.size)
    skeleton, shapes = split_arrays(inner)
    blocks = []
    first = 0  # the first column of this part
    for own_shape, size in shapes:
        entries = [slope for row in rows for slope in row[first : first + size]]
        blocks.append(to_array(entries, shape + (own_shape or ())))
        first += size
    return rebuild(skeleton, blocks)


def _named_after(f: Function, derived: Function) -> Function:
    """Check f, and give the function that was derived from it a name such as "gradient of f"."""
    if not callable(f):
        raise TypeError(f"expected a function to differentiate, got {describe(f)}")
    derived.__qualname__ = derived.__name__ = f"{derived.__name__} of {getattr(f, '__name__', 'f')}"
    return derived
