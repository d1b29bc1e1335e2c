"""Check many slopes at once.

Move all the entries of an array together, each at a random speed d[i]. Then f should change at
the rate sum(gradient[i] * d[i]), and one measurement tests that. Errors in the gradient will
not cancel, except by a freak of chance. If the rate is off, halve the array, and halve again,
until the entries at fault stand alone.
"""

from __future__ import annotations

import random
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import copysign, hypot, isfinite, nan
from statistics import median

from .finite_differences import Curve, central
from .given_gradient import Claim
from .precision import DOUBLE, Precision
from .verdicts import ROUNDING, Claimed, Comparison, compare

Direction = dict[int, float]  # the speed of each entry that moves

FEW = 32  # up to this many inputs, each is measured alone
ENOUGH = {"fail": 6, "inconclusive": 6, "kink": 24}  # in one array: then the search stops
NEGLIGIBLE = 0.01  # no array is judged on a finer scale than this share of the largest slope


@dataclass
class Group:
    """The entries of one array, by their places in the row of all inputs, and what was found."""

    name: str
    entries: Sequence[int]
    shape: tuple[int, ...] = ()
    found: dict[int, Comparison] = field(default_factory=dict)
    together: Comparison | None = None  # a mismatch that shows in no single entry

    @property
    def is_located(self) -> bool:
        """Say whether some entry has been found to be wrong, or at a kink."""
        return any(found.verdict in ("fail", "kink") for found in self.found.values())

    @property
    def comparisons(self) -> list[Comparison]:
        return [*self.found.values(), *filter(None, [self.together])]


class Examiner:
    """Holds a claim against the values of f around a point."""

    def __init__(
        self,
        f: Callable[[Sequence[float]], float],
        point: list[float],
        claim: Claim,
        precision: Precision,
        tolerance: float | None,
    ) -> None:
        self.f, self.point, self.claim, self.precision = f, array("d", point), claim, precision
        self.here, self.rng = f(point), random.Random(0)
        self.sizes = [abs(slope) if isfinite(slope) else 0.0 for slope in claim.slopes]
        self.largest, self.has_failed = max(self.sizes), False
        needed = tolerance / 2 if tolerance else max(precision, claim.precision).needed
        self.standard = Claimed(nan, claim.noise, needed=needed, tolerance=tolerance or 0.0)
        # A formula's rounding comes from its largest terms, even in an entry where they cancel.
        terms = max([size * (abs(x) or 1.0) for size, x in zip(self.sizes, point)])
        rounding = 16 * max(precision, claim.precision).epsilon
        shared = rounding * terms if len(point) > 1 else 0.0
        if claim.precision is not DOUBLE:
            shared += rounding * min(abs(self.here), 1.0)  # as in 1 - tanh(x)**2
        self.slack = [
            known + rounding * size + shared / max(abs(x), 1.0)
            for known, size, x in zip(claim.slack or [0.0] * len(point), self.sizes, point)
        ]

    def examine(self, groups: list[Group]) -> None:
        """Fill in what each group has found. An entry that is not reached gets no verdict."""
        if self.precision is not DOUBLE and len(self.point) > 1:
            # Few digits call for long steps, but tiny weights put all of a relu's kinks close by.
            safe_step = max(min(map(self._typical, groups)), 1e-6) / 8
            self.standard = self.standard._replace(safe_step=safe_step)
        for group in groups:
            self._examine(group)

    def _typical(self, group: Group) -> float:
        return median([abs(self.point[i]) for i in group.entries]) or 1.0

    def _examine(self, group: Group) -> None:
        if len(self.point) > 1:
            scale = max([self.sizes[i] for i in group.entries])
            reference = max(scale, NEGLIGIBLE * self.largest)
            self.standard = self.standard._replace(scale=scale, reference=reference)

        if len(self.point) <= FEW or len(group.entries) <= 3:
            for i in group.entries:
                group.found[i] = self._compare({i: 1.0})
        else:
            direction = self._direction(group, None)
            if (found := self._compare(direction)).verdict == "pass":
                self._confirm(group, direction, found)
            else:
                self._halve(group, direction, Counter())
            if found.is_disputed and not (group.is_located or self.standard.tolerance):
                group.together = found

        # With few digits, a faint error in every entry may show only where it adds up:
        # a factor along the gradient, and a forgotten penalty along x.
        is_settled = group.is_located or len(group.entries) == 1 or self.standard.tolerance
        if self.precision is not DOUBLE and not is_settled:
            for signs in self.claim.slopes, self.point:
                found = self._compare(self._direction(group, signs))
                if found.is_disputed and (found.verdict == "fail" or not group.together):
                    group.together = found

    def _halve(self, group: Group, direction: Direction, tally: Counter[str]) -> None:
        """Measure along each half of a direction that did not pass, down to single entries."""
        moves = list(direction.items())
        for half in dict(moves[: len(moves) // 2]), dict(moves[len(moves) // 2 :]):
            if any(tally[verdict] >= limit for verdict, limit in ENOUGH.items()):
                return
            if len(half) == 1:
                [i] = half
                group.found[i] = self._compare({i: 1.0})
                tally[group.found[i].verdict] += 1
                continue
            curve, x, claim = self._line(half)
            quick = central(curve, x, claim.noise, stop=claim.is_refuted)
            if claim.is_confirmed(quick):
                self._confirm(group, half, claim.verdict("pass", quick))
            else:
                self._halve(group, half, tally)

    def _compare(self, direction: Direction) -> Comparison:
        found = compare(*self._line(direction), is_suspect=self.has_failed)
        self.has_failed |= found.verdict == "fail"
        return found

    def _direction(self, group: Group, signs: Sequence[float] | None) -> Direction:
        direction, typical = {}, self._typical(group)
        for i in group.entries:
            # Each entry moves about as fast, unless it is so large that it would not notice.
            speed = self.rng.uniform(1, 1.5) * max(abs(self.point[i]) / 8, typical, 1.0)
            direction[i] = copysign(speed, (signs and signs[i]) or self.rng.random() - 0.5)
        return direction

    def _confirm(self, group: Group, direction: Direction, found: Comparison) -> None:
        """Pass each entry of a direction: its slope is the claimed one, to within the error."""
        slopes, (verdict, _, _, *rest) = self.claim.slopes, found
        for i in direction:
            group.found[i] = Comparison._make((verdict, slopes[i], slopes[i], *rest))

    def _line(self, direction: Direction) -> tuple[Curve, float, Claimed]:
        """Return f as a function of one number, that number's value now, and the claimed slope."""
        moves = [(i, self.point[i], speed) for i, speed in direction.items()]
        # Along a direction we count from 1, where floats are spaced as they are for the entries.
        start = 1.0 if len(moves) > 1 else moves[0][1]

        def along(position: float) -> float:
            if position == start:
                return self.here
            moved, t = self.point[:], position - start
            for i, x, speed in moves:
                moved[i] = x + t * speed if len(moves) > 1 else position
            return self.f(moved)

        claim = self.standard._replace(
            value=sum([self.claim.slopes[i] * speed for i, _, speed in moves]),
            slack=hypot(*[self.slack[i] * speed for i, _, speed in moves]),
        )
        if len(moves) > 1:
            slowest = min(map(abs, direction.values()))
            claim = claim._replace(
                slack=claim.slack + ROUNDING * hypot(*[self.sizes[i] * d for i, _, d in moves]),
                scale=claim.scale * slowest,
                reference=claim.reference * slowest,
                terms=len(moves),
            )
        return Curve(along, self.precision), start, claim
