"""`SGD` and `Adam`, with PyTorch's update rules and defaults.

A step is worked out on plain floats, and only then written to the parameters: all or nothing.
"""

from collections.abc import Iterable, Sequence
from math import isfinite, sqrt
from typing import Any

from ..engine import Value
from ..floats import as_list, describe, entries
from ..tape import refuse_in_jit
from .data import read_setting


class Optimizer:
    """What `SGD` and `Adam` share. `.params` holds each parameter once; `.lr` may be changed."""

    _memory: Any  # whatever the rule carries from step to step

    def __init__(self, params: Iterable[Value], lr: float, weight_decay: float) -> None:
        if not (listed := as_list(params)):
            raise ValueError(
                f"params must be a list such as model.parameters(), got {describe(params)}"
            )
        for parameter in listed:
            if not isinstance(parameter, Value) or parameter.op is not None:
                raise ValueError(f"each of params must be a leaf Value, got {describe(parameter)}")
        self.params: list[Value] = list(dict.fromkeys(listed))
        self.lr = read_setting(lr, "lr")
        self.weight_decay = read_setting(weight_decay, "weight_decay")

    def zero_grad(self) -> None:
        """Set each parameter's `.grad` to 0, since `backward()` adds to it."""
        for parameter in self.params:
            parameter.grad = 0.0

    def step(self) -> None:
        """Move each parameter against its gradient."""
        refuse_in_jit("an optimizer's step()")
        if decay := self.weight_decay:
            grads = [p._grad + decay * p._data for p in self.params]
        else:
            grads = [p._grad for p in self.params]
        # float(), since a schedule may have set a NumPy number
        weights, memory = self._update(grads, float(self.lr))
        set_weights(self.params, weights)
        self._memory = memory

    def _update(self, grads: list[float], lr: float) -> tuple[list[float], Any]:
        """Return the new weights and the new memory, and change nothing."""
        raise NotImplementedError


class SGD(Optimizer):
    """Gradient descent: `velocity = momentum * velocity + grad`, then `data -= lr * velocity`.

    >>> x = Value(3.0)
    >>> (x * x).backward()
    >>> SGD([x], lr=0.25).step()
    >>> x.data
    1.5
    """

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        momentum: float = 0,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr, weight_decay)
        self.momentum = read_setting(momentum, "momentum")
        self._memory = [0.0] * len(self.params)

    def _update(self, grads: list[float], lr: float) -> tuple[list[float], Any]:
        velocity = grads
        if momentum := self.momentum:
            velocity = [momentum * v + g for v, g in zip(self._memory, grads)]
        return [p._data - lr * v for p, v in zip(self.params, velocity)], velocity


class Adam(Optimizer):
    """Steps by each gradient's running mean, divided by the root of its running mean square."""

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr, weight_decay)
        self.betas = tuple(
            [read_setting(beta, "each of betas", below=1) for beta in entries(betas)]
        )
        if len(self.betas) != 2:
            raise ValueError(f"betas must be two numbers, got {describe(betas)}")
        self.eps = read_setting(eps, "eps")
        self._memory = 0, [0.0] * len(self.params), [0.0] * len(self.params)

    def _update(self, grads: list[float], lr: float) -> tuple[list[float], Any]:
        steps, means, squares = self._memory
        (beta1, beta2), eps, steps = self.betas, self.eps, steps + 1
        means = [beta1 * mean + (1.0 - beta1) * g for mean, g in zip(means, grads)]
        squares = [beta2 * square + (1.0 - beta2) * g * g for square, g in zip(squares, grads)]
        if not isfinite(max(squares)):  # dividing by it would silently freeze that weight
            raise OverflowError("a gradient's square is too large for a float")
        # Both averages start at 0, which drags their early values down. These undo that.
        rate, root_scale = lr / (1 - beta1**steps), 1 / sqrt(1 - beta2**steps)
        weights = [
            p._data - rate * mean / (sqrt(square) * root_scale + eps)
            for p, mean, square in zip(self.params, means, squares)
        ]
        return weights, (steps, means, squares)


def set_weights(params: Sequence[Value], weights: list[float]) -> None:
    """Write all the weights or none, even on Ctrl-C."""
    if not (isfinite(sum(weights)) or all(map(isfinite, weights))):  # the sum is the quick test
        raise OverflowError("the step would make a weight too large for a float")
    try:
        for parameter, weight in zip(params, weights):
            parameter._data = weight
    except KeyboardInterrupt:
        set_weights(params, weights)
        raise
