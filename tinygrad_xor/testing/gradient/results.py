"""Gather the verdicts on all the entries into one result, with its likely cause."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import inf, nan

from .entries import Examiner, Findings
from .flattening import Block, Layout
from .precision import DOUBLE
from .verdicts import Comparison

FROM_BEST_TO_WORST = ["pass", "inconclusive", "kink", "fail"]
MOST_LINES = 5  # in the report on one array: `.arguments` has the rest
FITS_WITHIN = 4  # error bounds: a guess at the cause is made from measured numbers too


@dataclass(repr=False)
class CheckResult:
    """`.verdict` is "pass", "fail", "kink", "outside" or "inconclusive". Only a pass is true.

    `.arguments` has the verdict and the numbers for each entry or parameter, by name, and
    `.arrays` the verdict for each array. A pass rules out relative errors from `.resolution` up.
    """

    verdict: str
    where: str = ""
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


def examine_and_report(examiner: Examiner, x: Layout) -> CheckResult:
    """Examine each array of x, and put what was found into words."""
    slopes = examiner.gradient.slopes
    result = CheckResult("")
    for name, slope in zip(x.names, slopes):  # until the search gets there
        result.arguments[name] = Comparison("inconclusive", slope, nan, inf)
    everything: list[Comparison] = []
    arrays = x.arrays()
    for block in arrays:
        found = examiner.examine(block.span)
        comparisons = [*found.entries.values(), *found.sums]
        everything += comparisons
        result.arguments |= {x.names[i]: entry for i, entry in found.entries.items()}
        result.arrays[block.name] = _worst(comparisons)
        result.findings += _lines(x, block, found, result.arrays[block.name])
        cause = _likely_cause(block, found, examiner)
        if cause:
            result.hints.append(f"in {block.name}, {cause}" if len(arrays) > 1 else cause)

    # The verdict on the whole, and what it tells the user to do next.
    result.verdict = _worst(everything)
    disputed = [found for found in everything if found.is_disputed]
    result.is_disputed = bool(disputed)
    precision = examiner.coarsest
    if result:
        result.findings = []
        result.resolution = max(found.resolution for found in everything)
        if precision is not DOUBLE or examiner.tolerance:
            result.hints.append(
                f"in {precision.name}, the resolution is {result.resolution:.1e}: "
                "an error of that share of the slope would have shown"
            )
    elif disputed and all(found.is_slightly_off for found in disputed):
        result.hints.append(
            "if f is only approximate, as the result of a solver is, so small a gap may be its own "
            "error: make f more exact, or accept the gap with tolerance="
        )
    elif result.verdict == "inconclusive":
        result.hints.append(
            f"in {precision.name}, the values of f do not show its slope well enough: "
            "try another point, more digits or a larger tolerance"
        )
    return result


def worst_result(results: Iterable[CheckResult]) -> CheckResult:
    """Return the first result with the worst verdict or, if all pass, the coarsest one."""
    return max(results, key=lambda r: (FROM_BEST_TO_WORST.index(r.verdict), r.resolution))


def _worst(comparisons: Iterable[Comparison]) -> str:
    return max([found.verdict for found in comparisons], key=FROM_BEST_TO_WORST.index)


def _lines(x: Layout, block: Block, found: Findings, verdict: str) -> list[str]:
    """List the entries that gave an array its verdict, under a summary if one helps."""
    lines = [
        _line(x.names[i], entry)
        for i, entry in found.entries.items()
        if entry.verdict == verdict != "pass"
    ]
    if len(block.span) > MOST_LINES or (block.shape and len(x.blocks) > 1):
        summary = f"{block.name}: {verdict}"
        if lines:
            at_least = "at least " if len(found.entries) < len(block.span) else ""
            summary += f" in {at_least}{len(lines)} of {len(block.span):,} entries"
        lines = [summary, *[f"  {line}" for line in lines]]
    along = f"along a direction through all of {block.name}"
    return lines[:MOST_LINES] + [_line(along, total) for total in found.sums]


def _line(name: str, found: Comparison) -> str:
    numbers = (
        f"the gradient is {found.claimed:.10g}, but the measured slope is {found.measured:.10g} "
        f"(+/- {found.error:.1g})"
    )
    return f"{name}: {found.reason or numbers}"


def _likely_cause(block: Block, found: Findings, examiner: Examiner) -> str:
    """Try out mended gradients against the wrong entries of one array."""
    slopes = examiner.gradient.slopes
    wrong = {
        i: entry
        for i, entry in found.entries.items()
        if entry.verdict == "fail" and abs(entry.measured) > entry.error
    }
    if not wrong:
        return ""

    def fits(factor: float, claimed: Callable[[int], float] = slopes.__getitem__) -> bool:
        """Say whether each wrong entry is this many times its measured slope."""
        return all(
            abs(claimed(i) / factor - entry.measured) <= FITS_WITHIN * entry.error
            for i, entry in wrong.items()
        )

    def transposed(i: int) -> float:  # it need not be square: it may have been reshaped to fit
        rows, columns = block.shape
        row, column = divmod(i - block.span[0], columns)
        return slopes[block.span[column * rows + row]]

    if not any(slopes[i] for i in wrong):
        return "the gradient is zero, but f does change: is a term missing?"
    if fits(-1):
        return "the gradient has the wrong sign"
    if len(block.shape) == 2 and fits(1, transposed):
        return "the gradient is transposed"
    clearest = min(wrong.values(), key=lambda entry: entry.error / abs(entry.measured))
    ratio = clearest.claimed / clearest.measured
    factors = [ratio]
    if len(wrong) == 1 and 0 < abs(ratio) < inf:
        # One number is always some multiple of another, so it must be a round multiple or fraction.
        factors = [float(f"{ratio:.2g}"), 1 / float(f"{1 / ratio:.2g}")]
    for factor in factors:
        if factor and fits(factor):
            return (
                f"the gradient is {factor:.6g} times the slope: look for a constant factor, "
                "such as a sum in place of a mean"
            )
    return ""
