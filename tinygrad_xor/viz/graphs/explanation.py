"""`explain`: the chain rule written out, as the tutorials do it by hand."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from math import prod
from typing import TypeVar

from ...engine import Value, topological_order
from ...plumbing.settings import read_count
from ...transforms.sweeps import Step
from .names import Names, bracketed, check_value, factor, number, recorded_sweep

MAX_PATHS = 8
MAX_FACTORS = 12  # of one path
COUNTLESS = 10**30  # paths are counted no further

T = TypeVar("T")


class Explanation(str):
    """Plain text, which a notebook or the prompt shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def explain(value: Value, wrt: Value | None = None, *, max_lines: int = 40) -> Explanation:
    """Write out the slope of `value` in `wrt`, path by path, or without `wrt` the whole sweep.

    No `.grad` changes. A section longer than `max_lines` loses its middle.

    >>> x = Value(3, label="x")
    >>> explain(x * x.log(), x)
    Forward pass:
      x = 3
      v1 = log(x) = 1.09861
      v2 = x * v1 = 3.29584
    <BLANKLINE>
    Multiply the local slopes along each of the 2 paths from v2 back to x:
      dv2/dx = 1.09861
      dv2/dv1 * dv1/dx = 3 * 0.333333 = 1
    <BLANKLINE>
    Add up the paths:
      dv2/dx = 1.09861 + 1 = 2.09861
    """
    check_value(value)
    max_lines = read_count(max_lines, "max_lines")
    nodes = topological_order(value)
    names = Names(nodes)
    if wrt is not None:
        check_value(wrt, "wrt")
        if wrt not in names:
            raise ValueError(f"wrt is not in the graph: {value!r} was not computed from {wrt!r}")
    steps, failure = recorded_sweep(value, nodes, wrt)

    if wrt is not None and not failure:  # only what the paths pass through or beside
        near = {value} | {x for node in {step.node for step in steps} for x in node.sources}
        nodes = [node for node in nodes if node in near]

    sections = [("Forward pass:", _spelled(nodes, names.forward, max_lines))]
    if wrt is None or failure:
        lines = [f"{names.grad(value)} = 1", *_spelled(steps, names.backward, max_lines)]
        sections.append(("Backward pass:", [*lines, failure] if failure else lines))
    elif wrt is value:
        sections.append((f"{_whole(names, value, wrt)} = 1", []))
    elif not steps:
        sections.append((f"Every path has a flat edge, so {_whole(names, value, wrt)} = 0", []))
    else:
        sections += _by_paths(value, wrt, steps, names)
    return Explanation("\n\n".join("\n  ".join([title, *lines]) for title, lines in sections))


def _whole(names: Names, value: Value, wrt: Value) -> str:
    """Spell the symbol of the whole derivative, over all paths."""
    return f"d{bracketed(names[value])}/d{bracketed(names[wrt])}"


def _by_paths(
    value: Value, wrt: Value, steps: list[Step], names: Names
) -> Iterator[tuple[str, list[str]]]:
    """Yield the title and the lines of each section."""
    below: dict[Value, list[Step]] = defaultdict(list)
    paths_to: dict[Value, int] = defaultdict(int, {value: 1})
    for step in steps:
        below[step.node].append(step)
        operand = step.operand
        paths_to[operand] = min(paths_to[operand] + paths_to[step.node], COUNTLESS)
    arrivals = [step for step in steps if step.operand is wrt]
    count, total = paths_to[wrt], number(arrivals[-1].total)
    top, bottom, whole = names[value], names[wrt], _whole(names, value, wrt)

    paths = list(islice(_paths(value, below), MAX_PATHS if count <= MAX_PATHS else 3))
    products = [prod(step.slope for step in path) for path in paths]
    lines = []
    for path, product in zip(paths, products, strict=True):
        symbols = " * ".join(_spelled(path, names.derivative, MAX_FACTORS, "..."))
        slopes = " * ".join(_spelled(path, lambda step: factor(step.slope), MAX_FACTORS, "..."))
        working = f"{symbols} = {slopes}" if len(path) > 1 else symbols
        lines.append(f"{working} = {number(product)}")
    how_many = f"{count:,}" if count < COUNTLESS else "more than 10^30"
    which = "the one path" if count == 1 else f"each of the {how_many} paths"
    if count > len(paths):
        lines.append("... and so on")
    yield f"Multiply the local slopes along {which} from {top} back to {bottom}:", lines

    if count == 1:
        yield "That is the whole derivative:", [f"{whole} = {total}"]
    elif count <= MAX_PATHS:
        yield "Add up the paths:", [f"{whole} = {' + '.join(map(factor, products))} = {total}"]
    else:
        lines = _spelled(arrivals, names.backward, MAX_PATHS, "...")
        title = (
            f"The sweep adds up the paths as they meet. It ends with the direct uses of {bottom}:"
        )
        yield title, [*lines, f"{whole} = {total}"]


def _paths(start: Value, below: dict[Value, list[Step]]) -> Iterator[list[Step]]:
    """Yield each path down from `start`, lazily. All end at the one node with no step below it."""
    path: list[Step] = []
    choices = [iter(below[start])]
    while choices:
        del path[len(choices) - 1 :]
        if (step := next(choices[-1], None)) is None:
            choices.pop()
            continue
        path.append(step)
        if further := below[step.operand]:
            choices.append(iter(further))
        else:
            yield list(path)


def _spelled(items: list[T], spell: Callable[[T], str], most: int, gap: str = "") -> list[str]:
    """Spell at most `most` items, with a gap in the place of the middle ones."""
    if len(items) <= most:
        return list(map(spell, items))
    gap = gap or f"... {len(items) - most:,} more; raise max_lines to see them ..."
    first, last = items[: most - most // 2], items[len(items) - most // 2 :]
    return [*map(spell, first), gap, *map(spell, last)]
