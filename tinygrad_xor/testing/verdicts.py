"""Hold one claimed slope against the measured ones, and decide."""

from collections.abc import Callable
from functools import cache
from math import isfinite, nan
from typing import Any, NamedTuple

from .differences import Curve, Slope, glance, measure, moderate_step

PRECISION = 2e-5  # a pass means that an error of this relative size would have shown
ROUNDING = 1e-9  # the relative error that a right formula is allowed
MARGIN = 10.0  # a failure is this many error bounds off; nearer than that, we cannot tell


class Comparison(NamedTuple):
    """The verdict on one slope."""

    verdict: str
    claimed: float
    measured: float
    error: float
    reason: str = ""


def compare(
    f: Callable[[float], Any],
    x: float,
    claimed: float,
    *,
    noise: float = 0.0,
    slack: float = 0.0,
    negligible: float | None = None,
) -> Comparison:
    """Judge `claimed` as the slope of f at x. It is nan if the formula gave no number.

    `noise` and `slack` are the known rounding errors of f and of the claim. If `negligible` is
    given, a slope near 0 may pass without relative precision, to within that much.
    """
    curve = _as_curve(f)
    slack += ROUNDING * abs(claimed)

    def agrees(side: Slope) -> bool:
        return abs(claimed - side.value) <= side.error + slack

    sides = [glance(curve, x, side, noise) for side in (-1, 1)]
    best = min(sides, key=lambda side: side.error)
    if all(agrees(side) and side.error < 1e-8 * abs(side.value) for side in sides):
        return Comparison("pass", claimed, best.value, best.error)

    left, right = sides = [measure(curve, x, side, noise) for side in (-1, 1)]
    best = min(sides, key=lambda side: side.error)

    def verdict(name: str, reason: str = "") -> Comparison:
        return Comparison(name, claimed, best.value, best.error, reason)

    def refutes(side: Slope) -> bool:
        # A long step can stride over a ripple in f, so it proves no more than a moderate one.
        stride = max(1.0, side.step / moderate_step(x))
        return not abs(claimed - side.value) <= MARGIN * (side.error * stride + slack)

    if left.kink or right.kink:
        return verdict("kink", left.kink or right.kink)
    jumps = [side.step for side in sides if side.ends_in_jump]
    if any(step < 1e-4 * moderate_step(x) for step in jumps):
        return verdict("inconclusive")  # so near a jump, x may be on one stair of coarse rounding
    if left.is_resolved and right.is_resolved:
        if abs(left.value - right.value) > MARGIN * (left.error + right.error):
            return verdict(
                "kink", f"the slope is {left.value:.7g} on the left, {right.value:.7g} on the right"
            )
        if agrees(left) and agrees(right) and _is_precise(best, claimed, slack, negligible):
            return verdict("pass")
    elif (
        negligible and agrees(left) and agrees(right) and max(left.error, right.error) < negligible
    ):
        return verdict("pass")
    if any(side.is_resolved for side in sides) and all(map(refutes, sides)) and len(jumps) < 2:
        return verdict("fail")
    return verdict("inconclusive")


def _is_precise(slope: Slope, claimed: float, slack: float, negligible: float | None) -> bool:
    if slope.error + slack < PRECISION * abs(slope.value):
        return True
    if slope.is_flat:
        return abs(claimed) <= slack and slope.error < 1e-6
    # At a minimum no slope has relative precision, but it is clearly 0 beside the slopes nearby.
    if negligible is not None:
        return slope.error < max(negligible, 1e-6 * slope.scale)
    return slope.error < 1e-8 * slope.scale and abs(claimed) <= slope.blur + slack


def _as_curve(f: Callable[[float], Any]) -> Curve:
    @cache
    def curve(x: float) -> float:
        try:
            y = float(f(x))
        except Exception:  # we chose this point, not the user: whatever f raises, it is outside
            return nan
        return y if isfinite(y) else nan

    return curve
