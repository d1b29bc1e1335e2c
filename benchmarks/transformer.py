"""A small character transformer in bare `+` and `*`, and the leanest engine that can train it.

The model follows Andrej Karpathy's microgpt in its sizes and in its manner: every product and
every sum is a node. It runs on any class with `.data`, `.grad` and `.backward()`.
"""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

LETTERS, WIDTH, HEADS, CONTEXT = 27, 16, 4, 16


class Lean:
    """A scalar engine with nothing to spare: slots, a tuple of inputs, a tuple of slopes."""

    __slots__ = ("data", "grad", "inputs", "slopes")

    def __init__(self, data: float, inputs: Any = (), slopes: Any = ()) -> None:
        self.data = data
        self.grad = 0.0
        self.inputs = inputs
        self.slopes = slopes

    def __add__(self, other: Any) -> "Lean":
        if isinstance(other, Lean):
            return Lean(self.data + other.data, (self, other), (1.0, 1.0))
        return Lean(self.data + other, (self,), (1.0,))

    def __mul__(self, other: Any) -> "Lean":
        if isinstance(other, Lean):
            return Lean(self.data * other.data, (self, other), (other.data, self.data))
        return Lean(self.data * other, (self,), (other,))

    __radd__, __rmul__ = __add__, __mul__

    def __pow__(self, power: float) -> "Lean":
        return Lean(self.data**power, (self,), (power * self.data ** (power - 1),))

    def exp(self) -> "Lean":
        return Lean(out := math.exp(self.data), (self,), (out,))

    def log(self) -> "Lean":
        return Lean(math.log(self.data), (self,), (1 / self.data,))

    def relu(self) -> "Lean":
        return Lean(max(self.data, 0.0), (self,), (float(self.data > 0),))

    def backward(self) -> None:
        order, seen = [], set()

        def visit(node: Lean) -> None:
            seen.add(node)
            for source in node.inputs:
                if source not in seen:
                    visit(source)
            order.append(node)

        visit(self)
        self.grad = 1.0
        for node in reversed(order):
            for source, slope in zip(node.inputs, node.slopes):
                source.grad += slope * node.grad


def times(matrix: list[list[Any]], x: list[Any]) -> list[Any]:
    return [sum(w * v for w, v in zip(row, x)) for row in matrix]


def normalised(x: list[Any]) -> list[Any]:
    scale = (sum(v * v for v in x) * (1 / len(x)) + 1e-5) ** -0.5
    return [v * scale for v in x]


def shares(scores: list[Any]) -> list[Any]:
    top = max(score.data for score in scores)
    weights = [(score + -top).exp() for score in scores]
    scale = sum(weights) ** -1
    return [weight * scale for weight in weights]


def word_loss(model: dict[str, list[list[Any]]], word: list[int]) -> Any:
    """Return the mean surprise at each letter of a word, given those before it."""
    keys, values, total, size = [], [], 0.0, WIDTH // HEADS
    for place, (letter, following) in enumerate(zip([0, *word], [*word, 0])):
        x = normalised([a + b for a, b in zip(model["letter"][letter], model["place"][place])])
        query = times(model["query"], seen := normalised(x))
        keys.append(times(model["key"], seen))
        values.append(times(model["value"], seen))
        heard = []
        for head in range(0, WIDTH, size):
            part = slice(head, head + size)
            scores = times([key[part] for key in keys], query[part])
            attention = shares([score * size**-0.5 for score in scores])
            heard += times(list(zip(*[value[part] for value in values])), attention)
        x = [a + b for a, b in zip(x, times(model["mix"], heard))]
        hidden = [h.relu() for h in times(model["up"], normalised(x))]
        x = [a + b for a, b in zip(x, times(model["down"], hidden))]
        total = total + shares(times(model["head"], x))[following].log()
    return total * (-1 / (len(word) + 1))


def trainer(
    engine: Callable[[float], Any], words: Sequence[str] = ("python",)
) -> Callable[[int], list[float]]:
    """Return `run(n)`, which finds the loss and the gradient of n words in turn."""
    rng = random.Random(0)
    shapes = dict.fromkeys(["query", "key", "value", "mix"], (WIDTH, WIDTH)) | {
        "letter": (LETTERS, WIDTH),
        "place": (CONTEXT, WIDTH),
        "up": (4 * WIDTH, WIDTH),
        "down": (WIDTH, 4 * WIDTH),
        "head": (LETTERS, WIDTH),
    }
    model = {
        name: [[engine(rng.gauss(0, 0.08)) for _ in range(columns)] for _ in range(rows)]
        for name, (rows, columns) in shapes.items()
    }
    params = [p for matrix in model.values() for row in matrix for p in row]
    rows = [[(ord(letter) - ord("a")) % 26 + 1 for letter in word] for word in words]

    def run(n: int) -> list[float]:
        for i in range(n):
            for p in params:
                p.grad = 0.0
            loss = word_loss(model, rows[i % len(rows)])
            loss.backward()
        return [loss.data, *[p.grad for p in params]]

    return run
