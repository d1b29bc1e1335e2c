"""Measure a slope from a function's values alone, and say how far to trust it.

The quotient (f(x + t) - f(x)) / t is spoilt by curvature when t is large, and by rounding when
t is small, and where those begin differs from function to function. So we try a series of steps,
each three times the last. From each few steps in a row we extrapolate to t = 0 (Richardson's
method). Neighbouring extrapolations would agree if all were well, so their disagreement measures
the error, whatever its source. We keep the best, and stop once the error has clearly risen.

Rounding inside f, as in (x + 1e9) - 1e9, makes f move in small jumps, and between two of them the
slope looks precise and is wrong. So when a series ends at a small jump, we take that jump as f's
true noise, and go on to longer steps.

`one_sided` does all this on one side of x, since at a kink the two differ. It takes some 60 values
of f. Most gradients are right, and `central` can confirm those with 20.
"""

from collections.abc import Callable
from itertools import pairwise
from math import copysign, inf, isfinite, isnan, nan, ulp
from typing import NamedTuple

from .precision import DOUBLE, Precision

RATIO = 3.0  # not 2: steps in powers of two can keep pace with rounding's jumps, and hide them
ORDER = 4  # steps per extrapolation
SAFETY = 4.0  # from a typical error to a bound
CLEAR_RISE = 20.0
LARGEST_ROUNDING = 1e-3  # times max(|f|, 1): a larger jump is probably meant


class Curve:
    """A function of one float, which remembers its values, and gives nan where it is undefined."""

    def __init__(self, f: Callable[[float], float], precision: Precision = DOUBLE) -> None:
        self.f, self.precision = f, precision
        self.ulp = ulp if precision is DOUBLE else precision.ulp
        self.known: dict[float, float] = {}

    def __call__(self, x: float) -> float:
        if x not in self.known:
            try:
                y = float(self.f(x))
            except Exception:  # we chose this point, not the user: whatever f raises, it is outside
                y = nan
            self.known[x] = y if isfinite(y) else nan
        return self.known[x]


class Slope(NamedTuple):
    """What the values of f near x show."""

    value: float = 0.0
    error: float = inf
    step: float = inf  # the shortest that went into it
    scale: float = 0.0  # the steepest quotient that went into it
    from_x: float = 0.0  # the part of the error that comes from x's own rounding
    is_flat: bool = False  # f is constant here, and not just by rounding
    jump_rate: float = 0.0  # if it ends at a jump: the jump's height over its distance, roughly
    kink: str = ""  # why there is no slope on this side, if there is none

    @property
    def noise(self) -> float:
        """The error in f's values that would account for `error`."""
        return self.error * self.step / SAFETY

    @property
    def is_resolved(self) -> bool:
        """Say whether the shape of f shows through its noise at all."""
        return self.is_flat or self.error < 0.01 * self.scale


def moderate_step(x: float) -> float:
    """Return the longest step that is unlikely to pass over a feature of f."""
    return 0.01 * max(abs(x), 1.0)


def central(f: Curve, x: float, noise: float, stop: Callable[[Slope], bool] | None = None) -> Slope:
    """Measure across x, quickly. `noise` is f's rounding, if known, and `stop` may end it early.

    Stepping both ways cancels the curvature, so it takes fewer steps and fewer digits. It would
    also hide a kink, so we watch the curvature too: at a kink, it does not settle.
    """
    best, here, ratio = Slope(), f(x), f.precision.ratio
    steps, slopes, bends = list[float](), list[float](), list[float]()
    step = f.precision.first_step * max(abs(x), 1.0)
    while step < 50 * moderate_step(x):
        t, step = (x + step) - x, step * ratio
        up, down = f(x + t) - here, f(x - t) - here
        if not t or isnan(up + down):
            break
        steps.append(t)
        slopes.append((up - down) / 2 / t)
        bends.append((up + down) / 2 / t / t)
        if len(steps) < 3:
            continue
        t = steps[-3]
        value, disagreement = _extrapolate(slopes[-3:], ratio)
        bend, bend_disagreement = _extrapolate(bends[-3:], ratio)
        rounding = max(f.ulp(here), abs(value) * f.ulp(x)) / 2
        noise = max(noise, rounding, disagreement * t, bend_disagreement * t * t)
        error = SAFETY * noise / t
        if error < best.error:
            best = Slope(value, error, t, abs(value) + abs(bend) * steps[-1])
        if error > CLEAR_RISE * best.error or (stop and stop(best)):
            break
    return best


def _extrapolate(estimates: list[float], ratio: float) -> tuple[float, float]:
    """Take out the errors in t**2 and t**4 from three estimates, and say how far they disagree."""
    fine, coarse = [a + (a - b) / (ratio**2 - 1) for a, b in pairwise(estimates)]
    return fine + (fine - coarse) / (ratio**4 - 1), abs(fine - coarse)


