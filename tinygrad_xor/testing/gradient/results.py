"""Gather the verdicts on all the entries into one result, with its likely cause."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf, nan

from .directions import FEW, Examiner, Group
from .hints import array_pattern, blame, pattern
from .precision import DOUBLE
from .verdicts import Comparison

MAX_LISTED = 5


@dataclass(repr=False)
class CheckResult:
    """`.verdict` is "pass", "fail", "kink", "outside" or "inconclusive". Only a pass is true.

    `.arguments` has the verdict and the numbers for each entry or parameter, by name, and
    `.arrays` the verdict for each array. A pass rules out relative errors from `.resolution` up.
    """

    verdict: str
    where: str
    arguments: dict[str, Comparison] = field(default_factory=dict)
    hints: list[str] = field(default_factory=list)
    arrays: dict[str, str] = field(default_factory=dict)
    resolution: float = nan
    findings: list[str] = field(default_factory=list)
    is_disputed: bool = False  # the gradient is clearly off, if perhaps too little for a failure

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.verdict} {self.where}", *self.findings, *self.hints])


def judge(examiner: Examiner, groups: list[Group], names: list[str], where: str) -> CheckResult:
    claim = examiner.claim
    examiner.examine(groups)
    everything = [found for group in groups for found in group.comparisons]
    result = CheckResult(_worst(everything), where)
    hints, coarsest = [claim.problem], max(examiner.precision, claim.precision)
    if claim.edges is not None and (result.verdict == "fail" or claim.problem):
        local, reason = blame(claim.edges)
        if local != "fail" and claim.problem:  # the engine refused, as it should
            return CheckResult("kink", where, hints=hints)
        if local in ("kink", "inconclusive"):
            return CheckResult(local, where, hints=[reason])
        result.verdict = "fail"
        cut = "no rule was found wrong: does f drop Values, with .data, detach() or pandas?"
        hints += [*_causes(groups, examiner), reason or cut]
    elif result.verdict == "fail":
        hints += _causes(groups, examiner)
    elif result.verdict == "inconclusive":
        hints.append("the values of f, as floats, do not show its slope well enough")
        if coarsest is not DOUBLE:
            hints.append(f"this is {coarsest.name}: use float64, or pass a larger tolerance")
    elif result.verdict == "pass":
        result.resolution = max([found.resolution for found in everything])
        if result.resolution and (coarsest is not DOUBLE or examiner.standard.tolerance):
            of = "an array's largest slope" if len(names) > 1 else "the slope"
            hints.append(
                f"in {coarsest.name}, the resolution is {result.resolution:.1e}: "
                f"an error of that share of {of} would have shown"
            )

    by_entry = {i: found for group in groups for i, found in group.found.items()}
    for i, name in enumerate(names):
        result.arguments[name] = by_entry.get(i) or Comparison(
            "inconclusive", claim.slopes[i], nan, inf, "the search stopped before this entry"
        )
    result.arrays = {group.name: _worst(group.comparisons) for group in groups}
    result.is_disputed = any(found.is_disputed for found in everything)
    result.hints = [hint for hint in hints if hint]
    for group in groups if not result else ():
        result.findings += _findings(group, names, result.verdict, len(groups) > 1)
    return result


def _worst(comparisons: Iterable[Comparison]) -> str:
    verdicts = {found.verdict for found in comparisons}
    return next(v for v in ("fail", "kink", "inconclusive", "pass") if v in verdicts)


def _causes(groups: list[Group], examiner: Examiner) -> list[str]:
    wrong = [group for group in groups if _worst(group.comparisons) == "fail"]
    if len(wrong) > 1 and (shared := pattern([c for group in wrong for c in group.comparisons])):
        return [shared]
    causes = {g.name: array_pattern(g, examiner.claim.slopes, examiner.point) for g in wrong}
    return [f"in {name}, " * (len(groups) > 1) + cause for name, cause in causes.items() if cause]


def _findings(group: Group, names: list[str], verdict: str, is_one_of_many: bool) -> list[str]:
    """List an array's entries that have the overall verdict, under a summary if one helps."""
    own, size = _worst(group.comparisons), len(group.entries)
    listed = [(names[i], found) for i, found in group.found.items() if found.verdict == verdict]
    count, most = len(listed), 3 if is_one_of_many else MAX_LISTED
    if group.together:
        listed.insert(0, ("along a direction through all its entries", group.together))
    lines = [
        f"{name}: {found.reason}"
        if found.verdict == "kink"
        else f"{name}: the gradient is {found.claimed:.10g}, but the measured slope is "
        f"{found.measured:.10g} (+/- {found.error:.1g})"
        for name, found in listed
    ]
    if len(lines) > most:
        lines[most:] = [f"and {len(lines) - most} more: see .arguments"]
    if not (is_one_of_many or size > FEW or group.together) or (size == 1 and lines):
        return lines
    share = f" in {'at least ' * (len(group.found) < size)}{count} of {size:,} entries"
    return [f"{group.name}: {own}{share * bool(count)}", *[f"  {line}" for line in lines]]
