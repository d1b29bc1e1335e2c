"""A function of one row of a table, compiled with the loop over the rows inside the code.

Rows of one shape share their traces, one for each path that they take. Any row that compiled
code cannot do, or where it meets an error, is done eagerly. So errors are the engine's own.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from operator import add
from typing import Any, NamedTuple

from ..engine import Value, number_of
from ..floats import assign, finite
from ..lists import dot
from ..ops import ADD
from ..transforms import Function, gradient_of
from ..trees import LEAF, Structure, flatten, rebuild
from . import printer, reach
from .program import NotCompiledError, Program
from .recording import (
    FAULTS,
    MAX_KEPT_SIZE,
    Budget,
    DoubtfulTraceError,
    record,
    verify,
    without_collector,
)
from .tracer import Trace, active

COMPILE_FROM_CALLS = 40  # compiling costs about this many eager calls, whatever the model's size
MAX_PATHS = 32  # for one shape of row
ROWS_PER_GRAPH = 32  # eager graphs stay small however large the batch is


class Path:
    """One trace. `run(rows, weights)` is its Python code, made when it is first needed."""

    def __init__(self, program: Program, structure: Structure, slots: int) -> None:
        self.program, self.structure, self.slots = program, structure, slots

    @cached_property
    def run(self) -> Callable[[Iterator[Any], list[float]], tuple[Any, list[int]]]:
        code = (
            printer.summed(self.program, self.slots) if self.slots else printer.each(self.program)
        )
        return code[0]


class Shape(NamedTuple):
    """The rows that are nested alike, by number, and the paths traced for them."""

    structures: list[Structure]
    rows: list[int]
    kinds: list[type]  # for each place, int if all the rows have an int there, else float
    paths: list[Path]


class RowFunction:
    """`f(*row)` for the rows of some `columns`, each to be called about `passes` times.

    `captured` is whatever f reads besides the row. With `params`, f returns one number, and
    `summed` gives its gradient. Without, `each` gives its results.
    """

    def __init__(
        self,
        f: Function,
        columns: Sequence[Sequence[Any]],
        captured: Sequence[object],
        params: Sequence[Value] = (),
        passes: int = 1,
        jit: bool | None = None,
        backend: str = "auto",
    ) -> None:
        self.f, self.columns, self.captured, self.params = f, columns, captured, list(params)
        self.least_rows = 0 if jit else COMPILE_FROM_CALLS / passes  # of a shape, to compile it
        self.weights = self.params  # and after them, the other Values that f can reach
        self.why_eager = ""  # the latest reason, if any row was run eagerly
        self.was_compiled = False
        self.shapes: list[Shape] = []
        self.shape_of: list[int] = []
        self.numbers: list[tuple[float, ...]] = []
        self._budget, self._size = Budget(), 0
        self._is_compiling = False
        if jit is False:
            self.why_eager = "jit=False"
        elif len(columns[0]) < self.least_rows or active.get():
            self.why_eager = "the job is too small to repay compiling"
        else:
            self._is_compiling = True
            self._sort_by_shape()
            self._start_afresh()

    def current_weights(self) -> list[float]:
        """Return the numbers for `summed`, and drop the traces if anything else has changed."""
        if self._is_compiling and self._watch.change():
            self._start_afresh()
        return [weight.data for weight in self.weights]

    def summed(self, batch: Sequence[int], weights: list[float]) -> list[float]:
        """Return the slope in each parameter of the sum of f over the batch, and last that sum."""
        totals: list[float]
        if len(self.shapes) == 1 == len(paths := self.shapes[0].paths):  # a short cut for the usual
            try:
                found, missed = paths[0].run(map(self.numbers.__getitem__, batch), weights)
                if not missed:
                    return found  # type: ignore[no-any-return]
            except FAULTS:
                pass
        results, rest = self._run_compiled(batch, weights)
        parts = [totals for _, totals, _, _ in results]
        if rest:
            assign(self.params, weights[: len(self.params)])
            parts += [
                self._eager_sum(rest[i : i + ROWS_PER_GRAPH])
                for i in range(0, len(rest), ROWS_PER_GRAPH)
            ]
            if self._is_compiling and (changed := self._watch.change()):
                self._give_up(f"it keeps state, by changing {changed}")
        totals = parts[0]
        for part in parts[1:]:
            totals = list(map(add, totals, part))
        return totals if len(parts) == 1 else [ADD(total, 0.0) for total in totals]

    def each(self, on_error: Callable[[Exception, int], Exception] | None = None) -> list[Any]:
        """Return f's result for each row, as floats. `on_error` may add the row to an error."""
        found: list[Any] = [None] * len(self.columns[0])
        results, rest = self._run_compiled(range(len(found)), self.current_weights())
        for path, columns, tried, missed in results:
            skipped = set(missed)
            done = [row for position, row in enumerate(tried) if position not in skipped]
            for row, result in zip(done, _results(path.structure, columns, len(done))):
                found[row] = result
        for row in rest:
            try:
                leaves, structure = flatten(self._call(row), "the result")
                found[row] = rebuild(structure, map(_to_float, leaves))
            except FAULTS as error:
                raise (on_error(error, row) if on_error else error) from None
        return found

    def _call(self, row: int) -> Any:
        return self.f(*[column[row] for column in self.columns])

    def _eager_sum(self, rows: Sequence[int]) -> list[float]:
        total: Any = dot([self._call(row) for row in rows], [1.0] * len(rows))
        if not isinstance(total, Value):
            return [0.0] * len(self.params) + [total]
        return [*gradient_of(total, self.params), total.data]

    def _run_compiled(
        self, rows: Sequence[int], weights: list[float]
    ) -> tuple[list[Any], Sequence[int]]:
        """Return what each path made of the rows that it tried, and the rows that are left."""
        if not self._is_compiling:
            return [], rows
        results, rest, numbers = [], list[int](), self.numbers.__getitem__
        self._budget.calls += len(rows)
        for shape, todo in self._grouped(rows):
            tried = 0
            while todo and (tried < len(shape.paths) or self._trace(shape, todo[0], weights)):
                path, tried = shape.paths[tried], tried + 1
                try:
                    result, missed = path.run(map(numbers, todo), weights)
                except FAULTS:
                    break
                results.append((path, result, todo, missed))
                todo = missed and [todo[position] for position in missed]
            rest += todo
        return (results, rest) if self._is_compiling else ([], rows)

    def _grouped(self, rows: Sequence[int]) -> list[tuple[Shape, Sequence[int]]]:
        if len(self.shapes) == 1:
            return [(self.shapes[0], rows)]
        groups: dict[int, list[int]] = {}
        for row in rows:
            groups.setdefault(self.shape_of[row], []).append(row)
        return [(self.shapes[number], group) for number, group in groups.items()]

    def _sort_by_shape(self) -> None:
        known: dict[tuple[Structure, ...], int] = {}
        number, latest = 0, None
        for row, parts in enumerate(zip(*self.columns)):
            flattened = list(map(flatten, parts))
            leaves = [leaf for own, _ in flattened for leaf in own]
            structures, kinds = [structure for _, structure in flattened], list(map(type, leaves))
            if structures != latest:
                latest, number = structures, known.setdefault(tuple(structures), len(known))
            if number == len(self.shapes):
                self.shapes.append(Shape(structures, [], kinds, []))
            shape = self.shapes[number]
            if kinds != shape.kinds:
                shape.kinds[:] = [a if a is b else float for a, b in zip(shape.kinds, kinds)]
            shape.rows.append(row)
            self.shape_of.append(number)
            self.numbers.append(tuple(map(float, leaves)))

    def _start_afresh(self) -> None:
        self._watch, self._size = reach.watch(*self.captured), 0
        self.weights = list(dict.fromkeys([*self.params, *self._watch.values]))
        for shape in self.shapes:
            shape.paths.clear()

    def _give_up(self, reason: str) -> None:
        self.why_eager, self._is_compiling = reason, False
        self.shapes.clear()

    def _trace(self, shape: Shape, row: int, weights: list[float]) -> bool:
        """Add the path that this row takes to its shape, if that can be done and is worth it."""
        if not self._is_compiling:
            return False
        if len(shape.rows) < self.least_rows:
            self.why_eager = "some shapes of row are too rare to repay compiling"
            return False
        self._budget.earn(0)
        is_full = len(shape.paths) == MAX_PATHS or self._size > MAX_KEPT_SIZE
        if is_full or not self._budget.spend(Budget.CALLS_PER_TRACE // (1 if shape.paths else 4)):
            self.why_eager = self.why_eager or "it takes too many paths for tracing to pay"
            return False
        assign(self.params, weights[: len(self.params)])
        trace = Trace(self.weights)
        try:
            job = partial(self._traced_call, trace, shape, row)
            leaves, structure = without_collector(lambda: record(job, trace, self._watch))
            verify(leaves, lambda: flatten(self._call(row), "the result")[0])
        except NotCompiledError as error:
            self._give_up(error.reason)
            return False
        except Exception as error:  # the eager run will raise it, if the fault is not the trace's
            is_doubt = isinstance(error, DoubtfulTraceError | BlockingIOError)
            self.why_eager = str(error) if is_doubt else f"tracing it raised {error!r}"
            self._budget.spend(Budget.CALLS_PER_TRACE)
            return False
        shape.paths.append(Path(trace.program, structure, len(self.params)))
        self._size += trace.program.size
        self.was_compiled = True
        return True

    def _traced_call(self, trace: Trace, shape: Shape, row: int) -> tuple[list[Any], Structure]:
        inputs = iter(list(map(trace.input, self.numbers[row], shape.kinds)))
        result = self.f(*[rebuild(structure, inputs) for structure in shape.structures])
        leaves, structure = flatten(result, "the result")
        program = trace.program
        if self.params:
            is_value = isinstance(result, Value)
            program.slopes = [trace.slopes_in_weights(result, len(self.params)) if is_value else []]
        program.outputs = list(map(trace.register, leaves))
        if self.params and any(self.weights[slot].op for slot in program.weights.values()):
            raise NotCompiledError("it uses a Value that was computed outside it")
        return list(map(number_of, leaves)), structure


def _to_float(leaf: Any) -> Any:
    return leaf.data if hasattr(leaf, "apply_op") else finite(leaf)


def _results(structure: Structure, columns: list[list[float]], count: int) -> Iterator[Any]:
    """Turn a column for each output into a result for each row."""
    if structure is LEAF:
        return iter(columns[0])
    rows = zip(*columns) if columns else [()] * count
    if structure.kind is list and set(structure.parts) == {LEAF}:
        return map(list, rows)
    return (rebuild(structure, row) for row in rows)
