"""A probe is a line of Python in the leaves a, b, c and d. It runs on your engine and on ours."""

from __future__ import annotations

import dis
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import isclose
from numbers import Real
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ...engine import Value, topological_order
from .forms import UNSETTLED, leaves

Point = dict[str, float]  # the number of each leaf

POINTS: list[Point] = [
    {"a": 2.0, "b": 3.0, "c": 5.0, "d": 7.0},
    {"a": 0.3, "b": -1.7, "c": -0.6, "d": 1.1},
    {"a": -1.3, "b": 0.4, "c": -2.5, "d": 0.8},
    {"a": 0.7123456543, "b": 0.9345654321, "c": 1.2, "d": -0.4},  # to show up any rounding
]
LARGEST_INPUT = 40  # beyond it, a textbook formula may overflow, and that is no fault
MAX_LINES = 2_000_000  # a probe that runs more lines of Python than this will never end
UNSETTLED_CALL = re.compile(rf"\.({'|'.join(UNSETTLED)})\(")  # such as ".gelu("
JUMP_TO_ITSELF = bytes([dis.opmap["JUMP_BACKWARD"], 1])  # all of `while True: pass`, in 3.11


class EndlessError(BaseException):
    """Stops an engine that loops. It is no `Exception`, which the engine might catch."""


class Tolerance(NamedTuple):
    """How far off a number may be: by this share of its size, or by this amount."""

    relative: float
    absolute: float

    def allows(self, found: object, right: float) -> bool:
        return isinstance(found, Real) and isclose(
            found, right, rel_tol=self.relative, abs_tol=self.absolute
        )


SEVEN_DIGITS = Tolerance(1e-7, 1e-8)  # room for any formula in float64
THREE_DIGITS = Tolerance(1e-3, 1e-4)  # and in float32


class Mismatch(NamedTuple):
    """A probe that went wrong.

    `what` is the number that is wrong, such as "y.data" or "a.grad". It is "y" if the result is no
    node at all. It is "raises" if there is no result, and then `found` is the exception.
    """

    code: str
    point: Point
    what: str
    found: Any
    right: Any = None

    @property
    def is_in_gradient(self) -> bool:
        return self.what.endswith(".grad")

    @property
    def is_missing(self) -> bool:
        """Say whether no gradient arrived at all."""
        return self.is_in_gradient and isinstance(self.found, Real) and self.found == 0

    @property
    def frames(self) -> list[traceback.FrameSummary]:
        """The calls within the engine that led to the exception, if there was one."""
        calls = traceback.extract_tb(getattr(self.found, "__traceback__", None))
        return [call for call in calls if call.filename not in ("<probe>", __file__)]

    def __str__(self) -> str:
        setup = "; ".join(f"{name} = Value({self.point[name]})" for name in leaves(self.code))
        if self.what == "raises":
            where = "".join(f" (in {call.name}, line {call.lineno})" for call in self.frames[-1:])
            outcome = f"raises {spell(self.found)}{where}"
        else:
            right = "a Value" if self.what == "y" else f"{self.right:.10g}"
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

    def on_call(frame: FrameType, event: str, argument: object) -> Any:
        # A loop of one instruction never starts a new line, so there we count instructions.
        frame.f_trace_opcodes = JUMP_TO_ITSELF in frame.f_code.co_code
        return on_line

    def on_line(frame: FrameType, event: str, argument: object) -> Any:
        lines.append(frame.f_code.co_name)
        if len(lines) > max_lines:
            raise EndlessError(f"still running after {max_lines:,} lines")
        return on_line

    debugger = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield lines
    finally:
        sys.settrace(debugger)


