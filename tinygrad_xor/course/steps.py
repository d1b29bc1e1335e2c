"""What each step of the course asks for. A check returns what is wrong, or "" if nothing is.

docs/course.md tells the students all that is checked here, so the two must change together.
"""

import itertools
import math
import random
import traceback
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any
from unittest.mock import patch

from ..testing.grader.engines import BACKWARD, Grader
from ..testing.grader.forms import METHOD_OF, fill
from ..testing.grader.probes import EndlessError, Engine, Tolerance, spell, watched
from . import starter

Number = Any  # an instance of the student's class, which may be anything at all

OPERATIONS = {
    1: ["a + b", "a * b"],
    2: ["a + 3", "3 + a", "a * 3", "3 * a"],
    3: [
        *["-a", "a - b", "a - 3", "3 - a", "a / b", "a / 3", "3 / a"],
        *["a ** 3", "a ** 2", "a ** -1", "a ** 0.5"],
    ],
    4: ["a.exp()", "a.tanh()", "a.relu()"],
    6: ["a + b", "a * b", "a.tanh()"],  # those of a neuron, which must pass here again
}
# The course forgives rounding, which check_engine does not.
IN_ONE_OPERATION = Tolerance(1e-5, 1e-5)
IN_STEP_6 = Tolerance(1e-4, 1e-4)  # a neuron adds up and multiplies the errors of its operations
IN_GRAPHS = Tolerance(1e-3, 1e-3)  # a fault in backward() loses or doubles a whole term
WEIGHTS = [0.5, -0.7, 0.2, 0.9, -0.4, 0.1]
INPUTS = [0.6, 1.5, -2.0, 0.3, 0.0, 0.8]
BIAS = 0.25
XOR = {(0.0, 0.0): 0.0, (0.0, 1.0): 1.0, (1.0, 0.0): 1.0, (1.0, 1.0): 0.0}
# At this rate the loss falls in every epoch. At 0.2 it swings, and rounding decides where it ends.
RATE = 0.125
EPOCHS = 200
NEAR_ENOUGH = Tolerance(0, 0.25)  # to each target of XOR. A right engine comes within 0.14


