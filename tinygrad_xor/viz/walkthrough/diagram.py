"""The boxes and edges of the walkthrough's picture.

A neuron is a card: a line for each weight, and beneath them its sum and its activation. So a
weight that serves four rows is drawn four times, and no edge has to cross the page to reach it.
"""

from collections import defaultdict
from dataclasses import dataclass
from unicodedata import east_asian_width

from ...engine import Value
from ..graphs.names import number, visible
from ..graphs.roles import Unit, Use
from ..graphs.view import View
from .layout import Block, Link, Port, arrange

LETTER, PAD = 7.9, 8  # in pixels; the font has a fixed width
TALL, SHORT, HEADING = 60, 22, 24  # the heights of a box, a weight's line, and a heading
GUTTER, ARROW = 24, 62  # in a card: left of the boxes, and between the sum and the activation
MIN_LETTERS, MAX_LETTERS = 11, 36  # a box has room for a nudged value; the panel has whole texts


@dataclass(eq=False)
class Box:
    """A node, a plain number or a neuron's card. x and y count from the corner of its block."""

    key: str  # the id of the node or number
    kind: str
    texts: list[str]  # the title, the value and the gradient
    block: Block
    width: float
    height: float = TALL
    x: float = 0
    y: float = 0

    def corner(self) -> tuple[float, float]:
        return self.block.x + self.x, self.block.y + self.y


class Diagram:
    """The boxes and edges of a view. `grads` has all that each node's gradient will read."""

    def __init__(self, view: View, grads: dict[str, list[str]]) -> None:
        self.view, self.names, self.grads = view, view.names, grads
        self.boxes: list[Box] = []
        self.homes: dict[Value | str, Box] = {}  # of nodes, and of plain numbers
        self.tails: dict[Use, Box] = {}  # where each edge starts
        self.layers: dict[Block, Unit] = {}  # each with its first neuron
        self.targets = {node.sources[i] for node, i in self.names.targets}

        layers = defaultdict(list)  # neurons belong together if they read the same inputs
        for unit in self.names.units:
            if unit.total in view.node_ids:
                reads = unit.total.inputs[unit.input_positions().start : -1]
                layers[unit.name.rpartition(".")[0], unit.row, reads].append(unit)
        starts = {units[0].total: units for units in layers.values()}
        for node in view.node_ids:
            if node in starts:
                self._add_layer(starts[node])
            elif node not in self.homes and (node.op or node is view.output):
                self._add_inputs(node, range(len(node.numbers)))
                self._add_alone(node)

        self.links = self._links()
        blocks = list(dict.fromkeys(box.block for box in self.boxes))
        across = [link for link in self.links.values() if link[0].block is not link[1].block]
        self.routes = arrange(blocks, across)

    def _box(self, node: Value, title: str, block: Block) -> Box:
        if node.op:
            kind = "output" if node is self.view.output else "inner"
        elif node in self.names.weights:
            kind = "weight"
        else:
            kind = "target" if node in self.targets else "input"
        key = self.view.node_ids[node]
        grads = [f"grad {grad}" for grad in self.grads[key]]
        texts = [title, f"= {number(self.names.data[node])}", grads[-1]]
        box = Box(key, kind + " cut" * (node in self.view.cut), texts, block, _width(texts + grads))
        self.boxes.append(box)
        return box

    def _add_alone(self, node: Value) -> None:
        box = self.homes[node] = self._box(node, self.names.formula(node), Block())
        box.block.width, box.block.height = box.width, box.height

    def _add_inputs(self, node: Value, positions: range) -> None:
        sources, numbers = node.sources, node.numbers
        for i in positions:
            source = sources[i]
            if source is not None and (node, i) in self.view.edge_ids:
                if source not in self.homes:
                    self._add_alone(source)
                self.tails[node, i] = self.homes[source]
            elif self.view.shows_plain(node, i):
                if (key := self.view.plain_ids[node, i]) not in self.homes:
                    kind = "target" if (node, i) in self.names.targets else "input"
                    texts = [self.names.plain[node, i], f"= {number(numbers[i])}"]
                    block = Block(_width(texts), TALL - 17)
                    self.homes[key] = Box(key, kind, texts, block, block.width, block.height)
                    self.boxes.append(self.homes[key])
                self.tails[node, i] = self.homes[key]

    def _add_layer(self, units: list[Unit]) -> None:
        block, first = Block(height=HEADING + PAD, is_layer=True), len(self.boxes)
        self.layers[block] = units[0]
        for unit in units:
            self._add_card(unit, block)
        own = self.boxes[first:]
        del self.boxes[first:]  # to come after the layer's inputs
        for unit in units:
            self._add_inputs(unit.total, unit.input_positions())
        self.boxes += own
        block.width = 2 * PAD + max(box.width for box in own)
        for box in own:  # cards, and their weights' lines, are all as wide as the widest
            if box.kind in ("card", "weight"):
                box.width = block.width - PAD - box.x - PAD * (box.kind == "weight")

    def _add_card(self, unit: Unit, block: Block) -> None:
        card = Box("", "card", [visible(unit.name)], block, 0, x=PAD, y=block.height)
        self.boxes.append(card)
        left, y = PAD + GUTTER, card.y + HEADING
        for i, weight in enumerate(unit.total.sources):
            is_drawn = i not in unit.input_positions() and (unit.total, i) in self.view.edge_ids
            if weight is not None and is_drawn:
                line = self._box(weight, visible(weight.label).rpartition(".")[2], block)
                line.kind, line.x, line.y, line.height = "weight", left, y, SHORT - 2
                self.tails[unit.total, i] = line
                y += SHORT
        total = out = self.homes[unit.total] = self._box(
            unit.total, _titled(unit.total, "sum"), block
        )
        total.x, total.y = left, y + 4
        if unit.out is not unit.total and unit.out.op:
            out = self.homes[unit.out] = self._box(
                unit.out, _titled(unit.out, unit.out.op.name), block
            )
            out.x, out.y = left + total.width + ARROW, total.y
            if (unit.out, 0) in self.view.edge_ids:
                self.tails[unit.out, 0] = total
        card.width = max(out.x + out.width, GUTTER + 37 * LETTER, _width(card.texts))
        card.height = total.y + TALL + PAD - card.y
        block.height += card.height + PAD

    def _links(self) -> dict[Use, Link]:
        """Spread the edges that come from other blocks evenly over the left side of their box."""
        arrivals = defaultdict(list)
        for (node, position), tail in self.tails.items():
            arrivals[node, tail.block is self.homes[node].block].append(position)
        links = {}
        for (node, _), positions in arrivals.items():
            head = self.homes[node]
            for k, position in enumerate(positions, 1):
                tail = self.tails[node, position]
                links[node, position] = (
                    Port(tail.block, tail.y + tail.height / 2),
                    Port(head.block, head.y + head.height * k / (len(positions) + 1)),
                )
        return links


def _titled(node: Value, operation: str) -> str:
    return visible(f"{node.label}: {operation}" if node.label else operation)


def clipped(text: str) -> str:
    """Shorten a line to fit in a box."""
    return text if len(text) <= MAX_LETTERS else text[: MAX_LETTERS - 1] + "\u2026"


def _width(texts: list[str]) -> float:
    """Return the width of a box for these lines. A Chinese letter or an emoji takes two places."""
    places = [sum(1 + (east_asian_width(c) in "WF") for c in clipped(text)) for text in texts]
    return 2 * PAD + LETTER * max(*places, MIN_LETTERS)
