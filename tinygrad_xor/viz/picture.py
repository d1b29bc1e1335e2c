"""A Graphviz graph that renders with whichever Graphviz is at hand."""

import shutil
from pathlib import Path
from typing import Any

import graphviz

from ..files import FilePath, write_atomically

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, YELLOW = "#E69F00", "#56B4E9", "#F0E442"
INK, GREY, PALE_BLUE, PALE_GREY, PALE_ORANGE = "#1A1A1A", "#666666", "#DCEEFA", "#F4F4F4", "#FDEBC8"

NO_GRAPHVIZ = (
    "rendering needs Graphviz: install the dot program, or the extra tinygrad_xor[draw] "
    '(pip install ".[draw]" in the clone)'
)


class Picture(graphviz.Digraph):  # type: ignore[misc]
    """A `graphviz.Digraph` that shows in a notebook, and has `write`."""

    def write(self, path: FilePath) -> None:
        """Save as .svg, .png, .pdf or .dot. If that fails, a file already there stays whole."""
        suffix = Path(path).suffix.lower()
        if suffix not in (".svg", ".png", ".pdf", ".dot"):
            raise ValueError(f"cannot write {path}: the suffix must be .svg, .png, .pdf or .dot")
        write_atomically(
            path, self.source.encode() if suffix == ".dot" else self.rendered(suffix[1:])
        )

    def rendered(self, kind: str) -> bytes:
        """Lay the graph out, and return the bytes of an image."""
        if shutil.which("dot"):
            return bytes(self.pipe(format=kind, quiet=True))
        try:
            import pygraphviz
        except ImportError:
            raise ImportError(NO_GRAPHVIZ) from None
        return bytes(pygraphviz.AGraph(string=self.source).draw(format=kind, prog="dot"))

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> dict[str, str]:
        try:
            return {"image/svg+xml": self.rendered("svg").decode()}
        except ImportError as error:
            return {"text/plain": f"{error}\n\n{self.source}"}


def blank_picture(**layout: str) -> Picture:
    """Start a left-to-right picture. It brings its own white paper, for dark notebook themes."""
    font = {"fontname": "Helvetica", "fontcolor": INK}
    return Picture(
        graph_attr={
            "rankdir": "LR",
            "bgcolor": "white",
            "pad": "0.2",
            "fontsize": "12",
            **font,
            **layout,
        },
        node_attr={"fontsize": "12", "color": GREY, **font},
        edge_attr={"fontsize": "11", "color": GREY, "arrowsize": "0.7", **font},
    )


def lines(*texts: str) -> str:
    """Make a label that Graphviz shows as it stands: no entity, escape or HTML is read in it."""
    # Empty lines are dropped: one at the start crashes the Graphviz inside pygraphviz.
    escaped = [text.replace("&", "&amp;").replace("\\", "\\\\") for text in texts if text]
    return graphviz.nohtml("\\n".join(escaped).replace('"', "&quot;"))  # type: ignore[no-any-return]
