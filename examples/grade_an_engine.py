"""A first autodiff engine, with two common faults, and what the grader says about it."""

import math

from tinygrad_xor.testing import check_engine


class Number:
    def __init__(self, data: float, *inputs: "Number") -> None:
        self.data = data
        self.grad = 0.0
        self.inputs = inputs
        self.pass_on = lambda: None  # each operation puts its step of the chain rule here

    def __add__(self, other: "Number") -> "Number":
        def pass_on() -> None:
            self.grad += result.grad
            other.grad += result.grad

        result = Number(self.data + other.data, self, other)
        result.pass_on = pass_on
        return result

    def __mul__(self, other: "Number") -> "Number":
        def pass_on() -> None:
            self.grad = other.data * result.grad  # fault: = in place of +=
            other.grad = self.data * result.grad

        result = Number(self.data * other.data, self, other)
        result.pass_on = pass_on
        return result

    def tanh(self) -> "Number":
        def pass_on() -> None:
            self.grad += 1 - result.data**2  # fault: no factor result.grad

        result = Number(math.tanh(self.data), self)
        result.pass_on = pass_on
        return result

    def ancestry(self) -> list["Number"]:
        """List this number and all that led to it, once each, with inputs before their users."""
        earlier = [node for operand in self.inputs for node in operand.ancestry()]
        return [*dict.fromkeys(earlier), self]

    def backward(self) -> None:
        self.grad = 1.0
        for node in reversed(self.ancestry()):
            node.pass_on()


print(check_engine(Number))
