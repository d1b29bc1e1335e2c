"""Make one number of f's many outputs, by adding them up with random weights.

An error in the slope of any output shows in the slope of the sum, unless that output is drowned
by far stronger ones: in 1e12 * a + a * b, nobody would miss the second term. So if there are faint
outputs, a second sum is checked too, in which each output is divided by its own scale.
"""

import random
from collections.abc import Callable, Sequence
from itertools import starmap
from math import fsum, sqrt
from operator import mul
from typing import Any

from .flattening import numbers_in
from .precision import Precision, nudged
from .results import CheckResult, worst_result

# f as a function of the row of inputs. Its result is still nested data.
Flat = Callable[[Sequence[float]], Any]

# Weights lie between 1 and 2, so no output is drowned, and are in 64ths, which any float holds.
SIZES = [sixty_fourths / 64 for sixty_fourths in range(65, 128)]
HUGE = 1e300  # the sum of larger outputs might overflow ...
ROOM = 2.0**-30  # ... unless their weights are this much smaller
FAINT = 0.01  # of the strongest output: a fainter one would be checked to two digits fewer
DIRECTIONS = 3  # along just one, an output may stand still by chance
NOISE_MARGIN = 1000  # times its noise: the least scale of an output, as noise is magnified too
REPEATS = 20  # calls at one point, so that rare randomness, as of a light dropout, shows too


def refuse_if_random(f: Flat, point: list[float]) -> None:
    """Raise unless f gives the same numbers each time. A random function has no slope."""
    if len({tuple(numbers_in(f(point))) for _ in range(REPEATS)}) > 1:
        raise ValueError(
            "f or the model is random, or keeps state: it gives different values on each call at "
            "one point. Turn dropout off for the check, or fix its random numbers"
        )


def check_each_sum(
    f: Flat,
    point: list[float],
    precision: Precision,
    check: Callable[[list[float]], CheckResult],
) -> CheckResult:
    """Call `check(weights)` for each sum of f's outputs, and return the worst result."""
    refuse_if_random(f, point)
    outputs = numbers_in(f(point))
    if len(outputs) == 1:
        return check([1.0])

    rng = random.Random(1)
    room = ROOM if max(map(abs, outputs)) > HUGE else 1.0
    weights = [room * rng.choice([-1, 1]) * rng.choice(SIZES) for _ in outputs]
    result = check(weights)
    gains = _gains(f, point, precision)
    if gains and result.verdict != "fail":
        result = worst_result([result, check(list(map(mul, weights, gains)))])
    if result.findings:
        result.where = ", for a random mix of f's outputs"
    return result


def weighted_sum(f: Flat, weights: list[float]) -> Callable[[Sequence[float]], float]:
    """Return the function that adds up f's outputs with these weights."""

    def total(point: Sequence[float]) -> float:
        outputs = map(float, numbers_in(f(point)))
        return fsum(starmap(mul, zip(weights, outputs, strict=True)))

    return total


def _gains(f: Flat, point: list[float], precision: Precision) -> list[float]:
    """Return a factor for each output that makes them all about as strong, or [] if they are."""
    try:
        scales = _scales(f, point, precision)
    except Exception:  # f is undefined nearby, which the first sum reports
        return []
    strongest = max(scales)
    unit = min(strongest, 1.0)
    scales = [scale or unit for scale in scales]  # an index, or a constant 0, has no scale
    if not min(scales) < FAINT * strongest:
        return []
    # A right formula such as 1 - y**2 has errors of about epsilon, however faint its result.
    # They are magnified too, so the gain has a limit: half of the digits.
    faintest = sqrt(precision.epsilon) * unit
    return [unit / max(scale, faintest) for scale in scales]


def _scales(f: Flat, point: list[float], precision: Precision) -> list[float]:
    """Return how fast each output moves when x does, or more if it is noisy."""
    step = precision.first_step
    here = numbers_in(f(point))
    scales = [0.0] * len(here)
    for seed in range(DIRECTIONS):
        near = numbers_in(f(nudged(point, step, seed)))
        far = numbers_in(f(nudged(point, step * precision.ratio, seed)))
        for j, y in enumerate(here):
            rise = near[j] - y
            rounding = 0.0 if isinstance(y, int) else precision.epsilon * abs(y)
            # On a straight line, the two rises would be in the ratio of the steps.
            noise = abs((far[j] - y) / precision.ratio - rise) + rounding
            scales[j] = max(scales[j], abs(rise) / step, NOISE_MARGIN * noise / step)
    return scales
