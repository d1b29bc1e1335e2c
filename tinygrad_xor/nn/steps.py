"""The inside of the training loop: measure a batch's gradient, take a step, and repeat."""

from functools import partial
from math import inf
from typing import Any

from .objective import Objective
from .optimizers import Optimizer
from .prediction import COMPILE_FROM_CALLS


class Stepper:
    """Runs epochs of one optimizer on one objective. `epochs` is how many to expect in all."""

    def __init__(
        self,
        objective: Objective,
        optimizer: Optimizer,
        *,
        epochs: int,
        batch_size: int,
        is_mean: bool,
        rng: Any,
        jit: bool | None,
    ) -> None:
        self.optimizer, self.batch_size, self.is_mean, self.rng = (
            optimizer,
            batch_size,
            is_mean,
            rng,
        )
        self.order = list(range(len(objective.inputs)))
        self.has_stepped = False
        if jit is None:
            jit = objective.is_stock and epochs * len(self.order) >= COMPILE_FROM_CALLS
        params = optimizer.params
        self.measure = objective.compiled(params) if jit else partial(objective.eager, params)

    def run(self, losses: list[float], most: int, target_loss: float) -> None:
        """Run from 1 to `most` epochs, adding each one's loss to `losses`, until `target_loss`."""
        size, order = len(self.order), self.order
        if self.batch_size < size:
            self.rng.shuffle(order)
        epoch_loss = 0.0
        for start in range(0, size, self.batch_size):
            batch = order[start : start + self.batch_size]
            grads = self.measure(batch)
            batch_loss = grads.pop()
            count = float(len(batch)) if self.is_mean else 1.0
            for parameter, gradient in zip(self.optimizer.params, grads):
                parameter._grad = gradient / count
            self.has_stepped = True
            self.optimizer.step()
            epoch_loss += batch_loss / size if self.is_mean else batch_loss
        if epoch_loss == inf:
            raise OverflowError("the loss is too large for a float")
        losses.append(epoch_loss)
