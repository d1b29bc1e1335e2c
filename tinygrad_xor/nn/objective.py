"""A model, a loss and data, joined into one function: from rows to their loss and its gradient."""

from collections.abc import Callable, Sequence
from typing import Any

from ..engine import Value, topological_order
from ..floats import describe, entries
from ..jit.rows import RowFunction
from .data import Row, fresh, read_choice, read_samples
from .losses import LOSSES
from .members import spell, walk
from .module import Module

LossFunction = Callable[[Any, Any], Any]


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
                        reason = getattr(error, "reason", error)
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
        loss = self.loss(self.model(fresh(x)), fresh(y))
        if not (isinstance(loss, Value) or (isinstance(loss, float | int) and loss == 0)):
            # A plain 0, as max(0, ...) gives, has no slope. Any other number has lost its slope.
            raise NotALossError(
                "the loss must be a single Value, which neither the model nor the loss makes "
                f"through .data; got {describe(loss)}"
            )
        return loss

    def of_rows(
        self, params: Sequence[Value], passes: int, jit: bool | None = None, backend: str = "auto"
    ) -> RowFunction:
        """Return the loss as a function of each row, to be called about `passes` times on each."""
        columns, captured = (self.inputs, self.targets), (self.model, self.loss)
        return RowFunction(self.sample_loss, columns, captured, params, passes, jit, backend)
