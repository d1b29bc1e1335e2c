"""The two checks that `backward()` makes before it writes any `.grad`."""

from __future__ import annotations

from math import isfinite, isnan
from typing import TYPE_CHECKING

from .ops import ADD

if TYPE_CHECKING:
    from .engine import Value


def refuse_if_stale(output: Value, nodes: list[Value]) -> None:
    """Catch the loop that calls `backward()` on one and the same loss after each step.

    The first call only leaves a note on the output, so that a usual pass does not pay for this.
    """
    if hasattr(output, "_has_been_swept"):
        for node in nodes:
            for source, number in zip(node.sources, node.numbers):
                if source is not None and source.op is None and source.data != number:
                    raise RuntimeError(
                        f"backward() has already run on this result, and since it was computed, "
                        f"{source!r} has moved from {number!r}: compute the loss again, inside "
                        "the loop"
                    )
    elif output.op is not None:
        output._has_been_swept = True  # type: ignore[attr-defined]


def finite_grads_or_error(nodes: list[Value]) -> list[float]:
    """Return each node's new `.grad` after a pass that met an inf or a nan, or raise its cause.

    An infinite slope is harmless if each path through it also crosses a flat edge, such as the low
    side of relu: then the output does not move at all. A slope that just happens to be 0 at this
    point is no excuse. sqrt(x) ** 2 has one at 0, and yet it does move.
    """
    totals = {nodes[-1]: 1.0}
    causes: dict[Value, Exception] = {}  # for each total that is not finite, where that began
    for node in reversed(nodes):
        if node.op is None and node in causes:
            raise causes[node]
        if node.op is None or node not in totals:
            continue
        sources = node.sources
        numbers = node.numbers
        for position, (source, slope) in enumerate(zip(sources, node.slopes)):
            if source is None or node.op.is_flat(position, numbers, sources):
                continue
            totals[source] = totals.get(source, 0.0) + slope * totals[node]
            if not isfinite(totals[source]) and source not in causes:
                causes[source] = causes.get(node) or failure(node, slope)
    grads = [0.0 if node in causes else totals.get(node, 0.0) for node in nodes]
    # A leaf adds to its earlier gradient. Unlike +, ADD raises if that sum overflows.
    return [grad if node.op else ADD(node.grad, grad) for node, grad in zip(nodes, grads)]


def failure(node: Value, slope: float) -> Exception:
    """Return the error for a gradient that cannot pass through `node`."""
    call = node.op and node.op.spell(node.numbers)
    if isnan(slope):
        return ValueError(f"{call} has no finite slope: keep its inputs away from this point")
    return OverflowError(f"the gradient through {call} is too large for a float")
