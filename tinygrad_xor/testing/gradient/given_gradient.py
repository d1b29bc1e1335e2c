"""Get the gradient that is to be checked: from a formula, a backward pass or autodiff."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from math import isfinite, nan, prod
from operator import getitem, mul
from typing import Any

from ...engine import Value, number_of, topological_order
from ...operation import Primitive
from ...plumbing.arrays import is_array
from ...plumbing.floats import describe, finite, is_real
from ...transforms.derivatives import Function
from ...transforms.sweeps import careful_reverse, local_slopes
from ...transforms.trees import LEAF, flatten, rebuild
from .flattening import Layout, library_of, shape_of
from .precision import DOUBLE, Precision, declared

LocalSlope = tuple[Value, int, float]  # a node, the position of an input, and the slope in it


@dataclass
class Claim:
    """A slope for each input, and what is known of how they came about."""

    slopes: list[float]
    precision: Precision = DOUBLE
    problem: str = ""  # why the slopes are nan, if they are
    edges: Sequence[LocalSlope] | None = None  # what our autodiff multiplied, if it made the claim
    noise: float = 0.0  # the rounding error of f
    slack: Sequence[float] = ()  # and that of each slope
    rows: Sequence[list[float]] = ()  # of the Jacobian, if one was given


class WrongShapeError(Exception):
    """An array of the gradient does not fit its array of x. That is a finding, not bad input."""


def from_gradient(gradient: Any, x: Layout) -> Claim:
    if isinstance(gradient, Iterator):
        gradient = list(gradient)
    slopes = []
    for block in x.blocks:
        what = "the gradient" + f" for {block.name}" * bool(block.path)
        slopes += _read(gradient, block.path, block.shape, what)
    return Claim(slopes, _precision_of(gradient))


def from_jacobian(jacobian: Any, x: Layout, y: Layout, weights: list[float]) -> Claim:
    """Read a gradient for each of the outputs y, and add them up by weight."""
    if y.skeleton is LEAF and not y.blocks[0].shape:
        return from_gradient(jacobian, x)
    rows: list[list[float]] = [[] for _ in weights]
    for output, block in product(y.blocks, x.blocks):
        what, size = f"the Jacobian of {output.name} in {block.name}", len(block.span)
        slopes = _read(jacobian, output.path + block.path, output.shape + block.shape, what)
        for k, j in enumerate(output.span):
            rows[j] += slopes[k * size : (k + 1) * size]
    totals = [sum(map(mul, weights, column)) for column in zip(*rows)]
    return Claim(totals, _precision_of(jacobian), rows=rows)


def _precision_of(gradient: Any) -> Precision:
    return declared(flatten(gradient, is_leaf=is_array)[0])


def _read(gradient: Any, path: tuple[Any, ...], shape: tuple[int, ...], what: str) -> list[float]:
    """Return the slopes that `path` leads to, with nan for any that is no finite number."""
    try:
        part = reduce(getitem, path, gradient)
    except (LookupError, TypeError):
        raise ValueError(
            f"{what} is missing: a gradient has the structure of x, and a Jacobian has a gradient "
            f"in the place of each output. Got {describe(gradient)}"
        ) from None
    leaves, structure = flatten(part, what)
    found = shape_of(structure)
    if found != shape and not (len(leaves) == 1 and set(shape) <= {1}):
        if found is not None and part is not None and (len(shape) > 1 or is_array(part)):
            advice = "is it transposed?" if found[::-1] == shape else "is a sum or reshape missing?"
            raise WrongShapeError(f"{what} has the wrong shape, {found} for {shape}: {advice}")
        if found and len(found) == 1:
            raise ValueError(f"{what} has the wrong length: {found[0]}, where x has {prod(shape)}")
        raise ValueError(f"{what} must be flat numbers, in the shape {shape}; got {describe(part)}")
    if set(map(type, leaves)) <= {float} and isfinite(sum(leaves)):
        return leaves
    leaves = [nan if isinstance(leaf, complex) else number_of(leaf) for leaf in leaves]
    if not all(map(is_real, leaves)):
        raise ValueError(f"{what} must hold numbers, got {describe(part)}")
    return [finite(leaf) if isfinite(leaf) else nan for leaf in leaves]


def from_autodiff(output: Any, variables: list[Value]) -> Claim:
    if not isinstance(output, Value):
        return Claim([0.0] * len(variables), edges=[])
    graph = local_slopes(topological_order(output), variables)
    edges = [(node, i, slope) for node in reversed(graph) for i, _, slope in graph[node]]
    try:
        grads = careful_reverse(graph, output)
    except (ValueError, ArithmeticError) as error:  # only a user's partial can be at fault
        failed = [
            (v, i, nan) for v, i, s in edges if isinstance(v.op, Primitive) and not isfinite(s)
        ]
        return Claim([nan] * len(variables), problem=str(error), edges=failed)
    # Each node is rounded, and the gradient says how far that moves the output. Likewise a sum
    # of paths is only as exact as its largest terms, however much of them cancels.
    epsilon = DOUBLE.epsilon
    noise = sum(epsilon * abs(node.data * grad) for node, grad in grads.items() if graph.get(node))
    size: dict[Any, float] = defaultdict(float, {output: 8 * epsilon})
    for node in grads:
        for _, source, slope in graph[node]:
            size[source] += size[node] * abs(slope) if isfinite(slope) else 0.0
    slopes = [grads.get(variable, 0.0) for variable in variables]
    edges = [edge for edge in edges if edge[0] in grads and isfinite(edge[2])]
    return Claim(slopes, edges=edges, noise=noise / 4, slack=[size[v] for v in variables])


def foreign_vjp(f: Function, x: Layout) -> Function | None:
    """If x holds arrays of PyTorch or JAX, return that library's backward pass through f."""
    libraries = {library_of(block.original) for block in x.blocks}
    if libraries == {""}:
        return None

    def of_jax(point: Any, upstream: Any) -> Any:
        return sys.modules["jax"].vjp(f, point)[1](upstream)[0]

    def of_torch(point: Any, upstream: Any) -> Any:
        torch = sys.modules["torch"]
        inputs, skeleton = flatten(point, is_leaf=is_array)
        with torch.enable_grad():
            outputs = f(rebuild(skeleton, [part.requires_grad_() for part in inputs]))
            pairs = zip(*[flatten(tree, is_leaf=is_array)[0] for tree in (outputs, upstream)])
            total = sum([(output * weight).sum() for output, weight in pairs if is_array(output)])
            total += sum([part.flatten()[:0].sum() for part in inputs])  # an unused one gets zeros
        return rebuild(skeleton, torch.autograd.grad(total, inputs))

    if libraries == {"torch"} or libraries <= {"jax", ""}:
        return of_torch if "torch" in libraries else of_jax
    raise ValueError("x mixes tensors with other things: use tensors alone, or pass gradient=")
