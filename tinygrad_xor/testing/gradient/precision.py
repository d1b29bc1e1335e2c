"""The kinds of float, and how to tell which kind a calculation was done in."""

import random
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import copysign, frexp, isfinite, ulp
from typing import Any, NamedTuple

from ...plumbing.arrays import is_array
from ...plumbing.floats import is_real
from ...transforms.trees import flatten
from .flattening import numbers_in

SINGLE_DIGITS = 24  # binary digits in a float32
CHANCE_ZEROS = 2  # a few float32s may all end in one zero by chance, but hardly in two
PROBES = 12  # points at which digits are counted
PROBE_SHARE = 0.9  # they lie so far apart, as a share of x, that the results differ in size
RESULTS_PER_PROBE = 10  # more would cost time and tell nothing new


class Precision(NamedTuple):
    """A kind of float. Of two kinds, the coarser is the greater. Steps are for an x near 1."""

    epsilon: float  # the gap between 1 and the next float
    name: str
    tiny: float  # below this, numbers lose digits or become 0
    first_step: float  # of a quick measurement: somewhat shorter than is best for most functions
    last_step: float  # of any measurement: only a straight line gets this far
    ratio: float  # of each step to the one before: with few digits, it pays to go slowly
    needed: float  # a pass must show that the claim is off by less than this share of the slope

    def ulp(self, x: float) -> float:
        """Return the gap between floats of this kind near x."""
        return max(ulp(x) * (self.epsilon / ulp(1.0)), self.tiny)


# No ratio is 2: steps in powers of two can keep pace with rounding, and so hide it.
DOUBLE = Precision(2.0**-52, "float64", 0.0, 1e-7, 1e4, 1.9, 5e-5)
SINGLE = Precision(2.0**-23, "float32", 2.0**-126, 3e-5, 10, 1.5, 0.1)
HALF = Precision(2.0**-10, "float16", 2.0**-24, 4e-3, 100, 1.3, 0.1)
BRAIN = Precision(2.0**-7, "bfloat16", 2.0**-126, 2e-2, 100, 1.3, 0.1)
BY_NAME = {kind.name: kind for kind in (SINGLE, HALF, BRAIN)}


def declared_precision(tree: Any) -> Precision:
    """Return the coarsest precision that a dtype within the tree names."""
    parts, _ = flatten(tree, is_leaf=is_array)
    names = [str(getattr(part, "dtype", "")).removeprefix("torch.") for part in parts]
    return max([BY_NAME.get(name, DOUBLE) for name in names], default=DOUBLE)


def precision_of(f: Callable[[list[float]], Any], point: list[float]) -> Precision:
    """Tell it from f's result. After `float()` or `.item()`, a float32 still has only 24 digits."""
    result = f(point)
    declared = declared_precision(result)
    numbers = numbers_in(result)
    if declared is not DOUBLE or _most_digits(numbers) > SINGLE_DIGITS:
        return declared
    for seed in range(PROBES):  # short numbers may be chance, so look at more
        with suppress(Exception):  # f may be undefined there
            numbers += numbers_in(f(nudged(point, PROBE_SHARE, seed)))[:RESULTS_PER_PROBE]
    # Cancellation too can leave 24 digits, but then the smaller results have fewer.
    by_size = sorted([y for y in numbers if y and is_real(y)], key=abs)
    smaller_half = by_size[: len(by_size) // 2]
    fill_their_digits = _most_digits(smaller_half) > SINGLE_DIGITS - CHANCE_ZEROS
    return SINGLE if fill_their_digits and _most_digits(by_size) <= SINGLE_DIGITS else DOUBLE


def nudged(point: list[float], share: float, seed: int) -> list[float]:
    """Move each number up or down, by between half of this share of itself and all of it."""
    rng = random.Random(seed)
    draws = [rng.uniform(-0.5, 0.5) for _ in point]
    return [x + (draw + copysign(0.5, draw)) * share * (x or 1.0) for x, draw in zip(point, draws)]


def _most_digits(numbers: Iterable[Any]) -> int:
    """Count the binary digits of the longest number."""
    fractions = [frexp(x)[0] for x in numbers if is_real(x) and isfinite(x)]
    return max([f.as_integer_ratio()[1].bit_length() - 1 for f in fractions], default=0)
