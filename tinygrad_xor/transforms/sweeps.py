"""The chain rule again, for the jobs that the quick loop of `backward()` cannot do.

First a graph is boiled down to its local slopes. Then a sweep goes over those, in reverse for one
output, or forwards for one input. The sweeps add and multiply with the library's own operations.
So when the slopes are `Value`s, the derivative is a graph, and can be differentiated again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import isfinite
from typing import Any, TypeVar

from ..engine import Value
from ..guards import failure
from ..operation import Primitive
from ..ops import DOT, IDENTITY, MUL

Number = Any  # a float, a `Value`, or a stand-in of jit's
# Plain tuples, since named ones would take twice as long to make
Edge = tuple[int, Value, Number]  # an input's position, the `Value` there, and the slope in it
Share = tuple[Value, Number, Number]  # a node that a term comes through, a rate, and a slope
# Nodes are in the order of the forward pass, and those without edges are where it starts.
Graph = dict[Value, list[Edge]]
T = TypeVar("T")


def local_slopes(nodes: Iterable[Value], starts: Iterable[Value], on_values: bool = False) -> Graph:
    """Keep the nodes that depend on `starts`, each with its slopes in the others that do."""
    graph: Graph = {start: [] for start in starts}
    for node in nodes:
        if node.op is None or node in graph:
            continue
        edges: list[Edge] = []
        slopes = None  # they are worked out only if some edge needs them
        for position, source in enumerate(node.sources):
            if source in graph:
                if slopes is None:
                    slopes = _slopes_as_values(node, graph) if on_values else node.slopes
                edges.append((position, source, slopes[position]))
        if edges:
            graph[node] = edges
    return graph


def reverse(graph: Graph, output: Value) -> dict[Value, Number]:
    """Return the slope of `output` in each node that leads to it."""
    grads: dict[Value, Number] = {}
    shares: dict[Value, list[Share]] = {output: [(output, 1.0, 1.0)]}
    for node in reversed(graph):
        if node not in shares:  # it does not lead to the output
            continue
        upstream = grads[node] = _add_up(shares.pop(node))
        for _, source, slope in graph[node]:
            shares.setdefault(source, []).append((node, upstream, slope))
    if hasattr(output, "note_gradients"):  # under jit, to name the variables of its source code
        output.note_gradients(grads)
    return grads


def forward(graph: Graph, moves: Mapping[Value, Number]) -> dict[Value, Number]:
    """Return how fast each node moves, when the starting nodes move at the given speeds."""
    speeds = dict(moves)
    for node, edges in graph.items():
        shares = [(node, speeds[source], slope) for _, source, slope in edges if source in speeds]
        if shares:
            speeds[node] = _add_up(shares)
    return speeds


def _add_up(shares: list[Share]) -> Number:
    """Return the sum of `rate * slope` over the shares. An error names the node at fault."""
    try:
        if len(shares) > 1:
            _, rates, slopes = zip(*shares)
            return DOT(*rates, *slopes, 0.0)
        [(_, rate, slope)] = shares
        is_one = type(slope) is float and slope == 1
        return rate if is_one else MUL(rate, slope)
    except (ValueError, ArithmeticError):
        for node, _, slope in shares:
            if type(slope) is float and not isfinite(slope):
                raise failure(node, slope) from None
        last_node, _, slope = shares[-1]  # every slope is finite, so the sum overflowed
        raise failure(last_node, slope) from None


def _slopes_as_values(node: Value, wanted: Graph) -> Sequence[Number]:
    """Run a node's partials on the graph's own nodes, as the forward pass saw them."""
    op = node.op
    assert op is not None
    sources = node.sources
    numbers = node.numbers
    inputs = list(map(_as_it_was, sources, numbers))
    has_moved = op.partials and type(node.data) is float and node.data != op(*numbers)
    arguments = [*inputs, op(*inputs) if has_moved else node]
    if isinstance(op, Primitive):  # a user's partials are written for Python's floats, not NumPy's
        arguments = list(map(IDENTITY, arguments))
    return op.slopes(arguments, [source if source in wanted else None for source in sources])


def _as_it_was(source: Value | None, number: float) -> Number:
    """Return an input with the number that it had, even if its `.data` was changed since."""
    if source is None:
        return number
    return source if source.data is number else source - source.data + number


# An infinite slope is harmless on a path that crosses a flat edge: see `guards.py`.


def carefully(sweep: Callable[[Graph], T], graph: Graph, outputs: Sequence[Value]) -> T:
    """Run a sweep. If it fails, run it again without the paths that are flat."""
    try:
        return sweep(graph)
    except (ValueError, ArithmeticError):
        pass
    return sweep(without_flat_paths(graph, outputs))


def careful_reverse(graph: Graph, output: Value) -> dict[Value, Number]:
    """Like `reverse`, but an infinite slope on a flat path does no harm."""
    return carefully(lambda kept: reverse(kept, output), graph, [output])


def without_flat_paths(graph: Graph, outputs: Sequence[Value]) -> Graph:
    """Keep only the edges that lie on a path from a start to an output with no flat edge."""
    moving: Graph = {}  # first, forwards: the nodes that move when a start does
    for node, edges in graph.items():
        sources = node.sources
        numbers = node.numbers
        live = [
            (position, source, slope)
            for position, source, slope in edges
            if source in moving and node.op and not node.op.is_flat(position, numbers, sources)
        ]
        if live or not edges:
            moving[node] = live
    needed = set(outputs)  # then, backwards: those of them that move an output
    for node in reversed(moving):
        if node in needed:
            needed.update([source for _, source, _ in moving[node]])
    return {node: edges for node, edges in moving.items() if node in needed}
