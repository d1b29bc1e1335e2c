"""A probe is a line of Python in the leaves a, b, c and d. It runs on your engine and on ours."""

from __future__ import annotations

import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from math import isclose
from numbers import Real
from operator import methodcaller
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ...engine import Value, topological_order

Point = dict[str, float]

POINTS: list[Point] = [
    {"a": 2.0, "b": 3.0, "c": 5.0, "d": 7.0},
    {"a": 0.3, "b": -1.7, "c": -0.6, "d": 1.1},
    {"a": -1.3, "b": 0.4, "c": -2.5, "d": 0.8},
    {"a": 0.7123456543, "b": 0.9345654321, "c": 1.2, "d": -0.4},  # to show up any rounding
]
# Engines define these in different ways, so their slopes are held against their own values.
UNSETTLED = {
    **{name: [f"a.{name}()"] for name in ("gelu", "silu", "swish", "selu", "mish")},
    **{name: [f"a.{name}()", f"a.{name}(0.1)"] for name in ("leaky_relu", "elu")},
    **{name: [f"a.{name}(-1, 1)"] for name in ("clip", "clamp")},
}
LARGEST_INPUT = 40  # beyond it, a textbook formula may overflow, and that is no fault
MAX_LINES = 2_000_000  # a probe that runs more lines of Python than this will never end


class EndlessError(BaseException):
    """Stops an engine that loops. It is no `Exception`, which the engine might catch."""


class Mismatch(NamedTuple):
    """A probe that went wrong. `what` is "raises", or the thing that is wrong, such as "a.grad"."""

    code: str
    point: Point
    what: str
    right: Any
    found: Any

    @property
    def is_missing(self) -> bool:
        """Say whether no gradient arrived at all."""
        return self.what.endswith(".grad") and isinstance(self.found, Real) and self.found == 0

    @property
    def frames(self) -> list[traceback.FrameSummary]:
        """The calls within the engine that led to the exception, if there was one."""
        calls = traceback.extract_tb(self.found.__traceback__) if self.what == "raises" else []
        return [call for call in calls if call.filename not in ("<probe>", __file__)]

    def __str__(self) -> str:
        setup = "; ".join(f"{name} = Value({self.point[name]})" for name in leaves(self.code))
        if self.what == "raises":
            where = "".join(f" (in {call.name}, line {call.lineno})" for call in self.frames[-1:])
            outcome = f"raises {spell(self.found)}{where}"
        else:
            right = f"{self.right:.10g}" if isinstance(self.right, float) else self.right
            is_plain = isinstance(self.found, Real | None)
            found = self.found if is_plain else f"of type {type(self.found).__name__}"
            outcome = f"{self.what} should be {right}, but is {found}"
        return f"{setup}; {self.code}; y.backward()\n    {outcome}"


@contextmanager
def watched(max_lines: int = MAX_LINES) -> Iterator[list[str]]:
    """List the function of each line that runs, as a debugger could, and stop an endless loop.

    Unlike a timer, a count of lines marks alike on every machine.
    """
    lines: list[str] = []

    def on_line(frame: FrameType, event: str, argument: object) -> Any:
        lines.append(frame.f_code.co_name)
        if len(lines) > max_lines:
            raise EndlessError(f"still running after {max_lines:,} lines")
        return on_line

    debugger = sys.gettrace()
    sys.settrace(on_line)
    try:
        yield lines
    finally:
        sys.settrace(debugger)


