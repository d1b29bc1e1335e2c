"""Placing the blocks of a diagram in columns, so that every link runs from left to right.

Graphviz would shuffle the neurons of a layer and the rows of a batch. Here they keep their order.
A link that skips columns gets an empty block in each, which keeps a lane free for it.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

# In pixels: the room beneath a box, a layer and a lane
BOX_SPACING = 22
LAYER_SPACING = 88
LANE_SPACING = 11
MIN_GAP = 76  # between columns, which is room for a slope
MAX_GAP = 190
STEEPNESS = 6  # a gap grows by 1 for each 6 that its links climb, so that they stay apart
FIRM = 1  # how much a block's wish for a height counts
WEAK = 0.001  # a leaf's, which gives way to the others


@dataclass(eq=False)
class Block:
    """A rectangle to be placed, on whole pixels. `right` is where its column ends."""

    width: int = 0
    height: int = 0
    is_layer: bool = False
    column: int = 0
    x: int = 0
    y: int = 0
    right: int = 0


class Port(NamedTuple):
    """Where a link meets a block: so far below its top."""

    block: Block
    drop: int

    @property
    def y(self) -> int:
        return self.block.y + self.drop


Link = tuple[Port, Port]
Wish = tuple[float, float]  # for the top of a block, and how much that counts


def arrange(blocks: list[Block], links: list[Link]) -> dict[Link, list[Port]]:
    """Place the blocks, which are listed each after its inputs. Return each link's route."""
    _choose_columns(blocks, links)
    lanes: dict[tuple[Port, int], Port] = {}  # links from one port share their lane
    routes = {}
    for tail, head in links:
        skipped = range(tail.block.column + 1, head.block.column)
        between = [lanes.setdefault((tail, c), Port(Block(column=c), 0)) for c in skipped]
        routes[tail, head] = [tail, *between, head]
    hops = list(dict.fromkeys(hop for route in routes.values() for hop in pairwise(route)))

    columns: list[list[Block]] = [[] for _ in range(1 + max(block.column for block in blocks))]
    for block in blocks + [lane.block for lane in lanes.values()]:
        columns[block.column].append(block)
    _choose_heights(columns, hops)

    climbs = [0] * len(columns)  # of the steepest link that leaves each column
    for tail, head in hops:
        c = tail.block.column
        climbs[c] = max(climbs[c], abs(tail.y - head.y))
    x = 0
    top = min(column[0].y for column in columns)
    for column, climb in zip(columns, climbs):
        right = x + max(block.width for block in column)
        for block in column:
            block.x = x
            block.y -= top
            block.right = right
        x = right + min(MIN_GAP + climb // STEEPNESS, MAX_GAP)
    return routes


def _choose_columns(blocks: list[Block], links: list[Link]) -> None:
    """Put layers and what follows them as far left as can be, and the rest beside their users."""
    users = defaultdict(list)
    for tail, head in links:
        users[tail.block].append(head.block)
    held = {block for block in blocks if block.is_layer}
    for block in blocks:
        for user in users[block]:
            user.column = max(user.column, block.column + 1)
            if block in held:
                held.add(user)
    for block in reversed(blocks):
        if users[block] and block not in held:
            block.column = min(user.column for user in users[block]) - 1


def _choose_heights(columns: list[list[Block]], hops: list[Link]) -> None:
    """Order each column by its users, then bring each block level with its inputs."""
    ahead = defaultdict(list)  # each block's links, with its own port first
    behind = defaultdict(list)
    for tail, head in hops:
        ahead[tail.block].append((tail, head))
        behind[head.block].append((head, tail))

    def level(block: Block, ties: list[Link]) -> float:
        """Return the top that would make these links flat, on average."""
        return fmean([other.y - own.drop for own, other in ties] or [block.y])

    for column in reversed(columns):
        column.sort(key=lambda block: fmean([head.y for _, head in ahead[block]] or [0]))
        _stack(column, [(level(block, ahead[block]), FIRM) for block in column])
    for column in columns:
        _stack(column, [(level(b, behind[b]), FIRM if behind[b] else WEAK) for b in column])
    for column in columns:  # leaves go last, into the room that is left
        _stack(column, [(b.y, FIRM) if behind[b] else (level(b, ahead[b]), WEAK) for b in column])


def _stack(column: list[Block], wishes: list[Wish]) -> None:
    """Put blocks in order, near the tops that they wish for.

    Blocks that would overlap join in a pile, which moves as one to the mean of their wishes.
    """
    piles: list[tuple[float, float, int]] = []  # the shift from a tight stack, weight, and size
    depth = 0
    for block, (wish, weight) in zip(column, wishes):
        block.y = depth  # as in a tight stack
        shift = wish - depth
        size = 1
        spacing = BOX_SPACING if block.height else LANE_SPACING
        depth += block.height + (LAYER_SPACING if block.is_layer else spacing)
        while piles and piles[-1][0] > shift:
            above, its_weight, its_size = piles.pop()
            shift = (shift * weight + above * its_weight) / (weight + its_weight)
            weight += its_weight
            size += its_size
        piles.append((shift, weight, size))
    shifts = [shift for shift, _, size in piles for _ in range(size)]
    for block, shift in zip(column, shifts):
        block.y += round(shift)
