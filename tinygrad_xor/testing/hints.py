"""Guess why a gradient is wrong."""

from collections.abc import Sequence
from functools import partial
from math import isclose, isfinite, nan

from ..operation import Op, Primitive
from ..sweeps import Graph, Step
from .verdicts import Comparison, compare

MAX_RULES_CHECKED = 3000


def pattern(arguments: Sequence[Comparison]) -> str:
    """Name what the wrong numbers have in common, if anything."""
    wrong = [found for found in arguments if found.verdict == "fail"]
    if wrong and all(found.claimed == 0 for found in wrong):
        return "the gradient is zero, but f does change: is a term missing?"
    if not wrong or not all(
        isfinite(found.claimed) and abs(found.measured) > found.error for found in wrong
    ):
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


def blame(steps: Sequence[Step]) -> tuple[str, str]:
    """Check each local slope by itself. Return the worst verdict among them, and its reason."""
    reasons = {"pass": ""}
    users_first = sorted(steps, key=lambda step: not isinstance(step.node.op, Primitive))
    for step in users_first[:MAX_RULES_CHECKED]:
        op, inputs, position = step.node.op, tuple(step.node.numbers), step.position
        assert op is not None
        call = op.spell(inputs)
        found = compare(partial(_vary, op, inputs, position), inputs[position], step.slope)
        if found.verdict == "fail":
            return "fail", (
                f"the rule of {op} is wrong: for input {position} of {call} it gives "
                f"{found.claimed:.10g}, but the slope is {found.measured:.10g}"
            )
        if found.verdict == "kink":
            reasons["kink"] = f"{call} is at a kink, where its slope is only a convention"
        elif found.verdict == "inconclusive":  # as for sin(1e20), which no difference can follow
            reasons["inconclusive"] = f"floats do not show the slope of {call}"
    return next((v, reasons[v]) for v in ("kink", "inconclusive", "pass") if v in reasons)


def failed_steps(graph: Graph) -> list[Step]:
    """List the edges where a user's partial gives no number, with the slope nan."""
    return [
        Step(node, position, source, nan, nan, nan)
        for node, edges in graph.items()
        for position, source, slope in edges
        if isinstance(node.op, Primitive) and not isfinite(slope)
    ]


def _vary(op: Op, inputs: tuple[float, ...], position: int, x: float) -> float:
    return op.forward(*inputs[:position], x, *inputs[position + 1 :])
