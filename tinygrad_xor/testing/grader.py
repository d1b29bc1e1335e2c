"""`check_engine`: grade a `Value` class of your own, and say what is probably wrong with it.

Each probe is a line of Python, run once with your class and once with ours. They go from the
smallest up, and each builds only on operations that have passed, so the first probe that fails
is a small one, and points at one cause.
"""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import isclose
from typing import Any, NamedTuple

from ..engine import Value

Engine = Callable[[float], Any]
Point = dict[str, float]

POINTS: list[Point] = [
    {"a": 2.0, "b": 3.0, "c": 5.0, "d": 7.0},
    {"a": 0.3, "b": -1.7, "c": 0.6, "d": 1.1},
    {"a": -1.3, "b": 0.4, "c": -2.5, "d": 0.8},
]
_OPERATORS = {"add": "+", "mul": "*", "sub": "-", "truediv": "/", "pow": "**"}
# Not gelu or leaky_relu, whose definitions differ from engine to engine.
_METHODS = (
    "relu",
    "tanh",
    "exp",
    "log",
    "sigmoid",
    "sqrt",
    "sin",
    "cos",
    "tan",
    "atan",
    "log1p",
    "softplus",
)
# For each method, the ways to call it.
FORMS: dict[str, list[str]] = {
    **{f"__{name}__": [f"a {sign} b", f"a {sign} 3"] for name, sign in _OPERATORS.items()},
    **{f"__r{name}__": [f"3 {sign} a"] for name, sign in _OPERATORS.items()},
    "__pow__": ["a ** 3", "a ** 2", "a ** -1", "a ** 0.5", "a ** b"],
    "__neg__": ["-a"],
    "__abs__": ["abs(a)"],
    **{name: [f"a.{name}()"] for name in _METHODS},
}
# Graphs in which an inner node has two users, at equal and at unequal depths.
SHARED = [
    "h + h",
    "h * h",
    "h * c + h",
    "h + h * c",
    "h * c + h * d",
    "h * c * d + h",
    "h + h * c * d",
]

CAUSES = {
    "raises": "an exception in your class",
    "forward": "the forward value is wrong",
    "swapped": "the operands are swapped: in a reflected operator, self is on the right",
    "seed": "the seed is missing: backward() must start by setting the output's grad to 1",
    "rule": "the local derivative is wrong",
    "chain": "the chain rule's factor is missing: multiply the local derivative by out.grad",
    "reach": "the gradient stops short: visit all nodes, in reverse topological order",
    "overwritten": "a gradient is overwritten: accumulate with += in place of =",
    "once": "an input used twice is counted once: keep inputs in a tuple, and add up both uses",
    "twice": "a node is visited twice: keep a set of visited nodes, and run each one once",
    "order": "nodes are visited in the wrong order: a node must wait for all its users "
    "(reverse topological order)",
}


class Mismatch(NamedTuple):
    """A probe that went wrong. `what` is "y.data", a gradient such as "a.grad", or "raises"."""

    code: str
    point: Point
    what: str
    right: float
    found: Any

    def __str__(self) -> str:
        leaves = [f"{name} = Value({self.point[name]})" for name in _leaves(self.code)]
        outcome = f"{self.what} should be {self.right:.10g}, but is {self.found}"
        if self.what == "raises":
            outcome = f"raises {type(self.found).__name__}: {self.found}"
        return f"{'; '.join(leaves)}; {self.code}; y.backward()\n  {outcome}"


