"""`SGD` and `Adam`, with PyTorch's update rules and defaults.

Each states its rule once, for a single weight. The rule is traced like any other function, so
every back end can run it. A step is worked out on floats, and only then written: all or nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from math import inf
from typing import Any

from ..compiler import printer
from ..compiler.program import Program
from ..compiler.tracer import Trace
from ..engine import Value
from ..ops import sqrt
from ..plumbing.floats import as_list, assign, describe, entries, finite
from ..plumbing.settings import read_setting

# What a rule carries from step to step: their count, and lists with a number for each parameter
State = tuple[int, list[list[float]]]


class Optimizer:
    """What `SGD` and `Adam` share. `.params` holds each parameter once; `.lr` may be changed."""

    MEMORY: tuple[str, ...] = ()  # the names of the numbers that it keeps for each parameter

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
        self.state: State = 0, [[0.0] * len(self.params) for _ in self.MEMORY]

    def zero_grad(self) -> None:
        """Set each parameter's `.grad` to 0, since `backward()` adds to it."""
        for parameter in self.params:
            parameter.grad = 0.0

    def step(self) -> None:
        """Move each parameter against its gradient."""
        grads, weights = [p.grad for p in self.params], [p.data for p in self.params]
        self.commit(*self.updater()(weights, grads, self.state, 1.0))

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
        lr, steps = read_setting(state["lr"], "lr"), read_setting(state["steps"], "steps")
        memory = [
            [read_setting(x, key, 0 if key == "square" else -inf) for x in entries(state[key])]
            for key in self.MEMORY
        ]
        for key, numbers in zip(self.MEMORY, memory):
            if len(numbers) != len(self.params):
                raise ValueError(
                    f"{key} has {len(numbers)} numbers, but this optimizer has "
                    f"{len(self.params)} parameters"
                )
        self.lr, self.state = lr, (int(steps), memory)

    @staticmethod
    def rule(weight: Any, grad: Any, memory: list[Any], steps: Any, *settings: Any) -> list[Any]:
        """Return a weight after step number `steps`, and then its new memory."""
        raise NotImplementedError

    def rule_settings(self) -> list[float]:
        """List the `settings` that `rule` takes."""
        raise NotImplementedError

    # For the training loop

    def settings(self) -> list[float]:
        """List the weights of `program()`, first two places for `steps` and the batch size."""
        return [0.0, 1.0, *map(finite, [self.weight_decay, *self.rule_settings()])]

    def program(self) -> Program:
        """Return the rule as a program, whose rows are (weight, summed gradient, *memory)."""
        return _traced(self.rule, len(self.MEMORY), tuple(map(bool, self.settings()[2:])))[0]

    def updater(self) -> Callable[[list[float], list[float], State, float], tuple[Any, State]]:
        """Return a function from weights, gradients and state to new weights and a new state."""
        settings = self.settings()
        compiled = _traced(self.rule, len(self.MEMORY), tuple(map(bool, settings[2:])))[1]

        def update(
            weights: list[float], grads: list[float], state: State, rows: float
        ) -> tuple[Any, State]:
            steps, memory = state
            settings[0], settings[1] = steps + 1.0, rows
            try:
                (moved, *memory), _ = compiled(zip(weights, grads, *memory), settings)
            except OverflowError:
                raise OverflowError(
                    "the step would make a weight, or a gradient's square, too large for a float"
                ) from None
            return moved, (steps + 1, memory)

        return update

    def commit(self, weights: Sequence[float], state: State) -> None:
        """Write the outcome of some steps. Ctrl-C cannot part the weights from the state."""
        try:
            assign(self.params, weights)
            self.state = state
        except KeyboardInterrupt:
            self.commit(weights, state)
            raise


@cache
def _traced(
    rule: Callable[..., list[Any]], memories: int, is_nonzero: tuple[bool, ...]
) -> tuple[Program, Any]:
    """Trace a rule. Settings that are 0 enter as constants, so their terms drop out."""
    trace = Trace()

    def one_weight() -> None:
        weight, total, *memory = [trace.input(0.5) for _ in range(2 + memories)]
        steps, rows, decay, *settings = [
            trace.weight(slot, 0.5) if is_used else 0.0
            for slot, is_used in enumerate((True, True, *is_nonzero))
        ]
        grad = total / rows + decay * weight
        results = rule(weight, grad, memory, steps, *settings)
        trace.program.outputs = list(map(trace.register, results))

    trace.run(one_weight)
    return trace.program, printer.each(trace.program)[0]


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

    def rule_settings(self) -> list[float]:
        return [self.lr, self.momentum]

    @staticmethod
    def rule(weight: Any, grad: Any, memory: list[Any], steps: Any, *settings: Any) -> list[Any]:
        (velocity,), (lr, momentum) = memory, settings
        velocity = momentum * velocity + grad
        return [weight - lr * velocity, velocity]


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
        self.betas = tuple(
            [read_setting(beta, "each of betas", below=1) for beta in entries(betas)]
        )
        if len(self.betas) != 2:
            raise ValueError(f"betas must be two numbers, got {describe(betas)}")
        self.eps = read_setting(eps, "eps")

    def rule_settings(self) -> list[float]:
        return [self.lr, *self.betas, self.eps]

    @staticmethod
    def rule(weight: Any, grad: Any, memory: list[Any], steps: Any, *settings: Any) -> list[Any]:
        (mean, square), (lr, beta1, beta2, eps) = memory, settings
        mean = beta1 * mean + (1 - beta1) * grad
        square = beta2 * square + (1 - beta2) * grad * grad
        # Both averages start at 0, which drags their early values down. These undo that.
        rate, root_scale = lr / (1 - beta1**steps), 1 / sqrt(1 - beta2**steps)
        return [weight - rate * mean / (sqrt(square) * root_scale + eps), mean, square]
