"""A backward pass that notes down each of its steps, and the paths that those make up."""

from __future__ import annotations

from collections import Counter, defaultdict
from heapq import nlargest
from math import isclose, isfinite
from typing import Any, NamedTuple

from ...plumbing.guards import failure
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

    def count_paths(self) -> Counter[Node]:
        """Count the paths from the output to each node."""
        counts = Counter({self.output: 1})
        for step in self.steps:
            counts[step.operand] = min(counts[step.operand] + counts[step.node], COUNTLESS)
        return counts

    def surprises(self) -> dict[Node, str]:
        """Once `backward()` has run on the output, say where a `.grad` is not this pass's total."""
        if self.output.grad != 1 or self.failure:
            return {}
        rounding, found = 1e-12 * max(map(abs, self.totals.values())), {}
        for node, total in self.totals.items():
            if not isclose(node.grad, total, rel_tol=1e-6, abs_tol=rounding):
                passes = round(node.grad / total, 6) if total and not node.op else 0
                why = f"but one pass gives {number(total)}"
                if passes > 1 and passes % 1 == 0:
                    why = f"having added up {number(passes)} passes of {number(total)}"
                found[node] = f"{grad(node)} holds {number(node.grad)}, {why}."
        return found


def largest_paths(steps: list[Step]) -> dict[Node, list[Path]]:
    """Keep for each node the few paths from the output whose slopes have the largest products."""
    paths: dict[Node, list[Path]] = defaultdict(list)
    for step in steps:
        above = [1.0] if step.node is steps[0].node else [p.product for p in paths[step.node]]
        longer = [Path(product * step.slope, step, i) for i, product in enumerate(above)]
        every = paths[step.operand] + longer
        paths[step.operand] = nlargest(MAX_PATHS, every, key=lambda path: abs(path.product))
    return paths


def how_many(count: int) -> str:
    """Spell a count of paths."""
    return f"{count:,}" if count < COUNTLESS // 2 else "more than 10^29"
