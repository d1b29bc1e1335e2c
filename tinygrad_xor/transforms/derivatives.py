"""Derivatives of functions: `grad`, `value_and_grad`, `jacobian`, `hessian` and `jvp`.

Each call makes fresh variables, runs the function on them, and sweeps only the nodes that
depend on those variables. That is what keeps nested derivatives apart. In

    grad(lambda x: x * grad(lambda y: x + y)(1.0))(1.0)

the inner sweep treats x as a constant, and finds 1. Had it counted x's edge too, it would find 2.

A result that depends on a `Value` from outside the call, as that inner one does on x, must stay
connected to it. So then the sweep runs on `Value`s, and otherwise on floats. No `.grad` is touched.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from math import isclose, isfinite
from typing import Any, Literal, Protocol, overload

from ..arrays import to_array
from ..engine import Value, apply, clock, gradients, number_of, topological_order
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
PLAIN_ARRAY = (
    "np.array([...]) and np.asarray(x) make plain arrays of objects, on which NumPy can do little. "
    "Keep x as it came, and put Values together with np.stack or np.block."
)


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
        return ((value, settle(run.aux, run.start, detach)) if has_aux else value), gradient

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
        value, slopes = both(*args, **kwargs)
        return (slopes, value[1]) if has_aux else slopes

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
    return rebuild(run.output_structure, run.finish(run.outputs)), rebuild(
        run.output_structure, run.finish(slopes)
    )


@contextmanager
def fresh_variables(numbers: Sequence[Any]) -> Iterator[list[Value]]:
    """Make `Value`s that stand for these numbers, for the length of a `with` block."""
    variables = [apply(VARIABLE, (number,)) for number in numbers]
    try:
        yield variables
    finally:
        for variable in variables:
            variable.op = IDENTITY  # from now on, == tells them apart like any other Values


class _Run:
    """One call of f on fresh variables."""

    def __init__(
        self,
        f: Function,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        argnums: Argnums = 0,
        detach: bool = False,
        has_aux: bool = False,
    ) -> None:
        positions, args = _positions(argnums, len(args)), list(args)
        read = [read_numbers(args[i], f"args[{i}]" if i else "x") for i in positions]
        point = [number for numbers, _ in read for number in numbers]
        parts = tuple([structure for _, structure in read])
        is_one = isinstance(argnums, int)
        self.structure = parts[0] if is_one else Structure(tuple, (), parts, len(point))

        self.start, given = next(clock), list(args)
        with fresh_variables(point) as self.variables:
            supply = iter(self.variables)
            for position, structure in zip(positions, parts):
                args[position] = rebuild(structure, supply)
            try:
                returned = f(*args, **kwargs)
            except (TypeError, AttributeError) as error:
                if re.match(r"(Cannot cast |loop of )?ufunc |'float' object has no", str(error)):
                    error.add_note(PLAIN_ARRAY)
                raise
        if has_aux:
            if not isinstance(returned, tuple | list) or len(returned) != 2:
                raise TypeError(
                    f"with has_aux=True, f must return (number, extras), not {describe(returned)}"
                )
            returned, self.aux = returned
        self.outputs, self.output_structure = read_numbers(returned, "the result of f")

        self.ends = [output for output in self.outputs if isinstance(output, Value)]
        # f got a NumPy array for a series or a tensor, or it lost every Value, as pandas may.
        suspect = is_foreign_array if self.ends else is_array
        if any(_holds(suspect, given[i], part) for i, part in zip(positions, parts)):
            _refuse_another_function(self.outputs, partial(f, *given, **kwargs), has_aux)

        self.nodes = topological_order(*self.ends, since=self.start)
        self.reaches_outside = bool(self.nodes) and self.nodes[0].born < self.start
        passed = [number for number in point if isinstance(number, Value)]
        self.gives_values = not detach and (self.reaches_outside or bool(passed))
        if passed and self.reaches_outside:
            self._refuse_a_bypass(point)

    def _refuse_a_bypass(self, point: list[Any]) -> None:
        """Catch `grad(lambda p: model(x))(model.parameters())`, whose answer would be all zeros."""
        used = set(self.nodes)
        direct = {source for node in used.difference(self.variables) for source in node.sources}
        for given, variable in zip(point, self.variables):
            is_leaf = isinstance(given, Value) and given.op is None
            if is_leaf and variable not in used and (given in direct or given in self.ends):
                raise ValueError(
                    f"f ignores the copy of {given!r} that it was given, and uses the original. "
                    "For the gradient in a model's own weights, call backward() on the loss"
                )

    @cached_property
    def graph(self) -> Graph:
        return local_slopes(self.nodes, self.variables, on_values=self.gives_values)

    def gradient(self, output: Any) -> list[Any]:
        """Return the slope of one output in each variable."""
        if not isinstance(output, Value):
            return [0.0] * len(self.variables)
        is_alone = len(self.ends) == 1 and not (self.reaches_outside or self.gives_values)
        if is_alone and type(output.data) is float:  # the usual case takes the engine's quick loop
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
            return [x if isinstance(x, Value) else apply(IDENTITY, (x,)) for x in results]
        return [x if type(x) is float else number_of(x) for x in results]


def _holds(test: Callable[[Any], bool], tree: Any, structure: Structure) -> bool:
    if structure.parts.count(LEAF) == len(structure.parts):  # it has no containers within
        return structure.kind == ARRAY and test(tree)
    return any(map(test, flatten(tree, is_leaf=is_array)[0]))


def _refuse_another_function(outputs: list[Any], plain: Function, has_aux: bool) -> None:
    """Make sure that f gives the same result for the arguments as they were passed."""
    try:
        expected = read_numbers(plain()[0] if has_aux else plain())[0]
    except (TypeError, AttributeError):  # it is written for Values, and so for what it got
        return
    pairs = zip(map(number_of, outputs), map(number_of, expected))
    if len(outputs) != len(expected) or not all(
        isclose(a, b, rel_tol=1e-5, abs_tol=1e-9) for a, b in pairs
    ):
        raise TypeError(
            "f gives another result on an array of Values than on x itself: pandas and PyTorch "
            "have their own std() and labels, and a frame may drop Values. Write f for NumPy "
            "alone, and pass np.asarray(x)"
        )


def read_numbers(tree: Any, name: str = "x") -> tuple[list[Any], Structure]:
    """Flatten nested numbers into floats and `Value`s. Anything else is refused by its place."""
    leaves, structure = flatten(tree, name)
    if type(tree) is Value or (set(map(type, leaves)) == {float} and isfinite(sum(leaves))):
        return leaves, structure  # the usual cases need no look at each leaf
    return check_leaves(leaves, structure, name, _number), structure


def _number(leaf: Any) -> Any:
    return leaf if hasattr(leaf, "apply_op") else finite(leaf)


def _holds_no_values(thing: Any) -> bool:
    """Say whether `flatten` may leave this whole, when it is looking for `Value`s in a result."""
    if is_array(thing):
        return bool(getattr(thing, "dtype", None) != "object")
    return not isinstance(thing, list | tuple | dict)


def connected_to_outside(leaves: Sequence[Any], start: int) -> set[Value]:
    """Return the nodes behind `leaves` that depend on a `Value` born before `start`."""
    connected: set[Value] = set()
    for node in topological_order(*[v for v in leaves if isinstance(v, Value)], since=start):
        if node.born < start or not connected.isdisjoint(node.sources):
            connected.add(node)
    return connected


def settle(result: Any, start: int, detach: bool = False) -> Any:
    """Turn the `Value`s in a result into floats, unless they depend on one born before `start`."""
    leaves, structure = flatten(result, "the result of f", _holds_no_values)
    kept = set() if detach else connected_to_outside(leaves, start)
    return rebuild(
        structure, [v.data if isinstance(v, Value) and v not in kept else v for v in leaves]
    )


def gradient_of(nodes: list[Value], variables: Sequence[Value]) -> list[float]:
    """From an output's topological order, find the variables' slopes as `backward()` would."""
    if isfinite(sum(slopes := gradients(nodes, variables))):
        return slopes
    grads = careful_reverse(local_slopes(nodes, variables), nodes[-1])
    return [grads.get(variable, 0.0) for variable in variables]


def _positions(argnums: Argnums, count: int) -> list[int]:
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
    blocks, at = [], 0
    skeleton, shapes = split_arrays(outer)
    for shape, size in shapes:
        own, at = rows[at : at + size], at + size
        blocks.append(rebuild(inner, own[0]) if shape is None else _stack(shape, inner, own))
    return rebuild(skeleton, blocks)


def _stack(shape: tuple[int, ...], inner: Structure, rows: list[list[Any]]) -> Any:
    """Return the gradients of an array of outputs: for each part of x, an array of both shapes."""
    if inner.kind is list and set(inner.parts) <= {LEAF}:
        inner = Structure(ARRAY, (inner.size,), (), inner.size)
    blocks, at = [], 0
    skeleton, shapes = split_arrays(inner)
    for own_shape, size in shapes:
        entries = [slope for row in rows for slope in row[at : at + size]]
        blocks.append(to_array(entries, shape + (own_shape or ())))
        at += size
    return rebuild(skeleton, blocks)


def _named_after(f: Function, derived: Function) -> Function:
    if not callable(f):
        raise TypeError(f"expected a function to differentiate, got {describe(f)}")
    derived.__qualname__ = derived.__name__ = f"{derived.__name__} of {getattr(f, '__name__', 'f')}"
    return derived
