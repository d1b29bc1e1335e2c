"""The boxes and edges of the walkthrough's picture.

A neuron is a card: a line for each weight, and beneath them its sum and its activation. So a
weight that serves four rows is drawn four times, and no edge has to cross the page to reach it.
"""

from collections import defaultdict
from dataclasses import dataclass
from unicodedata import east_asian_width

from ..graphs.formulas import formula
from ..graphs.nodes import Node
from ..graphs.naming import Unit
from ..graphs.view import Edge, View
from ..text import visible
from .frames import Frames, value_of
from .layout import Block, Link, Port, arrange

LETTER, PAD = 7.9, 8  # in pixels; the font has a fixed width
TALL, SHORT, HEADING = 60, 22, 24  # the heights of a box, a weight's line, and a heading
GUTTER, ARROW = 24, 62  # in a card: left of the boxes, and between the sum and the activation
LINE = 296  # the width of a weight's line, which a phone must have room for
MIN_LETTERS, MAX_LETTERS = 11, 36  # a box has room for a nudged value; the panel has whole texts


@dataclass(eq=False)
class Box:
    """A node, or a neuron's card. x and y count from the corner of its block."""

    key: str  # the id of the node
    name: str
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
    """The boxes and edges of a view."""

    def __init__(self, view: View, frames: Frames) -> None:
        self.view = view
        self.boxes: list[Box] = []
        self.homes: dict[Node, Box] = {}
        self.tails: dict[Edge, Box] = {}  # where each edge starts
        self.layers: dict[Block, Unit] = {}  # each with its first neuron
        self.grads = defaultdict(list)  # all that a box must have room for, as the frames go by
        for frame in frames:
            for key, text in frame.get("grads", {}).items():
                self.grads[key].append(f"grad {text}")

        layers = defaultdict(list)  # neurons belong together if they read the same inputs
        for unit in view.units:
            if unit.total in view.ids:
                reads = tuple(unit.total.inputs[i] for i in unit.input_positions())
                layers[unit.name.rpartition(".")[0], unit.row, reads].append(unit)
        starts = {units[0].total: units for units in layers.values()}
        for node in view.ids:
            if node in starts:
                self._add_layer(starts[node])
            elif node not in self.homes and (node.op or node is view.output):
                self._add_inputs(node, range(len(node.inputs)))
                self._add_alone(node)

        self.links = self._links()
        blocks = list(dict.fromkeys(box.block for box in self.boxes))
        across = [link for link in self.links.values() if link[0].block is not link[1].block]
        self.routes = arrange(blocks, across)

    def _box(self, node: Node, title: str, block: Block) -> Box:
        kind = node.role if not node.op else "output" if node is self.view.output else "inner"
        key, kind = self.view.ids[node], kind + " cut" * (node in self.view.cut)
        texts = [title, f"= {value_of(node)}", *self.grads[key][-1:]]
        width, height = _width(texts + self.grads[key]), TALL - 17 * node.is_plain
        box = Box(key, node.name, kind, texts, block, width, height)
        self.boxes.append(box)
        return box

    def _add_alone(self, node: Node) -> None:
        box = self.homes[node] = self._box(node, formula(node), Block())
        box.block.width, box.block.height = box.width, box.height

    def _add_inputs(self, node: Node, positions: range) -> None:
        for i in positions:
            if (node, i) in self.view.edge_ids:
                if node.inputs[i] not in self.homes:
                    self._add_alone(node.inputs[i])
                self.tails[node, i] = self.homes[node.inputs[i]]

    def _add_layer(self, units: list[Unit]) -> None:
        for unit in units:
            self._add_inputs(unit.total, unit.input_positions())
        block = Block(height=HEADING + PAD, is_layer=True)
        self.layers[block] = units[0]
        cards = [self._add_card(unit, block) for unit in units]
        block.width = 2 * PAD + max(card.width for card in cards)
        for card in cards:
            card.width = block.width - 2 * PAD

    def _add_card(self, unit: Unit, block: Block) -> Box:
        card = Box("", unit.name, "card", [unit.name], block, 0, x=PAD, y=block.height)
        self.boxes.append(card)
        left, y = PAD + GUTTER, card.y + HEADING
        for i, weight in enumerate(unit.total.inputs):
            if i not in unit.input_positions() and (unit.total, i) in self.view.edge_ids:
                line = self._box(weight, weight.name.rpartition(".")[2], block)
                line.kind, line.x, line.y = "weight", left, y
                line.width, line.height = LINE, SHORT - 2
                self.tails[unit.total, i] = line
                y += SHORT
        total = out = self._add_part(unit.total, "sum", block)
        total.x, total.y = left, y + 4
        if unit.out is not unit.total:
            out = self._add_part(unit.out, visible(unit.out.op), block)
            out.x, out.y = left + total.width + ARROW, total.y
            if (unit.out, 0) in self.view.edge_ids:
                self.tails[unit.out, 0] = total
        card.width = max(out.x + out.width, left + LINE, _width(card.texts))
        card.height = total.y + TALL + PAD - card.y
        block.height += card.height + PAD
        return card

    def _add_part(self, node: Node, operation: str, block: Block) -> Box:
        title = f"{node.label}: {operation}" if node.label else operation
        self.homes[node] = self._box(node, title, block)
        return self.homes[node]

    def _links(self) -> dict[Edge, Link]:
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


def clipped(text: str) -> str:
    """Shorten a line to fit in a box."""
    return text if len(text) <= MAX_LETTERS else text[: MAX_LETTERS - 1] + "\u2026"


def _width(texts: list[str]) -> float:
    """Return the width of a box for these lines. A Chinese letter or an emoji takes two places."""
    places = [sum(1 + (east_asian_width(c) in "WF") for c in clipped(text)) for text in texts]
    return 2 * PAD + LETTER * max(*places, MIN_LETTERS)
