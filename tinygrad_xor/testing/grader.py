"""`check_engine`: grade a `Value` class of your own, and say what is probably wrong with it.

The probes go from the smallest up, and each stage builds only on operations that have passed the
stages before. So the first probe that fails is a small one, and points at one cause.
"""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..engine import Value
from .probes import POINTS, Engine, Mismatch, fill, first_mismatch, is_close, leaves, run

# Not gelu or leaky_relu, whose definitions differ from engine to engine.
FUNCTIONS = "relu tanh exp log sigmoid sqrt sin cos tan atan log1p softplus"
# For each method, the ways to call it. Most engines build the later groups on the first.
BASIC = {
    "__add__": ["a + b", "a + 3"],
    "__mul__": ["a * b", "a * 3"],
    "__pow__": ["a ** 3", "a ** 2", "a ** -1", "a ** 0.5", "a ** b"],
    "__neg__": ["-a"],
}
DERIVED = {
    "__sub__": ["a - b", "a - 3"],
    "__truediv__": ["a / b", "a / 3"],
    "__radd__": ["3 + a"],
    "__rmul__": ["3 * a"],
    "__rsub__": ["3 - a"],
    "__rtruediv__": ["3 / a"],
    "__rpow__": ["3 ** a"],
    "__abs__": ["abs(a)"],
}
FORMS = BASIC | {name: [f"a.{name}()"] for name in FUNCTIONS.split()} | DERIVED
METHOD_OF = {form: method for method, forms in FORMS.items() for form in forms}
UNIT_SLOPE = {"a + b", "a + 3", "3 + a", "a - b", "a - 3", "a.relu()", "abs(a)"}
# Deep within a random graph, the other operations could magnify a harmless rounding difference.
GENTLE = {"a + b", "a * b", "a - b", "a * 3", "3 - a", "-a", "a.tanh()", "a.sigmoid()", "a.sin()"}
# Graphs in which an inner node has two users, at equal and at unequal depths.
SHARED = ["h + h", "h * c + h", "h + h * c", "h * c + h * d", "h * c * d + h", "h + h * c * d"]

CAUSES = {
    "raises": "an exception in your class",
    "forward": "the forward value is wrong",
    "swapped": "the operands are swapped: in a reflected operator, self is on the right",
    "seed": "the seed is missing: backward() must start by setting the output's grad to 1",
    "rule": "the local derivative is wrong",
    "silent": "the local derivative is wrong or never runs: is it attached to the result?",
    "child": "the result does not list this input among its children, so backward() stops there",
    "reach": "the gradient stops short: visit all nodes, in reverse topological order",
    "chain": "the chain rule's factor is missing: multiply the local derivative by out.grad",
    "overwritten": "a gradient is overwritten: accumulate with += in place of =",
    "once": "an input used twice is counted once: keep inputs in a tuple, and add up both uses",
    "equal": "two nodes with the same data are taken for one: do not define __eq__ by data",
    "twice": "a node is visited twice: keep a set of visited nodes, and run each one once",
    "order": "nodes are visited in the wrong order: a node must wait for all its users "
    "(reverse topological order)",
}


class Fault(NamedTuple):
    """Where it is, the key of its cause in `CAUSES`, and the probe that shows it."""

    method: str
    cause: str
    mismatch: Mismatch


@dataclass(repr=False)
class EngineReport:
    """`.ok` if something was checked and nothing was wrong. Print it for the findings."""

    name: str
    checked: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return bool(self.checked) and not self.faults

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [f"{self.name}: {'ok' if self.ok else 'not ok'}"]
        has_basic_fault = any(fault.method in (*BASIC, "backward()") for fault in self.faults)
        for method, cause, mismatch in self.faults:
            lines += [f"Fault in {method}:", f"    {mismatch}"]
            if has_basic_fault and method in DERIVED:
                lines.append("    It may be built on a fault above: mend that first.")
            else:
                lines.append(f"    Likely cause: {CAUSES[cause]}.")
        lines += [f"Note: {note}." for note in self.notes]
        lines.append(f"Checked: {', '.join(self.checked) or 'nothing, as no operation works'}.")
        if self.skipped:
            lines.append(f"Skipped, as the class lacks or refuses them: {', '.join(self.skipped)}.")
        return "\n".join(lines)

    def _add(self, method: str, cause: str, mismatch: Mismatch) -> None:
        """Keep the first fault of each method, with those that others rest on at the front."""
        cause = {"raises": "raises", "y.data": "forward"}.get(mismatch.what, cause)
        if cause == "forward" and _is_swapped(mismatch):
            cause = "swapped"
        if all(fault.method != method for fault in self.faults):
            self.faults.append(Fault(method, cause, mismatch))
            self.faults.sort(key=lambda f: list(FORMS).index(f.method) if f.method in FORMS else -1)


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
        report._add("the basics", "raises", Mismatch("y = a", POINTS[0], "raises", 0, error))
        return report

    _find_operations(engine, sample, report)
    forms = report.checked
    for stage in _alone, _above_another, _beneath_another, _beside_another:
        forms = list(stage(engine, forms, report))
    if report.ok:
        _in_larger_graphs(engine, forms, report)
    lost = [fault for fault in report.faults if fault.cause in ("child", "overwritten", "order")]
    if lost and engine(2.0) == engine(2.0):  # which makes a set of visited nodes lose some
        report.faults = [fault for fault in report.faults if fault not in lost]
        report._add("backward()", "equal", lost[0].mismatch)
    if report.ok:
        report.notes += _limits(engine, forms[0])
    return report


