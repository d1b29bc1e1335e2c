"""`explain`: the chain rule written out, as the tutorials do it by hand."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from ...plumbing.floats import describe
from ...plumbing.settings import read_count
from ..text import bracketed, factor, number
from .backward import Backward, Step, how_many, largest_paths
from .formulas import FEW, formula, grad
from .nodes import Node, read_graph
from .roles import name_nodes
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
    if odd := [text for node, text in backward.surprises().items() if start in (None, node)]:
        sections.append(("That is not what backward() has left:", _spelled(odd, str, max_lines)))
    return Explanation("\n\n".join("\n  ".join([title, *lines]) for title, lines in sections))


def _forward_step(node: Node) -> str:
    """Spell a node's formula and number. A loss also gets its probabilities, and their log."""
    rows = [[formula(node), number(node.data)]]
    if node.op and (working := Working(node, FEW)).given:
        rows = [stages for _, stages in working.given] + rows
        rows[-1][1:1] = working.value
    return "\n  ".join(" = ".join(dict.fromkeys(stages)) for stages in rows)


def _slope_of_a_loss(step: Step) -> list[str]:
    """Spell the rule for a step's slope, if that is one about probabilities."""
    if not (working := Working(step.node, FEW)).given:
        return []
    stages = [step.derivative(), *working.slope(step.position)[0], number(step.slope)]
    return [" = ".join(dict.fromkeys(stages))]


def _backward_step(step: Step) -> str:
    user, used = grad(step.node), grad(step.operand)
    line = (
        f"{used} += {step.derivative()} * {user} = {factor(step.slope)} * "
        f"{factor(step.upstream)}, so {used} = {number(step.total)}"
    )
    return "\n  ".join([*_slope_of_a_loss(step), line])


def _by_paths(backward: Backward, wrt: Node) -> Iterator[Section]:
    top, count = backward.output, backward.count_paths()[wrt]
    whole, total = f"d{bracketed(top.name)}/d{bracketed(wrt.name)}", backward.totals.get(wrt, 0)
    if not backward.steps:
        yield f"{whole} = 1" if count else f"Every path has a flat edge, so {whole} = 0", []
        return

    paths, largest = [], largest_paths(backward.steps)
    for path in largest[wrt]:
        product, steps = path.product, [path.step]
        while path.step.node is not top:
            path = largest[path.step.node][path.rest]
            steps.append(path.step)
        paths.append((steps[::-1], product))
    paths.sort(key=lambda path: [step.position for step in path[0]])
    used = dict.fromkeys(step for steps, _ in paths for step in steps)
    if rules := [line for step in used for line in _slope_of_a_loss(step)]:
        yield "The slopes through the probabilities:", _spelled(rules, str, MAX_FACTORS, "...")

    lines, products = [], [product for _, product in paths]
    for steps, product in paths:
        symbols = " * ".join(_spelled(steps, Step.derivative, MAX_FACTORS, "..."))
        slopes = " * ".join(_spelled(steps, lambda step: factor(step.slope), MAX_FACTORS, "..."))
        lines.append(" = ".join([symbols, *[slopes] * (len(steps) > 1), number(product)]))
    if count > len(paths):
        products.append(total - sum(products))
        lines.append(f"the rest, {how_many(count - len(paths))} in all: {number(products[-1])}")
    which = "the one path" if count == 1 else f"each of the {how_many(count)} paths"
    yield f"Multiply the local slopes along {which} from {top.name} back to {wrt.name}:", lines
    if count == 1:
        yield "That is the whole derivative:", [f"{whole} = {number(total)}"]
    else:
        terms = " + ".join(map(factor, products))
        yield "Add up the paths:", [f"{whole} = {terms} = {number(total)}"]


def _spelled(items: list[T], spell: Callable[[T], str], most: int, gap: str = "") -> list[str]:
    """Spell at most `most` items, with a gap in the place of the middle ones."""
    if len(items) <= most:
        return list(map(spell, items))
    gap = gap or f"... {len(items) - most:,} more; raise max_lines to see them ..."
    first, last = items[: most - most // 2], items[len(items) - most // 2 :]
    return [*map(spell, first), gap, *map(spell, last)]
