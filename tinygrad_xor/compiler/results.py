"""The result of a compiled function: from compiled code, or failing that from f itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import accumulate
from math import inf, isfinite
from operator import attrgetter
from typing import Any

from ..engine import Value, apply, clock, wide_node
from ..operation import Unlisted
from ..ops import IDENTITY, VARIABLE
from ..plumbing.floats import describe, is_real
from ..transforms.derivatives import Function, connected_to_outside, settle
from ..transforms.trees import ARRAY, LEAF, Structure, flatten, is_foreign_array, rebuild
from . import backends, printer
from .arguments import Call
from .program import NotCompiledError
from .recording import FAULTS, DoubtfulTraceError
from .tracer import Symbol, Trace

MAX_VALUES = 16  # in one result: each takes a gradient of its own, so more are quicker eagerly
NUMBA_FROM_SIZE = 1000  # operands; a smaller function is over before Numba has been entered
NUMBA_SOURCE = '# This runs on the Numba back end. To read it as Python, pass backend="python".\n'

Run = Callable[[list[float]], Any]


class Path:
    """One way through a function. `run(numbers)` gives the result, or None if a guard fails."""

    def __init__(self, run: Run, source: str, size: int, takes_arrays: bool = False) -> None:
        self.run, self.source, self.size = run, source, size
        self.takes_arrays = takes_arrays  # for `numbers`, as well as lists


class Result:
    """What a traced call returned. Making one adds the outputs and gradients to the trace."""

    def __init__(self, returned: Any, trace: Trace, detach: bool) -> None:
        self.program, self.weights = trace.program, trace.weights
        leaves, self.structure = flatten(returned, "the result of f", is_foreign_array)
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
            elif is_foreign_array(x):
                raise DoubtfulTraceError(f"it returns a {type(x).__name__}")
            elif not (x is None or isinstance(x, str) or is_real(x)):
                raise NotCompiledError(
                    f"it returns {describe(x)}",
                    "Return numbers, in lists, tuples, dicts and arrays.",
                )

    def compile(self, name: str, backend: str) -> Path:
        """Return compiled code whose results have the form of this one."""
        program, structure = self.program, self.structure
        is_for_numba = backends.can_run(backend, program)
        if backend == "numba":
            return Path(self._on_machine(name, backend), NUMBA_SOURCE, program.size, True)
        if self._is_all_floats() and _is_literal(structure) and not program.reads_weights():
            run, source = printer.once(
                program, lambda texts: repr(rebuild(structure, map(_Code, texts)))
            )
        else:
            compiled, source = printer.once(program, lambda texts: f"[{', '.join(texts)}]")
            run = self._wrapped(name, compiled)
        path = Path(run, source, program.size)
        if is_for_numba and program.size >= NUMBA_FROM_SIZE:
            self._switch_later(path, name)
        return path

    def _switch_later(self, path: Path, name: str) -> None:
        """Count a path's calls, and move it to Numba once they have shown that this will pay."""
        in_python, calls_left = path.run, backends.WORTH_LOADING // path.size

        def counted(numbers: Any) -> Any:
            nonlocal calls_left
            if (calls_left := calls_left - 1) >= 0:
                return in_python(numbers)
            if path.run is counted:
                if on_machine := self._on_machine(name, "auto"):
                    path.run, path.source, path.takes_arrays = on_machine, NUMBA_SOURCE, True
                else:
                    path.run = in_python
            return path.run(numbers)

        path.run = counted

    def _on_machine(self, name: str, backend: str) -> Any:
        if not (machine := backends.machine_for(backend, inf, len(self.weights))):
            return None
        machine.add(self.program)
        compiled, from_array = machine.single(), _rebuilder(self.structure)

        def as_list(*given: Any) -> Any:
            return None if (flat := compiled(*given)) is None else flat.tolist()

        if not self._is_all_floats() or self.program.reads_weights():
            return self._wrapped(name, as_list)
        return lambda x: None if (flat := compiled(x)) is None else from_array(flat)

    def _is_all_floats(self) -> bool:
        return not self.values and all(
            [_is_computed(x) and x.__class__ is float for x in self.leaves]
        )

    def _wrapped(self, name: str, compiled: Callable[..., Any]) -> Run:
        """Feed compiled code the weights, and turn its flat list of numbers into the result."""
        program, structure, weights, values = (
            self.program,
            self.structure,
            self.weights,
            self.values,
        )
        computed = [(i, x.__class__) for i, x in enumerate(self.leaves) if _is_computed(x)]
        reads_weights, is_all_floats = program.reads_weights(), self._is_all_floats()
        template = [None if _is_computed(x) else x for x in self.leaves]
        sizes, op = [2 * len(slopes) for slopes in program.slopes], Unlisted(name, float)

        def run(numbers: list[float]) -> Any:
            now = list(map(attrgetter("data"), weights))
            if (results := compiled(numbers, now) if reads_weights else compiled(numbers)) is None:
                return None
            if is_all_floats:
                return rebuild(structure, results)
            leaves, at = list[Any](template), len(computed)
            for (i, kind), number in zip(computed, results):
                leaves[i] = kind(number)
            for i, size in zip(values, sizes):  # one node, with an edge to each weight
                pairs, at = results[at : at + size], at + size
                slots = list(map(int, pairs[::2]))
                sources, seen = [weights[slot] for slot in slots], [now[slot] for slot in slots]
                leaves[i] = wide_node(op, leaves[i], sources, seen, pairs[1::2])
            return rebuild(structure, leaves)

        return run


def _rebuilder(structure: Structure, at: int = 0) -> Callable[[Any], Any]:
    """Return what does `rebuild` from a flat NumPy array, with no Python loop over a long row."""
    span = slice(at, at + structure.size)
    if structure is LEAF:
        return lambda flat: flat.item(at)
    if structure.kind == ARRAY:
        return lambda flat: flat[span].reshape(structure.keys)
    if structure.kind is list and set(structure.parts) <= {LEAF}:
        return lambda flat: flat[span].tolist()
    starts = accumulate([part.size for part in structure.parts], initial=at)
    parts = list(map(_rebuilder, structure.parts, starts))
    outer = structure._replace(parts=(LEAF,) * len(parts))
    return lambda flat: rebuild(outer, [part(flat) for part in parts])


def on_floats(f: Function, call: Call, detach: bool) -> Any:
    """Call f as it is. Only if that goes wrong does it get `Value`s, for the engine's verdict."""
    start = next(clock)
    try:
        result = _whole(call.apply(f))
        leaves = flatten(result, "the result of f", is_foreign_array)[0]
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
