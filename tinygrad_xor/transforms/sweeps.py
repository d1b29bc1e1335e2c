"""The chain rule again, for the jobs that the quick loop of `backward()` cannot do.

First a graph is boiled down to its local slopes. Then a sweep goes over those, in reverse for one
output, or forwards for one input. The sweeps add and multiply with the library's own operations.
So when the slopes are `Value`s, the derivative is a graph, and can be differentiated again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import isfinite
from typing import TYPE_CHECKING, Any, TypeVar

from ..guards import failure
from ..ops import DOT, MUL

if TYPE_CHECKING:
    from ..engine import Value

# An edge is the input's position, the Value there, and the slope in it. Nodes are in the order
# of the forward pass, and those without edges are where it starts.
Edge = tuple[int, "Value", Any]
Graph = dict["Value", list[Edge]]
T = TypeVar("T")


def local_slopes(nodes: Iterable[Value], starts: Iterable[Value], on_values: bool = False) -> Graph:
    """Keep the nodes that depend on `starts`, each with its slopes in the others that do."""
    graph: Graph = {start: [] for start in starts}
    for node in nodes:
        if node.op is not None and node not in graph:
            edges: list[Edge] = []
            slopes = None
            for position, source in enumerate(node.sources):
                if source in graph:
                    slopes = slopes or (
                        _slopes_as_values(node, graph) if on_values else node.slopes
                    )
                    edges.append((position, source, slopes[position]))
            if edges:
                graph[node] = edges
    return graph


def reverse(graph: Graph, output: Value) -> dict[Value, Any]:
    """Return the slope of `output` in each node that leads to it."""
    grads: dict[Value, Any] = {}
    shares: dict[Value, list[tuple[Value, Any, Any]]] = {output: [(output, 1.0, 1.0)]}
    for node in reversed(graph):
        if (own := shares.pop(node, None)) is not None:
            grads[node] = upstream = _add_up(own)
            for _, source, slope in graph[node]:
                if source in shares:
                    shares[source].append((node, upstream, slope))
                else:
                    shares[source] = [(node, upstream, slope)]
    if hasattr(output, "note_gradients"):  # under jit, to name the variables of its source code
        output.note_gradients(grads)
    return grads


def forward(graph: Graph, moves: Mapping[Value, Any]) -> dict[Value, Any]:
    """Return how fast each node moves, when the starting nodes move at the given speeds."""
    speeds = dict(moves)
    for node, edges in graph.items():
        if shares := [(node, speeds[v], slope) for _, v, slope in edges if v in speeds]:
            speeds[node] = _add_up(shares)
    return speeds


def _add_up(shares: list[tuple[Value, Any, Any]]) -> Any:
    """Return the sum of `rate * slope` over the shares, each of which comes through some node."""
    try:
        if len(shares) > 1:
            _, rates, slopes = zip(*shares)
            return DOT(*rates, *slopes, 0.0)
        [(_, rate, slope)] = shares
        return rate if type(slope) is float and slope == 1 else MUL(rate, slope)
    except (ValueError, ArithmeticError):
        for node, _, slope in shares:
            if type(slope) is float and not isfinite(slope):
                raise failure(node, slope) from None
        raise failure(shares[-1][0], 0.0) from None


def _slopes_as_values(node: Value, wanted: Graph) -> Sequence[Any]:
    """Run a node's partials on the graph's own nodes, as the forward pass saw them."""
    op, sources, numbers, out = node.op, node.sources, node.numbers, node
    assert op is not None
    inputs = [
        x if v is None else v if v.data is x else v - v.data + x  # its .data was changed since
        for v, x in zip(sources, numbers)
    ]
    if op.partials and type(node.data) is float and node.data != op(*numbers):  # and so was this
        out = op(*inputs)
    return op.slopes((*inputs, out), [v if v in wanted else None for v in sources])


# An infinite slope is harmless on a path that crosses a flat edge: see `guards.py`.


def carefully(sweep: Callable[[Graph], T], graph: Graph, outputs: Sequence[Value]) -> T:
    """Run a sweep. If it fails, run it again without the paths that are flat."""
    try:
        return sweep(graph)
    except (ValueError, ArithmeticError):
        pass
    return sweep(without_flat_paths(graph, outputs))


def careful_reverse(graph: Graph, output: Value) -> dict[Value, Any]:
    """Like `reverse`, but an infinite slope on a flat path does no harm."""
    return carefully(lambda kept: reverse(kept, output), graph, [output])


def without_flat_paths(graph: Graph, outputs: Sequence[Value]) -> Graph:
    """Keep only the edges that lie on a path from a start to an output with no flat edge."""
    moving: Graph = {}
    for node, edges in graph.items():
        assert node.op is not None or not edges
        numbers, sources = node.numbers, node.sources
        live = [e for e in edges if e[1] in moving and not node.op.is_flat(e[0], numbers, sources)]  # type: ignore[union-attr]
        if live or not edges:
            moving[node] = live
    needed = set(outputs)
    for node in reversed(moving):
        if node in needed:
            needed.update([source for _, source, _ in moving[node]])
    return {node: edges for node, edges in moving.items() if node in needed}
