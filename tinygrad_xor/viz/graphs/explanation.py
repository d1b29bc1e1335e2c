"""`explain`: the chain rule written out, as the tutorials do it by hand."""

from collections.abc import Callable
from typing import TypeVar

from ...plumbing.floats import describe
from ...plumbing.settings import read_count
from ..text import bracketed, factor, factors, number
from .backward import Backward, Paths, Step, surprise
from .formulas import FEW, formula, grad, value_of
from .naming import Graph
from .nodes import Node
from .reading import Original
from .rules import Working, equation

MAX_FACTORS = 12  # of one path

T = TypeVar("T")


class Explanation(str):
    """Plain text, which a notebook or the prompt shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def explain(value: Original, wrt: Original = None, *, max_lines: int = 40) -> Explanation:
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
      dv2/dv1 * dv1/dx = 3 * 0.3333333 = 1
    <BLANKLINE>
    Add up the paths:
      dv2/dx = 1.09861 + 1 = 2.09861
    """
    max_lines = read_count(max_lines, "max_lines")
    graph = Graph(value)
    start = graph.copies.get(id(wrt))
    if wrt is not None and start is None:
        raise ValueError(f"wrt is not in the graph: the result was not made from {describe(wrt)}")
    backward = Backward(graph.nodes, start)

    if start is None or backward.failure:
        forward = _spelled(graph.nodes, _forward_step, max_lines)
        steps = _spelled(backward.steps, _backward_step, max_lines)
        sections = [
            _section("Backward pass:", f"{grad(graph.output)} = 1", *steps, backward.failure)
        ]
    else:
        forward = _forward_pass_along_the_paths(graph, backward, max_lines)
        sections = _by_paths(backward, start)

    odd = [surprise(x, why) for x, why in backward.surprises().items() if start in (None, x)]
    if odd:
        title = "That is not what backward() has left:"
        sections.append(_section(title, *_spelled(odd, str, max_lines)))
    return Explanation("\n\n".join([_section("Forward pass:", *forward), *sections]))


def _section(title: str, *lines: str) -> str:
    """Indent lines beneath a title, and leave out the empty ones."""
    return "\n  ".join(filter(None, [title, *lines]))


def _forward_pass_along_the_paths(graph: Graph, backward: Backward, max_lines: int) -> list[str]:
    """Work out the nodes on the paths. Each other node that their formulas name gets its number."""
    on_the_paths = backward.totals
    needed = set(on_the_paths).union(*[node.inputs for node in on_the_paths])

    def spell(node: Node) -> str:
        return _forward_step(node) if node in on_the_paths else f"{node.name} = {value_of(node)}"

    return _spelled([x for x in graph.nodes if x in needed], spell, max_lines)


def _forward_step(node: Node) -> str:
    """Spell a node's formula and number. A loss also gets its probabilities, and their log."""
    if node.op:
        working = Working(node, FEW)
        if working.given:
            probabilities = [equation(*stages) for _, *stages in working.given]
            loss = equation(formula(node), *working.value, value_of(node))
            return _section(*probabilities, loss)
    return f"{formula(node)} = {value_of(node)}"


def _slope_of_a_loss(step: Step) -> str:
    """Spell the rule for a slope that goes through probabilities. Any other slope gets ""."""
    working = Working(step.node, FEW)
    if not working.given:
        return ""
    stages, _ = working.slope(step.position)
    return equation(step.derivative(), *stages, number(step.slope))


def _backward_step(step: Step) -> str:
    operand_grad = grad(step.operand)
    line = (
        f"{operand_grad} += {step.derivative()} * {grad(step.node)} = {step.product()}, "
        f"so {operand_grad} = {number(step.total)}"
    )
    return _section(_slope_of_a_loss(step), line)


def _by_paths(backward: Backward, wrt: Node) -> list[str]:
    """Make the sections that multiply the slopes along each path, and add the paths up."""
    output = backward.output
    whole = f"d{bracketed(output.name)}/d{bracketed(wrt.name)}"
    if wrt is output:
        return [f"{whole} = 1"]
    if not backward.steps:
        return [f"Every path has a flat edge, so {whole} = 0"]

    paths = Paths(backward)
    steps_of = {path: list(paths.steps_along(path))[::-1] for path in paths.largest[wrt]}
    from_left_to_right = sorted(steps_of, key=lambda path: [s.position for s in steps_of[path]])
    lines = [_product_along(steps_of[path], path.product) for path in from_left_to_right]
    products = [path.product for path in from_left_to_right]
    if paths.has_others(wrt):
        others = backward.totals[wrt] - sum(products)
        products.append(others)
        lines.append(f"all other paths: {number(others)}")

    total = number(backward.totals[wrt])
    if len(products) == 1:
        which = "the one path"
        result = _section("That is the whole derivative:", f"{whole} = {total}")
    else:
        which = f"each of the {paths.count(wrt)} paths"
        addition = " + ".join(map(factor, products))
        result = _section("Add up the paths:", f"{whole} = {addition} = {total}")
    title = f"Multiply the local slopes along {which} from {output.name} back to {wrt.name}:"
    sections = [_section(title, *lines), result]

    every_step = dict.fromkeys(step for path in from_left_to_right for step in steps_of[path])
    rules = list(filter(None, map(_slope_of_a_loss, every_step)))
    if rules:
        title = "The slopes through the probabilities:"
        sections.insert(0, _section(title, *_spelled(rules, str, MAX_FACTORS, "...")))
    return sections


def _product_along(steps: list[Step], product: float) -> str:
    symbols = " * ".join(_spelled(steps, Step.derivative, MAX_FACTORS, "..."))
    slopes = factors([step.slope for step in steps])
    numbers = " * ".join(_spelled(slopes, str, MAX_FACTORS, "..."))
    working = f"{symbols} = {numbers}" if len(steps) > 1 else symbols
    return f"{working} = {number(product)}"


def _spelled(items: list[T], spell: Callable[[T], str], most: int, gap: str = "") -> list[str]:
    """Spell at most `most` items, with a gap in the place of the middle ones."""
    too_many = len(items) - most
    if too_many <= 0:
        return list(map(spell, items))
    gap = gap or f"... {too_many:,} more; raise max_lines to see them ..."
    gap_start = most - most // 2
    return [*map(spell, items[:gap_start]), gap, *map(spell, items[gap_start + too_many :])]
