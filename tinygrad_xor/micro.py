"""Automatic differentiation and a neural network, in one file that needs only Python.

Each operation notes its slope in each input: how fast the result moves when that input does.
`backward()` chains those slopes from the loss back to each weight. That is enough to learn XOR:

>>> random.seed(0)
>>> model, xor = MLP(2, [4, 1]), {(0, 0): 0, (0, 1): 1, (1, 0): 1, (1, 1): 0}
>>> for step in range(500):
...     loss = sum((model(x) - y) ** 2 for x, y in xor.items())
...     model.zero_grad()
...     loss.backward()
...     for p in model.parameters():
...         p.data -= 0.05 * p.grad  # a small step downhill
>>> [round(model(x).data) for x in xor]
[0, 1, 1, 0]
"""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterable
from typing import Any

clock = itertools.count()


class Value:
    """A number that remembers how it was made. Each of its `edges` is a pair: (input, slope)."""
    def __init__(self, data: float, *edges: tuple[Value, float], op: str = "", label: str = ""):
        self.data = float(data)
        self.grad = 0.0  # the slope of the loss in this number, which backward() fills in
        self.edges = edges
        self.born = next(clock)  # inputs are always older, which gives backward() its order
        self.op, self.label = op, label  # only for pictures: what it is, and your name for it

    def __add__(self, other: Value | float) -> Value:
        a, b = self, as_value(other)
        return Value(a.data + b.data, (a, 1.0), (b, 1.0), op="+")

    def __sub__(self, other: Value | float) -> Value:
        a, b = self, as_value(other)
        return Value(a.data - b.data, (a, 1.0), (b, -1.0), op="-")

    def __mul__(self, other: Value | float) -> Value:
        a, b = self, as_value(other)  # if a grows by 1, then a * b grows by b
        return Value(a.data * b.data, (a, b.data), (b, a.data), op="*")

    def __truediv__(self, other: Value | float) -> Value:
        a, b = self, as_value(other)
        return Value(a.data / b.data, (a, 1 / b.data), (b, -a.data / b.data / b.data), op="/")

    def __pow__(self, other: Value | float) -> Value:
        x, n = self.data, as_value(other).data
        out = math.pow(x, n)  # x ** n would make (-4) ** 0.5 a complex number
        slope = n * x ** (n - 1) if n != 0 else 0.0
        if isinstance(other, Value):  # only then do we need log(x), which fails unless x > 0
            return Value(out, (self, slope), (other, out * math.log(x)), op="**")
        return Value(out, (self, slope), op=f"** {n}")

    def exp(self) -> Value:
        return Value(math.exp(self.data), (self, math.exp(self.data)), op="exp")

    def log(self) -> Value:
        return Value(math.log(self.data), (self, 1 / self.data), op="log")

    def tanh(self) -> Value:
        out = math.tanh(self.data)
        return Value(out, (self, 1 - out**2), op="tanh")

    def sigmoid(self) -> Value:
        x = self.data  # the two fractions are equal, but exp(-x) overflows if x is below -709
        out = 1 / (1 + math.exp(-x)) if x > 0 else math.exp(x) / (math.exp(x) + 1)
        return Value(out, (self, out * (1 - out)), op="sigmoid")

    def relu(self) -> Value:
        return Value(max(self.data, 0.0), (self, 1.0 if self.data > 0 else 0.0), op="relu")

    def backward(self) -> None:
        """Find the slope of this Value in each one that went into it."""
        nodes = {self}  # first find every node that leads to this one
        to_visit = [self]
        while to_visit:
            node = to_visit.pop()
            if node.edges:
                node.grad = 0.0  # start afresh. Only nodes such as weights add up over calls
            for source, _ in node.edges:
                if source not in nodes:
                    nodes.add(source)
                    to_visit.append(source)
        self.grad += 1.0  # the slope of anything in itself
        # Youngest first, so that a node has heard from all its users before it passes its grad on.
        for node in sorted(nodes, key=lambda node: node.born, reverse=True):
            for source, slope in node.edges:
                source.grad += slope * node.grad  # the chain rule. It is +=, as each use counts

    # For 3 - x, Python first asks the 3, which gives up, and then calls x.__rsub__(3).
    def __radd__(self, other: float) -> Value: return as_value(other) + self
    def __rsub__(self, other: float) -> Value: return as_value(other) - self
    def __rmul__(self, other: float) -> Value: return as_value(other) * self
    def __rtruediv__(self, other: float) -> Value: return as_value(other) / self
    def __rpow__(self, other: float) -> Value: return as_value(other) ** self
    def __neg__(self) -> Value: return Value(-self.data, (self, -1.0), op="-")
    def __repr__(self) -> str: return f"Value(data={self.data}, grad={self.grad})"


def as_value(x: Value | float, op: str = "constant") -> Value:
    return x if isinstance(x, Value) else Value(x, op=op)


class Neuron:
    """A weighted sum, bent by tanh. Without a bend, a whole network would be one weighted sum."""
    def __init__(self, nin: int, nonlin: bool = True, label: str = "") -> None:
        self.w = [Value(random.uniform(-1, 1), op="weight", label=f"{label}w{i}")
                  for i in range(nin)]  # random, so that each neuron learns something different
        self.b = Value(0.0, op="bias", label=f"{label}b")
        self.nonlin = nonlin

    def __call__(self, x: Iterable[Value | float]) -> Value:
        total = sum((wi * xi for wi, xi in zip(self.w, x, strict=True)), start=self.b)
        return total.tanh() if self.nonlin else total

    def parameters(self) -> list[Value]:
        return [*self.w, self.b]


class Layer:
    """Neurons side by side, on the same inputs. It returns a list, or a Value if it has one."""
    def __init__(self, nin: int, nout: int, nonlin: bool = True, label: str = "") -> None:
        self.neurons = [Neuron(nin, nonlin, label=f"{label}N{i}.") for i in range(nout)]

    def __call__(self, x: Iterable[Value | float]) -> Any:
        inputs = [as_value(xi, op="input") for xi in x]
        outputs = [neuron(inputs) for neuron in self.neurons]
        return outputs[0] if len(outputs) == 1 else outputs

    def parameters(self) -> list[Value]:
        return [p for neuron in self.neurons for p in neuron.parameters()]


class MLP:
    """Layers in a row. The last is linear, so that the output is not held between -1 and 1."""
    def __init__(self, nin: int, sizes: list[int]) -> None:
        self.layers = []
        for i, nout in enumerate(sizes):
            self.layers.append(Layer(nin, nout, nonlin=(i < len(sizes) - 1), label=f"L{i}."))
            nin = nout  # the next layer reads this one's outputs

    def __call__(self, x: Any) -> Any:
        for layer in self.layers:
            x = layer([x] if isinstance(x, Value) else x)
        return x

    def parameters(self) -> list[Value]:
        return [p for layer in self.layers for p in layer.parameters()]

    def zero_grad(self) -> None:
        for p in self.parameters():
            p.grad = 0.0
