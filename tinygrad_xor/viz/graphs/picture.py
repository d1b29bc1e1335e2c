"""A Graphviz graph that renders with whichever Graphviz is at hand."""

import os
from pathlib import Path
from typing import Any, Self

import graphviz

from ...plumbing.files import FilePath, write_atomically

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
ORANGE = "#E69F00"
SKY = "#56B4E9"
YELLOW = "#F0E442"
GREY = "#666666"
INK = "#1A1A1A"
COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, YELLOW, GREY)
FILLS = {  # pale, and of the same hues as in the walkthrough
    "input": "#DCEEFA",
    "weight": "#DCF3E6",
    "target": "#F6E0F0",
    "inner": "#F4F4F4",
    "output": "#FDEBC8",
}
# Inches, for a picture that runs across and for one that runs down. With Graphviz's margins of
# half an inch, that fits on A4 and on US Letter.
PRINTABLE = {"LR": "10,7.25", "TB": "7.25,10"}

EXTRA = 'the extra tinygrad_xor[draw] (pip install ".[draw]" in the clone)'
CURE = f"install Graphviz's dot program with its neato plugin, or {EXTRA}"
ESCAPES = str.maketrans({"&": "&amp;", '"': "&quot;", "\\": "\\\\"})
RUN = 500  # characters. DOT reads at most 16,384 bytes at a stretch, and an escape takes up to 6


class Picture(graphviz.Digraph):  # type: ignore[misc]
    """A `graphviz.Digraph` that shows in a notebook, and has `write`."""

    @classmethod
    def blank(cls, **layout: str) -> Self:
        """Start a picture, from left to right by default. It has white paper, for dark themes."""
        font = {"fontname": "Helvetica", "fontcolor": INK, "fontsize": "12"}
        return cls(
            graph_attr={"rankdir": "LR", "bgcolor": "white", "pad": "0.2", **font, **layout},
            node_attr={"color": GREY, **font},
            edge_attr={"color": GREY, "arrowsize": "0.7", **font, "fontsize": "11"},
        )

    def write(self, path: FilePath) -> None:
        """Save as .svg, .png, .pdf or .dot. If that fails, a file already there stays whole."""
        suffix = Path(path).suffix.lower()
        if suffix not in (".svg", ".png", ".pdf", ".dot"):
            raise ValueError(f"cannot write {path}: the suffix must be .svg, .png, .pdf or .dot")
        content = self.source.encode() if suffix == ".dot" else self.rendered(suffix[1:])
        write_atomically(path, content)

    def rendered(self, kind: str) -> bytes:
        """Lay the graph out, and return the bytes of an image. A PDF fits a sheet of paper."""
        picture = self.copy()
        if kind == "pdf":
            picture.attr(size=PRINTABLE.get(self.graph_attr.get("rankdir"), PRINTABLE["LR"]))
        return bytes(picture.pipe(format=kind))

    def pipe(self, format: str | None = None, *args: Any, **options: Any) -> Any:
        """As in `graphviz`. If the system's `dot` is missing or fails, pygraphviz steps in."""
        try:
            return super().pipe(format, *args, **{"quiet": True} | options)
        except (graphviz.ExecutableNotFound, graphviz.CalledProcessError, BrokenPipeError) as error:
            said = os.fsdecode(getattr(error, "stderr", None) or str(error))
            problem = f"rendering needs Graphviz ({' '.join(said.split())}): {CURE}"
        try:
            import pygraphviz
        except ImportError:
            raise ImportError(problem) from None
        kind = format or self.format
        program = options.get("engine") or self.engine
        try:
            image = pygraphviz.AGraph(string=self.source).draw(None, kind, program)
        except TypeError:  # how pygraphviz fails on a format that it lacks
            raise ValueError(f"cannot render {kind!r}: use svg, png, pdf or dot") from None
        encoding = options.get("encoding")
        return image.decode(encoding) if encoding else image

    def _render(self, engine: str, format: str, filepath: str, **options: Any) -> str:
        """Make the image for `.render()` and `.view()`, which call this in place of `dot`."""
        variant = {key: options.get(key) for key in ("renderer", "formatter", "neato_no_op")}
        endings = filter(None, [variant["formatter"], variant["renderer"], format])
        path = os.fspath(options.get("outfile") or ".".join([os.fspath(filepath), *endings]))
        if options.get("raise_if_result_exists") and os.path.exists(path):
            raise graphviz.FileExistsError(f"output file exists: {path!r}")
        write_atomically(path, self.pipe(format, engine=engine, **variant))
        return path

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> dict[str, str]:
        try:
            return {"image/svg+xml": self.rendered("svg").decode()}
        except ImportError as error:
            return {"text/plain": f"{error}\n\n{self.source}"}


def lines(*texts: str) -> str:
    """Make a label that Graphviz shows as it stands: no entity, escape or HTML is read in it."""

    def escaped(text: str) -> str:
        runs = [text[i : i + RUN].translate(ESCAPES) for i in range(0, len(text), RUN)]
        return "\\\n".join(runs)  # a backslash at the end of a line continues it

    # Empty lines are dropped: one at the start crashes the Graphviz inside pygraphviz.
    label: str = graphviz.nohtml("\\n".join(map(escaped, filter(None, texts))))
    return label
