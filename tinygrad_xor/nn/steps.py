"""The inside of the training loop: measure a batch's gradient, take a step, and repeat."""

from math import inf
from typing import Any

from .objective import Objective
from .optimizers import Optimizer

WORK_PER_RUN = 500_000  # parameters times rows: a few hundredths of a second, when compiled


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
        backend: str,
    ) -> None:
        self.optimizer, self.batch_size, self.is_mean, self.rng = (
            optimizer,
            batch_size,
            is_mean,
            rng,
        )
        self.rows = objective.of_rows(optimizer.params, epochs, jit, backend)
        self.order = list(range(len(objective.inputs)))
        self.has_stepped = False

    @property
    def backend(self) -> str:
        """What ran the steps: "python" for compiled code, or "eager"."""
        return "python" if self.rows.was_compiled else "eager"

    @property
    def why_eager(self) -> str:
        """The reason, if any rows were not compiled."""
        return self.rows.why_eager

    def tip(self) -> str:
        """Return advice for someone who is waiting for this run, if there is any."""
        return ""

    def run(self, losses: list[float], most: int, target_loss: float) -> None:
        """Run from 1 to `most` epochs, adding each one's loss to `losses`, until `target_loss`.

        It returns often enough for a progress bar. However it ends, the model and the optimizer
        are left at the last whole step.
        """
        optimizer, size = self.optimizer, len(self.order)
        if getattr(optimizer.step, "__func__", None) is not Optimizer.step:
            return self._finish_epoch(losses, [self._own_step(batch) for batch in self._batches()])

        weights, count = self.rows.current_weights(), len(optimizer.params)
        frozen, update, summed = weights[count:], optimizer.updater(), self.rows.summed
        done = weights[:count], optimizer.state
        work = size * count * (1 if self.rows.was_compiled else 20)
        try:
            for _ in range(min(most, 1 + WORK_PER_RUN // work)):
                batch_losses = []
                for batch in self._batches():
                    grads = summed(batch, done[0] + frozen)
                    batch_losses.append(grads.pop())
                    self.has_stepped = True
                    done = update(
                        done[0], grads, done[1], float(len(batch)) if self.is_mean else 1.0
                    )
                self._finish_epoch(losses, batch_losses)
                if losses[-1] <= target_loss:
                    break
        finally:
            optimizer.commit(*done)

    def _batches(self) -> list[list[int]]:
        order, size = self.order, self.batch_size
        if size >= len(order):
            return [order]
        self.rng.shuffle(order)
        return [order[start : start + size] for start in range(0, len(order), size)]

    def _own_step(self, batch: list[int]) -> float:
        """Take a step with an optimizer that has its own `step()`, which reads `.grad`."""
        *grads, loss = self.rows.summed(batch, self.rows.current_weights())
        for parameter, gradient in zip(self.optimizer.params, grads):
            parameter.grad = gradient / len(batch) if self.is_mean else gradient
        self.has_stepped = True
        self.optimizer.step()
        return loss

    def _finish_epoch(self, losses: list[float], batch_losses: list[float]) -> None:
        total, divisor = 0.0, len(self.order) if self.is_mean else 1
        for loss in batch_losses:
            total += loss / divisor
        if abs(total) == inf:
            raise OverflowError("the loss is too large for a float")
        losses.append(total)
