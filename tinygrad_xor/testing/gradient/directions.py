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

from .finite_differences import Curve, Slope, glance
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
    evidence: list[tuple[Direction, Comparison]] = field(default_factory=list)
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
        entries, standard = group.entries, self.standard
        if len(self.point) > 1:
            scale = max([self.sizes[i] for i in entries])
            reference = max(scale, NEGLIGIBLE * self.largest)
            self.standard = standard = standard._replace(scale=scale, reference=reference)

        is_few = len(self.point) <= FEW or len(entries) <= 3
        for i in entries if is_few else ():
            self._alone(group, i)
        if is_few and (self.precision is DOUBLE or len(entries) == 1 or group.is_located):
            return
        # The first direction is to confirm the entries. In the others a common error adds up,
        # however faint it is: a factor along the gradient, and a forgotten penalty along x.
        suspects = []
        for signs in [None] * (not is_few) + [self.claim.slopes, self.point]:
            direction = self._direction(group, None if standard.tolerance else signs)
            first = group.evidence[0][1] if signs else None
            found = self._together(direction, first)
            group.evidence.append((direction, found))
            if found.is_disputed or (not signs and found.verdict != "pass"):
                suspects.append((direction, found))
            if found.verdict == "fail":
                self.has_failed, suspects = True, suspects[-1:]
                break
        if not is_few and suspects:
            self._narrow(group, *suspects[0], Counter())
        elif not is_few:
            self._confirm(group, *group.evidence[0])
        if not (group.is_located or standard.tolerance):
            group.together = next((found for _, found in suspects if found.is_disputed), None)

    def _alone(self, group: Group, i: int) -> None:
        curve, x, claim = self._line({i: 1.0})
        quick = glance(curve, x, claim.noise, self.precision.first_step * max(abs(x), 1.0))
        group.found[i] = found = self._compare(curve, x, claim, quick)
        group.evidence.append(({i: 1.0}, found))

    def _direction(self, group: Group, signs: Sequence[float] | None) -> Direction:
        direction, typical = {}, self._typical(group)
        for i in group.entries:
            # Each entry moves about as fast, unless it is so large that it would not notice.
            speed = self.rng.uniform(1, 1.5) * max(abs(self.point[i]) / 8, typical, 1.0)
            direction[i] = copysign(speed, (signs and signs[i]) or self.rng.random() - 0.5)
        return direction

    def _together(self, direction: Direction, first: Comparison | None) -> Comparison:
        """Measure along a direction. After the `first`, it need only show nothing amiss."""
        curve, x, claim = self._line(direction)
        if first and first.verdict == "pass" and self.precision is DOUBLE:  # digits to spare
            quick = glance(curve, x, first.noise, min(first.step, 0.01), known_noise=True)
            if claim.agrees(quick) and isfinite(quick.error):
                return claim.verdict("pass", quick)
        quick = glance(curve, x, claim.noise, self.precision.first_step)
        if first and abs(claim.value - quick.value) <= 2 * claim.allowed(quick):
            return claim.verdict("pass", quick)
        return self._compare(curve, x, claim, quick)

    def _compare(self, curve: Curve, x: float, claim: Claimed, quick: Slope) -> Comparison:
        is_wrong = quick.is_resolved and claim.is_refuted(quick) and not claim.is_confirmed(quick)
        if is_wrong and self.has_failed:
            return claim.verdict("fail", quick)  # one failure has already been confirmed with care
        return compare(curve, x, claim, quick)

    def _narrow(
        self, group: Group, direction: Direction, whole: Comparison, tally: Counter[str]
    ) -> None:
        """Look at each half of a direction that did not pass, with the step found for the whole."""
        moves = list(direction.items())
        for half in dict(moves[: len(moves) // 2]), dict(moves[len(moves) // 2 :]):
            if any(tally[verdict] >= limit for verdict, limit in ENOUGH.items()):
                return
            (i, speed), *others = half.items()
            curve, x, claim = self._line(half if others else {i: 1.0})
            if whole.verdict == "fail":
                step = min(whole.step, 0.01) * (1.0 if others else abs(speed))
                quick = glance(curve, x, whole.noise, step, known_noise=True)
            else:
                quick = glance(curve, x, claim.noise, self.precision.first_step * max(abs(x), 1.0))
            if claim.is_confirmed(quick):
                self._confirm(group, half, claim.verdict("pass", quick))
            elif others:
                self._narrow(group, half, whole, tally)
            else:
                if whole.verdict == "fail" and claim.is_refuted(quick):
                    group.found[i] = claim.verdict("fail", quick)
                    group.evidence.append(({i: 1.0}, group.found[i]))
                else:
                    self._alone(group, i)
                tally[group.found[i].verdict] += 1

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
