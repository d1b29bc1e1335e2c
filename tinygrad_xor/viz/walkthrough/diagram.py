"""The boxes and edges of the walkthrough's picture.

A neuron is a card: a line for each weight, and beneath them its sum and its activation. So a
weight that serves four rows is drawn four times, and no edge has to cross the page to reach it.
"""

from collections import defaultdict
from dataclasses import dataclass
from unicodedata import east_asian_width

from ..graphs.formulas import formula, value_of
from ..graphs.neurons import Unit
from ..graphs.nodes import Edge, Node
from ..graphs.view import View
from ..text import visible
from .frames import Frames
from .layout import Block, Link, Port, arrange

# Sizes are in pixels.
LETTER = 7.9  # the font has a fixed width
PAD = 8  # around text, and around cards
TEXT_LINE = 17
TALL = 60  # the height of a box with three lines
SHORT = 22  # from one weight's line to the next
HEADING = 24  # the height of the title of a card or a layer
GUTTER = 24  # in a card, left of the boxes, where the weights' edges run down to the sum
ARROW = 62  # between the sum and the activation
LINE = 296  # the width of a weight's line, which a phone must have room for
MIN_LETTERS = 11  # a box has room for a nudged value
MAX_LETTERS = 36  # the panel has the whole of a longer text


@dataclass(eq=False)
class Box:
    """A node, a neuron's card, or a layer. x and y count from the corner of its block."""

    key: str  # the id of the node
    name: str
    kind: str  # its classes in the style sheet
    texts: list[str]  # the title, the value and the gradient
    block: Block
    width: int
    height: int = TALL
    x: int = 0
    y: int = 0

    @property
    def left(self) -> int:
        return self.block.x + self.x

    @property
    def top(self) -> int:
        return self.block.y + self.y


class Diagram:
    """The boxes and edges of a view."""

    def __init__(self, view: View, frames: Frames) -> None:
        self.view = view
        self.boxes: list[Box] = []  # of the nodes
        self.backdrops: list[Box] = []  # each layer, and then its cards
        self.homes: dict[Node, Box] = {}  # the box of each node, other than a weight's lines
        self.tails: dict[Edge, Box] = {}  # where each edge starts
        self.grads = defaultdict(list)  # all that a box must have room for, as the frames go by
        for frame in frames:
            for key, text in frame.get("grads", {}).items():
                self.grads[key].append(f"grad {text}")

        layers = defaultdict(list)  # neurons belong together if they read the same inputs
        for unit in view.graph.units:
            if unit.total in view.ids:
                reads = tuple(unit.total.inputs[i] for i in unit.input_positions)
                layers[unit.layer, unit.suffix, reads].append(unit)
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

    def _add_box(self, node: Node, title: str, block: Block) -> Box:
        key = self.view.ids[node]
        kind: str = node.role
        if node in self.view.cut:
            kind += " cut"
        texts = [title, f"= {value_of(node)}", *self.grads[key][-1:]]
        width = _width(texts + self.grads[key])
        height = TALL - TEXT_LINE if node.is_plain else TALL  # a plain number has no gradient
        box = Box(key, node.name, kind, texts, block, width, height)
        self.boxes.append(box)
        return box

    def _add_alone(self, node: Node) -> None:
        """Give a node a box, in a block of its own."""
        block = Block()
        box = self._add_box(node, formula(node), block)
        block.width = box.width
        block.height = box.height
        self.homes[node] = box

    def _add_inputs(self, node: Node, positions: range) -> None:
        """Start an edge at each of these inputs. A leaf gets its box when it is first used."""
        for i in positions:
            if (node, i) in self.view.edge_ids:
                source = node.inputs[i]
                if source not in self.homes:
                    self._add_alone(source)
                self.tails[node, i] = self.homes[source]

    def _add_layer(self, units: list[Unit]) -> None:
        for unit in units:
            self._add_inputs(unit.total, unit.input_positions)
        block = Block(height=HEADING + PAD, is_layer=True)
        cards = [self._add_card(unit, block) for unit in units]
        card_width = max(card.width for card in cards)
        for card in cards:
            card.width = card_width
        block.width = card_width + 2 * PAD
        first = units[0]
        layer = Box("", first.layer, "layer", [first.layer_title], block, block.width, block.height)
        self.backdrops += [layer, *cards]

    def _add_card(self, unit: Unit, block: Block) -> Box:
        """Add a neuron's boxes beneath those that the block has already, and return its card."""
        card = Box("", unit.name, "card", [unit.name], block, 0, x=PAD, y=block.height)
        left = PAD + GUTTER
        y = card.y + HEADING
        for i, weight in enumerate(unit.total.inputs):
            if i not in unit.input_positions and (unit.total, i) in self.view.edge_ids:
                line = self._add_box(weight, weight.name.rpartition(".")[2], block)
                line.kind = "weight"
                line.x = left
                line.y = y
                line.width = LINE
                line.height = SHORT - 2  # which leaves a thin gap
                self.tails[unit.total, i] = line
                y += SHORT
        total = self._add_part(unit.total, "sum", block)
        total.x = left
        total.y = y + PAD // 2
        out = total
        if unit.out is not unit.total:
            out = self._add_part(unit.out, visible(unit.out.op), block)
            out.x = left + total.width + ARROW
            out.y = total.y
            if (unit.out, 0) in self.view.edge_ids:
                self.tails[unit.out, 0] = total
        card.width = max(out.x + out.width, left + LINE, _width(card.texts))
        card.height = total.y + TALL + PAD - card.y
        block.height += card.height + PAD
        return card

    def _add_part(self, node: Node, operation: str, block: Block) -> Box:
        """Add the box of a neuron's sum, or of its activation."""
        title = f"{node.label}: {operation}" if node.label else operation
        self.homes[node] = self._add_box(node, title, block)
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
                    Port(tail.block, tail.y + tail.height // 2),
                    Port(head.block, head.y + head.height * k // (len(positions) + 1)),
                )
        return links


def clipped(text: str) -> str:
    """Shorten a line to fit in a box."""
    return text if len(text) <= MAX_LETTERS else text[: MAX_LETTERS - 1] + "\u2026"


def _width(texts: list[str]) -> int:
    """Return the width of a box for these lines. A Chinese letter or an emoji takes two places."""
    places = [sum(1 + (east_asian_width(c) in "WF") for c in clipped(text)) for text in texts]
    return 2 * PAD + round(LETTER * max(*places, MIN_LETTERS))
