"""A probe is a line of Python in the leaves a, b, c and d. It runs on your engine and on ours."""

import re
import traceback
from collections.abc import Callable
from math import isclose
from typing import Any, NamedTuple

from ..engine import Value

Engine = Callable[[float], Any]
Point = dict[str, float]

POINTS: list[Point] = [
    {"a": 2.0, "b": 3.0, "c": 5.0, "d": 7.0},
    {"a": 0.3, "b": -1.7, "c": -0.6, "d": 1.1},
    {"a": -1.3, "b": 0.4, "c": -2.5, "d": 0.8},
    {"a": 0.7, "b": 0.9, "c": 1.2, "d": -0.4},
]


class Mismatch(NamedTuple):
    """A probe that went wrong. `what` is "y.data", a gradient such as "a.grad", or "raises"."""

    code: str
    point: Point
    what: str
    right: float
    found: Any

    @property
    def is_missing(self) -> bool:
        """Say whether no gradient arrived at all."""
        return self.what.endswith(".grad") and is_close(self.found, 0)

    def __str__(self) -> str:
        setup = "; ".join(f"{name} = Value({self.point[name]})" for name in leaves(self.code))
        outcome = f"{self.what} should be {self.right:.10g}, but is {self.found}"
        if self.what == "raises":
            frame = traceback.extract_tb(self.found.__traceback__)[-1]
            is_theirs = frame.filename not in ("<probe>", __file__) and frame.name != "check_engine"
            where = f" (in {frame.name}, line {frame.lineno})" if is_theirs else ""
            outcome = f"raises {type(self.found).__name__}: {self.found}{where}"
        return f"{setup}; {self.code}; y.backward()\n    {outcome}"


def leaves(code: str) -> list[str]:
    return sorted(set(re.findall(r"\b[abcd]\b", code)))


def fill(form: str, **operands: str) -> str:
    """Put expressions in the places of a and b: `fill("a * b", a="-a")` is `(-a) * b`."""
    bracketed = {k: v if v.isalnum() or v.endswith("()") else f"({v})" for k, v in operands.items()}
    return re.sub(r"\b[ab]\b", lambda match: bracketed.get(match[0], match[0]), form)


def run(engine: Engine, code: str, point: Point, backward: bool = True) -> dict[str, Any]:
    """Return the value of y, and the gradients of the leaves."""
    scope = {name: engine(point[name]) for name in leaves(code)}
    exec(compile(code, "<probe>", "exec"), scope)
    if backward:
        scope["y"].backward()
    return {"y.data": scope["y"].data} | {f"{n}.grad": scope[n].grad for n in leaves(code)}


def first_mismatch(engine: Engine, *codes: str) -> Mismatch | None:
    """Run each probe at each point, until the two engines differ."""
    for code in codes:
        for point in POINTS:
            try:
                expected = run(Value, code, point)
            except (ValueError, ArithmeticError):
                continue  # undefined here, so any answer will do
            if max(map(abs, expected.values())) > 1e5:
                continue  # where terms this large cancel, rounding could pass for a fault
            try:
                found = run(engine, code, point)
            except Exception as error:
                return Mismatch(code, point, "raises", 0, error)
            for what, right in expected.items():
                if not is_close(found[what], right):
                    return Mismatch(code, point, what, right, found[what])
    return None


def is_close(found: Any, right: float) -> bool:
    try:
        # None is how some engines say that no gradient has arrived.
        return isclose(found or 0.0, right, rel_tol=1e-7, abs_tol=1e-9)
    except (TypeError, ValueError):
        return False
