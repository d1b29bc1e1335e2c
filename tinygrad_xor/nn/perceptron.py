"""Rosenblatt's perceptron: one threshold unit, which learns without any gradient."""

from typing import Any, NamedTuple

from ..lists import dot
from ..operation import Op, flat
from ..plumbing.floats import assign, entries
from ..plumbing.settings import read_count, read_setting
from .layers import Neuron


class PerceptronRun(NamedTuple):
    """How `Perceptron.fit` ended. The last epoch, the one without a mistake, counts too."""

    epochs: int
    converged: bool


STEP = Op("step", lambda x: 1.0 if x >= 0.0 else 0.0, flat)


def threshold(total: Any) -> Any:
    """1 from zero upwards, else 0."""
    return STEP(total)


class Perceptron(Neuron):
    """Outputs 1 if `b + w . x >= 0`, else 0. It can learn whatever one straight line separates.

    >>> gate = Perceptron(2)
    >>> gate.fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 1])
    PerceptronRun(epochs=4, converged=True)
    >>> gate.predict([[0, 0], [1, 0]])
    [0.0, 1.0]
    """

    def __init__(self, nin: int) -> None:
        super().__init__(nin, activation=threshold, init="zeros")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.w)})"

    def fit(self, xs: Any, ys: Any, lr: float = 0.1, max_epochs: int = 1000) -> PerceptronRun:
        """Go through the rows in order, and after each mistake move the line towards its row."""
        from ..train.data import fresh, paired, read_data

        lr = read_setting(lr, "lr")
        max_epochs = read_count(max_epochs, "max_epochs")
        xs = read_data(xs, "xs", self.input_columns)
        inputs, targets = map(fresh, paired(xs, read_data(ys, "ys")))
        self.predict(inputs[:1])  # checks the width
        for position, target in enumerate(targets):
            if target not in (0, 1):
                raise ValueError(
                    f"ys row {position}: a perceptron's target is 0 or 1, got {target}"
                )

        self.input_columns = self.input_columns or xs.columns
        w = [weight.data for weight in self.w]
        b = self.b.data
        for epoch in range(1, max_epochs + 1):
            converged = True
            for x, target in zip(map(entries, inputs), targets):
                error = target - threshold(dot(w, x, b))
                if error:
                    converged = False
                    w = [wi + lr * error * xi for wi, xi in zip(w, x)]
                    b += lr * error
            assign([*self.w, self.b], [*w, b])
            if converged:
                return PerceptronRun(epoch, True)
        return PerceptronRun(max_epochs, False)