def one_sided(f: Curve, x: float, side: int, noise: float) -> Slope:
    """Measure from the shortest step that floats allow. `noise` is f's rounding, if known."""
    shortest = side * max(3 * f.ulp(x), 0.0 if x else 1e-40)
    unit = max(abs(x), 1.0)
    longest = min(DOUBLE.longest * unit, 1e307)
    rounding = LARGEST_ROUNDING * max(abs(f(x)), 1.0)
    if isnan(f(x + shortest)):
        return Slope(kink="this is the edge of f's domain")
    if _is_unbounded(f, x, shortest):
        return Slope(kink="f jumps here, or its slope is infinite")

    start = shortest
    while abs(start) < longest and f(x + start) == f(x):
        start *= RATIO**4
    if abs(start) > 1e3 * abs(shortest):  # flat for a while: truly, or until rounding jumps?
        width, jump = _end_of_flat(f, x, start)
        if not 0 < abs(jump) < rounding:
            error = SAFETY * max(noise, f.ulp(f(x))) / min(width, moderate_step(x))
            return Slope(0.0, error, width, is_flat=True, jump_rate=side * jump / width)
        start, noise = side * max(width / RATIO, abs(shortest)), max(noise, abs(jump))
    else:
        start = shortest

    while True:
        slope, end = _scan(f, x, start, min(longest, f.precision.longest * unit), noise)
        jump = largest_jump(f, x, end)
        if jump <= max(noise, slope.noise):
            return slope
        if jump > rounding:
            chord = (f(x + end) - f(x)) / end
            return slope._replace(jump_rate=copysign(jump / end, chord - slope.value))
        noise = 2 * jump


def _scan(f: Curve, x: float, step: float, longest: float, noise: float) -> tuple[Slope, float]:
    """Return the best slope from steps that start at `step`, and the last step taken."""
    best, reached, here = Slope(), 0.0, f(x)
    steps: list[float] = []
    rows: list[list[float]] = []  # Neville's table: rows[i][k] extrapolates steps i - k to i
    while abs(step) <= longest:
        there, t = f(x + step), (x + step) - x
        row = [(there - here) / t]
        for k, finer in enumerate(rows[-1][:ORDER] if rows else ()):
            row.append(finer + (finer - row[k]) / (t / steps[-1 - k] - 1))
        if not isfinite(row[-1]):
            break
        steps.append(t)
        rows.append(row)
        reached, step = step, step * RATIO
        if len(row) <= ORDER:
            continue
        # As an error in f, it can only grow: what upset a short step upsets the longer ones too.
        disagreement = abs((row[ORDER - 1] - rows[-2][ORDER - 1]) * steps[-1 - ORDER])
        # The first thing that f does with x is rounded, which is as if x itself were a little off.
        input_rounding = abs(rows[-1 - ORDER][0]) * f.ulp(x) / 2
        noise = max(noise, disagreement, f.ulp(here), input_rounding)
        if len(rows) < ORDER + 3:  # one or two disagreements may be small by luck
            continue
        value, shortest = rows[-2][ORDER], abs(steps[-2 - ORDER])
        from_x = SAFETY * abs(rows[-2][0] - value) * abs(f.ulp(x) / steps[-2])
        error = SAFETY * noise / shortest + from_x
        if error < best.error:
            best = Slope(value, error, shortest, max(abs(rows[-2][0]), abs(value)), from_x)
        elif error > CLEAR_RISE * best.error:
            break
    return best, reached


def _is_unbounded(f: Curve, x: float, step: float) -> bool:
    """Say whether the quotient keeps growing, at a steady rate, as the step shrinks."""
    rises = [f(x + step * RATIO**k) - f(x) for k in range(1, 9)]
    if not all(abs(rise) > 1e3 * f.ulp(f(x)) for rise in rises):
        return False
    rates = [longer / shorter for shorter, longer in pairwise(rises)]
    if max(rates) < 1.05:  # a jump. It is only rounding if it is small, or has neighbours like it
        nearby = largest_jump(f, x + 1e4 * step, 1e6 * step)
        if abs(rises[0]) < max(LARGEST_ROUNDING * abs(f(x)), 10 * nearby):
            return False
    return 0.99 < min(rates) <= max(rates) < min(0.9 * RATIO, 1.05 * min(rates))


def _end_of_flat(f: Curve, x: float, beyond: float) -> tuple[float, float]:
    """Return how far f stays at f(x), and the height of the jump there (0 if it slopes away)."""
    inside = 0.0
    if f(x + beyond) == f(x):
        return abs(beyond), 0.0
    for _ in range(24):
        middle = (inside + beyond) / 2
        inside, beyond = (middle, beyond) if f(x + middle) == f(x) else (inside, middle)
    jump, further = f(x + beyond) - f(x), f(x + beyond * 1.001) - f(x)
    return abs(beyond), jump if abs(further) < 30 * abs(jump) else 0.0


def largest_jump(f: Curve, x: float, reach: float) -> float:
    """Zoom in on the roughest spot within `reach`. Only a jump is as large after that as before."""
    points, sizes = [x + reach * i / 4 for i in range(5)], []
    steepness = abs(f(x + reach) - f(x)) / (abs(reach) or inf)
    for _ in range(10):
        points = [p for a, b in pairwise(points) for p in (a, a + (b - a) / 2)] + points[-1:]
        differences = [f(point) for point in points]
        # A jump in the last few digits is the ordinary rounding, which `_scan` allows for.
        last_digits = 8 * (f.ulp(differences[-1]) + steepness * f.ulp(points[-1]))
        for _ in range(4):
            differences = [b - a for a, b in pairwise(differences)]
        if any(map(isnan, differences)):
            return 0.0
        size, at = max((abs(difference), i) for i, difference in enumerate(differences))
        sizes.append(size)
        # Not at once: evenly spaced points may all land alike between evenly spaced jumps.
        if len(sizes) > 3 and size <= max(sizes[0] / 50, last_digits):
            return 0.0
        points = points[at : at + 5]
    return sizes[-1] / 3  # a jump shows threefold in a fourth difference
