"""The kinds of float, and how to tell which kind a calculation was done in."""

import random
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import frexp, isfinite, ulp
from typing import Any, NamedTuple


class Precision(NamedTuple):
    epsilon: float  # the gap between 1 and the next float
    name: str
    tiny: float  # below this, numbers lose digits or become 0
    first_step: float  # where a quick measurement starts
    ratio: float  # of each of its steps to the last: with few digits, it pays to go slowly
    longest: float  # where a careful measurement ends, for x near 1
    needed: float  # a pass needs an error bound below this share of the slope

    def ulp(self, x: float) -> float:
        """Return the gap between floats of this kind near x."""
        return max(ulp(x) * (self.epsilon / ulp(1.0)), self.tiny)


DOUBLE = Precision(2.0**-52, "float64", 0.0, 1e-7, 3.7, 1e4, 2e-5)
SINGLE = Precision(2.0**-23, "float32", 2.0**-126, 3e-5, 2.2, 10, 0.1)
HALF = Precision(2.0**-10, "float16", 2.0**-24, 4e-3, 1.7, 100, 0.1)
BRAIN = Precision(2.0**-7, "bfloat16", 2.0**-126, 2e-2, 1.7, 100, 0.1)
BY_NAME = {kind.name: kind for kind in (DOUBLE, SINGLE, HALF, BRAIN)}


def declared(things: Iterable[Any]) -> Precision:
    """Return the coarsest precision that the `dtype` of any of these things names."""
    names = {str(getattr(thing, "dtype", "")).removeprefix("torch.") for thing in things}
    return max([BY_NAME.get(name, DOUBLE) for name in names], default=DOUBLE)


def observed(
    f: Callable[[list[float]], list[float]], point: list[float], results: list[float]
) -> Precision:
    """Tell float32 by f's results: after `float()` or `tolist()`, it still has 24 digits."""
    if _digits(results) > 24:
        return DOUBLE
    for seed in range(12):  # short numbers may be chance, so look at more
        with suppress(Exception):  # f may be undefined there
            results = results + f(perturbed(point, 0.9, seed))[:10]
    # Cancellation too can leave 24 digits, but then the smaller results have fewer.
    results = sorted([y for y in results if y and isfinite(y)], key=abs)
    smaller = results[: len(results) // 2]
    return SINGLE if 22 < _digits(smaller) <= _digits(results) <= 24 else DOUBLE


def perturbed(point: list[float], share: float, seed: int) -> list[float]:
    """Move each number up or down, by between half of this share of itself and all of it."""
    rng = random.Random(seed)
    return [x + rng.choice([-1, 1]) * rng.uniform(0.5, 1) * share * (x or share) for x in point]


def _digits(numbers: Iterable[float]) -> int:
    """Count the binary digits of the longest number."""
    fractions = [frexp(number)[0] for number in numbers if isfinite(number)]
    return max([f.as_integer_ratio()[1].bit_length() - 1 for f in fractions], default=0)
