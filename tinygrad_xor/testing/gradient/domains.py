"""Turn the `domain` of `assert_gradient` into points: a strategy, and some spread evenly."""

from __future__ import annotations

import random
import sys
from collections.abc import Sequence
from functools import partial
from math import hypot, inf, isfinite, sqrt
from typing import Any, NoReturn

from ...arrays import to_array
from ...engine import number_of
from ...plumbing.arrays import is_array
from ...plumbing.extras import require
from ...plumbing.floats import describe, is_real
from ...transforms.derivatives import Function
from ...transforms.trees import LEAF, flatten, rebuild
from .flattening import Layout


def read_domain(domain: Any, count: int, functions: Sequence[Function]) -> tuple[Any, list[Any]]:
    """Return a strategy, and `count` points spread evenly, or none if the domain has no bounds."""
    st = require("hypothesis.strategies", "testing")
    parts, structure = flatten(domain, "the domain", lambda p: _is_interval(p) or is_array(p))
    is_range = [_is_interval(part) or isinstance(part, st.SearchStrategy) for part in parts]
    if not parts:
        raise ValueError("the domain is empty: give (low, high), a list of those, or an example x")
    if all(is_array(part) or is_real(number_of(part)) for part in parts):
        draw = partial(_like, Layout(rebuild(structure, parts)))
        return st.integers(0, 2**32).map(draw), [draw(-seed) for seed in range(1, count + 1)]
    if not all(is_range):
        raise ValueError(
            "a domain is (low, high), a strategy, or lists and dicts of those; or else an example "
            f"x, with nothing but numbers and arrays. Got {describe(domain)}"
        )

    strategies, columns, rng = [], [], random.Random(0)
    for part in parts:
        if not _is_interval(part):
            strategies.append(part)
            continue
        low, high = map(float, part)
        if not -inf <= low < high:
            raise ValueError(f"the domain {part} is empty or reversed: low must be less than high")
        strategies.append(st.floats(low, high, allow_nan=False, allow_infinity=False))
        if isfinite(high - low):  # one point in each of `count` equal slices, in any order
            slices = rng.sample(range(count), count)
            columns.append([low + (k + rng.random()) / count * (high - low) for k in slices])
    rows = list(zip(*columns)) if len(columns) == len(parts) else []

    is_flat = structure.kind in (list, tuple) and set(structure.parts) == {LEAF}
    is_all_intervals = is_flat and all(map(_is_interval, parts))
    sample = (
        list(rows[0]) if rows else [min(max(1.0, p[0]), p[1]) for p in parts if _is_interval(p)]
    )
    as_array = is_all_intervals and _wants_an_array(functions, sample)

    def build(numbers: Sequence[Any]) -> Any:
        if as_array:
            return to_array(list(numbers), (len(numbers),))
        return list(numbers) if is_flat else rebuild(structure, numbers)

    return st.tuples(*strategies).map(build), list(map(build, rows))


def _is_interval(thing: object) -> bool:
    return type(thing) is tuple and len(thing) == 2 and all(map(is_real, thing))


def _like(example: Layout, seed: int) -> Any:
    """Draw a point with the structure and the scale of the example."""
    rng, numbers = random.Random(str(seed)), []
    for block in example.blocks:
        own = [example.numbers[i] for i in block.span]
        if seed == 0:  # where a failure shrinks to
            numbers += own
        elif seed % 2 or not any(own):
            scale = hypot(*own) / sqrt(len(own)) if any(own) else 1.0
            numbers += [rng.gauss(0, scale) for _ in own]
        else:  # with the same signs, so that variances and probabilities stay valid
            numbers += [x * rng.uniform(0.5, 1) for x in own]
    return example.build(numbers)


class _NoRepeats(list[Any]):
    """A list on which `2 * v` and `v + v`, which mean something else for an array, are errors."""

    def __mul__(self, other: object) -> NoReturn:
        raise TypeError

    __rmul__ = __imul__ = __mul__

    def __add__(self, other: Any) -> Any:
        return self * other if other is self else list(self) + other


def _wants_an_array(functions: Sequence[Function], numbers: list[float]) -> bool:
    """Say whether one of the functions is written for a NumPy array, and not for a list."""

    def refuses(function: Function, x: Any) -> bool:
        try:
            function(x)
        except Exception as error:
            return isinstance(error, TypeError | AttributeError)
        return False

    return "numpy" in sys.modules and any(
        refuses(f, _NoRepeats(numbers)) and not refuses(f, to_array(numbers, (len(numbers),)))
        for f in functions
    )