class Steps:
    """The checks of one student's class, `Number`, and of the other `names` in that file."""

    def __init__(self, cls: type[Number], names: dict[str, Any]) -> None:
        self.Number = cls
        self.names = names
        self.working: set[str] = set()  # the forms that have passed, on which checks may build
        self.has_edges = False  # whether the starter's backward() can follow this class's graphs
        self.outputs: list[float] = []  # what the network gives for XOR, once it has learned

    def check(self, step: int) -> str:
        """Return what is wrong with a step. Check them in order, as each builds on the earlier."""
        file = self.names["__file__"]
        if step == 5:
            return attempt(self.check_backward, file)
        check = self.check_network if step == 6 else partial(self.check_forms, step)
        # A fault in backward() belongs to step 5, so the other steps may pass with the starter's.
        with patch.object(self.Number, "backward", starter.Number.backward):
            with_starters = attempt(check, file)
        if step == 1:
            self.has_edges = bool(self.working)
        if not with_starters:
            return ""
        with_own = attempt(check, file)
        # If both fail, give the reason that the student's backward() has no part in, if we can.
        return with_starters if with_own and self.has_edges else with_own

    def grader(self, forms: Collection[str]) -> Grader:
        return Grader(Engine(self.Number, tolerance=IN_ONE_OPERATION), forms, IN_GRAPHS)

    def working_joiners(self) -> list[str]:
        """Return those of a + b and a * b that have passed. They join nodes into larger graphs."""
        return [form for form in OPERATIONS[1] if form in self.working]

    def earlier_fault(self, called: Collection[str], this_step: int) -> str:
        """Point back to an earlier step, if one of the `called` methods has failed there."""
        for step, forms in OPERATIONS.items():
            for form in forms:
                method = METHOD_OF[form]
                if step < this_step and method in called and form not in self.working:
                    return f"\n    This calls {method}, which fails step {step}. Mend that first."
        return ""

    # Steps 1 to 4

    def check_forms(self, step: int) -> str:
        """Grade the forms that a step needs, and add those that pass to the `working` ones."""
        forms = OPERATIONS[step]
        grader = self.grader(self.working_joiners() + forms)
        report = grader.grade([])
        self.working.update(report.passed)
        if set(forms) <= set(report.passed):
            return ""
        reasons = []
        if lacking := [form for form in forms if form in report.skipped]:
            reasons.append(self.why_lacking(lacking, grader.engine, step))
        for fault in report.faults:
            pointer = self.earlier_fault({fault.method, *grader.built_on[fault.method]}, step)
            reasons.append(f"{fault.mismatch}{pointer}" if pointer else str(fault))
        return "\n".join(reasons)

    def why_lacking(self, forms: list[str], engine: Engine, step: int) -> str:
        """Say that these forms are still to do, unless a fault of an earlier step stops one."""
        examples = []
        for form in forms:
            example = engine.mismatch(f"y = {form}")
            if pointer := self.earlier_fault(engine.lines, step):
                return f"{example}{pointer}"
            examples.append(example)
        return f"Still to do: {', '.join(forms)}.\n    {examples[0]}"

    # Step 5

    def check_backward(self) -> str:
        joiners = self.working_joiners()
        if not joiners:
            return "To try backward() on a graph, a + b or a * b must work first."
        form = joiners[0]
        grader = self.grader(self.working)

        def in_graphs_of_arithmetic(forms: list[str]) -> None:
            # A curve may lose digits on the numbers deep in a graph, by no fault of backward().
            grader.in_larger_graphs([form for form in forms if form not in OPERATIONS[4]])

        faults = grader.grade([], in_graphs_of_arithmetic).faults
        if faults and self.has_edges:  # the operations worked with the starter's backward()
            return str(faults[0]._replace(method=BACKWARD, also=()))
        if faults:
            return str(faults[0])
        if stale := grader.mismatch(f"({form}).backward(); a.grad = b.grad = 0.0; y = {form}"):
            return f"{stale}\n    backward() must keep nothing from its last call but each .grad."
        if not self.works_in_proportion(form):
            return (
                "The gradients are right, but backward() visits nodes again and again: on ten "
                "times the nodes, it runs over twenty times the lines. Add up the paths where "
                "they meet, and keep a set of the nodes that you have seen."
            )
        if too_deep := grader.depth_limit(form):
            return f"On small graphs backward() is right, but {too_deep}. Use a loop."
        return ""

    def works_in_proportion(self, form: str) -> bool:
        """Make each node from the two before it, so that there are far more paths than nodes."""
        engine = Engine(self.Number)
        ones = {"a": 1.0, "b": 1.0}
        grow = f"x, y = y, {fill(form, a='x', b='y')}"
        try:
            engine.run(f"x, y = a, b\nfor _ in range(15): {grow}", ones)
            engine.max_lines = 20 * len(engine.lines)
            engine.run(f"x, y = a, b\nfor _ in range(150): {grow}", ones)
        except EndlessError:
            return False
        return True

    # Step 6

    def check_network(self) -> str:
        for name in "neuron", "descend":
            if name not in self.names:
                return f"Still to do: the function {name}."
        if problem := self.check_forms(6):
            return problem
        with watched():
            problem = self.check_neuron() or self.check_descend()
        return problem or self.check_plus_equals() or self.check_training()

    def check_plus_equals(self) -> str:
        if not hasattr(self.Number, "__iadd__"):
            return ""  # Python falls back on +, and the probes could fail only by step 5's faults
        grader = self.grader(["a + b"])
        return "\n".join(map(str, grader.grade([], grader.in_place).faults))

    def check_neuron(self) -> str:
        for size in 2, 1, 6:
            ws = WEIGHTS[:size]
            xs = INPUTS[:size]
            weights = self.numbers(ws)
            inputs = self.numbers(xs)
            bias = self.Number(BIAS)
            out = self.names["neuron"](list(weights), bias, list(inputs))
            call = f"neuron({ws}, {BIAS}, {xs}), on Numbers,"
            right = math.tanh(BIAS + sum(w * x for w, x in zip(ws, xs)))
            if not isinstance(out, self.Number):
                return (
                    f"{call} should return a Number, but returns {out!r}.\n    Likely cause: the "
                    "return statement is missing, or it uses math.tanh in place of your own tanh."
                )
            if not all_agree([out.data], [right]):
                return (
                    f"{call} should be tanh(bias + weighted sum) = {right:g}, not {out.data}.\n"
                    "    Likely cause: the sum must hold the bias and every weight * input, once "
                    "each, and tanh must be taken of that whole sum."
                )
            out.backward()
            grads = [leaf.grad for leaf in [bias, *weights, *inputs]]
            slope = 1 - right**2
            if not all_agree(grads, [slope * factor for factor in [1, *xs, *ws]]):
                return (
                    f"{call} has the right value, but wrong gradients.\n"
                    "    Likely cause: it computes with the .data of the bias, a weight or an "
                    "input, in place of the Number itself."
                )
        return ""

    def check_descend(self) -> str:
        """Take two steps on x * y * c, where c is no parameter and must stay as it is."""
        numbers = x, y, c = self.numbers([1.0, -2.0, 3.0])
        # Each step has its own rate. Only the second can show gradients that were left over.
        hints = {0.25: "subtract rate * grad from each .data", 0.125: "set each .grad to 0 first"}
        for rate, hint in hints.items():
            start = [number.data for number in numbers]
            right = [x.data - rate * y.data * c.data, y.data - rate * x.data * c.data, c.data]
            self.names["descend"](x * y * c, [x, y], rate)
            found = [number.data for number in numbers]
            if not all_agree(found, right):
                return (
                    f"descend(x * y * c, [x, y], {rate}) should move x, y and c from {start} to "
                    f"{right}, not to {found}.\n    Likely cause: descend must call backward() "
                    f"once, {hint}, and use the rate that is given."
                )
        return ""

    def check_training(self) -> str:
        """Train six hidden neurons and one output neuron. Each has its bias before its weights."""
        neuron = self.names["neuron"]
        rng = random.Random(0)
        hidden = [self.numbers(rng.uniform(-1, 1) for _ in range(3)) for _ in range(6)]
        last = self.numbers(rng.uniform(-0.3, 0.3) for _ in range(7))

        def network(inputs: Iterable[float]) -> Number:
            features = [neuron(row[1:], row[0], self.numbers(inputs)) for row in hidden]
            return neuron(last[1:], last[0], features)

        for _ in range(EPOCHS):
            loss = self.Number(0.0)
            for inputs, target in XOR.items():
                error = network(inputs) + self.Number(-target)  # a minus would need step 3
                # error * error would use a result twice, and so need step 5. With a copy of the
                # number, the loss is the same and its gradient is half as large.
                loss = loss + error * self.Number(error.data)
            self.names["descend"](loss, list(itertools.chain(*hidden, last)), RATE)
        self.outputs = [round(float(network(inputs).data), 2) for inputs in XOR]
        if not all_agree(self.outputs, XOR.values(), NEAR_ENOUGH):
            return f"After training, XOR should come out near 0, 1, 1, 0, not {self.outputs}."
        return ""

    def numbers(self, plain: Iterable[float]) -> list[Number]:
        return [self.Number(x) for x in plain]


def attempt(action: Callable[[], str | None], file: str) -> str:
    """Return what the action does, or else what it raised, and where in the student's file."""
    try:
        return action() or ""
    except (Exception, SystemExit, EndlessError) as error:
        all_calls = traceback.extract_tb(error.__traceback__)
        calls = [call for call in all_calls if call.filename == file]
        if isinstance(error, EndlessError):
            calls = calls[:1]  # it was stopped anywhere within the loop
        where = f"Line {calls[-1].lineno}, in {calls[-1].name}," if calls else "Your code"
        return f"{where} raises {spell(error)}"


def all_agree(
    found: Iterable[object], right: Iterable[float], tolerance: Tolerance = IN_STEP_6
) -> bool:
    return all(map(tolerance.allows, found, right))
