"""What each step of the course asks for. A check returns what is wrong, or "" if nothing is."""

import itertools
import math
import random
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from numbers import Real
from typing import Any

from ..testing.grader.engines import BACKWARD, Grader
from ..testing.grader.probes import EndlessError, Engine, fill, spell, watched
from ..testing.grader.report import EngineReport
from . import starter

OPERATIONS = {
    1: ["a + b", "a * b"],
    2: ["a + 3", "3 + a", "a * 3", "3 * a"],
    3: [
        *["-a", "a - b", "a - 3", "3 - a", "a / b", "a / 3", "3 / a"],
        *["a ** 3", "a ** 2", "a ** -1", "a ** 0.5"],
    ],
    4: ["a.exp()", "a.tanh()", "a.relu()"],
}
WEIGHTS, INPUTS = [0.5, -0.7, 0.2, 0.9, -0.4, 0.1], [0.6, 1.5, -2.0, 0.3, 0.0, 0.8]
XOR = {(0.0, 0.0): 0.0, (0.0, 1.0): 1.0, (1.0, 0.0): 1.0, (1.0, 1.0): 0.0}


class Steps:
    """The checks of one student's class, `Number`, and of the other `names` in that file."""

    def __init__(self, number: Any, names: dict[str, Any]) -> None:
        self.Number, self.names = number, names
        self.working: list[str] = []  # the operations that have passed, on which checks may build
        self.has_edges = False  # whether the starter's backward() can follow this class's graphs
        self.outputs: list[float] = []  # what the network gives for XOR, once it has learned

    def check(self, step: int) -> str:
        if step == 5:
            return attempt(self.check_backward, self.names["__file__"])
        check = self.check_network if step == 6 else partial(self.check_operations, step)
        # A fault in backward() belongs to step 5, so the other steps try the starter's first.
        with self.starters_backward():
            problem = attempt(check, self.names["__file__"])
        if step == 1:
            self.has_edges = bool(self.working)
        if not problem:
            return ""
        with_own_backward = attempt(check, self.names["__file__"])
        return problem if with_own_backward and self.has_edges else with_own_backward

    @contextmanager
    def starters_backward(self) -> Iterator[None]:
        own, self.Number.backward = self.Number.backward, starter.Number.backward
        try:
            yield
        finally:
            self.Number.backward = own

    def check_operations(self, step: int) -> str:
        helpers = [form for form in OPERATIONS[1] if form in self.working]
        grader = Grader(Engine(self.Number), helpers + OPERATIONS[step])
        report = grader.grade([])
        self.working += [form for form in report.passed if form not in self.working]
        lacking = [form for form in OPERATIONS[step] if form in report.skipped]
        if lacking and not report.faults:
            example = grader.mismatch(f"y = {lacking[0]}")
            return f"Still to do: {', '.join(lacking)}.\n    {example}"
        return faults(report)

    def check_backward(self) -> str:
        joiners = [form for form in OPERATIONS[1] if form in self.working]
        if not joiners:
            return "To try backward() on a graph, a + b or a * b must work first."
        grader = Grader(Engine(self.Number), self.working)
        report = grader.grade([], grader.in_larger_graphs)
        if report.faults and self.has_edges:  # the operations worked with the starter's backward()
            return str(report.faults[0]._replace(method=BACKWARD, also=()))
        if report.faults:
            return faults(report)
        if not self.visits_each_node_once(joiners[0]):
            return (
                "The gradients are right, but backward() visits nodes again and again: on ten "
                "times the nodes, it runs over twenty times the lines. Add up the paths where "
                "they meet, and keep a set of the nodes that you have seen."
            )
        if too_deep := grader.depth_limit(joiners[0]):
            return f"The gradients are right, but {too_deep}. Use a loop, and no recursion."
        return ""

    def visits_each_node_once(self, form: str) -> bool:
        """Make each node from the two before it, so that there are far more paths than nodes."""
        engine, point = Engine(self.Number), {"a": 1.0, "b": 1.0}
        grow = f"x, y = y, {fill(form, a='x', b='y')}"
        try:
            engine.run(f"x, y = a, b\nfor _ in range(15): {grow}", point)
            engine.max_lines = 20 * len(engine.lines)
            engine.run(f"x, y = a, b\nfor _ in range(150): {grow}", point)
        except EndlessError:
            return False
        return True

    def check_network(self) -> str:
        for name in "neuron", "descend":
            if name not in self.names:
                return f"Still to do: the function {name}."
        with watched():
            problem = self.check_neuron() or self.check_descend()
        if not problem and hasattr(self.Number, "__iadd__"):
            grader = Grader(Engine(self.Number), ["a + b"])
            problem = faults(grader.grade([], grader.in_place))
        return problem or self.check_training()

    def check_neuron(self) -> str:
        for size in 2, 1, 6:
            ws, b, xs = WEIGHTS[:size], 0.25, INPUTS[:size]
            weights, bias, inputs = self.numbers(ws), self.Number(b), self.numbers(xs)
            out = self.names["neuron"](list(weights), bias, list(inputs))
            call = f"neuron({ws}, {b}, {xs}), on Numbers,"
            right = math.tanh(b + sum(w * x for w, x in zip(ws, xs)))
            if not isinstance(out, self.Number):
                return f"{call} should return a Number, but returns {out!r}."
            if not agree([out.data], [right]):
                return f"{call} should be tanh(bias + weighted sum) = {right:g}, not {out.data}."
            out.backward()
            grads = [leaf.grad for leaf in [bias, *weights, *inputs]]
            if not agree(grads, [(1 - right**2) * factor for factor in [1, *xs, *ws]]):
                return (
                    f"{call} has the right value, but wrong gradients. Compute with the Numbers "
                    "and not with their .data, and see that +, * and tanh pass their steps."
                )
        return ""

    def check_descend(self) -> str:
        x, y = self.numbers([1.0, 2.0])
        hints = {0.25: "subtract rate * grad from each .data", 0.125: "set each .grad to 0 first"}
        for rate, hint in hints.items():
            start = [x.data, y.data]
            right = [x.data - rate * y.data, y.data - rate * x.data]
            self.names["descend"](x * y, [x, y], rate)
            if not agree(found := [x.data, y.data], right):
                return (
                    f"descend(x * y, [x, y], {rate}) should move {start} to {right}, not to "
                    f"{found}. Call backward() once, {hint}, and use the rate that is given."
                )
        return ""

    def check_training(self) -> str:
        """Train six hidden neurons and one output neuron. Each has its bias before its weights."""
        neuron, rng = self.names["neuron"], random.Random(0)
        hidden = [self.numbers(rng.uniform(-1, 1) for _ in range(3)) for _ in range(6)]
        last = self.numbers(rng.uniform(-0.3, 0.3) for _ in range(7))

        def network(inputs: Iterable[float]) -> Any:
            features = [neuron(row[1:], row[0], self.numbers(inputs)) for row in hidden]
            return neuron(last[1:], last[0], features)

        for _ in range(200):
            loss = self.Number(0.0)
            for inputs, target in XOR.items():
                error = network(inputs) + self.Number(-target)  # this needs only step 1
                loss = loss + error * error
            self.names["descend"](loss, [*itertools.chain(*hidden), *last], 0.1)
        self.outputs = [round(float(network(inputs).data), 2) for inputs in XOR]
        if not all(abs(out - target) < 0.25 for out, target in zip(self.outputs, XOR.values())):
            return f"After training, XOR should come out near 0, 1, 1, 0, not {self.outputs}."
        return ""

    def numbers(self, plain: Iterable[float]) -> list[Any]:
        return [self.Number(x) for x in plain]


def attempt(action: Callable[[], str | None], file: str) -> str:
    """Return what the action does, or else what it raised, and where in the student's file."""
    try:
        return action() or ""
    except (Exception, SystemExit, EndlessError) as error:
        calls = [c for c in traceback.extract_tb(error.__traceback__) if c.filename == file]
        if isinstance(error, EndlessError):
            calls = calls[:1]  # it was stopped anywhere within the loop
        where = f"Line {calls[-1].lineno}, in {calls[-1].name}," if calls else "Your code"
        return f"{where} raises {spell(error)}"


def agree(found: list[Any], right: list[float]) -> bool:
    return all(isinstance(x, Real) and abs(float(x) - y) < 1e-5 for x, y in zip(found, right))


def faults(report: EngineReport) -> str:
    return "\n".join(map(str, report.faults))
