import json
import math
import random
import sys

import micrograd.engine
import numpy as np
import pytest

from tinygrad_xor import Value
from tinygrad_xor.testing import check_engine
from tinygrad_xor.testing.grader.report import CAUSES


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
                self.grad = 2.0 if fault == "seed of 2" else 1.0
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
        ("seed of 2", "scaled", "Fault in backward()"),
    ],
)
def test_each_planted_fault_is_shown_with_its_cause_and_no_other(fault, cause, shown):
    report = check_engine(learner(fault))
    assert not report and not report.ok
    assert [fault.cause for fault in report.faults] == [cause], report
    assert shown in str(report) and CAUSES[cause] in str(report)


def variant(base=micrograd.engine.Value, **methods):
    """Return a copy of an engine with some methods replaced, or removed by None."""
    scope = dict(base.__add__.__globals__)
    members = {
        name: type(member)(member.__code__, scope, name, member.__defaults__)
        for name, member in vars(base).items()
        if callable(member)
    }
    members = {name: member for name, member in (members | methods).items() if member}
    scope["Value"] = type("Value", (), members)  # the copied methods make nodes of the copy
    return scope["Value"]


def unary(value, slope):
    def method(self):
        out = type(self)(value(self.data), (self,))

        def backward():
            self.grad += slope(self.data, out.data) * out.grad

        out._backward = backward
        return out

    return method


def findings(report):
    return [(fault.method, fault.cause) for fault in report.faults]


def mul_with(rule):
    def __mul__(self, other):
        other = other if isinstance(other, type(self)) else type(self)(other)
        out = type(self)(self.data * other.data, (self, other))

        def backward():
            self.grad += rule(self, other, out)
            other.grad += rule(other, self, out)

        out._backward = backward
        return out

    return __mul__


def spin(self):
    while True:
        self.grad = 1


def add_in_place(self, other):
    self.data += other.data
    return self


def add_with_a_typo(self, other):
    return add(self, other if hasattr(other, "data") else self.wrap(other))


def add_only_ints(self, other):
    return add(self, type(self)(other) if isinstance(other, int) else other)


def add(a, b):
    out = type(a)(a.data + b.data, (a, b))

    def backward():
        a.grad += out.grad
        b.grad += out.grad

    out._backward = backward
    return out


def backward_to_depth_four(self):
    def visit(node, depth):
        if node not in order and depth <= 4:
            for child in node._prev:
                visit(child, depth + 1)
            order.append(node)

    order, self.grad = [], 1
    visit(self, 0)
    for node in reversed(order):
        node._backward()


def start_at_one(self, data, children=(), op=""):
    micrograd.engine.Value.__init__(self, data, children)
    self.grad = 1


ROUNDED_EXP = unary(lambda x: math.exp(round(x, 4)), lambda x, y: y)


@pytest.mark.parametrize(
    ("methods", "method", "cause"),
    [
        ({"__pow__": None}, "__truediv__", "raises"),
        ({"exp": ROUNDED_EXP}, "exp", "forward"),
        ({"exp": unary(math.exp, lambda x, y: y * 1.000001)}, "exp", "rule"),
        ({"__add__": add_with_a_typo}, "__add__", "raises"),
        ({"__add__": add_only_ints}, "__add__", "raises"),
        ({"relu": unary(lambda x: max(x, 0) if x else 1, lambda x, y: x > 0)}, "relu", "forward"),
        ({"backward": backward_to_depth_four}, "backward()", "order"),
        ({"relu": unary(lambda x: min(max(x, 0), 6), lambda x, y: x == y)}, "relu", "forward"),
        ({"sinh": unary(math.sinh, lambda x, y: y)}, "sinh", "rule"),
        ({"__mul__": mul_with(lambda a, b, out: b * out.grad)}, "__mul__", "wrapped"),
        ({"__mul__": mul_with(lambda a, b, out: b.data)}, "__mul__", "chain"),
        ({"__mul__": mul_with(lambda a, b, y: y.data / a.data * y.grad)}, "__mul__", "raises"),
        ({"log": lambda self: None}, "log", "returns"),
        ({"log": lambda self: math.log(self.data)}, "log", "returns"),
        ({"log": lambda self: sys.exit()}, "log", "raises"),
        ({"backward": lambda self: None}, "backward()", "idle"),
        ({"backward": lambda self, seed: None}, "backward()", "raises"),
        ({"__iadd__": add_in_place}, "__iadd__", "in place"),
        ({"__init__": start_at_one}, "the basics", "start"),
        ({"backward": None}, "the basics", "basics"),
    ],
)
def test_one_slip_in_micrograd_gives_one_finding(methods, method, cause):
    report = check_engine(variant(**methods))
    assert findings(report) == [(method, cause)], report


