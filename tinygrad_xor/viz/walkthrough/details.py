"""What the walkthrough says about a node that the reader chooses: its paths, and its nudges.

A nudge is no estimate: the recorded operations are run again, so it is a true test of a gradient.
"""

from collections import defaultdict
from math import floor, inf, log10

from ..graphs.backward import Backward, Paths, surprise
from ..graphs.formulas import grad
from ..graphs.nodes import Node
from ..graphs.view import View
from ..text import factor, number, visible
from .frames import Frames, Json, marked

NUDGES = (-0.1, -0.01, -0.001, 0.001, 0.01, 0.1)
MAX_NUDGE_WORK = 150_000  # inputs times edges: about a second
PLAIN = "This is a plain number and not a Value, so backward() gives it no gradient."


def details(view: View, backward: Backward, frames: Frames) -> dict[str, Json]:
    """Return by id how each node was made, where its gradient came from, and its nudges."""
    paths, surprises = Paths(backward, frames.index_of), backward.surprises()
    grads = defaultdict(float, backward.totals)
    for node in view.all_nodes:
        for x, slope in zip(node.inputs, node.slopes):
            grads[x] += slope * grads[node] if x.is_plain else 0
    leaves = {x for x in view.ids if not x.op and not (x.is_plain and x.role == "target")}
    can_nudge = len(leaves) * sum(len(node.inputs) for node in view.all_nodes) <= MAX_NUDGE_WORK

    found: dict[str, Json] = {}
    for node, key in view.ids.items():
        notes = [PLAIN] if node.is_plain else []
        about = found[key] = {"name": node.name, "rows": frames.value_rows(node), "notes": notes}
        if backward.failure:
            notes.append(backward.failure)
            continue
        if node in surprises:
            notes.append(surprise(node, surprises[node]))
        if not node.is_plain:
            about["grad"] = grad(node)
        if not node.is_plain and node is not view.output:
            about |= _paths(node, paths, frames)
        if node in leaves and node.is_plain:
            notes.append(f"As a Value, it would get {number(grads[node])}.")
        if node in leaves and can_nudge:
            about["nudges"] = [_nudge(view, node, grads[node], by) for by in NUDGES]
        elif node in leaves:
            notes.append("The graph is too large to run again for each nudge.")
    return found


def _paths(node: Node, paths: Paths, frames: Frames) -> Json:
    """List a node's largest paths, each by the frame of its last step, and add them all up."""
    products, rows = [path.product for path in paths.largest[node]], []
    if (others := paths.others(node)) is not None:
        products.append(others)
        rows.append(["others", f"the rest of {paths.count(node)} paths", number(others)])
    if len(products) > 1:
        rows.append(["sum", " + ".join(map(factor, products)), marked(number(paths.totals[node]))])
    listed = [[frames.index_of[p.step], p.rest, number(p.product)] for p in paths.largest[node]]
    return {"paths": listed, "sum": rows}


def _nudge(view: View, leaf: Node, slope: float, by: float) -> Json:
    """Set what the gradient foretells beside what really happens."""
    if 100 <= abs(leaf.data) < inf:  # or rounding would swallow it
        by *= 10.0 ** (floor(log10(abs(leaf.data))) - 1)
    try:
        moved = _run_again(view.all_nodes, leaf, by)
    except Exception as error:  # outside the domain; a user's primitive may raise anything
        return {"by": f"{by:+g}", "rows": [["no result", visible(error)]], "values": {}}
    old = view.output.data
    new = moved.get(view.output, old)
    rows = [
        ["forecast", "grad * nudge", f"{factor(slope)} * {factor(by)}", marked(number(slope * by))],
        ["in fact", "new - old", f"{number(new, 9)} - {factor(old, 9)}", marked(number(new - old))],
    ]
    values = {view.ids[node]: number(x) for node, x in moved.items() if node in view.ids}
    return {"by": f"{by:+g}", "rows": rows, "values": values}


def _run_again(nodes: list[Node], leaf: Node, by: float) -> dict[Node, float]:
    """Add `by` to a leaf, and return the numbers that change."""
    moved = {leaf: leaf.data + by}
    for node in nodes:
        now = [x + by if v is leaf else moved.get(v, x) for v, x in zip(node.inputs, node.numbers)]
        if node.op and now != node.numbers:
            if not (node.op.partials or node.op.gradient):
                raise ValueError(f"the page cannot run {node.op} again: it is compiled, or unknown")
            moved[node] = node.op.value(now)
    return moved
