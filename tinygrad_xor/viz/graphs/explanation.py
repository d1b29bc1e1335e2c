"""`explain`: the chain rule written out, as the tutorials do it by hand."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from ...plumbing.floats import describe
from ...plumbing.settings import read_count
from ..text import bracketed, factor, number
from .backward import Backward, Paths, Step, surprise
from .formulas import FEW, formula, grad
from .nodes import Node, read_graph
from .naming import name_nodes
from .rules import Working

MAX_FACTORS = 12  # of one path

Section = tuple[str, list[str]]  # a title and its lines
T = TypeVar("T")


class Explanation(str):
    """Plain text, which a notebook or the prompt shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def explain(value: Any, wrt: Any = None, *, max_lines: int = 40) -> Explanation:
    """Write out the slope of `value` in `wrt`, path by path, or without `wrt` the whole sweep.

    No `.grad` changes. A pass of more than `max_lines` steps loses its middle.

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
    max_lines, graph = read_count(max_lines, "max_lines"), read_graph(value)
    nodes, start = list(graph.values()), graph.get(id(wrt))
    if wrt is not None and start is None:
        raise ValueError(f"wrt is not in the graph: the result was not made from {describe(wrt)}")
    name_nodes(nodes)
    backward, output = Backward(nodes, start), nodes[-1]

    if start is None or backward.failure:
        lines = [f"{grad(output)} = 1", *_spelled(backward.steps, _backward_step, max_lines)]
        sections = [("Backward pass:", [*lines, backward.failure] if backward.failure else lines)]
    else:
        sections = list(_by_paths(backward, start))
        near = {output}.union(*[node.inputs for node in {step.node for step in backward.steps}])
        nodes = [node for node in nodes if node in near]  # what the paths pass through or beside
    sections.insert(0, ("Forward pass:", _spelled(nodes, _forward_step, max_lines)))
    if odd := [surprise(x, why) for x, why in backward.surprises().items() if start in (None, x)]:
        sections.append(("That is not what backward() has left:", _spelled(odd, str, max_lines)))
    return Explanation("\n\n".join("\n  ".join([title, *lines]) for title, lines in sections))


def _equal(*stages: str) -> str:
    return " = ".join(dict.fromkeys(stages))


def _forward_step(node: Node) -> str:
    """Spell a node's formula and number. A loss also gets its probabilities, and their log."""
    if not (node.op and (working := Working(node, FEW)).given):
        return f"{formula(node)} = {number(node.data)}"
    lines = [_equal(*stages) for _, *stages in working.given]
    return "\n  ".join([*lines, _equal(formula(node), *working.value, number(node.data))])


def _slope_of_a_loss(step: Step) -> list[str]:
    if not (working := Working(step.node, FEW)).given:
        return []
    return [_equal(step.derivative(), *working.slope(step.position)[0], number(step.slope))]


def _backward_step(step: Step) -> str:
    user, used = grad(step.node), grad(step.operand)
    line = (
        f"{used} += {step.derivative()} * {user} = {factor(step.slope)} * "
        f"{factor(step.upstream)}, so {used} = {number(step.total)}"
    )
    return "\n  ".join([*_slope_of_a_loss(step), line])


def _by_paths(backward: Backward, wrt: Node) -> Iterator[Section]:
    top, paths = backward.output, Paths(backward)
    whole = f"d{bracketed(top.name)}/d{bracketed(wrt.name)}"
    if not backward.steps:
        yield f"{whole} = 1" if wrt is top else f"Every path has a flat edge, so {whole} = 0", []
        return

    listed = []
    for path in paths.largest[wrt]:
        product, steps = path.product, [path.step]
        while path.step.node is not top:
            path = paths.largest[path.step.node][path.rest]
            steps.append(path.step)
        listed.append((steps[::-1], product))
    listed.sort(key=lambda path: [step.position for step in path[0]])
    used = dict.fromkeys(step for steps, _ in listed for step in steps)
    if rules := [line for step in used for line in _slope_of_a_loss(step)]:
        yield "The slopes through the probabilities:", _spelled(rules, str, MAX_FACTORS, "...")

    lines, products = [], [product for _, product in listed]
    for steps, product in listed:
        symbols = " * ".join(_spelled(steps, Step.derivative, MAX_FACTORS, "..."))
        slopes = " * ".join(_spelled(steps, lambda step: factor(step.slope), MAX_FACTORS, "..."))
        working = f"{symbols} = {slopes}" if len(steps) > 1 else symbols
        lines.append(f"{working} = {number(product)}")
    if (others := paths.others(wrt)) is not None:
        products.append(others)
        lines.append(f"all other paths: {number(others)}")
    which, total = f"each of the {paths.count(wrt)} paths", number(backward.totals[wrt])
    last = "Add up the paths:", [f"{whole} = {' + '.join(map(factor, products))} = {total}"]
    if len(products) == 1:
        which, last = "the one path", ("That is the whole derivative:", [f"{whole} = {total}"])
    yield f"Multiply the local slopes along {which} from {top.name} back to {wrt.name}:", lines
    yield last


def _spelled(items: list[T], spell: Callable[[T], str], most: int, gap: str = "") -> list[str]:
    """Spell at most `most` items, with a gap in the place of the middle ones."""
    if len(items) <= most:
        return list(map(spell, items))
    gap = gap or f"... {len(items) - most:,} more; raise max_lines to see them ..."
    first, last = items[: most - most // 2], items[len(items) - most // 2 :]
    return [*map(spell, first), gap, *map(spell, last)]