def _find_operations(engine: Engine, sample: Any, report: EngineReport) -> None:
    for method, forms in FORMS.items():
        if not hasattr(sample, method):
            report.skipped.append(forms[0])
            continue
        errors: dict[str, Exception] = {}
        for form in forms:
            try:
                run(engine, f"y = {form}", POINTS[0], backward=False)
            except Exception as error:
                errors[form] = error
        for form in forms:
            # Many engines take only a Value, or only a number, on the right. That is no fault.
            is_typo = isinstance(errors.get(form), NameError)
            is_refused = form in errors and len(errors) < len(forms) and not is_typo
            is_absent = is_refused or isinstance(errors.get(form), NotImplementedError)
            (report.skipped if is_absent else report.checked).append(form)


# Each stage yields the forms that pass it.


def _alone(engine: Engine, forms: list[str], report: EngineReport) -> Iterator[str]:
    for form in forms:
        if not (mismatch := first_mismatch(engine, f"y = {form}")):
            yield form
        elif not mismatch.is_missing:
            report._add(METHOD_OF[form], "rule", mismatch)
        elif first_mismatch(engine, f"y = {form}; y.grad = 1.0"):
            report._add(METHOD_OF[form], "silent", mismatch)
        else:
            report._add("backward()", "seed", mismatch)


def _above_another(engine: Engine, forms: list[str], report: EngineReport) -> Iterator[str]:
    """Does the gradient get through to an input that is no leaf?"""
    stopped = {}
    for form in forms:
        inners = {name: fill(forms[0], a=name, b="c") for name in leaves(form)}
        probes = [f"y = {fill(form, **{name: inner})}" for name, inner in inners.items()]
        mismatches = [first_mismatch(engine, probe) for probe in probes]
        if missing := [mismatch for mismatch in mismatches if mismatch and mismatch.is_missing]:
            stopped[form] = missing[0]
        else:
            yield form
    for form, mismatch in stopped.items():
        if len(stopped) == len(forms):
            report._add("backward()", "reach", mismatch)
        else:
            report._add(METHOD_OF[form], "child", mismatch)


def _beneath_another(engine: Engine, forms: list[str], report: EngineReport) -> Iterator[str]:
    """Is the local slope multiplied by the gradient that arrives?"""
    outers = [form for form in forms if form not in UNIT_SLOPE][:1]
    for form in forms:
        if mismatch := first_mismatch(engine, *[f"y = {fill(o, a=form, b='c')}" for o in outers]):
            report._add(METHOD_OF[form], "chain", mismatch)
        else:
            yield form


def _beside_another(engine: Engine, forms: list[str], report: EngineReport) -> Iterator[str]:
    """Do the gradients from two uses of one leaf add up?"""
    joiners = [form for form in forms if "b" in leaves(form)][:1]
    for form in forms:
        pairs = [(form, name) for name in leaves(form)] + [("a", form), (form, form)]
        probes = [f"y = {fill(joiner, a=a, b=b)}" for joiner in joiners for a, b in pairs]
        apart = first_mismatch(engine, *probes)
        together = first_mismatch(engine, f"y = {fill(form, b='a')}")
        if mismatch := together or apart:  # the smaller shows it best
            report._add(METHOD_OF[form], "overwritten" if apart else "once", mismatch)
        else:
            yield form


def _in_larger_graphs(engine: Engine, forms: list[str], report: EngineReport) -> None:
    probes = []
    if "a + b" in forms and "a * b" in forms:
        # Each several times, since a walk over a set takes another order each time.
        probes = [f"h = a * b; y = {shape}" for shape in SHARED for _ in range(4)]
    gentle, rng = [form for form in forms if form in GENTLE], random.Random(0)
    for size in sorted([*range(2, 10)] * 30) if gentle else ():
        names, lines = ["a", "b"], []
        for name in [*[f"h{i}" for i in range(1, size)], "y"]:
            a, b = rng.sample([names[-1], rng.choice(names)], 2)
            lines.append(f"{name} = {fill(rng.choice(gentle), a=a, b=b)}")
            names.append(name)
        probes.append("; ".join(lines))
    if mismatch := first_mismatch(engine, *probes):
        found = mismatch.found
        is_too_large = isinstance(found, float | int) and abs(found) > abs(mismatch.right)
        report._add("backward()", "twice" if is_too_large else "order", mismatch)


def _limits(engine: Engine, form: str) -> Iterator[str]:
    """Describe what is no fault in a teaching engine, but worth knowing."""
    try:
        run(engine, f"y = a\nfor _ in range(3000): y = {fill(form, a='y')}", {"a": 1.0, "b": 1.0})
    except RecursionError:
        yield "its depth is limited: a chain of 3,000 operations raises RecursionError"
    except Exception as error:
        yield f"a chain of 3,000 operations raises {type(error).__name__}"
    if twice := first_mismatch(engine, f"y = {fill(form, a=form, b='c')}; y.backward()"):
        yield (
            "a repeated backward() on one graph does not give twice the gradient, as it does in "
            f"PyTorch, so build the graph anew for each pass:\n    {twice}"
        )


def _is_swapped(mismatch: Mismatch) -> bool:
    if not mismatch.code.startswith("y = 3 "):
        return False
    swapped = f"y = a {mismatch.code.split()[3]} 3"
    return is_close(mismatch.found, run(Value, swapped, mismatch.point)["y.data"])