def test_an_endless_loop_is_stopped_and_a_debugger_keeps_its_hook():
    before = sys.gettrace()
    report = check_engine(variant(backward=spin))
    assert [fault.cause for fault in report.faults] == ["endless"] and "in spin" in str(report)
    assert sys.gettrace() is before


def test_an_endless_loop_on_one_line_is_stopped():
    exec("def backward(self):\n    while True: pass", scope := {})
    report = check_engine(variant(backward=scope["backward"]))
    assert findings(report) == [("backward()", "endless")]


def test_rounding_to_twelve_decimals_passes_and_coarser_rounding_is_named():
    def report(decimals):
        tanh = unary(lambda x: round(math.tanh(x), decimals), lambda x, y: 1 - y * y)
        return check_engine(variant(tanh=tanh))

    assert report(12).ok
    assert [fault.cause for fault in report(8).faults] == ["inexact"]
    assert findings(report(6)) == [("tanh", "forward")]


@pytest.mark.parametrize("error", [1e-4, 1e-5])
@pytest.mark.parametrize("where", ["upstream", "sum", "large graphs"])
def test_a_small_error_that_no_operation_shows_alone_is_a_fault(where, error):
    class Inexact(Tiny):
        def back(self, upstream=1.0, depth=0):
            if where == "sum" and self.slope:
                self.slope *= 1 + error
            self.slope = (self.slope or 0) + upstream
            if (where, depth) in [("upstream", 1), ("large graphs", 4)]:
                upstream *= 1 + error
            for node, slope in self.edges:
                node.back(slope * upstream, depth + 1)

    assert [fault.cause for fault in check_engine(Inexact, **NAMES).faults] == ["inexact"]


def test_an_order_that_changes_from_run_to_run_is_not_blamed_on_an_operation():
    rng = random.Random(0)

    def backward(self):
        nodes, self.grad = [self], 1
        for node in nodes:
            nodes += [child for child in node._prev if child not in nodes]
        for node in rng.sample(nodes, len(nodes)):
            node._backward()

    assert findings(check_engine(variant(backward=backward))) == [("backward()", "order")]


def test_what_is_built_on_a_fault_is_listed_under_it_and_earns_no_mark():
    report = check_engine(variant(__mul__=mul_with(lambda a, b, out: b.data)))
    assert {"__neg__", "__sub__", "__truediv__"} <= set(report.faults[0].also)
    assert "a + b" in report.passed and not {"a * b", "-a", "3 * a"} & set(report.passed)


def test_separate_slips_stay_separate():
    wrong = {"exp": unary(math.exp, lambda x, y: x), "sin": unary(math.sin, lambda x, y: y)}
    slipped = variant(
        __mul__=mul_with(lambda a, b, out: b.data), __truediv__=lambda a, b: a * b, **wrong
    )
    assert findings(check_engine(slipped)) == [
        ("__mul__", "chain"),
        ("exp", "rule"),
        ("sin", "rule"),
        ("__truediv__", "forward"),
    ]


def test_a_sign_that_cancels_in_some_operations_is_still_one_finding():
    class Flipped(Tiny):
        def __sub__(self, other):
            return self + other * Flipped(-1)

        def back(self, upstream=1.0):
            self.slope = (self.slope or 0) + upstream
            for node, slope in self.edges:
                Flipped.back(node, -slope * upstream)

    assert findings(check_engine(Flipped, **NAMES)) == [("backward()", "scaled")]


def test_two_crashes_are_two_findings():
    report = check_engine(variant(exp=lambda self: 1 / 0, log=lambda self: [][0]))
    assert findings(report) == [("exp", "raises"), ("log", "raises")]


def test_the_lectures_tanh_is_right_with_a_note_on_overflow():
    tanh = unary(lambda x: (math.exp(2 * x) - 1) / (math.exp(2 * x) + 1), lambda x, y: 1 - y * y)
    report = check_engine(variant(tanh=tanh), require=["tanh"])
    assert report.ok and "range of tanh" in report.notes[-1] and "Overflow" in report.notes[-1]


def test_a_limit_of_range_is_no_fault_even_where_graphs_could_reach_it():
    def tanh(x):
        return math.tanh(x) if abs(x) <= 40 else math.nan

    others = ["__neg__", "__sub__", "__rsub__", "__pow__", "__truediv__", "__rtruediv__"]
    engine = variant(tanh=unary(tanh, lambda x, y: 1 - y * y), **dict.fromkeys(others))
    assert check_engine(engine).ok


