"""The work that `speed.py` times: each is a function whose value and gradient are wanted.

`scalar` is the function as one writes it on single numbers, and `arrays` on vectors. Both take a
namespace `m` with the few functions they need. The hand derivations are in `by_hand.py`.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any


@dataclass
class Function:
    """A plain function of a vector."""

    x: list[float]
    scalar: Callable[[Any, Any], Any]
    arrays: Callable[[Any, Any], Any] | None = None


@dataclass
class Network:
    """The mean squared error of a network with a linear output, as a function of its weights."""

    sizes: list[int]
    activation: str = "relu"
    points: int = 100

    def __post_init__(self) -> None:
        rng = random.Random(0)
        self.xs = [[rng.gauss(0, 1) for _ in range(self.sizes[0])] for _ in range(self.points)]
        self.ys = [rng.gauss(0, 1) for _ in range(self.points)]
        # Neuron by neuron: its weights, then its bias.
        self.x = [
            rng.gauss(0, nin**-0.5)
            for nin, nout in pairwise(self.sizes)
            for _ in range(nout * (nin + 1))
        ]

    def layers(self, x: Any) -> list[Any]:
        """Cut a flat array into one matrix per layer, with the biases as its last column."""
        matrices, start = [], 0
        for nin, nout in pairwise(self.sizes):
            matrices.append(x[start : start + nout * (nin + 1)].reshape(nout, nin + 1))
            start += nout * (nin + 1)
        return matrices

    def on_arrays(self, x: Any, xs: Any, ys: Any, m: Any) -> Any:
        for depth, layer in enumerate(self.layers(x)):
            xs = getattr(m, self.activation)(xs) if depth else xs
            xs = xs @ layer[:, :-1].T + layer[:, -1]
        return ((xs[:, 0] - ys) ** 2).mean()


def beale(x: Any, m: Any) -> Any:
    a, b = x[0], x[1]
    return (1.5 - a + a * b) ** 2 + (2.25 - a + a * b**2) ** 2 + (2.625 - a + a * b**3) ** 2


def rational(x: Any, m: Any) -> Any:
    a, b = x[0], x[1]
    c = (a - b) / (1 + a * a) - (b - 2) / (3 + b * b)
    return m.relu(c - a) * (a - c) ** 2 - c / (a * b - 4) + (b - c) * a


def products(x: Any, m: Any) -> Any:
    """Only + and *, which micrograd does in one node each: its best case."""
    a, b = x[0], x[1]
    c = a * b + a
    d = c * c + b * a + c
    return (d * a + c * b) * (d + a) + (c + b) * (d * b + a) + d * c


def rosenbrock(x: Any, m: Any) -> Any:
    return sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(999))


def rosenbrock_on_arrays(x: Any, m: Any) -> Any:
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def springs(x: Any, m: Any) -> Any:
    return sum((x[i + 1] - x[i] - 0.5) ** 2 - x[i] / (2 + x[i] * x[i]) for i in range(999))


def springs_on_arrays(x: Any, m: Any) -> Any:
    return ((x[1:] - x[:-1] - 0.5) ** 2 - x[:-1] / (2 + x[:-1] * x[:-1])).sum()


XOR = [(0.0, 0.0, 0.0), (0.0, 1.0, 1.0), (1.0, 0.0, 1.0), (1.0, 1.0, 0.0)]


def xor_error(w: Any, m: Any) -> Any:
    """The squared error of a 2-3-1 sigmoid network, summed over the four patterns."""
    total = 0
    for a, b, y in XOR:
        h = [m.sigmoid(w[i] * a + w[i + 1] * b + w[i + 2]) for i in (0, 3, 6)]
        total += (m.sigmoid(w[9] * h[0] + w[10] * h[1] + w[11] * h[2] + w[12]) - y) ** 2
    return total


def point(size: int) -> list[float]:
    rng = random.Random(0)
    return [rng.uniform(-1, 1) for _ in range(size)]


WORKLOADS: dict[str, Callable[[], Function | Network]] = {
    "small: Beale": lambda: Function([0.7, -1.2], beale),
    "small: rational": lambda: Function([-0.7, 1.2], rational),
    "small: products": lambda: Function([0.7, -1.2], products),
    "1,000 variables: Rosenbrock": lambda: Function(point(1000), rosenbrock, rosenbrock_on_arrays),
    "1,000 variables: springs": lambda: Function(point(1000), springs, springs_on_arrays),
    "XOR step, 2-3-1": lambda: Function(point(13), xor_error),
    "step: 2-4-1, 10 points": lambda: Network([2, 4, 1], points=10),
    "step: 2-4-1, 100 points": lambda: Network([2, 4, 1]),
    "step: 2-16-16-1, 100 points": lambda: Network([2, 16, 16, 1]),
    "step: 20-16-1, 100 points": lambda: Network([20, 16, 1]),
    "step: 4-12-12-10-1, 100 points": lambda: Network([4, 12, 12, 10, 1]),
    "step: 2-56-56-1, 100 points": lambda: Network([2, 56, 56, 1]),
}
