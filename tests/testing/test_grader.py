import math

import micrograd.engine
import pytest

from tinygrad_xor import Value
from tinygrad_xor.testing import check_engine
from tinygrad_xor.testing.grader import CAUSES


def learner(fault=None):
    """Return a small engine as a learner might write it, with one planted fault."""

    class Scalar:
        def __init__(self, data, name="", edges=()):
            self.data, self.grad, self.name, self.edges = data, 0.0, name, edges
            if fault == "inputs in a dict":
                self.edges = list(dict(edges).items())

        def __add__(self, other):
            other = lift(other)
            return Scalar(self.data + other.data, "add", [(self, 1), (other, 1)])

        def __mul__(self, other):
            other = lift(other)
            return Scalar(self.data * other.data, "mul", [(self, other.data), (other, self.data)])

        def __sub__(self, other):
            other = lift(other)
            slope = 1 if fault == "sub's sign" else -1
            return Scalar(self.data - other.data, "sub", [(self, 1), (other, slope)])

        def __rsub__(self, other):
            return self - other if fault == "rsub swapped" else lift(other) - self

        def tanh(self):
            t = math.sin(self.data) if fault == "tanh's value" else math.tanh(self.data)
            slope = (1 - t * t) * (1.0001 if fault == "tanh's slope" else 1)
            return Scalar(t, "tanh", [(self, slope)])

        def relu(self):
            if fault == "relu raises":
                raise RuntimeError("oops")
            slope = 1 if fault == "relu's left side" else float(self.data > 0)
            return Scalar(max(self.data, 0), "relu", [(self, slope)])

        def pass_on(self):
            for operand, slope in self.edges:
                upstream = 1 if fault == f"no chain in {self.name}" else self.grad
                upstream = (
                    max(upstream, 0) if fault == f"{self.name} clips the gradient" else upstream
                )
                upstream = 0 if fault == f"{self.name} never runs" else upstream
                if fault == f"{self.name} resets when off" and not slope:
                    operand.grad = 0
                before = 0 if fault in ("=", f"= in {self.name}") else operand.grad
                operand.grad = before + slope * upstream

        def backward(self):
            if fault != "no seed":
                self.grad = 1.0
            for node in order(self):
                node.pass_on()

    if fault == "equal by data":
        Scalar.__eq__ = lambda self, other: self.data == other.data

    def lift(x):
        return x if isinstance(x, Scalar) else Scalar(x)

    def order(root):
        before, after = [], []

        def visit(node):
            if node not in before or fault == "no visited set":
                before.append(node)
                for operand, _ in () if fault == f"{node.name} forgets its child" else node.edges:
                    visit(operand)
                after.append(node)

        visit(root)
        wrong = {"no visited set": before, "preorder": before, "not reversed": after}
        return wrong.get(fault, after[::-1])

    return Scalar


@pytest.mark.parametrize(
    ("fault", "cause", "shown"),
    [
        ("sub's sign", "rule", "y = a - b; y.backward()\n    b.grad should be -1, but is 1"),
        ("tanh's slope", "rule", "y = a.tanh()"),
        ("relu's left side", "rule", "a = Value(-1.3); y = a.relu()"),
        ("tanh's value", "forward", "y.data should be 0.964"),
        ("rsub swapped", "swapped", "y = 3 - a"),
        ("relu raises", "raises", "RuntimeError: oops"),
        ("no seed", "seed", "a.grad should be 1, but is 0"),
        ("no chain in tanh", "chain", "Fault in tanh"),
        ("no chain in add", "chain", "Fault in __add__"),
        ("no chain in mul", "chain", "Fault in __mul__"),
        ("=", "overwritten", "Fault in __add__"),
        ("= in tanh", "overwritten", "Fault in tanh"),
        ("inputs in a dict", "once", "y = a + a"),
        ("no visited set", "twice", "h = a * b; y = h + h"),
        ("preorder", "order", "h = a * b"),
        ("not reversed", "reach", "but is 0"),
        ("relu forgets its child", "child", "Fault in relu"),
        ("mul forgets its child", "child", "Fault in __mul__"),
        ("relu clips the gradient", "chain", "c = Value(-0.6); y = a.relu() * c"),
        ("relu resets when off", "overwritten", "y = a.relu() + a"),
        ("tanh never runs", "silent", "Fault in tanh"),
        ("equal by data", "equal", "Fault in backward()"),
    ],
)
def test_each_planted_fault_is_shown_with_its_cause_and_no_other(fault, cause, shown):
    report = check_engine(learner(fault))
    assert not report and not report.ok
    assert {fault.cause for fault in report.faults} == {cause}, report
    assert shown in str(report) and CAUSES[cause] in str(report)


def test_a_fault_is_listed_before_those_of_operations_built_on_it():
    class Slipped(learner("no chain in mul")):
        def __truediv__(self, other):
            return self * 0.5 + self

    report = check_engine(Slipped)
    assert [fault.method for fault in report.faults] == ["__mul__", "__truediv__"]
    assert "mend that first" in str(report)


def test_a_right_engine_is_ok_and_what_it_lacks_is_listed():
    report = check_engine(learner())
    assert report and "a.tanh()" in report.checked and {"a / b", "a.exp()"} <= set(report.skipped)


def test_micrograd_is_ok_with_two_notes():
    report = check_engine(micrograd.engine.Value)
    assert report.ok and "a ** b" in report.skipped
    assert ["depth" in report.notes[0], "repeated backward()" in report.notes[1]] == [True, True]


def test_our_own_engine_is_ok_with_nothing_to_add():
    report = check_engine(Value)
    assert (report.ok, report.notes, report.skipped) == (True, [], [])


def test_an_engine_with_nothing_to_check_is_not_ok():
    class Bare:
        def __init__(self, data):
            self.data, self.grad = data, 0

        def backward(self):
            self.grad = 1

    assert not check_engine(Bare) and "nothing" in str(check_engine(Bare))


@pytest.mark.parametrize("engine", [object, float, lambda x: 1 / 0])
def test_a_class_that_raises_is_reported(engine):
    report = check_engine(engine)
    assert not report and "raises" in str(report)
