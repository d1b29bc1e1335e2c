"""Write your own autodiff. docs/course.md has the six steps.

Copy this file, fill in one step at a time, and run it to have your work marked.
"""

import itertools
import math  # noqa: F401 (for step 4)
import random

from tinygrad_xor.testing import check_engine

clock = itertools.count()


class Number:
    """A number that remembers how it was made.

    Each of its `edges` is a pair: a Number that went into this one, and the slope in it.
    """

    def __init__(self, data, *edges):
        self.data = data
        self.grad = 0.0
        self.edges = edges
        self.born = next(clock)  # for step 5

    def backward(self, product=1.0):
        """Follow every path, multiplying the slopes along it. Step 5 replaces this."""
        self.grad += product
        for source, slope in self.edges:
            source.backward(product * slope)

    # Step 1: a + b, a * b

    def __add__(self, other):
        raise NotImplementedError

    def __mul__(self, other):
        raise NotImplementedError

    # Step 2: 3 + a, 3 * a. For a + 3 and a * 3, go back to the two methods above.

    def __radd__(self, other):
        raise NotImplementedError

    def __rmul__(self, other):
        raise NotImplementedError

    # Step 3: -a, a - b, 3 - a, a / b, 3 / a, a ** 3

    def __neg__(self):
        raise NotImplementedError

    def __sub__(self, other):
        raise NotImplementedError

    def __rsub__(self, other):
        raise NotImplementedError

    def __truediv__(self, other):
        raise NotImplementedError

    def __rtruediv__(self, other):
        raise NotImplementedError

    def __pow__(self, exponent):
        raise NotImplementedError

    # Step 4: curves

    def exp(self):
        raise NotImplementedError

    def tanh(self):
        raise NotImplementedError

    def relu(self):
        raise NotImplementedError


# Step 6: a network


def neuron(weights, bias, inputs):
    """Return tanh(bias + weights[0] * inputs[0] + weights[1] * inputs[1] + ...)."""
    raise NotImplementedError


def descend(loss, parameters, rate):
    """Find the gradient of the loss, and move each parameter by -rate times its own."""
    raise NotImplementedError


# From here on, there is nothing to fill in.

XOR = {(0, 0): 0, (0, 1): 1, (1, 0): 1, (1, 1): 0}


def train_xor(seed=0):
    """Train six hidden neurons and one output neuron. Return the four outputs."""
    rng = random.Random(seed)
    hidden = [[Number(rng.uniform(-1, 1)) for _ in range(3)] for _ in range(6)]
    last = [Number(rng.uniform(-0.3, 0.3)) for _ in range(7)]

    def network(inputs):
        return neuron(last[1:], last[0], [neuron(row[1:], row[0], inputs) for row in hidden])

    for _ in range(400):
        loss = sum((network(inputs) - target) ** 2 for inputs, target in XOR.items())
        descend(loss, [*itertools.chain(*hidden), *last], 0.05)
    return [network(inputs).data for inputs in XOR]


STEPS = {
    1: ["+", "*"],
    2: ["a + 3", "3 + a", "a * 3", "3 * a"],
    3: ["-a", "-", "a - 3", "3 - a", "/", "a / 3", "3 / a", "**"],
    4: ["exp", "tanh", "relu"],
    5: [],
    6: ["+="],
}


def mark(step):
    """Return what is wrong with a step, or an empty string if it is done."""
    required = [name for earlier in range(1, step + 1) for name in STEPS[earlier]]
    report = check_engine(Number, require=required)
    if not report.ok:
        return str(report)
    if step >= 5 and (too_deep := [note for note in report.notes if "depth" in note]):
        return f"The gradients are right, but {too_deep[0]}."
    try:
        return mark_training() if step == 6 else ""
    except NotImplementedError:
        return "neuron() and descend() are still to be written."


def mark_training():
    x = Number(1.0)
    for right in 0.5, 0.25:  # the slope of x * x is 2 * x, so each step halves x
        descend(x * x, [x], 0.25)
        if x.data != right:
            hint = (
                "set each .grad to 0 first" if right == 0.25 else "subtract rate * grad from .data"
            )
            return f"descend() on x * x should have moved x to {right}, not {x.data}: {hint}."
    outputs = train_xor()
    if any(abs(output - target) > 0.25 for output, target in zip(outputs, XOR.values())):
        return f"XOR should come out near 0, 1, 1, 0, not {outputs}: check neuron()."
    return ""


if __name__ == "__main__":
    for step in STEPS:
        if problem := mark(step):
            raise SystemExit(f"Step {step} is not done yet.\n{problem}")
        print(f"Step {step} is done.")
    print("Your engine has learned XOR:", [round(output, 2) for output in train_xor()])
