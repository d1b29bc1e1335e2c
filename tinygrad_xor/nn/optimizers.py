"""`SGD` and `Adam`, with PyTorch's update rules and defaults.

Each states its rule once, as a loop over plain floats, which Numba can also compile as it stands.
A step is worked out on copies, and only then written: all or nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import inf, isfinite, sqrt
from typing import Any

from ..engine import Value
from ..plumbing.floats import as_list, assign, describe, entries, finite
from ..plumbing.settings import read_setting

Floats = list[float]
# What a rule carries from step to step: their count, and lists with a number for each parameter
State = tuple[int, list[Floats]]


class Optimizer:
    """What `SGD` and `Adam` share. `.params` holds each parameter once; `.lr` may be changed."""

    MEMORY: tuple[str, ...] = ()  # the names of the numbers that it keeps for each parameter

    def __init__(self, params: Iterable[Value], lr: float, weight_decay: float) -> None:
        listed = as_list(params)
        if not listed:
            raise ValueError(
                f"params must be a list such as model.parameters(), got {describe(params)}"
            )
        for parameter in listed:
            if not isinstance(parameter, Value) or parameter.op is not None:
                raise ValueError(f"each of params must be a leaf Value, got {describe(parameter)}")
        self.params: list[Value] = list(dict.fromkeys(listed))
        self.lr = read_setting(lr, "lr")
        self.weight_decay = read_setting(weight_decay, "weight_decay")
        self.state: State = 0, [[0.0] * len(self.params) for _ in self.MEMORY]

    def zero_grad(self) -> None:
        """Set each parameter's `.grad` to 0, since `backward()` adds to it."""
        for parameter in self.params:
            parameter.grad = 0.0

    def step(self) -> None:
        """Move each parameter against its gradient."""
        weights = [parameter.data for parameter in self.params]
        grads = [parameter.grad for parameter in self.params]
        steps, old_memory = self.state
        steps += 1
        memory = list(map(list, old_memory))
        self.rule(len(weights), weights, grads, memory, steps, 1.0, self.settings())
        for numbers in weights, *memory:
            if not (isfinite(sum(numbers)) or all(map(isfinite, numbers))):  # the sum is quicker
                raise OverflowError(
                    "the step would make a weight, or a gradient's square, too large for a float"
                )
        self.commit(weights, (steps, memory))

    def state_dict(self) -> dict[str, Any]:
        """Return the learning rate, and all that the rule has gathered, as plain numbers."""
        steps, memory = self.state
        return {"lr": float(self.lr), "steps": steps, **dict(zip(self.MEMORY, map(list, memory)))}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from where another optimizer's `state_dict()` was. A failure changes nothing."""
        keys = ["lr", "steps", *self.MEMORY]
        if not isinstance(state, Mapping) or state.keys() != set(keys):
            got = describe(list(state) if isinstance(state, Mapping) else state)
            raise ValueError(f"the state of {type(self).__name__} has the keys {keys}, got {got}")
        lr = read_setting(state["lr"], "lr")
        steps = read_setting(state["steps"], "steps")
        memory = []
        for key in self.MEMORY:
            least = 0 if key == "square" else -inf
            numbers = [read_setting(number, key, least) for number in entries(state[key])]
            if len(numbers) != len(self.params):
                raise ValueError(
                    f"{key} has {len(numbers)} numbers, but this optimizer has "
                    f"{len(self.params)} parameters"
                )
            memory.append(numbers)
        self.lr = lr
        self.state = int(steps), memory

    def settings(self) -> list[float]:
        """List the settings that `rule` takes."""
        raise NotImplementedError

    @staticmethod
    def rule(
        n: int,
        weights: Floats,
        grads: Floats,
        memory: list[Floats],
        step: int,
        rows: float,
        settings: Floats,
    ) -> None:
        """Take step number `step` in place, for n weights. `grads` are sums over so many `rows`."""
        raise NotImplementedError

    def commit(self, weights: Sequence[float], state: State) -> None:
        """Write the outcome of some steps. Ctrl-C cannot part the weights from the state."""
        try:
            assign(self.params, weights)
            self.state = state
        except KeyboardInterrupt:
            self.commit(weights, state)
            raise


class SGD(Optimizer):
    """Gradient descent: `velocity = momentum * velocity + grad`, then `data -= lr * velocity`.

    >>> x = Value(3.0)
    >>> (x * x).backward()
    >>> SGD([x], lr=0.25).step()
    >>> x.data
    1.5
    """

    MEMORY = ("velocity",)

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        momentum: float = 0,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr, weight_decay)
        self.momentum = read_setting(momentum, "momentum")

    def settings(self) -> list[float]:
        return list(map(finite, [self.lr, self.momentum, self.weight_decay]))

    @staticmethod
    def rule(
        n: int,
        weights: Floats,
        grads: Floats,
        memory: list[Floats],
        step: int,
        rows: float,
        settings: Floats,
    ) -> None:
        velocity = memory[0]
        lr, momentum, decay = settings[0], settings[1], settings[2]  # Numba cannot unpack a pointer
        for i in range(n):
            grad = grads[i] / rows + decay * weights[i]
            velocity[i] = momentum * velocity[i] + grad
            weights[i] -= lr * velocity[i]


class Adam(Optimizer):
    """Steps by each gradient's running mean, divided by the root of its running mean square."""

    MEMORY = ("mean", "square")

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr, weight_decay)
        self.betas = tuple(read_setting(beta, "each of betas", below=1) for beta in entries(betas))
        if len(self.betas) != 2:
            raise ValueError(f"betas must be two numbers, got {describe(betas)}")
        self.eps = read_setting(eps, "eps")

    def settings(self) -> list[float]:
        return list(map(finite, [self.lr, *self.betas, self.eps, self.weight_decay]))

    @staticmethod
    def rule(
        n: int,
        weights: Floats,
        grads: Floats,
        memory: list[Floats],
        step: int,
        rows: float,
        settings: Floats,
    ) -> None:
        means, squares = memory
        lr, beta1, beta2 = settings[0], settings[1], settings[2]
        eps, decay = settings[3], settings[4]
        # Both averages start at 0, which drags their early values down. These undo that.
        rate = lr / (1.0 - beta1**step)
        root_scale = 1.0 / sqrt(1.0 - beta2**step)
        share = 1.0 / rows
        new_in_mean = 1.0 - beta1
        new_in_square = 1.0 - beta2
        for i in range(n):
            grad = grads[i] * share + decay * weights[i]
            means[i] = mean = beta1 * means[i] + new_in_mean * grad
            squares[i] = square = beta2 * squares[i] + new_in_square * grad * grad
            weights[i] -= rate * mean / (sqrt(square) * root_scale + eps)
