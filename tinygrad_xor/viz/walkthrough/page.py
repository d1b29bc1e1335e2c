"""`walkthrough`: a page that steps through the forward and the backward pass.

`diagram.py` draws the graph once, and `frames.py` and `details.py` work out all that is said.
The page's script only plays that back: it knows no calculus.
"""

import html
import json
from importlib.resources import files
from pathlib import Path
from string import Template

from ...plumbing.files import FilePath, write_atomically
from ..graphs.backward import Backward
from ..graphs.naming import Graph
from ..graphs.reading import Original
from ..graphs.view import MAX_NODES, View
from .details import Details
from .diagram import Diagram
from .frames import Frames
from .svg import to_svg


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
        # An untrusted notebook strips the frame, and then only the line after it shows.
        return (
            f'<iframe srcdoc="{html.escape(self.html)}" title="Backpropagation, step by step" '
            'sandbox="allow-scripts" style="width: 100%; height: 600px; border: 0"></iframe>'
            "<p><small>If no walkthrough shows above, trust this notebook or run the cell again, "
            "or save the page with <code>.write('steps.html')</code>.</small></p>"
        )

    def __repr__(self) -> str:
        return '<Walkthrough: show it in a notebook, or call .write("steps.html")>'


def walkthrough(value: Original, *, max_nodes: int = MAX_NODES) -> Walkthrough:
    """Make a page that steps through how `value` and its gradients are found. No `.grad` changes.

    >>> x = Value(3, label="x")
    >>> "From v1 back to (left x)" in walkthrough(x * x).html
    True
    """
    graph = Graph(value)
    view = View(graph, max_nodes)
    backward = Backward(graph.nodes)
    frames = Frames(view, backward)
    backward.go_on_to_plain_inputs()  # they get no frames, but the reader may ask for their paths
    details = Details(view, backward, frames)
    data = json.dumps([frames, details.nodes, details.edges], separators=(",", ":"))

    def asset(name: str) -> str:
        return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")

    page = Template(asset("page.html")).substitute(
        style=asset("page.css"),
        script=asset("camera.js") + asset("page.js"),
        svg=to_svg(Diagram(view, frames)),
        left_out=view.left_out,
        last=len(frames) - 1,
        data=data.replace("<", "\\u003c"),  # so that no label can end the script
    )
    return Walkthrough(page)