@dataclass(repr=False)
class EngineReport:
    """`.ok` if something was checked and nothing was wrong. Print it for the findings."""

    name: str
    checked: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    faults: dict[str, list[tuple[str, Mismatch]]] = field(default_factory=dict)  # by cause
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return bool(self.checked) and not self.faults

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [f"{self.name}: {'ok' if self.ok else 'not ok'}"]
        for cause, [(method, mismatch), *others] in self.faults.items():
            lines += [f"Fault in {method}:", f"  {mismatch}", f"  Likely cause: {CAUSES[cause]}."]
            if others:
                lines.append("  Likewise (perhaps because they are built on it):")
                lines += [f"    {m}: " + str(other).replace("\n ", ":") for m, other in others]
        lines += [f"Note: {note}." for note in self.notes]
        lines.append(f"Checked: {', '.join(self.checked) or 'nothing, as no operation works'}.")
        if self.skipped:
            lines.append(f"Skipped, as the class lacks them: {', '.join(self.skipped)}.")
        return "\n".join(lines)

    def _add(self, cause: str, method: str, mismatch: Mismatch) -> None:
        cause = "raises" if mismatch.what == "raises" else cause
        known = self.faults.setdefault(cause, [])
        if method not in dict(known):
            known.append((method, mismatch))


def check_engine(engine: Engine) -> EngineReport:
    """Check a class that has a constructor, `.data`, `.grad` and `.backward()`.

    >>> check_engine(Value).ok
    True
    """
    report = EngineReport(getattr(engine, "__name__", repr(engine)))
    try:
        sample = engine(2.0)
        sample.data, sample.grad, sample.backward  # noqa: B018
    except Exception as error:
        report._add("raises", "the basics", Mismatch("y = a", POINTS[0], "raises", 0, error))
        return report

    sound = _check_in_pairs(engine, _check_alone(engine, sample, report), report)
    if not report.faults:
        for cause, code in _graphs(sound):
            # Repeated, since a walk over a set takes another order each time.
            if mismatch := _first_mismatch(engine, code, POINTS * 3):
                is_more = mismatch.what != "raises" and _exceeds(mismatch.found, mismatch.right)
                report._add(cause or ("twice" if is_more else "order"), "backward()", mismatch)
                break
    if report.ok and sound:
        report.notes += _limits(engine, sound)
    return report


def _check_alone(engine: Engine, sample: Any, report: EngineReport) -> dict[str, str]:
    """Try each operation by itself. Return the forms that are right, each with its method."""
    sound = {}
    for method, forms in FORMS.items():
        if not hasattr(sample, method):
            report.skipped.append(forms[0])
            continue
        errors = {form: _forward_error(engine, form) for form in forms}
        for form, error in errors.items():
            # Many engines take only a Value, or only a number, on the right. That is no fault.
            is_refusal = isinstance(error, TypeError | AttributeError | AssertionError | ValueError)
            if isinstance(error, NotImplementedError) or (is_refusal and not all(errors.values())):
                report.skipped.append(form)
                continue
            report.checked.append(form)
            if not (mismatch := _first_mismatch(engine, f"y = {form}")):
                sound[form] = method
            elif mismatch.what == "y.data":
                swapped = _run(
                    Value, f"y = {' '.join(form.split()[::-1])}", mismatch.point | {"a": 2.0}
                )
                is_swapped = _close(mismatch.found, swapped["y.data"])
                report._add("swapped" if is_swapped else "forward", method, mismatch)
            elif mismatch.found == 0 and not _first_mismatch(engine, f"y = {form}; y.grad = 1.0"):
                if "seed" not in report.faults:
                    report._add("seed", "backward()", mismatch)
            else:
                report._add("rule", method, mismatch)
    return sound


def _check_in_pairs(engine: Engine, sound: dict[str, str], report: EngineReport) -> list[str]:
    """Try each operation beneath another, and with an input used twice. Return those that pass."""
    # The outer operation must have a slope other than 1, or a missing factor would not show.
    scalers = [form for form in sound if "+" not in form and not form.startswith("a -")]
    joiner = next((form for form in sound if "b" in _leaves(form)), None)
    passed = []
    for form, method in sound.items():
        inner = form if form.endswith(")") else f"({form})"
        probes = [("chain", _fill(outer, a=inner, b="c")) for outer in scalers[:1]]
        probes += [("overwritten", _fill(joiner, a=inner, b=inner))] if joiner else []
        probes += [("once", _fill(form, b="a"))] if "b" in _leaves(form) else []
        found = {cause: _first_mismatch(engine, f"y = {code}") for cause, code in probes}
        if mismatch := found.get("chain"):
            report._add(
                *(("chain", method) if mismatch.found else ("reach", "backward()")), mismatch
            )
        elif mismatch := found.get("once") or found.get("overwritten"):  # the smaller shows it best
            report._add("overwritten" if found.get("overwritten") else "once", method, mismatch)
        else:
            passed.append(form)
    return passed


