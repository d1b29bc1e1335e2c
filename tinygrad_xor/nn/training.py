"""`fit`: the training loop. Measure the loss, find its gradient, take a step, and repeat."""

import sys
import time
from math import inf
from typing import Any

from ..floats import describe
from ..jit.tracer import refuse_in_trace
from .data import read_choice, read_count, read_seed, read_setting
from .history import History, weight_columns
from .module import Module
from .objective import LossFunction, Objective
from .optimizers import Adam, Optimizer
from .perceptron import Perceptron
from .prediction import predictor, reworded
from .steps import Stepper

DEFAULT_LR = 0.05
DIVERGED = 1e12  # times the first loss: no run ends there by design
SECONDS_BEFORE_BAR = 2.0
HINT = "If it diverged, lower the learning rate (lr) or scale the data down."


def fit(
    model: Module,
    xs: Any,
    ys: Any,
    *,
    loss: str | LossFunction = "mse",
    optimizer: Optimizer | None = None,
    epochs: int = 500,
    batch_size: int | None = None,
    reduction: str = "mean",
    target_loss: float | None = None,
    seed: int | None = None,
    record: bool = False,
    progress: bool | None = None,
    jit: bool | None = None,
    backend: str = "auto",
) -> History:
    """Train `model` to give `ys` for `xs`, by moving the optimizer's parameters and no others.

    Args:
        loss: a name, or a function of one sample's prediction and target.
        optimizer: by default, Adam at 0.05 on all the model's parameters.
        batch_size: the rows per step, by default all. Smaller batches are shuffled by `seed`.
        reduction: whether a batch's loss is the "mean" or the "sum" of its samples' losses.
        target_loss: stop after the first epoch whose loss is at most this.
        record: also keep each epoch's outputs and weights in the history.
        progress: show a bar. By default, only a long run in a terminal or notebook does.
        jit: compile. By default, any model and loss are, when that is safe and pays.
        backend: what runs compiled code: "python", "numba", or "auto" for the quicker.

    >>> model, xs = MLP(2, [4, 1], seed=0), [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> history = fit(model, xs, [0, 1, 1, 0])
    >>> [round(output) for output in model.predict(xs)]
    [0, 1, 1, 0]
    """
    refuse_in_trace("it calls fit()")
    objective = Objective(model, xs, ys, loss)
    optimizer = _check_optimizer(objective, optimizer)
    epochs = read_count(epochs, "epochs")
    size = len(objective.inputs)
    batch_size = size if batch_size is None else read_count(batch_size, "batch_size")
    is_mean = read_choice(reduction, "reduction", {"mean": True, "sum": False})
    target_loss = -inf if target_loss is None else read_setting(target_loss, "target_loss", -inf)
    rng = read_seed(seed)

    history = History()
    if record:
        columns = weight_columns(model.named_parameters())
        predict = predictor(model, objective.inputs, epochs, jit, backend)
    bar = _Progress(progress, epochs)
    stepper = Stepper(
        objective,
        optimizer,
        epochs=epochs,
        batch_size=batch_size,
        is_mean=is_mean,
        rng=rng,
        jit=jit,
        backend=backend,
    )
    try:
        while len(history) < epochs:
            if record:
                outputs = predict()
            stepper.run(history.loss, 1 if record else epochs - len(history), target_loss)
            if record:
                history.record(outputs, {n: p.data for n, p in columns.items()}, model.state_dict())
            bar.show(history.loss, stepper)
            if history.loss[-1] <= target_loss:
                break
    except (ValueError, ArithmeticError) as error:
        message = (
            f"training stopped in epoch {len(history) + 1}, at the last finite weights: {error}"
        )
        is_suspect = stepper.has_stepped or isinstance(error, OverflowError)
        raise reworded(error, f"{message}. {HINT}" if is_suspect else message) from None
    finally:
        bar.close()
        optimizer.zero_grad()  # or the next backward() would add to the last batch's gradient
    history.backend, history.why_eager = stepper.backend, stepper.why_eager
    first, last = history.loss[0], history.loss[-1]
    if last > DIVERGED * max(abs(first), 1.0):
        raise OverflowError(
            f"the loss grew from {first:.3g} to {last:.3g} by epoch {len(history)}. {HINT}"
        )
    return history


def _check_optimizer(objective: Objective, optimizer: Optimizer | None) -> Optimizer:
    if isinstance(objective.model, Perceptron):
        raise ValueError("a Perceptron's threshold has no slope to follow: call model.fit(xs, ys)")
    if optimizer is None:
        return Adam(objective.parameters, lr=DEFAULT_LR)
    if isinstance(optimizer, type) or not hasattr(optimizer, "params"):
        raise ValueError(
            f"optimizer must be one such as SGD(model.parameters(), 0.1), got {describe(optimizer)}"
        )
    if set(objective.parameters).isdisjoint(optimizer.params):
        raise ValueError(
            "the optimizer holds none of this model's parameters: make it from model.parameters()"
        )
    return optimizer


class _Progress:
    """A tqdm bar, made only once it is due, so that a short run does not even import tqdm."""

    def __init__(self, wanted: bool | None, epochs: int) -> None:
        self.epochs = epochs
        self.bar: Any = None
        if wanted is None:
            is_watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
            self.due = time.monotonic() + SECONDS_BEFORE_BAR if is_watched else inf
        else:
            self.due = -inf if wanted else inf

    def show(self, losses: list[float], stepper: Stepper) -> None:
        if time.monotonic() < self.due:
            return
        if self.bar is None:
            from tqdm import tqdm

            if tip := stepper.tip():
                tqdm.write(tip, file=sys.stderr)
            self.bar = tqdm(total=self.epochs, initial=len(losses) - 1, unit="epoch")
        self.bar.set_postfix_str(f"loss={losses[-1]:.4g}", refresh=False)
        self.bar.update(len(losses) - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
