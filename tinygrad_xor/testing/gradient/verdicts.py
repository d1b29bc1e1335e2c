"""Hold one claimed slope against the measured ones, and decide."""

from math import inf, sqrt
from typing import NamedTuple

from .finite_differences import Curve, Slope, central, largest_jump, moderate_step, one_sided
from .precision import DOUBLE

ROUNDING = 1e-9  # the relative error that a right formula is allowed
MARGIN = 10.0  # a failure is this many error bounds off; nearer than that, we cannot tell
QUICK_PRECISION = 1e-8  # in float64, a quick measurement counts only if it is this precise


class Comparison(NamedTuple):
    """The verdict on one slope."""

    verdict: str
    claimed: float
    measured: float
    error: float
    reason: str = ""
    resolution: float = 0.0  # of a pass: the relative error that would have shown
    allowed: float = inf  # how far apart the two could be from rounding alone
    step: float = inf  # at which it was measured

    @property
    def is_disputed(self) -> bool:
        """Say whether the two numbers differ clearly, if perhaps too little for a failure."""
        gap = abs(self.claimed - self.measured)
        # A wide gap that is no failure has been found to be the measurement's own fault.
        is_slightly_off = 2 * self.allowed < gap < abs(self.measured) / 10
        return self.verdict == "fail" or (self.verdict == "inconclusive" and is_slightly_off)


class Claimed(NamedTuple):
    """A slope, which is nan if the formula gave no number, and the standard that it is held to."""

    value: float
    noise: float = 0.0  # the known rounding error of f
    slack: float = 0.0  # and that of the claim
    needed: float = DOUBLE.needed
    tolerance: float = 0.0  # the relative error that the user accepts
    scale: float = 0.0  # the largest slope of its array, if it is one of several
    reference: float = 0.0  # the same, or more if that array is negligible beside another
    safe_step: float = inf  # a longer one may pass over kinks
    terms: int = 1  # how many entries it adds up

    def allowed(self, slope: Slope) -> float:
        return slope.error + self.slack + ROUNDING * abs(self.value)

    def agrees(self, slope: Slope) -> bool:
        return abs(self.value - slope.value) <= self.allowed(slope)

    def size(self, slope: Slope) -> float:
        """Return what errors are relative to. The size of a sum says nothing of its terms."""
        return max(self.reference, abs(slope.value) * (self.terms == 1))

    def is_confirmed(self, slope: Slope) -> bool:
        gap, own = abs(self.value - slope.value), abs(slope.value) * (self.terms == 1)
        if gap + slope.error < self.tolerance * max(self.scale, own):
            return True
        if not self.agrees(slope):
            return False
        if (allowed := self.allowed(slope)) < self.needed * self.size(slope):
            return True
        if slope.is_flat:
            return abs(self.value) <= self.slack and slope.error < self.needed / 20
        # At a minimum no slope has relative precision, but it is clearly 0 beside those nearby.
        if self.reference or self.terms > 1:
            return allowed < self.needed / 20 * slope.scale / sqrt(self.terms)
        is_level = allowed < self.needed / 2000 * slope.scale
        return is_level and abs(self.value) <= slope.from_x + self.slack

    def is_refuted(self, slope: Slope) -> bool:
        return not abs(self.value - slope.value) <= MARGIN * self.allowed(slope)

    def verdict(self, name: str, slope: Slope, reason: str = "") -> Comparison:
        allowed, size = self.allowed(slope), self.size(slope)
        # The truth is within `allowed` of the measurement. A level spot has no relative error.
        off = allowed + abs(self.value - slope.value)
        resolution = off / size if name == "pass" and off < size else 0.0
        return Comparison(
            name, self.value, slope.value, slope.error, reason, resolution, allowed, slope.step
        )


def compare(f: Curve, x: float, claim: Claimed, is_suspect: bool = False) -> Comparison:
    """Judge a claim about the slope of f at x. `is_suspect` says that another has failed."""
    quick = central(f, x, claim.noise)
    enough = QUICK_PRECISION if f.precision is DOUBLE and not claim.tolerance else claim.needed
    # Noise far above rounding may be a fine ripple, which one slope alone is worth searching for.
    is_strict = claim.terms == 1 and enough == QUICK_PRECISION
    error = _discounted(quick, moderate_step(x) / 100).error if is_strict else quick.error
    # At a minimum the slope has no size to go by, but those nearby have.
    size = max(claim.size(quick), quick.scale if abs(quick.value) <= quick.error else 0.0)
    if claim.is_confirmed(quick):
        if error < enough * size:
            return claim.verdict("pass", quick)
    elif is_suspect and quick.is_resolved and claim.is_refuted(quick):
        return claim.verdict("fail", quick)

    left, right = sides = [one_sided(f, x, side, claim.noise) for side in (-1, 1)]
    best = min(sides, key=lambda side: side.error)
    if left.kink or right.kink:
        return claim.verdict("kink", best, left.kink or right.kink)
    if any(side.jump_rate and side.step < 1e-4 * moderate_step(x) for side in sides):
        return claim.verdict("inconclusive", best)  # x may lie between two jumps of coarse rounding
    is_resolved = left.is_resolved and right.is_resolved
    if is_resolved and abs(left.value - right.value) > MARGIN * (left.error + right.error):
        reason = f"the slope is {left.value:.7g} on the left, {right.value:.7g} on the right"
        return claim.verdict("kink", best, reason)
    discounted = [_discounted(side, min(moderate_step(x), claim.safe_step)) for side in sides]
    if f.precision is not DOUBLE and is_resolved and not (left.is_flat or right.is_flat):
        # The sides have shown that f is smooth, and how noisy. Stepping both ways is more precise.
        both = central(f, x, min(left.noise, right.noise))
        if all(abs(both.value - side.value) < side.error > both.error for side in discounted):
            best, sides, discounted = both, [both], [_discounted(both, claim.safe_step)]

    all_agree = all(claim.agrees(side) or claim.is_confirmed(side) for side in sides)
    if all_agree and claim.is_confirmed(best) and (is_resolved or claim.reference):
        return claim.verdict("pass", best)
    is_refuted = (left.is_resolved or right.is_resolved) and all(map(claim.is_refuted, discounted))
    gap = claim.value - best.value
    if is_refuted and not (_may_be_rounding(gap, left, right) or _may_be_cancelled(f, x, gap)):
        return claim.verdict("fail", best)
    return claim.verdict("inconclusive", min(discounted, key=lambda side: side.error))


def _discounted(slope: Slope, safe_step: float) -> Slope:
    """A long step can pass over a ripple in f, so it proves no more than a safe one would."""
    return slope._replace(error=slope.error * max(1.0, slope.step / safe_step))


def _may_be_cancelled(f: Curve, x: float, gap: float) -> bool:
    """Near 0, look further for jumps: (1 - cos(x)) / x**2 is so curved that steps stop short."""
    reaches = (-x / 2, x) if 0 < abs(x) < 1e-4 * moderate_step(x) else ()
    return any(largest_jump(f, x, reach) > abs(gap * x) / 100 for reach in reaches)


def _may_be_rounding(gap: float, left: Slope, right: Slope) -> bool:
    """Say whether jumps on both sides could be coarse rounding, which holds the missing slope."""
    if not (left.jump_rate and right.jump_rate):
        return False
    rate = min(left.jump_rate, right.jump_rate, key=abs)  # the further jump shows their spacing
    return left.jump_rate * right.jump_rate < 0 or 0.001 < gap / rate < 1000
