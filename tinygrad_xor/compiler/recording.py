"""Trace a call, and make sure that the trace can stand in for it."""

from __future__ import annotations

import gc
from collections.abc import Callable, Sequence
from math import isclose
from typing import Any, TypeVar

from ..engine import number_of
from .program import NotCompiledError
from .tracer import Symbol, Trace
from .watch import Watch

T = TypeVar("T")

FAULTS = (ArithmeticError, ValueError)  # what compiled code raises where the engine would
MAX_KEPT_SIZE = 8_000_000  # operands, over all the traces that one function keeps


class KeepsStateError(NotCompiledError):
    """The function changed something outside itself."""


class DoubtfulTraceError(Exception):
    """This trace is of no use, though the function may be sound. It should run eagerly."""


class Budget:
    """Tracing costs as much as tens of eager calls. When it does not pay, it must become rare."""

    FULL, CALLS_PER_TRACE = 2048, 64

    def __init__(self) -> None:
        self.calls = self.FULL

    def earn(self, calls: int = 1) -> None:
        self.calls = min(self.calls + calls, self.FULL)

    def spend(self, price: int = CALLS_PER_TRACE) -> bool:
        if can_pay := self.calls >= price:
            self.calls -= price
        return can_pay


def without_collector(job: Callable[[], T]) -> T:
    """Pause the garbage collector, which would otherwise search a growing trace again and again."""
    resume = gc.enable if gc.isenabled() else gc.isenabled  # another thread may have paused it
    try:
        try:
            gc.disable()
            return job()
        finally:
            resume()
    finally:
        resume()  # again, in case Ctrl-C came during the first


def record(job: Callable[[], T], trace: Trace, watch: Watch) -> T:
    """Run `job` under the trace. If it changes anything, undo that, and refuse it."""
    if watch.makes_randomness:
        raise _draws(f" (with {watch.makes_randomness})")
    watch.note_generators()
    try:
        result = trace.run(job)
        if watch.has_drawn():
            raise _draws("")
        if changed := watch.change():
            raise KeepsStateError(
                f"it keeps state, by changing {changed}",
                "Let it return the new state, and store that outside it.",
            )
        if trace.doubt:
            raise DoubtfulTraceError(trace.doubt)
    except BaseException:
        watch.undo()
        raise
    return result


def verify(traced: Sequence[Any], run_eagerly: Callable[[], Sequence[Any]]) -> None:
    """Compare a trace's results with those of a plain call, for what the watch cannot see."""
    eager = list(map(number_of, run_eagerly()))
    scale = max([abs(x) for x in eager if isinstance(x, float)], default=0.0)

    def agree(ours: Any, theirs: Any) -> bool:
        ours = ours.number if type(ours) is Symbol else ours
        if isinstance(ours, float) and isinstance(theirs, float | int):
            return isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-12 * scale)
        return bool(ours == theirs)

    if len(traced) != len(eager) or not all(map(agree, map(number_of, traced), eager)):
        if eager != list(map(number_of, run_eagerly())):
            raise NotCompiledError(
                "it gives another result on each call, so it draws random numbers or keeps state",
                "Pass what varies as an argument.",
            )
        raise DoubtfulTraceError("it gives another result when it is traced")


def why_it_failed(error: Exception) -> str:
    """Say why a call runs eagerly, given the error that stopped its trace."""
    is_doubt = isinstance(error, DoubtfulTraceError | BlockingIOError)
    return str(error) if is_doubt else f"tracing it raised {error!r}"


def merged_kinds(ours: Sequence[type], theirs: Sequence[type]) -> list[type]:
    """Return the types for one trace that serves two calls: float wherever they differ."""
    return [a if a is b else float for a, b in zip(ours, theirs)]


def _draws(how: str) -> NotCompiledError:
    return NotCompiledError(
        f"it draws random numbers{how}, and compiled code would repeat one draw for ever",
        "Draw them outside it, and pass them as an argument.",
    )