def _graphs(forms: list[str]) -> Iterator[tuple[str, str]]:
    """Yield larger and larger graphs, each with the cause that its failure suggests, if any."""
    if "a + b" in forms and "a * b" in forms:
        yield "reach", "y = a * b * c * d"
        yield from (("", f"h = a * b; y = {expression}") for expression in SHARED)
    # Others, such as exp, can turn a harmless rounding difference into a large one.
    tame = [form for form in forms if re.search(r"[-+] |\b \* |tanh|sigmoid|sin|cos|atan", form)]
    rng = random.Random(0)
    for size in sorted([*range(2, 10)] * 20) if tame else ():
        names, lines = ["a", "b"], []
        for name in [*[f"h{i}" for i in range(1, size)], "y"]:
            operands = rng.sample([names[-1], rng.choice(names)], 2)
            lines.append(f"{name} = {_fill(rng.choice(tame), a=operands[0], b=operands[1])}")
            names.append(name)
        yield "", "; ".join(lines)


def _limits(engine: Engine, forms: list[str]) -> Iterator[str]:
    """Describe what is no fault in a teaching engine, but worth knowing."""
    form = _fill(forms[0], a="y")
    try:
        _run(engine, f"y = a\nfor _ in range(3000): y = {form}", {"a": 1.0, "b": 1.0})
    except RecursionError:
        yield "its depth is limited: a chain of 3,000 operations raises RecursionError"
    except Exception as error:
        yield f"a chain of 3,000 operations raises {type(error).__name__}"
    twice = _first_mismatch(engine, f"y = a; y = {form}; y = {form}; y.backward()")
    if twice:
        found = type(twice.found).__name__ if twice.what == "raises" else twice.found
        yield (
            f"a repeated backward() on one graph gives {found}, not twice the gradient as in "
            "PyTorch: build the graph anew for each pass"
        )


def _leaves(code: str) -> list[str]:
    return sorted(set(re.findall(r"\b[abcd]\b", code)))


def _fill(form: str, **operands: str) -> str:
    return re.sub(r"\b[ab]\b", lambda match: operands.get(match[0], match[0]), form)


def _run(engine: Engine, code: str, point: Point, backward: bool = True) -> dict[str, Any]:
    """Run one of the probes above, and return the value and the gradients."""
    scope = {name: engine(point[name]) for name in _leaves(code)}
    exec(code, scope)
    if backward:
        scope["y"].backward()
    return {"y.data": scope["y"].data} | {f"{n}.grad": scope[n].grad for n in _leaves(code)}


def _forward_error(engine: Engine, form: str) -> Exception | None:
    try:
        _run(engine, f"y = {form}", POINTS[0], backward=False)
    except Exception as error:
        return error
    return None


def _first_mismatch(engine: Engine, code: str, points: list[Point] = POINTS) -> Mismatch | None:
    for point in points:
        try:
            expected = _run(Value, code, point)
        except (ValueError, ArithmeticError):
            continue  # undefined here, so any answer will do
        if max(map(abs, expected.values())) > 1e5:
            continue  # where terms this large cancel, rounding could pass for a fault
        try:
            found = _run(engine, code, point)
        except Exception as error:
            return Mismatch(code, point, "raises", 0, error)
        for what, right in expected.items():
            if not _close(found[what], right):
                return Mismatch(code, point, what, right, found[what])
    return None


def _close(found: Any, right: float) -> bool:
    try:
        # None is how some engines say that no gradient has arrived.
        return isclose(found or 0.0, right, rel_tol=1e-7, abs_tol=1e-9)
    except (TypeError, ValueError):
        return False


def _exceeds(found: Any, right: float) -> bool:
    return isinstance(found, float | int) and abs(found) > abs(right)
