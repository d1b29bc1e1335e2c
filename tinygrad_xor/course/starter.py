"""Write your own autodiff. docs/course.md has the six steps.

Fill in one step at a time, and have your work marked with

    python -m tinygrad_xor.course engine.py

Each operation returns a new Number, and leaves its operands as they are. Keep the names that you
find here.
"""

import itertools
import math  # for step 4

clock = itertools.count()


class Number:
    """A number that remembers how it was made.

    Each of its `edges` is a pair: a Number that went into this one, and how fast this one moves
    when that one does. So twice x would be `Number(2 * x.data, (x, 2.0))`.
    """

    def __init__(self, data, *edges):
        self.data = data
        self.grad = 0.0  # the slope of the result in this Number, which backward() fills in
        self.edges = edges
        self.born = next(clock)  # for step 5: a Number is always born after its inputs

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
    # Here and in step 3, the 3 stands for any plain number, an int or a float.

    def __radd__(self, other):
        raise NotImplementedError

    def __rmul__(self, other):
        raise NotImplementedError

    # Step 3: -a, a - b, 3 - a, a - 3, a / b, 3 / a, a / 3, a ** 3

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
    """Return tanh(bias + weights[0] * inputs[0] + weights[1] * inputs[1] + ...), as a Number.

    The bias is a Number. The weights and the inputs are lists of Numbers, of one length.
    """
    raise NotImplementedError


def descend(loss, parameters, rate):
    """Find the gradient of the loss, and move each parameter's .data by -rate times its .grad.

    The loss is a Number, the parameters are a list of Numbers, and the rate is a float.
    This is called again and again, and the gradients of one call must not count in the next.
    """
    raise NotImplementedError


if __name__ == "__main__":
    from tinygrad_xor.course.marking import mark_my_work

    mark_my_work(__file__)
