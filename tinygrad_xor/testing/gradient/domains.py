"""Turn the `domain` of `assert_gradient` into points: a strategy, and some spread evenly."""

from __future__ import annotations

import random
import sys
from functools import partial
from math import hypot, isfinite, sqrt
from typing import TYPE_CHECKING, Any, NoReturn

from ...arrays import to_array
from ...engine import number_of
from ...plumbing.arrays import is_array
from ...plumbing.extras import require
from ...plumbing.floats import describe, is_real
from ...transforms.derivatives import Function
from ...transforms.trees import flatten, rebuild
from .flattening import Layout

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

SEEDS = 2**32  # Hypothesis chooses among so many points like an example
MOST_SHRUNK = 0.5  # a point that keeps the example's signs has entries of at least this share


def read_domain(
    domain: Any, count: int, functions: list[Function]
) -> tuple[SearchStrategy[Any], list[Any]]:
    """Return a strategy, and `count` points spread evenly, or none if the domain has no bounds."""
    st = require("hypothesis.strategies", "testing")
    parts, structure = flatten(domain, "the domain", lambda p: _is_interval(p) or is_array(p))
    if all(is_array(part) or is_real(number_of(part)) for part in parts):
        draw = partial(_point_like, Layout(rebuild(structure, parts)))
        return st.integers(0, SEEDS).map(draw), [draw(~seed) for seed in range(count)]

    strategies = []
    columns = []
    rng = random.Random(0)
    for part in parts:
        if isinstance(part, st.SearchStrategy):
            strategies.append(part)
            continue
        if not (_is_interval(part) and part[0] < part[1]):
            raise ValueError(
                "a domain is (low, high) with low < high, a strategy, or lists and dicts of those; "
                f"or else an example x, with nothing but numbers and arrays. Got {describe(domain)}"
            )
        low, high = map(float, part)
        strategies.append(st.floats(low, high, allow_nan=False, allow_infinity=False))
        if isfinite(high - low):  # one point in each of `count` equal slices, in any order
            slices = rng.sample(range(count), count)
            columns.append([low + (k + rng.random()) / count * (high - low) for k in slices])
    rows = zip(*columns) if len(columns) == len(parts) else ()

    build: Function = partial(rebuild, structure)
    if structure.kind in (list, tuple) and all(map(_is_interval, domain)):
        sample = [min(max(1.0, low), high) for low, high in domain]
        wants_array = "numpy" in sys.modules and any(_wants_array(f, sample) for f in functions)
        build = _as_array if wants_array else list
    return st.tuples(*strategies).map(build), list(map(build, rows))


def _is_interval(thing: object) -> bool:
    return type(thing) is tuple and len(thing) == 2 and all(map(is_real, thing))


def _point_like(example: Layout, seed: int) -> Any:
    """Draw a point with the structure and the scale of the example.

    Seed 0 gives the example itself, so that is what a failure shrinks to.
    """
    rng = random.Random(str(seed))  # as numbers, -1 and 1 would be the same seed
    numbers = []
    for block in example.blocks:
        own = [example.numbers[i] for i in block.span]
        if seed % 2 or not any(own):
            scale = hypot(*own) / sqrt(len(own)) if any(own) else 1.0
            numbers += [rng.gauss(0, scale) for _ in own]
        else:  # with the same signs, so that variances and probabilities stay valid
            numbers += [x * rng.uniform(MOST_SHRUNK, 1) for x in own]
    return example.build(numbers if seed else example.numbers)


def _as_array(numbers: list[float]) -> Any:
    return to_array(list(numbers), (len(numbers),))


def _wants_array(f: Function, numbers: list[float]) -> bool:
    """Say whether f is written for a NumPy array, and not for a list."""
    return _refuses(f, _NoRepeats(numbers)) and not _refuses(f, _as_array(numbers))


def _refuses(f: Function, x: Any) -> bool:
    try:
        f(x)
    except Exception as error:
        return isinstance(error, TypeError | AttributeError)
    return False


class _NoRepeats(list[Any]):
    """A list on which `2 * v` and `v + v`, which mean something else for an array, are errors."""

    def __mul__(self, other: object) -> NoReturn:
        raise TypeError

    __rmul__ = __imul__ = __mul__

    def __add__(self, other: Any) -> Any:
        return self * other if other is self else list(self) + other
