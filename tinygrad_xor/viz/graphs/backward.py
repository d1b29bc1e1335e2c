"""A backward pass that notes down each of its steps, and the paths that those make up."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container
from heapq import nlargest
from math import isclose, isfinite
from typing import Any, NamedTuple

from ...guards import failure
from ...transforms.sweeps import carefully, local_slopes
from ..text import bracketed, number, visible
from .formulas import grad
from .nodes import Node

MAX_PATHS = 8
COUNTLESS = 10**30  # paths are counted no further


class Step(NamedTuple):
    """One use of the chain rule: the `operand` had `before`, and gets `slope * upstream` more."""

    node: Node
    position: int
    operand: Node
    slope: float
    upstream: float
    before: float
    total: float

    def use(self) -> str:
        """Name the input that the step follows. In `h * h`, that is the left h or the right h."""
        name = bracketed(self.operand.name)
        places = [i for i, x in enumerate(self.node.inputs) if x is self.operand]
        if len(places) == 1:
            return name
        if len(self.node.inputs) == 2:
            return f"({'right' if self.position else 'left'} {name})"
        return f"(use {places.index(self.position) + 1} of {name})"

    def derivative(self) -> str:
        """Spell the symbol of the local slope, such as `dy/dx`."""
        return f"d{bracketed(self.node.name)}/d{self.use()}"


class Path(NamedTuple):
    """A path that ends in `step`. Up to there, it is path number `rest` of that step's node."""

    product: float
    step: Step
    rest: int


class Backward:
    """The `steps` from the last node back to the leaves, or to `wrt`, and the gradients' `totals`.

    If the pass meets an infinite slope, `failure` says so.
    """

    def __init__(self, nodes: list[Node], wrt: Node | None = None) -> None:
        self.output, self.failure = nodes[-1], ""
        # The engine's own sweeps read no more of a Value than a Node has.
        values: list[Any] = nodes
        starts = [x for x in values if (x is wrt if wrt else x.op is None)]
        try:
            carefully(self._sweep, local_slopes(values, starts), values[-1:])
        except (ValueError, ArithmeticError) as error:
            self.failure = f"backward() stops here, because {visible(error)}"

    def _sweep(self, graph: dict[Any, Any]) -> None:
        self.steps: list[Step] = []
        self.totals = totals = {self.output: 1.0}
        for node in reversed(graph):
            for position, source, slope in graph[node] if node in totals else ():
                before = totals.get(source, 0.0)
                if not isfinite(total := before + slope * totals[node]):
                    raise failure(node, slope)
                self.steps.append(Step(node, position, source, slope, totals[node], before, total))
                totals[source] = total

    def surprises(self) -> dict[Node, str]:
        """Once `backward()` has run on the output, say where a `.grad` is not this pass's total."""
        if self.output.grad != 1 or self.failure:
            return {}
        rounding, found = 1e-12 * max(map(abs, self.totals.values())), {}
        for node, total in self.totals.items():
            if not isclose(node.grad, total, rel_tol=1e-6, abs_tol=rounding):
                passes = round(node.grad / total, 6) if total and not node.op else 0
                found[node] = f"but one pass gives {number(total)}"
                if passes > 1 and passes % 1 == 0:
                    found[node] = f"having added up {number(passes)} passes of {number(total)}"
        return found


def surprise(node: Node, why: str) -> str:
    """Make a sentence of one of the `surprises`."""
    return f"{grad(node)} holds {number(node.grad)}, {why}."


class Paths:
    """For each node, how many paths lead to it from the output, and the `largest` few of them.

    Only a path whose steps are all among those `shown` can be one of the few.
    """

    def __init__(self, backward: Backward, shown: Container[Step] | None = None) -> None:
        self.totals, self.counts = backward.totals, Counter({backward.output: 1})
        self.largest: dict[Node, list[Path]] = defaultdict(list)
        for step in backward.steps:
            node, x = step.node, step.operand
            self.counts[x] = min(self.counts[x] + self.counts[node], COUNTLESS)
            if shown is None or step in shown:
                above = (
                    [1.0] if node is backward.output else [p.product for p in self.largest[node]]
                )
                every = self.largest[x] + [
                    Path(p * step.slope, step, i) for i, p in enumerate(above)
                ]
                self.largest[x] = nlargest(MAX_PATHS, every, key=lambda path: abs(path.product))

    def others(self, node: Node) -> float | None:
        """Return what the paths that are not listed add up to, if there are any."""
        listed = [path.product for path in self.largest[node]]
        return self.totals[node] - sum(listed) if self.counts[node] > len(listed) else None

    def count(self, node: Node) -> str:
        return f"{n:,}" if (n := self.counts[node]) < COUNTLESS else "more than 10^30"
