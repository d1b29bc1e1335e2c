"""A `Diagram` as SVG. Its colours are left to the page's style sheet."""

from collections.abc import Iterator
from html import escape
from itertools import pairwise

from ..graphs.nodes import Edge
from ..text import number
from .diagram import PAD, SHORT, Box, Diagram, clipped

# Sizes are in whole pixels.
MARGIN = 20  # around the whole picture
STRAIGHT = 14  # an edge runs level for this long before it meets a block
ARROWHEAD = "m-6 -3.5l6 3.5l-6 3.5"
SLOPE_DIGITS = 3  # on an edge, where there is little room
MAX_LABELLED_EDGES = 3  # that end at one box; more slopes would cover each other
MAX_SIGN = 3  # letters; from afar, a longer name would cover the boxes around it
# Where the title, the value and the gradient start: in a box, and on a weight's line
STACKED = [(PAD, 17), (PAD, 35), (PAD, 52)]
SIDE_BY_SIDE = [(PAD, 15), (40, 15), (154, 15)]


def to_svg(diagram: Diagram) -> str:
    """Draw it all as it stands after both passes. The page's script hides what is to come."""
    blocks = [box.block for box in diagram.boxes]
    blocks += [port.block for route in diagram.routes.values() for port in route]
    width = max(block.right for block in blocks) + 2 * MARGIN
    height = max(block.y + block.height for block in blocks) + 2 * MARGIN
    ids = {box: f"b{i}" for i, box in enumerate(diagram.boxes)}
    from_back_to_front = [
        *[_draw_box(box, f'class="{box.kind}"') for box in diagram.backdrops],
        *[_draw_edge(diagram, edge, ids) for edge in diagram.tails],
        *[_draw_box(box, _as_a_button(box, ids[box])) for box in diagram.boxes],
        *_draw_signs(diagram),
    ]
    return (
        f'<svg id="graph" viewBox="-{MARGIN} -{MARGIN} {width} {height}" '
        f'width="{width}" height="{height}" role="group" '
        f'aria-label="The graph"><g id="paper">{"".join(from_back_to_front)}</g></svg>'
    )


def _draw_signs(diagram: Diagram) -> Iterator[str]:
    """Name the main parts again, in text that keeps its size when the view zooms far out."""

    def sign(kind: str, x: int, y: int, text: str) -> str:
        return f'<text class="sign {kind}" x="{x}" y="{y}">{escape(clipped(text))}</text>'

    for box in diagram.backdrops + diagram.boxes:
        middle = box.left + box.width // 2
        if box.kind == "layer":
            yield sign("of-layer", middle, box.top, box.texts[0])
            yield sign("of-far-layer", middle, box.top, box.name)
        elif box.kind.startswith("output"):
            yield sign("of-output", box.left + box.width, box.top, box.name)
        elif box.kind == "card" or (len(box.name) <= MAX_SIGN and not box.block.is_layer):
            yield sign("of-box", middle, box.top + box.height // 2, box.name)


def _draw_edge(diagram: Diagram, edge: Edge, ids: dict[Box, str]) -> str:
    """Draw an arrow. In a path, M moves, H and V go across and down, and q and C draw curves."""
    node, position = edge
    tail = diagram.tails[edge]
    head = diagram.homes[node]
    link = diagram.links[edge]
    start, end = link
    label = ""
    if tail.block is head.block and tail.kind == "weight":  # down the gutter, and into the sum
        path = f"M{tail.left} {start.y}h-7q-7 0 -7 7V{head.top}q0 6 6 6"
    else:
        path = f"M{tail.left + tail.width} {start.y}"
        if not node.inputs[position].is_plain:
            slope = number(node.slopes[position], SLOPE_DIGITS)
            label = f'<text x="{head.left - PAD}" y="{end.y - 5}">{slope}</text>'
    for a, b in pairwise(diagram.routes.get(link, ())):
        left = a.block.right
        right = b.block.x - STRAIGHT
        bend = (left + right) // 2
        if a.y != b.y:  # a curve for each level stretch would double the page of a long chain
            path += f"H{left}C{bend} {a.y} {bend} {b.y} {right} {b.y}"
    path += f"H{head.left}{ARROWHEAD}"

    classes = "edge crowded" if len(node.inputs) > MAX_LABELLED_EDGES else "edge"
    return (
        f'<g class="{classes}" data-edge="{diagram.view.edge_ids[edge]}" '
        f'data-from="{ids[tail]}" data-to="{ids[head]}"><path d="{path}"/>{label}</g>'
    )


def _as_a_button(box: Box, name: str) -> str:
    """Spell the attributes of a node's box, which the reader can choose."""
    return f'id="{name}" class="node {box.kind}" data-node="{box.key}" tabindex="0" role="button"'


def _draw_box(box: Box, attributes: str) -> str:
    places = SIDE_BY_SIDE if box.height < SHORT else STACKED
    texts = [
        f'<text class="{part}" x="{x}" y="{y}">{escape(clipped(text))}</text>'
        for part, text, (x, y) in zip(("title", "value", "grad"), box.texts, places)
    ]
    is_leaf = box.kind in ("input", "weight", "target")
    return (
        f'<g {attributes} transform="translate({box.left} {box.top})">'
        f'<rect width="{box.width}" height="{box.height}" rx="{2 if is_leaf else 9}"/>'
        f"{''.join(texts)}</g>"
    )
