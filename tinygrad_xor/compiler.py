"""`jit`: run a function once on `Value`s, and from then on as plain Python on floats.

The compiled code only notices *that* something went wrong. It then runs the function again
on `Value`s, so errors are the engine's own, word for word.
"""

from __future__ import annotations

import functools
import io
import pickle
from collections.abc import Callable, Sequence
from types import FunctionType, ModuleType
from typing import Any, Protocol, cast

from .codegen import Program, map_numbers
from .engine import Value, number_of
from .floats import as_list
from .ops import Op
from .tape import Tape, active_tape
from .transforms import Function, call_inside, fresh_copy, inside_transform, read_point, shaped

MAX_TRACES = 64  # kept per function, so that ever-changing arguments cannot fill the memory


class Compiled(Protocol):
    """What `jit` returns. `.source` is the Python that ran in the latest call."""

    source: str

    def __call__(self, x: Any, /, *args: Any, **kwargs: Any) -> Any: ...


def jit(f: Function) -> Compiled:
    """Compile f, whose first argument is a number or a flat sequence.

    f is traced again for another length of x, and for other further arguments. `Value`s that
    it captures are read afresh on each call. All else that it captures is fixed by the trace.

    >>> fast = jit(value_and_grad(lambda x: x[0] * sin(x[1])))
    >>> fast([2.0, 0.0])
    (0.0, [0.0, 2.0])
    >>> print(fast.source, end="")
    def compiled(x):
        x0, x1 = x
        a1 = sin(x1)
        z2 = x0 * a1
        # backward pass
        d_x1 = x0 * cos(x1)
        if not isfinite(x1 + z2 + d_x1):
            raise OverflowError
        return (z2, [a1, d_x1])
    """
    traces: dict[object, tuple[Callable[[Any], Any], str]] = {}
    is_inside = inside_transform.get

    def call(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        given = x
        if type(x) is not list and type(x) is not float:
            x = x if (listed := as_list(x)) is None else listed
        size = len(x) if type(x) is list else None
        if is_inside():
            return call_on_values(given, x, args, kwargs)
        for number in (x,) if size is None else x:
            if type(number) is not float:
                point = read_point(x)[0]
                if any(isinstance(number, Value) for number in point):
                    return call_on_values(given, x, args, kwargs)
                x = point[0] if size is None else point
                break

        key = (size, _Snapshot(args, kwargs)) if args or kwargs else size
        if (found := traces.get(key)) is None:
            if len(traces) >= MAX_TRACES:
                traces.clear()
            found = traces[key] = compile_for(given, x, args, kwargs)
        compiled, jitted.source = found
        try:
            return compiled(x)
        except (ArithmeticError, ValueError):
            pass
        return to_floats(call_on_values(given, x, args, kwargs))

    def compile_for(given: Any, x: Any, args: Any, kwargs: Any) -> tuple[Function, str]:
        point, is_list = read_point(x)
        program = trace(lambda inputs: f(shaped(inputs, given, is_list), *args, **kwargs), point)
        return program.once(is_list), program.source

    def call_on_values(given: Any, x: Any, args: Any, kwargs: Any) -> Any:
        """Run f eagerly: to raise the engine's error, or for a graph that can be differentiated."""
        point, is_list = read_point(x)
        return call_inside(
            f, shaped([fresh_copy(v) for v in point], given, is_list), *args, **kwargs
        )

    jitted = cast(Compiled, functools.update_wrapper(call, f, updated=()))
    jitted.source = "# Nothing is traced yet: call the function first.\n"
    return jitted


def trace(f: Callable[[list[Value]], Any], point: Sequence[float]) -> Program:
    """Run f on `Value`s that hold `point`, and note every operation."""
    tape = Tape(since=Value(0)._born)
    inputs = [Value(number) for number in point]
    token = active_tape.set(tape)
    try:
        result = call_inside(f, list(inputs))
    finally:
        active_tape.reset(token)
    if tape.failed:
        tape.refuse("a function that catches an error and carries on")
    return Program(tape, inputs, result)


def to_floats(result: Any) -> Any:
    """Replace each `Value` in a result by its number."""
    return map_numbers(number_of, result)


class _Snapshot(pickle.Pickler):
    """Further arguments as they are now: two are equal only if one trace can serve both.

    Pickling sees into lists, arrays and objects, so it notices a change made in place.
    The bytes are only ever compared, never loaded.
    """

    def __init__(self, *arguments: object) -> None:
        super().__init__(buffer := io.BytesIO(), protocol=4)
        self.objects: list[object] = []  # kept alive, so that their ids stay theirs
        try:
            self.dump(arguments)
        except (TypeError, pickle.PicklingError) as error:
            raise TypeError(
                f"jit cannot tell whether a further argument has changed ({error}): "
                "pass numbers, lists or arrays, or call the function without jit"
            ) from None
        self.key = buffer.getvalue(), *map(id, self.objects)

    def reducer_override(self, thing: object) -> Any:
        if thing is int:
            return NotImplemented
        is_opaque = isinstance(thing, Value | Op | type | FunctionType | ModuleType)
        if is_opaque or type(thing).__eq__ is object.__eq__:
            self.objects.append(thing)
        # An opaque thing counts by its identity alone, so any placeholder will do in the bytes.
        return (int, ()) if is_opaque else NotImplemented

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Snapshot) and self.key == other.key
