"""A `Diagram` as SVG. Its colours are left to the page's style sheet."""

from collections import Counter
from collections.abc import Iterator
from html import escape
from itertools import pairwise

from ..graphs.view import Edge
from ..text import number
from .diagram import HEADING, LETTER, PAD, SHORT, Box, Diagram, clipped
from .layout import Block


def to_svg(diagram: Diagram) -> str:
    """Draw it all as it stands after both passes. The page's script hides what is to come."""
    width = max(box.block.right for box in diagram.boxes)
    blocks = [port.block for route in diagram.routes.values() for port in route]
    height = max(block.y + block.height for block in [*blocks, diagram.boxes[0].block])
    ids = {box: f"b{i}" for i, box in enumerate(diagram.boxes)}
    parts = [
        *[_draw_layer(block, words) for block, words in _layer_titles(diagram)],
        *[_draw_box(box, ids[box]) for box in diagram.boxes if box.kind == "card"],
        *[_draw_edge(diagram, edge, ids) for edge in diagram.tails],
        *[_draw_box(box, ids[box]) for box in diagram.boxes if box.kind != "card"],
        *_signs(diagram),
    ]
    return (
        f'<svg id="graph" viewBox="-20 -20 {width + 40:.0f} {height + 40:.0f}" '
        f'width="{width + 40:.0f}" height="{height + 40:.0f}" role="group" '
        f'aria-label="The graph"><g id="paper">{"".join(parts)}</g></svg>'
    )


def _layer_titles(diagram: Diagram) -> Iterator[tuple[Block, list[str]]]:
    # A layer that is called again on its own result is not at work on another row.
    depths = Counter(name for name, _ in {(u.name, b.column) for b, u in diagram.layers.items()})
    for block, unit in diagram.layers.items():
        row = f"{'row' if depths[unit.name] == 1 else 'call'} {unit.row}"
        words = [unit.name.rpartition(".")[0], "" if unit.row is None else row]
        yield block, [word for word in words if word]


def _signs(diagram: Diagram) -> Iterator[str]:
    """Name the main parts again, in text that keeps its size when the view zooms far out."""

    def sign(kind: str, x: float, y: float, text: str) -> str:
        return f'<text class="sign {kind}" x="{x:.0f}" y="{y:.0f}">{escape(clipped(text))}</text>'

    for block, words in _layer_titles(diagram):
        yield sign("of-layer", block.x + block.width / 2, block.y, ", ".join(words))
        yield sign("of-far-layer", block.x + block.width / 2, block.y, "".join(words[:1]))
    for box in diagram.boxes:
        left, top = box.corner()
        if box.kind.startswith("output"):
            yield sign("of-output", left + box.width, top, box.name)
        elif box.kind == "card" or (len(box.name) <= 3 and not box.block.is_layer):
            yield sign("of-box", left + box.width / 2, top + box.height / 2, box.name)


def _draw_edge(diagram: Diagram, edge: Edge, ids: dict[Box, str]) -> str:
    node, position = edge
    tail, head, link = diagram.tails[edge], diagram.homes[node], diagram.links[edge]
    left, end, y = tail.corner()[0], head.corner()[0], link[1].y
    is_weight_line = tail.block is head.block and tail.kind == "weight"
    if is_weight_line:  # down the gutter, to the top of the sum's left side
        y = head.corner()[1] + 6
        path = f"M{left:.0f} {link[0].y:.0f}h-7q-7 0 -7 7V{y - 6:.0f}q0 6 6 6"
    else:
        path = f"M{left + tail.width:.0f} {link[0].y:.0f}"
    for a, b in pairwise(diagram.routes.get(link, ())):
        start, stop = a.block.right, b.block.x - 14
        bend = f"{(start + stop) / 2:.0f}"
        if abs(a.y - b.y) > 0.01:  # a flat stretch needs no curve
            path += f"H{start:.0f}C{bend} {a.y:.0f} {bend} {b.y:.0f} {stop:.0f} {b.y:.0f}"
    path += f"H{end:.0f}m-6 -3.5l6 3.5l-6 3.5"  # with an arrowhead

    label = ""
    if not (is_weight_line or node.inputs[position].is_plain):
        label = f'<text x="{end - 8:.0f}" y="{y - 5:.0f}">{number(node.slopes[position], 3)}</text>'
    is_crowded = len(node.numbers) > 3
    return (
        f'<g class="edge{" crowded" * is_crowded}" data-edge="{diagram.view.edge_ids[edge]}" '
        f'data-from="{ids[tail]}" data-to="{ids[head]}"><path d="{path}"/>{label}</g>'
    )


def _draw_layer(block: Block, words: list[str]) -> str:
    return (
        f'<g class="layer" transform="translate({block.x:.0f} {block.y:.0f})">'
        f'<rect width="{block.width:.0f}" height="{block.height:.0f}" rx="12"/>'
        f'<text x="{PAD + 4}" y="{HEADING - 2}">{escape(", ".join(words))}</text></g>'
    )


def _draw_box(box: Box, name: str) -> str:
    places: list[tuple[float, int]] = [(PAD, 17), (PAD, 35), (PAD, 52)]
    if box.height < SHORT:  # a weight's line
        places = [(PAD, 15), (PAD + 4 * LETTER, 15), (PAD + 18.5 * LETTER, 15)]
    texts = [
        f'<text class="{part}" x="{x:.0f}" y="{y}">{escape(clipped(text))}</text>'
        for part, text, (x, y) in zip(("title", "value", "grad"), box.texts, places)
    ]
    role = 'class="card"'
    if box.kind != "card":
        role = f'class="node {box.kind}" data-node="{box.key}" tabindex="0" role="button"'
    corners = 9 if box.kind.startswith(("inner", "output", "card")) else 2
    left, top = box.corner()
    return (
        f'<g id="{name}" {role} transform="translate({left:.0f} {top:.0f})">'
        f'<rect width="{box.width:.0f}" height="{box.height:.0f}" rx="{corners}"/>'
        f"{''.join(texts)}</g>"
    )
