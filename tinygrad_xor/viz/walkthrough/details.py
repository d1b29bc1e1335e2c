"""What the walkthrough says about a node that the reader chooses: its paths, and its nudges.

A nudge is no estimate: the recorded operations are run again, so it is a true test of a gradient.
"""

from itertools import islice
from math import floor, inf, log10

from ..graphs.backward import Backward, Path, Paths, Step, surprise
from ..graphs.formulas import grad
from ..graphs.nodes import Node
from ..graphs.rules import Row
from ..graphs.view import View
from ..text import factor, factors, listed, number, visible
from .frames import Frames, Json, marked, row

NUDGES = (-0.1, -0.01, -0.001, 0.001, 0.01, 0.1)
LARGE = 100  # from here on a nudge grows with the number, or the digits shown would hide it
MORE_DIGITS = 9  # of two results, so that their difference shows
MAX_NUDGE_WORK = 150_000  # inputs times edges: about a second
MAX_FACTORS = 40  # on a path's line. Opening the path lists them all
PLAIN = "This is a plain number and not a Value, so backward() gives it no gradient."


class Details:
    """By their ids: all about the `nodes`, and the slope on each of the `edges` of their paths."""

    def __init__(self, view: View, backward: Backward, frames: Frames) -> None:
        self.view = view
        self.backward = backward
        self.frames = frames
        self.paths = Paths(backward, view.edge_ids)
        self.surprises = backward.surprises()
        self.edges = {
            view.edge_ids[step.edge]: self._about_edge(step)
            for step in backward.steps
            if step.edge in view.edge_ids
        }
        leaves = sum(not node.op for node in view.ids)
        edges = sum(len(node.inputs) for node in view.graph.nodes)
        self.can_nudge = leaves * edges <= MAX_NUDGE_WORK
        self.nodes = {key: self._about_node(node) for node, key in view.ids.items()}

    def _about_edge(self, step: Step) -> Json:
        stages, _ = self.frames.workings[step.node].slope(step.position)
        return {
            "user": self.view.ids[step.node],
            "occasion": step.node.occasion,
            "rule": row(step.derivative(), *stages[:1], number(step.slope)),
        }

    def _about_node(self, node: Node) -> Json:
        """Say how a node was made, where its gradient came from, and what a nudge does."""
        notes = [PLAIN] if node.is_plain else []
        about: Json = {"name": node.name, "rows": self.frames.value_rows(node), "notes": notes}
        if self.backward.failure:
            notes.append(self.backward.failure)
            return about
        if node.is_plain and node.role == "target":
            return about

        slope = self.backward.totals.get(node, 0.0)
        about |= self._paths(node, slope)
        if node.is_plain:
            notes.append(f"As a Value, it would get {number(slope)}.")
        else:
            about["grad"] = grad(node)
            about |= self._shares(node, slope)
        if node in self.surprises:
            notes.append(surprise(node, self.surprises[node]))
        if not node.op:
            if self.can_nudge:
                about["nudges"] = [self._nudge(node, slope, by) for by in NUDGES]
            else:
                notes.append("The graph is too large to run again for each nudge.")
        return about

    def _paths(self, node: Node, total: float) -> Json:
        """List a node's largest paths, and add them all up."""
        largest = self.paths.largest[node]
        products = [path.product for path in largest]
        others = (
            f"the rest of {self.paths.count(node)} paths" if self.paths.has_others(node) else ""
        )
        return {"paths": list(map(self._path, largest)), "sum": _add_up(products, total, others)}

    def _path(self, path: Path) -> tuple[str, int, str, str]:
        """Return a path's first edge, how it goes on from there, its factors and its product."""
        steps = islice(self.paths.steps_along(path), MAX_FACTORS + 1)  # one more brings the dots
        slopes = factors([step.slope for step in steps])
        working = listed(slopes, MAX_FACTORS, " * ")
        return self.view.edge_ids[path.step.edge], path.rest, working, number(path.product)

    def _shares(self, node: Node, total: float) -> Json:
        """List what each use of a node adds to its gradient, by the frame that shows it."""
        steps = self.backward.arrivals[node]
        drawn = [step for step in steps if step.edge in self.frames.index_of]
        lines = [
            [self.frames.index_of[s.edge], f"{s.node.name}: {s.product()} = {number(s.share)}"]
            for s in drawn
        ]
        shares = [step.share for step in drawn]
        others = "the uses that are left out" if len(drawn) < len(steps) else ""
        return {"shares": lines, "total": _add_up(shares, total, others)}

    def _nudge(self, leaf: Node, slope: float, by: float) -> Json:
        """Set what the gradient foretells beside what really happens."""
        if LARGE <= abs(leaf.data) < inf:
            by *= 10.0 ** (floor(log10(abs(leaf.data))) - 1)
        caption = f"{by:+g}"
        try:
            moved = _run_again(self.view.graph.nodes, leaf, by)
        except Exception as error:  # outside the domain; a user's primitive may raise anything
            return {"by": caption, "rows": [["no result", visible(error)]], "values": {}}
        output = self.view.output
        old = output.data
        new = moved.get(output, old)
        product = f"{factor(slope)} * {factor(by)}"
        difference = f"{number(new, MORE_DIGITS)} - {factor(old, MORE_DIGITS)}"
        rows = [
            ["forecast", "grad * nudge", product, marked(number(slope * by))],
            ["in fact", "new - old", difference, marked(number(new - old))],
        ]
        values = {key: number(moved[node]) for node, key in self.view.ids.items() if node in moved}
        return {"by": caption, "rows": rows, "values": values}


def _add_up(parts: list[float], total: float, others: str) -> list[Row]:
    """Spell the sum of a gradient's parts. If some are not listed, `others` says which."""
    rows = []
    if others:
        rest = total - sum(parts)
        parts = [*parts, rest]
        rows.append(["others", others, number(rest)])
    if len(parts) > 1:
        rows.append(["sum", " + ".join(map(factor, parts)), marked(number(total))])
    return rows


def _run_again(nodes: list[Node], leaf: Node, by: float) -> dict[Node, float]:
    """Add `by` to a leaf, and return the numbers that change."""
    moved = {leaf: leaf.data + by}
    for node in nodes:
        now = [
            before + by if x is leaf else moved.get(x, before)
            for x, before in zip(node.inputs, node.numbers)
        ]
        if node.op and now != node.numbers:
            if not (node.op.partials or node.op.gradient):
                raise ValueError(f"the page cannot run {node.op} again: it is compiled, or unknown")
            moved[node] = node.op.value(now)
    return moved
