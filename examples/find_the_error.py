"""A hand derivation with a planted error, and the check that finds it. No `Value` is involved."""

import math

from tinygrad_xor.testing import assert_gradient, check_gradient

X, Y = 1.5, 1.0


def error(v: list[float]) -> float:
    w, b = v
    return (Y - 1 / (1 + math.exp(-(w * X + b)))) ** 2 / 2


def derived(v: list[float]) -> list[float]:
    w, b = v
    o = 1 / (1 + math.exp(-(w * X + b)))
    delta = (o - Y) * o * (1 - o)
    return [delta, delta]  # the planted error: the slope in w lacks the factor X


def mended(v: list[float]) -> list[float]:
    in_w, in_b = derived(v)
    return [in_w * X, in_b]


print(check_gradient(error, [0.4, -0.2], gradient=derived))

try:
    assert_gradient(error, [(-3, 3), (-3, 3)], gradient=derived)
except AssertionError as failure:
    print(f"\nA search of the whole domain finds the simplest case:\n{failure}")

assert_gradient(error, [(-3, 3), (-3, 3)], gradient=mended)
print("\nWith the factor X, the gradient is confirmed.")
