"""Placing the blocks of a diagram in columns, so that every link runs from left to right.

Graphviz would shuffle the neurons of a layer and the rows of a batch. Here they keep their order.
A link that skips columns gets an empty block in each, which keeps a lane free for it.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

SPACING = 22  # between the blocks of a column; layers get more, and lanes less
MIN_GAP, MAX_GAP = 76, 190  # between columns; steep links get more


@dataclass(eq=False)
class Block:
    """A rectangle to be placed. `right` is where its column ends."""

    width: float = 0
    height: float = 0
    is_layer: bool = False
    column: int = 0
    x: float = 0
    y: float = 0
    right: float = 0


class Port(NamedTuple):
    """Where a link meets a block: so far below its top."""

    block: Block
    drop: float

    @property
    def y(self) -> float:
        return self.block.y + self.drop


Link = tuple[Port, Port]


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

    climbs = [0.0] * len(columns)
    for tail, head in hops:
        climbs[tail.block.column] = max(climbs[tail.block.column], abs(tail.y - head.y))
    x, top = 0.0, min(column[0].y for column in columns)
    for column, climb in zip(columns, climbs):
        right = x + max(block.width for block in column)
        for block in column:
            block.x, block.y, block.right = x, block.y - top, right
        x = right + min(MIN_GAP + climb / 6, MAX_GAP)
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
    ahead, behind = defaultdict(list), defaultdict(list)
    for tail, head in hops:
        ahead[tail.block].append((tail, head))
        behind[head.block].append((head, tail))

    def level(block: Block, ties: list[Link]) -> float:
        """Return the top that would make these links flat, on average."""
        return fmean([other.y - own.drop for own, other in ties] or [block.y])

    for column in reversed(columns):
        column.sort(key=lambda block: fmean([head.y for _, head in ahead[block]] or [0]))
        _stack(column, [(level(block, ahead[block]), 1) for block in column])
    for column in columns:
        _stack(column, [(level(b, behind[b]), 1 if behind[b] else 0.001) for b in column])
    for column in columns:  # leaves go last, into the room that is left
        _stack(column, [(b.y, 1) if behind[b] else (level(b, ahead[b]), 0.001) for b in column])


def _stack(column: list[Block], wishes: list[tuple[float, float]]) -> None:
    """Put blocks in order, near the tops that they wish for. Each wish comes with a weight.

    Blocks that would overlap join in a pile, which moves as one to the mean of their wishes.
    """
    piles: list[tuple[float, float, int]] = []  # the shift from a tight stack, weight, and size
    depth = 0.0
    for block, (wish, weight) in zip(column, wishes):
        block.y, shift, size = depth, wish - depth, 1
        depth += block.height + SPACING * (4 if block.is_layer else 1 if block.height else 0.5)
        while piles and piles[-1][0] > shift:
            above, its_weight, its_size = piles.pop()
            shift = (shift * weight + above * its_weight) / (weight + its_weight)
            weight, size = weight + its_weight, size + its_size
        piles.append((shift, weight, size))
    shifts = [shift for shift, _, size in piles for _ in range(size)]
    for block, shift in zip(column, shifts):
        block.y += shift
