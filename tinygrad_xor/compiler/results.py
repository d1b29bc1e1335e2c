"""The result of a compiled function: from compiled code, or failing that from f itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate, count
from math import isfinite
from typing import Any

from ..engine import Value, clock, wide_node
from ..operation import Unlisted
from ..plumbing.floats import describe, is_real
from ..transforms.derivatives import Function, connected_to_outside, fresh_variables, settle
from ..transforms.trees import ARRAY, LEAF, Structure, flatten, is_foreign_array, rebuild
from . import backends, printer
from .arguments import Call
from .program import NotCompiledError
from .recording import FAULTS
from .symbol import Symbol
from .tracer import Trace

MAX_VALUES = 16  # in one result: each takes a gradient of its own, so more are quicker eagerly
NUMBA_FROM_SIZE = 1000  # operands; a smaller function is over before Numba has been entered
NUMBA_SOURCE = '# This runs on the Numba back end. To read it as Python, pass backend="python".\n'


class Path:
    """One way through a function. `run(numbers)` gives the result, or None if a guard fails.

    It is made from what a traced call returned, whose outputs and gradients it adds to the trace.
    """

    run: Callable[[Any], Any]
    source: str
    takes_arrays = False  # for `numbers`, as well as lists

    def __init__(self, returned: Any, trace: Trace, detach: bool) -> None:
        self.program, self.weights = trace.program, trace.weights
        leaves, self.structure = leaves_of(returned)
        connected = set() if detach else connected_to_outside(leaves, trace.start)
        self.values = [i for i, x in enumerate(leaves) if isinstance(x, Value) and x in connected]
        if len(self.values) > MAX_VALUES:
            cure = "If floats will do, pass detach=True."
            raise NotCompiledError(f"it returns {len(self.values)} Values", cure)
        slots = len(self.weights)
        self.program.slopes = [trace.slopes_in_weights(leaves[i], slots) for i in self.values]
        self.leaves = [x.data if isinstance(x, Value) else x for x in leaves]
        for x in self.leaves:
            if _is_computed(x):
                self.program.outputs.append(trace.register(x))
            elif not (x is None or isinstance(x, str) or is_real(x)):
                cure = "Return numbers, in lists, tuples, dicts and arrays."
                raise NotCompiledError(f"it returns {describe(x)}", cure)

    def compile(self, name: str, backend: str) -> None:
        """Make `run`, whose results have the form of the traced one."""
        if self.structure is LEAF and self.leaves[0] is None:  # which would say that a guard failed
            raise NotCompiledError("it returns nothing")
        program, self.op = self.program, Unlisted(name, float)
        is_all_floats = all([_is_computed(x) and x.__class__ is float for x in self.leaves])
        self.is_plain = is_all_floats and not self.values and not program.reads_weights()
        if backend == "numba":
            return self._move_to_numba(backend)
        if self.is_plain and _is_literal(self.structure):  # the code can build the result itself
            self.run, self.source = printer.once(program, self._spell_result)
        else:
            compiled, self.source = printer.once(program, lambda texts: f"[{', '.join(texts)}]")
            self.run = self._wrapped(compiled)
        if backend == "auto" and program.size >= NUMBA_FROM_SIZE:
            in_python, calls = self.run, count(1)

            def counted(numbers: Any) -> Any:
                if next(calls) == 1 + backends.WORTH_LOADING // program.size:  # now it will pay
                    self.run = in_python
                    self._move_to_numba(backend)
                return in_python(numbers)

            self.run = counted

    def _spell_result(self, texts: list[str]) -> str:
        return repr(rebuild(self.structure, texts)).replace("'", "")

    def _move_to_numba(self, backend: str) -> None:
        machine = backends.on_numba(backend, len(self.weights), 0, [(self.program, 0, 1)])
        if machine is None:
            return
        compiled = machine.single()
        finish = _rebuilder(self.structure) if self.is_plain else lambda flat: flat.tolist()

        def run(*given: Any) -> Any:
            return None if (flat := compiled(*given)) is None else finish(flat)

        self.run = run if self.is_plain else self._wrapped(run)
        self.source, self.takes_arrays = NUMBA_SOURCE, True

    def _wrapped(self, compiled: Callable[..., Any]) -> Callable[[Any], Any]:
        """Feed compiled code the weights, and turn its flat list of numbers into the result."""
        weights, reads_weights = self.weights, self.program.reads_weights()
        computed = [(i, x.__class__) for i, x in enumerate(self.leaves) if _is_computed(x)]
        template = [None if _is_computed(x) else x for x in self.leaves]

        def run(numbers: list[float]) -> Any:
            now = [weight.data for weight in weights]
            if (results := compiled(numbers, now) if reads_weights else compiled(numbers)) is None:
                return None
            if self.is_plain:
                return rebuild(self.structure, results)
            leaves, at = list[Any](template), len(computed)
            for (i, kind), number in zip(computed, results):
                leaves[i] = kind(number)
            # Then comes (slot, slope) for each weight. A Value is one node, with an edge to each.
            for i, slopes in zip(self.values, self.program.slopes):
                pairs, at = results[at : at + 2 * len(slopes)], at + 2 * len(slopes)
                slots = list(map(int, pairs[::2]))
                sources, seen = [weights[slot] for slot in slots], [now[slot] for slot in slots]
                leaves[i] = wide_node(self.op, leaves[i], sources, seen, pairs[1::2])
            return rebuild(self.structure, leaves)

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
    if structure.kind is tuple:  # the usual case, as of value_and_grad, and quicker
        return lambda flat: tuple([part(flat) for part in parts])
    outer = structure._replace(parts=(LEAF,) * len(parts))
    return lambda flat: rebuild(outer, [part(flat) for part in parts])


def eagerly(f: Function, call: Call, detach: bool) -> Any:
    """Call f as it is. Only if that goes wrong does it get `Value`s, for the engine's verdict."""
    start = next(clock)
    try:
        result = call.apply(f)
        result = list(result) if isinstance(result, Iterator) else result
    except AttributeError as error:  # it treats x as a Value, as in x.exp()
        wants_a_value = isinstance(error.obj, float | int) and hasattr(Value, error.name or "")
        if not wants_a_value or any(isinstance(x, Iterator) for x in call.objects):
            raise
        return settle(_on_values(f, call), start, detach)
    except FAULTS:
        raise_the_engines_error(f, call)
        raise
    if isinstance(result, float) and isfinite(result):
        return result
    if isinstance(result, Value) and not detach and _first_ancestor(result, start).born < start:
        return result  # as a loss does, it depends on a weight: no need to search its whole graph
    for x in leaves_of(result)[0]:
        if issubclass(type(x), complex) or (issubclass(type(x), float) and not isfinite(x)):
            raise_the_engines_error(f, call)
            break
    return settle(result, start, detach)


def _first_ancestor(node: Value, start: int) -> Value:
    while node.born >= start and (edges := node.edges):
        node = edges[0][0]
    return node


def raise_the_engines_error(f: Function, call: Call) -> None:
    """Call f with `Value`s for x, so that if a number goes wrong, the error names the operation."""
    try:
        with suppress(TypeError, AttributeError):  # it needs plain numbers, as an index does
            _on_values(f, call)
    except FAULTS as error:
        raise error from None


def _on_values(f: Function, call: Call) -> Any:
    of_x = Call(call.given, data=())
    with fresh_variables(of_x.numbers) as variables:
        result = of_x.apply(f, iter(variables))
        return list(result) if isinstance(result, Iterator) else result


def leaves_of(result: Any) -> tuple[list[Any], Structure]:
    return flatten(result, "the result of f", is_foreign_array)


def _is_computed(leaf: Any) -> bool:
    return type(leaf) is Symbol or (isinstance(leaf, float) and isfinite(leaf))


def _is_literal(structure: Structure) -> bool:
    return structure.kind in (None, list, tuple) and all(map(_is_literal, structure.parts))
