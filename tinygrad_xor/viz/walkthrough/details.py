"""What the walkthrough says about a node that the reader chooses: its paths, and its nudges.

A nudge is no estimate: the recorded operations are run again, so it is a true test of a gradient.
"""

from collections import defaultdict
from math import floor, inf, log10

from ..graphs.backward import Backward, Path, how_many, largest_paths
from ..graphs.formulas import grad
from ..graphs.nodes import Node
from ..graphs.view import View
from ..text import factor, number, visible
from .frames import Frames, Json, equal, marked

NUDGES = (-0.1, -0.01, -0.001, 0.001, 0.01, 0.1)
MAX_NUDGE_WORK = 150_000  # inputs times edges: about a second
PLAIN = "This is a plain number and not a Value, so backward() gives it no gradient."


def details(view: View, backward: Backward, frames: Frames) -> dict[str, Json]:
    """Return by id how each node was made, where its gradient came from, and its nudges."""
    paths, counts = largest_paths(list(frames.index_of)), backward.count_paths()
    surprises, grads = backward.surprises(), defaultdict(float, backward.totals)
    for node in view.all_nodes:
        for x, slope in zip(node.inputs, node.slopes):
            grads[x] += slope * grads[node] if x.is_plain else 0
    leaves = {x for x in view.ids if not x.op and not (x.is_plain and x.role == "target")}
    can_nudge = len(leaves) * sum(len(node.inputs) for node in view.all_nodes) <= MAX_NUDGE_WORK

    found: dict[str, Json] = {}
    for node, key in view.ids.items():
        notes = [backward.failure, PLAIN * node.is_plain, surprises.get(node, "")]
        about = found[key] = {"name": node.name, "rows": frames.value_rows(node)}
        if not (backward.failure or node.is_plain):
            about["grad"] = grad(node)
            about |= _paths(
                paths[node], counts[node] * (node is not view.output), grads[node], frames
            )
        if node in leaves and not backward.failure:
            notes.append(f"As a Value, it would get {number(grads[node])}." * node.is_plain)
            if can_nudge:
                about["nudges"] = [_nudge(view, node, grads[node], by) for by in NUDGES]
            else:
                notes.append("The graph is too large to run again for each nudge.")
        about["note"] = " ".join(filter(None, notes))
    return found


def _paths(paths: list[Path], count: int, total: float, frames: Frames) -> Json:
    """List a node's largest paths, each by the frame of its last step, and add them all up."""
    products, rows = [path.product for path in paths], []
    if count > len(paths):
        products.append(total - sum(products))
        rows.append(["the rest", f"{how_many(count - len(paths))} in all: {number(products[-1])}"])
    if len(products) > 1:
        rows.append(["sum", equal(" + ".join(map(factor, products)), marked(number(total)))])
    listed = [[frames.index_of[path.step], path.rest, number(path.product)] for path in paths]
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
    forecast = f"{factor(slope)} * {factor(by)}", marked(number(slope * by))
    change = f"{number(new, 9)} - {factor(old, 9)}", marked(number(new - old))
    rows = [
        ["forecast", equal("grad * nudge", *forecast)],
        ["in fact", equal("new - old", *change)],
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
