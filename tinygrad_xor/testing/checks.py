"""`check_gradient` and `check_model`: is this gradient the slope of this function, here?"""

from __future__ import annotations

import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import isfinite, nan
from typing import Any

from ..engine import Value, apply, number_of, topological_order
from ..floats import as_list, describe, entries, finite
from ..lists import dot
from ..nn.module import Module
from ..nn.objective import LossFunction, NotALossError, Objective
from ..ops import VARIABLE
from ..sweeps import Step, local_slopes, recorded_sweep
from ..transforms import Function, read_numbers
from ..trees import LEAF, places, rebuild
from .hints import blame, failed_steps, pattern
from .verdicts import Comparison, compare

MAX_LISTED = 5


@dataclass(repr=False)
class CheckResult:
    """`.verdict` is "pass", "fail", "kink", "outside" or "inconclusive". Only a pass is true.

    `.arguments` has the verdict and the numbers for each argument or parameter, by name.
    """

    verdict: str
    where: str
    arguments: dict[str, Comparison] = field(default_factory=dict)
    hints: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        lines = [
            f"{name}: {found.reason}"
            if found.verdict == "kink"
            else f"{name}: the gradient is {found.claimed:.10g}, but the measured slope is "
            f"{found.measured:.10g} (+/- {found.error:.1g})"
            for name, found in self.arguments.items()
            if found.verdict == self.verdict != "pass"
        ]
        if len(lines) > MAX_LISTED:
            lines[MAX_LISTED:] = [f"and {len(lines) - MAX_LISTED} more: see .arguments"]
        return "\n  ".join([f"{self.verdict} {self.where}", *lines, *self.hints])


def check_gradient(f: Function, x: Any, gradient: Function | None = None) -> CheckResult:
    """Compare a gradient with finite differences at x, a number or a flat sequence.

    By default f gets `Value`s, and autodiff is checked. With `gradient`, both get plain floats.

    >>> check_gradient(lambda x: x * x.sin(), 1e6)
    pass at x = 1000000.0
    >>> check_gradient(lambda x: x**3, 2.0, gradient=lambda x: x**2).verdict
    'fail'
    """
    if not (gradient is None or callable(gradient)):
        raise ValueError(f"gradient must be a function of x, got {describe(gradient)}")
    given, structure = read_numbers(x)
    is_list = structure is not LEAF
    point = list(map(number_of, given))
    if not point:
        raise ValueError("x is empty: give a number, or a list with at least one")
    names = list(places(structure))
    shown = ", ".join(map(repr, point[:20])) + ", ..." * (len(point) > 20)
    where = f"at x = [{shown}]" if is_list else f"at x = {shown}"

    def on_values(variables: list[Value]) -> Any:
        return f(rebuild(structure, variables))

    def evaluate(numbers: list[float]) -> Any:
        return f(rebuild(structure, numbers)) if gradient else on_values(_variables(numbers))

    with warnings.catch_warnings(action="ignore"):  # NumPy warns when we step outside f's domain
        if outside := _why_undefined(partial(evaluate, point)):
            return CheckResult("outside", where, hints=[outside])
        if gradient:
            claim = _formula_claim(partial(gradient, rebuild(structure, point)), len(point))
        else:
            variables = _variables(point)
            claim = _autodiff_claim(on_values(variables), variables)
        return _judge(evaluate, point, names, claim, where)


def check_model(model: Module, xs: Any, ys: Any, loss: str | LossFunction = "mse") -> CheckResult:
    """Check the gradient of the mean loss in every parameter. Weights and `.grad` stay as found.

    A slope a million times smaller than the largest need only be right on the largest's scale.

    >>> check_model(MLP(2, [3, 1], seed=0), [[0, 1], [1, 1]], [1, 0])
    pass for 13 parameters
    """
    objective = Objective(model, xs, ys, loss)
    named = model.named_parameters()
    params, where = (
        list(named.values()),
        f"for {len(named)} parameter{'s' if len(named) > 1 else ''}",
    )
    point = [parameter.data for parameter in params]
    samples = list(zip(objective.inputs, objective.targets, strict=True))

    def mean_loss() -> Any:
        losses = [objective.sample_loss(x, y) for x, y in samples]
        return dot(losses, [1 / len(losses)] * len(losses))

    run: Callable[[], Any] = mean_loss

    def evaluate(numbers: list[float]) -> Any:
        for parameter, number in zip(params, numbers, strict=True):
            parameter.data = number
        return run()

    try:
        if outside := _why_undefined(mean_loss):
            return CheckResult("outside", where, hints=[outside])
        claim = _autodiff_claim(mean_loss(), params)
        rows = objective.of_rows((), passes=25 * len(params))
        run = lambda: dot(rows.each(), [1 / len(samples)] * len(samples))  # noqa: E731
        largest = max([abs(slope) for slope in claim.slopes if isfinite(slope)], default=0.0)
        return _judge(evaluate, point, list(named), claim, where, negligible=1e-6 * largest)
    finally:
        for parameter, number in zip(params, point, strict=True):
            parameter.data = number


