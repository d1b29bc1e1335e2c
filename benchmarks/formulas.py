"""Functions whose value and gradient are timed: on single numbers and, if large, on arrays too."""

import random
from collections.abc import Callable
from typing import Any, NamedTuple


class Formula(NamedTuple):
    x: list[float]
    on_numbers: Callable[[Any], Any]
    on_arrays: Callable[[Any], Any] | None = None


def point(size: int) -> list[float]:
    rng = random.Random(size)
    return [rng.uniform(-1, 1) for _ in range(size)]


def beale(x: Any) -> Any:
    a, b = x[0], x[1]
    return (1.5 - a + a * b) ** 2 + (2.25 - a + a * b**2) ** 2 + (2.625 - a + a * b**3) ** 2


def products(x: Any) -> Any:
    """Only + and *, which micrograd does in one node each: its best case."""
    a, b = x[0], x[1]
    c = a * b + a
    d = c * c + b * a + c
    return (d * a + c * b) * (d + a) + (c + b) * (d * b + a) + d * c


FORMULAS = {
    "Beale's function": Formula([0.7, -1.2], beale),
    "18 sums and products": Formula([0.7, -1.2], products),
    "Rosenbrock, 1,000 variables": Formula(
        point(1000),
        lambda x: sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(999)),
        lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(),
    ),
    "Springs, 1,000 variables": Formula(
        point(1000),
        lambda x: sum((x[i + 1] - x[i] - 0.5) ** 2 - x[i] / (2 + x[i] * x[i]) for i in range(999)),
        lambda x: ((x[1:] - x[:-1] - 0.5) ** 2 - x[:-1] / (2 + x[:-1] * x[:-1])).sum(),
    ),
}
