"""Guess why a gradient is wrong."""

from collections.abc import Sequence
from functools import partial
from math import isclose, isfinite

from ..engine import Step
from ..ops import Op, Primitive
from .verdicts import Comparison, compare

MAX_RULES_CHECKED = 3000


def pattern(arguments: Sequence[Comparison]) -> str:
    """Name what the wrong numbers have in common, if anything."""
    wrong = [found for found in arguments if found.verdict == "fail"]
    if all(found.claimed == 0 for found in wrong):
        return "the gradient is zero, but f does change: is a term missing?"
    if not all(isfinite(found.claimed) and abs(found.measured) > found.error for found in wrong):
        return ""
    best = min(wrong, key=lambda found: found.error / abs(found.measured))
    factor = best.claimed / best.measured

    def fits(factor: float) -> bool:
        return all(
            isclose(
                found.claimed,
                factor * found.measured,
                rel_tol=1e-8,
                abs_tol=abs(factor) * found.error,
            )
            for found in wrong
        )

    if fits(-1):
        return "the gradient has the wrong sign"
    # One number is always some multiple of another, so alone it must be a round multiple.
    is_round = factor and (fits(float(f"{factor:.5g}")) or fits(1 / float(f"{1 / factor:.3g}")))
    if fits(factor) and (len(wrong) > 1 or is_round):
        return (
            f"the gradient is {factor:.6g} times the slope: look for a constant factor, "
            "such as a sum in place of a mean"
        )
    return ""


def blame(steps: Sequence[Step]) -> str:
    """Check each local slope of a sweep by itself, and name the operation whose rule is wrong."""
    kink = ""
    users_first = sorted(steps, key=lambda step: not isinstance(step.node.op, Primitive))
    for step in users_first[:MAX_RULES_CHECKED]:
        op, inputs, position = step.node.op, step.node._args[:-1], step.position
        assert op is not None
        found = compare(partial(_vary, op, inputs, position), inputs[position], step.slope)
        if found.verdict == "fail":
            return (
                f"the rule of {op} is wrong: for input {position} of {op.spell(inputs)} it gives "
                f"{found.claimed:.10g}, but the slope is {found.measured:.10g}"
            )
        if found.verdict == "kink":
            kink = f"{op.spell(inputs)} is at a kink, where its slope is only a convention"
    return kink or "no rule was found wrong: does f cut its graph, with .data or detach()?"


def _vary(op: Op, inputs: tuple[float, ...], position: int, x: float) -> float:
    return op.forward(*inputs[:position], x, *inputs[position + 1 :])
