"""Guess why a gradient is wrong."""

from collections.abc import Callable, Sequence
from functools import partial
from math import dist, inf, isnan, log10, nan

from ...operation import Op, Primitive, flat
from .directions import Examiner, Group
from .finite_differences import Curve
from .given_gradient import LocalSlope
from .verdicts import Claimed, Comparison, compare

MAX_RULES_CHECKED = 3000


def pattern(comparisons: Sequence[Comparison]) -> str:
    """Name what the wrong numbers have in common, if anything."""
    wrong = [found for found in comparisons if found.verdict == "fail"]
    if wrong and all(found.claimed == 0 for found in wrong):
        return "the gradient is zero, but f does change: is a term missing?"
    if not wrong or not all(abs(found.measured) > found.error for found in wrong):
        return ""
    pairs = [(found.claimed, found.measured, found.allowed) for found in wrong]
    if _fits(-1, pairs):
        return "the gradient has the wrong sign"
    factor = _best_factor(pairs)
    if factor and _fits(factor, pairs) and (len(wrong) > 1 or _is_round(factor, pairs)):
        return (
            f"the gradient is {factor:.6g} times the slope: look for a constant factor, "
            "such as a sum in place of a mean"
        )
    return ""


def array_pattern(group: Group, slopes: Sequence[float], point: Sequence[float]) -> str:
    """Try out mended gradients against the wrong entries of one array."""
    wrong = {i: found for i, found in group.found.items() if found.verdict == "fail"}
    if wrong and len(group.shape) == 2:
        # Also for a matrix that is not square: its transpose may have been reshaped to fit.
        (rows, columns), start = group.shape, group.entries[0]
        places = [divmod(i - start, columns) for i in wrong]
        flipped = [slopes[start + column * rows + row] for row, column in places]
        if _fits(1, [(g, f.measured, f.allowed) for g, f in zip(flipped, wrong.values())]):
            return "the gradient is transposed"
    if guess := pattern(group.comparisons):
        return guess
    gaps = [(f.measured - f.claimed, point[i], f.allowed) for i, f in wrong.items()]
    if sum([x != 0 for _, x, _ in gaps]) > 1 and _fits(factor := _best_factor(gaps), gaps):
        return (
            f"the gradient lacks a term of {factor:.4g} times {group.name}: is the slope of a "
            "penalty on the weights missing, or its factor wrong?"
        )
    return ""


def jacobian_entry(
    f: Callable[[Sequence[float]], list[float]],
    examiner: Examiner,
    arguments: dict[str, Comparison],
    outputs: list[str],
) -> list[str]:
    """Go from a wrong column of a Jacobian to the worst entry in it, by a central difference."""
    rows, point = examiner.claim.rows, examiner.point
    for i, (name, found) in enumerate(arguments.items()):
        if found.verdict != "fail":
            continue
        step = min(found.step, examiner.precision.epsilon ** (1 / 3) * max(abs(point[i]), 1.0))
        up, down = [f([*point[:i], point[i] + t, *point[i + 1 :]]) for t in (step, -step)]
        column = [(a - b) / (2 * step) for a, b in zip(up, down)]
        gaps = [inf if isnan(row[i]) else abs(s - row[i]) for s, row in zip(column, rows)]
        j = gaps.index(max(gaps))
        is_flipped = len(rows) == len(point) and dist(column, rows[i]) < 0.01 * gaps[j] < inf
        return [
            f"the slope of {outputs[j]} in {name} is about {column[j]:.5g}, "
            f"but the Jacobian has {rows[j][i]:.5g}",
            *["the Jacobian is transposed: give it a row for each output"] * is_flipped,
        ]
    return []


def _is_round(factor: float, pairs: list[tuple[float, float, float]]) -> bool:
    """One number is always some multiple of another, so alone it must be a round multiple."""
    [(_, measured, error)] = pairs
    known = max(int(log10(abs(measured)) - log10(error)) - 1, 1)  # more digits could fit by luck
    guesses = float(f"{factor:.{min(known, 5)}g}"), 1 / float(f"{1 / factor:.{min(known, 3)}g}")
    return any(_fits(guess, pairs) for guess in guesses)


def _best_factor(pairs: list[tuple[float, float, float]]) -> float:
    """For triples (a, b, error), return a / b from the most precise one."""
    a, b, _ = min([pair for pair in pairs if pair[1]], key=lambda pair: pair[2] / abs(pair[1]))
    return a / b


def _fits(factor: float, pairs: list[tuple[float, float, float]]) -> bool:
    spread = 2 * max(abs(factor), 1.0)
    return all(abs(a - factor * b) <= spread * error for a, b, error in pairs)


def blame(local_slopes: Sequence[LocalSlope]) -> tuple[str, str]:
    """Check each local slope by itself. Return the worst verdict among them, and its reason."""
    reasons = {"pass": ""}
    users_first = sorted(local_slopes, key=lambda edge: not isinstance(edge[0].op, Primitive))
    for node, position, slope in users_first[:MAX_RULES_CHECKED]:
        op, inputs = node.op, tuple(node.numbers)
        assert op is not None
        call, curve = op.spell(inputs), Curve(partial(_vary, op, inputs, position))
        found = compare(curve, inputs[position], Claimed(slope))
        if found.verdict == "fail" and _has_kink(op, inputs):  # as for clip(1, 1, 1)
            found = found._replace(verdict="kink")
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


def _has_kink(op: Op, inputs: tuple[float, ...]) -> bool:
    """Say whether one of our operations has no slope in some input, so that all are conventions."""
    return op.is_listed and any(
        compare(Curve(partial(_vary, op, inputs, i)), inputs[i], Claimed(nan)).verdict == "kink"
        for i, rule in enumerate(op.partials)
        if rule is not flat
    )


def _vary(op: Op, inputs: tuple[float, ...], position: int, x: float) -> float:
    return op.forward(*inputs[:position], x, *inputs[position + 1 :])
