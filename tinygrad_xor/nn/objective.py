"""A model, a loss and data, joined into one function: from rows to their loss and its gradient."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import ops
from ..compiler import trace
from ..engine import Value, number_of, topological_order
from ..floats import describe, entries
from ..transforms import call_inside, gradient_of
from .data import Row, fresh, read_choice, read_samples
from .losses import LOSSES
from .members import spell, walk
from .module import Module, is_stock

LossFunction = Callable[[Any, Any], Any]

ROWS_PER_GRAPH = 32  # eager graphs stay small however large the batch is


class NotALossError(ValueError):
    """The loss is of the wrong kind, wherever it is evaluated."""


class Objective:
    """Checks the data against the model and the loss as soon as it is made."""

    def __init__(self, model: Module, xs: Any, ys: Any, loss: str | LossFunction) -> None:
        if not isinstance(model, Module):
            raise TypeError(f"model must be a Module, got {describe(model)}")
        self.model = model
        self.loss: LossFunction = loss if callable(loss) else read_choice(loss, "loss", LOSSES)
        self.inputs, self.targets = read_samples(xs, ys)
        self.is_stock = is_stock(model) and self.loss in LOSSES.values()

        self.parameters = list(model.parameters())
        self._check_parameters()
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

    def _check_parameters(self) -> None:
        """Refuse a model that would silently not learn."""
        computed = {
            v: path for path, v in walk(self.model, Module) if isinstance(v, Value) and v.op
        }
        if computed:  # harmless if it is only a result that the model keeps
            outputs = entries(self.model(fresh(self.inputs[0])))
            for node in topological_order(*[v for v in outputs if isinstance(v, Value)]):
                if node in computed:
                    raise ValueError(
                        f"the model's {spell(computed[node])} was computed (by {node.op}), so it "
                        "cannot be trained: write Value(0.1 * number), not 0.1 * Value(number)"
                    )
        if not self.parameters:
            raise ValueError("the model has no parameters: keep its Values in its attributes")

    def sample_loss(self, x: Row, y: Row) -> Any:
        """Return the loss of one sample."""
        # As inside a transform: a model that calls grad gets a Value, which keeps its gradient.
        loss = call_inside(lambda: self.loss(self.model(fresh(x)), fresh(y)))
        if not (isinstance(loss, Value) or (isinstance(loss, float | int) and loss == 0)):
            # A plain 0, as max(0, ...) gives, has no slope. Any other number has lost its slope.
            raise NotALossError(
                "the loss must be a single Value, which neither the model nor the loss makes "
                f"through .data; got {describe(loss)}"
            )
        return loss

    def eager(self, params: Sequence[Value], batch: Sequence[int]) -> list[float]:
        """Return the slope in each parameter of the rows' summed loss, and last that loss."""
        totals = [0.0] * (1 + len(params))
        for start in range(0, len(batch), ROWS_PER_GRAPH):
            rows = batch[start : start + ROWS_PER_GRAPH]
            losses = [self.sample_loss(self.inputs[i], self.targets[i]) for i in rows]
            total = ops.dot(losses, [1.0] * len(rows))
            value = number_of(total)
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