@dataclass
class Engine:
    """A class to be graded, the names of its attributes, and the limits that it is held to."""

    make: Callable[[float], Any]
    data: str = "data"
    grad: str = "grad"
    backward: str = "backward"
    tolerance: Tolerance = SEVEN_DIGITS
    max_lines: int = MAX_LINES
    lines: Sequence[str] = ()  # of the latest probe, from watched()

    def run(self, code: str, point: Point, backward: bool = True) -> dict[str, Any]:
        """Return the value of y and the gradients of the leaves, or else y, if it is no node."""
        names = leaves(code)
        in_its_own_words = re.sub(r"\b(grad|backward)\b", lambda word: getattr(self, word[0]), code)
        compiled = _compiled(in_its_own_words)
        with watched(self.max_lines) as self.lines:
            inputs = {name: self.make(point[name]) for name in names}
            scope = dict(inputs)
            exec(compiled, scope)
            y = scope["y"]
            if type(y) not in map(type, inputs.values()) and not hasattr(y, self.grad):
                return {"y": y}
            go_back = getattr(y, self.backward)  # it must exist, even where it is not called
            if backward:
                go_back()
        found = {"y.data": _plain(getattr(y, self.data))}
        for name, leaf in inputs.items():
            grad = getattr(leaf, self.grad)  # None is how some engines say that none has arrived
            found[f"{name}.grad"] = 0.0 if grad is None else _plain(grad)
        return found

    def mismatch(
        self, *codes: str, points: Sequence[Point] = POINTS, backward: bool = True
    ) -> Mismatch | None:
        """Run each probe at each point, and return the first on which this engine is wrong."""
        for code, point in product(codes, points):
            is_unsettled = UNSETTLED_CALL.search(code)
            expected = {} if is_unsettled else right_answers(code, backward, **point)
            if not (expected or is_unsettled):
                continue
            try:
                found = self.run(code, point, backward)
                if "y" in found:
                    return Mismatch(code, point, "y", found["y"])
                if is_unsettled and backward:
                    expected = self.measured_slopes(code, point)
            except EndlessError as error:
                raise EndlessError(Mismatch(code, point, "raises", error)) from None
            except (Exception, SystemExit) as error:
                return Mismatch(code, point, "raises", error)
            for what, right in expected.items():
                if not self.tolerance.allows(found[what], right):
                    return Mismatch(code, point, what, found[what], right)
        return None

    def measured_slopes(self, code: str, point: Point) -> dict[str, float]:
        """Measure how fast this engine's own y moves with each leaf, by a central difference."""
        slopes = {}
        for leaf in leaves(code):
            x = point[leaf]
            # The error grows with the step's square, which this holds far below the tolerance.
            step = self.tolerance.relative**0.5 / 10 * max(1, abs(x))
            low, high = [
                self.run(code, point | {leaf: moved}, backward=False)["y.data"]
                for moved in (x - step, x + step)
            ]
            slopes[f"{leaf}.grad"] = float((high - low) / (2 * step))
        return slopes


@cache
def right_answers(code: str, backward: bool, **point: float) -> dict[str, float]:
    """Run a probe on our engine. Return nothing where any answer will do."""
    inputs = {name: Value(point[name]) for name in leaves(code)}
    scope: dict[str, Any] = dict(inputs)
    try:
        exec(_compiled(code), scope)
        y = scope["y"]
        if backward:
            y.backward()
    except (ValueError, ArithmeticError):
        return {}
    operands = [number for node in topological_order(y) for number in node.numbers]
    if any(abs(number) > LARGEST_INPUT and number not in point.values() for number in operands):
        return {}
    return {"y.data": y.data} | {f"{name}.grad": leaf.grad for name, leaf in inputs.items()}


def spell(error: BaseException) -> str:
    """Return an exception as the last line of a traceback shows it."""
    return f"{type(error).__name__}: {error}".removesuffix(": ")


@cache
def _compiled(code: str) -> CodeType:
    return compile(code, "<probe>", "exec")


def _plain(number: Any) -> Any:
    """Unwrap an array of one number."""
    return number.item() if hasattr(number, "dtype") and set(number.shape) <= {1} else number
