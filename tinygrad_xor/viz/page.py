"""`walkthrough`: a page that steps through the forward and the backward pass.

Graphviz lays the graph out once. Each frame then says which texts of that SVG to change, and
what to light up. The script only plays the frames: it does no arithmetic.
"""

import html
import json
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from ..engine import Value
from ..files import FilePath, write_atomically
from .graph import MAX_NODES, View
from .text import number, recorded_sweep

Frame = dict[str, Any]


class Walkthrough:
    """One self-contained HTML page, as `.html`. It shows in a notebook, and works offline."""

    def __init__(self, page: str) -> None:
        self.html = page

    def write(self, path: FilePath) -> None:
        """Save the page. If that fails, a file already there stays whole."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"cannot write {path}: the suffix must be .html")
        write_atomically(path, self.html.encode())

    def _repr_html_(self) -> str:
        # A frame of its own keeps its ids, styles and keys apart from the notebook's.
        return (
            f'<iframe srcdoc="{html.escape(self.html)}" title="Backpropagation, step by step" '
            'sandbox="allow-scripts" style="width: 100%; height: 560px; border: 0"></iframe>'
        )

    def __repr__(self) -> str:
        return '<Walkthrough: show it in a notebook, or call .write("steps.html")>'


def walkthrough(value: Value, *, max_nodes: int = MAX_NODES) -> Walkthrough:
    """Make a page that steps through how `value` and its gradients are found. No `.grad` changes.

    >>> x = Value(3, label="x")
    >>> "so x.grad = 6" in walkthrough(x * x).html
    True
    """
    view = View(value, max_nodes)
    frames = [*_forward_frames(view), *_backward_frames(view)]

    longest = dict.fromkeys(view.node_ids.values(), "0")  # each box must hold all that it will show
    for frame in frames:
        for name, text in frame.get("grads", {}).items():
            longest[name] = max(longest[name], text, key=len)
    picture = view.draw(
        lambda node: [
            f"value {number(view.names.data[node])}",
            f"grad {longest[view.node_ids[node]]}",
        ]
    )
    svg = picture.rendered("svg").decode()

    def asset(name: str) -> str:
        return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")

    page = Template(asset("page.html")).substitute(
        style=asset("page.css"),
        script=asset("page.js"),
        svg=svg[svg.index("<svg") :],
        frames=json.dumps(frames).replace("<", "\\u003c"),  # so that no label can end the script
    )
    return Walkthrough(page)


def _forward_frames(view: View) -> Iterator[Frame]:
    edges_into: dict[Value, list[str]] = {node: [] for node in view.node_ids}
    for (node, _), name in view.edge_ids.items():
        edges_into[node].append(name)
    leaves = [name for node, name in view.node_ids.items() if node.op is None]
    yield {"phase": "Start", "text": "Only the inputs are known.", "values": leaves}
    for node, name in view.node_ids.items():
        if node.op:
            text, lit = view.names.forward(node), [name, *edges_into[node]]
            yield {"phase": "Forward", "text": text, "values": [name], "lit": lit}


def _backward_frames(view: View) -> Iterator[Frame]:
    ids, output = view.node_ids, view.output
    yield {
        "phase": "Backward",
        "text": f"{view.names[output]}.grad = 1, and every other gradient starts at 0.",
        "grads": dict.fromkeys(ids.values(), "0") | {ids[output]: "1"},
        "lit": [ids[output]],
    }
    steps, failure = recorded_sweep(output, view.all_nodes)
    unseen: Frame = {}  # gathers a run of steps whose edges are not drawn
    for step in steps:
        operand = step.operand
        if not isinstance(operand, Value) or operand not in ids:
            continue
        grads = {ids[operand]: number(step.total)}
        if edge := view.edge_ids.get((step.node, step.position)):
            unseen, text, lit = {}, view.names.backward(step), [edge, ids[operand]]
            yield {"phase": "Backward", "text": text, "grads": grads, "slope": edge, "lit": lit}
        elif unseen:
            unseen["grads"] |= grads
        else:
            text = "Gradients arrive from the part that is left out."
            yield (unseen := {"phase": "Backward", "text": text, "grads": grads})
    done = f"Each grad is now the slope of {view.names[output]} in that node."
    yield {"phase": "Stopped" if failure else "Done", "text": failure or done}
