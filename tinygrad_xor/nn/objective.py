"""A model, a loss and data, joined into one function: from rows to their loss and its gradient."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import ops
from ..compiler import trace
from ..engine import Value
from ..floats import describe, entries
from ..transforms import gradient_of
from .data import Row, read_choice, read_samples
from .losses import LOSSES
from .module import Module, is_stock

LossFunction = Callable[[Any, Any], Any]

ROWS_PER_GRAPH = 32  # eager graphs stay small however large the batch is


class Objective:
    """Checks the data against the model and the loss as soon as it is made."""

    def __init__(self, model: Module, xs: Any, ys: Any, loss: str | LossFunction) -> None:
        if not isinstance(model, Module):
            raise TypeError(f"model must be a Module, got {describe(model)}")
        self.model = model
        self.loss: LossFunction = loss if callable(loss) else read_choice(loss, "loss", LOSSES)
        self.inputs, self.targets = read_samples(xs, ys)
        self.is_stock = is_stock(model) and self.loss in LOSSES.values()

        [output] = Module.predict(model, self.inputs[:1])
        if self.loss in LOSSES.values():  # a user's loss may count its calls, so it is not tried
            neutral = [0.5] * len(entries(output))  # a prediction that every loss accepts
            tried = set()
            for position, target in enumerate(self.targets):
                if (key := tuple(entries(target))) not in tried:
                    tried.add(key)
                    try:
                        self.loss(neutral, target)
                    except (ValueError, ArithmeticError) as error:
                        reason = str(error).split(" is undefined: ")[-1]
                        raise ValueError(f"ys row {position} is {target}: {reason}") from None

    def sample_loss(self, x: Row, y: Row) -> Any:
        """Return the loss of one sample."""
        loss = self.loss(self.model(x), y)
        if not (isinstance(loss, Value) or (isinstance(loss, float | int) and loss == 0)):
            # A plain 0, as max(0, ...) gives, has no slope. Any other number has lost its slope.
            raise ValueError(
                f"the loss must return a single Value, made without .data; got {describe(loss)}"
            )
        return loss

    def eager(self, params: Sequence[Value], batch: Sequence[int]) -> list[float]:
        """Return the slope in each parameter of the rows' summed loss, and last that loss."""
        totals = [0.0] * (1 + len(params))
        for start in range(0, len(batch), ROWS_PER_GRAPH):
            rows = batch[start : start + ROWS_PER_GRAPH]
            losses = [self.sample_loss(self.inputs[i], self.targets[i]) for i in rows]
            total = ops.dot(losses, [1.0] * len(rows))
            value = total.data if isinstance(total, Value) else total
            slopes = gradient_of(total, params, on_values=False)
            totals = list(map(ops.ADD, totals, [*slopes, value])) if start else [*slopes, value]
        return totals

    def compiled(self, params: Sequence[Value]) -> Callable[[Sequence[int]], list[float]]:
        """Trace one sample, and return a fast function that does what `eager` does."""
        x0, y0 = self.inputs[0], self.targets[0]
        width = len(entries(x0))

        def sample(row: list[Value]) -> list[Any]:
            x = row[:width] if isinstance(x0, list) else row[0]
            y = row[width:] if isinstance(y0, list) else row[width]
            loss = self.sample_loss(x, y)
            return [*gradient_of(loss, params, on_values=True), loss]

        pairs = zip(self.inputs, self.targets, strict=True)
        rows = [(*entries(x), *map(float, entries(y))) for x, y in pairs]
        summed = trace(sample, rows[0]).summed()

        def run(batch: Sequence[int]) -> list[float]:
            try:
                totals: list[float] = summed(map(rows.__getitem__, batch))
                return totals
            except (ValueError, ArithmeticError):
                pass
            return self.eager(params, batch)  # to raise the engine's own error

        return run
