"""Trace a call, make sure that the trace can stand in for it, and keep tracing cheap."""

from __future__ import annotations

import gc
import pickle
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from math import isclose
from typing import Any, TypeVar

from ..engine import Value, number_of, topological_order
from ..ops import VARIABLE
from .known import OURS, package_of
from .program import DoubtfulTraceError, NotCompiledError, NotNowError
from .symbol import Symbol
from .tracer import Trace
from .watch import Watch

T = TypeVar("T")

FAULTS = (ArithmeticError, ValueError, IndexError)  # what compiled code raises where f would
MAX_KEPT_SIZE = 8_000_000  # operands, over all the traces that one function keeps
PRICE = 40  # a trace takes about as long as this many eager calls
MOST_SAVED = 32 * PRICE


class Budget:
    """Each call earns its own time for tracing. So tracing in vain at most doubles the time."""

    def __init__(self, calls: float) -> None:
        self.calls = min(calls, MOST_SAVED)

    def earn(self, calls: float) -> None:
        self.calls = min(self.calls + calls, MOST_SAVED)

    def spend(self) -> bool:
        """Pay for a trace, if there is enough."""
        if can_pay := self.calls >= PRICE:
            self.calls -= PRICE
        return can_pay


def without_collector(job: Callable[[], T]) -> T:
    """Pause the garbage collector, which would otherwise search a growing trace again and again."""
    if not gc.isenabled():
        return job()
    try:
        try:
            gc.disable()
            return job()
        finally:
            gc.enable()
    finally:
        gc.enable()  # again, in case Ctrl-C came during the first


def record(job: Callable[[Trace], T], watch: Watch, weights: Iterable[Value]) -> tuple[T, Trace]:
    """Run `job` under a new trace. If it changes anything, undo that, and refuse it."""
    refuse_under_a_transform(watch.values)
    trace = Trace(weights, needs_real_bools="is True" in watch.words)
    generators = [getattr(x, "bit_generator", x) for x in watch.generators]
    states = [x.__getstate__() for x in generators]
    try:
        result = trace.run(lambda: job(trace))
        if pickle.dumps([x.__getstate__() for x in generators]) != pickle.dumps(states):
            raise NotCompiledError(
                "it draws random numbers, and compiled code would repeat one draw for ever",
                "Draw them outside it, and pass them as an argument.",
            )
        if changed := watch.change():
            raise NotCompiledError(
                f"it keeps state, by changing {changed}",
                "Let it return the new state, and store that outside it.",
            )
        if trace.doubt:
            raise DoubtfulTraceError(trace.doubt)
    except BaseException as error:
        for generator, state in zip(generators, states):
            generator.__setstate__(state)
        watch.undo()
        if isinstance(error, Exception) and not isinstance(error, NotCompiledError):
            raise DoubtfulTraceError(f"tracing it raised {error!r}") from error
        raise
    return result, trace


def refuse_under_a_transform(things: Iterable[object]) -> None:
    """Compiled code gives first slopes only, and a transform around it may want more."""
    inner = [thing for thing in things if isinstance(thing, Value) and thing.op]
    if inner and any(node.op is VARIABLE for node in topological_order(*inner)):
        raise NotNowError("it is being differentiated")


def verify(traced: Sequence[Any], eager: Sequence[Any]) -> None:
    """Compare a trace's results with those of a plain call."""
    eager = list(map(number_of, eager))
    slack = 1e-12 * max([1.0, *[abs(x) for x in eager if isinstance(x, float)]])

    def agree(ours: Any, theirs: Any) -> bool:
        ours = ours.number if type(ours) is Symbol else ours
        if isinstance(ours, float) and isinstance(theirs, float | int):
            return isclose(ours, theirs, rel_tol=1e-9, abs_tol=slack)
        return bool(ours == theirs)

    if len(traced) != len(eager) or not all(map(agree, traced, eager)):
        raise DoubtfulTraceError("it gives another result when it is traced")


def merged_kinds(ours: Sequence[type], theirs: Sequence[type]) -> list[type]:
    """Return the types for one trace that serves two calls: float wherever they differ."""
    return [a if a is b else float for a, b in zip(ours, theirs)]


def warn_of_giving_up(tool: str, f: object, failure: NotCompiledError) -> None:
    """Tell the user, at their own line, that f runs eagerly."""
    level, frame = 1, sys._getframe()
    while frame.f_back and package_of(frame.f_globals.get("__name__")) == OURS:
        level, frame = level + 1, frame.f_back
    name, cure = getattr(f, "__name__", "this function"), failure.cure or f"Call it without {tool}."
    message = f"{tool} runs {name} eagerly, because {failure.reason}. {cure}"
    warnings.warn(message, RuntimeWarning, stacklevel=level)
