"""What the walkthrough says about a node that the reader chooses, and about nudging it.

A nudge is no estimate: the recorded operations are run again, so it is a true test of a gradient.
"""

from collections import defaultdict
from collections.abc import Container
from math import floor, log10

from ...engine import Value
from ..graphs.names import factor, number, visible
from ..graphs.roles import Use
from .frames import Json, Story, equal, marked

NUDGES = (-0.1, -0.01, -0.001, 0.001, 0.01, 0.1)
MAX_NUDGE_WORK = 150_000  # inputs times edges: about a second


def facts(story: Story) -> dict[str, Json]:
    """Return by id how each node was made, where its gradient came from, and its nudges."""
    view, names = story.view, story.names
    found: dict[str, Json] = {}
    inputs: dict[str, tuple[float, float]] = {}  # what can be nudged: its number and gradient
    uses: dict[str, list[Use]] = defaultdict(list)
    for node in view.all_nodes:
        for i, source in enumerate(node.sources):
            uses[view.node_ids.get(source) or view.plain_ids.get((node, i), "")].append((node, i))

    for node, key in view.node_ids.items():
        found[key] = {"name": names[node], "value": story.working(node)}
        found[key]["shares"] = story.shares[node]
        if not story.failure:
            found[key]["total"] = equal(names.grad(node), marked(story.grads[key][-1]))
        if node.op is None:
            inputs[key] = names.data[node], story.totals.get(node, 0.0)

    for (node, i), key in view.plain_ids.items():
        if key not in found and view.shows_plain(node, i):
            name, x = names.plain[node, i], node.numbers[i]
            note = "This is a plain number and not a Value, so backward() gives it no gradient."
            if (node, i) not in names.targets and not story.failure:
                grad = sum(user.slopes[j] * story.totals.get(user, 0.0) for user, j in uses[key])
                note += f" As a Value, it would get {number(grad)}."
                inputs[key] = x, grad
            found[key] = {"name": name, "value": equal(name, number(x)), "note": note}

    work = len(inputs) * sum(map(len, uses.values()))
    for key, (x, grad) in inputs.items():
        if story.failure or work > MAX_NUDGE_WORK:
            found[key]["note"] = story.failure or "The graph is too large to rerun for each nudge."
        else:
            scale = 10.0 ** max(0, floor(log10(abs(x) or 1)) - 1)  # or rounding would swallow it
            found[key]["nudges"] = [
                _nudge(story, key, set(uses[key]), x, grad, scale * by) for by in NUDGES
            ]
    return found


def _nudge(story: Story, key: str, uses: set[Use], x: float, grad: float, by: float) -> Json:
    """Set what the gradient foretells beside what really happens."""
    view = story.view
    try:
        moved = _run_again(view.all_nodes, uses, by)
    except Exception as error:  # outside the domain; a user's primitive may raise anything
        return {"by": f"{by:+g}", "rows": [["no result", visible(error)]], "values": {}}
    old = story.names.data[view.output]
    new = moved.get(view.output, old) if view.output.op else old + by
    forecast = f"{factor(grad)} * {factor(by)}", marked(number(grad * by))
    change = f"{number(new, 9)} - {factor(old, 9)}", marked(number(new - old))
    rows = [
        ["forecast", equal("grad * nudge", *forecast)],
        ["in fact", equal("new - old", *change)],
    ]
    values = {name: number(moved[node]) for node, name in view.node_ids.items() if node in moved}
    return {"by": f"{by:+g}", "rows": rows, "values": values | {key: number(x + by)}}


def _run_again(nodes: list[Value], uses: Container[Use], by: float) -> dict[Value, float]:
    """Add `by` to an input at each of its uses, and return the new numbers. No `.data` changes."""
    moved: dict[Value, float] = {}
    for node in nodes:
        sources, numbers = node.sources, node.numbers
        now = [
            x + by if (node, i) in uses else moved.get(source, x)
            for i, (source, x) in enumerate(zip(sources, numbers))
        ]
        if node.op and now != list(numbers):
            if not (node.op.partials or node.op.gradient):  # all that jit leaves is the numbers
                raise ValueError(f"{node.op} is compiled, so the page cannot run it again")
            moved[node] = node.op.value(now)
    return moved
