"""One solution to the course. The tests put it into the starter file, a step at a time."""

import itertools
import math

clock = itertools.count()


class Number:
    def __init__(self, data, *edges):
        self.data = data
        self.grad = 0.0
        self.edges = edges
        self.born = next(clock)

    # Steps 1 and 2. The first line of + and of * belongs to step 2.

    def __add__(self, other):
        other = as_number(other)
        return Number(self.data + other.data, (self, 1.0), (other, 1.0))

    def __mul__(self, other):
        other = as_number(other)
        return Number(self.data * other.data, (self, other.data), (other, self.data))

    def __radd__(self, other):
        return self + other

    def __rmul__(self, other):
        return self * other

    # Step 3

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return other + -self

    def __truediv__(self, other):
        return self * other**-1

    def __rtruediv__(self, other):
        return other * self**-1

    def __pow__(self, exponent):
        return Number(self.data**exponent, (self, exponent * self.data ** (exponent - 1)))

    # Step 4

    def exp(self):
        out = math.exp(self.data)
        return Number(out, (self, out))

    def tanh(self):
        out = math.tanh(self.data)
        return Number(out, (self, 1 - out**2))

    def relu(self):
        return Number(max(self.data, 0.0), (self, 1.0 if self.data > 0 else 0.0))

    # Step 5

    def backward(self):
        nodes, seen = [self], {self}
        for node in nodes:  # the list grows as we go
            for source, _ in node.edges:
                if source not in seen:
                    seen.add(source)
                    nodes.append(source)
        nodes.sort(key=lambda node: node.born, reverse=True)
        self.grad = 1.0
        for node in nodes:
            for source, slope in node.edges:
                source.grad += slope * node.grad


def as_number(x):
    return x if isinstance(x, Number) else Number(x)


# Step 6


def neuron(weights, bias, inputs):
    total = bias
    for weight, x in zip(weights, inputs):
        total += weight * x
    return total.tanh()


def descend(loss, parameters, rate):
    for parameter in parameters:
        parameter.grad = 0.0
    loss.backward()
    for parameter in parameters:
        parameter.data -= rate * parameter.grad