@dataclass
class Engine:
    """A class to be graded, and the names of its attributes."""

    make: Callable[[float], Any]
    data: str = "data"
    grad: str = "grad"
    backward: str = "backward"
    tolerance: float = 1e-7
    max_lines: int = MAX_LINES
    lines: list[str] = field(default_factory=list)  # of the latest probe, from watched()

    def run(self, code: str, point: Point, backward: bool = True) -> dict[str, Any]:
        """Return the value of y and the gradients of the leaves, or else y, if it is no node."""
        names, compiled = leaves(code), _compiled(code)
        with watched(self.max_lines) as self.lines:
            inputs = {name: self.make(point[name]) for name in names}
            scope = inputs | {"grad": self.grad, "again": methodcaller(self.backward)}
            exec(compiled, scope)
            y = scope["y"]
            if type(y) not in map(type, inputs.values()) and not hasattr(y, self.grad):
                return {"y": y}
            go_back = getattr(y, self.backward)
            if backward:
                go_back()
        grads = {f"{name}.grad": getattr(leaf, self.grad) for name, leaf in inputs.items()}
        # None is how some engines say that no gradient has arrived.
        found = {what: 0.0 if grad is None else _plain(grad) for what, grad in grads.items()}
        return {"y.data": _plain(getattr(y, self.data))} | found

    def mismatch(
        self, *codes: str, points: Sequence[Point] = POINTS, backward: bool = True
    ) -> Mismatch | None:
        """Run each probe at each point, until this engine and ours differ."""
        for code, point in product(codes, points):
            is_unsettled = any(f".{name}(" in code for name in UNSETTLED)
            expected = {} if is_unsettled else right_answers(code, backward, **point)
            if not (expected or is_unsettled):
                continue
            try:
                found = self.run(code, point, backward)
                if "y" in found:
                    return Mismatch(code, point, "y", "a Value", found["y"])
                if is_unsettled and backward:
                    expected = {f"{n}.grad": self.slope(code, point, n) for n in leaves(code)}
            except EndlessError as error:
                raise EndlessError(Mismatch(code, point, "raises", 0, error)) from None
            except (Exception, SystemExit) as error:
                return Mismatch(code, point, "raises", 0, error)
            for what, right in expected.items():
                if not self.agrees(found[what], right):
                    return Mismatch(code, point, what, right, found[what])
        return None

    def slope(self, code: str, point: Point, leaf: str) -> float:
        """Measure how fast this engine's own y moves with a leaf, by a central difference."""
        x = point[leaf]
        step = self.tolerance**0.5 / 10 * max(1, abs(x))
        low, high = [self.run(code, point | {leaf: x + h}, backward=False) for h in (-step, step)]
        return float((high["y.data"] - low["y.data"]) / (2 * step))

    def agrees(self, found: Any, right: float) -> bool:
        return isinstance(found, Real) and isclose(
            found, right, rel_tol=self.tolerance, abs_tol=self.tolerance / 10
        )


@cache
def right_answers(code: str, backward: bool, **point: float) -> dict[str, float]:
    """Run a probe on our engine. Return nothing where any answer will do."""
    inputs = {name: Value(point[name]) for name in leaves(code)}
    scope: dict[str, Any] = inputs | {"grad": "grad", "again": Value.backward}
    try:
        exec(_compiled(code), scope)
        if backward:
            scope["y"].backward()
    except (ValueError, ArithmeticError):
        return {}
    inner = [n for node in topological_order(scope["y"]) for n in node.numbers]
    if any(abs(n) > LARGEST_INPUT and n not in point.values() for n in inner):
        return {}
    return {"y.data": scope["y"].data} | {f"{n}.grad": leaf.grad for n, leaf in inputs.items()}


def spell(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def leaves(code: str) -> list[str]:
    return sorted(set(re.findall(r"\b[abcd]\b", code)))


def fill(form: str, **operands: str) -> str:
    """Put expressions in the places of a and b: `fill("a * b", a="-a")` is `(-a) * b`."""
    bracketed = {k: v if v.isalnum() or v.endswith("()") else f"({v})" for k, v in operands.items()}
    return re.sub(r"\b[ab]\b", lambda match: bracketed.get(match[0], match[0]), form)


@cache
def _compiled(code: str) -> CodeType:
    return compile(code, "<probe>", "exec")


def _plain(number: Any) -> Any:
    """Unwrap an array of one number."""
    return number.item() if hasattr(number, "dtype") and set(number.shape) <= {1} else number
