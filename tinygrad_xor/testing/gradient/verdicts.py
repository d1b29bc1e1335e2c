"""Hold one claimed slope against the measured one, and decide.

A pass and a failure each need their own proof. `Claim.confirm` looks for the first: the two numbers
agree, and the measurement is so exact that an error would have shown. `Claim.judge` goes on to look
for the second: they are many error bounds apart. Between the two lies "inconclusive".
"""

from typing import NamedTuple

from .precision import DOUBLE
from .slopes import MARGIN, SIDES, Curve, Slope

SAFE_STEP = 0.03  # times max(|x|, 1): a longer step may pass over a feature of f
LEVEL = 0.02  # a slope of 0 is judged against this share of the slopes nearby, or else of 1
JUMPS_MAY_HOLD = 1000  # the slope that jumps hide is known only to within this factor
CLEARLY_OFF = 2  # error bounds: too many for chance, if too few for a failure
SLIGHTLY_OFF = 0.1  # of the slope: a wider gap is either a plain failure or a bad measurement


class Comparison(NamedTuple):
    """The verdict on one slope. `error` is how far apart the two could be from rounding alone."""

    verdict: str
    claimed: float
    measured: float
    error: float
    reason: str = ""  # of a kink
    resolution: float = 0.0  # of a pass: the relative error that would have shown

    @property
    def is_slightly_off(self) -> bool:
        """Say whether the two numbers differ clearly, but are still much alike."""
        gap = abs(self.claimed - self.measured)
        return CLEARLY_OFF * self.error < gap < SLIGHTLY_OFF * abs(self.measured)

    @property
    def is_disputed(self) -> bool:
        """Say whether the claim is clearly off, if perhaps too little for a failure."""
        return self.verdict == "fail" or (self.verdict == "inconclusive" and self.is_slightly_off)


class Claim(NamedTuple):
    """A slope, which is nan if the formula gave no number, and the standard that it is held to."""

    value: float
    slack: float  # its own rounding error
    needed: float = DOUBLE.needed  # the share of the slope that a pass rules out as an error
    is_tolerant: bool = False  # the user accepts any smaller error, even one that shows
    scale: float = 0.0  # the largest slope of its array, or 0 if it is judged on its own size

    def judge(self, curve: Curve) -> Comparison:
        """Measure with all care, and give any of the verdicts."""
        slope = curve.measure_carefully()
        found = self.confirm(curve, slope)
        if found.verdict == "pass":
            return found

        # A long step can pass over a ripple in f, so it proves no more than a safe one would.
        stride = max(1.0, slope.step / (SAFE_STEP * curve.unit))
        error = stride * slope.error + self.slack
        if not slope.nearby:
            # Rounding within f may be all that makes it flat, as it does log(cos(x)) near 0.
            error += curve.precision.epsilon / curve.unit
        gap = abs(self.value - slope.value)
        is_near = gap <= MARGIN * error  # a claim of nan is never near
        may_be_in_jumps = slope.hidden / JUMPS_MAY_HOLD < gap < slope.hidden * JUMPS_MAY_HOLD
        if slope.is_resolved and not (is_near or may_be_in_jumps):
            return found._replace(verdict="fail")

        reason = curve.why_no_slope()
        if reason:
            return found._replace(verdict="kink", reason=reason)
        if self.value == 0:
            # At a minimum, the best steps may be too short to show the slopes nearby.
            level = self.confirm(curve, curve.measure_quickly())
            if level.verdict == "pass":
                return level
        return found._replace(error=error)

    def confirm(self, curve: Curve, slope: Slope) -> Comparison:
        """Return a pass if the two agree, and an error would have shown. Else, inconclusive."""
        found = Comparison("inconclusive", self.value, slope.value, slope.error + self.slack)
        gap = abs(self.value - slope.value)
        agrees = gap <= found.error
        most_off = gap + slope.error  # the claim is at most this far from the true slope
        size = self.scale or abs(slope.value)
        if most_off < self.needed * size and (agrees or self.is_tolerant):
            resolution = min((gap + found.error) / size, self.needed)
            return found._replace(verdict="pass", resolution=resolution)

        # A slope of 0 has no relative error, but it can be clearly 0 beside the slopes nearby.
        # At the float that is nearest to a minimum, as math.pi is for cos, it is as good as 0.
        next_to_minimum = slope.nearby * curve.grain / slope.step
        may_count_as_zero = self.scale or abs(self.value) <= next_to_minimum + self.slack
        is_level = most_off < self.needed * LEVEL * (slope.nearby or 1.0)
        if not (agrees and may_count_as_zero and is_level):
            return found
        # With no slopes nearby, f is flat: truly, as relu is, or by rounding, as tanh is far out.
        if not slope.nearby and any(map(curve.fades_out, SIDES)):
            return found
        return found._replace(verdict="pass")
