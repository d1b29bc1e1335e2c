"""A user's script. `.ci/run` runs it, and `mypy --strict` on it, against the installed wheel."""

from typing import assert_type

import tinygrad_xor as tx
from tinygrad_xor import MLP, Module, Value
from tinygrad_xor.testing import check_engine, check_gradient, check_model

x = Value(2.0, label="x")
assert_type(tx.tanh(1), float)
assert_type(tx.tanh(x), Value)
assert_type(tx.maximum(0.5, x), Value)
assert_type(2**x / 3 - x.exp() * 1.5, Value)
assert_type(tx.dot([1.0], [2.0]), float)
assert_type(tx.dot([x], [2.0]), Value)
assert_type(tx.softmax([1.0, 2.0]), list[float])
assert_type(tx.softmax([x, x]), list[Value])
assert_type(tx.mse(1.0, 2), float)
assert_type(tx.cross_entropy([x, x], 1), Value)
assert_type(tx.grad(tx.grad(tx.sin))(1.0), float)
assert_type(tx.grad(tx.sin)(x), Value)
assert_type(tx.grad(tx.logsumexp)([1.0, 2.0]), list[float])
assert_type(tx.jit(tx.sin).source, str)


class Line(Module):
    def __init__(self) -> None:
        self.slope = Value(1.0)

    def __call__(self, x: float) -> Value:
        return self.slope * x


tx.fit(Line(), [1, 2], [2, 4], loss=tx.mse)
xs, ys = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
model = MLP(2, [4, 1], activation=tx.tanh, seed=0)
history = tx.fit(model, xs, ys, optimizer=tx.Adam(model.parameters(), lr=0.05))
assert_type(history.loss, list[float])
assert [round(output) for output in model.predict(xs)] == ys
assert_type(tx.Perceptron(2).fit(xs, ys).converged, bool)
assert check_gradient(tx.sin, 1) and check_model(Line(), [1], [2]) and check_engine(Value).ok

model.save("model.json")
assert_type(MLP.load("model.json"), MLP)
tx.draw_network(model).write("network.svg")
tx.walkthrough(tx.mse(model([0, 1]) + x, 1)).write("steps.html")
assert "dv1/dx" in tx.explain(x * x, x)