def _variables(numbers: list[float]) -> list[Value]:
    return [apply(VARIABLE, (number,)) for number in numbers]


@dataclass
class _Claim:
    """A gradient to be checked, and what is known of how it came about."""

    slopes: list[float]
    problem: str = ""  # why the slopes are nan, if they are
    steps: Sequence[Step] | None = None  # of the sweep, if autodiff made it
    noise: float = 0.0
    slack: Sequence[float] = ()


def _why_undefined(evaluate: Callable[[], Any]) -> str:
    """Return "" if f has a value at the point, and refuse an f that cannot be checked anywhere."""
    try:
        results = [number_of(evaluate()) for _ in range(3)]
    except NotALossError:
        raise
    except (ValueError, ArithmeticError) as error:
        return f"f raises {type(error).__name__}: {error}"
    if (listed := as_list(results[0])) is not None:
        raise ValueError(f"f must return a single number, but returned a list of {len(listed)}")
    try:
        numbers = set(map(finite, results))
    except (ValueError, OverflowError, TypeError) as error:
        if isinstance(error, TypeError) and not isinstance(results[0], complex):
            raise ValueError(f"f must return a number, got {describe(results[0])}") from None
        return f"f gives {results[0]}"
    if len(numbers) > 1:
        raise ValueError(
            f"f returns different values on each call at one point ({results[0]}, {results[1]}, "
            f"{results[2]}): fix its random numbers, and let it keep no state"
        )
    return ""


def _formula_claim(gradient: Callable[[], Any], size: int) -> _Claim:
    try:
        slopes = list(map(number_of, entries(gradient())))
    except (ValueError, ArithmeticError) as error:
        return _Claim([nan] * size, f"the gradient raises {type(error).__name__}: {error}")
    if len(slopes) != size:
        raise ValueError(f"the gradient has the wrong length: {len(slopes)}, where x has {size}")
    try:
        return _Claim(
            [nan if isinstance(s, complex) or not isfinite(s) else finite(s) for s in slopes]
        )
    except TypeError:
        raise ValueError(f"the gradient must be flat numbers, got {describe(slopes)}") from None


def _autodiff_claim(output: Any, variables: list[Value]) -> _Claim:
    steps: list[Step] = []
    if not isinstance(output, Value):
        return _Claim([0.0] * len(variables), steps=steps)
    graph = local_slopes(topological_order(output), variables)
    steps, error = recorded_sweep(graph, output)
    if error:
        return _Claim([nan] * len(variables), str(error), failed_steps(graph))
    grads = {output: 1.0} | {step.operand: step.total for step in steps}
    # Each node is rounded, and the gradient says how far that moves the output. Likewise a sum
    # of paths is only as exact as its largest terms, however much of them cancels.
    epsilon = sys.float_info.epsilon
    noise = sum(epsilon * abs(node.data * grad) for node, grad in grads.items() if graph.get(node))
    size: dict[Any, float] = defaultdict(float, {output: 8 * epsilon})
    for step in steps:
        size[step.operand] += size[step.node] * abs(step.slope)
    slopes = [grads.get(variable, 0.0) for variable in variables]
    return _Claim(slopes, "", steps, noise / 4, [size[variable] for variable in variables])


def _judge(
    evaluate: Callable[[list[float]], Any],
    point: list[float],
    names: list[str],
    claim: _Claim,
    where: str,
    negligible: float | None = None,
) -> CheckResult:
    def along(i: int, x: float) -> Any:
        return number_of(evaluate([*point[:i], x, *point[i + 1 :]]))

    arguments = {
        name: compare(
            partial(along, i),
            point[i],
            claim.slopes[i],
            noise=claim.noise,
            slack=claim.slack[i] if claim.slack else 0.0,
            negligible=negligible,
        )
        for i, name in enumerate(names)
    }
    verdicts = {found.verdict for found in arguments.values()}
    verdict = next(v for v in ("fail", "kink", "inconclusive", "pass") if v in verdicts)
    hints = [claim.problem]
    if claim.steps is not None and (verdict == "fail" or claim.problem):
        local, reason = blame(claim.steps)
        if local != "fail" and claim.problem:  # the engine refused, as it should
            return CheckResult("kink", where, hints=hints)
        if local in ("kink", "inconclusive"):
            return CheckResult(local, where, hints=[reason])
        verdict = "fail"
        cut = "no rule was found wrong: does f cut its graph, with .data or detach()?"
        hints += [pattern(list(arguments.values())), reason or cut]
    elif verdict == "fail":
        hints.append(pattern(list(arguments.values())))
    elif verdict == "inconclusive":
        hints.append("the values of f, as floats, do not show its slope well enough")
    return CheckResult(verdict, where, arguments, [hint for hint in hints if hint])