def test_an_engine_in_float32_is_right_with_a_note():
    def start(self, data, children=(), op=""):
        micrograd.engine.Value.__init__(self, np.float32(data), children)

    report = check_engine(variant(__init__=start, tanh=unary(np.tanh, lambda x, y: 1 - y * y)))
    assert report.ok and "float32" in report.notes[0], report


def clip_with(slope):
    return lambda self, low, high: unary(lambda x: min(max(x, low), high), slope)(self)


def leaky_with(slope):
    return lambda self, leak: unary(lambda x: max(x, leak * x), lambda x, y: slope(x, leak))(self)


def silu(x):
    return x / (1 + np.exp(-x))


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("clip", clip_with(lambda x, y: x == y), clip_with(lambda x, y: 1)),
        ("leaky_relu", leaky_with(lambda x, k: k if x < 0 else 1), leaky_with(lambda x, k: 1)),
        ("silu", unary(silu, lambda x, y: y + (1 - y) / (1 + np.exp(-x))), unary(silu, max)),
    ],
)
@pytest.mark.parametrize("number", [float, np.float32])
def test_a_function_with_no_one_definition_is_held_to_its_own_values(name, right, wrong, number):
    def start(self, data, children=(), op=""):
        micrograd.engine.Value.__init__(self, number(data), children)

    others = ["__neg__", "__sub__", "__rsub__", "__pow__", "__truediv__", "__rtruediv__", "relu"]
    small = {"__init__": start} | dict.fromkeys(others)
    report = check_engine(variant(**small, **{name: right}), require=[name])
    assert report.ok and not any("range" in note for note in report.notes), report
    assert findings(check_engine(variant(**small, **{name: wrong}))) == [(name, "rule")]


def test_a_method_that_is_not_checked_is_listed():
    calls = []
    report = check_engine(variant(cube=lambda self: calls.append(1), clip=lambda a, lo, hi: None))
    assert report.ok and (report.unknown, calls) == (["cube"], []) and "cube" in str(report)
    assert "a.clip(-1, 1)" in report.skipped


class Tiny:
    """Only + and *, only between nodes, and names of its own."""

    def __init__(self, number, *edges):
        self.number, self.slope, self.edges = number, None, edges

    def __add__(self, other):
        return type(self)(self.number + other.number, (self, 1), (other, 1))

    def __mul__(self, other):
        edges = (self, other.number), (other, self.number)
        return type(self)(self.number * other.number, *edges)

    def exp(self):
        raise NotImplementedError

    def back(self, upstream=1.0):
        self.slope = (self.slope or 0) + upstream
        for node, slope in self.edges:
            node.back(slope * upstream)


NAMES = {"data": "number", "grad": "slope", "backward": "back"}


def test_other_attribute_names_are_accepted_and_suggested():
    report = check_engine(Tiny, require=["+", "*", "+="], **NAMES)
    assert report.ok and report.passed == ["a + b", "a * b", "a += b", "a *= b"]
    assert "data=" in str(check_engine(Tiny))


@pytest.mark.parametrize(
    ("name", "method"),
    [("/", "__truediv__"), ("**", "__pow__"), ("tanh", "tanh"), ("a + 3", "a + 3"), ("exp", "exp")],
)
def test_a_required_operation_that_is_missing_is_a_fault(name, method):
    report = check_engine(Tiny, require=["+", name], **NAMES)
    assert findings(report) == [(method, "missing")] and "a + b" in report.passed


def test_bad_arguments_are_explained():
    with pytest.raises(ValueError, match=r"cannot require 'tahn'.*tanh"):
        check_engine(Value, require=["tahn"])
    with pytest.raises(TypeError, match="the class itself"):
        check_engine(Value(1))


def test_a_report_converts_to_plain_data():
    marks = check_engine(learner("relu raises"), require=["exp"]).to_dict()
    assert json.loads(json.dumps(marks)) == marks and marks["ok"] is False
    assert [fault["cause"] for fault in marks["faults"]] == ["raises", "missing"]
    assert "oops" in marks["faults"][0]["example"] and "a.tanh()" in marks["passed"]


def test_a_right_engine_is_ok_and_what_it_lacks_is_listed():
    report = check_engine(learner())
    assert report and "a.tanh()" in report.checked and {"a / b", "a.exp()"} <= set(report.skipped)


def test_micrograd_is_ok_with_two_notes():
    report = check_engine(micrograd.engine.Value)
    assert report.ok and "a ** b" in report.skipped
    assert ["depth" in report.notes[0], "repeated backward()" in report.notes[1]] == [True, True]


def test_our_own_engine_is_ok_with_nothing_to_add():
    report = check_engine(Value)
    assert (report.ok, report.notes, report.skipped) == (True, [], ["a.leaky_relu(0.1)"])
    assert {"a.gelu()", "a.leaky_relu()"} <= set(report.passed)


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
