"""The result of a compiled function: from compiled code, or failing that from f itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import isfinite
from operator import attrgetter
from typing import Any, NamedTuple

from ..engine import Value, apply, clock, node_with_slopes
from ..floats import describe, is_real
from ..operation import Unlisted
from ..ops import IDENTITY, VARIABLE
from ..transforms import Function, connected_to_outside, settle
from ..trees import Structure, flatten, rebuild
from . import printer
from .arguments import Call
from .program import NotCompiledError
from .recording import FAULTS, DoubtfulTraceError
from .tracer import Symbol, Trace

MAX_VALUES = 16  # in one result: each takes a gradient of its own, so more are quicker eagerly


class Path(NamedTuple):
    """One way through a function. `run(numbers)` gives the result, or None if a guard fails."""

    run: Callable[[list[float]], Any]
    source: str
    size: int


class Result:
    """What a traced call returned. Making one adds the outputs and gradients to the trace."""

    def __init__(self, returned: Any, trace: Trace, detach: bool) -> None:
        self.program, self.weights = trace.program, trace.weights
        leaves, self.structure = flatten(returned, "the result of f")
        connected = set() if detach else connected_to_outside(leaves, trace.start)
        self.values = [i for i, x in enumerate(leaves) if isinstance(x, Value) and x in connected]
        if len(self.values) > MAX_VALUES:
            raise DoubtfulTraceError(
                f"it returns {len(self.values)} Values: if floats will do, pass detach=True"
            )
        slots = len(self.weights)
        self.program.slopes = [trace.slopes_in_weights(leaves[i], slots) for i in self.values]
        self.leaves = [x.data if isinstance(x, Value) else x for x in leaves]
        for x in self.leaves:
            if _is_computed(x):
                self.program.outputs.append(trace.register(x))
            elif not (x is None or isinstance(x, str) or is_real(x)):
                raise NotCompiledError(
                    f"it returns {describe(x)}",
                    "Return numbers, in lists, tuples, dicts and arrays.",
                )

    def compile(self, name: str) -> Path:
        """Return compiled code whose results have the form of this one."""
        program, structure, weights, values = (
            self.program,
            self.structure,
            self.weights,
            self.values,
        )
        computed = [(i, x.__class__) for i, x in enumerate(self.leaves) if _is_computed(x)]
        reads_weights = program.reads_weights()
        is_all_floats = [kind for _, kind in computed] == [float] * len(self.leaves)
        if is_all_floats and _is_literal(structure) and not (reads_weights or values):
            code = printer.once(program, lambda texts: repr(rebuild(structure, map(_Code, texts))))
            return Path(*code, program.size)

        compiled, source = printer.once(program, lambda texts: f"[{', '.join(texts)}]")
        template = [None if _is_computed(x) else x for x in self.leaves]
        sizes, op = [2 * len(slopes) for slopes in program.slopes], Unlisted(name, float)

        def run(numbers: list[float]) -> Any:
            now = list(map(attrgetter("data"), weights))
            if (results := compiled(numbers, now) if reads_weights else compiled(numbers)) is None:
                return None
            leaves, at = list[Any](template), len(computed)
            for (i, kind), number in zip(computed, results):
                leaves[i] = kind(number)
            for i, size in zip(values, sizes):  # one node, with an edge to each weight
                pairs, at = results[at : at + size], at + size
                slots = list(map(int, pairs[::2]))
                sources, seen = [weights[slot] for slot in slots], [now[slot] for slot in slots]
                leaves[i] = node_with_slopes(op, leaves[i], sources, seen, pairs[1::2])
            return rebuild(structure, leaves)

        return Path(run, source, program.size)


def on_floats(f: Function, call: Call, detach: bool) -> Any:
    """Call f as it is. Only if that goes wrong does it get `Value`s, for the engine's verdict."""
    start = next(clock)
    try:
        result = _whole(call.apply(f))
        leaves = flatten(result, "the result of f")[0]
        if all(
            [isfinite(x) if isinstance(x, float) else not isinstance(x, complex) for x in leaves]
        ):
            return settle(result, start, detach)
    except (*FAULTS, AttributeError):
        pass
    return on_values(f, call, detach)


def on_values(f: Function, call: Call, detach: bool) -> Any:
    """Call f with `Value`s for x, so that an error is the engine's own, word for word."""
    start = next(clock)
    variables = [apply(VARIABLE, (number,)) for number in call.numbers_of_x()]
    try:
        return settle(_whole(call.apply(f, iter(variables))), start, detach)
    except TypeError:  # it needs plain numbers, as an index does
        pass
    finally:
        for variable in variables:
            variable.op = IDENTITY
    return settle(_whole(call.apply(f)), start, detach)


def _whole(result: Any) -> Any:
    return list(result) if isinstance(result, Iterator) else result


def _is_computed(leaf: Any) -> bool:
    return type(leaf) is Symbol or (isinstance(leaf, float) and isfinite(leaf))


def _is_literal(structure: Structure) -> bool:
    return structure.kind in (None, list, tuple) and all(map(_is_literal, structure.parts))


class _Code(str):
    """Text that `repr` leaves without quotes."""

    def __repr__(self) -> str:
        return self
