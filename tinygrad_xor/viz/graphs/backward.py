"""A backward pass that notes down each of its steps, and the paths that those make up."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from heapq import nlargest
from math import isclose, isfinite
from typing import Any, NamedTuple

from ...guards import failure
from ...transforms.sweeps import carefully, local_slopes
from ..text import bracketed, factor, number, visible
from .formulas import grad
from .nodes import Edge, Node

MAX_PATHS = 8
COUNTLESS = 10**30  # paths are counted no further
SAME_GRAD = 1e-6  # a `.grad` agrees with the pass to the 6 digits that are shown
ROUNDING = 1e-12  # or to this part of the largest gradient, where shares cancel


class Step(NamedTuple):
    """One use of the chain rule: the `operand` had `before`, and gets a `share` more."""

    node: Node
    position: int
    operand: Node
    slope: float
    upstream: float  # the gradient of `node`
    share: float  # slope * upstream
    before: float
    total: float

    @property
    def edge(self) -> Edge:
        return self.node, self.position

    def product(self) -> str:
        """Spell the product that gives the share."""
        return f"{factor(self.slope)} * {factor(self.upstream)}"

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


class Backward:
    """The `steps` from the last node back to the leaves, or to `wrt`, and the gradients' `totals`.

    If the pass meets an infinite slope, `failure` says so, and `stopped_at` is that slope's node.
    """

    def __init__(self, nodes: list[Node], wrt: Node | None = None) -> None:
        self.output = nodes[-1]
        self.failure = ""
        # The engine's own sweeps read no more of a Value than a Node has.
        values: list[Any] = [node for node in nodes if not node.is_plain]
        starts = [x for x in values if (x is wrt if wrt else x.op is None)]
        try:
            carefully(self._sweep, local_slopes(values, starts), values[-1:])
        except (ValueError, ArithmeticError) as error:
            self.failure = f"backward() stops here, because {visible(error)}"

    def _sweep(self, graph: dict[Any, Any]) -> None:
        self.steps: list[Step] = []
        self.arrivals: dict[Node, list[Step]] = defaultdict(list)  # the steps that end at a node
        self.totals = {self.output: 1.0}
        for node in reversed(graph):
            if node in self.totals:
                for position, _, _ in graph[node]:
                    step = self._step(node, position)
                    if not isfinite(step.total):
                        self.stopped_at = node
                        raise failure(node, step.slope)
                    self._take(step)

    def go_on_to_plain_inputs(self) -> None:
        """Add the steps that a network's inputs would get, if they were Values and not floats."""
        for node in list(self.totals):
            for position, x in enumerate(node.inputs):
                if x.is_plain and x.role == "input":
                    self._take(self._step(node, position))

    def _step(self, node: Node, position: int) -> Step:
        operand = node.inputs[position]
        slope = node.slopes[position]
        upstream = self.totals[node]
        share = slope * upstream  # the chain rule
        before = self.totals.get(operand, 0.0)
        return Step(node, position, operand, slope, upstream, share, before, before + share)

    def _take(self, step: Step) -> None:
        self.steps.append(step)
        self.arrivals[step.operand].append(step)
        self.totals[step.operand] = step.total

    def surprises(self) -> dict[Node, str]:
        """Once `backward()` has run on the output, say where a `.grad` is not this pass's total."""
        if self.output.grad != 1 or self.failure:
            return {}
        rounding = ROUNDING * max(map(abs, self.totals.values()))
        found = {}
        for node, total in self.totals.items():
            if node.is_plain or isclose(node.grad, total, rel_tol=SAME_GRAD, abs_tol=rounding):
                continue
            passes = round(node.grad / total, 6) if total and not node.op else 0
            if passes > 1 and passes % 1 == 0:
                found[node] = f"having added up {number(passes)} passes of {number(total)}"
            else:
                found[node] = f"but one pass gives {number(total)}"
        return found


def surprise(node: Node, why: str) -> str:
    """Make a sentence of one of the `surprises`."""
    return f"{grad(node)} holds {number(node.grad)}, {why}."


class Path(NamedTuple):
    """A path that ends in `step`. Up to there, it is path number `rest` of that step's node."""

    product: float
    step: Step
    rest: int


class Paths:
    """For each node, how many paths lead to it from the output, and the `largest` few of them.

    Only a path whose edges are all among those `shown` can be one of the few.
    """

    def __init__(self, backward: Backward, shown: Container[Edge] | None = None) -> None:
        self.counts = Counter[Node]()
        self.largest: dict[Node, list[Path]] = defaultdict(list)
        for step in backward.steps:
            node = step.node
            x = step.operand
            count = self.counts[node]
            products = [path.product for path in self.largest[node]]
            if node is backward.output:  # where every path starts
                count = 1
                products = [1.0]
            self.counts[x] = min(self.counts[x] + count, COUNTLESS)
            if shown is None or step.edge in shown:
                longer = [Path(product * step.slope, step, i) for i, product in enumerate(products)]
                every = self.largest[x] + longer
                self.largest[x] = nlargest(MAX_PATHS, every, key=lambda path: abs(path.product))

    def steps_along(self, path: Path) -> Iterator[Step]:
        """Follow a path from its end to the output."""
        yield path.step
        while self.largest[path.step.node]:  # only the output has no path that leads to it
            path = self.largest[path.step.node][path.rest]
            yield path.step

    def has_others(self, node: Node) -> bool:
        """Say whether more paths lead to a node than the `largest`."""
        return self.counts[node] > len(self.largest[node])

    def count(self, node: Node) -> str:
        """Spell how many paths lead to a node."""
        count = self.counts[node]
        return f"{count:,}" if count < COUNTLESS else "more than 10^30"
